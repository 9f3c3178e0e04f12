"""The forms that a coherence may take, each a product of simple factors.

Time runs from 0 to 1 over the window. Every factor is 1 at time 0, and its parameters have independent
normal priors. The priors are broad guesses at what a window chosen by an experimenter holds.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

# A factor's value, and a function that gives its derivative by each parameter.
_Evaluated = tuple[np.ndarray, Callable[[], list[np.ndarray]]]
_MODE_UNIT = 8.0  # a mode's frequency is this times the sinh of its parameter, which gives long tails


@dataclass(frozen=True)
class Factor:
    evaluate: Callable[..., _Evaluated]  # takes the times, then each parameter
    prior: tuple[tuple[float, float], ...]  # the mean and standard deviation of each parameter
    # The angular frequencies in the factor span this much, given its parameters.
    bandwidth: Callable[..., np.ndarray | float] = lambda *_: 0.0
    imaginary: tuple[int, ...] = ()  # the parameters whose signs turn the factor into its conjugate


def bounded_exp(exponent: np.ndarray) -> np.ndarray:
    """exp with a clipped exponent, so that a long step of the optimiser cannot overflow."""
    return np.exp(np.minimum(np.maximum(exponent, -60), 12))


def _decay(t: np.ndarray, log_rate: np.ndarray, log_power: np.ndarray) -> _Evaluated:
    """exp(-(rate t)^power): exponential, Gaussian or stretched."""
    power = bounded_exp(log_power)
    logarithm = power * (log_rate + np.log(np.maximum(t, 1e-30)))
    exponent = bounded_exp(logarithm)
    value = bounded_exp(-exponent)
    return value, lambda: [-value * exponent * power, -value * exponent * logarithm]


def _drop(t: np.ndarray, logit: np.ndarray, log_rate: np.ndarray, log_power: np.ndarray) -> _Evaluated:
    """A part that decays, and leaves the rest."""
    weight, (fast, slopes) = 1 / (1 + bounded_exp(-logit)), _decay(t, log_rate, log_power)
    value = 1 + weight * (fast - 1)
    return value, lambda: [(1 - weight) * (value - 1), *(weight * slope for slope in slopes())]


def _beat(t: np.ndarray, log_frequency: np.ndarray) -> _Evaluated:
    """Two equal lines: cos νt."""
    angle = bounded_exp(log_frequency) * t
    return np.cos(angle), lambda: [-angle * np.sin(angle)]


def _damped_beat(t: np.ndarray, log_frequency: np.ndarray, lag: np.ndarray) -> _Evaluated:
    """cos νt + lag sin νt."""
    angle = bounded_exp(log_frequency) * t
    cos, sin = np.cos(angle), np.sin(angle)
    return cos + lag * sin, lambda: [angle * (lag * cos - sin), sin]


def _uneven_beat(
    t: np.ndarray, log_frequency: np.ndarray, excess: np.ndarray, drift: np.ndarray
) -> _Evaluated:
    """Two lines whose weights differ by excess + drift t, as when a neighbour relaxes."""
    angle = bounded_exp(log_frequency) * t
    cos, sin, lean = np.cos(angle), np.sin(angle), 1j * (excess + drift * t)
    return cos + lean * sin, lambda: [angle * (lean * cos - sin), 1j * sin, 1j * t * sin]


def _recoil(t: np.ndarray, log_depth: np.ndarray, log_width: np.ndarray, power: np.ndarray) -> _Evaluated:
    """Dephasing by a broad band: exp(-depth (1 - Re (1 + i width t)^-power) / power)."""
    depth, x = bounded_exp(log_depth), bounded_exp(log_width) * t
    power = np.where(np.abs(power) < 1e-3, 1e-3, np.clip(power, -2, 30))
    logarithm = np.log(1 + 1j * x)
    memory = np.exp(-power * logarithm)
    exponent = depth * (1 - memory.real) / power
    value = bounded_exp(-exponent)
    return value, lambda: [
        -value * exponent,
        -value * depth * (memory * 1j * x / (1 + 1j * x)).real,
        value * (exponent - depth * (memory * logarithm).real) / power,
    ]


def _echoes(
    t: np.ndarray, log_depth: np.ndarray, log_frequency: np.ndarray, log_rate: np.ndarray
) -> _Evaluated:
    """Collapse and revival through a damped oscillator: exp(-depth (1 - exp(-rate t) cos νt))."""
    depth, angle, exponent = bounded_exp(log_depth), bounded_exp(log_frequency) * t, bounded_exp(log_rate) * t
    swing = depth * bounded_exp(-exponent)
    ringing = swing * np.cos(angle)
    value = bounded_exp(ringing - depth)
    return value, lambda: [
        value * (ringing - depth),
        -value * swing * np.sin(angle) * angle,
        -value * ringing * exponent,
    ]


def _modes(t: np.ndarray, *parameters: np.ndarray) -> _Evaluated:
    """1 + Σ w (exp((iν - rate) t) - 1), with four parameters for each term."""
    terms = []
    for k in range(0, len(parameters), 4):
        real, imaginary, damping, pitch = parameters[k : k + 4]
        damping, pitch = np.clip(damping, -3, 8), np.clip(pitch, -8, 8)
        wave = np.exp((1j * _MODE_UNIT * np.sinh(pitch) - np.sinh(damping)) * t)
        terms.append((real + 1j * imaginary, wave, damping, pitch))

    def derivatives() -> list[np.ndarray]:
        columns = []
        for weight, wave, damping, pitch in terms:
            moved = weight * t * wave
            columns += [wave - 1, 1j * (wave - 1), -np.cosh(damping) * moved]
            columns.append(1j * _MODE_UNIT * np.cosh(pitch) * moved)
        return columns

    return sum((weight * (wave - 1) for weight, wave, _, _ in terms), np.ones(1)), derivatives


def mode_parameters(rate: float, frequency: float) -> list[float]:
    """The parameters of one more mode, with a weight of 0."""
    return [0.0, 0.0, np.arcsinh(rate), np.arcsinh(frequency / _MODE_UNIT)]


def _modes_factor(count: int) -> Factor:
    def bandwidth(*parameters: np.ndarray) -> np.ndarray:
        pitches = np.clip([np.zeros_like(parameters[0]), *parameters[3::4]], -8, 8)
        return np.ptp(_MODE_UNIT * np.sinh(pitches), axis=0)

    prior = ((0.2, 0.3), (0.0, 0.2), (0.7, 1.3), (0.0, 1.2)) * count
    return Factor(_modes, prior, bandwidth, tuple(range(1, 4 * count, 2)))


def _beat_bandwidth(log_frequency: np.ndarray, *_: np.ndarray) -> np.ndarray:
    return 2 * bounded_exp(log_frequency)


_FREQUENCY = (np.log(7.0), 0.85)  # cos 7t revives twice in the window
_DECAY = Factor(_decay, ((0.4, 1.1), (0.2, 0.4)))
_EXPONENTIAL = Factor(_decay, ((0.2, 1.1), (0.0, 0.03)))
_SLOW_DECAY = Factor(_decay, ((-1.2, 1.6), (0.0, 0.03)))
_DROP = Factor(_drop, ((0.5, 1.5), (1.8, 0.9), (0.3, 0.35)))
_BEAT = Factor(_beat, (_FREQUENCY,), _beat_bandwidth)
_DAMPED_BEAT = Factor(_damped_beat, (_FREQUENCY, (0.25, 0.35)), _beat_bandwidth)
_UNEVEN_BEAT = Factor(_uneven_beat, (_FREQUENCY, (0.0, 0.35), (0.0, 0.15)), _beat_bandwidth, (1, 2))
_NEIGHBOUR = Factor(_uneven_beat, (_FREQUENCY, (0.0, 0.05), (0.0, 0.35)), _beat_bandwidth, (1, 2))
_RECOIL = Factor(_recoil, ((0.4, 1.1), (1.8, 0.8), (1.5, 1.6)))
_ECHOES = Factor(_echoes, ((-0.3, 1.0), (2.3, 0.8), (1.0, 1.4)), lambda _, pitch, __: bounded_exp(pitch))


@dataclass(frozen=True, eq=False)
class Form:
    """A family of curves. A row of parameters lists those of each factor in turn."""

    name: str
    factors: tuple[Factor, ...]
    odds: float  # its prior weight among the forms
    simulated: int  # curves of this form in the training family
    grows_from: str = ""  # the form that becomes this one with one more mode
    refines: str = ""  # a smaller form, which must fit well for this one to be tried

    @cached_property
    def prior(self) -> np.ndarray:
        """The means and the standard deviations, as two rows."""
        return np.array([pair for factor in self.factors for pair in factor.prior]).T

    @property
    def beats(self) -> int:
        """How many beats multiply, where there are several."""
        count = sum(factor in (_NEIGHBOUR, _UNEVEN_BEAT) for factor in self.factors)
        return count if count > 1 else 0

    @cached_property
    def mirror(self) -> np.ndarray:
        """The signs that turn a row of parameters into those of the conjugate curve."""
        return np.array([-1 if k in f.imaginary else 1 for f in self.factors for k in range(len(f.prior))])

    def values(self, parameters: np.ndarray, t: np.ndarray) -> np.ndarray:
        """c(t) with no detuning, shaped (rows, times)."""
        return _product([factor.evaluate(t, *own)[0] for factor, own in self._split(parameters)])

    def with_slopes(self, parameters: np.ndarray, t: np.ndarray) -> tuple[np.ndarray, list[np.ndarray]]:
        """The values, and their derivative by each parameter."""
        evaluated = [factor.evaluate(t, *own) for factor, own in self._split(parameters)]
        values, slopes = [value for value, _ in evaluated], []
        for k, (_, derivatives) in enumerate(evaluated):
            others = _product(values[:k] + values[k + 1 :])
            slopes += [others * derivative for derivative in derivatives()]
        return _product(values), slopes

    def bandwidth(self, parameters: np.ndarray) -> np.ndarray:
        """The fastest angular frequency in |c|², for each row."""
        widths = (factor.bandwidth(*own) for factor, own in self._split(parameters))
        return np.ravel(sum(widths, np.zeros((len(parameters), 1))))

    def _split(self, parameters: np.ndarray) -> list[tuple[Factor, list[np.ndarray]]]:
        columns = iter(parameters.T[..., None])
        return [(factor, [next(columns) for _ in factor.prior]) for factor in self.factors]


def _product(values: list[np.ndarray]) -> np.ndarray:
    result = values[0] if values else np.ones(1)
    for value in values[1:]:
        result = result * value
    return result


FORMS = (
    Form("decay", (_DECAY,), 4.0, 1000),
    Form("two decays", (_SLOW_DECAY, _DROP), 1.5, 800),
    Form("recoil", (_SLOW_DECAY, _RECOIL), 0.7, 1000),
    Form("echoes", (_SLOW_DECAY, _ECHOES), 0.5, 1500),
    Form("beat", (_DECAY, _BEAT), 1.0, 1500),
    Form("damped beat", (_EXPONENTIAL, _DAMPED_BEAT), 1.0, 1200),
    Form("ringing", (_SLOW_DECAY, _DROP, _DAMPED_BEAT), 0.7, 1500),
    Form("uneven beat", (_DECAY, _UNEVEN_BEAT), 0.7, 1500),
    Form("two modes", (_EXPONENTIAL, _modes_factor(1)), 1.5, 2000, grows_from="decay"),
    Form("two beats", (_DECAY, _NEIGHBOUR, _NEIGHBOUR), 0.6, 2000),
    Form("two uneven beats", (_DECAY, _UNEVEN_BEAT, _UNEVEN_BEAT), 0.5, 2000),
    Form("three beats", (_DECAY, *[_NEIGHBOUR] * 3), 0.4, 2000),
    Form("three uneven beats", (_DECAY, *[_UNEVEN_BEAT] * 3), 0.3, 1500, refines="three beats"),
    Form("four beats", (_DECAY, *[_NEIGHBOUR] * 4), 0.3, 0, refines="three beats"),
    Form("three modes", (_EXPONENTIAL, _modes_factor(2)), 0.7, 0, grows_from="two modes"),
    Form("four modes", (_EXPONENTIAL, _modes_factor(3)), 0.4, 0, grows_from="three modes"),
    Form("five modes", (_EXPONENTIAL, _modes_factor(4)), 0.2, 0, grows_from="four modes"),
    Form("six modes", (_EXPONENTIAL, _modes_factor(5)), 0.2, 0, grows_from="five modes"),
    Form("seven modes", (_EXPONENTIAL, _modes_factor(6)), 0.2, 0, grows_from="six modes"),
    Form("eight modes", (_EXPONENTIAL, _modes_factor(7)), 0.2, 0, grows_from="seven modes"),
)
