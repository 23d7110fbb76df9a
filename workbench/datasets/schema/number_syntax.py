"""The syntax of written numbers: decimal and thousands separators, signs, brackets, limits and units."""

import re

import polars as pl

from workbench.datasets.schema.units import CURRENCY_CODES, normalize_unit

MISSING_MARKERS = ("", "?", "na", "n/a", "#n/a", "nan", "null", "none", "-", ".")
AMBIGUOUS_NUMBER = r"^[^0-9]*[1-9][0-9]{0,2}[.,][0-9]{3}(?:[^0-9.,eE][^0-9]*[23]?)?$"
_CURRENCY = r"[$¢-¥฿₠-⃀]"
_GROUPING_CHARACTERS = " \u00a0\u202f'’"


def _build_digits_pattern(decimal_separator: str) -> str:
    """Return a regex for an unsigned number with `decimal_separator`, optional grouping and an optional exponent."""
    thousands_separator = "," if decimal_separator == "." else "."
    grouping = rf"[{thousands_separator}{_GROUPING_CHARACTERS}]"
    lakh_grouping = r"[1-9][0-9]?(?:,[0-9]{2})+,[0-9]{3}|" if decimal_separator == "." else ""  # as in 12,34,567
    integer_part = rf"(?:{lakh_grouping}[1-9][0-9]{{0,2}}(?:{grouping}[0-9]{{3}})+|[0-9]+)"
    return rf"(?:{integer_part}(?:[{decimal_separator}][0-9]*)?|[{decimal_separator}][0-9]+)(?:[eE][+-]?[0-9]+)?"


_DIGITS_BY_SEPARATOR = {separator: _build_digits_pattern(separator) for separator in ".,"}
_ANY_DIGITS = "|".join(_DIGITS_BY_SEPARATOR.values())
_NUMERIC_STRING = re.compile(rf"^[+−-]?(?:{_CURRENCY}\s?[+−-]?)?(?:{_ANY_DIGITS})\s?(?:%|{_CURRENCY})?$")
_QUANTITY = (
    r"^(?P<limit>[<>≤≥]=?\s*)?[+−-]?"
    rf"(?:(?P<prefix>[A-Z]{{0,3}}\p{{Sc}}|{'|'.join(CURRENCY_CODES.split())}|Rs\.)\s*[+−-]?)?"
    rf"(?P<digits>{_ANY_DIGITS})(?P<plus>\+)?\s?"
    r"(?P<suffix>m[23]|[\p{L}\p{Sc}%‰°℃℉/][\p{L}\p{Sc}%°/²³]*(?:m[23])?\.?)?$"
)
_FULL_WIDTH = "０１２３４５６７８９．，＋－"
_BRACKETED = r"^[^()0-9]*\([^()]+\)[^()0-9]*$"
_MULTIPLIERS = {"k": 1e3, "K": 1e3, "M": 1e6, "bn": 1e9}
_CURRENCY_MULTIPLIERS = _MULTIPLIERS | {"m": 1e6, "B": 1e9}


def is_numeric_string(text: str) -> bool:
    """Return whether `text` is a number with either decimal separator, and at most a currency or percent sign."""
    return bool(_NUMERIC_STRING.match(text))


def mask_missing_markers(series: pl.Series) -> pl.Series:
    """Return the stripped strings in `series`, with null for each of `MISSING_MARKERS`."""
    series = series.str.strip_chars()
    return series.set(series.str.to_lowercase().is_in(MISSING_MARKERS).fill_null(False), None)


def are_numeric(series: pl.Series) -> pl.Series:
    """Apply `is_numeric_string` to each string in `series`."""
    return series.str.contains(_NUMERIC_STRING.pattern)


def split_quantities(series: pl.Series) -> pl.DataFrame:
    """Split the stripped strings in `series`, such as `($1,200)` or `<15 mg`, into their components.

    Return a row for each cell with its `digits`, the `factor` for its sign and any multiplier (as in 12k), its
    canonical `unit` ("" for none), `is_limit` and `is_bracketed`. Digits and unit are null for a non-number.
    """
    series = series.str.replace_many(list(_FULL_WIDTH), list("0123456789.,+-"))
    series = series.str.replace(r"([0-9][.,])-{1,2}$", "${1}0")  # a price such as 609,- has no fraction
    series = series.str.replace(r"^([0-9.,]*[.,][0-9]+)-$", "-${1}")  # accounting software writes -92.09 as 92.09-
    is_bracketed = series.str.contains(_BRACKETED).fill_null(False)
    unbracketed = series.str.replace_all(r"[()]", "").zip_with(is_bracketed, series)
    fields = unbracketed.str.extract_groups(_QUANTITY).struct.unnest()
    prefix = pl.col("prefix")
    suffix = pl.col("suffix")
    multiplier = (
        pl.when(prefix.is_null())
        .then(suffix.replace_strict(_MULTIPLIERS, default=None))
        .otherwise(suffix.replace_strict(_CURRENCY_MULTIPLIERS, default=None))
    )
    is_negative = pl.lit(is_bracketed | series.str.contains(r"^[^0-9]*[−-]"))
    is_clock_time = suffix.str.contains(r"^(?i)[ap]m\.?$").fill_null(False)
    spelling = prefix.fill_null("") + pl.when(multiplier.is_null()).then(suffix).fill_null("")
    fields = fields.select(
        "digits",
        factor=multiplier.fill_null(1) * pl.when(is_negative).then(-1).otherwise(1),
        unit=pl.when(pl.col("digits").is_not_null() & ~is_clock_time).then(spelling),
        is_limit=pl.col("limit").is_not_null() | pl.col("plus").is_not_null(),
        is_bracketed=is_bracketed,
    )
    units = {spelling: normalize_unit(spelling) for spelling in fields["unit"].drop_nulls().unique()}
    return fields.with_columns(pl.col("unit").replace_strict(units, default=None, return_dtype=pl.String))


def parse_digits(digits: pl.Series, decimal_separator: str) -> pl.Series:
    """Return the values of unsigned `digits`, or null where they are invalid with `decimal_separator`."""
    ungrouped = digits.str.replace_all(rf"[^0-9eE+{decimal_separator}-]", "").str.replace(",", ".")
    is_valid = are_valid_digits(digits, decimal_separator)
    return ungrouped.cast(pl.Float64, strict=False).set(~is_valid, None)


def are_valid_digits(digits: pl.Series, decimal_separator: str) -> pl.Series:
    """Return whether each string in `digits` is an unsigned number with `decimal_separator`."""
    return digits.str.contains(f"^{_DIGITS_BY_SEPARATOR[decimal_separator]}$").fill_null(False)
