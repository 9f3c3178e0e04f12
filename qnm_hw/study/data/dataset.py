"""The samples that a job's `[data]` table describes."""

from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from qnm_hw.errors import InputError
from qnm_hw.kernel.foresight import foresee
from qnm_hw.kernel.pairs import Design, sample_landmarks
from qnm_hw.physics.baths import BATHS
from qnm_hw.physics.baths.family import BathFamily
from qnm_hw.physics.channel_states import channel_family, nearby_landmarks, spanning_landmarks
from qnm_hw.physics.channels import CHANNELS, Channel, circuit_angles
from qnm_hw.physics.overlap_tests.base import OverlapTest
from qnm_hw.physics.states import StateFamily
from qnm_hw.spec import Data, Job, JobSource, load_job
from qnm_hw.study.data.circuit_files import read_circuit
from qnm_hw.study.data.curves import read_bath_curves
from qnm_hw.study.data.files import read_samples
from qnm_hw.study.data.times import Survey


@dataclass(frozen=True, eq=False)
class Dataset:
    """The states to measure, and what is known about each."""

    family: StateFamily
    parameter: np.ndarray  # as the user gave it: (samples,), or (samples, columns). Curves are numbered
    values: np.ndarray  # for the circuit: (samples, views, columns)
    labels: np.ndarray  # NaN where there are none
    channel: Channel | None = None
    names: tuple[str, ...] = ()  # of the parameter's columns
    baths: BathFamily | None = None
    # What predictions need to know about each bath, and cannot work out from the stored job.
    bath_arrays: dict[str, np.ndarray] = field(default_factory=dict)
    classes: list[str] | None = None  # if there are any, the labels are places in this list

    @property
    def arrays(self) -> dict[str, np.ndarray]:
        """What a run stores beside its states and labels."""
        classes = {"classes": np.array(self.classes)} if self.classes else {}
        return {"parameter_names": np.array(self.names), **classes, **self.bath_arrays}

    @property
    def system_family(self) -> StateFamily:
        """The same states without a channel's environment, which the inversion test counts in."""
        if self.channel is None:
            return self.family
        return channel_family(self.channel, with_phase=self.family.columns == 2)

    def landmarks(self, count: int | None, test: OverlapTest) -> np.ndarray:
        """Choose reference states, shaped like `values`, without the labels. None means the usual count."""
        if self.channel is None:
            return sample_landmarks(self.values, count)
        # The default baths' states lie on a short arc, so landmarks near it serve if they pass the check.
        if test.whole_register and self.baths and self.baths.bath is BATHS[self.channel.default_bath]:
            nearby = nearby_landmarks(self.values, count)
            check = foresee(self.family, Design(self.values, nearby, np.empty((0, 2), dtype=int), seed=0))
            if check and check.passed:
                return nearby
        return spanning_landmarks(self.channel, test, self.values, count)


def load_dataset(job: Job) -> Dataset:
    """Work out a job's states and labels.

    Raises:
        InputError: A file or a range is bad, or the times do not tell the baths apart.
    """
    data = job.data
    if data.circuit and data.table:
        return _own_dataset(data, data.circuit, data.table)
    if data.curves:
        return _curves_dataset(job, data.curves)
    if baths := data.baths:
        return _family_dataset(job, baths)
    raise InputError("data.imported: a job cannot measure imported counts. Use `qnm import FILE`.")


def suggest_times(job: JobSource) -> list[float]:
    """Find few times at which the states tell a job's baths apart. Nothing is measured.

    Args:
        job: A job file, a dictionary with the same keys, or a `Job`. Its own `time` is ignored.

    Returns:
        A value for `time`.

    Raises:
        InputError: The job has no channel, or no such times were found.
    """
    data = load_job(job).data
    if data.curves:
        curves = read_bath_curves(data.curves)
        survey = Survey.of_curves(curves, curves.labels())
    elif baths := data.baths:
        baths.check(baths.bounds, "data")
        survey = Survey.of_family(baths, data.span)
    else:
        raise InputError("Only a job with a channel has times. Your own circuit fixes its states.")
    if times := survey.distinguishing_times():
        return times
    raise InputError(f"{survey.remedy()}.")


def _own_dataset(data: Data, circuit_file: Path, table_file: Path) -> Dataset:
    circuit = read_circuit(circuit_file)
    family = StateFamily.of(circuit, data.system_qubits)
    names = tuple(parameter.name for parameter in circuit.parameters)
    label = data.label if "label" in data.model_fields_set else None
    features, labels = read_samples(table_file, names, label, data.classes)
    values = family.encoded(data.scale * features)[:, None]
    return Dataset(family, _as_given(features), values, labels.values, names=names, classes=labels.classes)


def _family_dataset(job: Job, baths: BathFamily) -> Dataset:
    data = job.data
    key = "data.values" if data.values else "data.ranges" if data.ranges else "data.range"
    baths.check(baths.bounds, key)
    points = np.array(data.values)[:, None] if data.values else baths.spread(data.samples)
    labels = baths.labels(points)
    if (endless := ~np.isfinite(labels)).any():
        raise InputError(
            f"{key}: at {baths.describe(points[endless][0])} the revivals never end. Use values above 0."
        )
    if not (data.allow_ambiguous and data.times):
        _check_times(data, Survey.of_family(baths, data.span))
    coherence = baths.coherence(points, data.times)
    values = circuit_angles(coherence, baths.bath.unsigned)
    channel, family = _channel_states(job, values)
    names = tuple(parameter.name for parameter in baths.varying)
    arrays = {"non_markovian": baths.classes(points, labels), "coherence": coherence}
    return Dataset(family, _as_given(points), values, labels, channel, names, baths, arrays)


def _curves_dataset(job: Job, path: Path) -> Dataset:
    data, curves = job.data, read_bath_curves(path)
    if len(curves.names) < 2:
        raise InputError(f"{path} has one sample. Give two or more, each with a name in the column 'sample'.")
    labels = curves.labels()
    if not (data.allow_ambiguous and data.times):
        _check_times(data, Survey.of_curves(curves, labels))
    coherence = curves.coherence(data.times)
    values = circuit_angles(coherence)
    channel, family = _channel_states(job, values)
    arrays = {"non_markovian": curves.classes(), "coherence": coherence, "sample": curves.names.astype(str)}
    numbers = np.arange(len(labels), dtype=float)
    return Dataset(family, numbers, values, labels, channel, ("sample",), bath_arrays=arrays)


def _check_times(data: Data, survey: Survey) -> None:
    if not data.times:
        raise InputError(
            f"data.time is missing, and your own baths have no standard time. {survey.remedy()}."
        )
    survey.refuse_ambiguity(data.times)


def _channel_states(job: Job, values: np.ndarray) -> tuple[Channel, StateFamily]:
    channel = CHANNELS[job.data.channel or ""]
    return channel, channel_family(channel, job.measure.test.whole_register, with_phase=values.shape[2] == 2)


def _as_given(points: np.ndarray) -> np.ndarray:
    return points[:, 0] if points.shape[1] == 1 else points
