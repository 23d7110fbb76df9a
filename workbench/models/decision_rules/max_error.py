"""A reject option with a guaranteed error rate among the accepted rows."""

import math
from dataclasses import dataclass, replace
from typing import ClassVar, Self

import numpy as np

from workbench.core.arrays import Array
from workbench.core.options import format_value
from workbench.core.pipeline import Pipeline
from workbench.metrics.reject import compute_acceptance_mask
from workbench.models.decision_rules.learn_then_test import (
    certify_candidates,
    compute_min_row_count,
    estimate_row_count,
)
from workbench.models.decision_rules.reject import RejectRule
from workbench.models.decision_rules.tuned import TunedRule, ValidationScores

_CANDIDATE_COUNT = 100  # at equal steps of the fraction of accepted rows
_REJECT_ALL_COST = -1.0  # no probability reaches 1 − cost


@dataclass(frozen=True, kw_only=True)
class MaxErrorRule(TunedRule, RejectRule, tag="max-error"):
    """The most probable class, for as many rows as keep the error rate within `max_error` at `confidence`."""

    name: ClassVar[str] = "max-error"
    max_error: float = 0.05
    confidence: float = 0.9
    n_required: int | None = None  # if every row is rejected: the out-of-fold rows that may suffice, if any number does

    @property
    def min_row_count(self) -> int:
        """The number of independent rows that the guarantee needs if none of them is misclassified."""
        return compute_min_row_count(self.max_error, 1 - self.confidence)

    @property
    def target_text(self) -> str:
        return f"an error rate of at most {format_value(self.max_error)} at confidence {format_value(self.confidence)}"

    @property
    def warning(self) -> str | None:
        if self.cost != _REJECT_ALL_COST:
            return None
        summary = f"Every row is rejected: {self.n_validation:,} out-of-fold rows cannot guarantee {self.target_text}."
        if self.n_required is None:
            return f"{summary} Even the most confident of them have more errors; raise decision.max_error."
        return f"{summary} About {self.n_required:,} are needed; add rows, or raise decision.max_error."

    def check_compatibility(self, pipeline: Pipeline) -> str | None:
        """Accept a margin model too, since the softmax of its scores only has to rank the rows."""
        return super().check_compatibility(pipeline) if pipeline.model.is_multilabel else None

    def score_rows(self, pipeline: Pipeline, scores: Array) -> Array:
        return np.asarray(pipeline.compute_probabilities(scores).max(axis=1))

    def tune_cutoff(self, pipeline: Pipeline, validation: ValidationScores) -> Self:
        quantiles = np.arange(1, _CANDIDATE_COUNT + 1) / _CANDIDATE_COUNT
        costs = np.unique(np.quantile(1 - validation.values, quantiles, method="inverted_cdf"))
        costs[-1] = 1  # also accepts new rows that are less confident than every validation row
        statistics = [_measure_accepted_rows(validation, cost) for cost in costs]
        error_rates, row_counts = np.array(statistics).T
        is_certified = certify_candidates(error_rates, row_counts, self.max_error, 1 - self.confidence)
        rule = replace(self, n_validation=len(validation.values))
        if is_certified.any():
            return replace(rule, cost=float(costs[is_certified].max()))
        return replace(rule, cost=_REJECT_ALL_COST, n_required=rule._estimate_required_rows(error_rates, row_counts))

    def describe(self, pipeline: Pipeline) -> str:
        if self.warning:
            return self.warning
        cutoff = "No row is rejected." if self.cost == 1 else super().describe(pipeline)
        return (
            f"{cutoff} Learn then Test, on {self.n_validation:,} out-of-fold scores inside the training part, "
            f"guarantees {self.target_text} among the accepted rows."
        )

    def _estimate_required_rows(self, error_rates: Array, row_counts: Array) -> int | None:
        """Return the validation size at which some candidate would pass if `error_rates` held, or None."""
        growth_factors = [
            estimate_row_count(error_rate, self.max_error, 1 - self.confidence) / row_count
            for error_rate, row_count in zip(error_rates, row_counts, strict=True)
            if row_count > 0
        ]
        growth_factor = min(growth_factors, default=math.inf)
        if math.isinf(growth_factor):
            return self.min_row_count if self.n_validation < self.min_row_count else None
        if growth_factor <= 1:  # the candidate would pass alone, but failed as one of several tests
            growth_factor = 2
        return math.ceil(round(self.n_validation * growth_factor, 6))


def _measure_accepted_rows(validation: ValidationScores, cost: float) -> tuple[float, float]:
    """Return the weighted error rate of the rows that `cost` accepts, and their effective sample size.

    The size is Kish's, over groups if there are any. It therefore holds even if a group's rows all fail together.
    """
    weights = validation.sample_weight * compute_acceptance_mask(validation.values, cost)
    total_weight = float(weights.sum())
    if not total_weight:
        return 1.0, 0.0
    unit_weights = weights if validation.groups is None else np.bincount(validation.groups, weights)
    effective_size = total_weight**2 / float(np.square(unit_weights, dtype=float).sum())
    return float(weights[validation.is_error].sum()) / total_weight, round(effective_size, 6)
