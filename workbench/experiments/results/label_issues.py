"""Ranking of likely label errors by the out-of-sample probability of each row's label."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from workbench.core.arrays import Array, log_softmax, to_dense
from workbench.core.evaluation import Evaluation
from workbench.core.system.lazy_import import import_library

_LOG_ZERO = -1e4  # finite, so that it can be averaged and scaled
_MAX_CALIBRATION_SCORES = 200_000  # enough to fit one temperature


@dataclass(frozen=True, eq=False)
class LabelIssues:
    """Test rows, sorted by increasing probability of their label."""

    row_indices: Array
    label_probabilities: Array  # if multilabel, the minimum over the labels' presences and absences
    actual_labels: Array  # boolean, of shape (n_rows, n_classes)
    suggested_labels: Array  # boolean, of shape (n_rows, n_classes)
    test_positions: Array  # each row's first index in the concatenated test sets


def find_label_issues(evaluations: Sequence[Evaluation]) -> LabelIssues:
    """Rank the test rows of `evaluations`. A row that occurs in several of them gets its mean probabilities."""
    label_mask = np.vstack([to_dense(evaluation.target.indicator_matrix) > 0 for evaluation in evaluations])
    log_probabilities = _compute_log_probabilities(evaluations, label_mask)

    all_row_indices = np.concatenate([evaluation.test_set.row_indices for evaluation in evaluations])
    row_indices, first_positions, inverse, counts = np.unique(
        all_row_indices, return_index=True, return_inverse=True, return_counts=True
    )
    log_sums = np.logaddexp.reduceat(log_probabilities[np.argsort(inverse)], np.cumsum(counts) - counts)
    log_probabilities = log_sums - np.log(counts)[:, None]
    label_mask = label_mask[first_positions]

    if evaluations[0].target.is_multilabel:
        probabilities = np.exp(log_probabilities)
        label_probabilities = np.where(label_mask, probabilities, 1 - probabilities).min(axis=1)
        suggested_mask = probabilities > 0.5
        order = np.argsort(label_probabilities, kind="stable")
    else:
        label_log_probabilities = np.logaddexp.reduce(np.where(label_mask, log_probabilities, -np.inf), axis=1)
        label_probabilities = np.exp(label_log_probabilities)
        best_classes = np.lexsort((label_mask, log_probabilities))[:, -1]  # the row's own label wins a tie
        suggested_mask = np.arange(label_mask.shape[1]) == best_classes[:, None]
        order = np.lexsort((-log_probabilities.max(axis=1), label_log_probabilities))
    return LabelIssues(
        row_indices=row_indices[order],
        label_probabilities=label_probabilities[order].clip(0, 1),
        actual_labels=label_mask[order],
        suggested_labels=suggested_mask[order],
        test_positions=first_positions[order],
    )


def _compute_log_probabilities(evaluations: Sequence[Evaluation], label_mask: Array) -> Array:
    """Return log probabilities with the shape of `label_mask`. Margins are calibrated by temperature scaling."""
    if all(evaluation.pipeline.has_probabilities for evaluation in evaluations):
        return np.vstack([evaluation.compute_log_probabilities() for evaluation in evaluations]).clip(_LOG_ZERO)
    minimize_scalar = import_library("scipy.optimize").minimize_scalar
    is_multilabel = evaluations[0].target.is_multilabel
    margins = np.vstack([evaluation.pipeline.expand_binary_scores(evaluation.scores) for evaluation in evaluations])
    is_finite = np.isfinite(margins)
    margins = np.where(is_finite, margins / (margins[is_finite].std() or 1), _LOG_ZERO)
    sample = slice(None, None, 1 + margins.size // _MAX_CALIBRATION_SCORES)

    def normalize_logits(logits: Array) -> Array:
        return np.asarray(-np.logaddexp(0, -logits)) if is_multilabel else log_softmax(logits)

    def compute_loss(log_scale: float) -> float:
        logits = np.exp(log_scale) * margins[sample]
        if is_multilabel:
            signed_logits = np.where(label_mask[sample], logits, -logits)
            return -float(normalize_logits(signed_logits)[is_finite[sample]].sum())
        return -float(normalize_logits(logits)[(label_mask & is_finite)[sample]].sum())

    best_scale = np.exp(minimize_scalar(compute_loss, bounds=(-5, 5)).x)
    return normalize_logits(best_scale * margins)
