"""The effect of label corrections on one split, evaluated against the original labels.

Scoring corrected rows is biased, because they were selected for disagreeing with the model. Training on them leaks
too: the models that ranked them were trained on the test rows, and accepted suggestions carry those labels into the
training set. So the review is replayed on the ranking of label issues that is computed without the test rows.
"""

from dataclasses import replace
from functools import partial

import numpy as np

from workbench.core.arrays import Array, compute_digest, to_csr, to_dense
from workbench.core.dataset import Corrections, Labels
from workbench.core.errors import WorkbenchError
from workbench.core.evaluation import Evaluation
from workbench.core.progress import Progress
from workbench.core.system.lru_cache import LruCache
from workbench.core.target import Target
from workbench.experiments.config.decision import DecisionOptions
from workbench.experiments.results.fit import CorrectionEffect, FitResult
from workbench.experiments.results.label_issues import LabelIssues, find_label_issues
from workbench.experiments.results.paired_tests import compute_bootstrap_differences
from workbench.experiments.runner.path_fitting import fit_tasks
from workbench.experiments.runner.task import FitTask
from workbench.metrics.classification import compute_metrics
from workbench.metrics.pooling import get_statistics
from workbench.model_selection.base import TrainTestIndices
from workbench.model_selection.split_input import build_split_input
from workbench.models.logistic import Logistic

_RANKING_FOLDS = 5
_MIN_REVIEW_DENSITY = 0.2  # the ranking counts as reviewed as far as this fraction of its rows has a decision

# Evaluations on the original labels, which later splits and later reviews reuse.
_evaluation_cache: LruCache[Evaluation] = LruCache(15)


def add_correction_effect(task: FitTask, fit: FitResult, progress: Progress) -> FitResult:
    """Return `fit` with its `correction_effect`, or unchanged if the dataset of `task` has no corrections.

    This needs several more fits. So sweeps are skipped, and logistic regression replaces tuning or a search.
    """
    corrections = task.dataset.corrections
    config = task.config
    if not (corrections and corrections.source and corrections.change_count and fit.evaluation_or_none):
        return fit
    if fit.correction_effect or config.swept_params or not config.split.is_out_of_sample:
        return fit
    if config.candidates or config.model.time_budget is not None:
        config = replace(config, model=Logistic(), candidates=())
    if config.decision.can_reject:  # before and after must be scored on the same rows
        config = replace(config, decision=DecisionOptions())
    config = replace(config, data=replace(config.data, corrections=None))
    original_dataset = corrections.source
    progress.report_stage("measuring the effect of the corrections")
    try:
        target = Target.from_labels(original_dataset.labels, config.data.positive)
        splits = config.split.generate_splits(build_split_input(original_dataset, target, config.split), config.seed)
        indices = next((split for split in splits if (split.repeat, split.fold) == (fit.repeat, fit.fold)), None)
        if not indices:
            return fit
        original_task = FitTask(task.number, config, original_dataset, target, indices)
        before = _evaluate_cached(original_task, indices, progress)
        after = _evaluate_task(_replay_review(original_task, corrections, progress), progress)
    except WorkbenchError:
        return fit
    metrics = dict.fromkeys([fit.scoring, "exact_match" if target.is_multilabel else "accuracy"])
    return replace(fit, correction_effect=_build_effect(config.model.name, before, after, list(metrics)))


def _build_effect(model_name: str, before: Evaluation, after: Evaluation, metrics: list[str]) -> CorrectionEffect:
    scores = {}
    statistics = {}
    for metric in metrics:
        score_before = compute_metrics(before).values[metric]
        score_after = compute_metrics(after).values[metric]
        if score_before is not None and score_after is not None:
            scores[metric] = (score_before, score_after, _compute_standard_error(before, after, metric))
        statistics_before = tuple(get_statistics(before, metric).tolist())
        statistics_after = tuple(get_statistics(after, metric).tolist())
        statistics[metric] = (statistics_before, statistics_after)
    return CorrectionEffect(model_name, scores, statistics)


def _replay_review(task: FitTask, corrections: Corrections, progress: Progress) -> FitTask:
    """Return `task` with the training labels that the review would have produced without the test rows.

    If a reviewed row leaves the top of the ranking, its decision (accept or drop) is applied to the row that enters.
    """
    target = task.target
    indices = task.split_indices
    original_labels = to_dense(target.indicator_matrix) > 0
    new_labels = _build_label_mask(corrections.apply_to(task.dataset.labels), target)
    full_ranking, train_ranking = _rank_label_issues(task, progress)

    is_eligible = np.isin(full_ranking.row_indices, np.intersect1d(train_ranking.row_indices, indices.train))
    eligible_rows = full_ranking.row_indices[is_eligible]
    review_depth = _estimate_review_depth(np.isin(eligible_rows, corrections.row_indices))
    reviewed_rows = eligible_rows[:review_depth]
    replayed_rows = train_ranking.row_indices[np.isin(train_ranking.row_indices, eligible_rows)][:review_depth]
    leaving_rows = reviewed_rows[~np.isin(reviewed_rows, replayed_rows)]
    entering_rows = replayed_rows[~np.isin(replayed_rows, reviewed_rows)]

    is_changed = (new_labels != original_labels).any(axis=1)
    is_dropped = np.zeros(len(original_labels), bool)
    is_dropped[corrections.dropped_indices] = True
    is_accepted = np.zeros(len(original_labels), bool)
    suggestions = full_ranking.suggested_labels[is_eligible][:review_depth]
    is_accepted[reviewed_rows] = is_changed[reviewed_rows] & (new_labels[reviewed_rows] == suggestions).all(axis=1)

    is_undecided = ~np.isin(entering_rows, corrections.row_indices)
    for decisions in (is_accepted, is_dropped):
        decisions[entering_rows[is_undecided]] = decisions[leaving_rows[is_undecided]]
    # A label that the user entered instead of the suggestion does not depend on the ranking, so it is not reverted.
    is_manual = is_changed[leaving_rows] & ~is_accepted[leaving_rows]
    reverted_rows = leaving_rows[~is_manual]
    new_labels[reverted_rows] = original_labels[reverted_rows]
    is_accepted[leaving_rows] = False
    is_dropped[leaving_rows] = False
    accepted_mask = is_accepted[train_ranking.row_indices]
    new_labels[train_ranking.row_indices[accepted_mask]] = train_ranking.suggested_labels[accepted_mask]
    new_labels[indices.test] = original_labels[indices.test]

    has_label = new_labels[indices.train].any(axis=1) | target.is_multilabel
    train_indices = indices.train[~is_dropped[indices.train] & has_label]
    new_target = _relabel_target(target, original_labels, new_labels)
    return replace(task, target=new_target, split_indices=replace(indices, train=train_indices))


def _estimate_review_depth(has_decision: Array) -> int:
    """Return the length of the reviewed prefix of a ranking, given whether each of its rows has a decision."""
    return int(np.argmax(np.append(0, np.cumsum(has_decision - _MIN_REVIEW_DENSITY))))


def _relabel_target(target: Target, original_labels: Array, new_labels: Array) -> Target:
    """Return `target` with `new_labels`. Both masks have shape (n_samples, n_classes)."""
    codes = target.codes
    if not target.is_multilabel:
        codes = np.where((new_labels != original_labels).any(axis=1), new_labels.argmax(axis=1), codes)
    label_indicator = None if target.label_indicator is None else to_csr(new_labels)
    return replace(target, codes=codes, label_indicator=label_indicator)


def _rank_label_issues(task: FitTask, progress: Progress) -> tuple[LabelIssues, LabelIssues]:
    """Rank label issues by cross-validation twice: on all rows, and without the test rows of `task`."""
    splitter = task.config.split
    test_indices = task.split_indices.test
    split_input = build_split_input(task.dataset, task.target, splitter)
    full_evaluations = []
    train_evaluations = []
    for fold in splitter.build_inner_splitter(_RANKING_FOLDS).generate_splits(split_input, task.config.seed):
        train_indices = np.setdiff1d(fold.train, test_indices)
        if not len(train_indices) or np.isin(fold.test, test_indices).all():
            continue
        full_evaluations.append(_evaluate_cached(task, fold, progress))
        # Scoring both held-out sets lets two folds that exclude each other share one cached fit.
        joint_indices = TrainTestIndices(train_indices, np.union1d(fold.test, test_indices))
        evaluation = _evaluate_cached(task, joint_indices, progress)
        train_evaluations.append(_filter_rows(evaluation, ~np.isin(evaluation.test_set.row_indices, test_indices)))
    if not full_evaluations:
        raise WorkbenchError("there are too few rows to rank label issues")
    return find_label_issues(full_evaluations), find_label_issues(train_evaluations)


def _filter_rows(evaluation: Evaluation, mask: Array) -> Evaluation:
    test_set = replace(evaluation.test_set, row_indices=evaluation.test_set.row_indices[mask])
    target = evaluation.target.take(np.flatnonzero(mask))
    return replace(evaluation, test_set=test_set, target=target, scores=evaluation.scores[mask])


def _build_label_mask(labels: Labels, target: Target) -> Array:
    """Return `labels` as a boolean array with one column for each class of `target`."""
    if target.positive_class:
        is_positive = labels.get_class_mask(target.positive_class)
        return np.column_stack([~is_positive, is_positive])
    return to_dense(labels.indicator_matrix) > 0


def _evaluate_cached(task: FitTask, indices: TrainTestIndices, progress: Progress) -> Evaluation:
    """Evaluate `task`, which must have the original labels, on the split `indices`."""
    rows_digest = compute_digest(indices.train, indices.test)
    key = (task.dataset.fingerprint, task.config, rows_digest, indices.repeat, indices.fold)
    evaluate = partial(_evaluate_task, replace(task, split_indices=indices), progress)
    return _evaluation_cache.get_or_compute(key, evaluate, progress)


def _evaluate_task(task: FitTask, progress: Progress) -> Evaluation:
    (fit,) = fit_tasks([task], progress)
    if not fit.evaluation_or_none:
        raise WorkbenchError(fit.message)
    return fit.evaluation_or_none


def _compute_standard_error(before: Evaluation, after: Evaluation, metric: str) -> float:
    """Return the standard error of the difference in `metric`, by a paired bootstrap of the test rows."""
    differences = compute_bootstrap_differences(before, after, metric)
    differences = differences[np.isfinite(differences)]
    return float(differences.std(ddof=1)) if len(differences) > 1 else np.inf
