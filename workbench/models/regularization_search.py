"""Selection of one positive hyperparameter, such as C, by log loss on the inner folds."""

from collections.abc import Callable
from dataclasses import replace
from functools import cache, partial

import numpy as np

from workbench.core.estimator import FittedModel, TrainingSet
from workbench.core.progress import Progress
from workbench.models.blending import Blender, convert_to_logits
from workbench.models.out_of_fold import FoldSubset, compute_out_of_fold_scores

_TARGET_VALIDATION_ROWS = 1_500  # the loss is smooth in C, so more rows would rarely change the result
_MAX_LABELS = 8
_STEP_FACTOR = 4.0
_MAX_STEPS = 5
_MIN_RELATIVE_IMPROVEMENT = 0.002


def search_regularization(
    fit: Callable[[float, TrainingSet], FittedModel],
    initial_value: float,
    training_set: TrainingSet,
    progress: Progress,
) -> float:
    """Return the value for which `fit(value, subset)` has the lowest out-of-fold log loss.

    Step geometrically from `initial_value` while the loss decreases, then interpolate a parabola through the last
    three values. A multilabel task is evaluated on its most frequent labels.
    """
    label_indicator = training_set.label_indicator
    if label_indicator is not None:
        frequent_labels = np.argsort(-label_indicator.sum(axis=0), kind="stable")[:_MAX_LABELS]
        training_set = replace(training_set, label_indicator=label_indicator[:, frequent_labels])
    folds = _select_folds(training_set)
    if not folds:
        return initial_value
    blender = Blender(training_set, np.concatenate([validation_indices for _, validation_indices in folds]))

    @cache
    def compute_loss(step: int) -> float:
        value = initial_value * _STEP_FACTOR**step
        out_of_fold = compute_out_of_fold_scores(partial(fit, value), training_set, folds, progress)
        logits = convert_to_logits(out_of_fold.scores, out_of_fold.score_type)
        if out_of_fold.score_type == "margin":
            return blender.fit_weights([logits], ["margin"]).loss
        return blender.compute_loss(logits)

    step = 0
    direction = 1 if compute_loss(0) > compute_loss(1) else -1
    while abs(step) < _MAX_STEPS:
        if not compute_loss(step + direction) < compute_loss(step) * (1 - _MIN_RELATIVE_IMPROVEMENT):
            break
        step += direction
    if abs(step) == _MAX_STEPS or (step == 0 and direction > 0):
        return initial_value * _STEP_FACTOR**step
    curvature = compute_loss(step - 1) - 2 * compute_loss(step) + compute_loss(step + 1)
    offset = 0.0
    if curvature > 0:
        offset = np.clip((compute_loss(step - 1) - compute_loss(step + 1)) / (2 * curvature), -1, 1)
    return float(f"{initial_value * _STEP_FACTOR ** (step + offset):.2g}")


def _select_folds(training_set: TrainingSet) -> list[FoldSubset]:
    """Return the inner folds with the most training rows, up to `_TARGET_VALIDATION_ROWS` validation rows."""
    folds = []
    n_validation_rows = 0
    for train_indices, validation_indices in sorted(training_set.get_inner_folds(), key=lambda fold: -len(fold[0])):
        folds.append((training_set.take(train_indices), validation_indices))
        n_validation_rows += len(validation_indices)
        if n_validation_rows >= _TARGET_VALIDATION_ROWS:
            break
    return folds
