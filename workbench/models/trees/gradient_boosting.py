"""The gradient boosting model, with early stopping on the inner folds."""

from dataclasses import dataclass, replace
from functools import partial
from typing import ClassVar

import numpy as np

from workbench.core.arrays import Array, Matrix
from workbench.core.dataset import Dataset
from workbench.core.estimator import (
    ContributionRequest,
    FittedModel,
    FoldIndices,
    InputRequirements,
    ScoreType,
    TrainingLog,
    TrainingSet,
)
from workbench.core.options import option
from workbench.core.progress import Progress
from workbench.core.system.limits import MEMORY_LIMIT
from workbench.core.target import Target
from workbench.models.base import Model
from workbench.models.solvers.trees import TreeArrays
from workbench.models.sparsity import drop_training_zeros
from workbench.models.trees.boosting import FittedBooster, fit_booster

_MAX_ROUNDS = 1_000
_ROUNDS_WITHOUT_FOLDS = 100
_MAX_BAGGING_WORK = 1_000_000  # matrix entries times trees per round; up to it, every inner fold is fitted


@dataclass(frozen=True, kw_only=True)
class GradientBoosting(Model):
    """Gradient boosting: a sum of trees, each fitted to the residuals of the previous ones."""

    name: ClassVar[str] = "gradient-boosting"
    relative_fit_time: ClassVar[int] = 70
    input_requirements: ClassVar[InputRequirements] = InputRequirements(
        scaling=False, char_ngrams=False, one_hot=False, ordinal=True, target_encoding=True, imputation=False
    )

    depth: int = option(6, "The maximum depth of a tree.", at_least=1)
    min_leaf: int = option(2, "The approximate minimum number of training rows in a leaf.", at_least=1)
    trees: int | None = option(
        None,
        "The number of trees, per class if there are several; by default set by early stopping.",
        at_least=1,
        at_most=10_000,
    )
    eta: float | None = option(
        None, "The learning rate (shrinkage); by default 0.1, or 0.2 from ten classes.", above=0, log_axis=True
    )

    def check_data(self, dataset: Dataset, target: Target, training_set: TrainingSet) -> str | None:
        n_classes = training_set.n_classes
        gradient_bytes = len(training_set.y) * 32
        tree_bytes = (self.trees or _MAX_ROUNDS) * 10_000
        hint = "unless model.trees or split.train_size is lowered"
        MEMORY_LIMIT.enforce(
            n_classes * (gradient_bytes + tree_bytes) / 1e6, f"{hint}, boosting {n_classes:,} classes would take about"
        )
        return None

    def fit(self, training_set: TrainingSet, progress: Progress) -> FittedModel:
        training_set = drop_training_zeros(training_set)  # the number of stored entries selects the bagging strategy
        n_outputs = len(training_set.scored_classes)
        default_learning_rate = 0.1 if n_outputs < 10 else 0.2  # each round costs one tree per class
        fit_rounds = partial(
            fit_booster,
            learning_rate=self.eta or default_learning_rate,
            max_depth=self.depth,
            min_leaf=self.min_leaf,
            l2=3 if n_outputs == 1 else 1,
        )
        folds = [] if self.trees else [fold for fold in training_set.split_inner_folds() if all(map(len, fold))]
        if not folds:
            return fit_rounds(training_set, None, progress, max_rounds=self.trees or _ROUNDS_WITHOUT_FOLDS)

        def fit_fold(fold: FoldIndices, jobs: int = 1) -> FittedBooster:
            subset, validation_set = map(training_set.take, fold)
            return fit_rounds(subset, validation_set, progress.create_child(jobs), max_rounds=_MAX_ROUNDS)

        # Time series folds are not a partition, and none of them trains on the latest rows.
        is_partition = sum(len(validation_indices) for _, validation_indices in folds) == len(training_set.y)
        if is_partition and training_set.X.size * n_outputs <= _MAX_BAGGING_WORK:
            members = progress.map_parallel(fit_fold, folds)
        else:
            fold_model = fit_fold(max(folds, key=lambda fold: len(fold[0])), progress.jobs)
            best_rounds = int(fold_model.training_log.extra_metrics["rounds"])
            reseeded_set = replace(training_set, seed=training_set.seed + 1)
            members = [fold_model, fit_rounds(reseeded_set, None, progress, max_rounds=best_rounds)]
        mean_rounds = round(np.mean([member.training_log.extra_metrics["rounds"] for member in members]))
        return BaggedBoosters(members=tuple(members), training_log=TrainingLog(extra_metrics={"rounds": mean_rounds}))


@dataclass(frozen=True, eq=False, kw_only=True)
class BaggedBoosters(FittedModel, tag="bagged-boosters"):
    """The mean of several boosters' logits."""

    score_type: ClassVar[ScoreType] = "log-odds"

    members: tuple[FittedBooster, ...]

    @property
    def batch_size(self) -> int:
        return self.members[0].batch_size

    def decision_function(self, X: Matrix) -> Array:
        return np.asarray(sum(member.decision_function(X) for member in self.members) / len(self.members))

    def compute_input_contributions(self, request: ContributionRequest) -> Array:
        total = sum(member.compute_input_contributions(request) for member in self.members)
        return np.asarray(total / len(self.members))


@dataclass(frozen=True, eq=False, kw_only=True)
class LegacyBoostedTrees(FittedModel, tag="boosted"):
    """Boosted trees stored as `TreeArrays`, which only runs in older formats contain."""

    score_type: ClassVar[ScoreType] = "log-odds"

    trees: TreeArrays
    base_margin: Array

    @property
    def batch_size(self) -> int:
        return self.trees.batch_size

    def decision_function(self, X: Matrix) -> Array:
        logits = self.trees.sum_leaf_values(X) + self.base_margin
        return np.asarray(logits[:, 0] if len(self.base_margin) == 1 else logits)
