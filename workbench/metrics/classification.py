"""The classification metrics of one evaluation. An undefined metric is None, with a note that gives the reason."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from statistics import fmean
from weakref import WeakKeyDictionary

import numpy as np

from workbench.core.arrays import Array, logit, to_dense
from workbench.core.display_names import get_display_name
from workbench.core.errors import format_truncated_list
from workbench.core.evaluation import Evaluation
from workbench.core.pipeline import Pipeline
from workbench.core.target import Target
from workbench.core.task_type import TaskType
from workbench.metrics.log_loss import compute_row_losses
from workbench.metrics.roc import RocCurve, compute_roc_curve

# Maps `(bins, bin_count)` to the total weight of the test rows in each bin. `bins` is either each row's bin index, or
# an indicator matrix of shape (n_samples, bin_count).
type WeightedBincount = Callable[[Array, int], Array]

_UNDEFINED_REASONS = {
    "precision": "no test row was predicted as {}",
    "recall": "no test row is {}",
    "specificity": "every test row is {}",
    "npv": "every test row was predicted as {}",
    "f1": "no test row is, or was predicted as, {}",
}
_DEFAULT_UNDEFINED_REASON = "no test row has a true or predicted tag"


@dataclass
class MetricResults:
    """Metric values by name, with notes on those that are undefined or exclude some classes."""

    values: dict[str, float | None] = field(default_factory=dict)
    notes: dict[str, str] = field(default_factory=dict)
    label_counts: Array = field(default_factory=lambda: np.empty(0))  # from `count_labels`
    class_values: dict[str, Array] = field(default_factory=dict)  # each class's AUC and average precision, or NaN

    def mark_undefined(self, metric: str, reason: str) -> None:
        """Set the value of `metric` to None, and record `reason` in its note."""
        self.values[metric] = None
        self.notes[metric] = f"{get_display_name(metric)} is undefined: {reason}"


def make_weighted_bincount(evaluation: Evaluation) -> WeightedBincount:
    """Return a bin counter that weights the test rows of `evaluation` by their sample weights."""

    def count_bins(bins: Array, bin_count: int) -> Array:
        if bins.ndim == 1:
            return np.bincount(bins, evaluation.test_set.sample_weight, bin_count)
        return np.asarray(evaluation.sample_weight @ bins)

    return count_bins


def count_per_class(evaluation: Evaluation, count_bins: WeightedBincount) -> tuple[Array, Array, Array]:
    """Return `(true_positives, support, n_predicted)`, each with the classes on its first axis.

    Rejected rows are excluded from all three.
    """
    n_classes = len(evaluation.target.classes)
    y_true = evaluation.y_true
    y_pred = evaluation.y_pred
    if evaluation.target.task_type is TaskType.MULTILABEL:
        return count_bins(y_true & y_pred, n_classes), count_bins(y_true, n_classes), count_bins(y_pred, n_classes)
    is_accepted = ~evaluation.is_rejected
    return (
        _count_masked_bins(count_bins, y_true, n_classes, evaluation.is_correct),
        _count_masked_bins(count_bins, y_true, n_classes, is_accepted),
        _count_masked_bins(count_bins, y_pred, n_classes, is_accepted),
    )


def _count_masked_bins(count_bins: WeightedBincount, bins: Array, bin_count: int, mask: Array) -> Array:
    """Return `count_bins(bins, bin_count)` over only the rows where `mask` is true."""
    return count_bins(np.where(mask, bins, bin_count), bin_count + 1)[:bin_count]


def count_rejected_per_class(evaluation: Evaluation) -> Array:
    """Return the total weight of the rejected rows of each true class of the single-label `evaluation`."""
    n_classes = len(evaluation.target.classes)
    return _count_masked_bins(make_weighted_bincount(evaluation), evaluation.y_true, n_classes, evaluation.is_rejected)


def compute_confusion_matrix(evaluation: Evaluation) -> Array:
    """Return the weighted confusion matrix of the accepted rows: true classes in rows, predicted ones in columns."""
    n_classes = len(evaluation.target.classes)
    count_bins = make_weighted_bincount(evaluation)
    flat_indices = evaluation.y_true * n_classes + evaluation.y_pred
    return _count_masked_bins(count_bins, flat_indices, n_classes**2, ~evaluation.is_rejected).reshape(n_classes, -1)


@np.errstate(invalid="ignore")
def compute_precision_recall_f1(true_positives: Array, support: Array, n_predicted: Array) -> dict[str, Array]:
    """Return the elementwise precision, recall and F1 of the counts, with NaN where undefined."""
    return {
        "precision": true_positives / n_predicted,
        "recall": true_positives / support,
        "f1": 2 * true_positives / (support + n_predicted),
    }


@np.errstate(invalid="ignore")
def compute_nan_mean(values: Array) -> Array:
    """Return the mean of `values` along the first axis, ignoring NaN. Unlike `np.nanmean`, this never warns."""
    return np.asarray(np.nansum(values, axis=0) / (~np.isnan(values)).sum(axis=0))


def compute_macro_averages(true_positives: Array, support: Array, n_predicted: Array) -> dict[str, Array]:
    """Return the macro-averaged precision, recall and F1 of the per-class counts.

    A class that has test rows but is never predicted has precision 0. Omitting it would reward ignoring that class.
    """
    class_metrics = compute_precision_recall_f1(true_positives, support, n_predicted)
    class_metrics["precision"][(n_predicted == 0) & (support > 0)] = 0
    return {name: compute_nan_mean(values) for name, values in class_metrics.items()}


def count_labels(evaluation: Evaluation, count_bins: WeightedBincount) -> Array:
    """Return the three arrays of `count_per_class`, then the incorrect and correct row counts, concatenated."""
    correctness_counts = _count_masked_bins(count_bins, evaluation.is_correct, 2, ~evaluation.is_rejected)
    return np.concatenate([*count_per_class(evaluation, count_bins), correctness_counts]).astype(float)


@np.errstate(invalid="ignore", divide="ignore")
def compute_label_metrics(target: Target, label_counts: Array) -> dict[str, Array]:
    """Return the metrics that need only `label_counts`, which is the result of `count_labels` or a sum of them."""
    true_positives, support, n_predicted = np.split(label_counts[:-2], 3)
    n_incorrect, n_correct = label_counts[-2:]
    n_samples = n_correct + n_incorrect
    accuracy = n_correct / n_samples
    macro_averages = compute_macro_averages(true_positives, support, n_predicted)
    true_negatives = n_samples - support - n_predicted + true_positives

    metrics = {"test_error": 1 - accuracy, "accuracy": accuracy}
    if target.task_type is TaskType.BINARY:
        metrics |= compute_precision_recall_f1(true_positives[1], support[1], n_predicted[1])
        metrics["specificity"] = true_positives[0] / support[0]
        metrics["npv"] = true_positives[0] / n_predicted[0]
    else:
        metrics |= macro_averages
        # A class that is neither true nor predicted in any row is excluded, as it is from the other macro averages.
        is_present = support + n_predicted > 0
        metrics["specificity"] = _average_negative_rates(true_negatives, n_samples - support, is_present)
        metrics["npv"] = _average_negative_rates(true_negatives, n_samples - n_predicted, is_present)
    if target.task_type is not TaskType.MULTILABEL:
        metrics["balanced_accuracy"] = macro_averages["recall"]
        metrics["mcc"] = np.where(n_samples > 0, _compute_mcc(true_positives, support, n_predicted), np.nan)
        return metrics

    # Each label is a binary task. The first axis of these counts is its positive and its negative class.
    binary_correct = np.array([true_positives, true_negatives])
    binary_support = np.array([support, n_samples - support])
    binary_predicted = np.array([n_predicted, n_samples - n_predicted])
    micro_averages = compute_precision_recall_f1(
        true_positives.sum(axis=0), support.sum(axis=0), n_predicted.sum(axis=0)
    )
    return metrics | {
        "balanced_accuracy": compute_nan_mean(compute_nan_mean(binary_correct / binary_support)),
        "mcc": _compute_mcc(binary_correct, binary_support, binary_predicted).mean(axis=0),
        "micro_f1": micro_averages["f1"],
        "macro_f1": macro_averages["f1"],
        "exact_match": accuracy,
    }


def _average_negative_rates(true_negatives: Array, denominators: Array, is_present: Array) -> Array:
    """Return the mean of `true_negatives / denominators` over the present classes for which it is defined."""
    is_defined = is_present & (denominators > 1e-9 * denominators.max(axis=0))  # weighted sums have rounding errors
    return compute_nan_mean(np.where(is_defined, (true_negatives / denominators).clip(0, 1), np.nan))


def _compute_mcc(true_positives: Array, support: Array, n_predicted: Array) -> Array:
    """Return the multiclass Matthews correlation (Gorodkin 2004), or 0 if true or predicted labels are constant."""
    n_samples = support.sum(axis=0)
    covariance = true_positives.sum(axis=0) * n_samples - (support * n_predicted).sum(axis=0)
    predicted_variance = (n_samples**2 - (n_predicted**2).sum(axis=0)).clip(0)
    true_variance = (n_samples**2 - (support**2).sum(axis=0)).clip(0)
    denominator = np.sqrt(predicted_variance * true_variance)
    return np.where(denominator > 1e-7 * n_samples**2, covariance / denominator, 0.0)


def compute_roc_curves(evaluation: Evaluation) -> dict[str, RocCurve]:
    """Return the one-vs-rest ROC curves by class name, omitting those that are undefined."""
    curves = {
        class_name: compute_roc_curve(is_positive, scores, evaluation.test_set.sample_weight)
        for class_name, is_positive, scores in get_one_vs_rest_scores(evaluation)
    }
    return {class_name: curve for class_name, curve in curves.items() if curve.is_defined}


def get_one_vs_rest_scores(evaluation: Evaluation) -> list[tuple[str, Array, Array]]:
    """Return `(class name, true label mask, scores)` for each class, or in a binary task for the positive class."""
    target = evaluation.target
    pipeline = evaluation.pipeline
    if target.positive_class:
        return [(target.positive_class, target.codes == 1, evaluation.scores)]
    if pipeline.has_probabilities and target.task_type is not TaskType.MULTILABEL:
        class_scores = compute_one_vs_rest_logits(pipeline, evaluation.scores)
    else:
        class_scores = pipeline.expand_binary_scores(evaluation.scores)
    if target.label_indicator is None:
        class_masks = np.eye(len(target.classes), dtype=bool)[target.codes]
    else:
        class_masks = to_dense(target.label_indicator)
    return [(name, class_masks[:, index], class_scores[:, index]) for index, name in enumerate(target.classes)]


def compute_row_losses_in_bits(evaluation: Evaluation) -> Array:
    """Return the log loss of each test row of `evaluation`, in bits."""
    return compute_row_losses(evaluation.compute_log_probabilities(), evaluation.y_true) / math.log(2)


def compute_one_vs_rest_logits(pipeline: Pipeline, scores: Array) -> Array:
    """Return log(p / (1 − p)) for each class, of shape (n_samples, n_classes).

    These rank rows as the probabilities do, but also distinguish rows whose probabilities round to 1.
    """
    log_probabilities = pipeline.compute_log_probabilities(scores)
    if pipeline.model.score_type == "probability":
        # Equal vote fractions must tie, whatever the votes for the other classes.
        return logit(np.exp(log_probabilities).round(12))
    argmax_index = (np.arange(len(log_probabilities)), log_probabilities.argmax(axis=1))
    non_max_values = log_probabilities.copy("K")
    non_max_values[argmax_index] = -np.inf
    with np.errstate(divide="ignore"):
        log_complements = np.log1p(-np.exp(non_max_values))
        # For the most probable class, 1 − p loses precision, so the other classes' probabilities are summed instead.
        second_largest = np.nan_to_num(non_max_values.max(axis=1), neginf=0)
        scaled_sums = np.exp(non_max_values - second_largest[:, None]).sum(axis=1)
        log_complements[argmax_index] = second_largest + np.log(scaled_sums)
    return np.asarray(log_probabilities - log_complements)


_results_cache: WeakKeyDictionary[Evaluation, MetricResults] = WeakKeyDictionary()


def compute_metrics(evaluation: Evaluation) -> MetricResults:
    """Return all the metrics of `evaluation`. The result is cached, and must not be modified."""
    if evaluation not in _results_cache:
        label_counts = count_labels(evaluation, make_weighted_bincount(evaluation))
        results = summarize_label_counts(evaluation.target, label_counts)
        results.values = {"train_error": evaluation.train_error} | results.values
        _add_ranking_metrics(results, evaluation)
        _add_log_loss(results, evaluation)
        _add_confusion_counts(results, evaluation)
        _results_cache[evaluation] = results
    return _results_cache[evaluation]


def replace_predictions(evaluation: Evaluation, y_pred: Array) -> Evaluation:
    """Return the binary `evaluation` with the labels `y_pred`. Its metrics of scores are reused, not recomputed."""
    original_results = compute_metrics(evaluation)
    relabeled = replace(evaluation, external_predictions=y_pred)
    results = summarize_label_counts(relabeled.target, count_labels(relabeled, make_weighted_bincount(relabeled)))
    results.values = original_results.values | results.values
    results.class_values = original_results.class_values
    _add_confusion_counts(results, relabeled)
    _results_cache[relabeled] = results
    return relabeled


def summarize_label_counts(target: Target, label_counts: Array) -> MetricResults:
    """Return the label metrics of `label_counts`, with a note on each that is undefined or excludes some classes."""
    results = MetricResults(label_counts=label_counts)
    has_accepted_rows = label_counts[-2:].any()
    for metric, value in compute_label_metrics(target, label_counts).items():
        if not has_accepted_rows:
            results.mark_undefined(metric, "every test row was rejected")
        elif np.isnan(value):
            reason = _UNDEFINED_REASONS.get(metric, _DEFAULT_UNDEFINED_REASON)
            placeholder = "the same class" if metric in ("specificity", "npv") else "any tag"
            results.mark_undefined(metric, reason.format(target.positive_class or placeholder))
        else:
            results.values[metric] = float(value)
    if target.task_type is TaskType.BINARY:
        return results

    classes = np.array(target.classes)
    _, support, n_predicted = np.split(label_counts[:-2], 3)
    unpredicted_classes = classes[(support > 0) & (n_predicted == 0)]
    if len(unpredicted_classes):
        names = format_truncated_list(unpredicted_classes)
        results.notes["precision"] = f"precision counts as 0 for {names}, which no test row was predicted as"
    unsupported_classes = classes[(support == 0) & (n_predicted > 0)]
    if len(unsupported_classes):
        names = format_truncated_list(unsupported_classes)
        results.notes["recall"] = f"recall excludes classes with no test rows: {names}"
    return results


def _add_ranking_metrics(results: MetricResults, evaluation: Evaluation) -> None:
    curves = compute_roc_curves(evaluation)
    target = evaluation.target
    classes = [target.positive_class] if target.positive_class else target.classes
    values_by_metric = {
        "auc": {name: curve.auc for name, curve in curves.items()},
        "average_precision": {name: curve.average_precision for name, curve in curves.items()},
    }
    for metric, value_by_class in values_by_metric.items():
        results.class_values[metric] = np.array([value_by_class.get(name, np.nan) for name in classes])
        results.values[metric] = fmean(value_by_class.values()) if curves else None
    if not curves:
        results.mark_undefined("auc", "the test set has only one class")


def _add_log_loss(results: MetricResults, evaluation: Evaluation) -> None:
    results.values["log_loss_bits"] = None
    results.values["log_loss_sum_bits"] = None
    if not evaluation.pipeline.has_probabilities:
        results.mark_undefined("log_loss_bits", "the model gives margins, not probabilities")
        return
    if evaluation.target.label_indicator is not None:
        results.mark_undefined("log_loss_bits", "a row may have several true labels")
        return
    row_losses = compute_row_losses_in_bits(evaluation)
    total_loss = (evaluation.sample_weight * row_losses).sum()
    results.values["log_loss_bits"] = total_loss / evaluation.sample_weight.sum()
    results.values["log_loss_sum_bits"] = total_loss
    infinite_count = int(np.isinf(row_losses).sum())
    if infinite_count:
        reason = f"the true class has probability 0 in {infinite_count:,} of {len(row_losses):,} rows"
        results.notes["log_loss_bits"] = f"log loss is infinite: {reason}"


def _add_confusion_counts(results: MetricResults, evaluation: Evaluation) -> None:
    if evaluation.target.task_type is TaskType.BINARY:
        tn, fp, fn, tp = compute_confusion_matrix(evaluation).ravel().tolist()
        results.values |= {"tp": tp, "fp": fp, "fn": fn, "tn": tn}
    else:
        results.values |= dict.fromkeys(("tp", "fp", "fn", "tn"))
