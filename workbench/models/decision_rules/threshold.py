"""Classification by a decision threshold."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from workbench.core.arrays import Array
from workbench.core.options import format_value, option
from workbench.core.pipeline import DecisionRule, Pipeline

_MAX_SIGNIFICANT_DIGITS = 17  # enough to represent any float exactly


@dataclass(frozen=True, kw_only=True)
class ThresholdRule(DecisionRule, tag="threshold"):
    """The positive class if its probability, or its score for a margin model, is at least the threshold."""

    name: ClassVar[str] = "threshold"
    is_default: ClassVar[bool] = False
    cli_flag: ClassVar[str] = "--threshold"
    threshold: float = option(0.5, "The minimum probability, or score, that is predicted positive.")

    def check_compatibility(self, pipeline: Pipeline) -> str | None:
        if len(pipeline.classes) != 2 and not pipeline.model.is_multilabel:
            return "needs a positive class; rerun with data.positive set"
        if pipeline.has_probabilities and not 0 <= self.threshold <= 1:
            return "is a probability, from 0 to 1"
        return None

    def describe(self, pipeline: Pipeline) -> str:
        condition = f"its {'probability' if pipeline.has_probabilities else 'score'} is at least"
        if pipeline.model.is_multilabel:
            return f"A tag is predicted if {condition} {format_value(self.threshold)}."
        return f"'{pipeline.classes[1]}' is predicted if {condition} {format_value(self.threshold)}."

    def predict(self, pipeline: Pipeline, scores: Array) -> Array:
        return self.apply_threshold(get_threshold_score(pipeline, scores))

    def apply_threshold(self, threshold_scores: Array) -> Array:
        """Return class indices for one-dimensional `threshold_scores`, and an indicator matrix otherwise."""
        return (threshold_scores >= self.threshold).astype(np.int32 if threshold_scores.ndim == 1 else bool)


def get_threshold_score(pipeline: Pipeline, scores: Array) -> Array:
    """Return the values that a threshold applies to: positive-class probabilities if available, otherwise `scores`."""
    if not pipeline.has_probabilities:
        return scores
    probabilities = pipeline.compute_probabilities(scores)
    return probabilities if pipeline.model.is_multilabel else probabilities[:, 1]


def round_threshold(lower: float, upper: float, threshold: float, min_digits: int = 1) -> float:
    """Round `threshold` to the fewest significant digits that keep it in (`lower`, `upper`], or return `upper`."""
    for digit_count in range(min_digits, _MAX_SIGNIFICANT_DIGITS + 1):
        rounded = float(f"{threshold:.{digit_count}g}")
        if lower < rounded <= upper:
            return rounded
    return upper
