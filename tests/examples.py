"""Training sets for the tests of models and solvers."""

import numpy as np

from workbench.core.estimator import FeatureKind, FeatureList, TrainingSet


def make_training_set(X, y, kind=FeatureKind.NUMERIC, seed=1):
    """Return an unweighted training set for `X` and the class indices `y`, in which every feature has `kind`."""
    n_features = X.shape[1]
    feature_names = tuple(f"x{index}" for index in range(n_features))
    features = FeatureList(feature_names, np.full(n_features, kind), np.zeros(n_features, int))
    classes = tuple(map(str, range(max(y) + 1)))
    return TrainingSet(X, np.asarray(y), classes, np.ones(len(y)), features, np.arange(len(y)), seed)
