"""Hashes for counting the configs that were evaluated on one test set across runs, as each adds selection bias."""

import numpy as np

from workbench.core.arrays import compute_digest
from workbench.experiments.results.comparison import get_config_values
from workbench.experiments.results.cv_results import CrossValidationResult, group_by_config
from workbench.experiments.results.run import Run

_IGNORED_KEYS = ("data.source", "data.test", "model.reached", "split.repeats")
_HASH_LENGTH = 12


def hash_test_set(result: CrossValidationResult) -> str:
    """Hash the test rows and labels of `result`, independently of the features and of the assignment to folds."""
    evaluations = [fit.evaluation for fit in result.first_repeat_fits]
    row_indices = np.concatenate([evaluation.test_set.row_indices for evaluation in evaluations]).astype(np.int64)
    class_codes = np.concatenate([evaluation.target.codes for evaluation in evaluations]).astype(np.int64)
    order = np.argsort(row_indices)
    return compute_digest(evaluations[0].target.classes, row_indices[order], class_codes[order])[:_HASH_LENGTH]


def hash_configs_by_test_set(run: Run) -> dict[str, list[str]]:
    """Return the hashes of the finished configs of `run`, keyed by the hash of their test set."""
    config_hashes: dict[str, list[str]] = {}
    for result in group_by_config(run.finished):
        params = sorted((key, value) for key, value in get_config_values(result).items() if key not in _IGNORED_KEYS)
        config_hashes.setdefault(hash_test_set(result), []).append(compute_digest(repr(params))[:_HASH_LENGTH])
    return config_hashes
