"""Dates that are spread over year, month and day columns, and months that are written as `Jan-22` or `01/2022`."""

from collections.abc import Mapping, Sequence
from itertools import permutations
from typing import Literal

import numpy as np
import polars as pl

from workbench.core.columns import DatetimeColumn
from workbench.core.errors import InputError
from workbench.datasets.schema.date_parsing import MONTH_NAMES, MONTH_PATTERN, build_date, expand_two_digit_year
from workbench.datasets.schema.name_heuristics import split_column_name

type DatePart = Literal["year", "month", "day"]

DATE_PARTS: tuple[DatePart, ...] = ("year", "month", "day")
# In order of precedence: `day_of_month` is a day, `month_of_year` a month and `date_year` a year.
_WORDS_BY_PART: dict[DatePart, frozenset[str]] = {
    "day": frozenset({"day", "dayof", "dd", "dom", "dy"}),
    "month": frozenset({"month", "mon", "mnth", "mo", "mm"}),
    "year": frozenset({"year", "yr", "yyyy", "yy"}),
}
_GENERIC_WORDS = frozenset({"date", "of", "name", "num", "number"}).union(*_WORDS_BY_PART.values())
_WEEK_WORDS = frozenset({"week", "weekday", "dow"})
_MIN_VALID_FRACTION = 0.9
_NAMED_MONTH_PATTERN = rf"^(?:{MONTH_PATTERN}[-/.' ]+\d\d|\d\d[-/. ]+{MONTH_PATTERN})$"
_NUMERIC_MONTH_PATTERN = r"^(\d\d?)[-/]([12]\d{3})$"
_MIN_MONTH_DENSITY = 0.25  # quarterly data has a third of the months in its range
_LEAP_YEAR = 2000


def get_named_part(name: str) -> DatePart | None:
    """Return the part of a date that the column name `name` denotes, or None."""
    words = split_column_name(name)
    return next((part for part, part_words in _WORDS_BY_PART.items() if not part_words.isdisjoint(words)), None)


def get_name_stem(name: str) -> tuple[str, ...]:
    """Return the words of `name` that the columns of one date share: `arrival` for `arrival_year`."""
    return tuple(word for word in split_column_name(name) if word not in _GENERIC_WORDS)


def assign_date_parts(columns: Sequence[pl.Series]) -> dict[DatePart, str]:
    """Return the name of the year, month and any day column among `columns`, which may be in any order.

    Raise InputError unless their names and values allow exactly one assignment.
    """
    names = ", ".join(f"'{series.name}'" for series in columns)
    if len(columns) not in (2, 3) or len({series.name for series in columns}) < len(columns):
        raise InputError(f"name one column, or a year, a month and optionally a day column, not {names}", "split.time")
    parts = DATE_PARTS[: len(columns)]
    parts_by_name = {series.name: _find_possible_parts(series) for series in columns}
    assignments = [
        dict(zip(parts, ordered_names, strict=True))
        for ordered_names in permutations(parts_by_name)
        if all(part in parts_by_name[name] for part, name in zip(parts, ordered_names, strict=True))
    ]
    if len(assignments) == 1:
        return assignments[0]
    if assignments:
        problem = f"the values of {names} do not show which is the year, month or day"
        raise InputError(f"{problem}; put those words in the column names", "split.time")
    expected = "a year, a month and a day of the month" if "day" in parts else "a year and a month"
    raise InputError(f"{names} are not {expected}", "split.time")


def combine_date_parts(series_by_part: Mapping[DatePart, pl.Series], clamp_days: bool = False) -> DatetimeColumn:
    """Return the dates in `series_by_part`, on the first of the month if it has no day. An invalid date is missing.

    With `clamp_days`, a day after the end of its month becomes the last day of that month.
    """
    frame = pl.DataFrame({part: _parse_part(series, part) for part, series in series_by_part.items()})
    name = ", ".join(series.name for series in series_by_part.values())
    return _build_date_column(name, frame, clamp_days)


def are_month_strings(series: pl.Series) -> bool:
    """Return whether most non-null values of `series` have the form `Jan-22`, `22-Jan` or `01/2022`."""
    if series.dtype != pl.String and not isinstance(series.dtype, pl.Categorical | pl.Enum):
        return False
    strings = _normalize_strings(series).drop_nulls()
    is_month = strings.str.contains(_NAMED_MONTH_PATTERN) | strings.str.contains(_NUMERIC_MONTH_PATTERN)
    return bool(is_month.sum() > len(strings) / 2)


def parse_month_strings(series: pl.Series) -> DatetimeColumn:
    """Return the first day of each month in `series`. Raise InputError if the two digits are days rather than years."""
    text = pl.col("text")
    is_named = text.str.contains(_NAMED_MONTH_PATTERN)
    year = pl.when(is_named).then(text.str.extract(r"(\d\d)")).otherwise(text.str.extract(_NUMERIC_MONTH_PATTERN, 2))
    month = pl.when(is_named).then(text.str.extract(MONTH_PATTERN)).otherwise(text.str.extract(_NUMERIC_MONTH_PATTERN))
    years, months = _normalize_strings(series).to_frame("text").select(year=year, month=month)
    frame = pl.DataFrame({"year": _parse_part(years, "year"), "month": _parse_part(months, "month")})
    if _are_days_of_year(frame.drop_nulls().unique()):
        problem = f"'{series.name}' seems to hold days without a year, such as '{series.drop_nulls()[0]}'"
        raise InputError(f"{problem}; write the year with four digits", "split.time")
    return _build_date_column(series.name, frame, clamp_days=False)


def _find_possible_parts(series: pl.Series) -> set[DatePart]:
    """Return the parts that agree with the name of `series` and with nearly all its non-null values."""
    if series.dtype.is_nested() or not _WEEK_WORDS.isdisjoint(split_column_name(series.name)):
        return set()
    named_part = get_named_part(series.name)
    possible_parts: set[DatePart] = set()
    for part in [named_part] if named_part else DATE_PARTS:
        numbers = _parse_part(series, part).drop_nulls()
        is_valid = numbers.is_between(1, 12 if part == "month" else 31)
        if part == "year":
            is_valid = numbers.is_between(1_000, 2_999) | (numbers.is_between(0, 99) & (named_part == "year"))
        if len(numbers) > series.count() / 2 and is_valid.sum() >= _MIN_VALID_FRACTION * len(numbers):
            possible_parts.add(part)
    return possible_parts


def _normalize_strings(series: pl.Series) -> pl.Series:
    return series.cast(pl.String).str.strip_chars().str.to_lowercase()


def _parse_part(series: pl.Series, part: DatePart) -> pl.Series:
    """Return `series` as integers, with null for other values. If `part` is the month, English names are parsed too."""
    if series.dtype.is_numeric():
        numbers = series.cast(pl.Float64)
    else:
        strings = _normalize_strings(series)
        numbers = strings.cast(pl.Float64, strict=False)
        if part == "month":
            abbreviations = strings.str.extract(rf"^{MONTH_PATTERN}\.?$")
            month_numbers = abbreviations.replace_strict(MONTH_NAMES, range(1, 13), default=None)
            numbers = numbers.fill_null(month_numbers.cast(pl.Float64))
    return numbers.set((numbers % 1 != 0).fill_null(False), None).cast(pl.Int32, strict=False)


def _build_date_column(name: str, frame: pl.DataFrame, clamp_days: bool) -> DatetimeColumn:
    """Return the dates for the integer columns `year`, `month` and optionally `day` of `frame`."""
    year = pl.when(pl.col("year").is_between(0, 99) | pl.col("year").is_between(1_000, 2_999)).then("year")
    day = pl.col("day") if "day" in frame.columns else pl.lit(1)
    dates = frame.select(build_date(expand_two_digit_year(year), pl.col("month"), day, clamp_days))
    return DatetimeColumn.from_series(name, dates.to_series())


def _are_days_of_year(pairs: pl.DataFrame) -> bool:
    """Return whether the distinct `pairs` of `year` and `month` fill their range better if `year` is a day."""
    dates = pairs.select(build_date(pl.lit(_LEAP_YEAR), pl.col("month"), pl.col("year"))).to_series()
    if dates.is_empty() or dates.has_nulls():
        return False
    day_count = np.ptp(dates.dt.ordinal_day().to_numpy()) + 1
    month_count = np.ptp((12 * pairs["year"] + pairs["month"]).to_numpy()) + 1
    is_sparse = len(pairs) < _MIN_MONTH_DENSITY * month_count and pairs["year"].n_unique() > 12
    return bool(day_count < month_count or is_sparse)
