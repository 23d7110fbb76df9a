"""The Threshold view, in the mode that moves the decision threshold."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from typing import ClassVar

import numpy as np
import polars as pl

from workbench.core.arrays import Array
from workbench.core.display import Axis, Block, Chart, Note, Page, Series, Table, build_grid_frame
from workbench.core.display_names import get_display_name
from workbench.core.options import format_value, option
from workbench.core.task_type import TaskType
from workbench.experiments.results.confidence_intervals import Estimate, estimate_metric
from workbench.experiments.results.cv_results import CrossValidationResult
from workbench.experiments.results.description import describe_fits
from workbench.experiments.results.fit import FitResult
from workbench.experiments.results.run import Run
from workbench.metrics.classification import replace_predictions
from workbench.metrics.roc import RocCurve, compute_roc_curve
from workbench.models.decision_rules.argmax import ArgmaxRule
from workbench.models.decision_rules.threshold import ThresholdRule, get_threshold_score, round_threshold
from workbench.reporting.views.base import RunView
from workbench.reporting.views.decisions.adoption import build_adoption_note
from workbench.reporting.views.errors.confusion import pool_confusion_matrices
from workbench.reporting.views.metrics.roc import choose_axis_limit, compute_equal_error_rate
from workbench.reporting.views.pages import build_config_pages, build_repeat_notes
from workbench.reporting.views.prediction_rows import build_prediction_list

_STEPS_TO_BREAK_EVEN = 50
_MAX_CHART_POINTS = 600
_MIN_CHART_HEIGHT = 7  # the page then fits 24 lines
_RATE_NAMES = ("recall", "specificity", "precision", "npv")


@dataclass(frozen=True, kw_only=True)
class ThresholdView(RunView):
    """The decision threshold, and its trade-off between false positives and false negatives."""

    name: ClassVar[str] = "threshold"
    title: ClassVar[str] = "Threshold"
    synonyms: ClassVar[tuple[str, ...]] = (
        "cutoff",
        "operating point",
        "precision-recall curve",
        "sensitivity",
        "specificity",
        "negative predictive value",
        "decision rule",
        "misclassification cost",
    )
    section: ClassVar[str] = "Decisions"
    order: ClassVar[int] = 29
    task_types: ClassVar[frozenset[TaskType]] = frozenset({TaskType.BINARY})
    table_names: ClassVar[tuple[str, ...]] = ("threshold", "precision_recall")

    point: str = option(
        "default",
        "The operating point: the model's default, best F1, break-even or least cost.",
        choices=("default", "best-f1", "break-even", "least-cost"),
        key="b",
        resets=("threshold", "steps"),
    )
    threshold: float | None = option(
        None, "The minimum probability (or score) to predict positive.", key="t", resets=("point", "steps")
    )
    steps: int = option(0, "The number of steps by which to raise the threshold.", step=1)
    curve: str = option("roc", "The ROC or the precision-recall curve.", choices=("roc", "pr"), key="v")
    fp_cost: float | None = option(
        None, "The cost of a false positive: by default the rule's, or 1.", at_least=0, key="F"
    )
    fn_cost: float | None = option(
        None, "The cost of a false negative: by default the rule's, or 1.", at_least=0, key="m"
    )

    def has_tab(self, run: Run) -> bool:
        return not any(fit.evaluation.can_reject for fit in run.finished)  # the reject mode takes the tab

    def estimate_export_bytes(self, run: Run) -> int:
        return sum(55 * len(fit.evaluation.scores) for fit in self.select_fits(run))

    def build_pages(self, run: Run) -> list[Page]:
        return build_config_pages(self.select_fits(run), partial(self._build_blocks, run))

    @property
    def _is_default_point(self) -> bool:
        return self.threshold is None and self.point == "default" and not self.steps

    @property
    def _is_selected_on_test(self) -> bool:
        return self.threshold is None and not self._is_default_point

    def _get_costs(self, fit: FitResult) -> tuple[float, float]:
        """Return the costs of a false positive and a false negative: the view's, else those of `fit`, else 1."""
        fp_costs = (self.fp_cost, fit.params.get("decision.fp_cost"), 1)
        fn_costs = (self.fn_cost, fit.params.get("decision.fn_cost"), 1)
        fp_cost, fn_cost = (next(cost for cost in costs if cost is not None) for costs in (fp_costs, fn_costs))
        return float(fp_cost), float(fn_cost)

    def _build_blocks(self, run: Run, fits: Sequence[FitResult]) -> list[Block]:
        roc_curve = _compute_pooled_roc(tuple(fits))
        if not roc_curve.is_defined:
            return [Note("The curve is undefined: the test set has only one class.")]
        classes = fits[0].evaluation.target.classes
        has_probabilities = all(fit.evaluation.pipeline.has_probabilities for fit in fits)
        point_index = self._find_point_index(roc_curve, fits)
        threshold = self._get_threshold(roc_curve, point_index, _get_model_threshold(fits[0]))
        rule = ThresholdRule(threshold=threshold)
        thresholded = {fit: rule.apply_threshold(_get_threshold_scores(fit)) for fit in fits}
        y_pred = {fit: _get_default_labels(fit) for fit in fits} if self._is_default_point else thresholded
        # A rebalanced fold, or one that fits a target, has its own threshold, which a single value may not reproduce.
        has_single_threshold = all(np.array_equal(y_pred[fit], thresholded[fit]) for fit in fits)

        point_result = CrossValidationResult(
            [replace(fit, evaluation_or_none=replace_predictions(fit.evaluation, y_pred[fit])) for fit in fits]
        )
        cell_counts = pool_confusion_matrices(point_result.fits).ravel().tolist()
        counts = dict(zip(("tn", "fp", "fn", "tp"), cell_counts, strict=True))
        estimates = {name: estimate_metric(point_result, name) for name in _RATE_NAMES}
        estimates["f1"] = Estimate(point_result.compute_score("f1"))
        fp_cost, fn_cost = self._get_costs(fits[0])
        cost = fp_cost * counts["fp"] + fn_cost * counts["fn"]
        record = {
            "fit": fits[0].number,
            "threshold": threshold if has_single_threshold else np.nan,
            **counts,
            **{name: _to_float(estimates[name].value) for name in ("precision", "recall", "f1")},
            "cost": cost,
            "chosen_on_test": self._is_selected_on_test,
            **{name: _to_float(estimates[name].value) for name in ("specificity", "npv")},
        }
        for name in _RATE_NAMES:
            record[f"{name}_low"], record[f"{name}_high"] = estimates[name].interval or (np.nan, np.nan)

        def open_cell(true_index: int, predicted_class: str) -> Page:
            def get_mask(fit: FitResult) -> Array:
                is_predicted = y_pred[fit] == classes.index(predicted_class)
                return np.asarray((fit.evaluation.target.codes == true_index) & is_predicted)

            title = f"{describe_fits(fits)} · {classes[true_index]}, here predicted {predicted_class}"
            return Page(title, lambda: build_prediction_list(run, fits, get_mask, "rows"))

        rule_text = self._describe_rule(threshold if has_single_threshold else None, classes[1], has_probabilities)
        recall, specificity, precision, npv, f1 = (_format_estimate(*item) for item in estimates.items())
        is_model_rule = self._is_default_point or threshold == fits[0].params.get("decision.threshold")
        is_model_rule &= not fits[0].evaluation.can_reject
        adoptable_threshold = (
            threshold if has_single_threshold and _is_valid_threshold(threshold, has_probabilities) else None
        )
        frame = pl.DataFrame([record]).fill_nan(None)
        layout = build_grid_frame("actual \\ predicted", classes, classes, pl.Series(list(counts.values())))
        return [
            Note(f"{rule_text}\n{recall}  {specificity}  {f1}\n{precision}  {npv}  cost {cost:,.10g}"),
            Table("threshold", frame, layout=layout, open_cell=open_cell, has_cell_links=True, decimals=1),
            *build_repeat_notes(CrossValidationResult(fits)),
            build_adoption_note(run, is_model_rule, "decision.threshold", adoptable_threshold),
            self._build_chart(roc_curve, point_index, fits[0].number),
        ]

    def _describe_rule(self, threshold: float | None, positive_class: str, has_probabilities: bool) -> str:
        """Return the decision rule as a sentence. `threshold` is None if the folds have different thresholds."""
        if threshold is None:
            text = "The model's predictions; each fold has its own threshold"
        elif np.isfinite(threshold):
            quantity = "probability" if has_probabilities else "score"
            text = f"Predicts {positive_class} from a {quantity} of {format_value(threshold)}"
        else:
            text = f"Never predicts {positive_class}"
        if not self._is_selected_on_test:
            return text
        point_name = "" if self.steps else f"{self.point}, "
        return f"{text} ({point_name}chosen on the test set)"

    def _get_threshold(self, roc_curve: RocCurve, point_index: int, model_threshold: float) -> float:
        """Return the threshold for `point_index` of `roc_curve`. The same rounded value is displayed and applied."""
        if self.threshold is not None and not self.steps:
            return self.threshold
        upper, lower = np.append(roc_curve.thresholds, -np.inf)[point_index : point_index + 2].tolist()
        if self._is_default_point and lower < model_threshold <= upper:
            return model_threshold
        if point_index == 0:
            return math.inf
        midpoint = (lower + upper) / 2 if math.isfinite(lower) else upper
        return round_threshold(lower, upper, midpoint)

    def _find_point_index(self, roc_curve: RocCurve, fits: Sequence[FitResult]) -> int:
        """Return the index in `roc_curve` of the operating point that the options select."""
        predicted_positives = roc_curve.tp + roc_curve.fp
        positive_count = roc_curve.tp[-1]
        break_even_distances = np.abs(predicted_positives - positive_count)
        candidates = _find_representable_points(roc_curve)
        if self.threshold is not None:
            start_index = (roc_curve.thresholds[1:] >= self.threshold).sum()
        elif self.point == "default":
            default_positives = sum(fit.evaluation.sample_weight @ _get_default_labels(fit) for fit in fits)
            start_index = np.abs(predicted_positives - default_positives).argmin()
        else:
            fp_cost, fn_cost = self._get_costs(fits[0])
            objectives = {
                "best-f1": -roc_curve.f1,
                "break-even": break_even_distances,
                "least-cost": fp_cost * roc_curve.fp + fn_cost * (positive_count - roc_curve.tp),
            }
            start_index = candidates[objectives[self.point][candidates].argmin()]
        if not self.steps:
            return int(start_index)
        stride = max(1, np.searchsorted(candidates, break_even_distances.argmin()) // _STEPS_TO_BREAK_EVEN)
        if self.steps > 0:
            position = np.searchsorted(candidates, start_index, "left")
        else:
            position = np.searchsorted(candidates, start_index, "right") - 1
        return int(candidates[np.clip(position - self.steps * stride, 0, len(candidates) - 1)])

    def _build_chart(self, roc_curve: RocCurve, point_index: int, fit_number: int) -> Chart:
        arc_positions = np.linspace(0, 2, _MAX_CHART_POINTS)
        indices = np.unique(np.searchsorted(roc_curve.fpr + roc_curve.tpr, arc_positions))
        if self.curve == "roc":
            x = roc_curve.fpr
            y = roc_curve.tpr
            x_max = choose_axis_limit(max(compute_equal_error_rate(x[indices], y[indices]), x[point_index]))
            x_axis = Axis("false positive rate", limits=(0, x_max))
            y_axis = Axis("true positive rate", limits=(0, 1))
        else:
            x = roc_curve.tpr
            y = roc_curve.precision
            x_axis = Axis("recall", limits=(0, 1))
            y_axis = Axis("precision", limits=(0, 1))
        series = [
            Series("", x[indices], y[indices], "curve"),
            Series("", x[[point_index]], y[[point_index]], "points", color_index=1),
        ]
        build_table = partial(_build_precision_recall_table, roc_curve, fit_number)
        return Chart(series, x_axis, y_axis, build_table, min_height=_MIN_CHART_HEIGHT)


def _get_default_labels(fit: FitResult) -> Array:
    """Return the labels of `fit`, or its most probable classes if its rule rejects rows, which no threshold does."""
    evaluation = fit.evaluation
    return ArgmaxRule().predict(evaluation.pipeline, evaluation.scores) if evaluation.can_reject else evaluation.y_pred


def _get_model_threshold(fit: FitResult) -> float:
    """Return the threshold of the decision rule of `fit`, or else the usual one for its type of score."""
    pipeline = fit.evaluation.pipeline
    if isinstance(pipeline.decision_rule, ThresholdRule):
        return pipeline.decision_rule.threshold
    return 0.5 if pipeline.has_probabilities else 0.0


def _is_valid_threshold(threshold: float, has_probabilities: bool) -> bool:
    return 0 <= threshold <= 1 if has_probabilities else math.isfinite(threshold)


def _to_float(value: float | None) -> float:
    return np.nan if value is None else value


def _format_estimate(name: str, estimate: Estimate) -> str:
    """Return the metric `name` with its value and any interval, such as `recall 0.976 (0.877–0.996)`."""
    if estimate.value is None:
        return f"{get_display_name(name)} undefined"
    interval = "" if estimate.interval is None else " ({:.3f}–{:.3f})".format(*estimate.interval)
    return f"{get_display_name(name)} {estimate.value:.3f}{interval}"


def _build_precision_recall_table(roc_curve: RocCurve, fit_number: int) -> Table:
    frame = pl.DataFrame({
        "fit": fit_number,
        "threshold": roc_curve.thresholds[1:],
        "precision": roc_curve.precision[1:],
        "recall": roc_curve.tpr[1:],
    })  # fmt: skip
    return Table("precision_recall", frame)


@lru_cache(maxsize=2)
@np.errstate(all="ignore")
def _find_representable_points(roc_curve: RocCurve) -> Array:
    """Return the indices of the points of `roc_curve` that a threshold with four significant digits can select.

    The leading nines of a threshold just below 1 do not count as significant.
    """
    upper = roc_curve.thresholds[1:]
    lower = np.append(roc_curve.thresholds[2:], -np.inf)
    magnitude = np.where((upper > 0.99) & (upper < 1), 1 - upper, np.abs(upper))
    resolution = 10 ** (np.floor(np.log10(magnitude)) - 3)
    is_skipped = np.floor(upper / resolution) * resolution <= lower
    return np.flatnonzero(np.append(True, ~is_skipped))


@lru_cache(maxsize=2)
def _compute_pooled_roc(fits: tuple[FitResult, ...]) -> RocCurve:
    """Return the ROC curve over the test rows of all `fits`, with thresholds on the scale of `view.threshold`."""
    return compute_roc_curve(
        np.concatenate([fit.evaluation.target.codes == 1 for fit in fits]),
        np.concatenate([_get_threshold_scores(fit) for fit in fits]),
        np.concatenate([fit.evaluation.sample_weight for fit in fits]),
    )


@lru_cache(maxsize=16)
def _get_threshold_scores(fit: FitResult) -> Array:
    return get_threshold_score(fit.evaluation.pipeline, fit.evaluation.scores)
