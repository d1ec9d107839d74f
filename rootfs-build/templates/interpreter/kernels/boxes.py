"""Finds the boxes of a box plot by their shape, since matplotlib keeps only the lines."""

import math
from typing import Any

from matplotlib.patches import PathPatch
from matplotlib.path import Path

from ..wire import Json

Shape = list[tuple[float, float]]  # each point is a position and a value
BOX_CORNERS = (5, 11)  # without and with notches; the first is repeated


def same(a: float, b: float) -> bool:
    return math.isclose(a, b, abs_tol=1e-12)


def measure(box: Shape, strokes: list[Shape], marks: Shape) -> tuple[float, Json] | None:
    positions, values = zip(*box, strict=True)
    centre, low, high = (min(positions) + max(positions)) / 2, min(values), max(values)
    whiskers = [
        (start, end)
        for (a, start), (b, end) in strokes
        if same(a, centre) and same(b, centre) and start in (low, high)
    ]
    # The caps are narrower than the median, or else are drawn before it.
    crossings = [
        (abs(b - a), order, start)
        for order, ((a, start), (b, end)) in enumerate(strokes)
        if start == end and a != b and same((a + b) / 2, centre) and low <= start <= high
    ]
    if len(whiskers) != 2 or not crossings:
        return None
    least, most = sorted(end for _, end in whiskers)
    return centre, {
        "min": least,
        "first_quartile": low,
        "median": max(crossings)[2],
        "third_quartile": high,
        "max": most,
        "outliers": [v for at, v in marks if same(at, centre) and not least <= v <= most],
    }


def find(axes: Any, is_horizontal: bool) -> list[tuple[float, Json]]:
    """Gives each box's position and figures."""

    def shape(points: Any) -> Shape:
        return [(y, x) if is_horizontal else (x, y) for x, y in points.tolist()]

    drawn = [line.get_xydata() for line in axes.lines if line.get_linestyle() != "None"]
    for patch in axes.patches:
        path = patch.get_path()
        if isinstance(patch, PathPatch) and path.codes is not None:
            corners = path.vertices[path.codes != Path.CLOSEPOLY]
            drawn.append(corners if len(corners) in BOX_CORNERS else path.vertices)
    outlines = [shape(points) for points in drawn if len(points) in BOX_CORNERS]
    outlines = [points for points in outlines if points[0] == points[-1]]
    if not outlines:
        return []
    strokes = [shape(points) for points in drawn if len(points) == 2]
    loose = [line.get_xydata() for line in axes.lines if line.get_linestyle() == "None"]
    marks = [point for points in loose for point in shape(points)]
    return [found for box in outlines if (found := measure(box, strokes, marks))]
