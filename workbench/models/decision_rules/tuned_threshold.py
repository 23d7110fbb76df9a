"""Decision thresholds that meet a recall, precision or cost target on out-of-fold scores."""

from dataclasses import dataclass, replace
from typing import ClassVar, Self

import numpy as np

from workbench.core.arrays import Array
from workbench.core.errors import WorkbenchError
from workbench.core.options import format_value
from workbench.core.pipeline import Pipeline
from workbench.metrics.roc import RocCurve, compute_roc_curve
from workbench.models.decision_rules.threshold import ThresholdRule, get_threshold_score, round_threshold
from workbench.models.decision_rules.tuned import TunedRule, ValidationScores

_TOLERANCE = 1e-12  # for the rounding error of weighted rates
_MAX_SCORE = 1e100  # replaces an infinite score


@dataclass(frozen=True, kw_only=True)
class TunedThresholdRule(TunedRule, ThresholdRule):
    """A threshold at one point of the out-of-fold ROC curve. A subclass selects the point."""

    recall: float = 0.0  # out of fold, at the threshold
    precision: float = 0.0  # likewise; 0 if no row is predicted positive

    @property
    def target_text(self) -> str:
        """The target as a phrase that follows `chosen for`."""
        raise NotImplementedError

    def select_point(self, curve: RocCurve) -> int:
        """Return the index of the point of `curve` that meets the target."""
        raise NotImplementedError

    def check_compatibility(self, pipeline: Pipeline) -> str | None:
        if len(pipeline.classes) != 2 or pipeline.model.is_multilabel:
            return "needs a positive class; rerun with data.positive set"
        return None

    def score_rows(self, pipeline: Pipeline, scores: Array) -> Array:
        return get_threshold_score(pipeline, scores).clip(-_MAX_SCORE, _MAX_SCORE)

    def tune_cutoff(self, pipeline: Pipeline, validation: ValidationScores) -> Self:
        curve = compute_roc_curve(validation.is_positive, validation.values, validation.sample_weight)
        if not curve.is_defined:
            raise WorkbenchError(f"a threshold for {self.target_text} needs out-of-fold scores of both classes")
        index = self.select_point(curve)
        return replace(
            self,
            threshold=_compute_threshold(curve, index, pipeline.has_probabilities),
            recall=float(curve.tpr[index]),
            precision=float(_compute_precision(curve)[index]),
            n_validation=len(validation.values),
        )

    def describe(self, pipeline: Pipeline) -> str:
        return (
            f"{super().describe(pipeline)} This threshold was chosen for {self.target_text}, "
            f"on {self.n_validation:,} out-of-fold scores inside the training part."
        )


@dataclass(frozen=True, kw_only=True)
class MinRecallRule(TunedThresholdRule, tag="min-recall"):
    """The highest threshold whose recall is at least `min_recall`."""

    name: ClassVar[str] = "min-recall"
    min_recall: float = 0.9

    @property
    def target_text(self) -> str:
        return f"a recall of at least {format_value(self.min_recall)}"

    def select_point(self, curve: RocCurve) -> int:
        return int((curve.tpr >= self.min_recall - _TOLERANCE).argmax())


@dataclass(frozen=True, kw_only=True)
class MinPrecisionRule(TunedThresholdRule, tag="min-precision"):
    """The threshold of highest recall whose precision is at least `min_precision`, or else is highest."""

    name: ClassVar[str] = "min-precision"
    min_precision: float = 0.9

    @property
    def target_text(self) -> str:
        return f"a precision of at least {format_value(self.min_precision)}"

    @property
    def warning(self) -> str | None:
        if self.precision >= self.min_precision - _TOLERANCE:
            return None
        return (
            f"No threshold reaches decision.min_precision={format_value(self.min_precision)} out of fold, "
            f"so the most precise one is used: its precision is {self.precision:.3f}, and its recall {self.recall:.3f}."
        )

    def select_point(self, curve: RocCurve) -> int:
        precision = _compute_precision(curve)
        is_feasible = precision >= min(self.min_precision, precision.max()) - _TOLERANCE
        return int(np.where(is_feasible, curve.tp, -1).argmax())


@dataclass(frozen=True, kw_only=True)
class MinCostRule(TunedThresholdRule, tag="min-cost"):
    """The threshold with the lowest total cost of false positives and false negatives."""

    name: ClassVar[str] = "min-cost"
    fp_cost: float = 1.0
    fn_cost: float = 1.0

    @property
    def target_text(self) -> str:
        fp_cost = format_value(self.fp_cost)
        fn_cost = format_value(self.fn_cost)
        return f"the least cost, at {fp_cost} for a false positive and {fn_cost} for a false negative"

    def select_point(self, curve: RocCurve) -> int:
        fn = curve.tp[-1] - curve.tp
        return int((self.fp_cost * curve.fp + self.fn_cost * fn).argmin())


def _compute_precision(curve: RocCurve) -> Array:
    """Return the precision at each point of `curve`, or 0 where no row is predicted positive."""
    predicted_weight = curve.tp + curve.fp
    return np.asarray(curve.tp / np.where(predicted_weight > 0, predicted_weight, 1))


def _compute_threshold(curve: RocCurve, index: int, is_probability: bool) -> float:
    """Return a threshold with few digits, about halfway between the score of point `index` and the next lower score."""
    scores = curve.thresholds[1:].tolist()
    if index == len(scores):  # every row is positive
        return 0.0 if is_probability else float(np.floor(scores[-1] - 1))
    lower = scores[index]
    if index == 0:  # no row is positive
        return max(1.0, float(np.nextafter(lower, 2))) if is_probability else float(np.ceil(lower + 1))
    upper = scores[index - 1]
    return round_threshold(lower, upper, (lower + upper) / 2, min_digits=3)
