"""Fitting along regularization paths: tasks that differ only in one parameter, such as C, use warm starts."""

import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import chain

from workbench.core.arrays import group_by
from workbench.core.errors import Cancelled, describe_error
from workbench.core.estimator import TrainingLog, TrainingSet
from workbench.core.evaluation import Evaluation
from workbench.core.progress import Progress
from workbench.experiments.results.fit import FitResult, Trial
from workbench.experiments.runner.task import FeatureCache, FitTask
from workbench.experiments.runner.training import evaluate_pipeline, fit_pipeline
from workbench.experiments.runner.tuning import tune_hyperparameters
from workbench.models.base import FitFunction, RegularizationPath
from workbench.preprocessing.resampling import Rebalancing

ProgressFactory = Callable[[FitTask], Progress]  # called when a task starts


def group_into_paths(tasks: Sequence[FitTask]) -> list[list[FitTask]]:
    """Group `tasks` into sorted paths. Paths that share features are adjacent, so those can be evicted early."""
    paths_by_features: dict[object, dict[object, list[FitTask]]] = {}
    for task in tasks:
        paths = paths_by_features.setdefault(task.features_key, {})
        paths.setdefault(_get_path_key(task), []).append(task)
    return [
        sorted(path, key=lambda task: _get_path_position(task) or 0)
        for paths in paths_by_features.values()
        for path in paths.values()
    ]


def _get_path_key(task: FitTask) -> object:
    """Return a key that is equal for tasks that have the same features and belong to one path."""
    model = task.config.model
    model_key: object = task.number
    if _get_path_position(task) is not None and not task.config.candidates:
        fixed_options = model.get_option_values() | {model.path_parameter: None}
        model_key = (task.config.decision, model.name, *fixed_options.items())
    return task.target, task.config.seed, task.split_indices.repeat, task.split_indices.fold, model_key


def _get_path_position(task: FitTask) -> float | None:
    """Return the sort key of `task` on its path, or None if its model has no numeric path parameter."""
    model = task.config.model
    value = getattr(model, model.path_parameter) if model.path_parameter else None
    if not isinstance(value, int | float):
        return None
    return -value if model.is_path_descending else value


class LocalExecutor:
    """An executor in this process. Paths with the same model, rows and features are passed to the model as a batch."""

    def __init__(self, paths: Sequence[Sequence[FitTask]], feature_cache: FeatureCache, jobs: int) -> None:
        self.max_concurrent_paths = jobs
        self._feature_cache = feature_cache
        self._fit_function_by_first_task: dict[FitTask, FitFunction] = {}
        untuned_paths = (path for path in paths if not path[0].config.candidates)
        for batch in group_by(untuned_paths, _get_batch_key).values():
            for path, fit_function in zip(batch, self._build_fit_functions(batch), strict=True):
                self._fit_function_by_first_task[path[0]] = fit_function

    def fit_path(self, path: Sequence[FitTask], get_progress: ProgressFactory) -> Iterator[FitResult]:
        """Yield the result of each task in `path`. An exception gives a failed result and does not stop the path."""
        fit_function = self._fit_function_by_first_task.pop(path[0], None)
        fold_data = None
        for task in path:
            start_time = time.perf_counter()
            progress = get_progress(task)
            trials: tuple[Trial, ...] = ()
            try:
                progress.raise_if_cancelled()
                if task.config.candidates:
                    task, trials = tune_hyperparameters(task, fit_tasks, progress)
                fit_function = fit_function or self._build_fit_functions([[task]])[0]
                fold_data = fold_data or self._feature_cache.get_fold_data(task, progress)
                pipeline = fit_pipeline(task, fold_data, fit_function, fit_tasks, progress)
                training_log = pipeline.model.training_log
                evaluation = None
                if training_log.status != "diverged":
                    evaluation = evaluate_pipeline(fold_data, task.config.model, pipeline, progress)
                fit = build_fit_result(task, training_log, evaluation)
            except Cancelled:
                raise
            except Exception as error:
                fit = build_fit_result(task, TrainingLog(status="failed", message=describe_error(error)))
            yield replace(fit, trials=trials, seconds=time.perf_counter() - start_time)

    def _build_fit_functions(self, batch: Sequence[Sequence[FitTask]]) -> list[FitFunction]:
        """Return one fit function for each path in `batch`."""
        regularization_paths = [self._build_regularization_path(path) for path in batch]
        model = batch[0][0].config.model
        return model.build_fit_functions(regularization_paths, self.max_concurrent_paths)

    def _build_regularization_path(self, path: Sequence[FitTask]) -> RegularizationPath:
        def get_training_set(progress: Progress) -> TrainingSet:
            return self._feature_cache.get_fold_data(path[0], progress).training_set

        return RegularizationPath([task.config.model for task in path], get_training_set)


def _get_batch_key(path: Sequence[FitTask]) -> object:
    """Return a key that is equal for paths with the same model and training matrix."""
    task = path[0]
    may_repeat_rows = task.target.label_indicator is not None or task.config.features[Rebalancing].oversample
    return task if may_repeat_rows else (task.features_key, task.config.model.name)


def fit_tasks(tasks: Sequence[FitTask], progress: Progress) -> list[FitResult]:
    """Fit `tasks` in parallel, without storing them. The results are in path order."""
    jobs_per_task = max(1, progress.jobs // len(tasks))
    paths = group_into_paths(tasks)
    executor = LocalExecutor(paths, FeatureCache(), progress.jobs)

    def fit_path(path: Sequence[FitTask]) -> list[FitResult]:
        return list(executor.fit_path(path, lambda _: progress.create_child(jobs_per_task)))

    return list(chain.from_iterable(progress.map_parallel(fit_path, paths)))


def build_fit_result(task: FitTask, training_log: TrainingLog, evaluation: Evaluation | None = None) -> FitResult:
    return FitResult(
        number=task.number,
        params=task.config.values,
        swept_params=task.config.swept_params,
        repeat=task.split_indices.repeat,
        fold=task.split_indices.fold,
        dataset_name=task.dataset.name,
        is_synthetic=task.dataset.is_synthetic,
        fingerprint=task.dataset.fingerprint,
        positive=task.target.positive_class,
        training_log=training_log,
        evaluation_or_none=evaluation,
    )
