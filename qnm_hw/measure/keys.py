"""Keys name what is measured, not how it was spelled. Equal keys share counts.

They leave out the calibration and the analysis settings, so that neither can buy the counts again. A change
to the key of a stored request needs a migration.
"""

from qnm_hw.hashing import digest
from qnm_hw.measure.backends import EXACT, IDEAL
from qnm_hw.measure.budget.cost import USUAL_REP_DELAY_MICROSECONDS
from qnm_hw.spec import Measure
from qnm_hw.spec.base import Keyed

# The settings that change the counts, each with the value at which it is left out of a key.
_NEUTRAL = {
    name: mark.neutral
    for name, field in Measure.model_fields.items()
    for mark in field.metadata
    if isinstance(mark, Keyed)
}


def setup_key(
    fingerprint: list[object],
    measure: Measure,
    backend: str,
    simulated: bool,
    seed: int,
    variant: object = None,
) -> str:
    """Name a circuit, given by its fingerprint, and the conditions that it is measured under.

    `variant` is whatever else, as JSON, makes these counts differ from others.
    """
    settings = {name: getattr(measure, name) for name in _NEUTRAL} | {"twirling": measure.twirls}
    if backend in IDEAL and measure.tiles == "auto":
        settings["tiles"] = 1
    if measure.rep_delay_us == USUAL_REP_DELAY_MICROSECONDS:  # the default of every device that allows it
        settings["rep_delay_us"] = None
    ignored = _without_effect(measure, backend, simulated)
    changed = {
        name: value for name, value in settings.items() if name not in ignored and value != _NEUTRAL[name]
    }
    shots = None if backend == EXACT or measure.qpu_seconds else measure.shots
    return digest(fingerprint, [backend, simulated, changed, shots, seed, variant])


def run_key(setup_key: str, kind: str, identity: str, qpu_seconds: float | None) -> str:
    """Name one request among all that share a setup's key."""
    return digest(setup_key, kind, identity, qpu_seconds and float(qpu_seconds))


def _without_effect(measure: Measure, backend: str, simulated: bool) -> set[str]:
    """List the settings that this backend, or the other settings, leave without a meaning."""
    if backend == EXACT:
        return set(_NEUTRAL)
    if backend in IDEAL:
        return set(_NEUTRAL) - {"tiles", "engine", "rounds"}
    ignored = {"tile_gap"} if measure.tiles == 1 else set()
    if not simulated:
        return ignored | {"engine", "noise"}
    if measure.noise == "published":  # it has neither coherent errors nor idle decay
        return ignored | {"twirling", "dynamical_decoupling"}
    return ignored | {"dynamical_decoupling"}
