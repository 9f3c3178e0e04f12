"""Refuse times at which different baths give the same state, and suggest better ones."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from qnm_hw import limits
from qnm_hw.errors import InputError
from qnm_hw.physics import ambiguity
from qnm_hw.physics.baths.family import BathFamily
from qnm_hw.physics.channels import circuit_angles
from qnm_hw.study.data.curves import BathCurves

CANDIDATE_TIMES = 16
WORTHWHILE = 4  # a further time must cut the expected error by this factor, well above its share of the cost
CANDIDATE_FACTORS = (0.1, 5.0)  # the candidates' range, around a bath's standard times


@dataclass(frozen=True, eq=False)
class Survey:
    """A dense sample of a job's baths, on which its times are checked."""

    coherence: Callable[[Sequence[float]], np.ndarray]  # from times to c, shaped (baths, times)
    labels: np.ndarray
    describe: Callable[[int], str]
    candidates: np.ndarray  # times that could be used
    # Where one parameter varies, the baths lie in order on a curve, which can be checked exactly.
    classes_along_curve: np.ndarray | None = None
    unsigned: bool = False

    @classmethod
    def of_family(cls, baths: BathFamily, span: float | None) -> "Survey":
        """Cover the ranges densely. `span` is given for a function, which has no standard times."""
        bath, one_parameter = baths.bath, len(baths.varying) == 1
        points, labels = baths.survey
        earliest, latest = (span / 100, span) if span else np.multiply(CANDIDATE_FACTORS, np.mean(bath.times))
        return cls(
            lambda times: baths.coherence(points, times),
            labels,
            lambda k: baths.describe(points[k]),
            _round_times(earliest, latest),
            baths.classes(points, labels) if one_parameter else None,
            bath.unsigned,
        )

    @classmethod
    def of_curves(cls, curves: BathCurves, labels: np.ndarray) -> "Survey":
        """Take the table's own samples, since nothing is known between them."""
        first, last = curves.span
        candidates = _round_times(max(first, last / 100), last) if last > 0 else np.empty(0)
        return cls(curves.coherence, labels, lambda k: f"sample {curves.names[k]!r:.60}", candidates)

    def confused(self, times: Sequence[float]) -> tuple[int, int] | None:
        """Find two baths that these times do not tell apart, although their labels differ."""
        coherence = self.coherence(times)
        if self.classes_along_curve is None:
            return ambiguity.confused_pair(coherence, self.labels)
        if np.iscomplexobj(coherence):
            places = np.hstack([coherence.real, coherence.imag])
        else:
            places = circuit_angles(coherence, self.unsigned)[..., 0]
        return ambiguity.crossing(places, self.labels, self.classes_along_curve)

    def distinguishing_times(self) -> list[float] | None:
        """Choose few times that tell the baths apart, by greedy forward selection."""
        coherence = self.coherence(self.candidates.tolist())
        coherence = np.abs(coherence) if self.unsigned else coherence
        labels = self.labels
        if self.classes_along_curve is not None:
            labels = labels + ambiguity.NOTABLE_SHARE * np.ptp(labels) * self.classes_along_curve
        chosen: list[int] = []
        best, least = None, np.inf
        while len(chosen) < min(limits.TIMES, len(self.candidates)):
            left = set(range(len(self.candidates))) - set(chosen)
            errors = {k: ambiguity.confusion(coherence[:, [*chosen, k]], labels) for k in left}
            ranked = sorted(left, key=errors.__getitem__)
            for last in ranked:
                if errors[last] > least / WORTHWHILE:
                    break
                if self.confused(times := sorted(self.candidates[[*chosen, last]].tolist())) is None:
                    best, least = times, errors[last]
                    break
            if best and len(best) <= len(chosen):
                break
            chosen.append(ranked[0])
        return best

    def remedy(self) -> str:
        """Word the suggestion as a line for the job file."""
        times = self.distinguishing_times()
        if times is None:
            return f"No {limits.TIMES} times were found that tell them apart. Use a narrower family of baths"
        listed = ", ".join(f"{time:g}" for time in times)
        return f"Use time = {listed}" if len(times) == 1 else f"Use time = [{listed}]"

    def refuse_ambiguity(self, times: Sequence[float]) -> None:
        """Raise an InputError that names two baths which these times confuse, if there are any."""
        if pair := self.confused(times):
            first, second = pair
            raise InputError(
                f"data.time: at time {', '.join(f'{time:g}' for time in times)}, the baths "
                f"({self.describe(first)}) and ({self.describe(second)}) give nearly the same state, yet "
                f"their non-Markovianity is {self.labels[first]:.3g} and {self.labels[second]:.3g}. No model "
                f"can tell them apart. {self.remedy()}, or set allow_ambiguous = true."
            )


def _round_times(earliest: float, latest: float) -> np.ndarray:
    times = np.unique([float(f"{time:.2g}") for time in np.geomspace(earliest, latest, CANDIDATE_TIMES)])
    return times.clip(earliest, latest)
