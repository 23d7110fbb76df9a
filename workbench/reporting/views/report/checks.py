"""The view of an experiment's checks."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

import polars as pl

from workbench.core.display import Block, Note, Page, Table
from workbench.core.display_names import describe_values
from workbench.core.expectations import Check
from workbench.core.options import format_value
from workbench.experiments.results.run import Run
from workbench.reporting.views.base import RunView
from workbench.reporting.views.expectations import (
    describe_first_failure,
    evaluate_checks,
    format_check_name,
    format_check_value,
    format_expected_value,
    get_check_stage,
    summarize_checks,
)


@dataclass(frozen=True, kw_only=True)
class ChecksView(RunView):
    """Expected against actual values, failures first and in pipeline order; start with the top one."""

    name: ClassVar[str] = "checks"
    title: ClassVar[str] = "Checks"
    synonyms: ClassVar[tuple[str, ...]] = ("expected values", "assertions", "grading")
    section: ClassVar[str] = "Report"
    order: ClassVar[int] = 8
    table_names: ClassVar[tuple[str, ...]] = ("checks",)

    def is_applicable(self, run: Run) -> bool:
        return bool(run.checks) and run.is_complete

    def build_pages(self, run: Run) -> list[Page]:
        return [Page(run.title, lambda: build_check_blocks(evaluate_checks(run)))]


def build_check_blocks(checks: Sequence[Check]) -> list[Block]:
    """Return a summary, the first failure and the table of `checks`, which are evaluated and in pipeline order."""
    notes = [Note(summarize_checks(checks))]
    first_failure = next((check for check in checks if check.result == "fail"), None)
    if first_failure:
        notes.append(Note(describe_first_failure(first_failure), "warning"))
        if first_failure.hint:
            notes.append(Note(f"Hint: {first_failure.hint}"))
    return [*notes, Table("checks", _build_frame(checks), layout=_build_layout(checks))]


def _build_frame(checks: Sequence[Check]) -> pl.DataFrame:
    has_string_values = any(isinstance(check.expected, str) for check in checks)

    def build_value_column(values: Sequence[float | str | None]) -> pl.Series:
        if has_string_values:
            return pl.Series([format_value(value) or None for value in values], dtype=pl.String)
        return pl.Series(values, dtype=pl.Float64)

    return pl.DataFrame({
        "check": [" ".join([check.column, *map(format_value, check.row.values())]) for check in checks],
        "where": [describe_values(check.where) for check in checks],
        "expected": build_value_column([check.expected for check in checks]),
        "within": [float(check.within) for check in checks],
        "got": build_value_column([None if check.not_run else check.actual for check in checks]),
        "result": [check.result for check in checks],
        "stage": [get_check_stage(check) for check in checks],
        "table": [check.table for check in checks],
        "reason": pl.Series([_get_reason(check) or None for check in checks], dtype=pl.String),
        "hint": pl.Series([check.hint or None for check in checks], dtype=pl.String),
    })  # fmt: skip


def _get_reason(check: Check) -> str:
    """Return why `check` failed or was skipped, or an empty string."""
    return check.details if check.result == "fail" else check.not_run


def _build_layout(checks: Sequence[Check]) -> pl.DataFrame:
    """Return the displayed rows: failures first, and skipped checks last, merged by stage, name and reason."""
    evaluated_checks = [check for check in checks if not check.not_run]
    rows = [
        (
            check.result,
            get_check_stage(check),
            format_check_name(check),
            format_expected_value(check),
            format_check_value(check.actual),
            describe_values(check.where),
        )
        for check in sorted(evaluated_checks, key=lambda check: check.result != "fail")
    ]
    skipped_checks = [check for check in checks if check.not_run]
    skipped_counts = Counter(
        (get_check_stage(check), format_check_name(check), check.not_run) for check in skipped_checks
    )
    for (stage, name, reason), count in skipped_counts.items():
        rows.append(("not run", stage, f"{name} ×{count}" if count > 1 else name, "", "", reason))
    last_heading = "where, or why not" if skipped_checks else "where"
    return pl.DataFrame(rows, ["result", "stage", "check", "expected", "got", last_heading], orient="row")
