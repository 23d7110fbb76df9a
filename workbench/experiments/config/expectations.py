"""Conversion between the `[[check]]` tables of an experiment file and `Check` objects."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from workbench.core.errors import InputError
from workbench.core.expectations import Check
from workbench.core.options import Value
from workbench.experiments.config.config import Config


def parse_checks(toml_table: Mapping[str, Any], configs: Sequence[Config]) -> Iterator[Check]:
    """Yield the checks in one `[[check]]` table.

    Each key that is not reserved names a column and its expected value. A list has one value per matching config.
    """
    expected_by_column = dict(toml_table)
    where = expected_by_column.pop("where")
    tolerance = expected_by_column.pop("within", 0)
    table_name = str(expected_by_column.pop("table", "metrics"))
    row_filter = expected_by_column.pop("row", {})
    hint = expected_by_column.pop("hint", "")
    skip_reason = str(expected_by_column.pop("not_run", ""))
    if table_name == "checks":
        raise InputError("the `table` of a check cannot be 'checks'")
    if not isinstance(row_filter, dict):
        raise InputError('the `row` of a check must be a TOML table, as in row = { class = "yes" }')
    if not isinstance(hint, str):
        raise InputError(f"the `hint` of a check must be a string, not {hint!r}")
    if not expected_by_column:
        raise InputError("a check needs an expected value, such as accuracy = 0.9 or n_rows = 100")

    template = Check(
        column="", expected=0, where=where, table=table_name, row=row_filter, hint=hint.strip(), not_run=skip_reason
    )
    matching_configs = filter_matching_configs(template, configs)
    if not (matching_configs or skip_reason):
        raise InputError(f"the `where` of the check of {', '.join(expected_by_column)} matches no config")
    for column, expected in expected_by_column.items():
        yield from _expand_check(replace(template, column=column), expected, tolerance, matching_configs)


def serialize_check(check: Check) -> dict[str, Any]:
    """Return the `[[check]]` table of `check`, without the keys that have their default."""
    toml_table: dict[str, Any] = {check.column: check.expected}
    if check.table != "metrics":
        toml_table["table"] = check.table
    optional_values = {
        "within": check.within,
        "hint": check.hint,
        "not_run": check.not_run,
        "where": check.where,
        "row": check.row,
    }
    return toml_table | {key: value for key, value in optional_values.items() if value}


def filter_matching_configs(check: Check, configs: Sequence[Config]) -> list[Config]:
    """Return the `configs` that match `check.where`."""
    return [config for config in configs if check.matches_config({**config.values, **config.swept_params})]


def _expand_check(template: Check, expected: Any, tolerance: Any, configs: Sequence[Config]) -> Iterator[Check]:
    """Yield one check for a scalar `expected`, or one for each of `configs` if it is a list."""
    config_filters: list[dict[str, Value]] = [{}]
    if isinstance(expected, list):
        config_filters = [
            {key: value for key, value in config.swept_params.items() if value is not None} for config in configs
        ]
    expected_values = expected if isinstance(expected, list) else [expected]
    tolerances = tolerance if isinstance(tolerance, list) else [tolerance] * len(config_filters)
    if not len(expected_values) == len(tolerances) == len(config_filters):
        raise InputError(f"the check of {template.column} needs one value for each of {len(configs)} configs")

    value_types = (int, float) if template.table == "metrics" else (int, float, str)
    has_valid_values = all(type(value) in value_types for value in expected_values)
    has_valid_tolerances = all(type(value) in (int, float) for value in tolerances)
    if not (has_valid_values and has_valid_tolerances):
        raise InputError(f"the check of {template.column} needs numbers for its expected value and `within`")
    for config_filter, expected_value, within in zip(config_filters, expected_values, tolerances, strict=True):
        yield replace(template, expected=expected_value, within=within, where={**template.where, **config_filter})
