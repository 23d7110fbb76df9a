"""Fitting of the decision rule that an experiment's `decision.` keys select.

A target is met on inner fits that repeat the whole pipeline, from the encoder to the calibration, so that no
validation label affects the score of its own row. `auto` has a time budget, so it supplies its search's scores instead.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from workbench.core.arrays import Array
from workbench.core.errors import InputError, WorkbenchError
from workbench.core.estimator import OutOfFoldScores, TrainingSet
from workbench.core.pipeline import Pipeline
from workbench.core.progress import Progress
from workbench.core.target import compute_correct_mask
from workbench.experiments.config.decision import DecisionOptions
from workbench.experiments.results.fit import FitResult
from workbench.experiments.runner.task import FitTask
from workbench.model_selection.split_input import build_split_input
from workbench.models.decision_rules.tuned import TunedRule, ValidationScores

type TaskFitter = Callable[[Sequence[FitTask], Progress], list[FitResult]]
type _FoldScores = tuple[Pipeline, Array, Array]  # a pipeline, the dataset's indices of rows, and its scores for them


def fit_configured_rule(
    task: FitTask,
    pipeline: Pipeline,
    training_set: TrainingSet,
    out_of_fold: OutOfFoldScores,
    fit_tasks: TaskFitter,
    progress: Progress,
) -> Pipeline:
    """Return `pipeline` with the rule of `task`, if it has one. `out_of_fold` is used for a time-budgeted model."""
    rule = task.config.decision.build_rule()
    if not rule or pipeline.model.training_log.status == "diverged":
        return pipeline
    key = task.config.decision.assigned_keys[0]
    incompatibility = rule.check_compatibility(pipeline)
    if incompatibility:
        raise InputError(incompatibility, key)
    if isinstance(rule, TunedRule):
        if task.config.model.time_budget is None:
            folds = list(_fit_inner_folds(task, pipeline, training_set, fit_tasks, progress))
        else:
            folds = list(_get_search_scores(pipeline, training_set, out_of_fold))
        if not folds:
            raise WorkbenchError(f"{key} needs out-of-fold scores, but no inner fold has 2 classes to train on")
        rule = rule.tune_cutoff(pipeline, _build_validation_scores(task, rule, folds))
    return replace(pipeline, decision_rule=rule)


def _fit_inner_folds(
    task: FitTask, pipeline: Pipeline, training_set: TrainingSet, fit_tasks: TaskFitter, progress: Progress
) -> Iterator[_FoldScores]:
    """Fit `task` on each inner fold, and yield the validation scores of those that trained on several classes.

    The folds take the prior correction of `pipeline`, so that their probabilities are on the scale of the cutoff.
    """
    base_task = replace(task, config=replace(task.config, decision=DecisionOptions()), fits_prior_correction=False)
    inner_tasks = []
    for number, (train_positions, validation_positions) in enumerate(training_set.split_inner_folds()):
        train_indices = np.unique(training_set.row_indices[train_positions])  # without oversampled copies
        validation_indices = np.unique(training_set.row_indices[validation_positions])
        if len(validation_indices) and len(np.unique(task.target.codes[train_indices])) > 1:
            split_indices = replace(task.split_indices, train=train_indices, test=validation_indices)
            inner_tasks.append(replace(base_task, number=number, split_indices=split_indices))
    if not inner_tasks:
        return
    fits = sorted(fit_tasks(inner_tasks, progress), key=lambda fit: fit.number)
    evaluations = [fit.evaluation for fit in fits if fit.evaluation_or_none]
    if not evaluations:
        raise WorkbenchError(f"every inner fit for {task.config.decision.assigned_keys[0]} failed: {fits[0].message}")
    for evaluation in evaluations:
        fold_pipeline = replace(evaluation.pipeline, prior_correction=pipeline.prior_correction)
        yield fold_pipeline, evaluation.test_set.row_indices, evaluation.scores


def _get_search_scores(
    pipeline: Pipeline, training_set: TrainingSet, out_of_fold: OutOfFoldScores
) -> Iterator[_FoldScores]:
    """Yield the scores in `out_of_fold`, if there are any, once for each row of the dataset."""
    if not out_of_fold:
        return
    row_indices, positions = np.unique(training_set.row_indices[out_of_fold.indices], return_index=True)
    scores = out_of_fold.scores[positions]
    if scores.ndim == 2 and scores.shape[1] == 1:
        scores = scores[:, 0]
    yield pipeline, row_indices, pipeline.align_scores(scores)


def _build_validation_scores(task: FitTask, rule: TunedRule, folds: Sequence[_FoldScores]) -> ValidationScores:
    """Pool the scores of `folds`, and add the labels, weights and groups of their rows."""
    row_indices = np.concatenate([indices for _, indices, _ in folds])
    y_pred = np.concatenate([pipeline.compute_probabilities(scores).argmax(axis=1) for pipeline, _, scores in folds])
    y_true = task.target.take(row_indices).get_true_labels(y_pred)
    sample_weight = task.dataset.sample_weight
    groups = build_split_input(task.dataset, task.target, task.config.split).groups
    return ValidationScores(
        values=np.concatenate([rule.score_rows(pipeline, scores) for pipeline, _, scores in folds]),
        is_positive=y_true == 1,
        is_error=~compute_correct_mask(y_true, y_pred),
        sample_weight=np.ones(len(row_indices)) if sample_weight is None else sample_weight[row_indices],
        groups=None if groups is None else np.unique_inverse(groups[row_indices]).inverse_indices,
    )
