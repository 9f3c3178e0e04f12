"""The samples that a job's `[data]` table describes."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from qnm_hw.errors import InputError
from qnm_hw.experiment.dataset_files import read_circuit, read_samples
from qnm_hw.physics.ambiguity import confusable_pair, identifying_time
from qnm_hw.physics.channel_states import channel_family
from qnm_hw.physics.channels import CHANNELS, Channel
from qnm_hw.physics.states import StateFamily
from qnm_hw.spec import Data, Job


@dataclass(frozen=True, eq=False)
class Dataset:
    family: StateFamily
    parameter: np.ndarray  # as the user gave it: (samples,), or (samples, columns)
    values: np.ndarray  # for the circuit: (samples, views, columns)
    labels: np.ndarray  # NaN where there are none
    channel: Channel | None = None
    names: tuple[str, ...] = ()  # of the columns, for a circuit of the user's own


def load_dataset(job: Job) -> Dataset:
    data = job.data
    if data.circuit and data.table:
        return _own_dataset(data, data.circuit, data.table)
    if data.channel is None:
        raise InputError("data.imported: a job cannot measure imported counts. Use `qnm import FILE`.")
    channel = CHANNELS[data.channel]
    parameter = (
        np.array(data.values)
        if data.values
        else np.linspace(*(data.range or channel.standard_range), data.samples)
    )
    check_parameters(channel, parameter, "data.values" if data.values else "data.range")
    if not data.allow_ambiguous:
        _refuse_ambiguity(channel, parameter, channel_times(channel, data))
    family = channel_family(channel, with_environment=job.measure.test.whole_register)
    return Dataset(
        family,
        parameter,
        channel_values(channel, parameter, data),
        channel.non_markovianity(parameter),
        channel,
    )


def _own_dataset(data: Data, circuit_file: Path, table_file: Path) -> Dataset:
    circuit = read_circuit(circuit_file)
    family = StateFamily.of(circuit, data.system_qubits)
    names = tuple(parameter.name for parameter in circuit.parameters)
    values, labels = read_samples(table_file, names, data.label if "label" in data.model_fields_set else None)
    return Dataset(family, values[:, 0] if len(names) == 1 else values, values[:, None], labels, names=names)


def channel_times(channel: Channel, data: Data) -> tuple[float, ...]:
    return data.time or (channel.standard_time,)


def channel_values(channel: Channel, parameter: np.ndarray, data: Data) -> np.ndarray:
    """Rounded, so that a state is recognised on a machine whose last digits differ."""
    return channel.angle(parameter[:, None, None], np.array(channel_times(channel, data))[:, None]).round(12)


def check_parameters(channel: Channel, parameter: np.ndarray, key: str) -> None:
    with np.errstate(all="ignore"):
        bad = parameter[(parameter < 0) | ~np.isfinite(parameter + channel.non_markovianity(parameter))]
    if len(bad):
        raise InputError(f"{key}: {channel.symbol} = {bad[0]:g} is not allowed. Use finite values above 0.")


def _refuse_ambiguity(channel: Channel, parameter: np.ndarray, times: tuple[float, ...]) -> None:
    low, high = parameter.min(), parameter.max()
    if low < high and (pair := confusable_pair(channel, low, high, times)):
        labels = channel.non_markovianity(pair)
        when = ", ".join(f"{time:g}" for time in times)
        raise InputError(
            f"data.time: at time {when}, {channel.symbol} = {pair[0]:.3g} and "
            f"{pair[1]:.3g} give the same state, yet their non-Markovianity is {labels[0]:.3g} and "
            f"{labels[1]:.3g}. No model can tell them apart. Use time = "
            f"{identifying_time(channel, low, high, min(times)):g}, or set allow_ambiguous = true."
        )
