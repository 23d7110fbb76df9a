"""The colors of series, and the markers that distinguish them without color."""

from workbench.core.display import Series

# Based on Okabe and Ito's colorblind-safe palette, as xterm numbers that are visible on light and dark backgrounds.
COLORS = (33, 166, 30, 168, 100, 67, 160, 99, 244, 94)
MARKERS = "●▲■◆▼○△□◇×"
_SHADING_SYMBOLS = "·-:/+~"

OUTLINE_MARKER_OFFSET = 5  # the offset in `MARKERS` from each of the first four to its outline
HIGHLIGHT_COLOR_INDEX = (
    -1
)  # the color index of a highlighted series: a star or a line in the text color, on top of the others


def get_palette_index(series: Series, index: int) -> int:
    """Return the index in `COLORS` and `MARKERS` of `series`, which has this `index` in its chart."""
    return (index if series.color_index is None else series.color_index) % len(COLORS)


def get_color(series: Series, index: int) -> int | None:
    return None if series.color_index == HIGHLIGHT_COLOR_INDEX else COLORS[get_palette_index(series, index)]


def get_marker(series: Series, index: int) -> str:
    return "★" if series.color_index == HIGHLIGHT_COLOR_INDEX else MARKERS[get_palette_index(series, index)]


def get_shading_symbol(series: Series) -> str:
    return _SHADING_SYMBOLS[(series.color_index or 0) % len(_SHADING_SYMBOLS)]
