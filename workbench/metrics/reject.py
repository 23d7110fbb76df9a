"""Classification with a reject option, where a rejection costs `cost_ratio` times as much as an error."""

import numpy as np

from workbench.core.arrays import Array


def compute_acceptance_mask(confidence: Array, cost_ratio: float | Array) -> Array:
    """Return whether each row's highest posterior, `confidence`, is at least 1 − `cost_ratio`.

    At equality both choices have the same risk, and the row is accepted.
    """
    return np.asarray(confidence >= _compute_acceptance_threshold(cost_ratio))


def compute_reject_curve(
    confidence: Array, is_error: Array, cost_ratios: Array, sample_weight: Array | None = None
) -> dict[str, Array]:
    """Return the coverage, the error rate of the accepted rows and the mean cost per row at each of `cost_ratios`."""
    order = np.argsort(confidence)[::-1]
    sorted_weights = np.ones(len(order)) if sample_weight is None else sample_weight[order]
    rejected_counts = np.searchsorted(confidence[order[::-1]], _compute_acceptance_threshold(cost_ratios))
    accepted_counts = len(order) - rejected_counts
    accepted_weights = np.append(0, np.cumsum(sorted_weights))[accepted_counts]
    error_weights = np.append(0, np.cumsum(sorted_weights * is_error[order]))[accepted_counts]
    total_weight = sorted_weights.sum()
    return {
        "coverage": accepted_weights / total_weight,
        "error": error_weights / np.where(accepted_weights > 0, accepted_weights, np.nan),
        "expected_cost": (error_weights + cost_ratios * (total_weight - accepted_weights)) / total_weight,
    }


def _compute_acceptance_threshold(cost_ratio: float | Array) -> float | Array:
    return 1 - cost_ratio - 1e-12
