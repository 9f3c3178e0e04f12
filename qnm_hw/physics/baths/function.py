"""A bath that the user gives as a Python function."""

from collections.abc import Iterable

import numpy as np
from numpy.typing import ArrayLike

from qnm_hw.errors import InputError
from qnm_hw.physics.baths.base import Bath, BathParameter, Formula
from qnm_hw.physics.revivals import summed_rises


def function_bath(channel: str, function: Formula | None, names: Iterable[str], span: float) -> Bath:
    """Describe the bath whose coherence is `function(time, **parameters)`, labelled from 0 to `span`.

    A stored job keeps the function's name alone. Its bath has the parameters, and refuses to give a curve.
    """

    def coherence(time: ArrayLike, **values: np.ndarray) -> np.ndarray:
        if function is None:
            raise InputError(
                "The bath is a Python function, which no file or database holds. Pass it again in Python: "
                "as data.bath to `run`, or as bath to `predict`. Or predict from a table: --curves FILE."
            )
        shape = np.broadcast_shapes(np.shape(time), *map(np.shape, values.values()))
        try:
            return np.broadcast_to(function(time, **values), shape) + 0.0
        except (TypeError, ValueError) as error:
            raise InputError(
                f"data.bath: calling it with the time and {', '.join(values)} failed: {error}. It must take "
                "the time, then each key of ranges by name, all as NumPy arrays. np.vectorize can do that."
            ) from error

    def non_markovianity(**values: np.ndarray) -> np.ndarray:
        return summed_rises(coherence, span, values)

    # Sorted, so that the order in which `ranges` is written changes no sample.
    parameters = tuple(BathParameter(name, name, (np.nan, np.nan), np.nan) for name in sorted(names))
    return Bath(channel, parameters, (), coherence, non_markovianity)
