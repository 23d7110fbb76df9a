"""Tables as lines of text. Rows are formatted on request, so the cost does not depend on a table's length."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import polars as pl
from rich.cells import cell_len, set_cell_size
from rich.text import Text

from workbench.core.display import Table
from workbench.core.options import format_value
from workbench.reporting.formatting import format_decimal
from workbench.reporting.render.text import sanitize_line

_COMPUTED_COLUMNS = ("p_predicted", "p_actual", "score", "cosine", "distance")  # in tables of users' data
_SAMPLE_SIZE = 60
_MIN_TEXT_WIDTH = 12
_MIN_NAME_WIDTH = 18
_MAX_TEXT_WIDTH = 40
_MAX_NAME_LENGTH = 80
_MAX_CELL_LENGTH = 400


@dataclass(frozen=True)
class _ColumnFormat:
    heading: str
    width: int
    is_right_aligned: bool
    formatter: Callable[[Any], str]
    is_prose: bool = False  # prose is truncated at its end, and a name in its middle


class TableLines:
    """A table laid out for a given width."""

    def __init__(self, table: Table, width: int, skip_count: int = 0) -> None:
        """Select the key columns of `table`, and then those that fit in `width` after the first `skipped` others."""
        self.table = table
        self.frame = table.display_frame
        self.gap = 1 if table.has_cell_links and self.frame.width > 8 else 2
        self.has_header = any(name.strip() for name in self.frame.columns)
        self._select_columns(width, skip_count)
        if self.hidden_column_count:
            max_column_width = self._find_max_column_width(width)
            if max_column_width:
                self._select_columns(width, skip_count, max_column_width)
            else:
                self._select_columns(width - len(f" +{self.frame.width}›"), skip_count)
        self._visible_frame = self.frame[:, self.column_indices]

    def _find_max_column_width(self, width: int) -> int | None:
        """Return the largest column width at which all columns fit in `width`, or None if names would be unreadable."""
        if self.frame.width * self.gap > width:
            return None
        columns = [_measure_column(values, self.table, is_last=False) for values in self.frame]
        min_width = _MIN_TEXT_WIDTH if self.table.has_cell_links else _MIN_NAME_WIDTH
        for max_width in range(_MAX_TEXT_WIDTH, min_width - 1, -1):
            total_width = sum(self._limit_width(column, max_width) + self.gap for column in columns) - self.gap
            if total_width <= width:
                return max_width
        return None

    def _limit_width(self, column: _ColumnFormat, max_width: int) -> int:
        """Return the width of `column`, at most `max_width`. Numbers are exempt unless class names head them."""
        if column.is_right_aligned and not self.table.has_cell_links:
            return column.width
        return min(column.width, max_width)

    def _select_columns(self, width: int, skip_count: int, max_column_width: int = _MAX_CELL_LENGTH) -> None:
        self.column_indices: list[int] = []
        self.columns: list[_ColumnFormat] = []
        self.skipped_column_count = 0
        last_index = self.frame.width - 1
        remaining_width = width
        for index in range(self.frame.width):
            is_key = index < self.table.key_column_count and (index == 0 or remaining_width > width // 2)
            if not is_key and self.skipped_column_count < skip_count and index < last_index:
                self.skipped_column_count += 1
                continue
            column = _measure_column(self.frame.to_series(index), self.table, is_last=index == last_index)
            column = replace(column, width=self._limit_width(column, max_column_width))
            if self.frame.columns[index] in self.table.narrow_columns:
                column = replace(column, width=min(column.width, max(width // 5, len(column.heading))))
            if self._is_first_after_skipped(index):
                column = replace(column, heading=f"‹{column.heading}", width=max(column.width, len(column.heading) + 1))
            available_width = max(width // 2, 8) if index == 0 and last_index > 0 else remaining_width
            if column.width > available_width:
                if len(self.columns) > 1 and (column.is_right_aligned or available_width < _MIN_TEXT_WIDTH):
                    break
                column = replace(column, width=max(available_width, 1))
            self.column_indices.append(index)
            self.columns.append(column)
            remaining_width -= column.width + self.gap

    def _is_first_after_skipped(self, index: int) -> bool:
        if not self.skipped_column_count or index != len(self.column_indices) + self.skipped_column_count:
            return False
        return self.column_indices[-1] == len(self.column_indices) - 1

    @property
    def hidden_column_count(self) -> int:
        """The number of columns beyond the right edge."""
        return self.frame.width - 1 - self.column_indices[-1]

    @property
    def width(self) -> int:
        return sum(column.width + self.gap for column in self.columns) - self.gap

    def render_header(self) -> Text:
        overflow_marker = Text(f" +{self.hidden_column_count}›" if self.hidden_column_count else "", "dim")
        return self._join_cells([column.heading for column in self.columns], "bold") + overflow_marker

    def render_row(self, index: int, highlighted_column: int | None = None) -> Text:
        """Return row `index`, with the cell at the frame's column index `highlighted_column` in reverse video."""
        values = self._visible_frame.row(index)
        cells = [column.formatter(value) for column, value in zip(self.columns, values, strict=True)]
        line = self._join_cells(cells, "")
        if highlighted_column in self.column_indices:
            position = self.column_indices.index(highlighted_column)
            start = len(self._join_cells(cells[:position], "")) + self.gap if position else 0
            line.stylize("reverse", start, start + self.columns[position].width)
        return line

    def _join_cells(self, cells: list[str], style: str) -> Text:
        aligned_cells = (_align_cell(cell, column) for cell, column in zip(cells, self.columns, strict=False))
        return Text((" " * self.gap).join(aligned_cells), style)


def _align_cell(cell: str, column: _ColumnFormat) -> str:
    """Pad or truncate `cell` to the width of `column`. A name keeps its end, since names often differ only there."""
    padding = column.width - cell_len(cell)
    if padding >= 0:
        return " " * padding + cell if column.is_right_aligned else cell + " " * padding
    suffix = cell[len(cell) - column.width // 2 :]
    is_name = not column.is_prose and len(cell) <= _MAX_NAME_LENGTH
    if not (is_name and cell_len(suffix) == len(suffix) < column.width - 1):
        suffix = ""
    return f"{set_cell_size(cell, column.width - 1 - len(suffix))}…{suffix}"


def _measure_column(values: pl.Series, table: Table, is_last: bool) -> _ColumnFormat:
    """Return the format of the column `values`, whose width is estimated from a sample and the extreme values."""
    heading = sanitize_line(table.get_column_heading(values.name))
    sample = values.gather_every(max(1, len(values) // _SAMPLE_SIZE)).to_list()
    if not values.dtype.is_numeric():
        if values.dtype == pl.String and len(values):
            sample.append(values[values.str.len_bytes().arg_max() or 0])
        width = max([cell_len(heading), *(cell_len(_format_text(value)) for value in sample)])
        if not is_last:
            width = min(width, _MAX_TEXT_WIDTH)
        return _ColumnFormat(heading, width, is_right_aligned=False, formatter=_format_text, is_prose=is_last)

    sample += [values.min(), values.max()]
    if values.has_nulls():
        sample.append(None)
    formatter = get_cell_formatter(values, table)
    width = max(cell_len(heading), *(len(formatter(value)) for value in sample))
    if values.dtype.is_float() and len(values) > _SAMPLE_SIZE:  # a value outside the sample may have more digits
        min_width = 9
        if _is_exact(values, table):
            min_width = 4 if (values % 1 == 0).all() else 12
        width = max(width, min_width)
    return _ColumnFormat(heading, width, is_right_aligned=True, formatter=formatter)


def get_cell_formatter(values: pl.Series, table: Table) -> Callable[[Any], str]:
    """Return the function that formats each value of the column `values` of `table`."""
    is_exact = _is_exact(values, table)

    def format_numeric_cell(value: float | None) -> str:
        if value is None:
            return table.null_text
        if is_exact:
            return f"{value:,}" if isinstance(value, int) else f"{value:.7g}"
        return format_decimal(value, table.decimals)

    return format_numeric_cell if values.dtype.is_numeric() else format_value


def _is_exact(values: pl.Series, table: Table) -> bool:
    """Return whether `values` are integers or users' data, which are not rounded to a fixed number of decimals."""
    return values.dtype.is_integer() or (table.is_raw_data and values.name not in _COMPUTED_COLUMNS)


def _format_text(value: object) -> str:
    return sanitize_line(format_value(value)[:_MAX_CELL_LENGTH])
