"""Charts and heatmaps as images, rendered by matplotlib."""

import io
import textwrap
import warnings
from collections.abc import Iterable
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
from rich.color import Color

from workbench.core.display import Axis, Block, Chart, Heatmap, Series, Table
from workbench.core.errors import InputError
from workbench.core.system.warning_filters import preserve_warning_filters
from workbench.reporting.render.fonts import find_font_families, replace_missing_glyphs
from workbench.reporting.render.palette import (
    HIGHLIGHT_COLOR_INDEX,
    OUTLINE_MARKER_OFFSET,
    get_color,
    get_palette_index,
)
from workbench.reporting.render.text import sanitize_line

type Plot = Chart | Heatmap

MATPLOTLIB_MISSING_MESSAGE = "images need matplotlib: pip install matplotlib"
_MISSING_GLYPH_MESSAGE = "[U+…] is a character that no installed font has; SVG keeps it"
_MARKERS = "o^sDvo^sDX"
_LINE_STYLES = {"line": "-", "curve": "-", "dashed": "--", "points": ""}
_MAX_CLASSES_WITH_COUNTS = 30
_MAX_CLASSES_WITH_LABELS = 100
_MAX_LABEL_LENGTH = 28


def has_matplotlib() -> bool:
    return find_spec("matplotlib") is not None


def get_plots(blocks: Iterable[Block]) -> list[Plot]:
    """Return the charts in `blocks`, and the heatmap of each table that has one."""
    plots: list[Plot] = []
    for block in blocks:
        if isinstance(block, Chart):
            plots.append(block)
        elif isinstance(block, Table) and block.build_heatmap:
            plots.append(block.build_heatmap())
    return plots


def write_figure(plot: Plot, title: str, path: Path) -> None:
    """Write `plot` to `path`, in the format that its suffix names."""
    path.write_bytes(render_image(plot, title, path.suffix[1:]))


def render_image(plot: Plot, title: str, file_format: str) -> bytes:
    """Return `plot` as the content of a png, svg or pdf file."""
    try:
        import matplotlib
        from matplotlib.figure import Figure
    except ImportError:
        raise InputError(MATPLOTLIB_MISSING_MESSAGE) from None

    # An SVG keeps its text, since its viewer may have more fonts. Journals reject the default Type 3 fonts of a PDF.
    rc_params: Any = {"text.parse_math": False, "text.usetex": False, "svg.fonttype": "none", "pdf.fonttype": 42}
    titles = [title, plot.title]
    if file_format != "svg":
        rc_params["font.family"] = find_font_families(title + _get_all_text(plot))
        if has_missing_glyphs(plot, title):
            titles = [*map(replace_missing_glyphs, titles), _MISSING_GLYPH_MESSAGE]
            plot = _replace_glyphs_in_labels(plot)
    buffer = io.BytesIO()
    with matplotlib.rc_context(rc_params), preserve_warning_filters():
        warnings.filterwarnings("ignore", "Glyph")  # raised while an SVG's text is measured
        figure = Figure(figsize=(7.5, 4.8), layout="constrained")
        title_lines = [line for text in titles for line in textwrap.wrap(sanitize_line(text), 72)]
        figure.suptitle("\n".join(title_lines), fontsize=11)
        if isinstance(plot, Chart):
            _draw_chart(figure, plot)
        else:
            _draw_heatmap(figure, plot)
        figure.savefig(buffer, format=file_format, dpi=160)
    return buffer.getvalue()


def has_missing_glyphs(plot: Plot, title: str) -> bool:
    """Return whether `plot` or `title` has a character that no installed font has."""
    text = title + _get_all_text(plot)
    return replace_missing_glyphs(text) != text


def _get_all_text(plot: Plot) -> str:
    series_labels = [series.label for series in plot.series] if isinstance(plot, Chart) else []
    axis_labels = [text for axis in (plot.x, plot.y) for text in (axis.label, *axis.categories)]
    return sanitize_line(" ".join([plot.title, *series_labels, *axis_labels]))


def _replace_glyphs_in_labels(plot: Plot) -> Plot:
    x_axis = _replace_glyphs_in_axis(plot.x)
    y_axis = _replace_glyphs_in_axis(plot.y)
    if isinstance(plot, Heatmap):
        return replace(plot, x=x_axis, y=y_axis)
    all_series = [replace(series, label=replace_missing_glyphs(series.label)) for series in plot.series]
    return replace(plot, x=x_axis, y=y_axis, series=all_series)


def _replace_glyphs_in_axis(axis: Axis) -> Axis:
    categories = tuple(map(replace_missing_glyphs, axis.categories))
    return replace(axis, label=replace_missing_glyphs(axis.label), categories=categories)


def _draw_chart(figure: Any, chart: Chart) -> None:
    axes = figure.add_subplot()
    handles = []
    labels = []
    for index, series in enumerate(chart.series):
        handle = _draw_series(axes, series, index)
        if series.label:
            handles.append(handle)
            labels.append(sanitize_line(series.label))
    for axis_name, axis in (("x", chart.x), ("y", chart.y)):
        axes.set(**{axis_name + key: value for key, value in _get_axis_properties(axis).items()})
    for matplotlib_axis, axis in ((axes.xaxis, chart.x), (axes.yaxis, chart.y)):
        if axis.is_log_scale:  # the default labels use mathtext, which is off so that users' text stays text
            matplotlib_axis.set_major_formatter("{x:g}")
            matplotlib_axis.set_minor_formatter("")
        elif axis.has_integer_ticks and not axis.categories:
            matplotlib_axis.get_major_locator().set_params(integer=True)
    if sum(map(len, chart.x.categories)) > 50:
        axes.tick_params("x", labelrotation=45, labelrotation_mode="xtick")
    axes.grid(alpha=0.25)
    if labels:
        column_count = max(1, min(4, 80 // (max(map(len, labels)) + 8)))
        figure.set_figheight(4.8 + 0.22 * len(labels) / column_count)
        figure.legend(handles, labels, loc="outside lower center", ncols=column_count, frameon=False)


def _draw_heatmap(figure: Any, heatmap: Heatmap) -> None:
    counts = heatmap.counts
    n_classes = max(counts.shape)
    row_fractions = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1e-9)
    height_inches = min(4 + 0.3 * n_classes, 16)
    figure.set_size_inches(max(height_inches + 1.2, 7), height_inches)
    axes = figure.add_subplot(xlabel=heatmap.x.label, ylabel=heatmap.y.label)
    image = axes.imshow(row_fractions, cmap="Blues", vmin=0, vmax=1, interpolation="nearest")
    figure.colorbar(image, label="fraction of the row", shrink=0.7)
    if n_classes <= _MAX_CLASSES_WITH_LABELS:
        font_size = 10 if n_classes < 13 else 8
        for matplotlib_axis, axis in ((axes.xaxis, heatmap.x), (axes.yaxis, heatmap.y)):
            matplotlib_axis.set_ticks(range(len(axis.categories)), _shorten_labels(axis.categories), size=font_size)
    if n_classes * max(map(len, heatmap.x.categories)) > 36:
        axes.tick_params("x", labelrotation=45, labelrotation_mode="xtick")
    if n_classes > _MAX_CLASSES_WITH_COUNTS:
        return
    font_size = 11 if n_classes < 7 else 8
    for (row, column), count in np.ndenumerate(counts):
        if count or n_classes < 6:
            text = f"{count:,.1f}".removesuffix(".0")
            color = "white" if row_fractions[row, column] > 0.55 else "black"
            axes.text(column, row, text, ha="center", va="center", color=color, size=font_size)


def _shorten_labels(labels: Iterable[str]) -> list[str]:
    """Remove the middle of each long label, and number all `labels` if that makes two of them equal."""
    half_length = _MAX_LABEL_LENGTH // 2
    short_labels = []
    for label in map(sanitize_line, labels):
        is_too_long = len(label) > _MAX_LABEL_LENGTH
        short_labels.append(f"{label[:half_length]}…{label[1 - half_length :]}" if is_too_long else label)
    if len(set(short_labels)) == len(short_labels):
        return short_labels
    return [f"{number}: {label}" for number, label in enumerate(short_labels, 1)]


def _draw_series(axes: Any, series: Series, index: int) -> Any:
    """Draw `series`, which has this `index` in its chart, and return its legend handle."""
    color = Color.from_ansi(get_color(series, index) or 0).get_truecolor().hex
    if series.style == "area":
        return axes.scatter(series.x, series.y, s=24, c=color, marker="s", alpha=0.12, linewidths=0, rasterized=True)
    if series.style not in ("line", "points"):
        marker_options = {}
    elif series.color_index == HIGHLIGHT_COLOR_INDEX:
        marker_options = {"marker": "*", "ms": 12}
    else:
        palette_index = get_palette_index(series, index)
        face_color = "none" if OUTLINE_MARKER_OFFSET <= palette_index < OUTLINE_MARKER_OFFSET + 4 else color
        marker_options = {"marker": _MARKERS[palette_index], "ms": 4, "mfc": face_color}
    marker_spacing = 0.15 if series.style == "line" and len(series.x) > 30 else None
    if series.y_error is not None:
        axes.errorbar(series.x, series.y, series.y_error, fmt="none", ecolor=color, capsize=2)
    line_style = _LINE_STYLES[series.style]
    return axes.plot(series.x, series.y, ls=line_style, color=color, markevery=marker_spacing, **marker_options)[0]


def _get_axis_properties(axis: Axis) -> dict[str, Any]:
    """Return the arguments of `Axes.set` for `axis`, without their x or y prefix."""
    properties: dict[str, Any] = {"label": sanitize_line(axis.label)}
    if axis.is_log_scale:
        properties["scale"] = "log"
    if axis.limits:
        properties["lim"] = axis.limits
    if axis.categories:
        properties["ticks"] = range(len(axis.categories))
        properties["ticklabels"] = list(map(sanitize_line, axis.categories))
    return properties
