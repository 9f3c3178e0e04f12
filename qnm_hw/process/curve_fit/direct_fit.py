"""The direct fit: every form is fitted to a curve, and the forms are averaged by their evidence."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from qnm_hw.process.curve_fit.fitting import Batch, fit
from qnm_hw.process.curve_fit.forms import FORMS, Form
from qnm_hw.process.curve_fit.posterior import Explanation, FormFit, as_fitted, with_departures
from qnm_hw.process.curve_fit.starts import StartFinder
from qnm_hw.process.curves import Curve
from qnm_hw.process.window import Window

_BATCH_TIMES = 4_000  # of all curves that are fitted together; larger arrays leave the processor's cache
_NEGLIGIBLE = 5.0  # log evidence below the best, at which a form gets no draws
_DEPARTING_FORMS = 2  # the best ones, which are fitted again with a Gaussian process added
_ROUGH = 1.25  # scatter over the errors; noise alone passes it once in a few thousand curves of 50 times
_CLOSE = 6.0  # log evidence below the best, within which a form is worth refining


@dataclass(frozen=True, eq=False)
class DirectFit:
    """All that fitting found for one curve."""

    curve: Curve  # as it was fitted, which may be without its phase
    window: Window
    best: FormFit
    decay: FormFit  # the plain decay, however badly it fits
    explanations: list[Explanation]
    with_phase: "DirectFit | None" = None  # the worse fit of the same curve, if its phase was left out

    @property
    def evidence(self) -> float:
        """The log probability of the curve, averaged over the forms with and without departures."""
        total = np.logaddexp.reduce([explanation.evidence for explanation in self.explanations])
        return float(total - np.log(2 * sum(form.odds for form in FORMS)))

    @property
    def likeliest(self) -> Explanation:
        return max(self.explanations, key=lambda explanation: explanation.evidence)


def direct_fits(curves: list[Curve]) -> Iterator[tuple[int, DirectFit]]:
    """Each curve's place in the list, and its fit. No curve affects another's."""
    groups = defaultdict(list)
    for k, curve in enumerate(curves):
        groups[curve.phased, len(curve.times).bit_length()].append(k)
    for (_, bits), places in groups.items():
        size = max(_BATCH_TIMES >> bits, 1)
        for start in range(0, len(places), size):
            part = places[start : start + size]
            yield from zip(part, _with_or_without_phase([curves[k] for k in part]), strict=True)


def _with_or_without_phase(curves: list[Curve]) -> list[DirectFit]:
    """Fit curves with their phase, which shows where c passes through 0; or without it, where it drifts."""
    fits = _fit_together(curves)
    rough = [k for k, curve in enumerate(curves) if curve.phased and fits[k].likeliest.noise > _ROUGH]
    for k, other in zip(rough, _fit_together([curves[k].without_phase() for k in rough]), strict=True):
        if _ROUGH * other.likeliest.noise < fits[k].likeliest.noise:
            fits[k] = replace(other, with_phase=fits[k])
    return fits


def _fit_together(curves: list[Curve]) -> list[DirectFit]:
    if not curves:
        return []
    windows = [Window.of(curve.times) for curve in curves]
    batch = Batch.of(curves, windows)
    searches = [StartFinder(*each) for each in zip(curves, windows, batch.prior[:, 0], strict=True)]
    found: list[dict[str, FormFit]] = [{} for _ in curves]
    for form in FORMS:
        rows = [k for k, fits in enumerate(found) if _worth_fitting(form, fits, curves[k])]
        if not rows:
            continue
        starts = np.array([searches[k].starts(form, found[k].get(form.grows_from)) for k in rows])
        fits = fit(form, batch[np.array(rows)], starts)
        for k, parameters, evidence in zip(rows, fits.parameters, fits.evidence, strict=True):
            found[k][form.name] = FormFit(form, parameters, evidence + np.log(form.odds))
    return [_averaged(*each) for each in zip(curves, windows, found, strict=True)]


def _worth_fitting(form: Form, fits: dict[str, FormFit], curve: Curve) -> bool:
    """Whether to fit a form. The largest are slow, and are tried only where a smaller relative did well."""
    if form.refines:
        return fits[form.refines].evidence > max(fitted.evidence for fitted in fits.values()) - _CLOSE
    if form.simulated:
        return True
    parent = fits.get(form.grows_from)
    if parent is None or 2 * form.prior.shape[1] > curve.values.size:
        return False
    return parent.evidence > fits[parent.form.grows_from].evidence - 1


def _averaged(curve: Curve, window: Window, fits: dict[str, FormFit]) -> DirectFit:
    ranked = sorted(fits.values(), key=lambda fitted: -fitted.evidence)
    batch, found = Batch.of([curve], [window]), []
    for rank, fitted in enumerate(ranked):
        if fitted.evidence > ranked[0].evidence - _NEGLIGIBLE:
            found.append(as_fitted(fitted, batch, window))
            if rank < _DEPARTING_FORMS:
                found += with_departures(fitted, found[-1].tangent, batch, window)
    return DirectFit(curve, window, ranked[0], fits["decay"], found)
