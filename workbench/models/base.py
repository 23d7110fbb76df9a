"""The base class of all models."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Self

from workbench.core.arrays import Array
from workbench.core.dataset import Dataset
from workbench.core.estimator import FittedModel, InputRequirements, OutOfFoldScores, TrainingSet
from workbench.core.options import Component, option
from workbench.core.progress import Progress
from workbench.core.target import Target
from workbench.core.task_type import ALL_TASK_TYPES, TaskType

type FitFunction = Callable[[Any, TrainingSet, Progress], FittedModel]


@dataclass(frozen=True, eq=False)
class RegularizationPath:
    """Models that share a training set and differ only in `Model.path_parameter`."""

    models: Sequence[Any]
    build_training_set: Callable[[Progress], TrainingSet]  # deferred, since it is slow and its result is large


@dataclass(frozen=True, kw_only=True)
class Model(Component):
    """An unfitted model. Its options are the `model.` keys."""

    task_types: ClassVar[frozenset[TaskType]] = ALL_TASK_TYPES  # multilabel tasks are fitted one-vs-rest
    input_requirements: ClassVar[InputRequirements] = InputRequirements()
    has_probabilities: ClassVar[bool] = True  # without calibration
    supports_rebalancing: ClassVar[bool] = True  # whether oversampling and class weights apply
    relative_fit_time: ClassVar[int | None] = 50  # a leaderboard runs the fastest first, and skips a model with None

    # Fits that differ only in this option form a path, which runs in ascending order unless `is_path_descending`.
    path_parameter: ClassVar[str | None] = None
    is_path_descending: ClassVar[bool] = False
    calibrate: str = option(
        "none",
        "Probability calibration of the scores, by cross-validation on the training set.",
        choices=("none", "sigmoid", "isotonic"),
        advanced=True,
    )

    @property
    def time_budget(self) -> float | None:
        """The seconds that a run may take, or None for a model that does not search against a deadline."""
        return None

    def check_compatibility(self, dataset: Dataset, target: Target, training_set: TrainingSet) -> str | None:
        """Return the reason why this model cannot be fitted on the data, or None if it can."""
        if target.task_type not in self.task_types:
            return f"it supports {' and '.join(sorted(self.task_types))} tasks, not {target.task_type}"
        return self.check_data(dataset, target, training_set)

    def check_data(self, dataset: Dataset, target: Target, training_set: TrainingSet) -> str | None:
        """Return the reason why this model cannot be fitted on data of a supported task type, or None."""
        return None

    def tune_hyperparameters(self, training_set: TrainingSet, progress: Progress) -> Self:
        """Return this model with its automatic options selected on the inner folds of `training_set`."""
        return self

    def fit(self, training_set: TrainingSet, progress: Progress) -> FittedModel:
        """Return this model fitted on `training_set`."""
        raise NotImplementedError

    def fit_within_budget(
        self, training_set: TrainingSet, progress: Progress, fit_name: str, n_test_rows: int
    ) -> tuple[FittedModel, OutOfFoldScores]:
        """Fit a model that has a `time_budget`, leaving time to score `n_test_rows` rows.

        `fit_name` identifies the fit in a saved experiment. If cancelled, return the best model so far.
        """
        raise NotImplementedError

    @classmethod
    def build_fit_functions(cls, paths: Sequence[RegularizationPath], jobs: int) -> list[FitFunction]:
        """Return a fit function for each of `paths`, which have the same features. The functions may share work."""
        return [lambda model, training_set, progress: model.fit(training_set, progress) for _ in paths]


def convert_to_scores(probabilities: Array) -> Array:
    """Return `probabilities`, of shape (n_samples, n_classes), in the shape of `FittedModel.decision_function`."""
    return probabilities[:, 1] if probabilities.shape[1] == 2 else probabilities
