"""Confidence intervals and paired tests, checked against references and by simulation."""

import numpy as np
import polars as pl
import pytest
from scipy import stats
from scipy.special import expit, logit, ndtr

import workbench
from workbench.metrics.roc import compute_roc_curve
from workbench.metrics.statistics import (
    apply_holm_correction,
    compute_corrected_t_p_value,
    compute_corrected_wilson_interval,
    compute_critical_t,
    compute_delong_interval,
    compute_delong_p_value,
    compute_effective_sample_size,
    compute_mcnemar_p_value,
    compute_wilson_interval,
)

TRIAL_COUNT = 200
MAX_REJECTIONS = 18  # a test whose true level is 5% exceeds this with probability 1/170


def compute_coverage(intervals, true_values):
    """Return the fraction of the defined `intervals` that contain their element of `true_values`."""
    pairs = zip(intervals, np.broadcast_to(true_values, len(intervals)), strict=True)
    return np.mean([interval[0] <= true_value <= interval[1] for interval, true_value in pairs if interval])


@pytest.mark.parametrize("degrees_of_freedom", [1, 2, 4, 14, 999, 10**6])
def test_critical_t_matches_scipy(degrees_of_freedom):
    assert compute_critical_t(degrees_of_freedom) == pytest.approx(stats.t.ppf(0.975, degrees_of_freedom), rel=1e-6)


@pytest.mark.parametrize(("successes", "trials"), [(81, 263), (0, 20), (29, 29), (1, 29)])
def test_wilson_interval_matches_scipy(successes, trials):
    expected = tuple(stats.binomtest(successes, trials).proportion_ci(method="wilson"))
    assert compute_wilson_interval(successes, trials) == pytest.approx(expected)


def test_mcnemar_p_value_matches_binomial_test():
    assert compute_mcnemar_p_value(1, 7) == pytest.approx(stats.binomtest(1, 8).pvalue)
    assert compute_mcnemar_p_value(0, 0) == compute_mcnemar_p_value(4, 4) == 1


def test_delong_interval_matches_hanley_mcneil_example():
    """Check the 109 CT ratings of Hanley and McNeil (1982): AUC 0.893, with a DeLong standard error of 0.0307."""
    rating_counts = ([33, 6, 6, 11, 2], [3, 2, 2, 11, 33])
    scores = np.concatenate([np.repeat(np.arange(5), counts) for counts in rating_counts])
    low, high = compute_delong_interval(np.arange(109) >= 58, scores)
    auc = expit((logit(low) + logit(high)) / 2)
    logit_half_width = (logit(high) - logit(low)) / 2
    standard_error = logit_half_width * auc * (1 - auc) / 1.96
    # The tolerance allows for the small-sample adjustment with 51 positive rows.
    assert (auc, standard_error) == pytest.approx((0.8932, 0.0307), abs=3e-4)


def test_delong_p_value_matches_pairwise_definition():
    rng = np.random.default_rng(0)
    is_positive = np.arange(60) < 25
    first_scores = (rng.normal(size=60) + 0.5 * is_positive).round(1)
    second_scores = (rng.normal(size=60) + 1.5 * is_positive).round(1)
    differences = [scores[is_positive][:, None] - scores[~is_positive] for scores in (first_scores, second_scores)]
    concordance = (np.sign(differences) + 1) / 2
    covariance = np.cov(concordance.mean(axis=2)) / 25 + np.cov(concordance.mean(axis=1)) / 35
    z_score = (concordance[0].mean() - concordance[1].mean()) / np.sqrt([1, -1] @ covariance @ [1, -1])
    expected = 2 * stats.norm.sf(abs(z_score))
    assert compute_delong_p_value(is_positive, first_scores, second_scores) == pytest.approx(expected)
    assert compute_delong_p_value(is_positive, first_scores, first_scores) == 1


def test_corrected_t_test_matches_t_test_with_inflated_variance():
    differences = np.array([0.02, 0.05, -0.01, 0.04, 0.03])
    t_statistic = stats.ttest_1samp(differences, 0).statistic / np.sqrt(1 + 5 * 20 / 80)
    assert compute_corrected_t_p_value(differences, 80, 20) == pytest.approx(2 * stats.t.sf(t_statistic, 4))


def test_holm_correction_matches_worked_example():
    assert apply_holm_correction([0.01, 0.04, None, 0.03, 0.005]) == pytest.approx([0.03, 0.06, None, 0.06, 0.02])


def test_break_even_equals_precision_at_positive_count():
    curve = compute_roc_curve(np.array([1, 0, 1, 1, 0, 0], bool), np.array([6, 5, 4, 3, 2, 1]))
    assert curve.break_even == pytest.approx(2 / 3)


def test_paired_tests_control_type_1_error_rate():
    """Compare two nearest-centroid models, each on one of two equally informative features."""
    is_positive = np.arange(300) % 2 == 1
    fold_indices = np.arange(300) % 5
    rejection_counts = np.zeros(3)
    for seed in range(TRIAL_COUNT):
        X = np.random.default_rng(seed).normal(size=(300, 2)) + is_positive[:, None]
        fold_results = []
        for fold_index in range(5):
            is_test = fold_indices == fold_index
            y_pred = X[is_test] > X[~is_test].mean(axis=0)
            fold_results.append(y_pred == is_positive[is_test, None])
        accuracy_differences = np.mean(fold_results, axis=1) @ [1, -1]
        is_first_correct, is_second_correct = np.concatenate(fold_results).T
        only_first_correct = (is_first_correct & ~is_second_correct).sum()
        only_second_correct = (is_second_correct & ~is_first_correct).sum()
        p_values = [
            compute_delong_p_value(is_positive, *X.T),
            compute_mcnemar_p_value(only_first_correct, only_second_correct),
            compute_corrected_t_p_value(accuracy_differences, 240, 60),
        ]
        rejection_counts += np.array(p_values) < 0.05
    assert (rejection_counts <= MAX_REJECTIONS).all()
    assert rejection_counts.all()


@pytest.mark.parametrize(("positive_count", "true_auc"), [(5, 0.7), (5, 0.9), (10, 0.9), (10, 0.97), (100, 0.8)])
def test_delong_interval_covers_true_auc_with_few_positives(positive_count, true_auc):
    rng = np.random.default_rng(0)
    is_positive = np.arange(positive_count + 200) < positive_count
    shift = np.sqrt(2) * stats.norm.ppf(true_auc)
    intervals = [
        compute_delong_interval(is_positive, rng.normal(size=len(is_positive)) + shift * is_positive)
        for _ in range(600)
    ]
    assert 0.92 <= compute_coverage(intervals, true_auc) <= 0.995


@pytest.mark.parametrize(("row_count", "true_accuracy"), [(20, 0.5), (40, 0.9), (300, 0.98)])
def test_wilson_interval_covers_true_accuracy(row_count, true_accuracy):
    success_counts = np.random.default_rng(0).binomial(row_count, true_accuracy, 2_000)
    intervals = [compute_wilson_interval(successes, row_count) for successes in success_counts]
    assert 0.93 <= compute_coverage(intervals, true_accuracy) <= 0.98


def evaluate_nearest_centroid(X, is_positive, is_test, shift):
    """Fit a nearest-centroid model outside `is_test`. Return its test scores, and its test and true (AUC, accuracy).

    The true values have closed forms, because the classes are unit Gaussians that differ by `shift` in each feature.
    """
    negative_centroid = X[~is_test & ~is_positive].mean(axis=0)
    positive_centroid = X[~is_test & is_positive].mean(axis=0)
    coef = (positive_centroid - negative_centroid) / np.linalg.norm(positive_centroid - negative_centroid)
    threshold = coef @ (negative_centroid + positive_centroid) / 2
    scores = X[is_test] @ coef
    y_true = is_positive[is_test]
    test_auc = compute_roc_curve(y_true, scores).auc
    test_accuracy = ((scores > threshold) == y_true).mean()
    separation = shift * coef.sum()
    true_auc = ndtr(separation / 2**0.5)
    true_accuracy = ndtr([separation - threshold, threshold]) @ [is_positive.mean(), 1 - is_positive.mean()]
    return scores, (test_auc, test_accuracy), (true_auc, true_accuracy)


@pytest.mark.parametrize(
    ("row_count", "positive_count", "shift"), [(100, 50, 0.4), (200, 10, 0.8), (300, 15, 1.2), (600, 30, 1.7)]
)
def test_cross_validation_interval_covers_true_auc_and_accuracy(row_count, positive_count, shift):
    rng = np.random.default_rng(0)
    is_positive = np.arange(row_count) < positive_count
    test_masks = [np.arange(row_count) % 5 == fold_index for fold_index in range(5)]
    split_sizes = (0.8 * row_count, 0.2 * row_count)
    auc_intervals = []
    accuracy_intervals = []
    mean_true_values = []
    for _ in range(300):
        X = rng.normal(size=(row_count, 4)) + shift * is_positive[:, None]
        fold_results = [evaluate_nearest_centroid(X, is_positive, is_test, shift) for is_test in test_masks]
        scores, test_values, true_values = zip(*fold_results, strict=True)
        aucs, accuracies = np.transpose(test_values)
        last_interval = compute_delong_interval(is_positive[test_masks[-1]], scores[-1])
        effective_size = compute_effective_sample_size(aucs[-1], last_interval) if last_interval else positive_count / 5
        auc_intervals.append(compute_corrected_wilson_interval(aucs, *split_sizes, effective_size))
        accuracy_intervals.append(compute_corrected_wilson_interval(accuracies, *split_sizes, row_count / 5))
        mean_true_values.append(np.mean(true_values, axis=0))
    true_aucs, true_accuracies = np.transpose(mean_true_values)
    assert compute_coverage(auc_intervals, true_aucs) >= 0.92
    assert compute_coverage(accuracy_intervals, true_accuracies) >= 0.92


@pytest.mark.parametrize("successes", [0, 3, 20, 39, 40])
def test_effective_sample_size_inverts_wilson_interval(successes):
    assert compute_effective_sample_size(successes / 40, compute_wilson_interval(successes, 40)) == pytest.approx(40)


@pytest.mark.parametrize(
    ("shift", "fold_count", "min_lower_bound"), [(3.3, 5, 0.85), (30, 2, 0.7)], ids=["nearly-separable", "separable"]
)
def test_auc_interval_near_one_pools_all_folds(shift, fold_count, min_lower_bound):
    is_positive = np.arange(1_500) < 45
    data = {"x": np.random.default_rng(0).normal(size=1_500) + shift * is_positive, "y": is_positive}
    run = workbench.run(data=data, set={"split.folds": fold_count, "model.C": 1})
    assert min_lower_bound < workbench.table(run, "report")["low"][0] < 0.98


@pytest.mark.parametrize("fold_count", [2, 5])
@pytest.mark.parametrize("seed", range(4))
def test_accuracy_interval_with_few_folds_is_one_to_three_times_wilson_width(fold_count, seed):
    run = workbench.run(data="breast-cancer", set={"split.folds": fold_count, "seed": seed, "model.C": 1})
    accuracy = workbench.table(run, "report").row(by_predicate=pl.col("measure") == "accuracy", named=True)
    low, high = compute_wilson_interval(accuracy["value"] * 569, 569)
    wilson_width = high - low
    assert wilson_width < accuracy["high"] - accuracy["low"] < 3 * wilson_width
