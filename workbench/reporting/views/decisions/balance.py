"""The class rebalancing view."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np
import polars as pl

from workbench.core.display import Block, Note, Page, Table
from workbench.core.evaluation import Evaluation
from workbench.core.options import format_value
from workbench.experiments.results.fit import FitResult
from workbench.experiments.results.run import Run
from workbench.models.decision_rules.threshold import get_threshold_score, round_threshold
from workbench.reporting.views.base import RunView
from workbench.reporting.views.pages import build_fit_pages, prepend_fit_column


@dataclass(frozen=True, kw_only=True)
class BalanceView(RunView):
    """Training class counts before and after oversampling or class weighting."""

    name: ClassVar[str] = "balance"
    title: ClassVar[str] = "Balance"
    synonyms: ClassVar[tuple[str, ...]] = ("class imbalance", "class weights", "oversampling", "resampling")
    section: ClassVar[str] = "Decisions"
    order: ClassVar[int] = 33
    table_names: ClassVar[tuple[str, ...]] = ("balance",)

    def supports_fit(self, fit: FitResult) -> bool:
        is_requested = fit.params["features.oversample"] or fit.params["features.class_weights"]
        return bool(is_requested) and (fit.model_name != "majority" or fit.evaluation.pipeline.is_rebalanced)

    def build_pages(self, run: Run) -> list[Page]:
        return build_fit_pages(self.select_fits(run), _build_blocks)


def _build_blocks(fit: FitResult) -> list[Block]:
    pipeline = fit.evaluation.pipeline
    layout = pl.DataFrame(
        {"class": pipeline.classes, "before": pipeline.class_counts, "after": pipeline.balanced_counts}
    )
    frame = layout
    notes = []
    if not pipeline.decision_rule.is_default:
        message = "Labels come from the decision rule, which applies after any correction to the original class priors."
        notes.append(Note(message))
    elif fit.positive and pipeline.has_probabilities and pipeline.class_counts.all():
        threshold = _compute_equivalent_threshold(fit.evaluation)
        frame = layout.with_columns(equivalent_threshold=threshold)
        message = (
            "Probabilities are corrected to the original class priors. Labels come from the rebalanced model: "
            f"{fit.positive} when P({fit.positive}) reaches {format_value(threshold)}."
        )
        notes.append(Note(message))
    return [Table("balance", prepend_fit_column(frame, fit), layout=layout, decimals=1), *notes]


def _compute_equivalent_threshold(evaluation: Evaluation) -> float:
    """Return a short threshold on the prior-corrected probability that reproduces the predictions of `evaluation`."""
    pipeline = evaluation.pipeline
    is_positive = evaluation.y_pred == 1
    probabilities = get_threshold_score(pipeline, evaluation.scores)
    max_negative = probabilities[~is_positive].max(initial=0)
    min_positive = probabilities[is_positive].min(initial=1)
    exact_threshold = get_threshold_score(pipeline, np.array([pipeline.model.default_threshold]))[0]
    if exact_threshold <= max_negative:
        exact_threshold += 1e-9
    return round_threshold(max_negative, min_positive, exact_threshold, min_digits=3)
