"""What follows from a fitted idle qubit: its error while it waits, and whether its memory is quantum."""

from collections.abc import Iterator

import numpy as np

from qnm_hw.measured_value import MeasuredValue
from qnm_hw.process.idle.fit import NAMES, IdleFit, models_of, ramsey_coherence

LONGEST_WAIT_US = 50.0  # errors are averaged over waits up to this, so that they do not hinge on one revival
_WAITS = (np.arange(25) + 0.5) / 25  # as shares of the longest
_DRAWS = 200


def idle_losses(fit: IdleFit, window_us: float, explained: bool) -> dict[str, MeasuredValue]:
    """The errors of a wait without and with an echo, from the model, or the values if it is rejected."""
    waits = _WAITS * min(LONGEST_WAIT_US / window_us, fit.data.ramsey.times[-1])
    if explained:
        rows = np.vstack([fit.parameters, fit.draws(_DRAWS)])
        model = models_of(rows)
        coherence, survival = abs(ramsey_coherence(fit.data, rows, waits)), model.survival(waits)
        echo = abs(model.echo(waits)[0])  # the rest of an echo cancels between the axes
    else:
        coherence, echo, survival = _interpolated(fit, waits)
    free, echoed = _mean_error(coherence, survival), _mean_error(echo, survival)
    losses = {"idle_error": free, "decoupled_error": np.minimum(free, echoed), "echo_gain": free / echoed}
    return {name: _summary(values) for name, values in losses.items()}


def error_without_memory(t1_us: np.ndarray, t2_us: np.ndarray, longest_us: float) -> np.ndarray:
    """The error of a wait for qubits that only relax and dephase."""
    waits = _WAITS * longest_us
    return _mean_error(np.exp(-waits / t2_us[:, None]), np.exp(-waits / t1_us[:, None]))


def _mean_error(coherence: np.ndarray, survival: np.ndarray) -> np.ndarray:
    """The mean gate infidelity over the waits. A fidelity is 1/2 plus a sixth of the Bloch matrix's trace."""
    return ((3 - 2 * coherence - survival) / 6).mean(axis=1).clip(1e-6)


def shows_quantum_memory(fit: IdleFit) -> bool:
    """Whether the Choi state's concurrence later exceeds its earlier concurrence of assistance.

    No classical memory can do that (Bäcker, Beyer and Strunz). It must hold in 97.5% of the drawn models.
    """
    rows, rabi = fit.draws(_DRAWS), np.hypot(2 * fit["coupling"], fit["defect_detuning"])
    times = np.linspace(0, min(fit.data.ramsey.times[-1], 1.5 / rabi), 50)  # the first revival is the highest
    model, thermal = models_of(rows), rows[:, [NAMES.index("thermal")]].clip(0, 0.5)
    lost = (1 - model.survival(times)).clip(0, 1)
    up, down = thermal * lost, (1 - thermal) * lost
    concurrence = abs(model.coherence(times)) - np.sqrt(up * down)
    assistance = np.sqrt((1 - up) * (1 - down)) + np.sqrt(up * down)
    excess = (concurrence - np.minimum.accumulate(assistance, axis=1))[:, 1:].max(axis=1)
    return bool(np.quantile(excess, 0.025) > 0)


def _summary(values: np.ndarray) -> MeasuredValue:
    """The first value, with the middle 95% of the others."""
    low, high = np.quantile(values[1:], [0.025, 0.975]).tolist()
    return MeasuredValue(float(values[0]), (min(low, values[0]), max(high, values[0])))


def _interpolated(fit: IdleFit, waits: np.ndarray) -> Iterator[np.ndarray]:
    """Each measured curve's size at the waits, and then the same with its noise drawn again."""
    rng = np.random.default_rng(0)
    for times, values, errors in fit.measured_curves():
        rows = np.vstack([values, rng.normal(abs(values), errors, (_DRAWS, len(times)))])
        yield np.array([np.interp(waits, np.r_[0, times], np.r_[1, abs(row)]) for row in rows])
