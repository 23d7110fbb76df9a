"""95% confidence intervals for the metrics of a fit or a config."""

import math
from dataclasses import dataclass
from statistics import fmean, harmonic_mean, stdev

import numpy as np

from workbench.core.evaluation import Evaluation
from workbench.core.metric import METRICS
from workbench.core.task_type import TaskType
from workbench.experiments.results.cv_results import CrossValidationResult
from workbench.experiments.results.fit import FitResult
from workbench.metrics.bootstrap import compute_bootstrap_interval, compute_variance
from workbench.metrics.classification import compute_metrics
from workbench.metrics.pooling import compute_split_values, pool_metric
from workbench.metrics.statistics import (
    Interval,
    build_metric_interval,
    compute_corrected_t_half_width,
    compute_corrected_wilson_interval,
    compute_delong_interval,
    compute_effective_sample_size,
    compute_wilson_interval,
)

_MAX_DELONG_SPLITS = 3
_MAX_BOOTSTRAP_ROWS = 100_000


@dataclass(frozen=True)
class Estimate:
    """A metric's value, its confidence interval, the interval's method, and its standard deviation across splits."""

    value: float | None
    interval: Interval | None = None
    method: str = ""
    std: float | None = None


def estimate_metric(result: CrossValidationResult, metric: str) -> Estimate:
    """Return `metric` pooled over the splits of `result`, with the confidence interval of that pooled value."""
    value = result.compute_score(metric)
    if value is None or not math.isfinite(value) or not result.first_fit.split.is_out_of_sample:
        return Estimate(value)
    if result.is_resampled:
        return _estimate_resampled_metric(result, metric, value)
    # All fits have the same test set, so their intervals are averaged.
    estimates = [estimate_fit_metric(fit, metric) for fit in result.fits]
    intervals = [estimate.interval for estimate in estimates if estimate.interval]
    if not intervals:
        return Estimate(value, None, estimates[0].method)
    low, high = map(fmean, zip(*intervals, strict=True))
    return Estimate(value, (low, high), estimates[0].method)


def estimate_fit_metric(fit: FitResult, metric: str) -> Estimate:
    """Return `metric` on the test set of `fit`, with a Wilson, DeLong or bootstrap confidence interval."""
    evaluation = fit.evaluation
    value = compute_metrics(evaluation).values[metric]
    if value is None:
        return Estimate(value)
    if trial_count := _count_trials(evaluation, metric):
        return Estimate(value, compute_wilson_interval(round(value * trial_count), trial_count), "Wilson")
    if evaluation.has_iid_rows and metric == "auc" and evaluation.target.task_type is TaskType.BINARY:
        interval = compute_delong_interval(evaluation.target.codes == 1, evaluation.scores)
        return Estimate(value, interval, "DeLong" if interval else "")
    method = "bootstrap" if evaluation.test_set.cluster_ids is None else "bootstrap by group"
    is_time_split = bool(fit.split.time) and fit.split.group in (None, "none")
    return Estimate(value, compute_bootstrap_interval(evaluation, metric, value, is_time_split), method)


def _count_trials(evaluation: Evaluation, metric: str) -> int | None:
    """Return the denominator of `metric` if it is a binomial proportion of the rows of `evaluation`, or else None."""
    if not evaluation.has_iid_rows:
        return None
    label_counts = compute_metrics(evaluation).label_counts
    if metric in ("accuracy", "exact_match", "test_error"):
        return int(label_counts[-2:].sum())
    if evaluation.target.task_type is not TaskType.BINARY:
        return None
    _, support, n_predicted = label_counts[:-2].reshape(3, 2).astype(int).tolist()
    denominators = {"recall": support[1], "specificity": support[0], "precision": n_predicted[1], "npv": n_predicted[0]}
    return denominators.get(metric)


def _estimate_resampled_metric(result: CrossValidationResult, metric: str, value: float) -> Estimate:
    """Return the pooled `value` with a corrected resampled t interval, for fits that have different test sets."""
    split_values = compute_split_values(result.evaluations, metric)
    n_train, n_test = result.mean_split_sizes
    if METRICS[metric].is_proportion:
        effective_size = _compute_effective_size(result, metric)
        interval = compute_corrected_wilson_interval(split_values, n_train, n_test, effective_size)
    else:
        half_width = compute_corrected_t_half_width(split_values, n_train, n_test)
        interval = build_metric_interval(metric, value, half_width)
    fit_values = result.get_fit_scores(metric)
    std = stdev(fit_values) if len(fit_values) > 1 else None
    return Estimate(value, interval, f"corrected t, {len(split_values)} splits", std)


def _compute_effective_size(result: CrossValidationResult, metric: str) -> float:
    """Return the number of Bernoulli trials that gives `metric` the sampling variance that it has on one test set."""
    first_evaluation = result.first_fit.evaluation
    _, n_test = result.mean_split_sizes
    if _count_trials(first_evaluation, metric) is not None:
        return fmean(_count_trials(evaluation, metric) or 0 for evaluation in result.evaluations)
    if first_evaluation.has_iid_rows and metric == "auc" and first_evaluation.target.task_type is TaskType.BINARY:
        defined_fits = [fit for fit in result.fits if compute_metrics(fit.evaluation).values[metric] is not None]
        sizes = [_compute_delong_size(fit) for fit in defined_fits[:_MAX_DELONG_SPLITS]]
        return harmonic_mean(sizes) * len(defined_fits) / len(result.fits)
    # One test set may have only one or two clusters, or lack a rare class, so several are resampled together.
    split_count = max(int(_MAX_BOOTSTRAP_ROWS / n_test), 1)
    evaluations = [fit.evaluation for fit in result.first_repeat_fits[:split_count]]
    variance, _ = compute_variance(evaluations, metric, by_cluster=False)
    if first_evaluation.test_set.cluster_ids is not None:
        variance = max(variance, compute_variance(evaluations, metric)[0])
    value = pool_metric(evaluations, metric)
    if value is None or not 0 < value < 1 or not variance:
        return fmean(map(_count_minority_rows, evaluations))
    return value * (1 - value) / variance / len(evaluations)


def _compute_delong_size(fit: FitResult) -> float:
    """Return the effective sample size that the DeLong interval of `fit` implies."""
    auc = estimate_fit_metric(fit, "auc")
    if auc.value is not None and auc.interval and auc.interval[0] < auc.interval[1]:
        return compute_effective_sample_size(auc.value, auc.interval)
    return _count_minority_rows(fit.evaluation)


def _count_minority_rows(evaluation: Evaluation) -> int:
    """Count the test rows outside the majority class. This is the effective sample size if the variance is 0."""
    codes = evaluation.target.codes
    return max(len(codes) - int(np.unique_counts(codes).counts.max()), 1)
