"""Filtering and sorting of a table's rows, and selection of a chart's series and bounds."""

import re
from collections.abc import Set
from dataclasses import replace

import numpy as np
import polars as pl

from workbench.core.arrays import Array
from workbench.core.display import Axis, Chart, Table
from workbench.core.errors import InputError
from workbench.core.options import parse_number

type Bounds = tuple[float, float] | None


def filter_and_sort_table(table: Table, query: str, sort: tuple[str, bool] | None) -> Table:
    """Return the rows of `table` that contain every word of `query`, sorted by `(column, descending)` in `sort`."""
    frame = table.display_frame
    row_indices = _find_matching_rows(frame, query.split()) if query.strip() else np.arange(len(frame))
    if sort and sort[0] in frame.columns:
        column_name, descending = sort
        sort_keys = _get_sort_keys(frame[column_name].gather(row_indices))
        row_indices = row_indices[sort_keys.arg_sort(descending=descending, nulls_last=True).to_numpy()]
    elif not query:
        return table
    open_cell = table.open_cell
    return replace(
        table,
        frame=table.frame[row_indices] if table.layout is None or table.is_row_aligned else table.frame,
        layout=None if table.layout is None else frame[row_indices],
        open_cell=open_cell and (lambda index, column: open_cell(int(row_indices[index]), column)),
    )


def _find_matching_rows(frame: pl.DataFrame, words: list[str]) -> Array:
    """Return the indices of the rows whose string columns contain all `words`, ignoring case."""
    strings = pl.DataFrame({str(index): column for index, column in enumerate(frame) if column.dtype == pl.String})
    if not strings.width:
        return np.arange(0)
    conditions = [pl.any_horizontal(pl.all().str.contains("(?i)" + pl.escape_regex(word))) for word in words]
    is_match = strings.lazy().select(pl.all_horizontal(conditions)).collect(engine="streaming")  # uses every core
    return is_match.to_series().arg_true().to_numpy()


def _get_sort_keys(column: pl.Series) -> pl.Series:
    """Return the leading numbers of `column` if it holds strings such as `0.93 ± 0.01`, and otherwise `column`."""
    if column.dtype != pl.String:
        return column
    numbers = column.str.extract(r"^(\S+)").cast(pl.Float64, strict=False)
    is_numeric = (numbers.is_not_null() | column.is_in(["", "undefined"])).all()
    return numbers if is_numeric else column


def apply_chart_options(chart: Chart, hidden_names: Set[str], bounds: tuple[Bounds, Bounds]) -> Chart:
    """Return `chart` within `bounds` and without the series in `hidden_names`. The others keep their colors."""
    visible_series = [
        replace(series, color_index=index) if series.color_index is None else series
        for index, series in enumerate(chart.series)
        if series.name not in hidden_names
    ]
    x_bounds, y_bounds = bounds
    x_axis = replace(chart.x, limits=x_bounds or chart.x.limits)
    y_axis = replace(chart.y, limits=y_bounds or chart.y.limits)
    return replace(chart, series=visible_series or chart.series, x=x_axis, y=y_axis)


def parse_bounds(text: str, axis: Axis) -> Bounds:
    """Parse `text` such as `0..0.2` as bounds of `axis`. Return None, for automatic bounds, if it is blank."""
    if not text.strip():
        return None
    numbers = [parse_number(field) for field in re.split(r"\s*(?:\.\.|,|\sto\s|\s)\s*", text.strip())]
    if len(numbers) != 2 or numbers[0] >= numbers[1]:
        raise InputError(f"'{text}' is not a lower bound and an upper bound, as in 0..0.2")
    lower_bound, upper_bound = numbers
    if axis.is_log_scale and lower_bound <= 0:
        raise InputError(f"this axis is logarithmic, so its bounds must be above 0; got {lower_bound:g}")
    return lower_bound, upper_bound
