"""Choose among the models of an idle qubit by likelihood-ratio tests."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from itertools import product
from typing import NamedTuple

import numpy as np

from qnm_hw.process.idle.data import IdleData
from qnm_hw.process.idle.fit import NAMES, IdleFit, fit_idle, models_of, spectator_factor
from qnm_hw.process.idle.starts import Start, exchange_start, ramsey_starts

LEVEL = 1e-3  # of the tests: the chance to find a term that is not there, or to reject the right model
_HOPELESS = 4.0  # the reduced χ² beyond which one more term cannot make a model fit


class Term(NamedTuple):
    """A part that a model may have, and how far it must lower χ² to be kept."""

    cause: str
    parameters: tuple[str, ...]
    threshold: float


# The thresholds are quantiles of χ² at `LEVEL`. This one is one-sided, as a variance cannot be negative.
SLOW = Term("slow noise", ("spread",), 9.5)
# A beat too slow to reach its first zero looks like slow noise. That is the weaker claim, so two frequencies
# must be about seven times as likely.
TWO = Term("two frequencies", ("splitting",), SLOW.threshold + 4)
# A weak line is sought among about 100 frequencies, so these take `LEVEL` / 100, for 2 and 3 parameters.
UNEQUAL = Term(TWO.cause, ("imbalance",), 23.0 - TWO.threshold)
DEFECT = Term("defect", ("coupling", "defect_detuning", "defect_relaxation"), 25.9)
Terms = frozenset[Term]


@dataclass
class ModelChoice:
    """The best fit so far of each model that was tried."""

    data: IdleData
    fits: dict[Terms, IdleFit] = field(default_factory=dict)

    def fit(self, terms: set[Term] | Terms, start: Start) -> IdleFit:
        terms = frozenset(terms)
        fit = fit_idle(self.data, tuple(name for term in sorted(terms) for name in term.parameters), start)
        if terms not in self.fits or fit.chi_square < self.fits[terms].chi_square:
            self.fits[terms] = fit
        return self.fits[terms]

    def scores(self) -> dict[Terms, float]:
        """Each model's χ², on the scale of the closest fit's scatter, plus the thresholds of its terms."""
        dispersion = min(fit.dispersion for fit in self.fits.values())
        return {
            terms: fit.chi_square / dispersion + sum(term.threshold for term in terms)
            for terms, fit in self.fits.items()
        }

    def evidence(self, cause: str) -> float:
        """By how much the best model beats the best one without this cause."""
        scores = self.scores()
        without = min(score for terms, score in scores.items() if all(term.cause != cause for term in terms))
        return float(without - min(scores.values()))

    @property
    def terms(self) -> Terms:
        scores = self.scores()
        return min(scores, key=scores.__getitem__)

    @property
    def best(self) -> IdleFit:
        return self.fits[self.terms]


def choose_model(data: IdleData, *, coherence: bool, exchange: bool) -> ModelChoice:
    """Fit the models that the data can tell apart.

    Args:
        data: One qubit's values.
        coherence: Whether they hold both quadratures of a Ramsey curve.
        exchange: Whether they hold a decay or an echo, without which a defect looks like two frequencies.
    """
    choice = ModelChoice(data)
    known = spectator_factor(data, data.spectators[:, 0], data.ramsey.times) * np.exp(1j * data.phase)
    if coherence:
        _try_frequencies(choice, known)
    else:
        choice.fit(set(), {"relaxation": 1.0, "decoherence": 2.0})
    if exchange:
        _try_defects(choice, known if coherence else None)
    # A term may have won only because its fit came upon a better optimum of the others.
    for term in sorted(choice.terms - {TWO} if UNEQUAL in choice.terms else choice.terms):
        if len(terms := choice.terms) > 1:
            choice.fit(terms - {term}, choice.best.start())
    return choice


def _try_frequencies(choice: ModelChoice, known: np.ndarray) -> None:
    single, equal, unequal = ramsey_starts(choice.data.ramsey, known)
    plain = choice.fit(set(), single | {"relaxation": 1.0})
    # Half of the loss of coherence is handed to the new term.
    rate = max(plain["decoherence"], single["decoherence"], 1.0)
    slow = choice.fit({SLOW}, plain.start(decoherence=rate / 2, spread=rate / 8))
    choice.fit({TWO}, slow.start(splitting=max(2 * abs(slow["spread"]), 0.1)))
    two = choice.fit({TWO}, slow.start(**equal))
    choice.fit({TWO, UNEQUAL}, slow.start(**unequal))
    if not choice.terms:
        return
    choice.fit({TWO, UNEQUAL}, two.start(imbalance=0.0))
    choice.fit({TWO, SLOW}, slow.start(**equal, spread=equal["decoherence"] / 8))
    for terms in dict.fromkeys([frozenset({TWO}), choice.terms]):
        if SLOW not in terms:
            fit = choice.fits[terms]
            choice.fit(terms | {SLOW}, fit.start(spread=max(fit["decoherence"], 1.0) / 10))


def _try_defects(choice: ModelChoice, known: np.ndarray | None) -> None:
    data, classical = choice.data, choice.best
    gain, exchange = 0.0, Start()
    if len(data.decay.times) > 1:
        gain, exchange = exchange_start(classical)
    if gain < classical.dispersion * DEFECT.threshold / 2 and min(classical.p_values) > 0.05:
        return  # nothing is left that a defect could explain
    # Where the decay oscillates, the plain fit's readout and rates are distorted, so no start takes them.
    starts, split = [], []
    for side in (1, -1) if exchange else ():
        start = exchange | {"defect_detuning": side * exchange["defect_detuning"]}
        if known is not None:
            model = models_of(np.array([[start.get(name, 0.0) for name in NAMES]]))
            single, equal, _ = ramsey_starts(data.ramsey, known * model.coherence(data.ramsey.times)[0])
            start["detuning"] = single["detuning"]
            split.append(start | {"detuning": equal["detuning"], "splitting": equal["splitting"]})
        starts.append(start)
    if known is not None:
        starts.append(_as_defect(choice.fits[frozenset({TWO, UNEQUAL})]))
    for start in starts:
        choice.fit({DEFECT}, start)
    defect = choice.fits.get(frozenset({DEFECT}))
    if defect and defect.p_values[1] < LEVEL:  # a defect can turn the first echoes over, as a Y pulse does
        choice.data = replace(data, echo_sign=-data.echo_sign)
        for start in starts:
            defect = choice.fit({DEFECT}, start)
        choice.data = defect.data
    if known is None or defect is None or (DEFECT not in choice.terms and min(classical.p_values[1:]) > 0.05):
        return

    # Half of the loss of coherence is handed to a further term.
    rate = max(defect["decoherence"], 2.0)
    for start in (*split, defect.start(decoherence=rate / 2, splitting=rate / 3)):
        choice.fit({DEFECT, TWO}, start)
    # The oscillation in the decay may be that of one of the two frequencies alone.
    for share, start in product((-0.5, 0.5), split):
        if min(choice.best.p_values) < LEVEL:
            gap = start["defect_detuning"] + share * start["splitting"]
            choice.fit({DEFECT, TWO}, start | {"defect_detuning": gap})
    # Slow noise is slow to fit beside a defect, so it is tried only where two frequencies improved the fit.
    two = choice.fits[frozenset({DEFECT, TWO})]
    if two.dispersion > _HOPELESS:
        return
    if two.chi_square < defect.chi_square - SLOW.threshold / 3:
        choice.fit({DEFECT, SLOW}, defect.start(decoherence=rate / 2, spread=rate / 8))
    if choice.terms == {DEFECT, TWO} and min((fit := choice.best).p_values) < 0.3:
        choice.fit({DEFECT, TWO, SLOW}, fit.start(spread=rate / 8))


def _as_defect(lines: IdleFit) -> Start:
    """Read two lines of the Ramsey spectrum as those of a qubit and a defect, which repel each other."""
    rabi, imbalance = lines["splitting"], np.clip(lines["imbalance"], -0.98, 0.98)
    return {
        "relaxation": min(lines["relaxation"], 2.0),
        "decoherence": lines["decoherence"],
        "detuning": lines["detuning"] + rabi * imbalance / 2,
        "coupling": rabi * np.sqrt(1 - imbalance**2) / 2,
        "defect_detuning": -rabi * imbalance,
        "defect_relaxation": 2.2,
    }
