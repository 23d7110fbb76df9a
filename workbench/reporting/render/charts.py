"""Charts as lines of text. Labels and the legend take as few rows as possible, to leave the rest to the plot."""

from collections.abc import Sequence
from itertools import zip_longest
from typing import NamedTuple

import numpy as np
from rich.cells import cell_len
from rich.text import Text

from workbench.core.arrays import Array
from workbench.core.display import Chart, Series
from workbench.reporting.render.canvas import Canvas, find_empty_box
from workbench.reporting.render.cursor import add_cursor
from workbench.reporting.render.geometry import AxisScale, clip_points, rasterize_line
from workbench.reporting.render.palette import HIGHLIGHT_COLOR_INDEX, get_color, get_marker, get_shading_symbol
from workbench.reporting.render.text import sanitize_line

_MAX_MARKED_POINTS = 30
_MIN_PLOT_WIDTH_BESIDE_LEGEND = 48
_MIN_HEIGHT_FOR_SEPARATE_LABELS = 14  # a shorter chart names both axes on one line
_MIN_PLOT_HEIGHT = 4  # including the x axis
_MAX_TICK_LABEL_WIDTH = 24
_SEPARATOR = Text("   ")
_LINE_SYMBOLS = {"dashed": "┄", "curve": "─"}


class _Stroke(NamedTuple):
    z_order: int
    points: Array
    symbol: str
    color: int | None


def render_chart(chart: Chart, width: int, height: int, cursor: int | None = None) -> list[Text]:
    """Return `chart` as `height` lines of at most `width` cells, with the series' values at `cursor` if it is set."""
    if cursor is not None:
        chart = add_cursor(chart, cursor)
    header, footer = _build_captions(chart, width, height)
    legend_entries = _build_legend(chart.series, width)
    if header:
        header_with_legend = _SEPARATOR.join([header[-1], *legend_entries])
        if header_with_legend.cell_len <= width:
            header[-1] = header_with_legend
            legend_entries = []
    plot_height = max(height - len(header) - len(footer), _MIN_PLOT_HEIGHT)
    plot_lines, legend_lines = _render_plot_and_legend(chart, legend_entries, width, plot_height)
    return [*header, *plot_lines, *footer, *legend_lines]


def _build_captions(chart: Chart, width: int, height: int) -> tuple[list[Text], list[Text]]:
    """Return the lines above the plot and the lines below it."""
    x_label = sanitize_line(chart.x.label)
    y_label = sanitize_line(chart.y.label)
    combined_label = f"↑ {y_label}  → {x_label}" if y_label else f"→ {x_label}"
    if x_label and height < _MIN_HEIGHT_FOR_SEPARATE_LABELS and cell_len(combined_label) <= width:
        x_label = ""
        y_label = combined_label
    header = [line for line in (Text(sanitize_line(chart.title), "bold"), Text(y_label, "dim")) if line]
    single_line = _SEPARATOR.join(reversed(header))
    if len(header) == 2 and single_line.cell_len <= width:
        header = [single_line]
    footer = [Text(x_label.center(width).rstrip(), "dim")] if x_label else []
    for line in header + footer:
        line.truncate(width, overflow="ellipsis")
    return [Text.assemble(line) for line in header], footer


def _render_plot_and_legend(
    chart: Chart, entries: list[Text], width: int, height: int
) -> tuple[list[Text], list[Text]]:
    """Return the plot's lines and the legend's. The latter are empty if the legend fits inside or beside the plot."""
    lines, occupied_mask = _render_plot(chart, width, height)
    if not entries:
        return lines, []
    entry_width = max(entry.cell_len for entry in entries)
    for entry in entries:
        entry.pad_right(entry_width - entry.cell_len)
    legend_width = entry_width + 2

    corner = find_empty_box(occupied_mask, legend_width, len(entries))
    if corner:
        top_row, left_column = corner
        for row, entry in enumerate(entries, top_row):
            start = len(lines[row]) - occupied_mask.shape[1] + left_column
            lines[row] = lines[row][:start] + "  " + entry + lines[row][start + legend_width :]
        return lines, []

    entries_per_line = max(1, width // legend_width)
    if width - legend_width >= _MIN_PLOT_WIDTH_BESIDE_LEGEND and 2 * entries_per_line < len(entries) <= height:
        lines, _ = _render_plot(chart, width - legend_width, height)
        return [line + "  " + entry for line, entry in zip_longest(lines, entries, fillvalue=Text())], []

    starts = range(0, len(entries), entries_per_line)
    legend_lines = [Text("  ").join(entries[start : start + entries_per_line]) for start in starts]
    lines, _ = _render_plot(chart, width, max(height - len(legend_lines), _MIN_PLOT_HEIGHT))
    return lines, legend_lines


def _build_legend(all_series: Sequence[Series], width: int) -> list[Text]:
    """Return an entry for each series that has a label. Tab-separated fields of the labels are aligned."""
    labeled_series = [(index, series) for index, series in enumerate(all_series) if series.label]
    label_fields = [[sanitize_line(field) for field in series.label.split("\t")] for _, series in labeled_series]
    columns = zip_longest(*(fields for fields in label_fields if len(fields) > 1), fillvalue="")
    field_widths = [max(map(cell_len, column)) for column in columns] or [0]
    areas = [series for series in all_series if series.style == "area"]
    entries = []
    for (index, series), fields in zip(labeled_series, label_fields, strict=True):
        symbol = _LINE_SYMBOLS.get(series.style) or get_marker(series, index)
        symbol += "".join(get_shading_symbol(area) for area in areas if area.color_index == series.color_index)
        color = get_color(series, index)
        style = "bold" if color is None else f"color({color})"
        padded_fields = [
            field + " " * (field_width - cell_len(field))
            for field, field_width in zip(fields, field_widths, strict=False)
        ]
        entry = Text.assemble((symbol, style), " ", "  ".join(padded_fields).rstrip())
        entry.truncate(max(width - 2, 4), overflow="ellipsis")
        entries.append(entry)
    return entries


def _render_plot(chart: Chart, width: int, height: int) -> tuple[list[Text], Array]:
    """Return the lines of the plot with its axes, and a mask of the cells that a legend must not cover."""
    x_values = [series.x for series in chart.series]
    y_values = [values for series in chart.series for values in _get_y_extents(series)]
    x_scale = AxisScale.from_values(chart.x, np.concatenate([[], *x_values]))
    y_scale = AxisScale.from_values(chart.y, np.concatenate([[], *y_values]))
    tick_positions, tick_labels = y_scale.compute_ticks(max(2, 2 * height // 5))
    tick_labels = [_truncate_label(label, min(_MAX_TICK_LABEL_WIDTH, width // 4)) for label in tick_labels]
    margin = max(map(cell_len, tick_labels), default=0)

    # A guide line, such as the cursor, may pass behind the legend, which would otherwise move whenever it does.
    indexed_series = list(enumerate(chart.series))
    data_series = [(index, series) for index, series in indexed_series if series.label or series.style != "dashed"]
    canvas = Canvas(max(width - margin - 1, 2), height - 1)
    _draw_series(canvas, data_series, x_scale, y_scale)
    occupied_mask = canvas.occupied_mask
    if len(data_series) < len(indexed_series):
        canvas = Canvas(canvas.width, canvas.height)
        _draw_series(canvas, indexed_series, x_scale, y_scale)

    tick_rows, _ = canvas.get_cell_indices(np.column_stack([tick_positions, tick_positions]))
    label_by_row = dict(zip(tick_rows.tolist(), tick_labels, strict=True))
    lines = []
    for row, line in enumerate(canvas.render_lines()):
        y_axis = f"{label_by_row[row]}┤" if row in label_by_row else "│"
        padding = " " * (margin + 1 - cell_len(y_axis))
        lines.append(Text.assemble((padding + y_axis, "dim"), line))
    x_axis = " " * margin + "└" + _render_x_axis(x_scale, canvas)
    return [*lines, Text.assemble((x_axis, "dim"))], occupied_mask


def _render_x_axis(x_scale: AxisScale, canvas: Canvas) -> str:
    """Return the x axis with its tick labels inside the line, which saves a row."""
    tick_positions, tick_labels = x_scale.compute_ticks(max(2, canvas.width // 8))
    max_label_width = _MAX_TICK_LABEL_WIDTH
    if x_scale.axis.categories:
        max_label_width = max(canvas.width // max(len(tick_labels), 1) - 2, 3)
    _, tick_columns = canvas.get_cell_indices(np.column_stack([tick_positions, tick_positions]))
    line = ""
    for column, tick_label in zip(tick_columns.tolist(), tick_labels, strict=True):
        label = _truncate_label(tick_label, max_label_width)
        start = min(max(column - cell_len(label) // 2, 0), canvas.width - cell_len(label))
        gap = start - cell_len(line)
        leading_spaces = 1 if line else 0
        if gap >= leading_spaces:
            line += ("─" * (gap - 1 - leading_spaces) + " ").rjust(gap)[:gap] + label
    gap = canvas.width - cell_len(line)
    leading_spaces = 1 if line else 0
    return line + ("─" * (gap - leading_spaces)).rjust(gap)


def _truncate_label(label: str, max_width: int) -> str:
    text = Text(sanitize_line(label))
    text.truncate(max_width, overflow="ellipsis")
    return text.plain


def _get_y_extents(series: Series) -> list[Array]:
    """Return the y values of `series`, followed by the lower and upper ends of its error bars if it has any."""
    if series.y_error is None:
        return [series.y]
    return [series.y, series.y - series.y_error, series.y + series.y_error]


def _draw_series(
    canvas: Canvas, indexed_series: Sequence[tuple[int, Series]], x_scale: AxisScale, y_scale: AxisScale
) -> None:
    """Draw areas, then error bars, lines and markers, and highlighted series on top of all others."""
    strokes = []
    for index, series in indexed_series:
        color = get_color(series, index)
        x_positions = x_scale.normalize(series.x)
        points = np.column_stack([x_positions, y_scale.normalize(series.y)])
        if series.style == "area":
            canvas.shade_points(clip_points(points), get_shading_symbol(series), color)
            continue
        z_order = 3 if series.color_index == HIGHLIGHT_COLOR_INDEX else 0
        line = points[:0] if series.style == "points" else rasterize_line(points, canvas.resolution)
        if series.style == "dashed":
            line = line[np.arange(len(line)) % 6 < 3]
        strokes.append(_Stroke(z_order + 1, line, "", color))
        if series.y_error is not None:
            _, lower_ends, upper_ends = map(y_scale.normalize, _get_y_extents(series))
            for x, low, high in zip(x_positions, lower_ends, upper_ends, strict=True):
                error_bar = rasterize_line(np.array([[x, low], [x, high]]), canvas.resolution)
                strokes.append(_Stroke(z_order, error_bar[::4], "", color))
        marker = get_marker(series, index)
        if series.style == "points" or (series.style == "line" and len(points) <= _MAX_MARKED_POINTS):
            strokes.append(_Stroke(z_order + 2, clip_points(points), marker, color))
        elif series.style == "line":
            stride = max(len(line) // 4, 1)
            offset = (7 + 9 * index) % stride  # staggered, so that the markers of overlapping lines all show
            strokes.append(_Stroke(z_order + 2, line[offset::stride], marker, color))
    for stroke in sorted(strokes, key=lambda stroke: stroke.z_order):
        canvas.draw_points(stroke.points, stroke.symbol, stroke.color)
