"""The angles of gates whose parameters are named after the columns of a table of values."""

import numpy as np
from qiskit.circuit import Parameter, ParameterExpression


def column_of(parameter: Parameter) -> int:
    """Give the column that a parameter is named after: the inverse of `work.parameter_name`."""
    return int(parameter.name[1:])


def angle_values(angle: ParameterExpression, values: np.ndarray) -> list[float]:
    """Evaluate an angle at each row of values."""
    symbols = list(angle.parameters)
    rows = values[:, [column_of(symbol) for symbol in symbols]].tolist()
    return [angle.bind_all(dict(zip(symbols, row, strict=True))) for row in rows]
