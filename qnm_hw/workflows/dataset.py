"""The samples that a job's `[data]` table describes."""

from dataclasses import dataclass

import numpy as np

from qnm_hw.circuits.states import StateFamily, channel_family
from qnm_hw.errors import InputError
from qnm_hw.physics.ambiguity import confusable_pair, identifying_time
from qnm_hw.physics.channels import CHANNELS, Channel
from qnm_hw.spec import Data, Job


@dataclass(frozen=True, eq=False)
class Dataset:
    family: StateFamily
    parameter: np.ndarray  # as the user gave it: (samples,), or (samples, columns)
    values: np.ndarray  # for the circuit: (samples, views, columns)
    labels: np.ndarray  # NaN where there are none
    channel: Channel | None = None


def load_dataset(job: Job) -> Dataset:
    data = job.data
    channel = CHANNELS[data.channel or ""]
    parameter = (
        np.array(data.values)
        if data.values
        else np.linspace(*(data.range or channel.standard_range), data.samples)
    )
    check_parameters(channel, parameter, "data.values" if data.values else "data.range")
    if not data.allow_ambiguous:
        _refuse_ambiguity(channel, parameter, channel_times(channel, data))
    family = channel_family(channel, with_environment=job.measure.overlap == "inversion")
    return Dataset(
        family,
        parameter,
        channel_values(channel, parameter, data),
        channel.non_markovianity(parameter),
        channel,
    )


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
