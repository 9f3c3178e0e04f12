"""The settings of a table as the keyword arguments of an estimator."""

import inspect
from collections.abc import Callable, Collection, Mapping
from typing import Any, TypeVar

import numpy as np

from qnm_hw.spec.base import T, Table, validated

Estimator = TypeVar("Estimator", bound=type)


def plain(value: Any) -> Any:
    """Turn NumPy's numbers and arrays, which parameter grids are full of, into Python's own."""
    if isinstance(value, np.generic | np.ndarray):
        return value.tolist()
    return [plain(item) for item in value] if isinstance(value, list | tuple | range) else value


def table_from(table: type[T], arguments: Mapping[str, Any]) -> T:
    """Validate those arguments that are keys of the table. None leaves a key at its default."""
    given = {key: plain(arguments[key]) for key in table.model_fields if arguments.get(key) is not None}
    return validated(table, given)


def takes_settings(table: type[Table], without: Collection[str] = ()) -> Callable[[Estimator], Estimator]:
    """Make a table's keys arguments of an estimator, as scikit-learn and `help` see it.

    Its `__init__` takes them as `**settings`, and keeps them with `keep_settings`. A key that it lists itself
    keeps the default that it has there.
    """

    def extend(estimator: Estimator) -> Estimator:
        signature = inspect.signature(estimator.__init__)  # type: ignore[misc]
        listed = [each for each in signature.parameters.values() if each.kind != each.VAR_KEYWORD]
        added = {
            name: field
            for name, field in table.model_fields.items()
            if name not in without and name not in signature.parameters
        }
        keywords = [
            inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=field.default)
            for name, field in added.items()
        ]
        estimator.__init__.__signature__ = signature.replace(parameters=[*listed, *keywords])  # type: ignore[misc]
        lines = "".join(f"    {name}: {field.description}\n" for name, field in added.items())
        estimator.__doc__ = f"{inspect.cleandoc(estimator.__doc__ or '')}\n\n{table.__doc__}\n{lines}"
        return estimator

    return extend


def default_arguments(estimator: type) -> dict[str, Any]:
    """Give the default of each of an estimator's arguments, but for those that a property stands for."""
    parameters = inspect.signature(estimator.__init__).parameters.values()  # type: ignore[misc]
    return {
        each.name: each.default
        for each in parameters
        if each.default is not each.empty and not hasattr(estimator, each.name)
    }


def keep_settings(instance: object, estimator: type, settings: Mapping[str, Any]) -> None:
    """Set an attribute for each argument of the class `estimator`: the given setting, or its default."""
    defaults = default_arguments(estimator)
    if unknown := sorted(settings.keys() - defaults.keys()):
        raise TypeError(f"{estimator.__name__}() got an unexpected keyword argument {unknown[0]!r}")
    for name, value in {**defaults, **settings}.items():
        vars(instance).setdefault(name, value)
