"""Evaluation of an experiment's checks against the tables of its run, and the messages that report them."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cache
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
import polars as pl

from workbench.core.display_names import describe_values, get_display_name
from workbench.core.errors import InputError, format_suggestion
from workbench.core.expectations import (
    DATA_STAGE_COLUMNS,
    FEATURE_STAGE_COLUMNS,
    MODEL_STAGE_COLUMNS,
    ROW_COUNT_COLUMN,
    Check,
)
from workbench.core.metric import METRICS, MetricInput
from workbench.core.options import format_value
from workbench.experiments.results.cv_results import group_by_config
from workbench.experiments.results.dataset_summary import DatasetSummary
from workbench.experiments.results.fit import FitResult
from workbench.experiments.results.run import Run
from workbench.reporting.views import get_view_registry
from workbench.reporting.views.base import View
from workbench.reporting.views.metrics_table import build_metrics_frame
from workbench.reporting.views.registry import build_table_or_empty

_STAGES = ("data", "dictionary", "features", "model", "scores")
_STAGE_BY_METRICS_COLUMN = (
    dict.fromkeys(DATA_STAGE_COLUMNS, "data")
    | dict.fromkeys(FEATURE_STAGE_COLUMNS, "features")
    | dict.fromkeys(MODEL_STAGE_COLUMNS, "model")
)
_STAGE_BY_TABLE = {"zipf": "dictionary", "dictionary": "dictionary", "vectors": "features"}
_COUNT_COLUMNS = (*DATA_STAGE_COLUMNS, "n_features", ROW_COUNT_COLUMN)
_RANKING_METRICS = frozenset(name for name, metric in METRICS.items() if metric.input is MetricInput.RANKING)
_MAX_LISTED_REASONS = 2

_evaluated_checks_by_run: WeakKeyDictionary[Run, list[Check]] = WeakKeyDictionary()


def summarize_run_checks(run: Run) -> str:
    """Return a one-line summary of the checks of `run`, or "" if it has none or is still running."""
    if not run.checks or run.status == "running":
        return ""
    if not run.is_complete:
        return "No check was run, since the run did not finish."
    return summarize_checks(evaluate_checks(run))


def describe_check_failures(run: Run) -> list[str]:
    """Return one message if `run` is complete and a check has failed, and otherwise an empty list."""
    if not run.is_complete:
        return []
    failed_checks = [check for check in evaluate_checks(run) if check.result == "fail"]
    if not failed_checks:
        return []
    return [f"{len(failed_checks)} of {len(run.checks)} checks failed. {describe_first_failure(failed_checks[0])}"]


def evaluate_checks(run: Run) -> list[Check]:
    """Return the checks of `run` with their actual values, in pipeline order. The result is cached."""
    if not run.checks:
        return []
    if run not in _evaluated_checks_by_run:
        _evaluated_checks_by_run[run] = sort_by_stage(_measure_run_checks(run))
    return _evaluated_checks_by_run[run]


def _measure_run_checks(run: Run) -> Iterator[Check]:
    """Yield each check of `run` with its actual value. Dataset checks have had theirs since the run started."""
    metrics_frame = build_metrics_frame(run)
    row_index_by_fit = {fit: index for index, fit in enumerate(run.fits)}
    results = group_by_config(run.fits)

    @cache
    def build_table(fits: tuple[FitResult, ...], table_name: str) -> pl.DataFrame:
        if table_name == "metrics":
            return metrics_frame[[row_index_by_fit[fit] for fit in fits]]
        return build_table_or_empty(replace(run, fits=fits), table_name)

    for check in run.checks:
        if check.not_run or is_dataset_check(check):
            yield check
            continue
        # Imported predictions have one config and do not record its model, so they match every check.
        matching_results = [
            result
            for result in results
            if run.kind == "imported" or check.matches_config({**result.first_fit.params, **result.swept_params})
        ]
        yield measure_check(check, [build_table(tuple(result.fits), check.table) for result in matching_results])


def measure_check(check: Check, tables: Sequence[pl.DataFrame]) -> Check:
    """Measure `check` on each of `tables`, one per config, and return the result with the largest error."""
    measured_checks = (_read_actual_value(check, table) for table in tables)
    return max(measured_checks, key=lambda measured_check: measured_check.absolute_error, default=check)


def _read_actual_value(check: Check, table: pl.DataFrame) -> Check:
    """Return `check` with its `actual` value in `table`, or with `details` that explain why there is none."""
    if not table.width:
        return replace(check, details=f"the table {check.table} does not apply here")
    for name in (*check.row, check.column):
        if name not in (*table.columns, ROW_COUNT_COLUMN):
            suggestion = format_suggestion(name, table.columns).rstrip("?")
            return replace(check, details=f"there is no column '{name}'; {suggestion}")
    for name, required_value in check.row.items():
        series = table[name]
        if series.dtype != pl.String:
            series = pl.Series(map(format_value, series), dtype=pl.String)
        table = table.filter(series.fill_null("") == format_value(required_value))
    if check.column == ROW_COUNT_COLUMN:
        return replace(check, actual=len(table))
    if table.is_empty():
        return replace(check, details="there is no such row")
    if isinstance(check.expected, str):
        mismatches = (text for text in map(format_value, table[check.column]) if text != check.expected)
        return replace(check, actual=next(mismatches, check.expected))
    mean: Any = table[check.column].cast(pl.Float64, strict=False).mean()
    return replace(check, actual=None if mean is None else float(mean))


def restrict_check_to_imported(check: Check, run: Run) -> Check:
    """Return `check`, marked as not run unless the imported predictions in `run` can evaluate it."""
    if check.not_run or (check.table, check.column) == ("metrics", "n_test"):
        return check
    if get_check_stage(check) != "scores":
        return replace(check, not_run="predictions show only the scores")
    if check.column in _RANKING_METRICS and has_only_labels(run):
        return replace(check, not_run="the predictions have no scores")
    if evaluate_checks(replace(run, checks=(check,)))[0].actual is None:
        return replace(check, not_run="it is undefined for these predictions")
    return check


def has_only_labels(run: Run) -> bool:
    """Return whether the imported predictions in `run` are class labels without scores."""
    return all(len(np.unique(fit.evaluation.scores)) <= 2 for fit in run.fits)


def find_view_for_table(table_name: str) -> type[View[Any]]:
    """Return the view class that builds `table_name`. Raise InputError if there is none."""
    view_by_table = {name: view_class for view_class in get_view_registry().values() for name in view_class.table_names}
    if table_name not in view_by_table:
        raise InputError(f"there is no table '{table_name}'; {format_suggestion(table_name, view_by_table)}")
    return view_by_table[table_name]


def is_dataset_check(check: Check) -> bool:
    """Return whether `check` reads a table of the dataset rather than of the run."""
    return any(view_class.source_type is DatasetSummary for view_class in _find_view_classes(check))


def get_check_stage(check: Check) -> str:
    """Return the pipeline stage that `check` tests: data, dictionary, features, model or scores."""
    if check.table == "metrics":
        return _STAGE_BY_METRICS_COLUMN.get(check.column, "scores")
    if check.table in _STAGE_BY_TABLE or is_dataset_check(check):
        return _STAGE_BY_TABLE.get(check.table, "data")
    is_model_table = any(view_class.section == "Model" for view_class in _find_view_classes(check))
    return "model" if is_model_table else "scores"


def _find_view_classes(check: Check) -> list[type[View[Any]]]:
    return [view_class for view_class in get_view_registry().values() if check.table in view_class.table_names]


def sort_by_stage(checks: Iterable[Check]) -> list[Check]:
    """Sort `checks` by pipeline stage, and within a stage by the order of the metrics columns."""
    columns = list(_STAGE_BY_METRICS_COLUMN)

    def get_sort_key(check: Check) -> tuple[int, int]:
        has_order = check.table == "metrics" and check.column in columns
        column_index = columns.index(check.column) if has_order else len(columns)
        return _STAGES.index(get_check_stage(check)), column_index

    return sorted(checks, key=get_sort_key)


def summarize_checks(checks: Sequence[Check]) -> str:
    """Return a sentence that counts the evaluated `checks` that pass, fail and were not run."""
    total_count = len(checks)
    passed_count = sum(check.result == "pass" for check in checks)
    failed_checks = [check for check in checks if check.result == "fail"]
    skipped_checks = [check for check in checks if check.result == "not run"]
    if passed_count == total_count:
        return f"All {total_count} checks pass." if total_count > 1 else "The one check passes."

    reasons = dict.fromkeys(check.not_run for check in skipped_checks)
    reason = "for several reasons" if len(reasons) > _MAX_LISTED_REASONS else f"since {' and '.join(reasons)}"
    if len(skipped_checks) == total_count:
        subject = f"None of the {total_count} checks" if total_count > 1 else "No check"
        return f"{subject} was run, {reason}."

    clauses = [f"{passed_count} of {total_count} checks {'passes' if passed_count == 1 else 'pass'}"]
    if failed_checks:
        verb = "fails," if len(failed_checks) == 1 else "fail, first"
        clauses.append(f"{len(failed_checks)} {verb} in the {get_check_stage(failed_checks[0])}")
    if skipped_checks:
        verb = "was" if len(skipped_checks) == 1 else "were"
        clauses.append(f"{len(skipped_checks)} {verb} not run, {reason}")
    return "; ".join(clauses) + "."


def describe_first_failure(check: Check) -> str:
    """Return a sentence with the stage, the actual value and the expected value of the failed `check`."""
    name = format_check_name(check)
    actual = format_check_value(check.actual)
    is_count = check.column.endswith("that_differ") or (check.column in _COUNT_COLUMNS and not check.row)
    text = f"{actual} {name}" if is_count and check.actual is not None else f"{name} is {actual}"
    text += f", not {format_expected_value(check)}"
    if check.where:
        text += f" ({describe_values(check.where)})"
    if check.details:
        text += f"; {check.details}"
    return f"The first stage that differs is the {get_check_stage(check)}: {text}."


def format_check_name(check: Check) -> str:
    name = get_display_name(check.column)
    if check.column == ROW_COUNT_COLUMN:
        name = "stems" if check.table == "dictionary" else f"rows of {get_display_name(check.table)}"
    if check.row:
        name += f" ({', '.join(map(format_value, check.row.values()))})"
    return name


def format_expected_value(check: Check) -> str:
    tolerance = f" ± {format_check_value(check.within)}" if check.within else ""
    return format_check_value(check.expected) + tolerance


def format_check_value(value: float | str | None) -> str:
    if value is None:
        return "undefined"
    if isinstance(value, str):
        return f"'{value}'"
    return f"{value:,.0f}" if float(value).is_integer() else f"{value:,.7g}"
