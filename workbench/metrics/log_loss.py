"""Log loss (cross-entropy), in nats."""

import numpy as np

from workbench.core.arrays import Array, log_softmax


def compute_row_losses(log_probabilities: Array, y_true: Array) -> Array:
    """Return each row's log loss, from `log_probabilities` (n_samples, n_classes) and the class indices `y_true`."""
    return np.asarray(-log_probabilities[np.arange(len(y_true)), y_true])


def compute_total_log_loss(logits: Array, y_true: Array, sample_weight: Array) -> float:
    """Return the weighted sum of the log losses of `logits` for the class indices `y_true`.

    `logits` has shape (n_samples, n_classes), or (n_samples,) for the positive class of a binary task.
    """
    if logits.ndim == 1:
        losses = np.logaddexp(0, np.where(y_true, -logits, logits))
    else:
        losses = compute_row_losses(log_softmax(logits), y_true)
    return float((losses * sample_weight).sum())


def compute_log_loss_and_gradient(
    logits: Array, soft_targets: Array, sample_weight: Array, *, is_softmax: bool
) -> tuple[float, Array]:
    """Return the weighted sum of the log losses against `soft_targets`, and its gradient with respect to `logits`.

    `logits` and `soft_targets` have shape (n_samples, n_outputs). Unless `is_softmax`, each column is an independent
    binary task.
    """
    if is_softmax:
        log_probabilities = log_softmax(logits)
        losses = -soft_targets * log_probabilities
    else:
        log_probabilities = np.minimum(logits, 0) - np.log1p(np.exp(-np.abs(logits)))
        losses = (1 - soft_targets) * logits - log_probabilities
    gradient = (np.exp(log_probabilities) - soft_targets) * sample_weight[:, None]
    return float((sample_weight @ losses).sum()), gradient
