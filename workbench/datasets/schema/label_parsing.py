"""Parsing of the label column into single classes or tags."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from workbench.core.arrays import Array, to_csr
from workbench.core.columns import CategoricalColumn
from workbench.core.dataset import Labels
from workbench.core.errors import InputError, format_truncated_list
from workbench.core.options import format_value, join_names
from workbench.core.system.limits import CLASS_LIMIT
from workbench.datasets.schema.category_parsing import build_category_mapping
from workbench.datasets.schema.column_parsing import cast_to_string
from workbench.datasets.schema.name_heuristics import is_code_name, is_measurement_name
from workbench.datasets.schema.number_syntax import are_numeric
from workbench.datasets.schema.raw_table import DELIMITERS

_MISSING_LABELS = {"", "?", "nan", "n/a", "#n/a", "null"}
_BOOLEAN_LABELS = {"yes", "no", "true", "false", "y", "n"}
_TRUE_INDICATORS = ["1", "true", "yes"]
_FALSE_INDICATORS = ["0", "-1", "false", "no"]
_MAX_ORDINAL_CLASSES = 20
_MAX_FRACTIONAL_CLASSES = 10
_MAX_RARE_COUNT = 2
_MAX_MEAN_TAG_LIST_LENGTH = 200  # in characters


class InvalidLabelColumnError(InputError):
    """An error for a column that does not hold classes, so that the caller can suggest another column."""


def read_classes(
    series: pl.Series, is_declared: bool = False, class_order: Sequence[str] = ()
) -> tuple[Labels, Array, tuple[str, ...]]:
    """Return the labels of the rows of `series` that have a class, the indices of those rows, and notes for the user.

    If the file format declares the classes (`is_declared`), no spellings are merged or treated as missing. The classes
    follow `class_order` if it is given, and are sorted otherwise.
    """
    class_by_value, is_numeric = _build_class_mapping(series, is_declared)
    column = CategoricalColumn.from_value_mapping(series, class_by_value)
    _check_class_count(column, is_numeric)
    if class_order:
        ordered_classes = [class_by_value[value] for value in class_order if value in class_by_value]
        column = _reorder_categories(column, ordered_classes)
    row_indices = np.flatnonzero(column.codes >= 0)

    notes = []
    if len(row_indices) < len(series):
        notes.append(f"Rows with no class are left out: {len(series) - len(row_indices):,}.")
    if is_numeric and not class_order and _is_regression_target(column):
        problem = f"'{series.name}' has {len(column.categories):,} different numbers, and looks like a quantity"
        hint = _format_binning_hint(column)
        notes.append(f"{problem}, which calls for regression. Each number is taken as a class; {hint}.")
    if "NA" in column.categories and not is_declared:
        notes.append(f"NA is taken as a class of '{series.name}'; if it means unknown, leave those cells empty.")
    merged = {value.strip() for value, name in class_by_value.items() if len(name) == 1 and value.strip() != name}
    if merged and not is_numeric:
        merged_list = format_truncated_list(sorted(merged))
        notes.append(f"Classes that differ only in case or Unicode form are taken as one: {merged_list}.")
    return Labels.from_categories(column.take(row_indices)), row_indices, tuple(notes)


def _build_class_mapping(series: pl.Series, is_declared: bool) -> tuple[dict[str, str], bool]:
    """Return the class of each non-missing value in `series`, and whether all classes are numbers."""
    missing_values = () if is_declared else _MISSING_LABELS
    class_by_value = build_category_mapping(series, missing_values, merge_variants=not is_declared)
    names = {name.lower() for name in class_by_value.values()} - {"na"}
    non_numeric_names = {name for name in names if _parse_number(name) is None}
    if is_declared:
        return class_by_value, not non_numeric_names

    has_units_row = non_numeric_names == {"-"} and len(names) > 2 and (series == "-").sum() == 1
    is_numeric = has_units_row or not non_numeric_names
    if is_numeric or names <= _BOOLEAN_LABELS:  # NA can be a class only among names, as for North America
        class_by_value = {value: name for value, name in class_by_value.items() if name.lower() not in ("na", "-")}
    if is_numeric:  # 1.0 is 1; but 038 is not 38, nor is 250.10 250.1
        most_frequent_by_key: dict[str, str] = {}
        for value, name in class_by_value.items():
            normalized = _normalize_numeric_class(name)
            class_by_value[value] = most_frequent_by_key.setdefault(normalized.removeprefix("+"), normalized)
    return class_by_value, is_numeric


def _reorder_categories(column: CategoricalColumn, order: Sequence[str]) -> CategoricalColumn:
    """Return `column` with the categories in `order` first, followed by any others."""
    categories = tuple(dict.fromkeys([*order, *column.categories]))
    new_codes = np.array([*map(categories.index, column.categories), -1], np.int32)
    return CategoricalColumn(column.name, categories, new_codes[column.codes])


def _normalize_numeric_class(name: str) -> str:
    """Return the number `name` with a decimal point, and without a zero fraction. Leading zeros are retained."""
    if name.lstrip("+-").isdigit():
        return name
    number = _parse_number(name)
    if number is not None and number.is_integer():
        return format_value(number)
    return name.replace(",", ".")


def _parse_number(text: str) -> float | None:
    try:
        return float(text.replace(",", ".").replace("−", "-"))
    except ValueError:
        return None


def _count_values(column: CategoricalColumn) -> tuple[list[float], Array]:
    """Return the numeric value and the row count of each category of `column`."""
    values = [_parse_number(category) or 0 for category in column.categories]
    return values, np.bincount(column.codes[column.codes >= 0], minlength=len(values))


def _check_class_count(column: CategoricalColumn, is_numeric: bool) -> None:
    """Raise InvalidLabelColumnError if `column` has no category, or too many for its categories to be classes."""
    class_count = len(column.categories)
    row_count = len(column.codes)
    if not class_count:
        raise InvalidLabelColumnError(f"no row has a class in '{column.name}'; choose the class column", "data.label")
    has_fractions = is_numeric and any((_parse_number(name) or 0) % 1 for name in column.categories)
    max_class_count = _MAX_FRACTIONAL_CLASSES if has_fractions else max(_MAX_ORDINAL_CLASSES, row_count // 3)
    if class_count > max_class_count:
        content = "a quantity, which calls for regression" if is_numeric else "names or text"
        hint = f"{_format_binning_hint(column)}, or " if is_numeric else ""
        raise InvalidLabelColumnError(
            f"'{column.name}' has {class_count:,} different values in {row_count:,} rows, so it holds {content}, "
            f"not classes; {hint}choose the class column",
            "data.label",
        )
    CLASS_LIMIT.enforce(class_count, f"'{column.name}' has", "data.label")


def _is_regression_target(column: CategoricalColumn) -> bool:
    """Return whether the numeric categories of `column` are measurements rather than class codes."""
    values, row_counts = _count_values(column)
    if len(values) <= _MAX_ORDINAL_CLASSES or is_code_name(column.name) or not np.isfinite(values).all():
        return False
    if is_measurement_name(column.name):
        return True
    density = len(values) / (max(values) - min(values) + 1)
    if density == 1 and min(values) in (0, 1):  # class indices, as a label encoder assigns them
        return False
    rare_fraction = np.mean(row_counts <= _MAX_RARE_COUNT)
    return bool(density >= 0.5 or rare_fraction >= 0.2)


def _format_binning_hint(column: CategoricalColumn) -> str:
    """Return advice on binning the numeric `column` into two classes at its median."""
    values, row_counts = _count_values(column)
    median = np.median(np.repeat(values, row_counts))
    return f"to cut it into classes, replace it with a column such as {column.name} > {median:g} (its median)"


def split_tags(series: pl.Series, separator_option: str) -> pl.Series | None:
    """Return a list of tags for each string in `series`, or None if it holds single classes.

    `separator_option` is the value of `data.label_separator`.
    """
    distinct_values = series.drop_nulls().unique()
    has_list_literals = _has_list_literals(distinct_values)
    if separator_option == "auto":
        candidates = ";|" if has_list_literals else ";|,#"
        default = "," if has_list_literals else "none"
        separator_option = next((char for char in candidates if _is_tag_separator(distinct_values, char)), default)
    if separator_option == "none":
        return None
    if has_list_literals:
        series = series.str.strip_chars("[]")
    tag_lists = series.fill_null("").str.split(DELIMITERS.get(separator_option, separator_option))
    tag = pl.element().str.strip_chars(" '\"" if has_list_literals else None)
    return tag_lists.list.eval(tag.filter(tag != "")).list.unique(maintain_order=True)


def merge_tag_spellings(tag_lists: pl.Series) -> pl.Series:
    """Return `tag_lists` with the variants of each tag in its most frequent spelling, as for single classes."""
    spellings = build_category_mapping(tag_lists.explode(), (), merge_variants=True)
    replacements = {tag: spelling for tag, spelling in spellings.items() if tag != spelling}
    if not replacements:
        return tag_lists
    return tag_lists.list.eval(pl.element().replace(replacements)).list.unique(maintain_order=True)


def _has_list_literals(distinct_values: pl.Series) -> bool:
    """Return whether `distinct_values` are lists such as `["a", "b"]`, among which a single tag may lack brackets."""
    is_bracketed = distinct_values.str.contains(r"^\[.*\]$")
    literals = distinct_values.filter(is_bracketed)
    if literals.is_empty():
        return False
    if is_bracketed.all():
        return not literals.str.contains(r"^\[[\d. -]+,[\d. -]+\]$").all()  # intervals are classes
    if literals.str.contains(r"""^\[\s*(['"].*['"])?\s*\]$""").all():
        return True
    items = literals.str.strip_chars("[]").str.split(",").explode().str.strip_chars()
    return bool(items.is_in(distinct_values.implode()).sum() >= 0.6 * len(items))


def _is_tag_separator(distinct_values: pl.Series, separator: str) -> bool:
    """Return whether the tokens between `separator` also occur as entire `distinct_values`, or at varying positions."""
    joined_values = distinct_values.filter(distinct_values.str.contains(separator, literal=True))
    if joined_values.is_empty() or joined_values.str.len_chars().to_numpy().mean() > _MAX_MEAN_TAG_LIST_LENGTH:
        return False
    if separator == "," and are_numeric(joined_values).all():
        return False
    if separator == "#" and joined_values.str.contains(r"(^|\s)#|#(\s|$)").any():  # as in C# or item #1
        return False
    token_lists = joined_values.str.split(separator).list.eval(pl.element().str.strip_chars())
    tokens = token_lists.explode()
    min_standalone_fraction = 0.6 if separator == "," else 0.3
    if tokens.is_in(distinct_values.str.strip_chars().implode()).sum() >= min_standalone_fraction * len(tokens):
        return True
    has_repeated_tokens = (token_lists.list.n_unique() != token_lists.list.len()).any()  # as in the genotype 0|0
    if separator == "," or has_repeated_tokens:
        return False
    # A tag may be at any position, but a level of a hierarchy such as `sport|tennis` has a fixed one.
    first_tokens = token_lists.list.first()
    later_tokens = token_lists.list.slice(1).explode()
    return bool(first_tokens.is_in(later_tokens.implode()).sum() >= 0.3 * len(first_tokens))


def read_indicator_columns(frame: pl.DataFrame) -> Labels:
    """Return multilabel labels in which each binary column of `frame` is a tag."""
    tag_masks = []
    for series in frame:
        values = cast_to_string(series).str.strip_chars().str.to_lowercase().str.strip_suffix(".0").fill_null("")
        invalid_values = values.filter(~values.is_in([*_TRUE_INDICATORS, *_FALSE_INDICATORS]))
        if len(invalid_values):
            problem = f"'{series.name}' has '{invalid_values[0]}'"
            raise InputError(f"each of several class columns holds 0 or 1, but {problem}", "data.label")
        tag_masks.append(values.is_in(_TRUE_INDICATORS).to_numpy())
    return Labels(join_names(frame.columns), tuple(frame.columns), to_csr(np.column_stack(tag_masks)))
