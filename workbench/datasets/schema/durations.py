"""Parsing of times of day and durations into seconds."""

import polars as pl

_CLOCK_PATTERN = (
    r"^(?P<minus>-)?(?:(?P<days>[0-9]+) days?,? )?(?P<first>[0-9]{1,3})"
    r"(?::(?P<second>[0-5][0-9])(?::(?P<third>[0-5][0-9]))?(?:[.,](?P<fraction>[0-9]+))?)?"
    r"\s?(?:(?P<meridiem>[ap])\.?m\.?)?$"
)
_UNIT_SUFFIX_PATTERN = (
    r"^(?:pt)?(?:([0-9.]+) ?(?:d|days?),? ?)?(?:([0-9.]+) ?(?:h|hrs?|hours?),? ?)?"
    r"(?:([0-9.]+) ?(?:m|mins?|minutes?),? ?)?(?:([0-9.]+) ?(?:s|secs?|seconds?))?$"
)
_SECONDS_PER_UNIT = (86_400, 3_600, 60, 1)


def parse_durations(series: pl.Series, minutes_first: bool) -> pl.Series:
    """Return the seconds for strings in `series` such as `9:14 pm`, `1:02:03` or `1h 30m`, and null for others.

    With `minutes_first`, `12:30` is minutes and seconds; otherwise it is hours and minutes.
    """
    lowercase = series.str.to_lowercase()
    return _parse_clock_times(lowercase, minutes_first).fill_null(_parse_unit_suffixes(lowercase))


def has_minutes_first(series: pl.Series) -> bool:
    """Return whether `series` holds mm:ss values: some exceed 24 hours as hh:mm, and none reaches 60:00."""
    leading_numbers = series.str.extract(r"^([0-9]+):[0-5][0-9]$").cast(pl.Float64)
    return bool((leading_numbers > 24).any()) and not (leading_numbers >= 60).any()


def _parse_clock_times(series: pl.Series, minutes_first: bool) -> pl.Series:
    """Return the seconds for lowercase strings in `series` such as `9:14 pm` or `1 day, 2:03:04`."""
    fields = series.str.extract_groups(_CLOCK_PATTERN).struct.unnest()
    days, first, second, third = (pl.col(name).cast(pl.Float64) for name in ("days", "first", "second", "third"))
    fraction = pl.format("0.{}", "fraction").cast(pl.Float64)
    has_meridiem = pl.col("meridiem").is_not_null()
    hours = pl.when(has_meridiem).then(first % 12 + 12 * (pl.col("meridiem") == "p")).otherwise(first)
    starts_with_minutes = third.is_null() & ~has_meridiem & (fraction.is_not_null() | minutes_first)
    seconds = (
        pl.when(starts_with_minutes)
        .then(60 * first + second)
        .when(second.is_not_null() | has_meridiem)
        .then(3_600 * hours + 60 * second.fill_null(0) + third.fill_null(0))
    )
    sign = pl.when(pl.col("minus").is_null()).then(1).otherwise(-1)
    time_part = seconds + fraction.fill_null(0)
    # Python writes a negative duration as negative days plus a positive time.
    total = pl.when(days.is_null()).then(sign * time_part).otherwise(sign * 86_400 * days + time_part)
    return fields.select(total).to_series()


def _parse_unit_suffixes(series: pl.Series) -> pl.Series:
    """Return the seconds for lowercase strings in `series` such as `1h 30m` or `pt1h30m`."""
    fields = series.str.extract_groups(_UNIT_SUFFIX_PATTERN).struct.unnest().cast(pl.Float64, strict=False)
    seconds = [pl.nth(index) * factor for index, factor in enumerate(_SECONDS_PER_UNIT)]
    has_field = pl.any_horizontal(pl.all().is_not_null())
    return fields.select(pl.when(has_field).then(pl.sum_horizontal(seconds))).to_series()
