"""Inference of the decimal separator of a file or a column."""

import polars as pl

from workbench.core.errors import InputError
from workbench.datasets.schema.number_syntax import AMBIGUOUS_NUMBER, are_valid_digits, split_quantities

_SAMPLE_ROWS = 500
_MIN_UNAMBIGUOUS_COUNT = 5
_POINT_FRACTION = r"\.(\d\d?|\d{4,})$|^-?0\."


def detect_decimal_separator(columns: list[pl.Series], preferred: str | None = None) -> str | None:
    """Return the decimal separator of the unambiguous numbers in `columns`, or None if there are none.

    `preferred` wins if both separators occur. Only numbers like `1.234` and `1,234` are ambiguous.
    """
    for series in columns:
        for sample in (series.head(_SAMPLE_ROWS), series):
            values = _filter_with_separator(sample)
            if values.is_empty():
                continue
            counts = _count_unambiguous_numbers(values)
            if preferred and counts[preferred]:
                return preferred
            if any(counts.values()):
                return max(counts, key=counts.__getitem__)
    return None


def choose_column_separator(series: pl.Series, file_separator: str) -> str:
    """Return `file_separator`, unless no value in a sample of `series` requires it and a third require the other."""
    if series.dtype != pl.String:
        return file_separator
    other_separator = "." if file_separator == "," else ","
    sample = series.drop_nulls().head(_SAMPLE_ROWS)
    if not sample.str.contains(other_separator, literal=True).any():
        return file_separator
    counts = _count_unambiguous_numbers(_filter_with_separator(sample))
    if counts[other_separator] >= max(len(sample) / 3, _MIN_UNAMBIGUOUS_COUNT) and not counts[file_separator]:
        return other_separator
    return file_separator


def infer_decimal_separator(columns: list[pl.Series], delimiter: str) -> str:
    """Return the decimal separator of the string `columns`. Raise InputError if `delimiter` leaves it ambiguous."""
    separator = detect_decimal_separator(columns)
    if separator:
        return separator
    if delimiter == ",":  # a comma delimiter implies a decimal point
        return "."
    for series in columns:
        values = _filter_with_separator(series)
        ambiguous_values = values.filter(values.str.contains(AMBIGUOUS_NUMBER))
        if ambiguous_values.is_empty():
            continue
        example = ambiguous_values[0]
        if delimiter == ";" or "," in example:  # a semicolon delimiter suggests a decimal comma
            problem = f"'{example}' in column '{series.name}' could have a decimal or a thousands separator"
            raise InputError(f"{problem}; set it to point or comma", "data.decimal")
        break
    return "."


def has_decimal_points(columns: list[pl.Series]) -> bool:
    """Return whether any of `columns` has a fraction that was unambiguously written with a decimal point."""
    for series in columns:
        is_fraction = series.str.contains(_POINT_FRACTION) if series.dtype == pl.String else series % 1 != 0
        if is_fraction.any():
            return True
    return False


def _filter_with_separator(series: pl.Series) -> pl.Series:
    """Return the stripped strings in `series` that contain a point or a comma."""
    return series.filter(series.str.contains_any([".", ","])).str.strip_chars()


def _count_unambiguous_numbers(series: pl.Series) -> dict[str, int]:
    """Return, for each decimal separator, the number of strings in `series` that are valid only with it."""
    digits = split_quantities(series)["digits"]
    is_valid_with_point = are_valid_digits(digits, ".")
    is_valid_with_comma = are_valid_digits(digits, ",")
    return {
        ".": int((is_valid_with_point & ~is_valid_with_comma).sum()),
        ",": int((is_valid_with_comma & ~is_valid_with_point).sum()),
    }
