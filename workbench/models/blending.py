"""Blending: logits as a weighted sum of several models' scores, fitted on validation rows."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from workbench.core.arrays import Array
from workbench.core.estimator import ScoreType, TrainingSet
from workbench.core.task_type import TaskType
from workbench.models.score_scaling import CrossEntropy, fit_scales_and_offsets, smooth_targets

_PROBABILITY_EPSILON = 0.004  # keeps the logarithm finite for a probability of 0, which forests often predict
_MAX_LOGIT = 30
_MARGIN_SCALES = (0.25, 0.5, 1, 2, 3, 4, 6, 9, 14, 20, 32)
# These penalties, in nats of the total loss, prevent overfitting on a few hundred rows.
_WEIGHT_VARIANCE_PENALTY = 6
_WEIGHT_SUM_PENALTY = 10
_OFFSET_PENALTY = 5


def convert_to_logits(scores: Array, score_type: ScoreType) -> Array:
    """Return `scores` as finite logits of shape (n_samples, n_outputs). A binary task has one output."""
    columns = scores.reshape(len(scores), -1)
    if score_type != "probability":
        return np.asarray(columns.clip(-_MAX_LOGIT, _MAX_LOGIT))
    logits = np.log(columns + _PROBABILITY_EPSILON)
    if scores.ndim == 1:
        logits = logits - np.log(1 - columns + _PROBABILITY_EPSILON)
    return np.asarray(logits)


@dataclass(frozen=True, eq=False)
class BlendWeights:
    """The parameters of a blend, and its validation log loss."""

    weights: Array
    normalized_weights: Array  # for scores on a common scale; they sum to 1
    offsets: Array
    loss: float


class Blender:
    """A log-loss evaluator and weight fitter for a fixed set of validation rows."""

    def __init__(self, training_set: TrainingSet, validation_indices: Array) -> None:
        self._is_multinomial = training_set.task_type is not TaskType.MULTILABEL and training_set.n_classes > 2
        indicator = training_set.label_indicator
        if indicator is None:
            indicator = training_set.y[:, None] == np.array(training_set.scored_classes)
        sample_weight = training_set.sample_weight
        priors = (sample_weight @ indicator / sample_weight.mean() + 0.5) / (len(indicator) + 1)
        self._prior_logits = np.log(priors if self._is_multinomial else priors / (1 - priors))
        targets = smooth_targets(indicator[validation_indices], priors, 1 / (len(validation_indices) + 1))
        validation_weight = sample_weight[validation_indices]
        self._loss = CrossEntropy(targets, validation_weight / validation_weight.mean(), self._is_multinomial)

    def compute_loss(self, logits: Array) -> float:
        """Return the mean log loss of the validation rows' `logits`, of shape (n_samples, n_outputs)."""
        return self._loss.evaluate(logits)[0] / len(logits)

    def fit_weights(self, member_logits: Sequence[Array], score_types: Sequence[ScoreType]) -> BlendWeights:
        """Return the non-negative weights and the offsets that minimize the penalized log loss of `member_logits`.

        The penalties shrink toward equal weights. With all weights at zero, the blend predicts the class priors.
        """
        n_members = len(member_logits)
        centers = np.tile(self._prior_logits, (n_members, 1))
        margin_indices = [index for index, score_type in enumerate(score_types) if score_type == "margin"]
        for index in margin_indices:
            centers[index] = member_logits[index].mean(axis=0)
        centered_logits = np.array(member_logits) - centers[:, None]
        if self._is_multinomial:
            centered_logits -= centered_logits.mean(axis=2, keepdims=True)

        # Margins are scaled to the magnitude of logits, so that equal weights mean equal influence.
        scales = np.ones(n_members)
        for index in margin_indices:
            scales[index] = self._select_margin_scale(centered_logits[index])
        centered_logits *= scales[:, None, None]

        scaled_weights, offsets = fit_scales_and_offsets(
            centered_logits,
            self._loss,
            initial_scales=np.full(n_members, 1 / n_members),
            initial_offsets=np.zeros(len(self._prior_logits)),
            base_logits=self._prior_logits,
            penalty=_compute_penalty,
            objective_scale=1 / np.sqrt(centered_logits.shape[1]),
            options={"ftol": 1e-7, "maxiter": 50},
        )
        weights = scaled_weights * scales
        return BlendWeights(
            weights=weights,
            normalized_weights=scaled_weights / (scaled_weights.sum() or 1),
            offsets=self._prior_logits + offsets - weights @ centers,
            loss=self.compute_loss(np.tensordot(scaled_weights, centered_logits, 1) + self._prior_logits + offsets),
        )

    def _select_margin_scale(self, margins: Array) -> float:
        return min(_MARGIN_SCALES, key=lambda scale: self.compute_loss(scale * margins + self._prior_logits))


def _compute_penalty(weights: Array, offsets: Array) -> tuple[float, Array, Array]:
    """Return the penalty on the blend's `weights` and `offsets`, and its gradient in each."""
    deviations = weights - weights.mean()
    sum_excess = max(weights.sum() - 1, 0)
    penalty = (
        _WEIGHT_VARIANCE_PENALTY * deviations @ deviations
        + _WEIGHT_SUM_PENALTY * sum_excess**2
        + _OFFSET_PENALTY * offsets @ offsets
    )
    weight_gradient = 2 * (_WEIGHT_VARIANCE_PENALTY * deviations + _WEIGHT_SUM_PENALTY * sum_excess)
    return penalty, weight_gradient, 2 * _OFFSET_PENALTY * offsets
