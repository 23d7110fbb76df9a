"""The view of per-class metrics."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
import polars as pl

from workbench.core.display import Block, Note, Page, Table
from workbench.core.task_type import TaskType
from workbench.experiments.results.cv_results import CrossValidationResult
from workbench.experiments.results.fit import FitResult
from workbench.experiments.results.run import Run
from workbench.metrics.classification import (
    compute_precision_recall_f1,
    count_per_class,
    count_rejected_per_class,
    make_weighted_bincount,
)
from workbench.models.decision_rules.multilabel_threshold import MultilabelThresholdRule
from workbench.models.decision_rules.threshold import get_threshold_score
from workbench.reporting.views.base import RunView
from workbench.reporting.views.pages import build_config_pages, build_repeat_notes, prepend_fit_column

_UNDEFINED_MESSAGES = {
    "precision": "Precision is undefined for a class that was never predicted.",
    "recall": "Recall is undefined for a class with no test rows.",
}


@dataclass(frozen=True, kw_only=True)
class PerClassView(RunView):
    """Precision, recall (sensitivity) and F1 for each class."""

    name: ClassVar[str] = "per_class"
    title: ClassVar[str] = "Classes"
    synonyms: ClassVar[tuple[str, ...]] = (
        "classification report",
        "precision",
        "recall",
        "sensitivity",
        "specificity",
        "positive predictive value",
        "support",
    )
    section: ClassVar[str] = "Errors"
    order: ClassVar[int] = 22
    table_names: ClassVar[tuple[str, ...]] = ("per_class",)

    def has_tab(self, run: Run) -> bool:
        # In other tasks the confusion view includes this table.
        return all(fit.evaluation.target.task_type is TaskType.MULTILABEL for fit in run.finished)

    def build_pages(self, run: Run) -> list[Page]:
        return build_config_pages(run.finished, _build_blocks)


def _build_blocks(fits: Sequence[FitResult]) -> list[Block]:
    layout = build_per_class_frame(fits)
    notes = [Note(message, "hint") for name, message in _UNDEFINED_MESSAGES.items() if layout[name].has_nulls()]
    table = Table("per_class", prepend_fit_column(layout, fits[0]), layout=layout)
    return [table, *notes, *build_repeat_notes(CrossValidationResult(fits))]


def build_per_class_frame(fits: Sequence[FitResult]) -> pl.DataFrame:
    """Return each class's support, precision, recall and F1, pooled over one config's `fits`."""
    counts = np.sum([count_per_class(fit.evaluation, make_weighted_bincount(fit.evaluation)) for fit in fits], axis=0)
    columns = {
        "class": fits[0].evaluation.target.classes,
        "support": CrossValidationResult(fits).average_over_repeats(counts[1]),
        **compute_precision_recall_f1(*counts),
    }
    if fits[0].evaluation.can_reject:
        rejected_counts = np.sum([count_rejected_per_class(fit.evaluation) for fit in fits], axis=0)
        columns["rejected"] = CrossValidationResult(fits).average_over_repeats(rejected_counts)
    pipeline = fits[0].evaluation.pipeline
    if isinstance(pipeline.decision_rule, MultilabelThresholdRule) and len(fits) == 1:
        thresholds = np.broadcast_to(pipeline.decision_rule.thresholds, (1, len(pipeline.classes)))
        columns["threshold"] = get_threshold_score(pipeline, thresholds)[0]
    return pl.DataFrame(columns, nan_to_null=True)
