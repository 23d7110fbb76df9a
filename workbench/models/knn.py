"""The k-nearest-neighbors classifier."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import ClassVar, Self

import numpy as np
import polars as pl

from workbench.core.arrays import Array, Matrix, is_sparse
from workbench.core.dataset import Dataset
from workbench.core.display import Block, Table
from workbench.core.errors import WorkbenchError
from workbench.core.estimator import FeatureList, FittedModel, InputRequirements, ScoreType, TrainingSet
from workbench.core.options import option
from workbench.core.progress import Progress
from workbench.core.target import Target
from workbench.models.base import Model, convert_to_scores
from workbench.models.solvers.neighbors import NeighborIndex


@dataclass(frozen=True, kw_only=True)
class KNearestNeighbors(Model):
    """k-nearest neighbors: a vote among the most similar training rows."""

    name: ClassVar[str] = "knn"
    relative_fit_time: ClassVar[int] = 40
    input_requirements: ClassVar[InputRequirements] = InputRequirements(char_ngrams=False)
    path_parameter: ClassVar[str] = "k"
    is_path_descending: ClassVar[bool] = True  # the neighbors for the largest k are reused for every smaller k
    k: int = option(11, "The number of neighbors that vote.", at_least=1)
    distance: str = option(
        "auto",
        "The distance metric; `auto` is cosine for text and Euclidean otherwise.",
        choices=("auto", "cosine", "euclidean"),
        advanced=True,
    )

    def check_data(self, dataset: Dataset, target: Target, training_set: TrainingSet) -> str | None:
        return self._check_row_count(len(training_set.y))

    def fit(self, training_set: TrainingSet, progress: Progress) -> FittedKnn:
        if reason := self._check_row_count(len(training_set.y)):
            raise WorkbenchError(reason)
        is_cosine = self.distance == "cosine" or (self.distance == "auto" and training_set.features.has_only_terms)
        index = training_set.get_cached(NeighborIndex, is_cosine)
        index.precompute(progress)
        return FittedKnn(
            index=index,
            k=self.k,
            y=training_set.y,
            sample_weight=training_set.sample_weight,
            row_indices=training_set.row_indices,
        )

    def _check_row_count(self, n_samples: int) -> str | None:
        if self.k > n_samples:
            return f"k is {self.k}, but there are only {n_samples:,} training rows; lower model.k"
        return None


@dataclass(frozen=True, eq=False, kw_only=True)
class FittedKnn(FittedModel, tag="votes"):
    """The indexed training rows of a k-nearest-neighbors classifier."""

    score_type: ClassVar[ScoreType] = "probability"
    max_train_eval_rows: ClassVar[int | None] = 1_000
    index: NeighborIndex
    k: int
    y: Array
    sample_weight: Array
    row_indices: Array  # each training row's index in the dataset

    def anonymize(self) -> Self:
        return replace(self, row_indices=np.arange(len(self.row_indices)))

    def get_privacy_notice(self) -> str:
        return "It holds training rows, as their features and classes: k-nearest neighbors stores all of them."

    @property
    def batch_size(self) -> int:
        X = self.index.X
        batch_size = 4_000_000 // len(self.y) if is_sparse(X) else min(2**31 // X.size, 320)
        return int(max(32, batch_size))

    def decision_function(self, X: Matrix) -> Array:
        neighbors = self.index.find_neighbors(X, self.k)
        n_queries = len(neighbors)
        n_classes = int(self.y.max()) + 1
        flat_indices = np.arange(n_queries)[:, None] * n_classes + self.y[neighbors]
        flat_votes = np.bincount(flat_indices.ravel(), self.sample_weight[neighbors].ravel(), n_queries * n_classes)
        votes = flat_votes.reshape(-1, n_classes)
        return convert_to_scores(votes / votes.sum(axis=1, keepdims=True))

    def explain(self, row: Matrix, features: FeatureList, classes: Sequence[str]) -> list[Block]:
        neighbors = self.index.find_neighbors(row, self.k)[0]
        proximity_name = "cosine" if self.index.is_cosine else "distance"
        columns = {
            "row": self.row_indices[neighbors],
            "votes for": pl.Series(classes).gather(self.y[neighbors]),
            proximity_name: self.index.compute_proximity(row, neighbors),
        }
        return [Table("neighbours", pl.DataFrame(columns), f"The {self.k} nearest training rows")]
