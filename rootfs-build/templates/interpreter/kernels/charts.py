"""Reads the data back out of a matplotlib figure, in the shape of E2B's charts."""

import math
import re
from typing import Any

import numpy
from matplotlib import category, dates
from matplotlib.collections import PathCollection
from matplotlib.container import BarContainer
from matplotlib.patches import Wedge
from matplotlib.ticker import FixedLocator

from ..wire import Json
from . import boxes

UNIT = re.compile(r"\s\(([^()]+)\)\s*$|\[([^][]+)\]\s*$")


def name_of(artist: Any, otherwise: str) -> str:
    """matplotlib begins the labels that it makes up with an underscore."""
    label = str(artist.get_label() or "_")
    return otherwise if label.startswith("_") else label


def captions(x_axis: Any, y_axis: Any) -> Json:
    fields = {}
    for name, axis in (("x", x_axis), ("y", y_axis)):
        label = axis.get_label_text()
        unit = UNIT.search(label)
        fields[f"{name}_label"] = label or None
        fields[f"{name}_unit"] = unit and (unit[1] or unit[2])
    return fields


class Scale:
    """Turns positions on an axis back into what was plotted."""

    def __init__(self, axis: Any) -> None:
        self.axis = axis
        self.ticks = [float(tick) for tick in axis.get_ticklocs()]
        self.labels = [text.get_text() for text in axis.get_ticklabels()]
        converter = axis.get_converter()
        if isinstance(converter, category.StrCategoryConverter):
            self.kind = "categorical"
        elif re.search("Date|Period", type(converter).__name__):
            self.kind = "datetime"
        else:
            self.kind = axis.get_scale()

    def label(self, position: float, reach: float = 1e-9) -> str:
        """The label of the nearest tick within reach, or else the position."""
        pairs = zip(self.ticks, self.labels, strict=False)
        near = [(abs(tick - position), label) for tick, label in pairs if label]
        return min(near)[1] if near and min(near)[0] <= reach else f"{position:g}"

    def value(self, position: float) -> object:
        if not math.isfinite(position) or self.kind not in ("categorical", "datetime"):
            return position
        if self.kind == "categorical":
            return self.label(position)
        if frequency := getattr(self.axis, "freq", None):  # pandas counts periods, not days
            import pandas

            return pandas.Period(ordinal=round(position), freq=frequency).to_timestamp()
        return dates.num2date(position).replace(tzinfo=None)

    def fields(self, name: str) -> Json:
        return {
            f"{name}_ticks": [self.value(t) if self.kind == "datetime" else t for t in self.ticks],
            f"{name}_tick_labels": self.labels,
            f"{name}_scale": self.kind,
        }


def point_chart(axes: Any, kind: str, series: list[tuple[str, Any]]) -> Json | None:
    if not series:
        return None
    x, y = Scale(axes.xaxis), Scale(axes.yaxis)
    elements = [
        {"label": label, "points": [(x.value(a), y.value(b)) for a, b in points.tolist()]}
        for label, points in series
    ]
    fields = {**captions(axes.xaxis, axes.yaxis), **x.fields("x"), **y.fields("y")}
    return {"type": kind, "elements": elements, **fields}


def line_chart(axes: Any) -> Json | None:
    """A rule across the axes, or an empty line that stands in a legend, is not data."""
    lines = [a for a in axes.lines if a.get_transform() == axes.transData and len(a.get_xydata())]
    series = [(name_of(line, f"Line {i}"), line.get_xydata()) for i, line in enumerate(lines)]
    return point_chart(axes, "line", series)


def scatter_chart(axes: Any) -> Json | None:
    clouds = [each for each in axes.collections if isinstance(each, PathCollection)]
    series = [
        (name_of(cloud, f"Dataset {i}"), numpy.ma.filled(cloud.get_offsets(), math.nan))
        for i, cloud in enumerate(clouds)
    ]
    return point_chart(axes, "scatter", series)


def upright(axes: Any, is_horizontal: bool) -> tuple[Any, Any]:
    """The axis of the categories, which a chart calls x, and that of the values."""
    return (axes.yaxis, axes.xaxis) if is_horizontal else (axes.xaxis, axes.yaxis)


def bar_chart(axes: Any) -> Json | None:
    groups = [each for each in axes.containers if isinstance(each, BarContainer) and len(each)]
    if not groups:
        return None
    is_horizontal = groups[0].orientation == "horizontal"
    across, along = upright(axes, is_horizontal)
    scale = Scale(across)
    # Bars stand beside their category's tick. A histogram's ticks have nothing to do with its bars.
    has_categories = scale.kind == "categorical" or (
        isinstance(across.get_major_locator(), FixedLocator)
        and all(len(group) <= len(scale.ticks) for group in groups)
    )
    elements = []
    for i, group in enumerate(groups):
        for bar in group:
            centre = float(bar.get_center()[1 if is_horizontal else 0])
            if scale.kind == "datetime":
                label = scale.value(centre)
            else:
                label = scale.label(centre, math.inf) if has_categories else f"{centre:g}"
            value = bar.get_width() if is_horizontal else bar.get_height()
            elements.append({"label": label, "group": name_of(group, f"Group {i}"), "value": value})
    return {"type": "bar", "elements": elements, **captions(across, along)}


def pie_chart(axes: Any) -> Json | None:
    elements = [
        {"label": name_of(each, ""), "angle": abs(each.theta2 - each.theta1), "radius": each.r}
        for each in axes.patches
        if isinstance(each, Wedge)
    ]
    return {"type": "pie", "elements": elements} if elements else None


def box_chart(axes: Any) -> Json | None:
    for is_horizontal in (False, True):
        if found := boxes.find(axes, is_horizontal):
            across, along = upright(axes, is_horizontal)
            scale = Scale(across)
            elements = [{"label": scale.label(at, 0.5), **figures} for at, figures in found]
            return {"type": "box_and_whisker", "elements": elements, **captions(across, along)}
    return None


def describe_axes(axes: Any) -> Json:
    """Of several kinds in one plot, the first here wins: lines also draw boxes and error bars."""
    readers = (pie_chart, box_chart, bar_chart, scatter_chart, line_chart)
    charts = (read(axes) for read in readers if axes.name == "rectilinear")
    chart = next(filter(None, charts), {"type": "unknown", "elements": []})
    return {**chart, "title": axes.get_title() or None}


def describe(figure: Any) -> Json | None:
    charts = [describe_axes(axes) for axes in figure.axes if axes.get_label() != "<colorbar>"]
    title = figure.get_suptitle() or None
    if len(charts) > 1:
        return {"type": "superchart", "title": title, "elements": charts}
    return {**charts[0], "title": charts[0]["title"] or title} if charts else None
