"""Estimators pickle as plain data under their public names, so that the package's own classes may move."""

from dataclasses import fields, is_dataclass
from pathlib import Path
from pkgutil import resolve_name
from typing import Any, Self

from pydantic import BaseModel

from qnm_hw.hashing import RowIndex
from qnm_hw.spec.arguments import default_arguments

TAG = "qnm-hw part"  # the key that marks a dictionary as one of the parts below
# The tags are stored, and never change.
PARTS = {
    "anchors": "work:Anchors",
    "backend": "measure.backends:Backend",
    "band": "process.verdict:Band",
    "bias": "mitigation.shifts:Bias",
    "bloch design": "kernel.projected:BlochDesign",
    "budget": "measure.controls:Budget",
    "classifier model": "classifier.model:Model",
    "compiled": "measure.request:Compiled",
    "curvature": "mitigation.curvature:Curvature",
    "curve": "process.curves:Curve",
    "curve estimate": "process.assessment:CurveEstimate",
    "design": "kernel.pairs:Design",
    "device": "device:Device",
    "diagnosis": "process.idle.causes:Diagnosis",
    "estimate": "mitigation.sums:Estimate",
    "estimates": "mitigation.estimates:Estimates",
    "expansion": "learning.ridge:Expansion",
    "idle data": "process.idle.data:IdleData",
    "idle fit": "process.idle.fit:IdleFit",
    "idle values": "process.idle.data:Values",
    "kernel memory": "kernel.memory:KernelMemory",
    "learn": "spec.learn:Learn",
    "measured anchors": "mitigation.anchors:MeasuredAnchors",
    "measured value": "measured_value:MeasuredValue",
    "noise": "measure.noise_models:NoiseDescription",
    "overlap function": "learning.kernels:OverlapFunction",
    "readout": "mitigation.readout:Readout",
    "revival": "process.verdict:Revival",
    "row index": "hashing:RowIndex",
    "screening": "mitigation.screening:Screening",
    "setup": "work:Setup",
    "shared by clones": "kernel.opening:SharedByClones",
    "shifts": "mitigation.shifts:Shifts",
    "solution": "learning.training:Solution",
    "submission": "store.submissions:Submission",
    "support vectors": "learning.svm:SupportVectors",
    "template": "work:Template",
    "training kernel": "kernel.trained:TrainingKernel",
}
_TAGS = {f"qnm_hw.{name}": tag for tag, name in PARTS.items()}


class PlainPickle:
    """A public estimator. One that was pickled before an argument existed gets that argument's default."""

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        if cls.__module__.startswith("qnm_hw."):
            cls.__module__ = "qnm_hw"

    def __copy__(self) -> Self:
        """Share every attribute, where pickling's hooks would rebuild them."""
        twin = object.__new__(type(self))
        vars(twin).update(vars(self))
        return twin

    def __getstate__(self) -> dict[str, Any]:
        return to_plain(vars(self))

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(default_arguments(type(self)) | from_plain(state))


def to_plain(value: Any) -> Any:
    """Turn the package's own objects into tagged dictionaries. Other libraries' objects pickle themselves."""
    if type(value) in (list, tuple):
        return type(value)(map(to_plain, value))
    if type(value) is dict:
        return {key: to_plain(item) for key, item in value.items()}
    if isinstance(value, Path):  # a Path of one operating system does not load on another
        return {TAG: "path", "text": str(value)}
    tag = _TAGS.get(f"{type(value).__module__}:{type(value).__qualname__}")
    return value if tag is None else {TAG: tag, **to_plain(_fields(value))}


def from_plain(value: Any) -> Any:
    """Undo `to_plain`."""
    if type(value) in (list, tuple):
        return type(value)(map(from_plain, value))
    if type(value) is not dict:
        return value
    content = {key: from_plain(item) for key, item in value.items() if key != TAG}
    if TAG not in value:
        return content
    if value[TAG] == "path":
        return Path(content["text"])
    part = resolve_name(f"qnm_hw.{PARTS[value[TAG]]}")(**content)
    if is_dataclass(part) and hasattr(part, "__setstate__"):
        part.__setstate__(content)
    return part


def _fields(part: Any) -> dict[str, Any]:
    """Give the arguments that build the part again. What it has cached is left out."""
    if isinstance(part, RowIndex):
        return {"rows": part.rows}
    if isinstance(part, BaseModel):
        return part.model_dump()
    if hasattr(part, "_asdict"):  # a named tuple
        return part._asdict()
    state = part.__getstate__()
    return {field.name: state[field.name] for field in fields(part) if field.name in state}
