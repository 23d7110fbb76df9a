"""The Rocchio (nearest centroid) classifier."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from workbench.core.arrays import Matrix, normalize_rows
from workbench.core.dataset import Dataset
from workbench.core.estimator import TrainingSet
from workbench.core.options import option
from workbench.core.progress import Progress
from workbench.core.target import Target
from workbench.models.base import Model
from workbench.models.linear import FittedLinear


@dataclass(frozen=True, kw_only=True)
class Rocchio(Model):
    """Nearest centroid: the class whose mean has the highest cosine similarity."""

    name: ClassVar[str] = "rocchio"
    has_probabilities: ClassVar[bool] = False
    relative_fit_time: ClassVar[int] = 15
    rank: str = option(
        "difference",
        "With two classes, score by cos(positive) − cos(negative), or by the positive centroid alone.",
        choices=("difference", "positive"),
    )

    def check_data(self, dataset: Dataset, target: Target, training_set: TrainingSet) -> str | None:
        if self.rank == "positive" and not target.positive_class:
            return "model.rank=positive needs a positive class; set data.positive"
        return None

    def fit(self, training_set: TrainingSet, progress: Progress) -> FittedRocchio:
        one_hot = training_set.weighted_one_hot
        centroids = normalize_rows((training_set.X.T @ one_hot).T)
        if training_set.n_classes > 2:
            return FittedRocchio(coef=centroids.T, intercept=np.zeros(training_set.n_classes))
        if self.rank == "difference":
            return FittedRocchio(coef=centroids[1] - centroids[0], intercept=np.zeros(()))
        # One centroid defines no boundary, so the threshold is the midpoint of the two classes' mean similarities.
        mean_similarities = normalize_rows(training_set.X) @ centroids[1] @ one_hot / training_set.class_counts
        return FittedRocchio(coef=centroids[1], intercept=np.asarray(-mean_similarities.mean()))


@dataclass(frozen=True, eq=False, kw_only=True)
class FittedRocchio(FittedLinear, tag="cosines"):
    """A linear model on L2-normalized rows."""

    def transform_features(self, X: Matrix) -> Matrix:
        return normalize_rows(X)
