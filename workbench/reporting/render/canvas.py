"""The plot area of a chart. Only this module calls plotext, which has one global figure and aborts on a NaN."""

import threading
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from rich.text import Text

from workbench.core.arrays import Array

# The size of a braille character, in dots.
_CELL_WIDTH = 2
_CELL_HEIGHT = 4

_plotext_lock = threading.Lock()


class _Layer(NamedTuple):
    dots: frozenset[tuple[int, ...]]
    symbol: str  # empty for braille dots
    color: int | None


class Canvas:
    """A grid of character cells. Points are in the unit square, colors are xterm numbers, and later layers win."""

    def __init__(self, width: int, height: int) -> None:
        self.width = width
        self.height = height
        self.occupied_mask = np.zeros((height, width), bool)
        self._layers: list[_Layer] = []

    @property
    def resolution(self) -> tuple[int, int]:
        """The width and height in braille dots."""
        return _CELL_WIDTH * self.width, _CELL_HEIGHT * self.height

    def get_cell_indices(self, points: Array) -> tuple[Array, Array]:
        """Return the row and column indices of `points`, which has shape (n_points, 2)."""
        dot_x, dot_y = self._to_dots(points).T
        return self.height - 1 - dot_y // _CELL_HEIGHT, dot_x // _CELL_WIDTH

    def draw_points(self, points: Array, symbol: str, color: int | None) -> None:
        """Draw `symbol` at each of `points`, or a braille dot if `symbol` is empty."""
        if not len(points):
            return
        self.occupied_mask[self.get_cell_indices(points)] = True
        dots = self._to_dots(points)
        if symbol:  # a symbol fills its cell, so one dot per cell is enough
            dots -= dots % (_CELL_WIDTH, _CELL_HEIGHT)
        self._layers.append(_Layer(frozenset(map(tuple, dots.tolist())), symbol, color))

    def shade_points(self, points: Array, symbol: str, color: int | None) -> None:
        """Draw `symbol` in one of every four cells of `points`, so that later layers stay visible."""
        rows, columns = self.get_cell_indices(points)
        self.draw_points(points[(columns + 2 * rows) % 4 == 0], symbol, color)

    def render_lines(self) -> list[Text]:
        """Return one line per row. Single symbols on top are added last, so moving one reuses the cached plot."""
        plotted_count = 0
        for number, layer in enumerate(self._layers, 1):
            if len(layer.dots) > 1 or not layer.symbol:
                plotted_count = number
        lines = list(_plot_layers(self.width, self.height, tuple(self._layers[:plotted_count])))
        for layer in self._layers[plotted_count:]:
            ((dot_x, dot_y),) = layer.dots
            row = self.height - 1 - dot_y // _CELL_HEIGHT
            column = dot_x // _CELL_WIDTH
            style = "" if layer.color is None else f"color({layer.color})"
            lines[row] = Text.assemble(lines[row][:column], (layer.symbol, style), lines[row][column + 1 :])
        return lines

    def _to_dots(self, points: Array) -> Array:
        return np.asarray(np.round(points * np.subtract(self.resolution, 1)).astype(int))


@lru_cache(maxsize=4)
def _plot_layers(width: int, height: int, layers: tuple[_Layer, ...]) -> list[Text]:
    import plotext

    with _plotext_lock:
        figure = plotext.figure
        plotext.terminal.limit(False, False)
        figure.clear()
        figure.theme("colorless")
        figure.axes(False)
        figure.plot_size(width, height)
        for layer in layers:
            marker = plotext.marker(layer.symbol or "braille", pixel=plotext.pixel(foreground=layer.color))
            dot_centers = np.array(sorted(layer.dots)) + 0.5
            figure.draw(figure.signal(*dot_centers.T.tolist(), marker=marker))
        for axis_name, dot_count in (("x", _CELL_WIDTH * width), ("y", _CELL_HEIGHT * height)):
            figure.ruler(axis_name).lim(0, dot_count).ticks([]).alignment(lim="edge")
        ansi_text = figure.build().string()
    return list(Text.from_ansi(ansi_text.rstrip("\n")).split("\n"))


def find_empty_box(occupied_mask: Array, width: int, height: int) -> tuple[int, int] | None:
    """Return the top left `(row, column)` of an unoccupied box of `width` by `height` cells, or None.

    The rightmost box is preferred, and then the one farthest from the middle row.
    """
    if height > occupied_mask.shape[0] or width > occupied_mask.shape[1]:
        return None
    is_empty = ~sliding_window_view(occupied_mask, (height, width)).any(axis=(2, 3))
    corners = [(row, column) for row, column in np.argwhere(is_empty).tolist()]
    middle_row = (occupied_mask.shape[0] - height) / 2
    return max(corners, key=lambda corner: (corner[1], abs(corner[0] - middle_row)), default=None)
