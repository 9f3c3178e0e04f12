"""From the keyword arguments of estimators and experiments to the settings that they measure with."""

from collections.abc import Collection, Mapping
from typing import Annotated, Any

from pydantic import Field

from qnm_hw.errors import InputError, suggest
from qnm_hw.measure.backend_objects import described
from qnm_hw.mitigation.methods import MITIGATIONS
from qnm_hw.spec import Flag, Job, Measure, Seed, Table
from qnm_hw.spec.arguments import table_from
from qnm_hw.spec.base import ANY_CASE, one_of


class Reading(Table):
    """What an estimator measures with, besides the keys of `[measure]`."""

    mitigation: Annotated[str, one_of(MITIGATIONS), ANY_CASE] | None = Field(
        default=None, description="raw, readout or zne; by default the fullest that was measured."
    )
    seed: Seed = Field(
        default=Job.model_fields["seed"].default, description="Of the measurement. Another measures afresh."
    )
    require_hardware: Flag = Field(default=False, description="Fail rather than simulate.")


def given_options(experiment: str, options: Mapping[str, Any], known: Collection[str]) -> dict[str, Any]:
    """Refuse an experiment's unknown options, and drop those that None leaves at their defaults."""
    if unknown := sorted(options.keys() - set(known)):
        raise InputError(f"A {experiment} has no option {unknown[0]!r}. {suggest(unknown[0], known)}")
    return {key: value for key, value in options.items() if value is not None}


def measure_from(arguments: Mapping[str, Any], usually_folds: bool) -> tuple[Measure, Reading]:
    """Validate the arguments, whose `backend` is a name.

    Without `zne_scales`, circuits are folded if the mitigation needs that, or if the caller `usually_folds`.
    """
    reading = table_from(Reading, arguments)
    extrapolates = reading.mitigation is not None and MITIGATIONS[reading.mitigation].extrapolates
    if arguments["zne_scales"] is None and not (extrapolates or usually_folds):
        arguments = {**arguments, "zne_scales": [1]}
    measure = table_from(Measure, arguments)
    if extrapolates and len(measure.zne_scales) == 1:
        raise InputError(f'mitigation="{reading.mitigation}" needs several zne_scales, such as [1, 3, 5].')
    return measure, reading


def without_login(arguments: Mapping[str, Any]) -> dict[str, Any]:
    """Name the device in place of an `IBMBackend`, which holds the user's token and must not be pickled."""
    if type(arguments["backend"]).__name__ != "IBMBackend":
        return dict(arguments)
    return {**arguments, **described(arguments["backend"])[0], "require_hardware": True}
