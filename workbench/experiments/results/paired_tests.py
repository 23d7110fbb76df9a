"""Paired significance tests for the difference between two configs."""

import math

import numpy as np

from workbench.core.arrays import Array
from workbench.core.evaluation import Evaluation
from workbench.core.task_type import TaskType
from workbench.experiments.results.cv_results import CrossValidationResult
from workbench.experiments.results.fit import FitResult
from workbench.metrics.bootstrap import PairedBootstrap
from workbench.metrics.pooling import compute_split_values
from workbench.metrics.statistics import (
    compute_corrected_t_p_value,
    compute_delong_p_value,
    compute_mcnemar_p_value,
    compute_z_test_p_value,
)


def get_unpaired_reason(first: CrossValidationResult, second: CrossValidationResult) -> str | None:
    """Return why no paired test applies to `first` and `second`, or None if one does."""
    first_target = first.first_fit.evaluation.target
    second_target = second.first_fit.evaluation.target
    if first_target.classes != second_target.classes or first_target.is_multilabel != second_target.is_multilabel:
        return "they predict different classes"
    if len(first.fits) != len(second.fits) or not all(map(_has_same_test_set, first.fits, second.fits, strict=True)):
        return "they were tested on different rows"
    if not (first.first_fit.split.is_out_of_sample and second.first_fit.split.is_out_of_sample):
        return "they were tested on their training rows"
    return None


def run_paired_test(
    first: CrossValidationResult, second: CrossValidationResult, metric: str
) -> tuple[str | None, float | None]:
    """Test whether `first` and `second` differ in `metric`. Return the test's name and p-value, or None for each."""
    if get_unpaired_reason(first, second) or not math.isfinite(_compute_difference(first, second, metric)):
        return None, None
    if first.is_resampled:
        differences = compute_split_values(first.evaluations, metric) - compute_split_values(second.evaluations, metric)
        n_train, n_test = min(first.mean_split_sizes, second.mean_split_sizes)
        return "corrected t", compute_corrected_t_p_value(differences, n_train, n_test)
    # Repeats on one test set share its sampling error, so they are not independent. Only the first is tested.
    test_name, p_value = _compare_fits(first.first_fit, second.first_fit, metric)
    if test_name and len(first.fits) > 1:
        test_name += ", first repeat"
    return test_name, p_value


def _compare_fits(first_fit: FitResult, second_fit: FitResult, metric: str) -> tuple[str | None, float | None]:
    """Run McNemar's test, DeLong's test or a paired bootstrap on two fits that have the same test set."""
    first = first_fit.evaluation
    second = second_fit.evaluation
    has_same_accepted_rows = np.array_equal(first.is_rejected, second.is_rejected)
    if metric in ("accuracy", "test_error") and first.has_iid_rows and has_same_accepted_rows:
        only_first_count = int((first.is_correct & ~second.is_correct).sum())
        only_second_count = int((second.is_correct & ~first.is_correct).sum())
        return "McNemar", compute_mcnemar_p_value(only_first_count, only_second_count)
    if metric == "auc" and first.target.task_type is TaskType.BINARY and first.has_iid_rows:
        return "DeLong", compute_delong_p_value(first.target.codes == 1, first.scores, second.scores)

    differences = compute_bootstrap_differences(first, second, metric)
    differences = differences[~np.isnan(differences)]
    if len(differences) < 2:
        return None, None
    difference = _compute_difference(CrossValidationResult([first_fit]), CrossValidationResult([second_fit]), metric)
    if not math.isfinite(difference):
        return "bootstrap", None
    return "bootstrap", compute_z_test_p_value(difference, float(differences.var(ddof=1)))


def compute_bootstrap_differences(first: Evaluation, second: Evaluation, metric: str) -> Array:
    """Return `metric` of `first` minus that of `second`, on each bootstrap resample of their common test set."""
    bootstrap = PairedBootstrap([first])
    first_replicates = bootstrap.compute_replicates([first], metric, bootstrap.resample_counts)
    second_replicates = bootstrap.compute_replicates([second], metric, bootstrap.resample_counts)
    return np.asarray(first_replicates - second_replicates)


def _compute_difference(first: CrossValidationResult, second: CrossValidationResult, metric: str) -> float:
    return first.compute_signed_score(metric) - second.compute_signed_score(metric)


def _has_same_test_set(first_fit: FitResult, second_fit: FitResult) -> bool:
    """Compare the test rows and their labels. Fingerprints may differ, as one source can be read in several ways."""
    if first_fit.fingerprint != second_fit.fingerprint and first_fit.dataset_title != second_fit.dataset_title:
        return False
    first = first_fit.evaluation
    second = second_fit.evaluation
    has_same_rows = np.array_equal(first.test_set.row_indices, second.test_set.row_indices)
    return has_same_rows and np.array_equal(first.target.codes, second.target.codes)
