"""The base class of decision rules that meet a target on out-of-fold scores."""

from dataclasses import dataclass
from typing import ClassVar, Self

from workbench.core.arrays import Array
from workbench.core.pipeline import DecisionRule, Pipeline


@dataclass(frozen=True, eq=False)
class ValidationScores:
    """Out-of-fold scores of training rows, with the weights that the rows had before any rebalancing."""

    values: Array  # from `TunedRule.score_rows`
    is_positive: Array
    is_error: Array  # whether the most probable class is wrong
    sample_weight: Array
    groups: Array | None = None  # rows with the same value are not independent


@dataclass(frozen=True, kw_only=True)
class TunedRule(DecisionRule):
    """A rule whose cutoff is selected during training, so that `predict` cannot apply it to another model."""

    is_tuned: ClassVar[bool] = True
    n_validation: int = 0  # the number of out-of-fold scores that selected the cutoff

    def score_rows(self, pipeline: Pipeline, scores: Array) -> Array:
        """Return the value that the cutoff applies to, for each row of `scores`."""
        raise NotImplementedError

    def tune_cutoff(self, pipeline: Pipeline, validation: ValidationScores) -> Self:
        """Return this rule with the cutoff that meets its target on `validation`."""
        raise NotImplementedError
