"""The fits and timings of one member during a search."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from workbench.core.arrays import Array
from workbench.core.errors import Cancelled, WorkbenchError, describe_error
from workbench.core.estimator import FittedModel, FoldIndices, ScoreType, TrainingSet
from workbench.core.progress import Progress
from workbench.core.task_type import TaskType
from workbench.models.automl.base_models import IterativeModel
from workbench.models.automl.portfolio import Member
from workbench.models.automl.search_record import CompletedWork
from workbench.models.blending import convert_to_logits
from workbench.models.one_vs_rest import fit_model

_MIN_BAGGING_FRACTION = 0.7  # of the training rows; fold models that were fitted on fewer are too weak to average
_REFIT_ROUNDS_FACTOR = 1.1
_warmed_up_model_types: set[type] = set()


@dataclass(eq=False)
class MemberState:
    """One member's fold models, out-of-fold logits and measured costs."""

    member: Member
    full_training_set: TrainingSet  # with all features
    folds: list[FoldIndices]
    max_rounds: int | None = None  # set when the deadline interrupts an iterative model
    fold_models: dict[int, FittedModel] = field(default_factory=dict)
    fold_logits: dict[int, Array] = field(default_factory=dict)
    refitted_model: FittedModel | None = None
    fold_seconds: float = 0
    tuning_seconds: float = 0
    scoring_seconds_per_row: float = 0
    error: str = ""  # why it is excluded from the ensemble

    def __post_init__(self) -> None:
        self._model = self.member.model

    @cached_property
    def _training_set(self) -> TrainingSet:
        training_set = self.member.input.build_training_set(self.full_training_set)
        return replace(training_set, split_inner_folds=lambda: self.folds)

    @property
    def _is_single_label(self) -> bool:
        return self.full_training_set.task_type is not TaskType.MULTILABEL

    @property
    def score_type(self) -> ScoreType:
        """The score type of `fold_logits`."""
        return "margin" if self.fold_models[0].score_type == "margin" else "log-odds"

    @property
    def completed_work(self) -> CompletedWork:
        if self.error:
            return CompletedWork(has_failed=True)
        return CompletedWork(len(self.fold_models), self.refitted_model is not None, self.max_rounds)

    @property
    def is_bagged(self) -> bool:
        """Whether the average of the fold models can replace a refit on all rows."""
        min_rows = _MIN_BAGGING_FRACTION * len(self.full_training_set.y)
        has_large_folds = all(len(train_indices) >= min_rows for train_indices, _ in self.folds)
        return has_large_folds and isinstance(self._model, IterativeModel) and self._is_single_label

    @property
    def estimated_refit_seconds(self) -> float:
        return self.fold_seconds * len(self.full_training_set.y) / len(self.folds[0][0])

    def fit_fold(self, fold_index: int, progress: Progress, deadline: float | None = None) -> None:
        """Fit and score the fold at `fold_index`. A failure sets `error` instead of raising."""
        if not self.error:
            with self._record_error():
                self._fit_and_score_fold(fold_index, progress, deadline)

    def refit(self, progress: Progress) -> None:
        """Fit all training rows. A failure sets `error` instead of raising."""
        if not self.error:
            with self._record_error():
                self._fit_all_rows(progress)

    def replay_work(self, work: CompletedWork, progress: Progress) -> None:
        """Make the fits that `work` records."""
        if work.has_failed:
            self.error = "model.reached records an error"
        self.max_rounds = work.max_rounds
        for fold_index in range(work.n_folds):
            self.fit_fold(fold_index, progress)
        if work.is_refitted:
            self.refit(progress)

    def truncate_folds(self, n_folds: int) -> None:
        """Discard all fold models but the first `n_folds`."""
        self.fold_models = {index: self.fold_models[index] for index in range(min(n_folds, len(self.fold_models)))}

    def get_final_models(self) -> tuple[tuple[FittedModel, ...], Array]:
        """Return the models whose logits are averaged at prediction time, and their weights."""
        models = []
        if self.is_bagged:
            models = list(self.fold_models.values())
        elif not self.refitted_model:
            models = [self.fold_models[0]]
        weights = [1] * len(models)
        if self.refitted_model:
            weights.append(max(1, len(self.folds) - len(models)))  # it replaces the folds that were not fitted
            models.append(self.refitted_model)
        return tuple(models), np.array(weights)

    @contextmanager
    def _record_error(self) -> Iterator[None]:
        """Store any exception of the block in `error`, except for a cancellation."""
        try:
            yield
        except Cancelled:
            raise
        except Exception as error:
            self.error = describe_error(error)

    def _fit_and_score_fold(self, fold_index: int, progress: Progress, deadline: float | None) -> None:
        """Fit the fold at `fold_index`. Fold 0 must be fitted first, since it also tunes the hyperparameters."""
        if fold_index == 0:
            self._warm_up(progress)
            tuning_start = time.monotonic()
            self._model = self._model.tune_hyperparameters(self._training_set, progress)
            self.tuning_seconds = time.monotonic() - tuning_start

        fit_start = time.monotonic()
        model = self._model
        train_indices, validation_indices = self.folds[fold_index]
        subset = self._training_set.take(train_indices)
        validation_set = self._training_set.take(validation_indices)
        if isinstance(model, IterativeModel) and self._is_single_label:
            model = replace(model, max_rounds=self.max_rounds or model.max_rounds)
            fitted_model = model.fit_with_early_stopping(subset, validation_set, progress, deadline)
            if fitted_model.training_log.status == "limit":
                self.max_rounds = fitted_model.training_log.iterations
        else:
            fitted_model = fit_model(model, subset, progress)

        scoring_start = time.monotonic()
        scores = fitted_model.score_in_batches(validation_set.X, progress)
        self.fold_logits[fold_index] = convert_to_logits(scores, fitted_model.score_type)
        if np.isnan(self.fold_logits[fold_index]).any():
            raise WorkbenchError("its validation scores contain NaN")
        self.fold_seconds = time.monotonic() - fit_start
        self.scoring_seconds_per_row = (time.monotonic() - scoring_start) / len(validation_indices)
        self.fold_models[fold_index] = fitted_model

    def _warm_up(self, progress: Progress) -> None:
        """Fit a few rows once per model type, so that import time is not counted as the cost of a fold."""
        model = self._model
        if type(model) in _warmed_up_model_types:
            return
        y = self._training_set.y
        first_row_per_class = np.unique(y, return_index=True)[1]
        sample = self._training_set.take(np.append(first_row_per_class.repeat(3), np.arange(20) % len(y)))
        if isinstance(model, IterativeModel):
            model = replace(model, max_rounds=1)
        fit_model(model, sample, progress).decision_function(sample.X)
        _warmed_up_model_types.add(type(model))

    def _fit_all_rows(self, progress: Progress) -> None:
        model = self._model
        if isinstance(model, IterativeModel) and self._is_single_label:
            best_rounds = [fold_model.training_log.extra_metrics["rounds"] for fold_model in self.fold_models.values()]
            model = replace(model, max_rounds=round(_REFIT_ROUNDS_FACTOR * np.mean(best_rounds)))
        self.refitted_model = fit_model(model, self._training_set, progress)
