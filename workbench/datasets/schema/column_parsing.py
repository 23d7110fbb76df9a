"""Parsing of one raw training column whose role is known."""

import numpy as np
import polars as pl

from workbench.core.arrays import Array
from workbench.core.columns import FEATURE_ROLES, CategoricalColumn, Column, Role, TextColumn
from workbench.core.errors import InputError
from workbench.core.parsers import NumberParser
from workbench.datasets.schema.category_parsing import build_category_mapping, merge_boolean_spellings
from workbench.datasets.schema.date_parsing import fit_date_parser, parse_dates
from workbench.datasets.schema.number_parsing import (
    ParsedNumbers,
    describe_expected_cell,
    fit_number_parser,
    parse_numbers,
)
from workbench.datasets.schema.raw_table import check_not_nested, mask_blank_strings

_MISSING_CATEGORIES = ("?",)


def read_non_numeric_column(
    series: pl.Series, role: Role, is_declared: bool, day_first: bool | None
) -> tuple[Column | None, int]:
    """Return `series` as a feature column, or None if `role` is not a feature's; and its number of missing values.

    If the file format declares the column's type (`is_declared`), spelling variants remain separate categories.
    """
    if role not in FEATURE_ROLES:
        return None, mask_blank_strings(series).null_count()
    check_not_nested(series)
    if role == Role.DATE:
        dates = parse_dates(series, fit_date_parser(series, day_first))
        return dates, int(np.isnan(dates.seconds).sum())
    if role == Role.TEXT:
        documents = series.cast(pl.String).fill_null("").str.strip_chars()
        return TextColumn(series.name, documents), int((documents == "").sum())
    strings = cast_to_string(series)
    category_mapping = build_category_mapping(strings, _MISSING_CATEGORIES, merge_variants=not is_declared)
    if not is_declared:
        category_mapping = merge_boolean_spellings(category_mapping)
    column = CategoricalColumn.from_value_mapping(strings, category_mapping)
    return column, int((column.codes < 0).sum())


def read_numbers(series: pl.Series, decimal_separator: str, row_indices: Array, coerce_errors: bool) -> pl.Series:
    """Return `series` as floats. The parameters are those of `fit_and_parse_numbers`."""
    _, parsed = fit_and_parse_numbers(series, decimal_separator, row_indices, coerce_errors)
    return parsed.values


def fit_and_parse_numbers(
    series: pl.Series, decimal_separator: str, row_indices: Array, coerce_errors: bool
) -> tuple[NumberParser, ParsedNumbers]:
    """Fit a parser to `series` and apply it. `row_indices` locate the rows in their file, for messages.

    An unreadable value becomes null with `coerce_errors`, and raises InputError otherwise.
    """
    parser = fit_number_parser(series, decimal_separator)
    parsed = parse_numbers(series, parser, is_training=True)
    unreadable_count = len(parsed.unreadable_indices)
    if unreadable_count and not coerce_errors:
        index = parsed.unreadable_indices[0]
        message = describe_unreadable_cells(series.name, parser, row_indices[index], series[index], unreadable_count)
        raise InputError(message, "data.source")
    return parser, parsed


def describe_unreadable_cells(name: str, parser: NumberParser, row_index: int, example: str, count: int) -> str:
    """Return the error message for `count` unreadable cells in column `name`, the first being `example`."""
    count_suffix = f" (and {count - 1:,} more)" if count > 1 else ""
    problem = f"column '{name}' holds {describe_expected_cell(parser)}, but row {row_index + 1:,} has '{example}'"
    hint = "name it in data.numeric to take that as missing, or in data.categorical or data.ignore"
    return f"{problem}{count_suffix}; correct it, or {hint}"


def read_categories(series: pl.Series) -> CategoricalColumn:
    """Return `series` as a categorical column, with spelling variants merged."""
    strings = cast_to_string(series)
    category_mapping = build_category_mapping(strings, _MISSING_CATEGORIES, merge_variants=True)
    return CategoricalColumn.from_value_mapping(strings, category_mapping)


def cast_to_string(series: pl.Series) -> pl.Series:
    """Return `series` as strings. Floats that are all integers, as codes are, lose their `.0`."""
    if series.dtype.is_float() and not (series.fill_nan(None) % 1 != 0).any():
        series = series.cast(pl.Int64, strict=False)
    return series.cast(pl.String)
