"""The times by which a dataset could be split, including those that are not a single date or number column."""

import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
import polars as pl

from workbench.core.arrays import group_by, is_sparse
from workbench.core.columns import CategoricalColumn, DatetimeColumn, NumericBlock
from workbench.core.dataset import Dataset
from workbench.core.errors import InputError
from workbench.core.options import join_names
from workbench.datasets.schema.date_parts import (
    are_month_strings,
    assign_date_parts,
    combine_date_parts,
    get_name_stem,
    get_named_part,
    parse_month_strings,
)
from workbench.datasets.schema.name_heuristics import split_column_name
from workbench.datasets.schema.row_times import CLAMP, INVALID_DATES_KEY

_BIRTH_WORDS = frozenset({"dob", "birth", "birthday", "birthdate", "born"})
_PART_NAME_PREFILTER = re.compile(r"year|yr|yy|mo|mnth|mm|day|dd|dom|dy|date", re.IGNORECASE)  # for wide tables
_MONTH_SAMPLE_SIZE = 100


@dataclass(frozen=True, eq=False)
class TimeCandidate:
    """The time of each row, with the option values that split by it."""

    column: DatetimeColumn | NumericBlock
    options: Mapping[str, str]

    @classmethod
    def from_column(cls, column: DatetimeColumn | NumericBlock) -> TimeCandidate:
        """Return the candidate for a single source `column`."""
        return cls(column, {"split.time": column.names[0]})


def is_birth_name(name: str) -> bool:
    return not _BIRTH_WORDS.isdisjoint(split_column_name(name))


def iter_derived_times(dataset: Dataset) -> Iterator[TimeCandidate]:
    """Yield the dates in the year, month and day features of `dataset`, and in categories such as `Jan-22`."""
    for columns in group_by(_iter_part_series(dataset), lambda series: get_name_stem(series.name)).values():
        # The day may also be called `date`, as in `arrival_date`.
        columns_by_part = group_by(columns, lambda series: get_named_part(series.name) or "day")
        if not {"year", "month"} <= columns_by_part.keys():
            continue
        year_and_month = [columns_by_part["year"][0], columns_by_part["month"][0]]
        for day_columns in (*([series] for series in columns_by_part.get("day", [])), []):
            if candidate := _combine_columns([*year_and_month, *day_columns]):
                yield candidate
                break
    for column in dataset.columns:
        if not isinstance(column, CategoricalColumn) or is_birth_name(column.name):
            continue
        if are_month_strings(pl.Series(column.categories[:_MONTH_SAMPLE_SIZE], dtype=pl.String)):
            with suppress(InputError):
                yield TimeCandidate.from_column(parse_month_strings(column.to_series()))


def _iter_part_series(dataset: Dataset) -> Iterator[pl.Series]:
    """Yield the numeric and categorical features of `dataset` that are named like a part of a date."""
    for column in dataset.columns:
        if isinstance(column, CategoricalColumn) and _is_part_name(column.name):
            yield column.to_series()
        elif isinstance(column, NumericBlock) and not is_sparse(column.values):
            for index, name in enumerate(column.names):
                if _is_part_name(name):
                    yield pl.Series(name, column.values[:, index], nan_to_null=True)


def _is_part_name(name: str) -> bool:
    if not _PART_NAME_PREFILTER.search(name) or is_birth_name(name):
        return False
    return bool(get_named_part(name)) or "date" in split_column_name(name)


def _combine_columns(columns: list[pl.Series]) -> TimeCandidate | None:
    """Return the candidate for the date in `columns`, or None if they are not its parts."""
    try:
        name_by_part = assign_date_parts(columns)
    except InputError:
        return None
    series_by_name = {series.name: series for series in columns}
    series_by_part = {part: series_by_name[name] for part, name in name_by_part.items()}
    options = {"split.time": join_names(name_by_part.values())}
    dates = combine_date_parts(series_by_part)
    if np.isnan(dates.seconds).any():
        dates = combine_date_parts(series_by_part, clamp_days=True)
        options[INVALID_DATES_KEY] = CLAMP
    return TimeCandidate(dates, options)
