"""Selection of the fit that predicts, and refitting of its config on all rows."""

from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np

from workbench.core.arrays import Array, compute_digest
from workbench.core.columns import TextColumn
from workbench.core.dataset import Dataset
from workbench.core.errors import InputError, WorkbenchError, format_truncated_list
from workbench.core.pipeline import Pipeline
from workbench.core.progress import Progress
from workbench.core.system.threads import limit_native_threads
from workbench.core.target import Target
from workbench.datasets.in_memory.label_values import get_label_values
from workbench.experiments.config.config import Config, build_reader
from workbench.experiments.config.keys import get_key_section
from workbench.experiments.inference.label_types import get_label_type
from workbench.experiments.results.cv_results import group_by_config
from workbench.experiments.results.description import describe_fits
from workbench.experiments.results.fit import FitResult
from workbench.experiments.results.ranking import select_best_fit
from workbench.experiments.results.run import Run
from workbench.experiments.runner.path_fitting import LocalExecutor
from workbench.experiments.runner.plan import resolve_data_defaults
from workbench.experiments.runner.task import FeatureCache, FitTask
from workbench.experiments.storage.codec import CorruptFileError
from workbench.experiments.storage.history import get_run_directory
from workbench.experiments.storage.run_directory import RunDirectory
from workbench.model_selection.base import TrainTestIndices
from workbench.model_selection.split_input import build_split_input
from workbench.models.score_only import UnserializableModel
from workbench.models.sklearn_adapter import ESTIMATOR_KEY, build_not_stored_error
from workbench.preprocessing import FeatureConfig
from workbench.preprocessing.column_transformer import ColumnTransformer
from workbench.preprocessing.text.count_cache import disable_disk_cache


def select_fit(run: Run, fit_number: int | None) -> tuple[FitResult, str]:
    """Return fit `fit_number`, or the first fit of the best config if it is None, and a note that names the fit."""
    corruption_notes = _format_corruption_notes(run)
    if not run.finished:
        raise InputError(f"run {run.id} has no finished fit.{corruption_notes}".removesuffix("."))
    if run.kind == "imported":
        raise InputError(f"run {run.id} contains imported predictions, and no model")

    finished_numbers = format_truncated_list(fit.number for fit in run.finished)
    if fit_number is not None:
        for fit in run.finished:
            if fit.number == fit_number:
                return fit, f"Using fit {fit_number}: {describe_fits([fit])}."
        message = f"there is no finished fit {fit_number}; there are {finished_numbers}.{corruption_notes}"
        raise InputError(message.removesuffix("."), "--fit")
    if len({(fit.fingerprint, fit.positive) for fit in run.finished}) > 1:
        raise InputError(
            f"run {run.id} has several datasets or positive classes; choose one of {finished_numbers}", "--fit"
        )

    best_fit = select_best_fit(run)
    has_several_configs = len(group_by_config(run.finished)) > 1
    reason = f", the best by {best_fit.scoring}" if has_several_configs else ""
    return best_fit, f"Using fit {best_fit.number}{reason}: {describe_fits([best_fit])}.{corruption_notes}"


def get_fitted_pipeline(fit: FitResult) -> Pipeline:
    """Return the pipeline of `fit`. Raise InputError for a scikit-learn estimator that another process fitted."""
    model = fit.evaluation.pipeline.model
    if not isinstance(model, UnserializableModel):
        return fit.evaluation.pipeline
    if not model.pipeline:
        raise build_not_stored_error(str(fit.params[ESTIMATOR_KEY]))
    return model.pipeline


def fit_on_all_rows(config: Config, dataset: Dataset, progress: Progress) -> FitResult:
    """Fit `config` on every row of `dataset`, without writing to disk."""
    columns = tuple(
        disable_disk_cache(replace(column)) if isinstance(column, TextColumn) else column for column in dataset.columns
    )
    dataset = replace(dataset, columns=columns)
    positive_class = Target.from_labels(dataset.labels, config.data.positive).positive_class or config.data.positive
    task = _build_full_data_task(resolve_data_defaults(config, dataset, positive_class), dataset)
    feature_cache = FeatureCache()
    if not config.candidates:
        with limit_native_threads():
            training_set = feature_cache.get_fold_data(task, progress).training_set
        incompatibility = config.model.check_compatibility(dataset, task.target, training_set)
        if incompatibility:
            raise InputError(
                f"{config.model.name} is incompatible with {dataset.name}: {incompatibility}", "model.name"
            )
    return _run_task(task, feature_cache, progress)


def refit_on_all_rows(run: Run, fit: FitResult, progress: Progress) -> FitResult:
    """Fit the config of `fit` on every row.

    The result is cached in the directory of `run`, since a time-limited search would give another model each time.
    """
    if fit.has_scores_only:  # a scikit-learn estimator cannot be stored
        return _refit_config(run, fit, progress)
    run_directory = get_run_directory(run.id)
    config_items = sorted((key, value) for key, value in fit.params.items() if key != "model.reached")
    cache_path = run_directory.path / "refits" / f"{compute_digest(fit.fingerprint, config_items, fit.positive)}.npz"
    if run.id and (cached_fit := _load_cached_refit(run_directory, cache_path)):
        return cached_fit

    progress.report_stage("refitting on all rows")
    refit = _refit_config(run, fit, progress)
    if not run.id:
        return refit
    if cached_fit := _load_cached_refit(run_directory, cache_path):  # another process finished first
        return cached_fit
    with suppress(OSError):  # if the home directory is full or read-only, the next call refits again
        if run_directory.path.is_dir():
            run_directory.codec.save(refit, cache_path)
    return refit


def get_training_indices(fit: FitResult, dataset: Dataset) -> Array:
    """Return the indices in `dataset` of the rows that `fit`, or its refit on all rows, was trained on."""
    config = Config.resolve(fit.params)
    split_input = build_split_input(dataset, Target.from_labels(dataset.labels, config.data.positive), config.split)
    if len(split_input.row_indices) == fit.evaluation.n_train:
        return split_input.row_indices
    non_test_indices = np.setdiff1d(split_input.row_indices, fit.evaluation.test_set.row_indices)
    if len(non_test_indices) == fit.evaluation.n_train:
        return non_test_indices
    for split_indices in config.split.generate_splits(split_input, config.seed):
        if split_indices.repeat == fit.repeat and split_indices.fold == fit.fold:
            return split_indices.train
    return non_test_indices


def get_training_label_type(fit: FitResult, dataset: Dataset) -> str:
    """Return the NumPy dtype kind of the labels in the frame that trained `fit`, or "" if it is not in memory."""
    try:
        return get_label_type(get_label_values(build_reader(fit.params), dataset.labels).values())
    except InputError:
        return ""


def _format_corruption_notes(run: Run) -> str:
    """Return the warnings of `run` about corrupt fit files, each preceded by a space."""
    messages = [note.text for note in run.notes]
    return "".join(f" {message}" for message in messages if message.startswith("Fit ") and " is corrupt " in message)


def _load_cached_refit(run_directory: RunDirectory, path: Path) -> FitResult | None:
    """Return the fit stored at `path`, or None if the file is missing or corrupt."""
    with suppress(CorruptFileError):
        if path.is_file():
            fit: FitResult = run_directory.codec.load(path)
            return fit
    return None


def _refit_config(run: Run, fit: FitResult, progress: Progress) -> FitResult:
    """Fit the config of `fit` on every row of its dataset."""
    task = _build_full_data_task(_rebuild_config(fit), run.load_dataset(fit))
    return _run_task(task, FeatureCache(), progress)


def _rebuild_config(fit: FitResult) -> Config:
    """Return the config of `fit`, with its tuning candidates, so that a refit repeats the hyperparameter search."""
    config = Config.resolve(fit.params)
    shared_values = {
        key: value for key, value in fit.params.items() if get_key_section(key) not in ("model", "features")
    }
    candidates = [Config.resolve({**shared_values, **trial.params}) for trial in fit.trials]
    encoder = fit.evaluation.pipeline.encoder
    if not isinstance(encoder, ColumnTransformer):
        return replace(config, candidates=tuple(candidates))
    fitted_features = FeatureConfig(
        steps=tuple(step.with_fitted_state(encoder.encoders) for step in config.features.steps)
    )
    for index, candidate in enumerate(candidates):
        if candidate.features == config.features:
            candidates[index] = replace(candidate, features=fitted_features)
    return replace(config, features=fitted_features, candidates=tuple(candidates))


def _build_full_data_task(config: Config, dataset: Dataset) -> FitTask:
    """Return a task that trains `config` on every row of `dataset`. Its test set is a placeholder of one row."""
    target = Target.from_labels(dataset.labels, config.data.positive)
    row_indices = build_split_input(dataset, target, config.split).row_indices
    return FitTask(1, config, dataset, target, TrainTestIndices(row_indices, row_indices[:1]))


def _run_task(task: FitTask, feature_cache: FeatureCache, progress: Progress) -> FitResult:
    """Run `task` in this process. Raise WorkbenchError if the fit fails."""
    with limit_native_threads():
        trainer = LocalExecutor([[task]], feature_cache, progress.jobs)
        (fit,) = trainer.fit_path([task], lambda _: progress)
    progress.raise_if_cancelled()  # a cancelled search returns its best model so far instead of raising
    if not fit.evaluation_or_none:
        raise WorkbenchError(f"fitting on all rows failed: {fit.message}")
    return fit
