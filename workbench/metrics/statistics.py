"""95% confidence intervals and two-sided paired tests. An undefined result is None."""

import math
from collections.abc import Sequence
from statistics import NormalDist

import numpy as np

from workbench.core.arrays import Array
from workbench.core.metric import METRICS
from workbench.core.system.lazy_import import import_library

SIGNIFICANCE_LEVEL = 0.05
CRITICAL_Z = NormalDist().inv_cdf(1 - SIGNIFICANCE_LEVEL / 2)

# The weights of the priors toward which variance estimates are shrunk.
_PRIOR_ROW_COUNT = 10
_PRIOR_DEGREES_OF_FREEDOM = 10
_MAX_EXPONENT = 30

Interval = tuple[float, float]


def compute_critical_t(degrees_of_freedom: int) -> float:
    """Return the two-sided critical value of Student's t distribution at `SIGNIFICANCE_LEVEL`."""
    return float(import_library("scipy.special").stdtrit(degrees_of_freedom, 1 - SIGNIFICANCE_LEVEL / 2))


def compute_wilson_interval(successes: float, trials: float) -> Interval:
    """Return the Wilson score interval of the proportion `successes / trials`."""
    z_squared = CRITICAL_Z**2
    center = (successes + z_squared / 2) / (trials + z_squared)
    half_width = (
        CRITICAL_Z * math.sqrt(successes * (trials - successes) / trials + z_squared / 4) / (trials + z_squared)
    )
    return max(center - half_width, 0), min(center + half_width, 1)


def compute_delong_interval(is_positive: Array, scores: Array) -> Interval | None:
    """Return the interval of the AUC of `scores`, by DeLong, DeLong and Clarke-Pearson (1988).

    The result is None if the variance is undefined or 0, as it is at an AUC of 0 or 1.

    In a small sample, an overestimated AUC also has an underestimated variance. If a class has few rows, the variance
    is therefore raised toward that of Hanley and McNeil's model, in Newcombe's (2006) symmetric form.
    """
    positive_placements, negative_placements = _compute_placement_values(is_positive, scores)
    variance = _compute_delong_variance(positive_placements, negative_placements)
    if not variance:
        return None
    auc = float(positive_placements.mean())
    minority_count, majority_count = sorted([len(positive_placements), len(negative_placements)])
    mean_count = (minority_count + majority_count) / 2
    correlation_sum = (1 - auc) / (2 - auc) + auc / (1 + auc)
    model_variance = auc * (1 - auc) * (1 + (mean_count - 1) * correlation_sum) / (minority_count * majority_count)
    variance += max(model_variance - variance, 0) * _PRIOR_ROW_COUNT / (minority_count + _PRIOR_ROW_COUNT)
    return compute_logit_interval(auc, CRITICAL_Z * math.sqrt(variance))


def compute_logit_interval(proportion: float, half_width: float) -> Interval:
    """Return an interval around `proportion` that is symmetric on the logit scale, as its sampling error nearly is.

    `half_width` is on the original scale, and is converted by the delta method.
    """
    if not 0 < proportion < 1:
        return max(proportion - half_width, 0), min(proportion + half_width, 1)
    odds = proportion / (1 - proportion)
    odds_ratio = math.exp(min(half_width / (proportion * (1 - proportion)), _MAX_EXPONENT))
    return odds / (odds + odds_ratio), odds / (odds + 1 / odds_ratio)


def build_metric_interval(metric: str, value: float, half_width: float) -> Interval:
    """Return the interval of `half_width` around `value`, on a scale that keeps it within the bounds of `metric`."""
    lower_bound, upper_bound = METRICS[metric].bounds
    if math.isinf(upper_bound):  # a loss: the interval is symmetric on the log scale
        factor = math.exp(min(half_width / value, _MAX_EXPONENT)) if value else 1
        return value / factor, value * factor
    range_width = upper_bound - lower_bound
    low, high = compute_logit_interval((value - lower_bound) / range_width, half_width / range_width)
    return lower_bound + range_width * low, lower_bound + range_width * high


def compute_delong_p_value(is_positive: Array, first_scores: Array, second_scores: Array) -> float | None:
    """Return DeLong's p-value for equal AUC of `first_scores` and `second_scores` on the same rows."""
    first_positive, first_negative = _compute_placement_values(is_positive, first_scores)
    second_positive, second_negative = _compute_placement_values(is_positive, second_scores)
    positive_differences = first_positive - second_positive
    variance = _compute_delong_variance(positive_differences, first_negative - second_negative)
    if variance is None:
        return None
    return compute_z_test_p_value(float(positive_differences.mean()), variance)


def compute_z_test_p_value(difference: float, variance: float) -> float:
    """Return the p-value of a normally distributed `difference`. If `variance` is 0, the result is 0 or 1."""
    if variance > 1e-24:
        return math.erfc(abs(difference) / math.sqrt(2 * variance))
    return float(abs(difference) < 1e-12)


def compute_mcnemar_p_value(only_first_correct: int, only_second_correct: int) -> float:
    """Return McNemar's exact p-value for equal accuracy, from the counts of rows on which one model is correct."""
    discordant_count = only_first_correct + only_second_correct
    smaller_count = min(only_first_correct, only_second_correct)
    tail_probability = float(import_library("scipy.special").bdtr(smaller_count, discordant_count, 0.5))
    return min(1.0, 2 * tail_probability)


def compute_corrected_t_p_value(differences: Array, n_train: float, n_test: float) -> float:
    """Return the p-value of the corrected resampled t-test for a zero mean of the per-split `differences`."""
    t_statistic = abs(differences.mean()) / _compute_corrected_standard_error(differences, n_train, n_test)
    return 2 * float(import_library("scipy.special").stdtr(len(differences) - 1, -t_statistic))


def compute_corrected_t_half_width(split_values: Array, n_train: float, n_test: float) -> float:
    """Return the half-width of the corrected t interval for the mean of `split_values`."""
    standard_error = _compute_corrected_standard_error(split_values, n_train, n_test)
    return compute_critical_t(len(split_values) - 1) * standard_error


def compute_corrected_wilson_interval(
    split_values: Array, n_train: float, n_test: float, effective_test_size: float
) -> Interval:
    """Return the corrected t interval for the mean of the proportions `split_values`, as a Wilson interval.

    The variance across a few splits is noisy, so it is shrunk toward the binomial variance of one test set with
    `effective_test_size` independent rows.
    """
    mean = float(split_values.mean())
    degrees_of_freedom = len(split_values) - 1
    observed_dispersion = float(split_values.var(ddof=1)) / (mean * (1 - mean)) if 0 < mean < 1 else 0
    total_degrees_of_freedom = degrees_of_freedom + _PRIOR_DEGREES_OF_FREEDOM
    dispersion = (
        degrees_of_freedom * observed_dispersion + _PRIOR_DEGREES_OF_FREEDOM / effective_test_size
    ) / total_degrees_of_freedom
    corrected_dispersion = dispersion * _compute_variance_correction(len(split_values), n_train, n_test)
    effective_size = (CRITICAL_Z / compute_critical_t(total_degrees_of_freedom)) ** 2 / corrected_dispersion
    return compute_wilson_interval(mean * effective_size, effective_size)


def compute_effective_sample_size(proportion: float, interval: Interval) -> float:
    """Return the sample size whose Wilson interval around `proportion` has the farther endpoint of `interval`."""
    endpoint = max(interval, key=lambda bound: abs(bound - proportion))
    return max(CRITICAL_Z**2 * endpoint * (1 - endpoint) / (endpoint - proportion) ** 2, 1)


def apply_holm_correction(p_values: Sequence[float | None]) -> list[float | None]:
    """Return `p_values` adjusted for multiple comparisons by Holm's method. A None is preserved and not counted."""
    sorted_pairs = sorted((p_value, index) for index, p_value in enumerate(p_values) if p_value is not None)
    adjusted_values: list[float | None] = [None] * len(p_values)
    running_max = 0.0
    for rank, (p_value, index) in enumerate(sorted_pairs):
        running_max = min(max(running_max, (len(sorted_pairs) - rank) * p_value), 1)
        adjusted_values[index] = running_max
    return adjusted_values


def _compute_variance_correction(split_count: int, n_train: float, n_test: float) -> float:
    """Return Nadeau and Bengio's (2003) factor from the variance across splits to the variance of their mean.

    It exceeds 1 / `split_count` because the training sets overlap.
    """
    return 1 / split_count + n_test / n_train


def _compute_corrected_standard_error(split_values: Array, n_train: float, n_test: float) -> float:
    # Identical values do not imply zero variance, because their resolution is one test row.
    variance = float(split_values.var(ddof=1)) if np.ptp(split_values) > 1e-12 else 1 / n_test**2
    return math.sqrt(variance * _compute_variance_correction(len(split_values), n_train, n_test))


def _compute_placement_values(is_positive: Array, scores: Array) -> tuple[Array, Array]:
    """Return DeLong's placement values of the positive rows and of the negative rows.

    A positive row's is the fraction of negatives with a lower score. A negative row's is the fraction of positives
    with a higher score.
    """
    positive_scores = scores[is_positive]
    negative_scores = scores[~is_positive]
    positive_placements = _compute_fraction_below(positive_scores, negative_scores)
    negative_placements = 1 - _compute_fraction_below(negative_scores, positive_scores)
    return positive_placements, negative_placements


def _compute_fraction_below(scores: Array, reference_scores: Array) -> Array:
    """Return the fraction of `reference_scores` below each of `scores`, counting a tie as one half."""
    sorted_scores = np.sort(reference_scores)
    below_counts = np.searchsorted(sorted_scores, scores, "left")
    below_or_tied_counts = np.searchsorted(sorted_scores, scores, "right")
    return (below_counts + below_or_tied_counts) / max(2 * len(reference_scores), 1)


def _compute_delong_variance(positive_placements: Array, negative_placements: Array) -> float | None:
    if min(len(positive_placements), len(negative_placements)) < 2:
        return None
    return float(sum(values.var(ddof=1) / len(values) for values in (positive_placements, negative_placements)))
