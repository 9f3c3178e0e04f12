"""The paper's figures, each with the words to read it by."""

from qnm_hw.physics.overlap_tests import OVERLAP_TESTS
from qnm_hw.report.page import Section
from qnm_hw.reproduction import figures as draw
from qnm_hw.reproduction.circuit_figures import channels_figure, overlap_tests_figure
from qnm_hw.reproduction.findings import Findings


def paper_sections(found: Findings) -> list[Section]:
    """Draw every figure."""
    tests = {f"{OVERLAP_TESTS[test].title} test": fit for test, fit in found.by_test.items()}
    kernels = {kernel.capitalize(): fit for kernel, fit in found.by_kernel.items()}
    return [
        Section("headline", "Error and QPU time", "", draw.headline_figure(found)),
        Section(
            "figure1_overlap_tests",
            "Figure 1: overlap tests",
            "U is a channel's circuit, and A and B are the two states. The inversion test measures the "
            "environment and reverses its evolution, which cannot be done to a real bath.",
            overlap_tests_figure(),
        ),
        Section("figure2_channels", "Figure 2: channels", "", channels_figure()),
        Section(
            "figure3_bloch_components",
            "Figure 3: Bloch components",
            "Amplitude damping. The sampled values are readout-corrected.",
            draw.bloch_figure(found),
        ),
        Section(
            "figure4_overlap_tests",
            "Figure 4: QSVM by overlap test",
            "Amplitude damping, raw overlaps, exponential kernel. The paper predicts the training set "
            "with fixed settings. The claim is judged on held-out samples, after a grid search. "
            "Their bars are 95% prediction intervals.",
            draw.fits_figure(tests, found.protocol, rows=2),
        ),
        Section(
            "figure5_models",
            "Figure 5: QSVM and QKRR",
            "Each point was predicted while its sample was held out. The strips show the errors, with QKRR's "
            "95% prediction intervals.",
            draw.models_figure(found),
        ),
        Section(
            "figure6_kernel_functions",
            "Figure 6: kernel functions",
            "Amplitude damping, raw overlaps, inversion test, QSVM.",
            draw.fits_figure(kernels, found.protocol, rows=1),
        ),
        Section(
            "learning_curves",
            "Learning curves",
            "The paper's protocol, trained on random subsets and tested on the usual folds.",
            draw.learning_figure(found),
        ),
    ]
