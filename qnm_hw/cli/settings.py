"""Options that are made from the settings' own declarations."""

from collections.abc import Collection
from contextlib import suppress
from functools import cached_property
from inspect import Parameter, Signature
from pkgutil import resolve_name
from typing import Annotated, Any

import typer
from typer.core import TyperCommand

MEASURE, LEARN = "qnm_hw.spec:Measure", "qnm_hw.spec:Learn"
# The keys to offer of each table. None offers all, and shows their defaults.
Tables = dict[str, Collection[str] | None]


def with_settings(tables: Tables) -> type[TyperCommand]:
    """Make a class of command that has an option for each key. `given_settings` reads them.

    The tables are named and not imported, so that `qnm --help` and the other commands do not load them.
    """

    class Command(TyperCommand):
        def get_params(self, context: Any) -> list[Any]:
            return [*self._settings, *super().get_params(context)]

        @cached_property
        def _settings(self) -> list[Any]:
            parameters = []
            for table, keys in tables.items():
                schemas = resolve_name(table).model_json_schema()["properties"]
                parameters += [_parameter(key, schemas[key], keys is None) for key in keys or schemas]
            return _options(parameters)

    return Command


def given_settings(context: typer.Context) -> dict[str, Any]:
    """Give the settings that the user set, as the Python API takes them. The rest keep the API's defaults."""
    return context.ensure_object(dict)


def _parameter(key: str, schema: dict[str, Any], shows_default: bool) -> Parameter:
    types = {choice.get("type") for choice in schema.get("anyOf", [schema])} - {"null"}

    def keep(context: typer.Context, value: object) -> None:
        if value is not None:
            given_settings(context)[key] = _parsed(value, types) if isinstance(value, str) else value

    kind, default = bool if types == {"boolean"} else str, schema["default"] if shows_default else None
    text = schema["description"] + ("" if default is None or kind is bool else f" [default: {default}]")
    option = typer.Option(
        help=text, metavar=None if kind is bool else "VALUE", expose_value=False, callback=keep
    )
    return Parameter(key, Parameter.KEYWORD_ONLY, default=None, annotation=Annotated[kind | None, option])


def _options(parameters: list[Parameter]) -> list[Any]:
    """Have Typer make the options. It reads them from a function's signature only."""

    def command() -> None: ...

    command.__signature__ = Signature(parameters)  # type: ignore[attr-defined]
    app = typer.Typer(add_completion=False)
    app.command()(command)
    return typer.main.get_command(app).params


def _parsed(text: str, types: Collection[str]) -> Any:
    """Read a number or a list where the key takes one. Other text is left for the table to judge."""
    if "array" in types:
        return [_parsed(item, {"number"}) for item in text.strip("[]").split(",")]
    if "number" in types or "integer" in types:
        for number in (int, float):
            with suppress(ValueError):
                return number(text)
    return text
