"""The report's figures, each with the words to read it by. A run gets those that apply to it."""

from collections.abc import Collection, Iterator

import numpy as np

from qnm_hw import limits
from qnm_hw.experiment.analysis import spread_samples
from qnm_hw.experiment.result import RunResult, describe, prediction_key
from qnm_hw.experiment.run_figures import (
    ZneCurve,
    gram_figure,
    prediction_figure,
    spectrum_figure,
    zne_figure,
)
from qnm_hw.kernel.fitted import Fitted
from qnm_hw.kernel.stored import KernelRun
from qnm_hw.mitigation.readout import Readout
from qnm_hw.report.device_figures import chip_figure, readout_figure
from qnm_hw.report.page import Section
from qnm_hw.store.database import Database
from qnm_hw.store.runs import RunInfo
from qnm_hw.store.setups import load_device, load_setup
from qnm_hw.text import origin, scientific

PLOTTED_SAMPLES = 600
MAPPED_SAMPLES = 200
ZNE_QUANTILES = (0.02, 0.35, 0.65, 0.98)
Fits = dict[tuple[str, bool], Fitted]


def figure_sections(run: KernelRun, result: RunResult) -> list[Section]:
    gram = run.gram
    fits = {
        (mitigation, denoised): gram.overlaps(mitigation, denoised).fit(np.arange(gram.samples))
        for mitigation in gram.mitigations
        for denoised in (False, True)
    }
    sections = [
        _predictions(run, result),
        _gram_error(run, fits),
        _spectrum(run, fits),
        _zne(run),
    ]
    estimates = gram.estimates
    return [
        *filter(None, sections),
        *device_sections(run.db, run.info, estimates.readout, estimates.rejected_tiles),
    ]


def _source(info: RunInfo) -> str:
    return f"Run {info.id}, {origin(info.backend, info.simulated)}"


def _subset_note(run: KernelRun, shown: np.ndarray) -> str:
    samples = len(run.labels)
    return f" Shown are {len(shown)} of the {samples:,} samples, evenly spread." * (len(shown) < samples)


def _predictions(run: KernelRun, result: RunResult) -> Section | None:
    if not result.recommended:
        return None
    shown = spread_samples(run, PLOTTED_SAMPLES)
    rows = {
        "raw": result.best_raw if result.best_raw is not result.recommended else None,
        "classical": result.baselines.best if result.baselines else None,
        "recommended": result.recommended,
    }
    series = {}
    for role, row in rows.items():
        if row:
            name = f"classical {row['model'].upper()}" if role == "classical" else describe(row)
            caption = f"{name}{' *' * row['recommended']}: MSE {scientific(row['mse'])}"
            series[role] = caption, result.predictions[prediction_key(row)][0, shown]
    quantity = "non-Markovianity" if run.channel else "label"
    parameter = (run.channel.symbol, run.parameter[shown]) if run.channel else None
    return Section(
        "predictions",
        f"Predicted against true {quantity}",
        "Each sample was predicted by a model that had not seen it. The points are from the first repeat of "
        f"five-fold testing, and * marks the recommended model.{_subset_note(run, shown)}",
        prediction_figure(run.labels[shown], series, quantity, parameter, _source(run.info)),
    )


def _gram_error(run: KernelRun, fits: Fits) -> Section:
    shown = spread_samples(run, MAPPED_SAMPLES)
    truth = run.noiseless(shown)
    matrices = {key: fitted.block(shown, shown) for key, fitted in fits.items()}
    text = (
        "The overlaps before the kernel function. There are no noiseless ones to subtract."
        if truth is None
        else "Smooth patches are bias, and speckle is shot noise. Colours are logarithmic away from 0."
    )
    if run.gram.landmarks:
        text += " Entries are completed from each sample's overlaps with the landmarks."
    return Section(
        "gram_error",
        "Gram matrix" if truth is None else "Error of the Gram matrix",
        text + _subset_note(run, shown),
        gram_figure(matrices, truth, len(run.labels), _source(run.info)),
    )


def _noiseless(run: KernelRun, states: np.ndarray) -> np.ndarray | None:
    """The overlaps among some states of the first view. Landmarks are numbered after the samples."""
    from qnm_hw.kernel.noiseless import noiseless_overlaps

    if run.family is None or len(states) * 2**run.family.circuit.num_qubits > limits.REFERENCE_AMPLITUDES:
        return None
    return noiseless_overlaps(run.family, run.design.states(0)[states])


def _spectrum(run: KernelRun, fits: Fits) -> Section | None:
    gram = run.gram
    spectra = {
        mitigation: (fitted.spectrum, fitted.floor)
        for (mitigation, denoised), fitted in fits.items()
        if denoised and fitted.spectrum is not None and fitted.floor
    }
    if not spectra:
        return None
    states = gram.samples + np.arange(gram.landmarks) if gram.landmarks else np.arange(gram.samples)
    truth = _noiseless(run, states) if len(states) <= MAPPED_SAMPLES else None
    matrix = "the landmarks' own overlap matrix" if gram.landmarks else "the overlap matrix"
    return Section(
        "spectrum",
        "Eigenvalues against the shot-noise floor",
        f"The leading eigenvalues of {matrix}{', at the first time' * (run.design.views > 1)}. Noise alone "
        "can give those in the grey band, so only the ones above it count as signal. "
        "Negative and tiny ones are drawn at the bottom.",
        spectrum_figure(
            spectra, None if truth is None else np.linalg.eigvalsh(truth)[::-1], _source(run.info)
        ),
    )


def _zne(run: KernelRun) -> Section | None:
    gram, estimates = run.gram, run.gram.estimates
    if "zne" not in gram.mitigations:
        return None
    first, second = gram.pairs[0]
    order = np.argsort(estimates["raw"].value[: len(first)])
    entries = order[np.unique((np.array(ZNE_QUANTILES) * len(order)).astype(int))]

    def name(state: int) -> str:
        return f"sample {state}" if state < gram.samples else f"landmark {state - gram.samples}"

    curves = []
    for entry in entries:
        pair = np.array([first[entry], second[entry]])
        truth = _noiseless(run, pair)
        curves.append(
            ZneCurve(
                ",\n".join(map(name, pair)).capitalize(),
                estimates["raw"].value[entry],
                np.array([term.value[entry] for term in estimates.by_scale]),
                np.array([term.stderr[entry] for term in estimates.by_scale]),
                estimates["zne"].value[entry],
                estimates["zne"].stderr[entry],
                None if truth is None else truth[0, 1],
            )
        )
    degree = 1 if run.learn.extrapolation == "linear" else len(estimates.scales) - 1
    return Section(
        "zne",
        "Zero-noise extrapolation",
        f"Entries from low to high overlap, with the {run.learn.extrapolation} fit dashed. Bars are one "
        "standard error. Folding gates raises the noise scale.",
        zne_figure(estimates.scales, curves, degree, _source(run.info)),
    )


def device_sections(
    db: Database, info: RunInfo, readout: Readout | None, rejected: Collection[int] = ()
) -> Iterator[Section]:
    setup = load_setup(db, info.setup_id)
    tiles = setup.qubits
    if device := load_device(db, info.setup_id):
        yield Section(
            "chip",
            "The chip and its tiles",
            f"The circuit ran on qubits {tiles[0]}."
            if len(tiles) == 1
            else f"Every circuit ran on {len(tiles)} tiles at once, and their counts are pooled.",
            chip_figure(device, tiles, rejected, _source(info)),
        )
    if readout:
        yield Section(
            "readout",
            "Readout",
            f"Measured by the run's own calibration circuits, {int(readout.shots.min()):,} shots for each "
            "prepared state. They are pooled here; each job's counts are corrected with its own calibration.",
            readout_figure(readout, setup.measured, _source(info)),
        )
