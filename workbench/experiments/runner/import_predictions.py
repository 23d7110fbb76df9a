"""Import of another tool's predictions for the test rows of a dataset, as a run."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from statistics import fmean

import numpy as np
import polars as pl

from workbench.core.arrays import Array, log_softmax, safe_log
from workbench.core.errors import InputError
from workbench.core.estimator import TrainingLog
from workbench.core.evaluation import Evaluation
from workbench.core.expectations import Check
from workbench.core.issues import RunWarning
from workbench.core.pipeline import Pipeline
from workbench.core.progress import Progress
from workbench.core.target import Target
from workbench.datasets.external_predictions import ExternalPredictions, read_predictions
from workbench.experiments.config.config import Config, drop_model_params
from workbench.experiments.config.experiment import Experiment
from workbench.experiments.config.toml_io import to_toml
from workbench.experiments.results.fit import IMPORTED, FitResult
from workbench.experiments.results.run import Run
from workbench.experiments.runner.path_fitting import build_fit_result
from workbench.experiments.runner.plan import resolve_data_defaults
from workbench.experiments.runner.run_writer import RunWriter
from workbench.experiments.runner.task import FitTask, build_test_set
from workbench.experiments.storage.dataset_cache import load_cached_dataset
from workbench.metrics.roc import compute_roc_curve
from workbench.model_selection.split_input import build_split_input
from workbench.models.decision_rules.argmax import ArgmaxRule
from workbench.models.score_only import ImportedLogitsModel, NullEncoder, ScoreOnlyModel


class PredictionCountError(InputError):
    """A predictions file whose length differs from the number of test rows."""

    def __init__(self, file_name: str, actual_count: int, dataset_name: str, expected_count: int) -> None:
        super().__init__(
            f"{file_name} has {actual_count:,} predictions, but {dataset_name} has {expected_count:,} test rows"
        )
        self.actual_count = actual_count
        self.expected_count = expected_count


def import_predictions(
    path: Path, experiment: Experiment, progress: Progress, restrict_check: Callable[[Check, Run], Check]
) -> Run:
    """Store the predictions in `path` as a run of `experiment`, with `restrict_check` applied to each of its checks.

    The file has one line for each test row, either in the dataset's order or with ids. With k-fold cross-validation,
    every row is a test row.
    """
    config, *other_configs = experiment.get_configs()
    if other_configs or config.split.repeats > 1:
        raise InputError("imported predictions need a single config; remove the sweep and split.repeats")
    if not path.is_file():
        raise InputError(f"there is no file '{path}'")
    run, fit_by_task = build_imported_run(path, config, progress)
    writer = RunWriter()
    run = replace(
        run,
        id=writer.run_directory.id,
        experiment=to_toml(experiment),
        checks=tuple(restrict_check(check, run) for check in experiment.checks),
        load_dataset=writer.run_directory.load_dataset,
    )
    writer.open_run(run)
    for task, fit in fit_by_task.items():
        writer.save_fit(task, fit)
    writer.close_run(run)
    return replace(run, notes=(*writer.storage_warnings, *run.notes))


def build_imported_run(path: Path, config: Config, progress: Progress) -> tuple[Run, dict[FitTask, FitResult]]:
    """Return an unsaved run for the predictions in `path`, and its fits by task."""
    dataset = load_cached_dataset(config.data, progress)
    if config.decision.assigned_keys:
        message = "does not apply to imported predictions; set it to `none`"
        raise InputError(message, config.decision.assigned_keys[0])
    target = Target.from_labels(dataset.labels, config.data.positive)
    if target.is_multilabel:
        message = "multilabel predictions cannot be imported; name one label, or `none` for a multiclass task"
        raise InputError(message, "data.positive")
    config = resolve_data_defaults(config, dataset, target.positive_class or config.data.positive)
    splits = config.split.generate_splits(build_split_input(dataset, target, config.split), config.seed)
    test_indices = np.sort(np.concatenate([indices.test for indices in splits]))
    predictions = read_predictions(path, dataset.labels, target, progress)
    if predictions.row_count != len(test_indices):
        raise PredictionCountError(path.name, predictions.row_count, dataset.name, len(test_indices))
    scores, model, score_note = _convert_to_scores(predictions, len(target.classes), path.name)
    order = _align_predictions(predictions.ids, dataset.ids.gather(test_indices), path.name)
    params = drop_model_params(config.values) | {"model.name": IMPORTED, "model.file": str(path.resolve())}

    fit_by_task = {}
    for number, indices in enumerate(splits, 1):
        class_counts = np.maximum(np.bincount(target.codes[indices.train], minlength=len(target.classes)), 1)
        task = FitTask(number, config, dataset, target, indices)
        line_indices = order[np.searchsorted(test_indices, indices.test)]
        evaluation = Evaluation(
            pipeline=Pipeline(NullEncoder(), model, ArgmaxRule(), target.classes, class_counts, class_counts),
            test_set=build_test_set(task),
            target=target.take(indices.test),
            scores=scores[line_indices],
            external_predictions=None if predictions.y_pred is None else predictions.y_pred[line_indices],
            n_train=len(indices.train),
            train_error=None,
            mean_nonzeros=(),
        )
        fit_by_task[task] = replace(build_fit_result(task, TrainingLog(), evaluation), params=params)
    run = Run(
        kind="imported",
        title=f"{path.name} on {dataset.name}",
        about=f"Predictions imported from {path}.",
        experiment="",
        fits=tuple(fit_by_task.values()),
        planned=len(fit_by_task),
        notes=tuple(RunWarning(text) for text in (predictions.note, score_note) if text),
        load_dataset=lambda _: dataset,
    )
    return run, fit_by_task


def _align_predictions(prediction_ids: pl.Series | None, test_ids: pl.Series, file_name: str) -> Array:
    """Return the index in `prediction_ids` of each id in `test_ids`. Without ids, match by position."""
    if prediction_ids is None or prediction_ids.equals(test_ids):
        return np.arange(len(test_ids))
    expected_ids = set(test_ids)
    index_by_id = {}
    for index, row_id in enumerate(prediction_ids):
        normalized_id = row_id if row_id in expected_ids else str(row_id).removesuffix(".0")
        index_by_id[normalized_id] = index
    missing_ids = [row_id for row_id in test_ids if row_id not in index_by_id]
    if missing_ids:
        raise InputError(
            f"{file_name} has no prediction for the test row with id {missing_ids[0]}; "
            "remove its id column to match rows by position"
        )
    if len(index_by_id) < len(test_ids):
        raise InputError(f"{file_name} has duplicate ids, so its rows must be in the dataset's order")
    return np.array([index_by_id[row_id] for row_id in test_ids])


def _convert_to_scores(
    predictions: ExternalPredictions, n_classes: int, file_name: str
) -> tuple[Array, ScoreOnlyModel, str]:
    """Return decision scores, a placeholder model that declares their type, and a note for the user."""
    probabilities = predictions.probabilities
    y_pred = predictions.y_pred
    note = ""
    if predictions.scores is not None and predictions.scores.min() >= 0 and predictions.scores.max() <= 1:
        probabilities = np.column_stack([1 - predictions.scores, predictions.scores])
        note = f"The scores in {file_name} are all between 0 and 1, so they are treated as probabilities."
    if probabilities is not None:
        log_probabilities = safe_log(probabilities)
        scores = log_probabilities[:, 1] - log_probabilities[:, 0] if n_classes == 2 else log_probabilities
    elif predictions.scores is not None:
        scores = predictions.scores
    else:
        assert y_pred is not None
        scores = 2.0 * y_pred - 1 if n_classes == 2 else np.eye(n_classes)[y_pred]
        note = f"{file_name} has labels but no scores, so its ROC curve has one point and its AUC is underestimated."
    if y_pred is not None and _has_inconsistent_labels(y_pred, scores):
        raise InputError(f"the labels in {file_name} are inconsistent with its scores; remove one of the two")
    model = ScoreOnlyModel() if probabilities is None else ImportedLogitsModel()
    return scores, model, note


def _has_inconsistent_labels(y_pred: Array, scores: Array) -> bool:
    """Return whether `scores` rank `y_pred` worse than chance.

    A rebalanced model does not predict the argmax, but its labels still correlate with its scores.
    """
    scores_by_class = {1: scores} if scores.ndim == 1 else dict(enumerate(log_softmax(scores).T))
    curves = [compute_roc_curve(y_pred == code, class_scores) for code, class_scores in scores_by_class.items()]
    aucs = [curve.auc for curve in curves if curve.is_defined]
    return bool(aucs) and fmean(aucs) < 0.5
