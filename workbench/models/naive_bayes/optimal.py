"""The Bayes-optimal classifier, for synthetic data whose distribution is known."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from workbench.core.arrays import Array, Matrix
from workbench.core.dataset import Dataset
from workbench.core.estimator import FittedModel, InputRequirements, ScoreType, TrainingSet
from workbench.core.progress import Progress
from workbench.core.target import Target
from workbench.core.task_type import SINGLE_LABEL_TASK_TYPES, TaskType
from workbench.models.base import Model


@dataclass(frozen=True, kw_only=True)
class BayesOptimal(Model):
    """Bayes-optimal classifier: uses the true distribution of synthetic data, so its expected error is the lowest."""

    name: ClassVar[str] = "bayes-optimal"
    relative_fit_time: ClassVar[int] = 5
    task_types: ClassVar[frozenset[TaskType]] = SINGLE_LABEL_TASK_TYPES
    input_requirements: ClassVar[InputRequirements] = InputRequirements(scaling=False, true_density=True)

    def check_data(self, dataset: Dataset, target: Target, training_set: TrainingSet) -> str | None:
        if not dataset.true_distribution:
            return "it needs the true distribution, which only two-gaussians and discrete-source have"
        if training_set.is_rebalanced:
            return "it learns nothing from the training rows, so they cannot be rebalanced for it"
        return None

    def fit(self, training_set: TrainingSet, progress: Progress) -> FittedBayesOptimal:
        source_classes = training_set.features.names
        membership = np.array([[source == name for source in source_classes] for name in training_set.classes])
        membership[~membership.any(axis=1)] = ~membership.any(axis=0)  # "not X" is the union of the other classes
        return FittedBayesOptimal(class_membership=membership)


@dataclass(frozen=True, eq=False, kw_only=True)
class FittedBayesOptimal(FittedModel, tag="true-odds"):
    """A model whose features are the true log P(x, class) of each source class."""

    score_type: ClassVar[ScoreType] = "log-odds"
    class_membership: Array  # (n_classes, n_source_classes): the source classes that form each target class

    def decision_function(self, X: Matrix) -> Array:
        log_joint = np.column_stack([np.logaddexp.reduce(X[:, mask], axis=1) for mask in self.class_membership])
        log_joint[np.isneginf(log_joint).all(axis=1)] = 0  # for rows outside the support of the distribution
        return np.asarray(log_joint[:, 1] - log_joint[:, 0] if len(self.class_membership) == 2 else log_joint)
