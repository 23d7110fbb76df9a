"""The base class of the decision tree and the random forest."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from workbench.core.arrays import Array
from workbench.core.estimator import InputRequirements, TrainingSet
from workbench.core.options import option
from workbench.core.progress import Progress
from workbench.core.rank_transform import RankMatrix
from workbench.models.base import Model

if TYPE_CHECKING:
    from workbench.models.solvers.cart import TreeStructure


@dataclass(frozen=True, kw_only=True)
class TreeModel(Model):
    """A model whose trees are grown by the CART solver."""

    input_requirements: ClassVar[InputRequirements] = InputRequirements(scaling=False, char_ngrams=False)

    depth: int | None = option(None, "The maximum depth of a tree; by default unlimited.", at_least=1)
    min_leaf: int = option(1, "The minimum number of training rows in a leaf.", at_least=1)

    def grow_tree(
        self, training_set: TrainingSet, sample_weight: Array, progress: Progress, **solver_options: Any
    ) -> TreeStructure:
        """Grow one tree on `training_set` with `sample_weight`. `solver_options` are passed to `cart.grow_tree`."""
        from workbench.models.solvers import cart  # imports Numba, which is slow to load

        ranks = training_set.get_cached(RankMatrix.from_matrix)
        return cart.grow_tree(
            ranks,
            training_set.y,
            sample_weight,
            progress,
            max_depth=self.depth,
            min_leaf=self.min_leaf,
            **solver_options,
        )

    def estimate_max_nodes(self, training_set: TrainingSet) -> int:
        """Return the approximate node count for random labels: one leaf per row outside the majority class."""
        n_samples = len(training_set.y)
        n_minority = n_samples - int(np.bincount(training_set.y).max())
        max_leaves: int = min(n_minority + 1, n_samples // self.min_leaf + 1, 2 ** min(self.depth or 64, 64))
        return 2 * max_leaves
