"""The confidence interval view."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import ClassVar

import polars as pl

from workbench.core.display import Block, Note, Page, Table
from workbench.core.display_names import get_display_name
from workbench.experiments.results.confidence_intervals import Estimate, estimate_fit_metric, estimate_metric
from workbench.experiments.results.cv_results import CrossValidationResult, group_by_config
from workbench.experiments.results.description import describe_fits
from workbench.experiments.results.fit import FitResult
from workbench.experiments.results.run import Run
from workbench.reporting.views.base import RunView
from workbench.reporting.views.metrics_table import build_rejection_notes
from workbench.reporting.views.pages import build_config_labels

_METRIC_NAMES = ("auc", "accuracy")
_SCHEMA = {
    "fit": int,
    "setting": str,
    "metric": str,
    "value": float,
    "low": float,
    "high": float,
    "sd": float,
    "method": str,
}


@dataclass(frozen=True, kw_only=True)
class IntervalsView(RunView):
    """95% confidence intervals: DeLong for AUC, Wilson for accuracy, and corrected resampled t across folds."""

    name: ClassVar[str] = "intervals"
    title: ClassVar[str] = "Intervals"
    synonyms: ClassVar[tuple[str, ...]] = ("confidence interval", "uncertainty", "error bars")
    section: ClassVar[str] = "Scores"
    order: ClassVar[int] = 17
    table_names: ClassVar[tuple[str, ...]] = ("intervals",)

    def supports_fit(self, fit: FitResult) -> bool:
        return fit.split.is_out_of_sample

    def has_tab(self, run: Run) -> bool:
        return False

    def build_pages(self, run: Run) -> list[Page]:
        return [Page(describe_fits(run.finished), lambda: _build_blocks(group_by_config(self.select_fits(run))))]


def _build_blocks(cv_results: Sequence[CrossValidationResult]) -> list[Block]:
    rows = []
    for label, cv_result in zip(build_config_labels(cv_results), cv_results, strict=True):
        for fit_number, metric, result in _generate_estimates(cv_result):
            low, high = result.interval or (None, None)
            rows.append((fit_number, label, metric, result.value, low, high, result.std, result.method))
    frame = pl.DataFrame(rows, _SCHEMA, orient="row")
    layout = frame.with_columns(pl.col("metric").replace({name: get_display_name(name) for name in _METRIC_NAMES}))
    if len(cv_results) == 1:
        layout = layout.drop("setting")
    if not frame["sd"].count():
        layout = layout.drop("sd")
    blocks: list[Block] = [
        Table("intervals", frame, layout=layout, null_text="–", key_column_count=layout.columns.index("value"))
    ]
    if frame["low"].has_nulls():
        blocks.append(Note("An interval of AUC needs two test rows of each class, and an AUC below 1.", "hint"))
    return [*blocks, *build_rejection_notes([fit for cv_result in cv_results for fit in cv_result.fits])]


def _generate_estimates(cv_result: CrossValidationResult) -> Iterator[tuple[int | None, str, Estimate]]:
    """Yield `(fit number, metric, estimate)`: the pooled estimates first, with no fit number, then each fit's."""
    if cv_result.is_resampled:
        for metric in _METRIC_NAMES:
            pooled_estimate = estimate_metric(cv_result, metric)
            if pooled_estimate.interval:
                yield None, metric, pooled_estimate
    for fit in cv_result.fits:
        for metric in _METRIC_NAMES:
            yield fit.number, metric, estimate_fit_metric(fit, metric)
