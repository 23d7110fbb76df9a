"""Tree models, and the invariance of all models to the scale and offset of a feature."""

from dataclasses import replace

import numpy as np
import pytest
from examples import make_training_set
from sklearn.datasets import load_digits
from sklearn.ensemble import RandomForestClassifier
from sklearn.metrics import log_loss
from sklearn.tree import DecisionTreeClassifier

import workbench
from workbench.core.arrays import to_csr
from workbench.core.progress import Progress
from workbench.models.base import convert_to_scores
from workbench.models.solvers import cart
from workbench.models.trees.gradient_boosting import GradientBoosting
from workbench.models.trees.random_forest import RandomForest
from workbench.models.trees.tree import DecisionTree
from workbench.preprocessing.scaling import StandardScaler

TREE_MODELS = [
    DecisionTree(),
    DecisionTree(criterion="misclassification"),
    RandomForest(trees=10),
    GradientBoosting(trees=10),
]
SCALES_AND_OFFSETS = [(1e-9, 0), (1e-60, 0), (1e60, 0), (0.1, 0), (1, 1.79e9), (1e-3, 1.79e9), (1, -1.79e15)]
for_dense_and_sparse = pytest.mark.parametrize("to_matrix", [np.array, to_csr])


def make_integer_dataset(n_samples=400, n_classes=3):
    """Return integer-valued `(X, y)`, in which many test values are exactly halfway between two training values."""
    rng = np.random.default_rng(0)
    y = np.arange(n_samples) % n_classes
    X = (rng.normal(0, 8, (n_samples, 4)) + 5 * y[:, None]).round()
    return X * (rng.random((n_samples, 4)) < 0.7), y


def compute_holdout_scores(model, X, y):
    return model.fit(make_training_set(X[:200], y[:200]), Progress()).decision_function(X[200:])


def write_single_feature_csv(write_file, values, labels):
    lines = [f"{value!r},{label}\n" for value, label in zip(values.tolist(), labels, strict=True)]
    return write_file("t.csv", "x,y\n" + "".join(lines))


@pytest.mark.parametrize("model", TREE_MODELS, ids=lambda model: model.name)
@for_dense_and_sparse
def test_tree_scores_are_invariant_to_scale_and_offset(model, to_matrix):
    X, y = make_integer_dataset()
    expected = compute_holdout_scores(model, X, y)
    for factor, offset in SCALES_AND_OFFSETS:
        scores = compute_holdout_scores(model, to_matrix(X * factor + offset), y)
        assert scores == pytest.approx(expected), (factor, offset)


@for_dense_and_sparse
@pytest.mark.parametrize("criterion", ["gini", "entropy"])
@pytest.mark.parametrize("n_classes", [2, 5])
def test_tree_matches_sklearn_without_tied_splits(monkeypatch, to_matrix, criterion, n_classes):
    monkeypatch.setattr(cart, "_MAX_WORK_PER_CALL", 1_000)
    rng = np.random.default_rng(0)
    y = np.arange(6_000) % n_classes
    sample_weight = rng.uniform(0.5, 2, 6_000)
    X = (rng.normal(size=(6_000, 6)) + rng.normal(size=(n_classes, 6))[y] / 2).round(3)
    X *= rng.random(X.shape) < [1, 1, 0.8, 0.5, 0.2, 0.05]
    reference = DecisionTreeClassifier(criterion=criterion, max_depth=9, min_samples_leaf=20, random_state=1)
    reference.fit(X, y, sample_weight)
    training_set = replace(make_training_set(to_matrix(X), y), sample_weight=sample_weight)
    tree = DecisionTree(criterion=criterion, depth=9, min_leaf=20).fit(training_set, Progress())
    assert tree.decision_function(X) == pytest.approx(convert_to_scores(reference.predict_proba(X)))


@for_dense_and_sparse
def test_forest_log_loss_matches_sklearn_for_any_job_count(to_matrix):
    X, y = load_digits(return_X_y=True)
    expected = RandomForestClassifier(random_state=1).fit(X[::2], y[::2]).predict_proba(X[1::2])
    serial_scores, parallel_scores = (
        RandomForest().fit(make_training_set(to_matrix(X[::2]), y[::2]), Progress(jobs)).decision_function(X[1::2])
        for jobs in (1, 2)
    )
    assert (serial_scores == parallel_scores).all()
    assert log_loss(y[1::2], serial_scores) == pytest.approx(log_loss(y[1::2], expected), rel=0.04)


@pytest.mark.parametrize("n_samples", [12, 40])
def test_boosting_fits_small_data_and_respects_min_leaf(write_file, n_samples):
    y = np.arange(n_samples) % 2
    data = write_single_feature_csv(write_file, np.random.default_rng(0).random(n_samples) + 4 * y, y)
    for settings, expected_auc in [({}, 1), ({"model.min_leaf": 20}, 0.5)]:
        run = workbench.run(data=data, model="gradient-boosting", set=settings)
        assert workbench.table(run, "metrics")["auc"].mean() == expected_auc


@pytest.mark.parametrize("model", ["tree", "logistic", "linear-svm", "svm", "knn", "naive-bayes", "rocchio"])
@pytest.mark.parametrize(("factor", "offset"), [(1e-30, 0), (1, 1.79e12), (1e-5, 1.79e9), (1, 1.79e15)])
def test_default_models_fit_features_of_any_scale_and_offset(write_file, model, factor, offset):
    y = np.arange(100) % 2
    values = (np.random.default_rng(0).integers(40, size=100) + 60 * y) * factor + offset
    run = workbench.run(data=write_single_feature_csv(write_file, values, y), model=model)
    assert workbench.table(run, "metrics")["accuracy"].min() == 1


@for_dense_and_sparse
def test_scaler_resolves_a_small_std_at_a_large_offset(to_matrix):
    X = np.tile([[1.79e12 - 0.5, 0.1, 0], [1.79e12 + 0.5, 0.1, 4]], (500, 1))
    assert StandardScaler.fit(to_matrix(X), np.ones(3, bool)).scales == pytest.approx([0.5, 1, 2])


@pytest.mark.parametrize(
    ("values", "expected_thresholds"),
    [
        ([1_790_000_010, 1_790_000_011, 1_790_000_015], {"1790000010.5", "1790000013"}),
        ([1.0000001, 1.0000002, 1.0000004], {"1.00000015", "1.0000003"}),
        ([-2e-9, 2e-9, 3e-9], {"0", "2.5e-09"}),
    ],
)
def test_tree_displays_midpoint_thresholds(write_file, values, expected_thresholds):
    data = write_single_feature_csv(write_file, np.repeat(values, 4), np.repeat([0, 1, 0], 4))
    nodes = workbench.table(workbench.run(data=data, model="tree", set={"split.kind": "none"}), "tree")
    assert {condition.split()[-1] for condition in nodes["condition"][1:]} == expected_thresholds


@pytest.mark.parametrize(
    ("model", "option_key", "value"),
    [("tree", "model.depth", 3), ("random-forest", "model.min_leaf", 50), ("gradient-boosting", "model.trees", 1)],
)
def test_tree_memory_limit_error_suggests_an_effective_option(write_file, monkeypatch, model, option_key, value):
    monkeypatch.setenv("WORKBENCH_MAX_MEMORY_MB", "2")
    labels = [f"c{index % 50}" for index in range(1_100)]
    data = write_single_feature_csv(write_file, np.random.default_rng(0).random(1_100), labels)
    with pytest.raises(workbench.InputError, match=f"{option_key} .* set WORKBENCH_MAX_MEMORY_MB"):
        workbench.run(data=data, model=model)
    assert workbench.run(data=data, model=model, set={option_key: value}).finished
