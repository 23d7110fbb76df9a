"""Classification with a reject option."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from workbench.core.arrays import Array
from workbench.core.options import option
from workbench.core.pipeline import REJECTED, DecisionRule, Pipeline
from workbench.metrics.reject import compute_acceptance_mask


@dataclass(frozen=True, kw_only=True)
class RejectRule(DecisionRule, tag="rejection"):
    """The most probable class, unless rejecting the row has a lower expected cost."""

    name: ClassVar[str] = "reject"
    can_reject: ClassVar[bool] = True
    is_default: ClassVar[bool] = False
    cli_flag: ClassVar[str] = "--reject-cost"
    cost: float = option(0.2, "The cost of a rejection, as a fraction of the cost of an error.", at_least=0, at_most=1)

    def check_compatibility(self, pipeline: Pipeline) -> str | None:
        if pipeline.model.is_multilabel:
            return "needs one class for each row, not tags"
        return None if pipeline.has_probabilities else "needs probabilities; rerun with model.calibrate=sigmoid"

    def describe(self, pipeline: Pipeline) -> str:
        quantity = "probability" if pipeline.has_probabilities else "softmax score"
        return f"A row is rejected unless its highest {quantity} is at least {1 - self.cost:.6g}."

    def predict(self, pipeline: Pipeline, scores: Array) -> Array:
        probabilities = pipeline.compute_probabilities(scores)
        is_accepted = compute_acceptance_mask(probabilities.max(axis=1), self.cost)
        return np.where(is_accepted, probabilities.argmax(axis=1), REJECTED)
