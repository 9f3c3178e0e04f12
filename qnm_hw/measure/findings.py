"""What a check's counts say about a device, and the settings that follow. Plans and `qnm check` share it."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from qnm_hw.measure.compile.rounds import best_rounds
from qnm_hw.measured_value import MeasuredValue
from qnm_hw.store.database import Database
from qnm_hw.store.pieces import load_measured, pieces_of_run
from qnm_hw.store.runs import RunInfo, list_runs
from qnm_hw.store.setups import load_setup
from qnm_hw.work import BIT_STRINGS, CALIBRATION_VALUES, Counts, Measured, Setup, Template

CHECK_KIND = "check"  # of its runs
CHECK_SECONDS = 15.0  # its default cap
ONE, EQUATOR = 0.0, np.pi / 2  # the angles at which the calibration's gates prepare these states
# A quantity fails when its whole 95% interval lies above its limit.
MOST_RESET_ERROR = 0.04  # a reset is a readout and a flip, and readouts err by 1 to 3%
MOST_LEAKAGE = 0.006  # twice what plans assume
MOST_CROSSTALK = 0.01  # about the bias that mitigation leaves in an overlap
_RECOVERY_SPREAD = 0.05  # the prior on the chance that a stuck qubit returns in a round
_Z = 1.96


@dataclass(frozen=True)
class CheckFindings:
    """A check's results. A value is None where the device has no resets, or room for one tile only.

    Attributes:
        run_id: The check's run.
        reset_error: The chance that a reset leaves a qubit in 1, beyond that of a freshly prepared qubit.
        leakage: The chance that a qubit which reads 1 sticks there.
        crosstalk: The RMS change of a tile's overlap when all other tiles run too.
        rounds: The number that gives an inversion test the most information for each QPU second.
        tile_gap: The gap that was checked, or one more if it had crosstalk.
    """

    run_id: str
    reset_error: MeasuredValue | None
    leakage: MeasuredValue | None
    crosstalk: MeasuredValue | None
    rounds: int
    tile_gap: int

    @classmethod
    def of(cls, db: Database, run: RunInfo) -> Self:
        """Analyse a complete check."""
        setup = load_setup(db, run.setup_id)
        (piece,) = load_measured(db, setup, pieces_of_run(db, run.id))
        (lone,), (together,) = _with_role(setup, "lone"), _with_role(setup, "together")
        assert together.description
        crosstalk = _crosstalk(piece, together, _with_role(setup, "apart")) if together.tiles > 1 else None
        gap = together.description["tile_gap"] + exceeds(crosstalk, MOST_CROSSTALK)
        if setup.calibration is None:  # the device has no reset
            return cls(run.id, None, None, crosstalk, 1, gap)

        zeros, _ = _share_of_ones(piece, setup.calibration, CALIBRATION_VALUES[0, 0])
        reset_error = _reset_error(*_share_of_ones(piece, lone, ONE), floor=zeros[0])
        leakage = _leakage(*_share_of_ones(piece, lone, EQUATOR))
        first = together.description["first_round_seconds"]
        each = (together.seconds - first) / (together.rounds - 1)
        rounds = best_rounds(
            len(setup.qubits[0]), first - each, each, leakage=leakage.value, reset_error=reset_error.value
        )
        return cls(run.id, reset_error, leakage, crosstalk, rounds, gap)


def latest_findings(db: Database, device: str) -> CheckFindings | None:
    """Give the findings of the device's newest complete check, if it has had one."""
    runs = (run for run in list_runs(db, kind=CHECK_KIND) if run.backend == device and run.complete)
    return next((CheckFindings.of(db, run) for run in runs if run.simulated is False), None)


def check_advice(db: Database, setup: Setup, seconds: float) -> list[str]:
    """Suggest a check before a job that costs more than one, or say where a plan departs from it."""
    findings, rounds = latest_findings(db, setup.backend), setup.templates[0].rounds
    if findings is None and seconds > CHECK_SECONDS:
        command = db.command("check", f"--backend {setup.backend}")
        return [f"{setup.backend} is unchecked. {command} tests its resets, crosstalk and bill in about 7 s."]
    if findings and rounds > findings.rounds and setup.templates[0].description in (None, BIT_STRINGS):
        return [f"Check {findings.run_id} recommends rounds = {findings.rounds}, and this run has {rounds}."]
    return []


def exceeds(found: MeasuredValue | None, limit: float) -> bool:
    """Tell whether the whole 95% interval lies above the limit."""
    return found is not None and found.interval[0] > limit


def _with_role(setup: Setup, role: str) -> list[Template]:
    return [template for template in setup.templates if (template.description or {})["role"] == role]


def _chance(value: float, error: float) -> MeasuredValue:
    value, low, high = np.clip([value, value - _Z * error, value + _Z * error], 0, 1).tolist()
    return MeasuredValue(value, (low, high))


def _share_of_ones(piece: Measured, template: Template, angle: float) -> tuple[np.ndarray, float]:
    """Give each round's share of ones in the rows at this angle, and the number of bits in a round."""
    values, counts = piece[template]
    assert counts.by_round is not None
    histograms = counts.by_round[:, values[:, 0] == angle].sum(axis=(1, 2), dtype=float)
    bits = histograms[0].sum() * template.bits
    return (histograms @ template.ones + 0.5) / (bits + 1), bits


def _reset_error(ones: np.ndarray, bits: float, floor: float) -> MeasuredValue:
    """Estimate the reset error. Each round flips the qubit, so the round after a failed reset reads 0."""
    contrast = max(ones[0] - floor, 1 / bits)
    error = np.sqrt((ones[:2] * (1 - ones[:2])).sum() / bits)
    return _chance((ones[0] - ones[1]) / contrast, error / contrast)


def _leakage(ones: np.ndarray, bits: float) -> MeasuredValue:
    """Fit a two-state Markov chain by generalised least squares. Resets do not matter on the equator."""
    from scipy.optimize import least_squares  # it would add a quarter of a second to every plan

    # A stuck qubit stays for many rounds, which correlates their noise.
    stuck = np.maximum.accumulate((ones - ones[0]) / (1 - ones[0]))
    covariance = (1 - ones[0]) ** 2 * np.minimum.outer(stuck, stuck) * (1 - np.maximum.outer(stuck, stuck))
    whitening = np.linalg.inv(np.linalg.cholesky((covariance + np.diag(ones * (1 - ones))) / bits))

    def residuals(guess: np.ndarray) -> np.ndarray:
        free, leakage, recovery = guess  # a free qubit's chance to read 1, and the two transitions
        staying = (1 - free * leakage - recovery) ** np.arange(len(ones))
        stuck = free * leakage * (np.cumsum(staying) - staying)
        return np.append(whitening @ (free + (1 - free) * stuck - ones), recovery / _RECOVERY_SPREAD)

    fit = least_squares(residuals, [ones[0], 0.01, 0.0], x_scale=[1e-3, 1e-3, 1e-2])
    return _chance(fit.x[1], np.sqrt(np.linalg.pinv(fit.jac.T @ fit.jac)[1, 1]))


def _crosstalk(piece: Measured, together: Template, apart: list[Template]) -> MeasuredValue:
    """The RMS change beyond shot noise, with an interval from the noncentral χ² distribution."""
    from scipy.special import chdtr, chndtrinc  # it would add a fifth of a second to every plan

    changes, variances = [], []
    for angle in (ONE, EQUATOR):
        crowded, crowded_variance = _overlaps(*piece[together], angle)
        for template in apart:
            tiles = (template.description or {})["tiles"]
            alone, variance = _overlaps(*piece[template], angle)
            changes += list((crowded - alone)[tiles])
            variances += list((crowded_variance + variance)[tiles])
    # The variances differ, so their sum is matched to one χ² (Satterthwaite).
    unit = np.square(variances).sum() / np.sum(variances)
    freedom, statistic = np.sum(variances) / unit, np.square(changes).sum() / unit
    ends = [
        chndtrinc(statistic, freedom, level) if chdtr(freedom, statistic) > level else 0.0
        for level in (0.975, 0.025)
    ]
    value, low, high = np.sqrt(np.array([max(statistic - freedom, 0), *ends]) * unit / len(changes)).tolist()
    return MeasuredValue(value, (low, high))


def _overlaps(values: np.ndarray, counts: Counts, angle: float) -> tuple[np.ndarray, np.ndarray]:
    """Each tile's share of zeros, and its variance from the scatter between the repeats of the row."""
    histograms = counts.histograms[values[:, 0] == angle].astype(float)
    shots = histograms[0, 0].sum()
    shares = histograms[..., 0] / shots
    least = 1 / (shots * len(shares)) ** 2  # a few shots may all agree
    return shares.mean(axis=0), shares.var(axis=0, ddof=1) / len(shares) + least
