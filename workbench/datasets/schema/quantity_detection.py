"""Detection of numeric columns that are written with a unit, a limit, brackets or as clock times."""

from dataclasses import dataclass

import polars as pl

from workbench.datasets.schema.decimal_inference import detect_decimal_separator
from workbench.datasets.schema.name_heuristics import is_code_name, is_id_name
from workbench.datasets.schema.number_parsing import fit_number_parser, parse_numbers
from workbench.datasets.schema.number_syntax import are_numeric, split_quantities
from workbench.datasets.schema.units import DURATION_UNIT, is_known_unit

_MAX_CATEGORIES = 10  # a column with so few values, such as 3G and 4G, is categorical unless its unit is known
_MAX_MIXED_UNITS = 8


@dataclass(frozen=True, eq=False)
class QuantitySample:
    """The result of parsing a sample of a column."""

    unreadable_values: pl.Series
    mixed_units: tuple[str, ...]  # if the unreadable cells are numbers in units that cannot be converted


def detect_quantities(sample: pl.Series) -> QuantitySample | None:
    """Parse the non-missing `sample`. Return None if it holds plain numbers, codes or words."""
    if is_id_name(sample.name) or is_code_name(sample.name):
        return None
    if sample.str.contains(r"^[^0-9]{0,8}[0-9]").sum() <= len(sample) / 2:
        return None
    if not sample.str.contains(r"[^0-9.,-]|[.,][0-9]*--?$").any():
        return None
    parser = fit_number_parser(sample, detect_decimal_separator([sample]) or ".")
    if parser.unit != DURATION_UNIT and sample.str.contains(r"^0[0-9]").any():
        return None
    if sample.n_unique() <= _MAX_CATEGORIES and not is_known_unit(parser.unit or ""):
        return None
    unreadable_values = sample.gather(parse_numbers(sample, parser, is_training=True).unreadable_indices)
    mixed_units = _find_mixed_units(sample, unreadable_values)
    if mixed_units:
        return QuantitySample(unreadable_values, mixed_units)
    readable_count = len(sample) - len(unreadable_values)
    if readable_count <= max(len(sample) / 2, are_numeric(sample).sum()):
        return None
    return QuantitySample(unreadable_values, ())


def _find_mixed_units(sample: pl.Series, unreadable_values: pl.Series) -> tuple[str, ...]:
    """Return the units of `sample`, if they are why most of its `unreadable_values` cannot be parsed."""
    if (
        split_quantities(unreadable_values)["unit"].count() <= len(unreadable_values) / 2
        or sample.n_unique() <= _MAX_CATEGORIES
    ):
        return ()
    units = split_quantities(sample)["unit"]
    distinct_units = units.drop_nulls().unique().sort().to_list()
    has_code_letters = any(len(unit) == 1 and unit.isalpha() and not is_known_unit(unit) for unit in distinct_units)
    if has_code_letters or not any(map(is_known_unit, distinct_units)) or units.count() < 0.8 * len(sample):
        return ()
    return tuple(unit or "none" for unit in distinct_units) if 1 < len(distinct_units) <= _MAX_MIXED_UNITS else ()
