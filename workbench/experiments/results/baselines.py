"""Baseline scores: the best constant prediction on the test rows of a config."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from workbench.core.arrays import Array
from workbench.core.evaluation import Evaluation
from workbench.core.pipeline import REJECTED
from workbench.core.target import decode_labels
from workbench.core.task_type import TaskType
from workbench.experiments.results.cv_results import CrossValidationResult
from workbench.metrics.classification import count_labels, make_weighted_bincount
from workbench.metrics.pooling import build_ranking_statistics, reduce_statistics

# For the binary metrics that describe one class: the index of that class.
_BEST_CLASS_BY_METRIC = {"f1": 1, "precision": 1, "recall": 1, "specificity": 0, "npv": 0}


def compute_baseline(result: CrossValidationResult, metric: str) -> tuple[float | None, str]:
    """Return the best `metric` of a constant prediction on the test rows of `result`, and the prediction's name."""
    evaluations = result.evaluations
    if metric == "auc":
        return 0.5, "chance"
    if metric == "mcc":
        return 0.0, "chance"
    if metric == "log_loss_bits":
        proportions = _compute_class_proportions(evaluations)
        proportions = proportions[proportions > 0]
        return float(-proportions @ np.log2(proportions)), "chance"
    if metric == "average_precision":
        totals = sum(_compute_chance_precision(evaluation) for evaluation in evaluations)
        name = "chance"
    else:
        prediction, name = _select_constant_prediction(evaluations, metric)
        totals = sum(_count_constant_labels(evaluation, prediction) for evaluation in evaluations)
    value = float(reduce_statistics(evaluations[0].target, metric, np.asarray(totals)))
    return (None if np.isnan(value) else value), name


def _compute_class_proportions(evaluations: Sequence[Evaluation]) -> Array:
    class_weights = sum(evaluation.sample_weight @ evaluation.target.indicator_matrix for evaluation in evaluations)
    return np.asarray(class_weights / sum(evaluation.sample_weight.sum() for evaluation in evaluations))


def _find_majority_class(evaluations: Sequence[Evaluation]) -> int:
    """Return the index of the class with the most weight among the accepted rows of `evaluations`."""
    class_weights = sum(
        (evaluation.sample_weight * ~evaluation.is_rejected) @ evaluation.target.indicator_matrix
        for evaluation in evaluations
    )
    return int(np.argmax(class_weights))


def _compute_chance_precision(evaluation: Evaluation) -> Array:
    """Return the statistics of average precision for a constant score, whose precision is the class's proportion."""
    proportions = _compute_class_proportions([evaluation])
    if evaluation.target.task_type is TaskType.BINARY:
        proportions = proportions[1:]
    return build_ranking_statistics(np.where((proportions > 0) & (proportions < 1), proportions, np.nan))


def _count_constant_labels(evaluation: Evaluation, prediction: Array) -> Array:
    """Return the label counts of `prediction` on the rows that `evaluation` accepts."""
    y_pred = np.repeat(prediction[None], len(evaluation.scores), axis=0)
    y_pred[evaluation.is_rejected] = REJECTED
    constant = replace(evaluation, external_predictions=y_pred)
    return count_labels(constant, make_weighted_bincount(constant))


def _select_constant_prediction(evaluations: Sequence[Evaluation], metric: str) -> tuple[Array, str]:
    """Return the class index, or the multilabel mask, that scores best in `metric`, and its name."""
    target = evaluations[0].target
    if not target.is_multilabel:
        is_class_metric = target.task_type is TaskType.BINARY and metric in _BEST_CLASS_BY_METRIC
        class_index = _BEST_CLASS_BY_METRIC[metric] if is_class_metric else _find_majority_class(evaluations)
        return np.array(class_index), f"always {target.classes[class_index]}"
    proportions = _compute_class_proportions(evaluations)
    if metric in ("accuracy", "exact_match", "test_error"):
        mask = _find_most_frequent_label_set(evaluations)
    elif metric == "micro_f1":
        mask = _select_labels_for_micro_f1(proportions)
    else:
        return proportions > 0, "every tag"
    if mask.all():
        return mask, "every tag"
    return mask, f"always {decode_labels(target.classes, mask[None])[0] or 'no tag'}"


def _find_most_frequent_label_set(evaluations: Sequence[Evaluation]) -> Array:
    set_weights: Counter[bytes] = Counter()
    for evaluation in evaluations:
        for mask, weight in zip(evaluation.y_true.astype(bool), evaluation.sample_weight.tolist(), strict=True):
            set_weights[mask.tobytes()] += weight
    return np.frombuffer(set_weights.most_common(1)[0][0], bool)


def _select_labels_for_micro_f1(proportions: Array) -> Array:
    """Return the mask of the k most frequent labels, for the k with the highest micro F1."""
    order = np.argsort(-proportions, kind="stable")
    scores = proportions[order].cumsum() / (proportions.sum() + np.arange(1, len(order) + 1))
    return np.isin(np.arange(len(order)), order[: scores.argmax() + 1])
