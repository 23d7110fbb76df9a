"""The parser of a numeric column, which is fitted on training rows and applied to all rows, and its missing codes."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from workbench.core.arrays import Array
from workbench.core.errors import format_truncated_list
from workbench.core.options import format_value
from workbench.core.parsers import NumberParser
from workbench.datasets.schema.category_parsing import BOOLEAN_VALUES
from workbench.datasets.schema.durations import has_minutes_first, parse_durations
from workbench.datasets.schema.number_syntax import mask_missing_markers, parse_digits, split_quantities
from workbench.datasets.schema.raw_table import check_not_nested
from workbench.datasets.schema.units import DURATION_UNIT, PERCENT, get_conversion_factor, is_currency

_MAX_MISSING_WORDS = 3
_NINES = [10**digits - 1 for digits in range(2, 10)]
_POSITIVE_CODES = [*_NINES, 99.9, 99.99, 999.9, 999.99, 9999.9, 888, 8888, 997, 998, 9998, 32767, 65535, 2**31 - 1]
_MISSING_CODES = np.array(
    [*_POSITIVE_CODES, *np.negative(_POSITIVE_CODES), -1, -9, -98, -777, -999.25, -32768, -(2**31)]
)
_MIN_UNSEEN_CODE = 999
_NO_CODE_LIMIT = 2.0**32  # larger in magnitude than every code
_MIN_REPEATS = 3
_MIN_DISTINCT_VALUES = 5
# In multiples of the other values' range. A cap such as 99999 is near the values below it, so it is never a code.
_MIN_GAP_ABOVE = 5
_MIN_GAP_BELOW = 3


@dataclass(frozen=True, eq=False)
class ParsedNumbers:
    """The values of a numeric column, with counts of the cells that needed a conversion."""

    values: pl.Series  # Float64; null for an empty or unreadable cell
    unreadable_indices: pl.Series
    assumed_unit_count: int = 0  # cells without the parser's unit, or with one that the parser lacks
    converted_count: int = 0  # cells in another unit, converted to the parser's
    limit_count: int = 0  # cells such as <15
    bracket_count: int = 0  # cells such as (293)


def fit_number_parser(series: pl.Series, decimal_separator: str) -> NumberParser:
    """Return a parser with the unit of the training `series`."""
    parser = NumberParser(decimal_separator, unit="")
    if series.dtype != pl.String:
        return parser
    is_plain = _cast_plain_numbers(series, decimal_separator).is_not_null()
    formatted_strings = mask_missing_markers(series.filter(~is_plain)).drop_nulls()
    if formatted_strings.is_empty():
        return parser
    grouping_pattern = r"[0-9],[0-9]{3}" if decimal_separator == "." else r"[0-9]\.[0-9]{3}"
    parser = replace(parser, has_thousands_separator=formatted_strings.str.contains(grouping_pattern).any())
    units = split_quantities(formatted_strings)["unit"]
    is_duration = parse_durations(formatted_strings, minutes_first=False).is_not_null()
    number_count = int(is_plain.sum()) + int((units.is_not_null() | is_duration).sum())
    has_minutes_and_hours = (units == "m").any() and units.is_in(["h", "hr", "hour"]).any()  # m alone is meters
    has_duration_format = (is_duration & units.is_null()).any() or has_minutes_and_hours
    if has_duration_format and is_duration.sum() > number_count / 2:
        return replace(parser, unit=DURATION_UNIT, minutes_first=has_minutes_first(formatted_strings))
    unit_counts = units.filter(units != "").value_counts().sort("count", "unit", descending=[True, False])
    if unit_counts.is_empty():
        return parser
    unit = unit_counts["unit"][0]
    convertible_count = sum(
        count for other_unit, count in unit_counts.rows() if get_conversion_factor(other_unit, unit)
    )
    if is_currency(unit) or convertible_count >= number_count / 2:
        return replace(parser, unit=unit)
    return parser


def find_missing_words(unreadable_values: pl.Series) -> tuple[str, ...]:
    """Return the few words, such as `unknown`, of which the training `unreadable_values` consist; otherwise none."""
    words = unreadable_values.cast(pl.String).str.strip_chars().str.to_lowercase().unique().sort()
    if len(words) > _MAX_MISSING_WORDS or words.str.contains(r"\d").any():
        return ()
    return tuple(words)


def parse_numbers(series: pl.Series, parser: NumberParser, is_training: bool = False) -> ParsedNumbers:
    """Parse `series` with `parser`. No value depends on the other rows.

    Unless `is_training`, a cell may also use the other decimal separator, if it is valid only with that one.
    """
    check_not_nested(series)
    is_string = series.dtype == pl.String
    parsed = _parse_strings(series, parser, is_training) if is_string else _parse_typed_values(series, parser)
    if not parser.missing_codes:
        return parsed
    is_code = parsed.values.is_in(parser.missing_codes).fill_null(False)
    return replace(parsed, values=parsed.values.set(is_code, None))


def describe_parsing(parser: NumberParser, parsed: ParsedNumbers) -> list[str]:
    """Return what `parser` did to the training cells, as phrases for the overview."""
    phrases = []
    if parser.unit == DURATION_UNIT:
        phrases.append("times or durations, in seconds")
    elif parser.unit == PERCENT:
        phrases.append("percentages, as fractions")
    elif parser.unit:
        phrases.append(f"in {parser.unit}")
    if parsed.converted_count:
        phrases.append(f"{parsed.converted_count:,} converted from other units")
    if parsed.assumed_unit_count:
        phrases.append(f"{parsed.assumed_unit_count:,} without a unit")
    if parsed.limit_count:
        phrases.append(f"{parsed.limit_count:,} given as a limit (< or >), which is taken as the value")
    if parsed.bracket_count:
        phrases.append(f"{parsed.bracket_count:,} in brackets, taken as negative")
    return phrases


def format_missing_codes(codes: Iterable[float]) -> str:
    """Return `codes` as a list for a message, with integers written without a fraction."""
    return format_truncated_list(format_value(int(code) if code.is_integer() else code) for code in codes)


def describe_expected_cell(parser: NumberParser) -> str:
    """Return what a cell must hold to be readable, for error messages."""
    if parser.unit == DURATION_UNIT:
        return "times or durations"
    return f"numbers in {parser.unit}" if parser.unit else "numbers"


def _cast_plain_numbers(series: pl.Series, decimal_separator: str) -> pl.Series:
    """Return the finite values in `series` that are only a sign, digits and `decimal_separator`; null for others."""
    if decimal_separator == ",":
        has_point = series.str.contains(".", literal=True).fill_null(False)
        series = series.set(has_point, None).str.replace(",", ".", literal=True)
    values = series.cast(pl.Float64, strict=False)
    if np.isfinite(values.drop_nulls().to_numpy()).all():
        return values
    return values.set(~values.is_finite().fill_null(True), None)


def _parse_typed_values(series: pl.Series, parser: NumberParser) -> ParsedNumbers:
    """Convert `series` of a non-string dtype. If training had percentages, only 0 is valid without a percent sign."""
    is_plain = not parser.unit and (series.dtype.is_float() or series.dtype.is_integer())
    if is_plain and np.isfinite(series.to_numpy()).all():  # fast path, since there may be thousands of columns
        return ParsedNumbers(series.cast(pl.Float64), pl.Series(dtype=pl.UInt32))
    numbers = series.to_physical() if series.dtype.is_temporal() else series
    values = numbers.cast(pl.Float64).fill_nan(None)
    is_unreadable = values.is_infinite()
    if parser.unit == PERCENT:
        is_unreadable = values != 0
    is_unreadable = is_unreadable.fill_null(False)
    values = values.set(is_unreadable, None)
    has_unit = bool(parser.unit) and parser.unit != PERCENT
    return ParsedNumbers(values, is_unreadable.arg_true(), assumed_unit_count=values.count() if has_unit else 0)


def _parse_strings(series: pl.Series, parser: NumberParser, is_training: bool) -> ParsedNumbers:
    """Parse the strings in `series`. Plain numbers take a fast path, and each other distinct string is parsed once."""
    values = _cast_plain_numbers(series, parser.decimal_separator or ".")
    if parser.unit:
        values = values.clear(len(values))
    if values.null_count() == series.null_count():
        return ParsedNumbers(values, pl.Series(dtype=pl.UInt32))
    indices = (values.is_null() & series.is_not_null()).arg_true()
    formatted_strings = mask_missing_markers(series.gather(indices))
    if parser.missing_words:
        is_missing = formatted_strings.str.to_lowercase().is_in(parser.missing_words).fill_null(False)
        formatted_strings = formatted_strings.set(is_missing, None)
    parsed_strings = _parse_formatted_strings(formatted_strings.unique(), parser, is_training)
    rows = formatted_strings.to_frame("cell").join(parsed_strings, "cell", "left", maintain_order="left")
    readable_rows = rows.filter(pl.col("value").is_not_null())
    return ParsedNumbers(
        values.scatter(indices, rows["value"]),
        indices.filter(rows["value"].is_null() & formatted_strings.is_not_null()),
        *readable_rows.select(pl.col("is_unit_assumed", "is_converted", "is_limit", "is_bracketed").sum()).row(0),
    )


def _parse_formatted_strings(series: pl.Series, parser: NumberParser, is_training: bool) -> pl.DataFrame:
    """Return a row for each string in `series`, with its `value` in the unit of `parser` and conversion flags."""
    fields = split_quantities(series)
    decimal_separator = parser.decimal_separator or "."
    magnitudes = parse_digits(fields["digits"], decimal_separator)
    if not is_training:
        magnitudes = magnitudes.fill_null(parse_digits(fields["digits"], "." if decimal_separator == "," else ","))
    fields = fields.with_columns(cell=series, value=magnitudes * fields["factor"])
    if parser.unit or (parser.unit == "" and not is_training):
        seconds = pl.lit(parse_durations(series, parser.minutes_first))
        is_duration = seconds.is_not_null() & (pl.col("unit").is_null() | (parser.unit == DURATION_UNIT))
        fields = fields.with_columns(
            value=pl.when(is_duration).then(seconds).otherwise("value"),
            unit=pl.when(is_duration).then(pl.lit(DURATION_UNIT)).otherwise("unit"),
        )
    unit = pl.col("unit")
    factors = {cell_unit: _get_unit_factor(cell_unit, parser) for cell_unit in fields["unit"].drop_nulls().unique()}
    value = pl.col("value") * unit.replace_strict(factors, default=None, return_dtype=pl.Float64)
    value = pl.when(unit == PERCENT).then(value / 100).otherwise(value)
    if parser.unit == PERCENT:
        value = pl.when((unit == "") & (pl.col("value") == 0)).then(0.0).otherwise(value)
    if parser.unit and not is_currency(parser.unit):
        value = pl.when(pl.col("factor").abs().fill_null(1) == 1).then(value)  # 12K among meters is not 12,000 m
    if parser.is_binary:
        value = value.fill_null(pl.col("cell").str.to_lowercase().replace_strict(BOOLEAN_VALUES, default=None))
    has_other_unit = (unit != parser.unit) if parser.unit not in (None, PERCENT) else pl.lit(False)
    has_both_units = (unit != "") & bool(parser.unit)
    return fields.with_columns(
        value=pl.when(value.is_finite()).then(value),
        is_unit_assumed=has_other_unit & ~has_both_units,
        is_converted=has_other_unit & has_both_units,
    )


def _get_unit_factor(cell_unit: str, parser: NumberParser) -> float | None:
    """Return the factor from `cell_unit` to the parser's unit, or None if such a cell is unreadable."""
    if parser.unit is None:
        is_accepted = cell_unit in ("", PERCENT) or is_currency(cell_unit)
    elif not parser.unit:
        is_accepted = cell_unit in ("", DURATION_UNIT) or is_currency(cell_unit)
    elif not cell_unit:
        is_accepted = parser.unit != PERCENT  # 0.5 could mean 0.5% or 50%
    else:
        return get_conversion_factor(cell_unit, parser.unit)
    return 1.0 if is_accepted else None


def find_missing_codes(values: Array) -> dict[int, tuple[float, ...]]:
    """Return the missing codes of each column of `values` `(n_samples, n_features)` that has any, by column index."""
    has_low_code = np.isin(np.fmin.reduce(values, axis=0), _MISSING_CODES)
    has_high_code = np.isin(np.fmax.reduce(values, axis=0), _MISSING_CODES)
    candidates = np.flatnonzero(has_low_code | has_high_code).tolist()
    codes_by_index = {index: _find_column_codes(values[:, index]) for index in candidates}
    return {index: codes for index, codes in codes_by_index.items() if codes}


def compute_code_limits(values: Array) -> list[tuple[float, ...]]:
    """Return `NumberParser.code_limits` for each column of the training `values` `(n_samples, n_features)`.

    Each limit is itself a code, so that a wide block has few distinct parsers.
    """
    minimums = np.fmin.reduce(values, axis=0)
    maximums = np.fmax.reduce(values, axis=0)
    with np.errstate(over="ignore"):
        value_ranges = maximums - minimums
        lows = np.where(minimums >= 0, 0, minimums - _MIN_GAP_BELOW * value_ranges)
        highs = maximums + _MIN_GAP_ABOVE * value_ranges
    candidates = _MISSING_CODES[(_MISSING_CODES <= -99) | (_MISSING_CODES >= _MIN_UNSEEN_CODE)]
    low_limits = np.where(candidates < lows[:, None], candidates, -_NO_CODE_LIMIT).max(axis=1)
    high_limits = np.where(candidates > highs[:, None], candidates, _NO_CODE_LIMIT).min(axis=1)
    return list(zip(low_limits.tolist(), high_limits.tolist(), strict=True))


def find_unseen_missing_codes(values: pl.Series, parser: NumberParser) -> Array:
    """Return the indices of the parsed `values` that are conventional codes, at or beyond `parser.code_limits`."""
    if not parser.code_limits:
        return np.zeros(0, int)
    low_limit, high_limit = parser.code_limits
    numbers = values.to_numpy()
    extreme_indices = np.flatnonzero((numbers <= low_limit) | (numbers >= high_limit))
    return np.asarray(extreme_indices[np.isin(numbers[extreme_indices], _MISSING_CODES)])


def _find_column_codes(values: Array) -> tuple[float, ...]:
    """Return the conventional codes that are repeated in `values` and lie far outside the other values."""
    distinct_values, counts = np.unique(values[~np.isnan(values)], return_counts=True)
    is_candidate = np.isin(distinct_values, _MISSING_CODES)
    other_values = distinct_values[~is_candidate]
    if len(other_values) < 2:
        return ()
    minimum = other_values[0]
    maximum = other_values[-1]
    value_range = maximum - minimum
    is_code = (distinct_values <= -99) & (minimum >= 0)
    is_rating_scale = minimum >= 0 and maximum <= 10 and not (other_values % 1).any()
    if len(other_values) >= _MIN_DISTINCT_VALUES:
        is_code |= distinct_values < minimum - _MIN_GAP_BELOW * value_range
    if len(other_values) >= _MIN_DISTINCT_VALUES or is_rating_scale:
        is_code |= distinct_values > maximum + _MIN_GAP_ABOVE * value_range
    return tuple(distinct_values[is_code & is_candidate & (counts >= _MIN_REPEATS)].tolist())
