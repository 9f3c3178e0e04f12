"""Each bath's labels against an integration of its dynamics, and how well the baths are learnt on fake_fez.

python -m benchmarks.baths [SEEDS]
"""

import sys
from importlib import resources

import numpy as np
from scipy.integrate import quad_vec, solve_ivp

import qnm_hw
from benchmarks.common import SEEDS, in_parallel, print_table, scored
from qnm_hw.physics.baths import BATHS
from qnm_hw.spec import Data

BATHS_CHECKED = 12


def _linear(matrix, start, times):
    solved = solve_ivp(
        lambda _, y: matrix @ y,
        (0, times[-1]),
        np.array(start, complex),
        "DOP853",
        times,
        rtol=1e-10,
        atol=1e-12,
    )
    return solved.y


def pseudomode(times, width, detuning=0.0):
    """Schrödinger's equation for one excitation, shared by the qubit and a lossy mode."""
    coupling = np.sqrt(width / 2)
    hamiltonian = np.array([[0, coupling], [coupling, -detuning - 1j * width]])
    return _linear(-1j * hamiltonian, [1, 0], times)[0]


def switching(times, coupling, asymmetry=0.0):
    """The master equation for the coherence, given that the frequency is up or down."""
    up, down = (1 + asymmetry) / 2, (1 - asymmetry) / 2
    generator = np.array([[2j * coupling - down, up], [down, -2j * coupling - up]])
    return _linear(generator, [up, down], times).sum(axis=0)


def modes(times, exponent, coupling):
    """The integral over the bath's frequencies. Its path is turned by 45°, where it does not oscillate."""

    def at(size):
        frequency = size * np.exp(1j * np.pi / 4)
        density = coupling * frequency ** (exponent - 1) * np.exp(-frequency) / size
        return (-density * np.expm1(1j * frequency * times)).real

    return np.exp(-quad_vec(at, 0, 80, epsabs=1e-9, norm="max")[0])


DYNAMICS = {
    "lorentzian": pseudomode,
    "detuned_lorentzian": pseudomode,
    "telegraph": switching,
    "asymmetric_telegraph": switching,
    "ohmic": modes,
}


def integrated_label(name, values):
    # The Ohmic bath settles as a power of time, and the others pass sharply through zero.
    times = np.geomspace(0.01, 1e5, 2_000) if DYNAMICS[name] is modes else np.linspace(0, 200, 2_000_001)
    return np.diff(np.abs(DYNAMICS[name](times, **values))).clip(0).sum()


def label_row(name):
    baths = Data(channel=BATHS[name].channel, bath=name).baths
    points = np.random.default_rng(SEEDS[0]).uniform(*baths.bounds, (BATHS_CHECKED, len(baths.varying)))
    names, labels = [parameter.name for parameter in baths.varying], baths.labels(points)
    truth = [integrated_label(name, dict(zip(names, point, strict=True))) for point in points]
    return [name, f"{labels.max():.2f}", f"{np.abs(labels - truth).max():.1e}"]


def learning_row(name, seeds):
    """With the settings of the example job."""
    example = qnm_hw.load_job(str(resources.files("qnm_hw.jobs") / "detuned_lorentzian.toml"))
    data = {"channel": BATHS[name].channel, "bath": name}
    results = in_parallel(scored, [example.changed(seed=seed, data=data) for seed in seeds])
    r2, mse = ([result.recommended[key] for result in results] for key in ("r2", "mse"))
    seconds = max(result.info.qpu_seconds for result in results)
    return [name, f"{seconds:.0f}", f"{np.median(mse):.1e}", f"{np.median(r2):.4f}", f"{min(r2):.4f}"]


def main(seeds):
    print_table(["Bath", "Largest label", f"Largest error of {BATHS_CHECKED} labels"], map(label_row, BATHS))
    print_table(
        ["Bath", "QPU seconds", "Median MSE", "Median R²", f"Least R² of {len(seeds)} seeds"],
        (learning_row(name, seeds) for name, bath in BATHS.items() if len(bath.parameters) > 1),
    )


if __name__ == "__main__":
    main(SEEDS[: int(sys.argv[1]) if sys.argv[1:] else None])
