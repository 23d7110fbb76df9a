"""Out-of-fold scores: each training row is scored by a model that was fitted without it."""

from collections.abc import Callable, Iterable, Iterator

import numpy as np

from workbench.core.arrays import Array
from workbench.core.estimator import FittedModel, OutOfFoldScores, TrainingSet
from workbench.core.progress import Progress

type FoldSubset = tuple[TrainingSet, Array]  # a fold's training subset, and the indices of its validation rows


def iter_fold_subsets(training_set: TrainingSet, keep_inner_folds: bool = False) -> Iterator[FoldSubset]:
    """Yield the training subset and the validation indices of each inner fold of `training_set`.

    With `keep_inner_folds`, each subset has inner folds of its own, which early stopping needs.
    """
    take_subset = training_set.take_with_folds if keep_inner_folds else training_set.take
    for train_indices, validation_indices in training_set.get_inner_folds():
        yield take_subset(train_indices), validation_indices


def compute_out_of_fold_scores(
    fit: Callable[[TrainingSet], FittedModel],
    training_set: TrainingSet,
    folds: Iterable[FoldSubset],
    progress: Progress,
) -> OutOfFoldScores:
    """Call `fit` on the training subset of each of `folds`, and return the scores of their validation rows."""
    fold_indices = []
    fold_scores = []
    score_types = []
    for subset, validation_indices in folds:
        fitted_model = fit(subset)
        fold_indices.append(validation_indices)
        fold_scores.append(fitted_model.score_in_batches(training_set.X[validation_indices], progress))
        score_types.append(fitted_model.score_type)
    if not fold_indices:
        return OutOfFoldScores.create_empty()
    return OutOfFoldScores(np.concatenate(fold_indices), np.concatenate(fold_scores), score_types[0])
