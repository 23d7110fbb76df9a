"""Metrics pooled over several test sets, computed from additive statistics.

Label metrics come from the summed confusion counts, and log loss from the summed losses. Scores of different fits do
not share a scale, so AUC and average precision are averaged over the sets for each class, then over the classes.
"""

from collections.abc import Sequence

import numpy as np

from workbench.core.arrays import Array
from workbench.core.evaluation import Evaluation
from workbench.core.metric import METRICS, MetricInput
from workbench.core.target import Target
from workbench.metrics.classification import compute_label_metrics, compute_metrics, compute_nan_mean

POOLED_METRICS = tuple(name for name, metric in METRICS.items() if metric.is_pooled)
RANKING_METRICS = tuple(name for name in POOLED_METRICS if METRICS[name].input is MetricInput.RANKING)
LABEL_METRICS = tuple(name for name in POOLED_METRICS if METRICS[name].input is MetricInput.LABELS)
_DERIVATIVE_STEP = 1e-3


def pool_metric(evaluations: Sequence[Evaluation], metric: str) -> float | None:
    """Return `metric` over the test rows of all `evaluations`, or None if it is undefined."""
    if len(evaluations) == 1:
        single_value = compute_metrics(evaluations[0]).values[metric]
        return None if single_value is None else float(single_value)
    totals = _stack_statistics(evaluations, metric).sum(axis=1)
    value = float(reduce_statistics(evaluations[0].target, metric, totals))
    return None if np.isnan(value) else value


def compute_split_values(evaluations: Sequence[Evaluation], metric: str) -> Array:
    """Return the infinitesimal jackknife pseudo-value of `metric` for each of `evaluations`.

    Their mean is the pooled value, and their variance estimates its sampling variance. For a mean over test sets of
    equal size, they equal the per-set values.
    """
    return compute_pseudo_values(evaluations[0].target, metric, _stack_statistics(evaluations, metric))


def compute_pseudo_values(target: Target, metric: str, statistics: Array) -> Array:
    """Return `compute_split_values` from `statistics`, which has the result of `get_statistics` in each column."""
    totals = statistics.sum(axis=1, keepdims=True)
    upper_values = reduce_statistics(target, metric, totals + _DERIVATIVE_STEP * statistics)
    lower_values = reduce_statistics(target, metric, totals - _DERIVATIVE_STEP * statistics)
    influences = statistics.shape[1] * (upper_values - lower_values) / (2 * _DERIVATIVE_STEP)
    deviations = (influences - influences.mean()).round(9)  # equal statistics must give equal values
    return np.asarray(reduce_statistics(target, metric, totals) + deviations)


@np.errstate(invalid="ignore", divide="ignore")
def reduce_statistics(target: Target, metric: str, totals: Array) -> Array:
    """Return `metric` from the summed statistics on the first axis of `totals`; NaN where it is undefined."""
    if metric in LABEL_METRICS:
        return compute_label_metrics(target, totals)[metric]
    numerators, denominators = np.split(totals, 2)
    return compute_nan_mean(numerators / denominators)


def build_ranking_statistics(class_values: Array) -> Array:
    """Return `class_values` with 0 for NaN, followed by 1 for each value that is defined and 0 for each other."""
    return np.concatenate([np.nan_to_num(class_values), ~np.isnan(class_values)])


def _stack_statistics(evaluations: Sequence[Evaluation], metric: str) -> Array:
    return np.column_stack([get_statistics(evaluation, metric) for evaluation in evaluations])


def get_statistics(evaluation: Evaluation, metric: str) -> Array:
    """Return the statistics of `evaluation` that `reduce_statistics` turns into `metric`."""
    results = compute_metrics(evaluation)
    if metric in LABEL_METRICS:
        return results.label_counts
    if metric in RANKING_METRICS:
        return build_ranking_statistics(results.class_values[metric])
    summed_loss = results.values["log_loss_sum_bits"]
    return np.zeros(2) if summed_loss is None else np.array([summed_loss, evaluation.sample_weight.sum()])
