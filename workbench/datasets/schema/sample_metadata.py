"""Parsing of the columns that give each row its group, fold and sample weight."""

from collections.abc import Collection, Mapping
from dataclasses import replace

import polars as pl

from workbench.core.arrays import Array
from workbench.core.columns import ROLE_KEYS, Role
from workbench.core.dataset import Dataset
from workbench.core.errors import InputError
from workbench.datasets.schema.column_parsing import read_categories, read_numbers
from workbench.datasets.schema.name_heuristics import get_subject_noun


def add_sample_metadata(
    dataset: Dataset,
    series_by_role: Mapping[Role, pl.Series],
    date_columns: Collection[str],
    decimal_separator: str,
    row_indices: Array,
) -> Dataset:
    """Return `dataset` with the groups, folds and sample weights in `series_by_role`.

    `row_indices` locate the rows in their file, for messages.
    """

    def check_rows(role: Role, is_invalid: Array, problem: str) -> None:
        invalid_indices = row_indices[is_invalid]
        if len(invalid_indices):
            count_suffix = f" (and {len(invalid_indices) - 1:,} more)" if len(invalid_indices) > 1 else ""
            location = f"row {invalid_indices[0] + 1:,}{count_suffix}"
            raise InputError(f"{location} {problem} in '{series_by_role[role].name}'", ROLE_KEYS[role])

    def parse_floats(series: pl.Series) -> Array:
        return read_numbers(series, decimal_separator, row_indices, coerce_errors=True).to_numpy()

    if Role.GROUP in series_by_role:
        series = series_by_role[Role.GROUP]
        default_unit = "event" if series.name in date_columns else "group"
        group_unit = get_subject_noun(series.name) or default_unit
        dataset = replace(dataset, groups=read_categories(series), group_unit=group_unit)
    if Role.FOLD in series_by_role:
        folds = read_categories(series_by_role[Role.FOLD])
        check_rows(Role.FOLD, folds.codes < 0, "has no fold")
        dataset = replace(dataset, folds=folds)
    if Role.WEIGHT in series_by_role:
        sample_weight = parse_floats(series_by_role[Role.WEIGHT])
        check_rows(Role.WEIGHT, ~(sample_weight >= 0), "has no weight of 0 or more")
        zero_count = (sample_weight == 0).sum()
        notes = (f"Rows of weight 0 are left out: {zero_count:,}.",) if zero_count else ()
        dataset = replace(dataset, sample_weight=sample_weight, notes=notes)
    return dataset
