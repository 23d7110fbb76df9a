"""Parsing of date strings, spreadsheet serial numbers and Unix times, and conversion between time zones."""

import math

import numpy as np
import polars as pl

from workbench.core.arrays import Array
from workbench.core.columns import SECONDS_PER_DAY, DatetimeColumn
from workbench.core.errors import InputError
from workbench.core.parsers import DateParser

MONTH_NAMES = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"]
MONTH_PATTERN = rf"({'|'.join(MONTH_NAMES)})(?:r?uary|t?ember|ober|ust|ch|il|e|y|t)?"
_TIME_PATTERN = (
    r"(\d{1,2}):(\d\d)(?::(\d\d(?:\.\d+)?))?\s*(?:([ap])\.?m\.?)?"
    r"(?:\s*(?:z|[a-z]{1,3}t|utc)\b)?(?:\s*[+-]\d\d?(?::?\d\d)?\b)?"
)
_IGNORED_WORD_PATTERN = r"\b(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*|\b(?:at|of)\b|[年月日]"
_ORDINAL_SUFFIX_PATTERN = r"(\d)(?:st|nd|rd|th|t)\b"  # or the T of ISO 8601
_YEAR_FIRST_PATTERN = r"^[12]\d{3}([-/. ]+[01]?\d[-/. ]+[0-3]?\d|[-/][01]\d)$"
_YEAR_LAST_PATTERN = r"^(\d\d?[-/.]\d\d?[-/.]\d{4}|\d\d?/\d\d?/\d\d|\d\d[-.]\d\d[-.]\d\d)$"
_YEAR_LAST_PREFILTER = r"(?:^|[^0-9])[0-9]{1,2}[-/.][0-9]{1,2}[-/.][0-9]{2}"
_YEAR_AND_DAY_PATTERN = r"^[-/., ]*(\d{4}|\d{4}[-/., ]+\d\d?|\d\d?[-/., ]+(\d\d|\d{4}))$"  # around a month name

_UNIX_EPOCH_SERIAL = 25_569
_SERIAL_RANGE = (10_000, 80_000)
_COMPACT_DATE_RANGE = (19e6, 21e6)  # as in 20240131
_MIN_COMPACT_DATE = 1e6  # smaller numbers are spreadsheet serials
_MIN_UNIX_TIME = 1e8  # smaller numbers are compact dates

_UTC_OFFSET_PATTERN = (
    r"[0-9]:[0-9]{2}\S*?\s*(?:[ap]\.?m\.?\s*)?(?:utc|gmt)?\s*([+-])([0-9]{1,2})(?::?([0-9]{2}))?(?:\s|$)"
)
_ZONE_ABBREVIATION_PATTERN = r"[0-9m.]\s*(z|utc|[a-z]{1,3}t)(?:\s|$)"
# Abbreviations that several zones share, such as CST and IST, are omitted.
_OFFSET_HOURS = {"z": 0, "utc": 0, "gmt": 0, "cet": 1, "cest": 2, "eet": 2, "eest": 3, "jst": 9, "kst": 9}
_OFFSET_HOURS |= {"edt": -4, "est": -5, "cdt": -5, "mdt": -6, "mst": -7, "pdt": -7, "pst": -8}
_DAYLIGHT_SAVING_SECONDS = 3_600
_TIME_ZONE_SAMPLE_SIZE = 10_000


def fit_date_parser(series: pl.Series, day_first: bool | None) -> DateParser:
    """Return the parser for the training `series`. Raise InputError if `day_first` is None and cannot be inferred."""
    if series.dtype.is_temporal():
        return DateParser(day_first, series.dtype.time_zone if isinstance(series.dtype, pl.Datetime) else None)
    numbers = series.cast(pl.Float64, strict=False).fill_nan(None)
    if numbers.count() > series.count() / 2:
        median = np.clip(np.nanmedian(np.abs(numbers.to_numpy())), 1, 1e20)
        time_zone = "+00:00" if median >= _MIN_UNIX_TIME else None
        return DateParser(day_first, time_zone, 10.0 ** math.floor(math.log10(median)))
    strings = series.cast(pl.String)
    if day_first is None:
        candidates = strings.filter(strings.str.contains(_YEAR_LAST_PREFILTER)).unique()
        fields = _extract_date_fields(candidates).filter("is_year_last")
        day_first = None if fields.is_empty() else _infer_day_first(fields, series.name)
    non_null = strings.drop_nulls()
    sample = non_null.sample(min(len(non_null), _TIME_ZONE_SAMPLE_SIZE), seed=0)
    return DateParser(day_first, _choose_time_zone(_parse_utc_offsets(sample)))


def parse_dates(series: pl.Series, parser: DateParser, clamp_days: bool = False) -> DatetimeColumn:
    """Return `series` as local times in the time zone of `parser`. An unreadable value is missing.

    A value that names no time zone is assumed to be in the parser's. No value depends on the other rows.
    `clamp_days` is as in `build_date`.
    """
    if series.dtype.is_temporal():
        seconds = _parse_temporal_values(series, parser)
    else:
        seconds = _parse_date_numbers(series.cast(pl.Float64, strict=False), parser, clamp_days)
        if series.dtype == pl.String:
            seconds = seconds.fill_null(_parse_date_strings(series, parser, clamp_days))
    return DatetimeColumn(series.name, seconds.to_numpy(), parser=parser)


def build_date(year: pl.Expr, month: pl.Expr, day: pl.Expr, clamp_days: bool = False) -> pl.Expr:
    """Return the date of the integers `year`, `month` and `day`, or null if it does not exist.

    With `clamp_days`, a `day` of at most 31 that is after the end of `month` becomes its last day.
    """
    date = pl.format("{}-{}-{}", year, month, day).str.to_date("%Y-%m-%d", strict=False)
    if not clamp_days:
        return date
    last_date = build_date(year, month, pl.lit(1)).dt.month_end()
    return date.fill_null(pl.when(day.is_between(29, 31)).then(last_date))


def expand_two_digit_year(year: pl.Expr) -> pl.Expr:
    """Return `year`, with a value below 100 mapped to 1969 to 2068."""
    return pl.when(year < 100).then((year + 31) % 100 + 1969).otherwise(year)


def sample_date_order(series: pl.Series) -> pl.Series:
    """Return a small subset of the strings in `series` from which the same order of day and month is inferred."""
    distinct_values = series.drop_nulls().unique()
    fields = _extract_date_fields(distinct_values).with_columns(value=distinct_values)
    return fields.filter("is_year_last").unique(["first_number", "second_number", "has_dots"])["value"]


def are_date_strings(sample: pl.Series) -> bool:
    """Return whether at least 95% of the non-null strings in `sample` are dates."""
    head = sample.head(20)
    if sample.is_empty() or head.str.contains(r"^.{0,20}\d.{3,40}$").sum() < 0.8 * len(head):  # a fast prefilter
        return False
    return _extract_date_fields(sample)["year"].count() >= 0.95 * len(sample)


def are_date_numbers(numbers: Array) -> bool:
    """Return whether all `numbers` are spreadsheet serials, or all are compact dates such as 20240131."""
    return any(((numbers > low) & (numbers < high)).all() for low, high in (_SERIAL_RANGE, _COMPACT_DATE_RANGE))


def _parse_temporal_values(series: pl.Series, parser: DateParser) -> pl.Series:
    """Return the dates or timestamps in `series` as local seconds since 1970."""
    if isinstance(series.dtype, pl.Datetime) and series.dtype.time_zone:
        return _to_local_seconds(series.dt.epoch("ms") / 1_000, parser.time_zone or series.dtype.time_zone)
    return series.cast(pl.Datetime("ms")).dt.epoch("ms") / 1_000


def _parse_date_strings(series: pl.Series, parser: DateParser, clamp_days: bool) -> pl.Series:
    """Return the strings in `series` as local seconds since 1970, with null for those that are not dates."""
    distinct_values = series.drop_nulls().unique()
    month = pl.coalesce("month", "second_number" if parser.day_first else "first_number")
    day = pl.when("is_year_last").then("first_number" if parser.day_first else "second_number").otherwise("day")
    date = build_date(pl.col("year"), month, day, clamp_days)
    seconds = _extract_date_fields(distinct_values).select(date.dt.epoch("s") + pl.col("time_of_day")).to_series()
    if parser.time_zone:
        utc_seconds = seconds - _parse_utc_offsets(distinct_values)
        seconds = _to_local_seconds(utc_seconds, parser.time_zone).fill_null(seconds)
    return series.replace_strict(distinct_values, seconds, default=None, return_dtype=pl.Float64)


def _parse_date_numbers(numbers: pl.Series, parser: DateParser, clamp_days: bool) -> pl.Series:
    """Return `numbers` as local seconds since 1970.

    Each number's magnitude determines whether it is a spreadsheet serial, a compact date such as 20240131, or a Unix
    time in seconds, milliseconds, microseconds or nanoseconds.
    """
    number = pl.col("number")
    unit_exponent = ((number.abs().log10() - 8) // 3).clip(lower_bound=0)
    unix_time = number / pl.lit(1_000.0).pow(unit_exponent)
    is_unix_time = number.abs() >= _MIN_UNIX_TIME
    is_serial = number.is_between(*_SERIAL_RANGE)
    magnitude = parser.number_magnitude or 0
    if magnitude >= _MIN_UNIX_TIME:  # near 1970, a number's magnitude does not determine its unit
        training_scale = 1_000 ** int((math.log10(magnitude) - 8) // 3)
        unix_time = pl.when(unix_time.is_between(1e9, 4e9)).then(unix_time).otherwise(number / training_scale)
        is_unix_time = ~is_serial & ~number.is_between(*_COMPACT_DATE_RANGE)
    elif magnitude:
        is_serial |= (number.abs() < _MIN_COMPACT_DATE) & (magnitude < _MIN_COMPACT_DATE)
    compact_date = number.cast(pl.Int64, strict=False).cast(pl.String).str.to_date("%Y%m%d", strict=False)
    if clamp_days:
        digits = pl.when(number.is_between(*_COMPACT_DATE_RANGE)).then(number).cast(pl.Int64)
        compact_date = compact_date.fill_null(build_date(digits // 10_000, digits // 100 % 100, digits % 100, True))
    serial_seconds = ((number - _UNIX_EPOCH_SERIAL) * SECONDS_PER_DAY).round(3)
    frame = numbers.to_frame("number").select(pl.when(number.is_finite()).then(number))
    utc_seconds, local_seconds = frame.select(
        utc=pl.when(is_unix_time).then(unix_time),
        local=pl.when(is_serial).then(serial_seconds).when(number >= 1e7).then(compact_date.dt.epoch("s")),
    )
    return _to_local_seconds(utc_seconds, parser.time_zone or "+00:00").fill_null(local_seconds)


def _extract_date_fields(series: pl.Series) -> pl.DataFrame:
    """Return `year`, `month`, `day` and `time_of_day` (in seconds) for each string in `series`.

    `year` is null for a string that is not a date. Where `is_year_last`, the day and the month are `first_number` and
    `second_number` in an unknown order. `has_dots` is true for a date such as 31.01.2024.
    """
    frame = _split_time_and_month(series)
    text = pl.col("text")
    numbers = text.str.extract_all(r"\d+").list
    first, second, third = (numbers.get(index, null_on_oob=True).cast(pl.Int32, strict=False) for index in range(3))
    has_month_name = pl.col("named_month").is_not_null()
    is_year_first = text.str.contains(_YEAR_FIRST_PATTERN) & ~has_month_name
    is_year_last = text.str.contains(_YEAR_LAST_PATTERN) & ~has_month_name
    is_year_last &= (pl.min_horizontal(first, second) <= 12) & (pl.max_horizontal(first, second) <= 31)
    is_named_date = has_month_name & text.str.contains(_YEAR_AND_DAY_PATTERN)
    year = (
        pl.when(is_year_first | (is_named_date & (first > 999)))
        .then(first)
        .when(is_named_date)
        .then(second)
        .when(is_year_last)
        .then(third)
    )
    return frame.select(
        "time_of_day",
        year=expand_two_digit_year(year),
        month=pl.when(has_month_name).then("named_month").when(is_year_first).then(second),
        day=pl.when(is_year_first).then(third).when(first > 999).then(second).otherwise(first).fill_null(1),
        is_year_last=is_year_last.fill_null(False),
        first_number=first,
        second_number=second,
        has_dots=text.str.contains(".", literal=True),
    )


def _split_time_and_month(series: pl.Series) -> pl.DataFrame:
    """Return `time_of_day`, the number of any month name as `named_month`, and the remaining `text` of each string."""
    text = pl.col("text")
    time_groups = text.str.extract_groups(_TIME_PATTERN).struct
    hour, minute, second = (time_groups[index].cast(pl.Float64) for index in range(3))
    meridiem = time_groups[3]
    hour = pl.when(meridiem.is_null()).then(hour).otherwise(hour % 12 + 12 * (meridiem == "p"))
    date_text = text.str.replace(_TIME_PATTERN, " ").str.replace_all(_IGNORED_WORD_PATTERN, " ")
    date_text = date_text.str.replace(_ORDINAL_SUFFIX_PATTERN, "$1")
    frame = series.str.to_lowercase().to_frame("text")
    return frame.select(
        time_of_day=(3_600 * hour + 60 * minute + second.fill_null(0)).fill_null(0),
        named_month=date_text.str.extract(MONTH_PATTERN).replace_strict(MONTH_NAMES, range(1, 13), default=None),
        text=date_text.str.replace(MONTH_PATTERN, " ").str.strip_chars(" ,"),
    )


def _infer_day_first(fields: pl.DataFrame, column_name: str) -> bool:
    """Return whether the day precedes the month in `fields`. Raise InputError if that is ambiguous or inconsistent."""
    has_day_first = (fields["first_number"] > 12).any()
    has_month_first = (fields["second_number"] > 12).any()
    if has_day_first != has_month_first:
        return has_day_first
    if has_day_first:
        problem = "has dates with the day first and with the month first"
    elif fields["has_dots"].all() or fields["first_number"].equals(fields["second_number"]):
        return True
    else:
        problem = "could have the day or the month first"
    raise InputError(f"'{column_name}' {problem}; set data.day_first to true or false", "data.day_first")


def _parse_utc_offsets(series: pl.Series) -> pl.Series:
    """Return the UTC offset of each timestamp in `series`, in seconds, or null where it names none."""
    lowercase = series.str.to_lowercase()
    signs, hours, minutes = lowercase.str.extract_groups(_UTC_OFFSET_PATTERN).struct.unnest()
    magnitudes = 3_600 * hours.cast(pl.Int64) + 60 * minutes.cast(pl.Int64).fill_null(0)
    numeric_offsets = magnitudes * signs.replace_strict({"+": 1, "-": -1}, default=None, return_dtype=pl.Int64)
    abbreviations = lowercase.str.extract(_ZONE_ABBREVIATION_PATTERN)
    named_offset_hours = abbreviations.replace_strict(_OFFSET_HOURS, default=None, return_dtype=pl.Int64)
    return numeric_offsets.fill_null(3_600 * named_offset_hours)


def _choose_time_zone(offsets: pl.Series) -> str | None:
    """Return the most frequent of `offsets`, formatted as in +09:00.

    Return None if there are none, or if they differ by more than daylight saving: rows from several regions keep
    their local time.
    """
    non_null = offsets.drop_nulls()
    if non_null.is_empty() or np.ptp(non_null.to_numpy()) > _DAYLIGHT_SAVING_SECONDS:
        return None
    offset = non_null.mode().sort()[0]
    hours, minutes = divmod(abs(offset) // 60, 60)
    return f"{'-' if offset < 0 else '+'}{hours:02}:{minutes:02}"


def _to_local_seconds(utc_seconds: pl.Series, time_zone: str) -> pl.Series:
    """Return the Unix times `utc_seconds` as seconds since 1970 in the local time of `time_zone`."""
    if time_zone[0] in "+-":
        hours, minutes = map(int, time_zone[1:].split(":"))
        offset = 3_600 * hours + 60 * minutes
        return utc_seconds + (-offset if time_zone[0] == "-" else offset)
    instants = (utc_seconds * 1_000).round().cast(pl.Int64, strict=False).cast(pl.Datetime("ms", "UTC"))
    return instants.dt.convert_time_zone(time_zone).dt.replace_time_zone(None).dt.epoch("ms") / 1_000
