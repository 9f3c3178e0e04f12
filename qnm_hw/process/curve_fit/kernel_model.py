"""The paper's method: kernel ridge regression from the states at several times to the measure.

It is reported for comparison, and enters no other result.
"""

import numpy as np

from qnm_hw.process.curve_fit.family import GRID, SPACING, compare, simulated_family
from qnm_hw.process.curves import Curve
from qnm_hw.process.window import Window, rises

# On simulated curves the error changes by under a tenth between 60 and 400 curves, and with these two.
_TRAINING_CURVES = 160
_RIDGE = 0.1
_WIDTH = 2.0  # of the kernel, over the mean squared distance between training curves


def kernel_estimate(curve: Curve, rng: np.random.Generator) -> float:
    """The measure of a curve of full contrast.

    It trains on the members of the family that lie nearest, measured at the curve's times with its noise.
    Each state is turned about Z onto the X axis, which removes any detuning. The kernel is a Gaussian of
    the Hilbert-Schmidt distance between two states, Tr(ρ - σ)², summed over the times.
    """
    window = Window.of(curve.times)
    match = compare(curve, window)
    nearest = np.argpartition(match.misfits, _TRAINING_CURVES)[:_TRAINING_CURVES]
    contrasts = match.contrasts[nearest].clip(0.0, 1.5)
    first = min(int(np.searchsorted(GRID, window.t[0])), len(GRID) - 2)
    labels = contrasts * rises(GRID[first:], simulated_family().sizes[first:, nearest].T).summed()
    errors = curve.size_errors[match.places]
    noise = rng.normal(size=(2, len(nearest), len(errors))) * errors
    trained = contrasts[:, None] * match.sizes[:, nearest].T + noise[0]
    if curve.phased or curve.floor:
        trained = np.hypot(trained, noise[1] * (1 if curve.phased else min(curve.floor, 1)))

    states = np.vstack([curve.sizes[match.places], trained]) / np.hypot(errors, SPACING)
    lengths = np.sum(states**2, axis=1)
    distances = lengths[:, None] + lengths - 2 * states @ states.T
    kernel = np.exp(-distances / (_WIDTH * distances[1:, 1:].mean() + 1e-12))
    coefficients = np.linalg.solve(kernel[1:, 1:] + _RIDGE * np.eye(len(nearest)), labels - labels.mean())
    return max(float(labels.mean() + kernel[0, 1:] @ coefficients), 0.0)
