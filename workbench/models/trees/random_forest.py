"""The random forest."""

import math
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
import scipy

from workbench.core.arrays import Array, Matrix
from workbench.core.dataset import Dataset
from workbench.core.estimator import FittedModel, ScoreType, TrainingSet
from workbench.core.options import option
from workbench.core.progress import Progress
from workbench.core.rank_transform import RankMatrix
from workbench.core.system.limits import MEMORY_LIMIT
from workbench.core.target import Target
from workbench.models.base import convert_to_scores
from workbench.models.solvers.trees import TreeArrays
from workbench.models.trees.base import TreeModel

_BYTES_PER_NODE = 40


@dataclass(frozen=True, kw_only=True)
class RandomForest(TreeModel):
    """Random forest: the mean of many trees, grown on bootstrap samples and random features."""

    name: ClassVar[str] = "random-forest"
    relative_fit_time: ClassVar[int] = 60

    trees: int = option(100, "The number of trees.", at_least=1, at_most=10_000)

    def check_data(self, dataset: Dataset, target: Target, training_set: TrainingSet) -> str | None:
        byte_count = self.estimate_max_nodes(training_set) * self.trees * _BYTES_PER_NODE
        hint = "unless model.min_leaf is raised or model.trees lowered"
        MEMORY_LIMIT.enforce(
            byte_count / 1e6, f"{hint}, {self.trees:,} trees of {training_set.n_classes:,} classes would take about"
        )
        return None

    def fit(self, training_set: TrainingSet, progress: Progress) -> FittedForest:
        n_samples, n_features = training_set.X.shape
        sample_weight = training_set.sample_weight
        sampling_probabilities = sample_weight / sample_weight.sum() if np.ptp(sample_weight) else None
        column_fraction = math.isqrt(n_features) / n_features

        def fit_tree(rng: np.random.Generator) -> TreeArrays:
            bootstrap_rows = rng.choice(n_samples, n_samples, p=sampling_probabilities)
            bootstrap_counts = np.bincount(bootstrap_rows, minlength=n_samples)
            seed = int(rng.integers(2**31))
            tree = self.grow_tree(training_set, bootstrap_counts, progress, seed=seed, column_fraction=column_fraction)
            leaves = np.flatnonzero(tree.children[:, 0] < 0)  # depth-first order, which matches `tree.row_indices`
            leaf_by_row = np.repeat(leaves, np.diff(tree.row_ranges[leaves])[:, 0])
            row_counts = bootstrap_counts[tree.row_indices]
            leaf_fractions = row_counts / np.bincount(leaf_by_row, row_counts)[leaf_by_row]
            probabilities = scipy.sparse.csr_array(
                (leaf_fractions, (leaf_by_row, training_set.y[tree.row_indices])),
                shape=(len(tree.thresholds), training_set.n_classes),
            )
            return TreeArrays(np.zeros(1, int), tree.children, tree.split_features, tree.thresholds, probabilities)

        training_set.get_cached(RankMatrix.from_matrix)  # computed once, before the threads need it
        trees = progress.map_parallel(fit_tree, np.random.default_rng(training_set.seed).spawn(self.trees))
        return FittedForest(trees=TreeArrays.concatenate(trees))


@dataclass(frozen=True, eq=False, kw_only=True)
class FittedForest(FittedModel, tag="forest"):
    """An ensemble of trees whose leaf probabilities are averaged."""

    score_type: ClassVar[ScoreType] = "probability"

    trees: TreeArrays

    @property
    def batch_size(self) -> int:
        return self.trees.batch_size

    def decision_function(self, X: Matrix) -> Array:
        return convert_to_scores((self.trees.sum_leaf_values(X) / len(self.trees.roots)).clip(0, 1))
