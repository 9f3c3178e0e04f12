"""The report's figures, each with the words to read it by. A run gets those that apply to it."""

from typing import Any

import numpy as np

from qnm_hw.experiments.sections import device_sections
from qnm_hw.kernel.fitted import Fitted
from qnm_hw.kernel.gram import Gram
from qnm_hw.kernel.projected import ProjectedGram
from qnm_hw.kernel.stored import KernelRun
from qnm_hw.learning.intervals import half_widths
from qnm_hw.learning.scores import score_text
from qnm_hw.learning.uncertainty import CONFIDENCE
from qnm_hw.mitigation.extrapolation import fitted_curve
from qnm_hw.mitigation.methods import RAW, ZNE
from qnm_hw.mitigation.observables import asymptote
from qnm_hw.report.page import Section
from qnm_hw.report.roles import qubit_roles
from qnm_hw.study.reports.figures import (
    PlottedModel,
    ZneCurve,
    confusion_figure,
    gram_figure,
    prediction_figure,
    spectrum_figure,
    zne_figure,
)
from qnm_hw.study.results.analysis import evenly_spread
from qnm_hw.study.results.result import RunResult
from qnm_hw.study.results.rows import describe, prediction_key

PLOTTED_SAMPLES = 600
MAPPED_SAMPLES = 200
LEAST_EIGENVALUES = 10  # fewer show no floor of noise
ZNE_QUANTILES = (0.02, 0.35, 0.65, 0.98)
HELD_OUT = (
    "Each sample was predicted by a model that had not seen it, in the first repeat of five-fold testing."
)
Fits = dict[tuple[str, bool], Fitted]


def figure_sections(run: KernelRun, result: RunResult | None) -> list[Section]:
    """Draw a run. Without a `result`, its pairs make no matrix that may be used."""
    gram, sections = run.gram, []
    if result:
        fits = {
            (mitigation, denoised): gram.overlaps(mitigation, denoised).fit(np.arange(gram.samples))
            for mitigation in gram.mitigations
            for denoised in (False, True)
        }
        sections = [_predictions(run, result), _gram_error(run, fits), _spectrum(run, fits)]
    sections.append(_zne(run))
    if not run.is_exact:
        readout, rejected = gram.estimates.readout, gram.estimates.rejected_tiles
        sections += device_sections(run.db, run.info, readout, rejected, _measured_roles(run))
    return [section for section in sections if section]


def _measured_roles(run: KernelRun) -> list[str]:
    """Name the qubit behind each bit of the overlap test."""
    if run.family is None:
        return []
    circuit, width = run.job.measure.test.circuit(run.family), run.family.circuit.num_qubits
    # The inversion test compares a channel's environment too, but only its first qubit is the system.
    roles = qubit_roles(circuit.num_qubits, width, [0] if run.channel else run.family.system_qubits)
    read = {step.clbits[0]: step.qubits[0] for step in circuit.data if step.name == "measure"}
    return [roles[circuit.find_bit(read[bit]).index] for bit in circuit.clbits]


def _quantity(run: KernelRun) -> str:
    if not run.design.are_pairs:
        return "Projected kernel"
    flips = run.gram.flips
    return f"Share of shots within {flips} bit flips" if flips else "Overlap"


def _subset_note(run: KernelRun, shown: np.ndarray) -> str:
    if len(shown) == len(run.labels):
        return ""
    return f" Shown are {len(shown)} of the {len(run.labels):,} samples, evenly spread."


def _predictions(run: KernelRun, result: RunResult) -> Section | None:
    if not (recommended := result.recommended):
        return None
    if counts := result.confusion:
        return Section(
            "predictions",
            "Predicted against true class",
            f"The recommended model, {describe(recommended)}: {score_text(recommended)}. {HELD_OUT}",
            confusion_figure(result.classes, np.array(counts), run.info.caption),
        )

    labelled = np.isfinite(run.labels)
    labels, held_out = run.labels[labelled], result.predictions[prediction_key(recommended)][:, labelled]
    shown = np.flatnonzero(labelled)[evenly_spread(len(labels), PLOTTED_SAMPLES)]

    def series(name: str, row: Any, widths: np.ndarray | None = None) -> PlottedModel:
        predicted = result.predictions[prediction_key(row)][0, shown]
        return PlottedModel(f"{name}: {score_text(row)}", predicted, widths)

    models = {}
    if (raw := result.best_raw) and raw is not recommended:
        models["raw"] = series(describe(raw), raw)
    if result.baselines and (baseline := result.baselines.best):
        models["baseline"] = series(f"projected kernel, {baseline['model'].upper()}", baseline)
    widths = half_widths(held_out, labels, result.predictions[prediction_key(recommended)][0, shown])
    models["recommended"] = series(f"{describe(recommended)} *", recommended, widths)
    quantity = "non-Markovianity" if run.channel else "label"
    baths = run.job.data.baths if run.channel else None
    parameter = (baths.varying[0].symbol, run.parameter[shown]) if baths and len(baths.varying) == 1 else None
    return Section(
        "predictions",
        f"Predicted against true {quantity}",
        f"{HELD_OUT} * marks the recommended model. Its bars are {CONFIDENCE:.0%} prediction intervals, "
        f"calibrated on these held-out errors.{_subset_note(run, shown)}",
        prediction_figure(run.labels[shown], models, quantity, parameter, run.info.caption),
    )


def _gram_error(run: KernelRun, fits: Fits) -> Section:
    shown = evenly_spread(len(run.labels), MAPPED_SAMPLES)
    truth = None if run.is_exact or run.gram.flips else run.noiseless(shown)
    matrices = {key: fitted.block(shown, shown) for key, fitted in fits.items()}
    if run.is_exact:
        matrices = {("exact", False): matrices[RAW.name, False]}
        text = "The exact overlaps, before the kernel function."
    elif truth is None:
        text = "The values before the kernel function. There are no noiseless ones to subtract."
    else:
        text = "Smooth patches are bias, and speckle is shot noise. Colours are logarithmic away from 0."
    if run.gram.landmarks:
        text += " Entries are completed from each sample's overlaps with the landmarks."
    return Section(
        "gram_error",
        "Gram matrix" if truth is None else "Error of the Gram matrix",
        text + _subset_note(run, shown),
        gram_figure(matrices, truth, len(run.labels), _quantity(run), run.info.caption),
    )


def _noiseless(run: KernelRun, states: np.ndarray) -> np.ndarray | None:
    """Give the true overlaps among some states of the first view. The landmarks follow the samples."""
    from qnm_hw.kernel.noiseless import noiseless_overlaps  # loads Qiskit, which an imported run does without

    if run.gram.flips:  # its values are no overlaps
        return None
    family = run.reference_family(len(states))
    if family is None:
        return None
    return noiseless_overlaps(family, run.design.states(0)[states])


def _spectrum(run: KernelRun, fits: Fits) -> Section | None:
    gram = run.gram
    spectra = {
        mitigation: (fitted.spectrum, fitted.floor)
        for (mitigation, denoised), fitted in fits.items()
        if denoised and fitted.spectrum is not None and fitted.floor
    }
    if run.is_exact or not any(len(spectrum) >= LEAST_EIGENVALUES for spectrum, _ in spectra.values()):
        return None
    states = gram.samples + np.arange(gram.landmarks) if gram.landmarks else np.arange(gram.samples)
    truth = _noiseless(run, states) if len(states) <= MAPPED_SAMPLES else None
    matrix = "the landmarks' own overlap matrix" if gram.landmarks else "the overlap matrix"
    if run.design.views > 1:
        matrix += ", at the first time"
    return Section(
        "spectrum",
        "Eigenvalues against the shot-noise floor",
        f"The leading eigenvalues of {matrix}. Noise alone "
        "can give those in the grey band, so only the ones above it count as signal. "
        "Negative and tiny ones are drawn at the bottom.",
        spectrum_figure(
            spectra, None if truth is None else np.linalg.eigvalsh(truth)[::-1], run.info.caption
        ),
    )


def _zne(run: KernelRun) -> Section | None:
    gram = run.gram
    if ZNE.name not in gram.mitigations:
        return None
    if isinstance(gram, ProjectedGram):
        curves, quantity = _component_curves(run), "Bloch component"
    else:
        curves, quantity = _pair_curves(run, gram), _quantity(run)
    steps = ", ".join(gram.estimates.steps[ZNE.name])
    return Section(
        "zne",
        "Zero-noise extrapolation",
        f"Entries from low to high, with Mitiq's {run.learn.extrapolation} fit dashed. Bars are one "
        f"standard error. Folding gates raises the noise scale. The ZNE value has these steps: {steps}.",
        zne_figure(gram.estimates.scales, curves, quantity, run.info.caption),
    )


def _low_to_high(values: np.ndarray) -> np.ndarray:
    order = np.argsort(values)[: np.isfinite(values).sum()]  # what was not measured sorts last
    return order[np.unique((np.array(ZNE_QUANTILES) * len(order)).astype(int))]


def _pair_curves(run: KernelRun, gram: Gram) -> list[ZneCurve]:
    def name(state: int) -> str:
        return f"sample {state}" if state < gram.samples else f"landmark {state - gram.samples}"

    assert run.observable is not None
    first, second = gram.pairs[0]
    curves, limit = [], float(asymptote(run.setup.templates[0], run.observable))
    for entry in _low_to_high(gram.estimates[RAW.name].value[: len(first)]):
        pair = np.array([first[entry], second[entry]])
        truth, title = _noiseless(run, pair), ",\n".join(map(name, pair)).capitalize()
        curves.append(_zne_curve(run, title, entry, limit, None if truth is None else truth[0, 1]))
    return curves


def _component_curves(run: KernelRun) -> list[ZneCurve]:
    raw, curves = run.gram.estimates[RAW.name].value, []
    for entry in _low_to_high(raw.ravel()):
        row, qubit = divmod(entry, raw.shape[1])
        title = f"Sample {row // 3 // run.design.views},\nqubit {qubit}, {'xyz'[row % 3]}"
        curves.append(_zne_curve(run, title, (row, qubit), 0.0, None))
    return curves


def _zne_curve(run: KernelRun, title: str, entry: Any, limit: float, truth: float | None) -> ZneCurve:
    """Gather one entry of the run's estimates at each scale. `limit` is its value under infinite noise."""
    estimates = run.gram.estimates
    values = np.array([term.value[entry] for term in estimates.by_scale])
    return ZneCurve(
        title,
        estimates[RAW.name].value[entry],
        values,
        np.array([term.stderr[entry] for term in estimates.by_scale]),
        estimates[ZNE.name].value[entry],
        estimates[ZNE.name].stderr[entry],
        fitted_curve(np.array(estimates.scales), values, run.learn.extrapolation, limit),
        truth,
    )
