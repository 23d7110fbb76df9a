"""The test-set predictions of one fitted pipeline."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import ClassVar

import numpy as np
import polars as pl

from workbench.core.arrays import Array
from workbench.core.pipeline import REJECTED, Pipeline
from workbench.core.serialization import Stored
from workbench.core.target import Target, compute_correct_mask


@dataclass(frozen=True, eq=False)
class TestSet(Stored, tag="held-out"):
    """The indices and metadata of one split's test rows."""

    is_shared: ClassVar[bool] = True

    row_indices: Array
    ids: pl.Series
    is_train_duplicate: Array  # whether each row has an identical row in the training set
    has_significant_duplicates: bool  # whether such duplicates are unlikely to occur by chance
    unseen_category_counts: Mapping[str, int]  # for each column, the rows whose category is not in the training set
    sample_weight: Array | None = None
    cluster_ids: Array | None = None  # rows with correlated errors have the same id
    split_diagram: Array | None = None  # from `build_split_diagram`; it covers the training rows too


@dataclass(frozen=True, eq=False, kw_only=True)
class Evaluation(Stored, tag="outcome"):
    """A fitted pipeline with its scores on the test set."""

    pipeline: Pipeline
    test_set: TestSet
    target: Target  # of the test rows
    scores: Array
    n_train: int
    train_error: float | None  # None for imported predictions
    mean_nonzeros: tuple[float, ...]  # per training row and per test row
    bayes_bounds: Mapping[str, float] = field(default_factory=dict)  # lower bounds by metric name, if they are known
    external_predictions: Array | None = None  # imported labels, whose decision rule is unknown

    @cached_property
    def y_pred(self) -> Array:
        """The predicted class indices, with `REJECTED` for a rejected row, or a multilabel indicator matrix."""
        if self.external_predictions is not None:
            return self.external_predictions
        return self.pipeline.predict(self.scores)

    @cached_property
    def y_true(self) -> Array:
        return self.target.get_true_labels(self.y_pred)

    @cached_property
    def is_correct(self) -> Array:
        return compute_correct_mask(self.y_true, self.y_pred)

    @cached_property
    def is_rejected(self) -> Array:
        if self.y_pred.ndim > 1:
            return np.zeros(len(self.y_pred), bool)
        return np.asarray(self.y_pred == REJECTED)

    @property
    def is_misclassified(self) -> Array:
        """The mask of the errors. A rejected row is neither correct nor misclassified."""
        return ~self.is_correct & ~self.is_rejected

    @property
    def can_reject(self) -> bool:
        return self.pipeline.decision_rule.can_reject

    @cached_property
    def sample_weight(self) -> Array:
        if self.test_set.sample_weight is None:
            return np.ones(len(self.scores), int)
        return self.test_set.sample_weight

    @property
    def has_iid_rows(self) -> bool:
        """Whether the test rows are unweighted and independent, as closed-form intervals and tests assume."""
        return self.test_set.cluster_ids is None and self.test_set.sample_weight is None

    def compute_log_probabilities(self) -> Array:
        """Return the log probabilities of the test rows, of shape (n_samples, n_classes)."""
        return self.pipeline.compute_log_probabilities(self.scores)
