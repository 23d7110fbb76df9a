"""Prior correction for a model that was fitted with oversampling or class weights.

Dividing by the rebalancing factors is exact only for a model that learns the rebalanced posterior. Rebalancing has
little effect on a model that memorizes its training rows, such as a random forest. The division is therefore checked
on out-of-fold scores, and replaced by a fitted correction if it fails.
"""

import math
from dataclasses import replace

import numpy as np

from workbench.core.arrays import Array, log_softmax
from workbench.core.errors import WorkbenchError
from workbench.core.estimator import TrainingSet
from workbench.core.pipeline import Pipeline, PriorCorrection
from workbench.core.progress import Progress
from workbench.models.base import Model
from workbench.models.calibration import compute_calibration_scores
from workbench.models.score_scaling import CrossEntropy, fit_scales_and_offsets, smooth_targets

_PRIOR_TOLERANCE = 0.1  # relative to each class prior
_MIN_PROBABILITY = 0.01
_MIN_SLOPE = 0.01  # a positive slope preserves the model's ranking of the rows


def fit_prior_correction(pipeline: Pipeline, model: Model, training_set: TrainingSet, progress: Progress) -> Pipeline:
    """Return `pipeline`, with a fitted correction if its mean out-of-fold probabilities differ from the priors."""
    try:
        out_of_fold = compute_calibration_scores(model, training_set, progress)
    except WorkbenchError:  # too few rows for cross-validation
        return pipeline

    # Undo the rebalancing: merge oversampled duplicates, and restore the original sample weights.
    indices = out_of_fold.indices
    row_class_pairs = np.column_stack([training_set.row_indices[indices], training_set.y[indices]])
    _, unique_indices, inverse_indices = np.unique(row_class_pairs, axis=0, return_index=True, return_inverse=True)
    class_indices = pipeline.seen_class_indices
    class_counts = pipeline.class_counts[class_indices]
    y_true = training_set.y[indices][unique_indices]
    log_factors = np.log(pipeline.balanced_counts[class_indices] / class_counts)
    sample_weight = np.bincount(inverse_indices, training_set.sample_weight[indices]) / np.exp(log_factors)[y_true]

    log_probabilities = log_softmax(pipeline.compute_logits(out_of_fold.scores[unique_indices]))
    class_priors = np.bincount(y_true, sample_weight, len(class_indices)) / sample_weight.sum()
    corrected_probabilities = np.exp(PriorCorrection(-log_factors).apply(log_probabilities))
    mean_probabilities = np.average(corrected_probabilities, 0, sample_weight)
    if (np.abs(mean_probabilities - class_priors) <= _PRIOR_TOLERANCE * class_priors).all():
        return pipeline

    if pipeline.model.score_type == "probability":
        log_floor = math.log(_MIN_PROBABILITY)
    else:
        log_floor = 2 * log_probabilities[np.isfinite(log_probabilities)].min() - 1
    slope, seen_offsets = _fit_slope_and_offsets(
        np.logaddexp(log_probabilities, log_floor), y_true, sample_weight / sample_weight.mean(), class_counts
    )
    offsets = np.full(len(pipeline.classes), -np.inf)
    offsets[class_indices] = seen_offsets
    return replace(pipeline, prior_correction=PriorCorrection(offsets, slope, float(log_floor)))


def _fit_slope_and_offsets(
    log_probabilities: Array, y_true: Array, sample_weight: Array, class_counts: Array
) -> tuple[float, Array]:
    """Return the maximum-likelihood slope and class offsets, at which each class's mean probability is its prior."""
    one_hot = np.eye(len(class_counts))[y_true]
    targets = smooth_targets(one_hot, class_counts / class_counts.sum(), 1 / len(y_true))
    std = log_probabilities.std() or 1
    slopes, offsets = fit_scales_and_offsets(
        log_probabilities[None] / std,
        CrossEntropy(targets, sample_weight, is_multinomial=True),
        initial_scales=np.array([_MIN_SLOPE]),
        initial_offsets=np.log(class_counts),
        min_scale=_MIN_SLOPE,
    )
    return float(slopes[0] / std), offsets
