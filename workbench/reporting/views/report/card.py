"""The report card."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import ClassVar

import numpy as np
import polars as pl

from workbench.core.display import Axis, Block, Chart, Note, Page, Series, Table, ViewLink
from workbench.core.metric import METRICS
from workbench.core.task_type import TaskType
from workbench.experiments.results.baselines import compute_baseline
from workbench.experiments.results.confidence_intervals import Estimate, estimate_metric
from workbench.experiments.results.cv_results import CrossValidationResult, group_by_config
from workbench.experiments.results.run import Run
from workbench.metrics.classification import compute_roc_curves
from workbench.reporting.formatting import format_percentage, format_rounded_metric, truncate_text
from workbench.reporting.views.base import RunView
from workbench.reporting.views.errors.confusion import build_confusion_blocks
from workbench.reporting.views.expectations import summarize_run_checks
from workbench.reporting.views.metrics.roc import average_class_curves
from workbench.reporting.views.metrics_table import build_pooled_metric_notes
from workbench.reporting.views.pages import get_fit_numbers
from workbench.reporting.views.report.corrections import build_correction_blocks
from workbench.reporting.views.report.decision_rule import describe_decision_rule, get_rule_metrics
from workbench.reporting.views.report.descriptions import (
    build_next_step_note,
    describe_audit_and_reuse,
    describe_evaluation,
    describe_model,
    describe_precautions,
    describe_target,
    get_metric_label,
)
from workbench.reporting.views.report.latest_period import describe_period, select_latest_period
from workbench.reporting.views.report.top_features import build_top_feature_tables
from workbench.reporting.views.selection_bias import describe_best_config, find_best_configs

_MAX_ROC_CLASSES = 20  # with more classes, the curves are slow to compute and their mean is uninformative
_MAX_BASELINE_LABEL_WIDTH = 28  # keeps the baseline's value visible in 80 columns
_SCHEMA = {"measure": str, "value": float, "low": float, "high": float, "baseline": float}


@dataclass(frozen=True, kw_only=True)
class ReportCardView(RunView):
    """The main metrics with confidence intervals, beside a constant baseline; Enter opens a line."""

    name: ClassVar[str] = "report"
    title: ClassVar[str] = "Report"
    synonyms: ClassVar[tuple[str, ...]] = ("report card", "baseline", "accuracy", "sensitivity", "evaluation")
    section: ClassVar[str] = "Report"
    order: ClassVar[int] = 6
    table_names: ClassVar[tuple[str, ...]] = ("report", "gain")

    def is_default(self, run: Run) -> bool:
        return not run.swept_keys

    def build_pages(self, run: Run) -> list[Page]:
        return [
            Page(
                f"Predicting {describe_target(cv_result)}",
                partial(_build_blocks, run, cv_result),
                get_fit_numbers(cv_result.fits),
            )
            for cv_result in group_by_config(run.finished)
        ]


def _build_blocks(run: Run, cv_result: CrossValidationResult) -> list[Block]:
    estimates = {metric: estimate_metric(cv_result, metric) for metric in _select_metrics(cv_result)}
    blocks: list[Block] = [
        Note(f"{describe_model(cv_result)}; {describe_evaluation(cv_result)}.", "hint"),
        *_build_roc_charts(cv_result),
        _build_metrics_table(cv_result, estimates),
    ]
    if rule_text := describe_decision_rule(cv_result):
        blocks.append(Note(rule_text))
    sentences = list(_interpret_metrics(cv_result, estimates))
    sentences += [
        describe_best_config(best)
        for best in find_best_configs(run)
        if best.best_result.first_fit is cv_result.first_fit
    ]
    if sentences:
        blocks.append(Note(" ".join(sentences)))
    blocks += build_correction_blocks(run, cv_result)
    if cv_result.first_fit.evaluation.target.task_type is not TaskType.MULTILABEL:
        blocks.append(_build_confusion_table(run, cv_result))
    hints = [*describe_precautions(run), summarize_run_checks(run), describe_audit_and_reuse(run, cv_result)]
    return [
        *blocks,
        *_build_latest_period_notes(run, cv_result),
        *build_top_feature_tables(run, cv_result.first_fit),
        *(Note(hint, "hint") for hint in hints if hint),
        *build_pooled_metric_notes([cv_result], [*estimates, "precision"]),
        build_next_step_note(run, cv_result),
    ]


def _select_metrics(cv_result: CrossValidationResult) -> list[str]:
    """Return the names of the card's metrics, starting with the experiment's scoring metric."""
    scoring = cv_result.first_fit.scoring
    match cv_result.first_fit.evaluation.target.task_type:
        case TaskType.MULTILABEL:
            names = ["macro_f1" if scoring == "f1" else scoring, "macro_f1", "micro_f1", "exact_match"]
        case TaskType.BINARY:
            names = [scoring, "auc", "accuracy", "f1"]
        case TaskType.MULTICLASS:
            names = [scoring, "accuracy", "f1"]
    return list(dict.fromkeys([*names, *get_rule_metrics(cv_result)]))


def _build_metrics_table(cv_result: CrossValidationResult, estimates: Mapping[str, Estimate]) -> Table:
    rows = []
    layout_rows = []
    for metric, metric_estimate in estimates.items():
        baseline, baseline_label = compute_baseline(cv_result, metric)
        rows.append((metric, metric_estimate.value, *(metric_estimate.interval or (None, None)), baseline))
        baseline_label = truncate_text(baseline_label, _MAX_BASELINE_LABEL_WIDTH)
        layout_rows.append((
            get_metric_label(metric, cv_result.first_fit),
            format_rounded_metric(metric, metric_estimate.value),
            _format_interval(metric, metric_estimate.interval),
            "" if baseline is None else f"{baseline_label} {format_rounded_metric(metric, baseline)}",
        ))  # fmt: skip
    frame = pl.DataFrame(rows, _SCHEMA, orient="row").with_columns(
        fit=cv_result.first_fit.number,
        predicts=pl.lit(describe_target(cv_result)),
        model=pl.lit(describe_model(cv_result)),
        split=pl.lit(describe_evaluation(cv_result)),
    )
    if rule_text := describe_decision_rule(cv_result):
        frame = frame.with_columns(decision_rule=pl.lit(rule_text))
    period = select_latest_period(cv_result)
    if period:
        frame = frame.with_columns(
            latest=pl.Series([period.compute_score(metric) for metric in estimates], dtype=pl.Float64)
        )
    layout = pl.DataFrame(layout_rows, [" ", "  ", "95% interval", "baseline"], orient="row")
    if not any(layout["95% interval"]):
        layout = layout.drop("95% interval")
    link = ViewLink("intervals" if cv_result.first_fit.split.is_out_of_sample else "metrics")
    return Table("report", frame, layout=layout, is_row_aligned=True, open_cell=lambda *_: link)


def _format_interval(metric: str, interval: tuple[float, float] | None) -> str:
    """Return both bounds of `interval` with the same precision, or an empty string for None."""
    if interval is None:
        return ""
    extra_digit = 0.99 < interval[0] < 1
    return " to ".join(format_rounded_metric(metric, bound, extra_digit).removesuffix("%") for bound in interval)


def _build_latest_period_notes(run: Run, cv_result: CrossValidationResult) -> list[Note]:
    """Return a note with the card's metrics on the last test set, if `cv_result` tested several periods."""
    period = select_latest_period(cv_result)
    if period is None:
        return []
    scores = []
    for metric in _select_metrics(cv_result):
        label = get_metric_label(metric, cv_result.first_fit)
        score = f"{label} {format_rounded_metric(metric, period.compute_score(metric))}"
        if METRICS[metric].is_percentage:
            baseline, baseline_label = compute_baseline(period, metric)
            score += f" ({baseline_label} {format_rounded_metric(metric, baseline)})"
        scores.append(score)
    return [Note(f"Latest period ({describe_period(run, period)}): {', '.join(scores)}.")]


def _interpret_metrics(cv_result: CrossValidationResult, estimates: Mapping[str, Estimate]) -> Iterator[str]:
    """Yield a caveat on the first of `estimates` if one applies, then the positive class's recall and precision."""
    metric, main_estimate = next(iter(estimates.items()))
    baseline, _ = compute_baseline(cv_result, metric)
    if not cv_result.first_fit.split.is_out_of_sample:
        yield "These are training scores, so expect lower ones on new rows."
    elif main_estimate.interval and baseline is not None:
        sign = METRICS[metric].sign
        if min(sign * bound for bound in main_estimate.interval) <= sign * baseline:
            yield "It is not significantly better than the baseline."
    positive = cv_result.first_fit.positive
    recall = cv_result.compute_score("recall") if positive and "recall" not in estimates else None
    if not positive or recall is None:
        return
    class_label = f"class {positive}" if positive.lstrip("+-").isdigit() else f"'{positive}'"
    precision = cv_result.compute_score("precision")
    if precision is None:
        yield f"It never predicts {class_label}."
    else:
        rates = f"recall (sensitivity) {format_percentage(recall)}, precision {format_percentage(precision)}"
        yield f"For {class_label}: {rates}."


def _build_confusion_table(run: Run, cv_result: CrossValidationResult) -> Table:
    """Return the confusion matrix of `cv_result`, or its most frequent errors if there are many classes."""
    table = next(block for block in build_confusion_blocks(run, cv_result.fits) if isinstance(block, Table))
    return replace(table, name="")


def _build_roc_charts(cv_result: CrossValidationResult) -> list[Chart]:
    """Return the mean ROC curve of the first repeat as an inset chart, or nothing if it is undefined or too slow."""
    if len(cv_result.first_fit.evaluation.target.classes) > _MAX_ROC_CLASSES:
        return []
    curves = [compute_roc_curves(fit.evaluation) for fit in cv_result.first_repeat_fits]
    if not any(curves):
        return []
    diagonal = Series("", np.array([0, 1]), np.array([0, 1]), "dashed", color_index=8)
    series = [Series("", *average_class_curves(curves), "curve", color_index=0), diagonal]
    y_label = "true positive rate"
    if not cv_result.first_fit.positive:
        y_label += f", AUC {cv_result.compute_score('auc'):.3f}"
    return [
        Chart(series, Axis("false positive rate", limits=(0, 1)), Axis(y_label, limits=(0, 1)), None, is_inset=True)
    ]
