"""A movable vertical line on a chart, with each series' value at that line."""

from dataclasses import replace

import numpy as np

from workbench.core.arrays import Array
from workbench.core.display import Chart, Series
from workbench.reporting.formatting import format_significant
from workbench.reporting.render.geometry import AxisScale, is_in_unit_interval

_MAX_POSITIONS = 41
_CURSOR_COLOR_INDEX = 8


def add_cursor(chart: Chart, cursor: int) -> Chart:
    """Return `chart` with a line at position number `cursor`, its x in the axis label and each y in the legend."""
    lines = [series for series in chart.series if series.style != "area" and len(series.x)]
    if not lines:
        return chart
    x_values = np.concatenate([series.x for series in lines])
    x_scale = AxisScale.from_values(chart.x, x_values)
    y_scale = AxisScale.from_values(chart.y, np.concatenate([series.y for series in lines]))
    positions = _get_cursor_positions(x_values, x_scale)
    x = float(positions[cursor % len(positions)])

    categories = chart.x.categories
    x_text = categories[round(x) % len(categories)] if categories else format_significant(x)
    y_range = y_scale.denormalize(np.array([0.0, 1.0]))
    cursor_line = Series("", np.full(2, x), y_range, "dashed", color_index=_CURSOR_COLOR_INDEX)
    labeled_series = [_add_value_to_label(series, x, x_scale) for series in chart.series]
    x_axis = replace(chart.x, label=f"{chart.x.label} = {x_text}")
    return replace(chart, series=[*labeled_series, cursor_line], x=x_axis)


def _get_cursor_positions(x_values: Array, x_scale: AxisScale) -> Array:
    """Return the visible distinct `x_values`, or an even grid if there are too few or too many."""
    positions = np.unique(x_values)
    positions = positions[is_in_unit_interval(x_scale.normalize(positions))]
    if x_scale.axis.categories or 2 < len(positions) <= _MAX_POSITIONS:
        return positions
    grid = x_scale.denormalize(np.linspace(0, 1, _MAX_POSITIONS))
    return np.unique(grid.round()) if x_scale.axis.has_integer_ticks else grid


def _add_value_to_label(series: Series, x: float, x_scale: AxisScale) -> Series:
    y = _interpolate_y(series, x, x_scale)
    if y is None or not (series.label or series.style == "curve"):
        return series
    return replace(series, label=f"{series.name}\t{format_significant(y)}".strip())


def _interpolate_y(series: Series, x: float, x_scale: AxisScale) -> float | None:
    """Return the value of `series` at `x`, or None if it has no single finite value there."""
    if series.style in ("points", "area"):
        matches: Array = series.y[series.x == x]
        return float(matches[0]) if len(matches) == 1 else None
    position = x_scale.normalize(np.array([x]))[0]
    series_positions = x_scale.normalize(series.x)
    if not len(series_positions) or not series_positions.min() - 1e-9 <= position <= series_positions.max() + 1e-9:
        return None
    y = float(np.interp(position, series_positions, series.y))
    return y if np.isfinite(y) else None
