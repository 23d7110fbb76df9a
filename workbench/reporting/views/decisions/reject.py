"""The Threshold view, in the mode that rejects uncertain rows."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from statistics import fmean
from typing import ClassVar

import numpy as np
import polars as pl

from workbench.core.arrays import Array
from workbench.core.display import Axis, Block, Chart, Note, Page, Series, Table, build_grid_frame
from workbench.core.options import format_value, option
from workbench.core.pipeline import REJECTED
from workbench.core.task_type import SINGLE_LABEL_TASK_TYPES, TaskType
from workbench.experiments.results.cv_results import CrossValidationResult
from workbench.experiments.results.description import describe_fits
from workbench.experiments.results.fit import FitResult
from workbench.experiments.results.run import Run
from workbench.metrics.classification import make_weighted_bincount
from workbench.metrics.reject import compute_reject_curve
from workbench.models.decision_rules.reject import RejectRule
from workbench.reporting.views.base import RunView
from workbench.reporting.views.decisions.adoption import build_adoption_note
from workbench.reporting.views.errors.confusion import build_confusion_frame, get_decision_names
from workbench.reporting.views.pages import build_config_pages, build_repeat_notes, prepend_fit_column
from workbench.reporting.views.prediction_rows import build_prediction_list

_DEFAULT_COST = 0.2
_COST_RATIOS = np.linspace(0, 1, 101).round(2)
NO_PROBABILITIES_NOTE = Note(
    "This model gives margins, not probabilities. Press c to rerun it calibrated, or set model.calibrate=sigmoid."
)


@dataclass(frozen=True, kw_only=True)
class RejectView(RunView):
    """The reject option: abstain when the highest posterior is below 1 − (rejection cost / error cost)."""

    name: ClassVar[str] = "reject"
    title: ClassVar[str] = "Threshold"
    synonyms: ClassVar[tuple[str, ...]] = ("abstention", "reject option", "selective classification", "coverage")
    section: ClassVar[str] = "Decisions"
    order: ClassVar[int] = 30
    task_types: ClassVar[frozenset[TaskType]] = SINGLE_LABEL_TASK_TYPES
    table_names: ClassVar[tuple[str, ...]] = ("reject", "reject_confusion")

    cost: float | None = option(
        None,
        "The cost of a rejection, as a fraction of an error's: by default the rule's, or 0.2.",
        at_least=0,
        at_most=1,
        step=0.01,
        key="i",
    )

    def get_step_origin(self, run: Run) -> float:
        return round(max(fmean(self._get_rule(fit).cost for fit in self.select_fits(run)), 0), 2)

    def estimate_export_bytes(self, run: Run) -> int:
        return sum(20 * len(fit.evaluation.target.classes) ** 2 for fit in run.finished)

    def build_pages(self, run: Run) -> list[Page]:
        return build_config_pages(self.select_fits(run), partial(self._build_blocks, run))

    def _get_rule(self, fit: FitResult) -> RejectRule:
        """Return the rule to display for `fit`: that of `cost` if it is set, else its own if that can reject."""
        if self.cost is not None:
            return RejectRule(cost=self.cost)
        rule = fit.evaluation.pipeline.decision_rule
        return rule if isinstance(rule, RejectRule) else RejectRule(cost=_DEFAULT_COST)

    def _build_blocks(self, run: Run, fits: Sequence[FitResult]) -> list[Block]:
        has_probabilities = all(fit.evaluation.pipeline.has_probabilities for fit in fits)
        # A rule that is fitted for an error rate also ranks the rows of a margin model, but a cost needs probabilities.
        if not has_probabilities and not (fits[0].evaluation.can_reject and self.cost is None):
            return [NO_PROBABILITIES_NOTE]
        predictions = {fit: _get_top_predictions(fit) for fit in fits}
        y_true, y_pred, confidence = map(np.concatenate, zip(*predictions.values(), strict=True))
        sample_weight = np.concatenate([fit.evaluation.sample_weight for fit in fits])
        costs = {self._get_rule(fit).cost for fit in fits}  # several if each fold fitted its own
        cost = next(iter(costs)) if len(costs) == 1 else None
        counts, confusion_table = self._build_confusion_table(
            run, fits, {fit: predictions[fit][0] for fit in fits}, cost
        )

        def compute_curve(cost_ratios: Array) -> Mapping[str, Array]:
            return compute_reject_curve(confidence, y_true != y_pred, cost_ratios, sample_weight)

        def build_table() -> Table:
            cost_ratios = np.union1d(_COST_RATIOS, [] if cost is None else [max(cost, 0)])
            frame = pl.DataFrame({"cost_ratio": cost_ratios, **compute_curve(cost_ratios)}, nan_to_null=True)
            return Table("reject", prepend_fit_column(frame, fits[0]))

        is_model_rule = fits[0].evaluation.can_reject and self.cost in (
            None,
            fits[0].params.get("decision.reject_cost"),
        )
        return [
            Note(_describe_point(counts, cost)),
            *build_repeat_notes(CrossValidationResult(fits)),
            confusion_table,
            build_adoption_note(run, is_model_rule, "decision.reject_cost", cost),
            self._build_chart(compute_curve(_COST_RATIOS), max(fmean(costs), 0), build_table),
        ]

    def _build_chart(self, curve: Mapping[str, Array], cost: float, build_table: Callable[[], Table]) -> Chart:
        rejection_rates = 1 - curve["coverage"]
        y_max = max(rejection_rates[1:].max(), curve["expected_cost"].max(), 1e-3)
        series = [
            Series("rejection rate", _COST_RATIOS, rejection_rates),
            Series("error if accepted", _COST_RATIOS, curve["error"]),
            Series("expected cost", _COST_RATIOS, curve["expected_cost"]),
            Series("", np.full(2, cost), np.array([0, y_max]), "dashed", color_index=8),
        ]
        y_axis = Axis("fraction of test rows", limits=(0, y_max))
        return Chart(series, Axis("rejection cost / error cost"), y_axis, build_table)

    def _build_confusion_table(
        self, run: Run, fits: Sequence[FitResult], y_true_by_fit: Mapping[FitResult, Array], cost: float | None
    ) -> tuple[Array, Table]:
        """Return the pooled confusion matrix of `fits` with a last column of rejected rows, and its table."""
        classes = fits[0].evaluation.target.classes
        decisions = get_decision_names(classes)

        def get_cell_indices(fit: FitResult) -> Array:
            labels = self._get_rule(fit).predict(fit.evaluation.pipeline, fit.evaluation.scores)
            decision_indices = np.where(labels == REJECTED, len(classes), labels)
            return np.asarray(y_true_by_fit[fit] * len(decisions) + decision_indices)

        def open_cell(class_index: int, decision: str) -> Page:
            cell_index = class_index * len(decisions) + decisions.index(decision)
            title = f"{describe_fits(fits)} · {classes[class_index]}, decision: {decision}"
            return Page(
                title, lambda: build_prediction_list(run, fits, lambda fit: get_cell_indices(fit) == cell_index, "rows")
            )

        fit_counts = [
            make_weighted_bincount(fit.evaluation)(get_cell_indices(fit), len(classes) * len(decisions)) for fit in fits
        ]
        counts = CrossValidationResult(fits).average_over_repeats(np.sum(fit_counts, axis=0))
        frame = prepend_fit_column(build_confusion_frame(classes, decisions, counts), fits[0])
        frame = frame.with_columns(cost_ratio=pl.lit(cost, pl.Float64))
        layout = build_grid_frame("actual \\ predicted", classes, decisions, pl.Series(counts))
        table = Table("reject_confusion", frame, layout=layout, open_cell=open_cell, has_cell_links=True, decimals=1)
        return counts.reshape(len(classes), len(decisions)), table


def _describe_point(counts: Array, cost: float | None) -> str:
    """Return the rates of the confusion matrix `counts`. `cost` is None if the folds have different costs."""
    accepted_count = counts[:, :-1].sum()
    if not accepted_count and (cost is None or cost < 0):
        return "The model rejects every row."
    error_count = accepted_count - np.trace(counts)
    error_text = f"{error_count / accepted_count:.2%}" if accepted_count else "undefined"
    rates = f"coverage {accepted_count / counts.sum():.2%}, error {error_text}"
    if cost is None:
        return f"Each fold has its own cost: {rates}"
    expected_cost = (error_count + cost * counts[:, -1].sum()) / counts.sum()
    return f"Cost {format_value(round(cost, 9))}: {rates}, expected cost {expected_cost:.4f}"


def _get_top_predictions(fit: FitResult) -> tuple[Array, Array, Array]:
    """Return each test row's true class, its most probable class, and the probability of that class."""
    probabilities = fit.evaluation.pipeline.compute_probabilities(fit.evaluation.scores)
    y_pred = probabilities.argmax(axis=1)
    return fit.evaluation.target.get_true_labels(y_pred), y_pred, probabilities.max(axis=1)
