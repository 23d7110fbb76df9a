"""The fitted pipeline: feature encoder, model, prior correction and decision rule."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import ClassVar, Literal, Protocol, Self

import numpy as np
import polars as pl

from workbench.core.arrays import Array, Matrix, is_sparse, log_softmax, safe_log
from workbench.core.columns import CategoricalColumn, Column, DatetimeColumn, NumericBlock
from workbench.core.estimator import FeatureList, FittedModel, OutOfFoldScores, TrainingSet
from workbench.core.options import Component
from workbench.core.parsers import BlockParsers, DateParser, NumberParser
from workbench.core.progress import Progress
from workbench.core.serialization import Stored


@dataclass(frozen=True)
class InputSpec:
    """The type and parsers of one input column of a fitted pipeline."""

    kind: Literal["number", "sparse", "category", "text", "date"]
    categories: tuple[str, ...] = ()
    number_parser: NumberParser = field(default_factory=NumberParser)
    date_parser: DateParser = field(default_factory=DateParser)
    # For text: maps a document to (start, end, token, stem) for each token. A stop word's stem is None.
    locate_tokens: Callable[[str], list[tuple[int, int, str, str | None]]] | None = None
    # For text, one per encoder: maps a document to (start, end, feature name) for each term.
    term_locators: tuple[Callable[[str], list[tuple[int, int, str]]], ...] = ()


def build_number_inputs(names: Sequence[str], parsers: BlockParsers | None, sparse: bool) -> dict[str, InputSpec]:
    """Return the input of each column in `names`, which form one numeric block."""
    if parsers is None:
        return dict.fromkeys(names, InputSpec("sparse" if sparse else "number"))
    distinct_inputs = [InputSpec("number", number_parser=parser) for parser in parsers.distinct]
    return {name: distinct_inputs[index] for name, index in zip(names, parsers.indices, strict=True)}


def build_inputs(columns: Sequence[Column]) -> dict[str, InputSpec]:
    """Return the inputs, by name, that parse new rows as the training `columns` were parsed."""
    inputs: dict[str, InputSpec] = {}
    for column in columns:
        match column:
            case NumericBlock():
                inputs |= build_number_inputs(column.names, column.parsers, is_sparse(column.values))
            case CategoricalColumn():
                inputs[column.name] = InputSpec("category", column.categories)
            case DatetimeColumn():
                inputs[column.name] = InputSpec("date", date_parser=column.parser)
            case _:
                inputs[column.name] = InputSpec("text")
    return inputs


class Encoder(Protocol):
    """A fitted transformer from input columns to a feature matrix."""

    @property
    def features(self) -> FeatureList: ...

    def transform(self, columns: Sequence[Column]) -> Matrix: ...

    def parse_input(self, frame: pl.DataFrame, sparse_block: NumericBlock | None = None) -> tuple[Column, ...]:
        """Parse the `inputs` in `frame` into the columns that `transform` takes. `sparse_block` has any sparse ones."""

    @property
    def inputs(self) -> dict[str, InputSpec]:
        """The required input columns, by name."""


REJECTED = -1  # the predicted class index of a rejected row


@dataclass(frozen=True, kw_only=True)
class DecisionRule(Component, Stored):
    """A mapping from scores to labels, used alike by evaluation, the views and `predict`."""

    can_reject: ClassVar[bool] = False  # whether it may predict `REJECTED`
    is_default: ClassVar[bool] = True  # whether a model has it when no `decision.` key is set
    is_tuned: ClassVar[bool] = False  # whether it meets a target on out-of-fold scores
    cli_flag: ClassVar[str | None] = None  # the flag of `workbench predict` that selects it

    @property
    def warning(self) -> str | None:
        """Sentences that say why the fitted rule misses its target, or None if it does not."""
        return None

    def describe(self, pipeline: Pipeline) -> str:
        """Return sentences that state the fitted rule of `pipeline`, and how it was chosen."""
        summary = self.get_summary()
        return f"Scores became labels by this rule: {summary[0].lower()}{summary[1:]}"

    def check_compatibility(self, pipeline: Pipeline) -> str | None:
        """Return the reason why this rule cannot be applied to the scores of `pipeline`, or None if it can."""
        return None

    def fit(self, pipeline: Pipeline, training_set: TrainingSet, out_of_fold: OutOfFoldScores) -> Self:
        """Return this rule with any parameters that it learns from the `out_of_fold` scores of `training_set`."""
        return self

    def predict(self, pipeline: Pipeline, scores: Array) -> Array:
        """Return the class index of each row of `scores`, or an indicator matrix in a multilabel task."""
        raise NotImplementedError


@dataclass(frozen=True, eq=False)
class PriorCorrection(Stored, tag="correction"):
    """An affine map from a rebalanced model's log probabilities to those under the original class priors."""

    offsets: Array
    slope: float = 1.0
    log_floor: float = -math.inf  # the log of a constant added to each probability, so that zeros can be corrected

    def apply(self, logits: Array) -> Array:
        """Return the corrected log probabilities for `logits`, of shape (n_samples, n_classes)."""
        if self.log_floor != -math.inf:
            logits = np.logaddexp(log_softmax(logits), self.log_floor)
        return log_softmax(self.slope * logits + self.offsets)


@dataclass(frozen=True, eq=False)
class Pipeline(Stored, tag="pipeline"):
    """All that is fitted on one training set, from raw columns to labels."""

    encoder: Encoder
    model: FittedModel
    decision_rule: DecisionRule
    classes: tuple[str, ...]
    class_counts: Array  # in the training set
    balanced_counts: Array  # after oversampling or class weighting
    prior_correction: PriorCorrection | None = None  # set if dividing by the rebalancing factors is inaccurate

    @property
    def seen_class_indices(self) -> Array:
        return np.flatnonzero(self.class_counts)

    @property
    def seen_classes(self) -> tuple[str, ...]:
        return tuple(self.classes[index] for index in self.seen_class_indices)

    @property
    def has_probabilities(self) -> bool:
        return self.model.score_type != "margin"

    @property
    def is_rebalanced(self) -> bool:
        return not np.allclose(self.class_counts, self.balanced_counts)

    def decision_function(self, X: Matrix, progress: Progress | None = None) -> Array:
        """Return the model's scores for `X`, aligned with `classes` even if the training set lacked some of them."""
        return self.align_scores(self.model.score_in_batches(X, progress or Progress()))

    def align_scores(self, scores: Array) -> Array:
        """Return the model's `scores`, which cover the seen classes, with the lowest score for each unseen class."""
        if len(self.seen_class_indices) == len(self.classes):
            return scores
        unseen_score = 0.0 if self.model.score_type == "probability" else -np.inf
        aligned_scores = np.full((len(scores), len(self.classes)), unseen_score)
        aligned_scores[:, self.seen_class_indices] = self.expand_binary_scores(scores)
        return aligned_scores[:, 1] if len(self.classes) == 2 and not self.model.is_multilabel else aligned_scores

    def predict(self, scores: Array) -> Array:
        """Return the class index of each row of `scores`, which is `REJECTED` if the decision rule rejects it."""
        return self.decision_rule.predict(self, scores)

    def compute_probabilities(self, scores: Array) -> Array:
        """Return the class probabilities for `scores`, of shape (n_samples, n_classes)."""
        probabilities = np.exp(self.compute_log_probabilities(scores))
        if self.model.score_type == "probability":
            return probabilities.round(12)  # removes the error of exp(log(p)), so that 3 votes of 5 are exactly 0.6
        return probabilities

    def compute_log_probabilities(self, scores: Array) -> Array:
        """Return log probabilities of shape (n_samples, n_classes), corrected to the training set's class priors."""
        if self.model.is_multilabel:
            return np.asarray(-np.logaddexp(0, -scores))
        seen_indices = self.seen_class_indices
        rebalancing_factors = np.ones(len(self.classes))
        rebalancing_factors[seen_indices] = self.balanced_counts[seen_indices] / self.class_counts[seen_indices]
        correction = self.prior_correction or PriorCorrection(-np.log(rebalancing_factors))
        return correction.apply(self.compute_logits(scores))

    def compute_logits(self, scores: Array) -> Array:
        """Return the uncorrected log probabilities for `scores`, up to an additive constant per row."""
        class_scores = self.expand_binary_scores(scores)
        return safe_log(class_scores) if self.model.score_type == "probability" else class_scores

    def expand_binary_scores(self, scores: Array) -> Array:
        """Return `scores` with shape (n_samples, n_classes), adding the negative class's column in a binary task."""
        if scores.ndim == 2:
            return scores
        if self.model.score_type == "probability":
            return np.array([1 - scores, scores]).T
        return np.array([-scores / 2, scores / 2]).T
