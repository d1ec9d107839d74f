"""The formats that E2B adds to IPython's: a DataFrame's columns, a figure's data, and JSON."""

import sys
from collections.abc import Callable
from typing import Any, NoReturn

from IPython.core.formatters import BaseFormatter, JSONFormatter

from .. import wire
from ..values import plain


def is_instance(value: object, module: str, name: str) -> bool:
    """Imports nothing: until its module is loaded, a class has no instances."""
    return isinstance(value, getattr(sys.modules.get(module), name, ()))


def table(value: Any) -> object:
    if not is_instance(value, "pandas", "DataFrame"):
        return None
    return {str(name): plain(column.tolist()) for name, column in value.items()}


def chart(value: Any) -> object:
    if not is_instance(value, "matplotlib.figure", "Figure"):
        return None
    from . import charts

    return plain(charts.describe(value))


class Formatter(BaseFormatter):  # type: ignore[misc]
    """Not a printer for a type, as matplotlib's back end removes all of those for figures."""

    convert: Callable[[object], object]

    def __call__(self, value: object) -> object:
        try:
            return self.convert(value)
        except Exception as error:  # the other formats are still good
            print(f"{self.format_type} was left out: {error!r}", file=sys.stderr)
            return None


def refuse(value: object) -> NoReturn:
    raise TypeError(type(value))


class ContainerFormatter(JSONFormatter):  # type: ignore[misc]
    def __call__(self, value: object) -> object:
        if type(value) not in (dict, list):
            return super().__call__(value)
        try:
            return plain(value, refuse)
        except (TypeError, RecursionError):
            return None


def install(display: Any) -> None:
    display.formatters["application/json"] = ContainerFormatter(parent=display)
    for mime_type, convert in ((wire.TABLE_TYPE, table), (wire.CHART_TYPE, chart)):
        formatter = Formatter(parent=display, format_type=mime_type)
        formatter.convert = convert
        display.formatters[mime_type] = formatter
