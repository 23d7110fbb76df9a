"""The view of one-vs-rest metrics for a sweep over the positive class."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import ClassVar

import numpy as np
import polars as pl

from workbench.core.arrays import Array, group_by
from workbench.core.display import Block, Note, Page, Table
from workbench.core.display_names import get_display_name
from workbench.core.errors import format_truncated_list
from workbench.core.evaluation import Evaluation
from workbench.core.task_type import TaskType
from workbench.experiments.results.cv_results import CrossValidationResult, group_by_config
from workbench.experiments.results.description import describe_fits
from workbench.experiments.results.run import Run
from workbench.metrics.roc import compute_roc_curve
from workbench.reporting.views.base import RunView
from workbench.reporting.views.errors.confusion import pool_confusion_matrices
from workbench.reporting.views.errors.errors import build_error_list
from workbench.reporting.views.metrics_table import build_rejection_notes
from workbench.reporting.views.pages import MAX_SERIES, build_page, build_repeat_notes, prepend_fit_column

_POSITIVE_KEY = "data.positive"
_METRIC_NAMES = ("precision", "recall", "f1", "break_even", "auc")


@dataclass(frozen=True, kw_only=True)
class PerLabelView(RunView):
    """One-vs-rest metrics for each topic, with micro and macro averages; Enter lists a topic's errors."""

    name: ClassVar[str] = "topics"
    title: ClassVar[str] = "Topics"
    synonyms: ClassVar[tuple[str, ...]] = (
        "per-label metrics",
        "one-vs-rest",
        "micro average",
        "macro average",
        "break-even point",
    )
    section: ClassVar[str] = "Scores"
    order: ClassVar[int] = 16
    task_types: ClassVar[frozenset[TaskType]] = frozenset({TaskType.BINARY})
    table_names: ClassVar[tuple[str, ...]] = ("topics", "topic_averages")

    def is_applicable(self, run: Run) -> bool:
        return _POSITIVE_KEY in run.swept_keys and super().is_applicable(run)

    def is_default(self, run: Run) -> bool:
        return run.swept_keys == (_POSITIVE_KEY,) or len({fit.positive for fit in run.finished}) > MAX_SERIES

    def build_pages(self, run: Run) -> list[Page]:
        other_keys = [key for key in run.swept_keys if key != _POSITIVE_KEY]
        groups = group_by(
            group_by_config(self.select_fits(run)), lambda cv_result: cv_result.get_swept_values(other_keys)
        )
        return [build_page(cv_results, partial(_build_blocks, run, cv_results)) for cv_results in groups.values()]


def _build_blocks(run: Run, cv_results: Sequence[CrossValidationResult]) -> list[Block]:
    cv_results = sorted(cv_results, key=lambda cv_result: -cv_result.first_fit.evaluation.pipeline.class_counts[1])
    counts = pl.DataFrame([_compute_label_statistics(cv_result) for cv_result in cv_results]).fill_nan(None)
    frame = _add_rate_columns(counts).drop("break_even_tp")
    unpredicted_labels = frame.filter(pl.col("precision").is_null(), pl.col("support") > 0)["topic"]

    total_counts = counts.select(pl.sum("support", "tp", "fp", "fn", "break_even_tp"), auc=None)
    micro_average = _add_rate_columns(total_counts).select(_METRIC_NAMES)
    precision = pl.when(pl.col("topic").is_in(unpredicted_labels.implode())).then(0.0).otherwise("precision")
    macro_average = frame.with_columns(precision=precision).select(pl.mean(*_METRIC_NAMES))
    averages = pl.concat([micro_average, macro_average], how="vertical_relaxed")
    averages = averages.select(pl.Series("average", ["micro", "macro"]), pl.all())

    def open_errors(index: int, _: str) -> Page:
        fits = cv_results[index].fits
        return Page(f"{describe_fits(fits)} · errors", partial(build_error_list, run, fits))

    layout = frame.select("topic", "support", *_METRIC_NAMES)
    return [
        Table("topic_averages", prepend_fit_column(averages, cv_results[0].first_fit), layout=averages, null_text="–"),
        *_build_averaging_notes(frame, unpredicted_labels, cv_results[0]),
        *build_rejection_notes([fit for cv_result in cv_results for fit in cv_result.fits]),
        Table("topics", frame, layout=layout, is_row_aligned=True, open_cell=open_errors),
    ]


def _build_averaging_notes(
    frame: pl.DataFrame, unpredicted_labels: pl.Series, cv_result: CrossValidationResult
) -> list[Note]:
    """Return notes on how repeats and the undefined values in `frame` enter the averages."""
    notes = []
    if len(unpredicted_labels):
        message = (
            f"Macro precision counts 0 for the topics never predicted: {format_truncated_list(unpredicted_labels)}."
        )
        notes.append(Note(message, "hint"))
    notes += build_repeat_notes(cv_result)
    partial_names = [name for name in _METRIC_NAMES if name != "precision" and frame[name].has_nulls()]
    if partial_names:
        defined_counts = ", ".join(f"{get_display_name(name)} {frame[name].count()}" for name in partial_names)
        message = f"Of {len(frame)} topics, a macro average covers those where it is defined: {defined_counts}."
        notes.append(Note(message, "hint"))
    return notes


def _compute_label_statistics(cv_result: CrossValidationResult) -> dict[str, object]:
    """Return the confusion counts, break-even true positives and AUC of one label, pooled over its fits."""
    (_, fp), (fn, tp) = pool_confusion_matrices(cv_result.fits).tolist()
    support = tp + fn
    evaluations = cv_result.evaluations
    curve = compute_roc_curve(
        np.concatenate([evaluation.target.codes == 1 for evaluation in evaluations]),
        np.concatenate([_get_poolable_scores(evaluation) for evaluation in evaluations]),
        np.concatenate([evaluation.sample_weight for evaluation in evaluations]),
    )
    return {
        "fit": cv_result.first_fit.number,
        "topic": cv_result.first_fit.positive,
        "support": support,
        "tp": tp,
        "fp": fp,
        "fn": fn,
        "break_even_tp": curve.break_even * support if support else 0.0,
        "auc": curve.auc if curve.is_defined else np.nan,
    }


def _add_rate_columns(counts: pl.DataFrame) -> pl.DataFrame:
    true_positives = pl.col("tp")
    predicted_positives = pl.col("tp") + pl.col("fp")
    support = pl.col("support")
    return counts.with_columns(
        precision=true_positives / predicted_positives,
        recall=true_positives / support,
        f1=2 * true_positives / (support + predicted_positives),
        break_even=pl.col("break_even_tp") / support,
    ).fill_nan(None)


def _get_poolable_scores(evaluation: Evaluation) -> Array:
    """Return prior-corrected log odds, which are comparable across folds, or margins if there are no probabilities."""
    if evaluation.pipeline.has_probabilities:
        return np.diff(evaluation.compute_log_probabilities())[:, 0]
    return evaluation.scores
