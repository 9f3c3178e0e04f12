"""From a user's table of features to rows of a circuit's values."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from qiskit import QuantumCircuit
from qiskit.circuit import Parameter

from qnm_hw import limits
from qnm_hw.errors import InputError
from qnm_hw.reading.names import match_columns, spelling
from qnm_hw.text import listed


def as_numbers(X: Any) -> np.ndarray:
    """Read any table as real numbers."""
    try:
        return np.asarray(X).astype(float, casting="unsafe" if np.isrealobj(X) else "safe")
    except (TypeError, ValueError, OverflowError) as error:
        raise InputError(f"Expected a table of real numbers, one row for each sample: {error}.") from error


def column_names(X: Any) -> list[object]:
    """Give the names of a data frame's columns, also from one of its rows. Other tables have none."""
    return list(X.axes[-1] if hasattr(X, "axes") else getattr(X, "columns", ()))


def parameter_rows(
    X: Any, columns: Sequence[object], circuit: QuantumCircuit, trained: Mapping[str, float]
) -> np.ndarray:
    """Check a table of features, and give its rows in the order of `circuit.parameters`.

    Args:
        X: A row for each sample, or one row.
        columns: The names of its columns, if it has any.
        circuit: Its parameters are the features, but for the `trained` ones.
        trained: The values of the parameters that are the same for every sample, by name.
    """
    names = [parameter.name for parameter in circuit.parameters]
    features = [name for name in names if name not in trained]
    if _are_named(columns, features):  # before reading numbers, since other columns may hold text
        X = np.asarray(X)[..., match_columns(columns, features, "The data frame")]
    given = as_numbers(X)
    rows = given.reshape(-1, 1) if given.ndim < 2 and len(features) == 1 else np.atleast_2d(given)
    if rows.shape[1:] != (len(features),) or not 0 < len(rows) <= limits.SAMPLES:
        raise InputError(
            f"The values have the shape {given.shape}. Give from 1 to {limits.SAMPLES:,} rows, with a column "
            f"for each of the circuit's {len(features)} parameters: {listed(features)}."
        )
    if not (finite := np.isfinite(rows).all(axis=1)).all():
        raise InputError(f"Row {finite.argmin()} has NaN or an infinite value. Correct it or remove it.")
    values = np.tile([trained.get(name, 0.0) for name in names], (len(rows), 1))
    values[:, [name not in trained for name in names]] = rows
    return values


def _are_named(columns: Sequence[object], features: Sequence[str]) -> bool:
    """Tell whether a data frame's columns are meant to be matched by name.

    They are not if none has a feature's name, or if they are x1, x2, ... for x[0], x[1], ...
    """
    given, wanted = [spelling(str(column)) for column in columns], [spelling(name) for name in features]
    counts_from_one = given[:-1] == wanted[1:] and all(
        words[-1:] == (str(number),) for number, words in enumerate(given, start=1)
    )
    return not counts_from_one and not set(given).isdisjoint(wanted)


class TrainableParameters:
    """Parameters that are no features, as the kernel trainer of qiskit-machine-learning sets and reads them.

    Their values become columns of every row, so the circuit is compiled once for a whole training.
    """

    training_parameters: Sequence[Parameter] | None
    _assigned: Mapping[str, float] = {}  # replaced, never changed, so that clones do not share an update

    def assign_training_parameters(
        self, parameter_values: Mapping[Parameter, float] | Sequence[float]
    ) -> None:
        """Set the training parameters: all of them in their order, or some by a dictionary.

        Raises:
            InputError: A parameter is not one of them, or there are too few or too many values.
        """
        names = self._training_names
        if isinstance(parameter_values, Mapping):
            given = {parameter.name: value for parameter, value in parameter_values.items()}
        elif len(parameter_values) == len(names):
            given = dict(zip(names, parameter_values, strict=True))
        else:
            raise InputError(f"Give {len(names)} values, one for each of: {listed(names)}.")
        if unknown := sorted(set(given) - set(names)):
            raise InputError(f"{listed(unknown)} is not among training_parameters: {listed(names)}.")
        self._assigned = {**self._assigned, **{name: float(value) for name, value in given.items()}}

    @property
    def parameter_values(self) -> np.ndarray:
        """The training parameters' values, NaN where none has been assigned."""
        return np.array([self._assigned.get(name, np.nan) for name in self._training_names])

    @property
    def num_training_parameters(self) -> int:
        return len(self._training_names)

    @property
    def _training_names(self) -> list[str]:
        return [] if self.training_parameters is None else [p.name for p in self.training_parameters]

    def _trained_values(self, circuit: QuantumCircuit) -> dict[str, float]:
        values = dict(zip(self._training_names, self.parameter_values.tolist(), strict=True))
        if absent := sorted(set(values) - {parameter.name for parameter in circuit.parameters}):
            raise InputError(f"training_parameters: the circuit has no parameter {listed(absent)}.")
        if unset := [name for name, value in values.items() if not np.isfinite(value)]:
            raise InputError(f"{listed(unset)} has no value. Call assign_training_parameters first.")
        return values
