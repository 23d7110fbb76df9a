"""Normalization of the spelling variants of categories and booleans."""

import re
import unicodedata
from collections.abc import Callable, Collection, Hashable, Sequence
from decimal import Decimal

import polars as pl

from workbench.datasets.schema.raw_table import normalize_whitespace

_BOOLEAN_PAIRS = (("false", "true"), ("f", "t"), ("no", "yes"), ("n", "y"), ("0", "1"), ("0.0", "1.0"))
BOOLEAN_VALUES = {spelling: value for pair in _BOOLEAN_PAIRS for value, spelling in enumerate(pair)}
_SHORT_ANSWERS = {"y", "n", "t", "f", "m", "no", "yes"}
_NUMERIC_CODE = re.compile(r"[+-]?[0-9]+(\.[0-9]*)?(e[+-]?[0-9]{1,2})?")


def build_category_mapping(series: pl.Series, missing_values: Collection[str], merge_variants: bool) -> dict[str, str]:
    """Return the category of each distinct string in `series` except `missing_values`, most frequent first.

    With `merge_variants`, strings that differ only in Unicode form, case or a final period share the most frequent
    spelling. Case still distinguishes short codes and genotypes, such as `Aa` and `aa`.
    """
    value_counts = series.alias("value").drop_nulls().value_counts().sort("count", "value", descending=[True, False])
    excluded = {"", *missing_values}
    count_by_value = {value: count for value, count in value_counts.rows() if value.strip().lower() not in excluded}
    names = {value: normalize_whitespace(value) for value in count_by_value}
    if not merge_variants:
        return names

    forms = {value: unicodedata.normalize("NFKC", name) for value, name in names.items()}
    has_only_answers = {form.casefold() for form in forms.values()} <= _SHORT_ANSWERS
    most_frequent_by_key: dict[str, str] = {}
    category_by_form: dict[str, str] = {}
    for value, count in count_by_value.items():
        key = _normalize_text(forms[value])
        most_frequent = most_frequent_by_key.setdefault(key, value)
        is_genotype = key[::2] == key[1::2]
        is_word = len(key) > 2 or has_only_answers or key == "no"
        is_rare = count < count_by_value[most_frequent] / 10
        is_variant = not is_genotype and (is_word or is_rare)
        category_by_form.setdefault(forms[value], names[most_frequent if is_variant else value])
    return {value: category_by_form[form] for value, form in forms.items()}


def match_categories(series: pl.Series, categories: Sequence[str]) -> pl.Series:
    """Return the strings in `series`, each replaced by the one element of `categories` that it denotes.

    Matching ignores case, zero padding (`7`, `007`, `7.0`) and the spelling of a boolean. A string that matches no
    category, or several, is only stripped. Blank strings and `?` become null.
    """
    key_functions: list[Callable[[str], Hashable]] = [str, _normalize_text, _normalize_code]
    if _are_boolean(categories) or _are_opposite_booleans(categories):
        key_functions.append(_get_boolean_value)
    lookups = [(get_key, _index_categories(categories, get_key)) for get_key in key_functions]

    def match_value(value: str) -> str | None:
        stripped = normalize_whitespace(value)
        if stripped in ("", "?"):
            return None
        matches = (category_by_key.get(get_key(stripped)) for get_key, category_by_key in lookups)
        return next(filter(None, matches), stripped)

    distinct_values = series.drop_nulls().unique()
    matched_values = pl.Series([match_value(value) for value in distinct_values], dtype=pl.String)
    if series.dtype == pl.String and matched_values.equals(distinct_values):
        return series
    return series.replace_strict(distinct_values, matched_values, default=None, return_dtype=pl.String)


def merge_boolean_spellings(category_mapping: dict[str, str]) -> dict[str, str]:
    """Return a result of `build_category_mapping` with one category for true and one for false.

    The mapping of a column that is not boolean is returned unchanged.
    """
    if not _are_boolean(list(category_mapping.values())):
        return category_mapping
    category_by_boolean: dict[int | None, str] = {}
    return {
        value: category_by_boolean.setdefault(_get_boolean_value(category), category)
        for value, category in category_mapping.items()
    }


def _are_boolean(categories: Sequence[str]) -> bool:
    """Return whether `categories` are spellings of booleans. F and Y alone are not, since neither has its opposite."""
    spellings = set(map(_normalize_text, categories))
    if not spellings <= BOOLEAN_VALUES.keys():
        return False
    paired_spellings = {spelling for pair in _BOOLEAN_PAIRS if spellings.issuperset(pair) for spelling in pair}
    return all(spelling in paired_spellings or len(spelling) > 1 for spelling in spellings)


def _are_opposite_booleans(categories: Sequence[str]) -> bool:
    """Return whether `categories` are false and true in different styles, such as `0` and `True` after merging."""
    are_letters = all(len(category) == 1 and category.isalpha() for category in categories)
    return len(categories) == 2 and set(map(_get_boolean_value, categories)) == {0, 1} and not are_letters


def _index_categories(categories: Sequence[str], get_key: Callable[[str], Hashable]) -> dict[Hashable, str | None]:
    """Return the category for each key, or None for a key that several `categories` share."""
    category_by_key: dict[Hashable, str | None] = {}
    for category in categories:
        key = get_key(category)
        category_by_key[key] = None if key in category_by_key else category
    return category_by_key


def _normalize_text(text: str) -> str:
    folded = unicodedata.normalize("NFKC", text).casefold()
    return folded.removesuffix(".")  # UCI's test files end each line with a period


def _normalize_code(text: str) -> Decimal | str:
    normalized = _normalize_text(text)
    return Decimal(normalized) if _NUMERIC_CODE.fullmatch(normalized) else normalized


def _get_boolean_value(text: str) -> int | None:
    return BOOLEAN_VALUES.get(_normalize_text(text))
