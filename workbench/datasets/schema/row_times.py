"""Parsing of the columns that `split.time` names, and the handling of rows without a valid time."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from workbench.core.arrays import Array
from workbench.core.columns import DatetimeColumn, NumericBlock
from workbench.core.dataset import CLAMPED_DATES_KEY, Dataset
from workbench.core.errors import InputError, format_truncated_list
from workbench.datasets.schema.column_parsing import cast_to_string, read_numbers
from workbench.datasets.schema.date_parsing import fit_date_parser, parse_dates
from workbench.datasets.schema.date_parts import DATE_PARTS, are_month_strings, combine_date_parts, parse_month_strings

INVALID_DATES_KEY = "data.invalid_dates"
CLAMP = "clamp"
DROP = "drop"
_MAX_QUOTED_COUNT = 3
_MAX_INVALID_FRACTION = 0.5  # with more, the column does not hold times


@dataclass(frozen=True, kw_only=True)
class TimeReader:
    """The formats with which each row's time is parsed."""

    date_columns: Collection[str]
    decimal_separator: str
    day_first: bool | None
    invalid_dates: str | None  # the value of `data.invalid_dates`
    row_indices: Array  # of the rows in their file, for messages

    def add_times(self, dataset: Dataset, columns: Sequence[pl.Series]) -> Dataset:
        """Return `dataset` with the times in `columns`: one column, or the year, the month and optionally the day.

        An invalid time raises InputError, unless `invalid_dates` clamps it or leaves it for `drop_rows_without_time`.
        """
        times = self._parse_times(columns, clamp_days=False)
        is_invalid = _is_missing(times)
        if not is_invalid.any():
            return replace(dataset, times=times)
        clamped_times = self._parse_times(columns, clamp_days=True)
        cannot_clamp = _is_missing(clamped_times)
        if cannot_clamp.mean() > _MAX_INVALID_FRACTION:
            raise InputError(self._describe_rows(columns, cannot_clamp), "split.time")
        problem = self._describe_rows(columns, is_invalid)
        if self.invalid_dates == DROP:
            note = f"{problem}. They are left out."
            return replace(dataset, times=times, notes=(*dataset.notes, note))
        if cannot_clamp.any():
            problem = self._describe_rows(columns, cannot_clamp) if self.invalid_dates else problem
            message = f"{problem}; {INVALID_DATES_KEY}={DROP} leaves them out"
            raise InputError(message, "split.time", suggested_options={INVALID_DATES_KEY: DROP})
        if self.invalid_dates != CLAMP:
            message = f"{problem}; {INVALID_DATES_KEY}={CLAMP} orders them at the last day of their month"
            raise InputError(message, "split.time", suggested_options={INVALID_DATES_KEY: CLAMP})
        description = f"{problem}; they are ordered at the last day of their month"
        return replace(dataset, times=clamped_times, metadata={**dataset.metadata, CLAMPED_DATES_KEY: description})

    def _parse_times(self, columns: Sequence[pl.Series], clamp_days: bool) -> DatetimeColumn | NumericBlock:
        if len(columns) > 1:
            return combine_date_parts(dict(zip(DATE_PARTS, columns, strict=False)), clamp_days)
        series = columns[0]
        if are_month_strings(series):
            return parse_month_strings(series)
        if series.name not in self.date_columns:
            numbers = read_numbers(series, self.decimal_separator, self.row_indices, coerce_errors=True)
            return NumericBlock((series.name,), numbers.to_numpy()[:, None])
        # At one fixed UTC offset, timestamps sort by their instant.
        parser = fit_date_parser(series, self.day_first)
        has_fixed_offset = parser.time_zone is not None and parser.time_zone[0] in "+-"
        return parse_dates(series, parser if has_fixed_offset else replace(parser, time_zone="+00:00"), clamp_days)

    def _describe_rows(self, columns: Sequence[pl.Series], is_invalid: Array) -> str:
        """Return a message that counts the rows in `is_invalid`, and quotes their first values with row numbers."""
        cells = [cast_to_string(series.filter(is_invalid)).fill_null("") for series in columns]
        row_numbers_by_value: dict[str, list[int]] = {}
        for row_index, *row_cells in zip(self.row_indices[is_invalid].tolist(), *cells, strict=True):
            row_numbers_by_value.setdefault("-".join(row_cells), []).append(row_index + 1)
        examples = [_quote_value(value, row_numbers) for value, row_numbers in row_numbers_by_value.items()]
        count = int(is_invalid.sum())
        subject = "1 row has" if count == 1 else f"{count:,} rows have"
        names = ", ".join(series.name for series in columns)
        expected = "date" if len(columns) > 1 or columns[0].name in self.date_columns else "date or number"
        return f"{subject} no valid {expected} in '{names}': {format_truncated_list(examples, _MAX_QUOTED_COUNT)}"


def drop_rows_without_time(dataset: Dataset) -> Dataset:
    """Return `dataset` without the rows whose time is missing."""
    if dataset.times is None or not _is_missing(dataset.times).any():
        return dataset
    is_missing = _is_missing(dataset.times)
    return replace(dataset.take_rows(np.flatnonzero(~is_missing)), invalid_time_indices=np.flatnonzero(is_missing))


def _is_missing(times: DatetimeColumn | NumericBlock) -> Array:
    return np.asarray(np.isnan(times.seconds if isinstance(times, DatetimeColumn) else times.values[:, 0]))


def _quote_value(value: str, row_numbers: Sequence[int]) -> str:
    quoted_value = f"'{value}'" if value.strip("- ") else "empty"
    noun = "row" if len(row_numbers) == 1 else "rows"
    return f"{quoted_value} ({noun} {format_truncated_list(row_numbers, _MAX_QUOTED_COUNT)})"
