"""Types shared by preprocessing and the models: feature metadata, training sets and fitted models."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import IntEnum
from itertools import chain
from typing import Any, ClassVar, Literal, Self, cast

import numpy as np

from workbench.core.arrays import Array, Matrix
from workbench.core.display import Block
from workbench.core.progress import Progress
from workbench.core.serialization import Stored
from workbench.core.task_type import TaskType

Status = Literal["converged", "stopped", "limit", "diverged", "failed", "cancelled"]
ScoreType = Literal["log-odds", "probability", "margin"]
type FoldIndices = tuple[Array, Array]  # training indices and validation indices
MAX_LOW_CARDINALITY = 32  # a column with more categories is better represented by target encoding


class FeatureKind(IntEnum):
    """The statistical type of an encoded feature."""

    NUMERIC = 0
    BINARY = 1
    ONE_HOT = 2
    COUNT = 3  # sparse and non-negative
    TERM = 4  # a word or character n-gram
    ORDINAL = 5  # a category's integer code, whose order has no meaning
    TARGET_ENCODED = 6  # a category's out-of-fold class frequency
    EMBEDDING = 7


@dataclass(frozen=True)
class InputRequirements:
    """The preprocessing that a model requires."""

    scaling: bool = True
    term_counts: bool = False  # term counts instead of TF-IDF, and a one-hot column for every category
    char_ngrams: bool = True  # whether `features.chars=auto` may add character n-grams
    true_density: bool = False  # each class's true log P(x, class) instead of features
    one_hot: bool = True
    ordinal: bool = False  # one column of category codes, with -1 for a missing or unseen category
    target_encoding: bool = False  # of ordinal columns, and of integer columns that behave like categories
    imputation: bool = True  # if false, a missing value stays NaN
    passthrough: bool = False  # the user's unprocessed rows instead of features


@dataclass(frozen=True, eq=False)
class FeatureList:
    """The name, kind and source column of each encoded feature."""

    names: tuple[str, ...]
    kinds: Array
    groups: Array  # features derived from the same column have the same group index
    column_by_group: Mapping[int, str] = field(default_factory=dict)  # only for groups of categories or terms

    @classmethod
    def from_names(cls, names: Iterable[str], kinds: FeatureKind | Array, column: str | None = None) -> Self:
        """Return a feature list with a single group, derived from the input column named `column`."""
        names = tuple(names)
        return cls(names, np.full(len(names), kinds), np.zeros(len(names), int), {0: column} if column else {})

    @classmethod
    def concatenate(cls, blocks: Sequence[FeatureList]) -> Self:
        """Return the features of all `blocks` in order, with their groups renumbered to stay distinct."""
        groups = []
        column_by_group = {}
        group_offset = 0
        for block in blocks:
            groups.append(block.groups + group_offset)
            for group, column in block.column_by_group.items():
                column_by_group[group_offset + group] = column
            group_offset += int(block.groups.max(initial=0)) + 1
        names = tuple(chain.from_iterable(block.names for block in blocks))
        return cls(names, np.concatenate([block.kinds for block in blocks]), np.concatenate(groups), column_by_group)

    def add_column_prefix(self) -> Self:
        """Return a copy in which each name is prefixed with the source column of group 0."""
        return replace(self, names=tuple(f"{self.column_by_group[0]}: {name}" for name in self.names))

    def take(self, indices: Array) -> Self:
        """Return the features at `indices`."""
        names = tuple(self.names[index] for index in indices.tolist())
        return replace(self, names=names, kinds=self.kinds[indices], groups=self.groups[indices])

    def __len__(self) -> int:
        return len(self.names)

    @property
    def has_only_terms(self) -> bool:
        return bool((self.kinds == FeatureKind.TERM).all())


@dataclass(frozen=True, eq=False)
class TrainingSet:
    """Encoded training data. Every class in `classes` occurs in `y`. In a binary task, class 1 is positive."""

    X: Matrix
    y: Array
    classes: tuple[str, ...]
    sample_weight: Array
    features: FeatureList
    row_indices: Array  # each sample's row in the dataset
    seed: int = 1
    label_values: Mapping[str, Any] = field(default_factory=dict)  # the user's value of each class, for an estimator
    is_rebalanced: bool = False  # whether class weights or oversampling were applied
    label_indicator: Array | None = None  # (n_samples, n_labels) in a multilabel task, where `y` is unused
    split_inner_folds: Callable[[], list[FoldIndices]] = list  # follows the outer split's groups and time order
    matrix_cache: dict[object, Any] = field(default_factory=dict)  # conversions of X, shared by all sets with this X

    @property
    def n_classes(self) -> int:
        return len(self.classes)

    @property
    def task_type(self) -> TaskType:
        if self.label_indicator is not None:
            return TaskType.MULTILABEL
        return TaskType.BINARY if self.n_classes == 2 else TaskType.MULTICLASS

    @property
    def scored_classes(self) -> range:
        """The indices of the classes that have a score column: only the positive class in a binary task."""
        return range(1, 2) if self.n_classes == 2 else range(self.n_classes)

    @property
    def weighted_one_hot(self) -> Array:
        """The one-hot encoding of `y` times `sample_weight`, of shape (n_samples, n_classes)."""
        matrix = np.zeros((len(self.y), self.n_classes))
        matrix[np.arange(len(self.y)), self.y] = self.sample_weight
        return matrix

    @property
    def class_counts(self) -> Array:
        """The total sample weight of each class."""
        return np.bincount(self.y, self.sample_weight, self.n_classes)

    def get_cached[T](self, convert: Callable[..., T], *args: object, **kwargs: object) -> T:
        """Return `convert(X, *args, **kwargs)`, computed once for all fits on this `X`."""
        key = (convert, args, *kwargs.items())
        if key not in self.matrix_cache:
            self.matrix_cache.setdefault(key, convert(self.X, *args, **kwargs))
        return cast(T, self.matrix_cache[key])

    def take(self, indices: Array) -> TrainingSet:
        """Return the samples at `indices`, without inner folds."""
        return replace(
            self,
            X=self.X[indices],
            y=self.y[indices],
            sample_weight=self.sample_weight[indices],
            row_indices=self.row_indices[indices],
            label_indicator=None if self.label_indicator is None else self.label_indicator[indices],
            split_inner_folds=list,
            matrix_cache={},
        )

    def take_with_folds(self, indices: Array) -> TrainingSet:
        """Return the samples at `indices`, with the inner folds restricted to them."""

        def restrict_folds() -> list[FoldIndices]:
            folds = []
            for train_indices, validation_indices in self.split_inner_folds():
                is_train = np.isin(indices, train_indices)
                is_validation = np.isin(indices, validation_indices)
                if is_train.any() and is_validation.any():
                    folds.append((np.flatnonzero(is_train), np.flatnonzero(is_validation)))
            return folds

        return replace(self.take(indices), split_inner_folds=restrict_folds)

    def get_inner_folds(self) -> list[FoldIndices]:
        """Return the inner folds, with validation rows moved to training where their class would be missing from it."""
        if self.task_type is TaskType.MULTILABEL:
            return self.split_inner_folds()
        folds = []
        for train_indices, validation_indices in self.split_inner_folds():
            is_missing_class = ~np.isin(self.y[validation_indices], self.y[train_indices])
            train_indices = np.sort(np.append(train_indices, validation_indices[is_missing_class]))
            validation_indices = validation_indices[~is_missing_class]
            if len(validation_indices) and len(np.unique(self.y[train_indices])) == self.n_classes:
                folds.append((train_indices, validation_indices))
        return folds


@dataclass(frozen=True, eq=False)
class OutOfFoldScores:
    """Scores of training rows, each from a model that was fitted without that row."""

    indices: Array  # into the training set
    scores: Array
    score_type: ScoreType

    @classmethod
    def create_empty(cls) -> Self:
        """Return the result for a training set that has no inner folds."""
        return cls(np.empty(0, int), np.empty(0), "margin")

    def __len__(self) -> int:
        return len(self.indices)


@dataclass(frozen=True, eq=False, kw_only=True)
class TrainingLog(Stored, tag="training"):
    """The convergence status and diagnostics of one fit."""

    status: Status = "converged"
    objective: float | None = None
    iterations: int | None = None
    weight_norm: float | None = None
    loss_curve: Array = field(default_factory=lambda: np.empty(0))
    first_iteration: int = 0  # the iteration number of `loss_curve[0]`
    loss_label: str = "objective"
    message: str = ""
    suggested_options: Mapping[str, str] = field(default_factory=dict)  # option values that may fix a failed fit
    search_record: str = ""  # this fit's entry in `model.reached`
    extra_metrics: dict[str, float] = field(default_factory=dict)  # additional columns of the metrics table


@dataclass(frozen=True, eq=False)
class Contributions:
    """An additive explanation: one row's scores equal `constant` plus the sum of `values` over the features."""

    values: Array  # (n_features,) or (n_features, n_classes)
    constant: Array


@dataclass(frozen=True, eq=False)
class ContributionRequest:
    """The rows whose scores a model should divide among the input columns."""

    X: Matrix
    output_weights: Array  # (n_samples, n_outputs); a row's explained score is the weighted sum of its outputs
    X_baseline: Matrix  # typical rows, whose mean contribution is 0
    feature_sources: Matrix  # (n_features, n_inputs); each feature's fraction that belongs to each input column


@dataclass(frozen=True, eq=False, kw_only=True)
class FittedModel(Stored):
    """A fitted model, stored as arrays."""

    score_type: ClassVar[ScoreType] = "margin"
    is_multilabel: ClassVar[bool] = False  # whether each class's score is an independent binary score
    max_train_eval_rows: ClassVar[int | None] = None  # the sample size for the training error, if scoring is slow
    training_log: TrainingLog = field(default_factory=TrainingLog)

    @property
    def default_threshold(self) -> float:
        """The score above which a row is positive in a binary task."""
        return 0.5 if self.score_type == "probability" else 0.0

    @property
    def batch_size(self) -> int | None:
        """The number of rows to score between cancellation checks, or None to score all rows at once."""
        return None

    @property
    def uncalibrated_model(self) -> FittedModel:
        return self

    def score_in_batches(self, X: Matrix, progress: Progress) -> Array:
        """Return `decision_function(X)`, computed in parallel batches of `batch_size` rows."""
        batch_size = self.batch_size
        if not batch_size or X.shape[0] <= batch_size:
            return self.decision_function(X)

        def score_batch(start: int) -> Array:
            return self.decision_function(X[start : start + batch_size])

        return np.concatenate(progress.map_parallel(score_batch, range(0, X.shape[0], batch_size)))

    def decision_function(self, X: Matrix) -> Array:
        """Return scores of shape (n_samples, n_classes), or (n_samples,) for the positive class of a binary task."""
        raise NotImplementedError

    def predict_classes(self, X: Matrix) -> Array:
        """Return each row's class index, for a model whose labels do not follow from its scores."""
        raise NotImplementedError

    def describe(self, features: FeatureList, classes: Sequence[str]) -> list[Block]:
        """Return display blocks that show the fitted parameters."""
        return []

    def explain(self, row: Matrix, features: FeatureList, classes: Sequence[str]) -> list[Block]:
        """Return display blocks that show how the prediction for `row`, of shape (1, n_features), is computed."""
        return []

    def compute_contributions(self, row: Matrix) -> Contributions | None:
        """Return each feature's additive contribution to the scores of `row`, or None if there is no decomposition."""
        return None

    def compute_input_contributions(self, request: ContributionRequest) -> Array | None:
        """Return additive contributions of shape (n_samples, n_inputs), or None if there is no decomposition."""
        return None

    def get_feature_importances(self, n_features: int) -> Array | None:
        """Return each feature's signed importance for each class, shaped like `Contributions.values`, or None."""
        return None

    def implements_method(self, method_name: str) -> bool:
        """Return whether the uncalibrated model overrides the optional method `method_name`."""
        return getattr(type(self.uncalibrated_model), method_name) is not getattr(FittedModel, method_name)
