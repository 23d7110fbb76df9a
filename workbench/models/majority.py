"""The majority-class baseline."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from workbench.core.arrays import Array, Matrix
from workbench.core.estimator import FittedModel, ScoreType, TrainingSet
from workbench.core.progress import Progress
from workbench.models.base import Model, convert_to_scores


@dataclass(frozen=True, kw_only=True)
class MajorityClassifier(Model):
    """Majority-class baseline: always the most frequent training class."""

    name: ClassVar[str] = "majority"
    supports_rebalancing: ClassVar[bool] = False
    relative_fit_time: ClassVar[int] = 0

    def fit(self, training_set: TrainingSet, progress: Progress) -> FittedDummy:
        class_counts = training_set.class_counts
        return FittedDummy(class_priors=class_counts / class_counts.sum())


@dataclass(frozen=True, eq=False, kw_only=True)
class FittedDummy(FittedModel, tag="constant"):
    """A model that predicts the class priors for every row."""

    score_type: ClassVar[ScoreType] = "probability"
    class_priors: Array

    def decision_function(self, X: Matrix) -> Array:
        return convert_to_scores(np.tile(self.class_priors, (X.shape[0], 1)))
