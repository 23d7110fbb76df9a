"""Equivalence of explicitly stored and omitted zeros in sparse data."""

import numpy as np
import pytest
from scipy import sparse

import workbench
from workbench.core.estimator import FeatureKind, FeatureList, TrainingSet
from workbench.core.progress import Progress
from workbench.models.automl.base_models import NbLogistic
from workbench.models.trees.bins import FeatureBinner
from workbench.models.trees.boosting import fit_booster

FEATURE_COUNT = 250


def make_dataset(seed, row_count=200):
    rng = np.random.default_rng(seed)
    y = np.arange(row_count) % 2
    X = (rng.random((row_count, FEATURE_COUNT)) < 0.03) * 1.0
    X[:, :5] = rng.random((row_count, 5)) < 0.02 + 0.6 * y[:, None]
    return X, y


def write_svmlight(path, X, y, zero_count):
    """Write `X` and `y` to `path`, with explicit zeros for the first `zero_count` features. Return `path`."""
    with path.open("w") as file:
        for row, label in zip(X, y, strict=True):
            entries = [f"{index + 1}:{value:g}" for index, value in enumerate(row) if value or index < zero_count]
            print(label, *entries, file=file)
    return path


def convert_with_stored_zeros(X):
    matrix = sparse.csr_array(np.ones_like(X))
    matrix.data[:] = X.ravel()
    return matrix


def make_count_training_set(X, y):
    features = FeatureList.from_names(map(str, range(FEATURE_COUNT)), FeatureKind.COUNT)
    return TrainingSet(X, y, ("0", "1"), np.ones(len(y)), features, np.arange(len(y)))


@pytest.mark.parametrize("model", ["gradient-boosting", "tree", "naive-bayes", "logistic", "knn"])
def test_svmlight_scores_ignore_stored_zeros(model, tmp_path):
    scores = []
    for train_zeros, test_zeros in [(0, 0), (0, 5), (5, 0)]:
        train = write_svmlight(tmp_path / f"train{train_zeros}.svm", *make_dataset(0), train_zeros)
        test = write_svmlight(tmp_path / f"test{test_zeros}.svm", *make_dataset(1), test_zeros)
        run = workbench.run(data=train, model=model, set={"data.test": test})
        scores.append(run.fits[0].evaluation.scores)
    assert np.allclose(scores[0], scores[1]) and np.allclose(scores[0], scores[2])


@pytest.mark.parametrize(
    "fit",
    [
        lambda training_set: fit_booster(training_set, None, Progress(), max_rounds=10),
        lambda training_set: NbLogistic().fit(training_set, Progress()),
    ],
)
def test_auto_member_scores_ignore_stored_zeros(fit):
    X, y = make_dataset(0)
    matrices = sparse.csr_array(X), convert_with_stored_zeros(X)
    scores = [
        fit(make_count_training_set(X_train, y)).decision_function(X_test)
        for X_train in matrices
        for X_test in matrices
    ]
    assert all(np.array_equal(scores[0], other) for other in scores[1:])


def test_legacy_binner_retains_stored_zeros():
    X, y = make_dataset(0)
    binner = FeatureBinner.fit(make_count_training_set(sparse.csr_array(X), y), 255)
    legacy_binner = FeatureBinner(
        binner.categorical_indices,
        binner.numeric_indices,
        binner.bin_edges,
        binner.sparse_indices,
        binner.sparse_bin_widths,
    )
    assert legacy_binner.transform(convert_with_stored_zeros(X)).nnz == len(X) * len(binner.feature_types)
    assert binner.transform(convert_with_stored_zeros(X)).nnz == np.count_nonzero(X)
