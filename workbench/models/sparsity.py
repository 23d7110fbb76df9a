"""Removal of explicitly stored zeros, so that models that read the sparsity pattern treat them as omitted ones."""

from dataclasses import replace

from workbench.core.arrays import Matrix, is_sparse
from workbench.core.estimator import TrainingSet


def drop_stored_zeros(X: Matrix) -> Matrix:
    """Return `X` without explicitly stored zeros. `X` itself is not modified."""
    if not is_sparse(X) or X.data.all():
        return X
    result = X.copy()
    result.eliminate_zeros()
    return result


def drop_training_zeros(training_set: TrainingSet) -> TrainingSet:
    """Return `training_set` without explicitly stored zeros in its features."""
    X = drop_stored_zeros(training_set.X)
    return training_set if X is training_set.X else replace(training_set, X=X, matrix_cache={})
