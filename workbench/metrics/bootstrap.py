"""Bootstrap resampling of the test rows. It uses the stored predictions, so no model is refitted."""

import math
from collections.abc import Sequence
from functools import lru_cache

import numpy as np
import scipy

from workbench.core.arrays import Array
from workbench.core.evaluation import Evaluation
from workbench.metrics.classification import (
    WeightedBincount,
    compute_row_losses_in_bits,
    count_labels,
    get_one_vs_rest_scores,
)
from workbench.metrics.pooling import RANKING_METRICS, build_ranking_statistics, reduce_statistics
from workbench.metrics.statistics import Interval, build_metric_interval, compute_critical_t

_MIN_RESAMPLES = 40
_MAX_RESAMPLES = 300
_TARGET_DRAW_COUNT = 1_000_000  # units times resamples; with more units, the resamples vary less
_MIN_TIME_DEGREES_OF_FREEDOM = 5


class PairedBootstrap:
    """Bootstrap resamples that are shared by several evaluations, so that their metrics stay paired.

    The resampling unit is the cluster if `by_cluster` is set and the test set has clusters, and otherwise the row.
    """

    def __init__(self, evaluations: Sequence[Evaluation], by_cluster: bool = True) -> None:
        self._by_cluster = by_cluster
        self._unit_ids = np.unique(np.concatenate([self._get_unit_ids(evaluation) for evaluation in evaluations]))
        self.resample_counts = _draw_resample_counts(len(self._unit_ids))

    def compute_replicates(self, evaluations: Sequence[Evaluation], metric: str, unit_weights: Array) -> Array:
        """Return `metric` pooled over `evaluations` for each resample, or NaN where it is undefined.

        `unit_weights` has shape (n_units, n_resamples).
        """
        totals = sum(self._compute_statistics(evaluation, metric, unit_weights) for evaluation in evaluations)
        return reduce_statistics(evaluations[0].target, metric, np.asarray(totals, float))

    @np.errstate(invalid="ignore")
    def _compute_statistics(self, evaluation: Evaluation, metric: str, unit_weights: Array) -> Array:
        """Return the additive statistics of `metric`, of shape (n_statistics, n_resamples)."""
        unit_indices = np.searchsorted(self._unit_ids, self._get_unit_ids(evaluation))

        def count_bins(bins: Array, bin_count: int, row_values: Array | None = None) -> Array:
            if bins.ndim == 1:
                row_indices = np.arange(len(bins))
            else:
                row_indices, bins = bins.nonzero()
            weights = evaluation.sample_weight[row_indices].astype(unit_weights.dtype)
            if row_values is not None:
                weights = weights * row_values
            shape = (bin_count, len(unit_weights))
            bin_by_unit = scipy.sparse.csr_array((weights, (bins, unit_indices[row_indices])), shape)
            return np.asarray(bin_by_unit @ unit_weights)

        if metric in RANKING_METRICS:
            class_values = [
                _compute_ranking_metric(metric, is_positive, scores, count_bins)
                for _, is_positive, scores in get_one_vs_rest_scores(evaluation)
            ]
            return build_ranking_statistics(np.array(class_values))
        if metric == "log_loss_bits":
            single_bin = np.zeros(len(unit_indices), int)
            total_losses = count_bins(single_bin, 1, compute_row_losses_in_bits(evaluation))
            return np.concatenate([total_losses, count_bins(single_bin, 1)])
        return count_labels(evaluation, count_bins)

    def _get_unit_ids(self, evaluation: Evaluation) -> Array:
        test_set = evaluation.test_set
        if self._by_cluster and test_set.cluster_ids is not None:
            return test_set.cluster_ids
        return test_set.row_indices


def compute_variance(evaluations: Sequence[Evaluation], metric: str, by_cluster: bool = True) -> tuple[float, int]:
    """Return the bootstrap variance of `metric` pooled over `evaluations`, and its degrees of freedom.

    Both are 0 if the variance cannot be estimated.
    """
    bootstrap = PairedBootstrap(evaluations, by_cluster)
    replicates = bootstrap.compute_replicates(evaluations, metric, bootstrap.resample_counts)
    unit_count = len(bootstrap.resample_counts)
    if unit_count < 2 or np.isnan(replicates).mean() > 0.5:
        return 0.0, 0
    return float(np.nanvar(replicates)) * unit_count / (unit_count - 1), unit_count - 1


def compute_bootstrap_interval(
    evaluation: Evaluation, metric: str, value: float, by_time: bool = False
) -> Interval | None:
    """Return the 95% confidence interval around `value`, or None if the variance of `metric` is 0 or unknown.

    `by_time` is whether the clusters of `evaluation` are time blocks. A few blocks give a noisy variance, so the
    variance of independent rows supplies the missing degrees of freedom.
    """
    variance, degrees_of_freedom = compute_variance([evaluation], metric)
    if by_time and degrees_of_freedom < _MIN_TIME_DEGREES_OF_FREEDOM:
        row_variance, row_degrees_of_freedom = compute_variance([evaluation], metric, by_cluster=False)
        excess_variance = max(variance - row_variance, 0)
        variance = row_variance + excess_variance * degrees_of_freedom / _MIN_TIME_DEGREES_OF_FREEDOM
        degrees_of_freedom = min(_MIN_TIME_DEGREES_OF_FREEDOM, row_degrees_of_freedom)
    if not variance or not degrees_of_freedom:
        return None
    return build_metric_interval(metric, value, compute_critical_t(degrees_of_freedom) * math.sqrt(variance))


@lru_cache(maxsize=2)
def _draw_resample_counts(unit_count: int) -> Array:
    """Return how often each unit is drawn in each resample, of shape (unit_count, n_resamples)."""
    rng = np.random.default_rng(0)
    resample_count = min(max(_TARGET_DRAW_COUNT // unit_count, _MIN_RESAMPLES), _MAX_RESAMPLES)
    counts = [
        np.bincount(rng.integers(unit_count, size=unit_count), minlength=unit_count) for _ in range(resample_count)
    ]
    return np.array(counts, np.float32).T.copy()


def _compute_ranking_metric(metric: str, is_positive: Array, scores: Array, count_bins: WeightedBincount) -> Array:
    """Return the AUC or average precision of `scores` for each resample that `count_bins` weights.

    Adjacent rows in the ranking are merged into one segment where that does not change `metric`, which leaves few
    terms to sum.
    """
    order = np.argsort(scores)[::-1]
    sorted_scores = scores[order]
    sorted_labels = is_positive[order]
    tie_ids = np.append(0, sorted_scores[1:] != sorted_scores[:-1]).cumsum()
    has_positive = np.bincount(tie_ids, sorted_labels) > 0
    has_negative = np.bincount(tie_ids, ~sorted_labels) > 0
    is_unmergeable = has_positive & has_negative if metric == "auc" else has_positive
    starts_segment = (has_positive[1:] != has_positive[:-1]) | is_unmergeable[1:] | is_unmergeable[:-1]
    segment_ids = np.append(0, starts_segment).cumsum()

    bins = np.empty(len(order), np.int32)
    bins[order] = 2 * segment_ids[tie_ids] + sorted_labels
    totals = count_bins(bins, 2 * segment_ids[-1] + 2)
    negatives = totals[0::2]
    positives = totals[1::2]
    tp = positives.cumsum(axis=0)
    if metric == "average_precision":
        weighted_precisions = positives * tp / (tp + negatives.cumsum(axis=0))
        return np.asarray(np.nansum(weighted_precisions, axis=0, dtype=float) / tp[-1])
    concordant_pairs = (negatives * (tp - positives / 2)).sum(axis=0, dtype=float)
    return np.asarray(concordant_pairs / tp[-1] / negatives.sum(axis=0))
