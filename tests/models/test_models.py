"""Individual models, calibration and tuning, compared with scikit-learn and with closed-form results."""

import numpy as np
import polars as pl
import pytest
from examples import make_training_set
from sklearn import datasets
from sklearn.calibration import _sigmoid_calibration
from sklearn.datasets import make_classification
from sklearn.neighbors import KNeighborsClassifier
from sklearn.preprocessing import normalize, scale
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier

import workbench
from workbench.core.arrays import log_softmax, to_csr
from workbench.core.estimator import FeatureKind
from workbench.core.progress import Progress
from workbench.datasets.builtin.discrete_source import DiscreteSource, JointTable
from workbench.models.calibration import SigmoidCalibrator
from workbench.models.knn import KNearestNeighbors
from workbench.models.logistic import Logistic
from workbench.models.naive_bayes.naive_bayes import NaiveBayes
from workbench.models.perceptron import Perceptron
from workbench.models.rocchio import Rocchio
from workbench.models.solvers.neighbors import NeighborIndex
from workbench.models.svm import KernelSvm
from workbench.models.trees.tree import DecisionTree

for_dense_and_sparse = pytest.mark.parametrize("to_matrix", [np.array, to_csr])


def load_scaled_wine(n_classes=3):
    X, y = datasets.load_wine(return_X_y=True)
    return scale(X), y % n_classes


def fit_on_arrays(model, X, y):
    return model.fit(make_training_set(X, y), Progress())


def run_and_get_metrics(**experiment):
    return workbench.table(workbench.run(**experiment), "metrics")


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize("kernel", ["linear", "poly", "rbf"])
def test_svm_scores_match_sklearn(kernel, n_classes):
    X, y = load_scaled_wine(n_classes)
    expected = SVC(kernel=kernel).fit(X, y).decision_function(X)
    assert fit_on_arrays(KernelSvm(kernel=kernel), X, y).decision_function(X) == pytest.approx(expected)


@pytest.mark.parametrize("kernel", ["linear", "poly", "rbf"])
@pytest.mark.parametrize("n_classes", [2, 5])
def test_svm_with_precomputed_kernel_matches_sklearn(kernel, n_classes):
    X, y = make_classification(200, 160, n_informative=30, n_classes=n_classes, random_state=0)
    scores = fit_on_arrays(KernelSvm(kernel=kernel), X[:150], y[:150]).decision_function(X[150:])
    assert scores == pytest.approx(SVC(kernel=kernel).fit(X[:150], y[:150]).decision_function(X[150:]), abs=1e-4)


@pytest.mark.parametrize("outlier_index", [0, 1])
@pytest.mark.parametrize("n_features", [20, 200])
def test_svm_matches_sklearn_with_an_extreme_outlier(outlier_index, n_features):
    y = np.arange(200) % 2
    X = np.random.default_rng(0).normal(size=(200, n_features)) + y[:, None]
    X[outlier_index, 5] = 9_999_999_999
    scores = fit_on_arrays(KernelSvm(gamma=1 / n_features), X[:150], y[:150]).decision_function(X[150:])
    assert scores == pytest.approx(SVC(gamma=1 / n_features).fit(X[:150], y[:150]).decision_function(X[150:]), abs=5e-3)


@pytest.mark.parametrize("distance", ["cosine", "euclidean"])
@for_dense_and_sparse
def test_knn_probabilities_match_sklearn(distance, to_matrix):
    X, y = load_scaled_wine()
    reference = KNeighborsClassifier(7, metric=distance).fit(X[::2], y[::2])
    model = fit_on_arrays(KNearestNeighbors(k=7, distance=distance), to_matrix(X[::2]), y[::2])
    assert model.decision_function(to_matrix(X[1::2])) == pytest.approx(reference.predict_proba(X[1::2]))


def test_knn_breaks_ties_by_row_index_at_a_large_offset():
    X = np.array([[1.0], [-1], [1], [5]]) + 1e9
    model = fit_on_arrays(KNearestNeighbors(k=1), X, [1, 0, 0, 0])
    assert model.decision_function(np.array([[1e9]])).tolist() == [1]


def test_knn_sweep_equals_separate_fits():
    sweep_metrics = run_and_get_metrics(data="wine", model="knn", sweep={"model.k": [1, 5, 9]})
    expected = run_and_get_metrics(data="wine", model="knn", set={"model.k": 5})
    assert sweep_metrics.filter(pl.col("model.k") == 5)["auc"].equals(expected["auc"])


@pytest.mark.parametrize("factor", [1, 1e-30, 1e30])
def test_neighbor_index_is_exact_beyond_float32_precision(factor):
    rng = np.random.default_rng(0)
    X = (np.repeat(rng.normal(size=(25, 150)), 12, axis=0) + rng.normal(0, 1e-7, (300, 150))) * factor
    queries = rng.normal(size=(50, 150)) * factor
    for subset in (X, X[::4], X[::12]):
        expected = np.linalg.norm(queries[:, None] - subset, axis=2).argsort(axis=1)[:, :4]
        assert NeighborIndex(subset, is_cosine=False).find_neighbors(queries, 4).tolist() == expected.tolist()


def test_rocchio_score_is_the_difference_of_cosine_similarities():
    X, y = load_scaled_wine(2)
    negative_centroid, positive_centroid = normalize([X[y == label].mean(axis=0) for label in (0, 1)])
    expected = normalize(X) @ positive_centroid - normalize(X) @ negative_centroid
    assert fit_on_arrays(Rocchio(), X, y).decision_function(X) == pytest.approx(expected)


@pytest.mark.parametrize("criterion", ["gini", "entropy"])
def test_tree_probabilities_match_sklearn(criterion):
    X, y = load_scaled_wine()
    reference = DecisionTreeClassifier(criterion=criterion, max_depth=3, random_state=1).fit(X[::2], y[::2])
    tree = fit_on_arrays(DecisionTree(criterion=criterion, depth=3), X[::2], y[::2])
    # Only training rows are compared, since tied splits differ on other rows.
    assert tree.decision_function(X[::2]) == pytest.approx(reference.predict_proba(X[::2]))


@for_dense_and_sparse
def test_split_without_error_reduction_is_retained_only_by_unpruned_gini(to_matrix):
    X = to_matrix(np.repeat([0.0, 1], [52, 116])[:, None])
    y = np.repeat([0, 1, 0, 1], [49, 3, 81, 35])
    trees = [DecisionTree(), DecisionTree(criterion="misclassification"), DecisionTree(prune=1e-6)]
    assert [fit_on_arrays(tree, X, y).training_log.extra_metrics["leaves"] for tree in trees] == [2, 1, 1]


@for_dense_and_sparse
def test_misclassification_criterion_finds_splits_that_reduce_error(to_matrix):
    X = to_matrix(np.array([[-2.0], [-1], [0], [0], [0], [3], [4]]))
    y = [1, 1, 0, 0, 0, 2, 2]
    tree = fit_on_arrays(DecisionTree(criterion="misclassification"), X, y)
    assert tree.decision_function(X).argmax(axis=1).tolist() == y


def test_perceptron_converges_only_on_separable_data():
    X = np.array([[0.0, 0], [0, 1], [1, 0], [1, 1]])
    and_log = fit_on_arrays(Perceptron(iterations=50), X, [0, 0, 0, 1]).training_log
    xor_log = fit_on_arrays(Perceptron(iterations=50), X, [0, 1, 1, 0]).training_log
    assert (and_log.status, and_log.loss_curve[-1]) == ("converged", 0)
    assert (xor_log.status, xor_log.iterations) == ("limit", 50)


def test_averaged_perceptron_equals_the_mean_of_its_iterates():
    X, y = load_scaled_wine(2)
    signed_rows = (2 * y - 1)[:, None] * np.column_stack([X, np.ones(len(y))])
    coef = np.zeros(14)
    iterates = []
    for index in np.random.default_rng(1).permutation(len(y)):
        if signed_rows[index] @ coef <= 0:
            coef = coef + signed_rows[index]
        iterates.append(coef)
    model = fit_on_arrays(Perceptron(iterations=1, averaged=True), X, y)
    assert model.coef == pytest.approx(np.mean(iterates, axis=0)[:-1])


def test_gradient_descent_reports_divergence_with_its_loss_curve():
    run = workbench.run(data="wine", model="logistic-gd", set={"model.eta": 100, "model.l2": 1, "split.kind": "none"})
    assert (run.fits[0].status, run.finished) == ("diverged", ())
    assert workbench.table(run, "loss")["loss"].is_sorted()


@pytest.mark.parametrize(
    ("model", "encoding", "expected_error", "expected_bits"),
    [
        (NaiveBayes(alpha=0), "additive", 0.40, 1.4208),
        (Logistic(C=1e3), "additive", 0.40, 1.4167),
        (Logistic(C=1e3), "interaction", 0.36, 1.1689),
    ],
)
def test_models_reach_their_asymptotic_loss_on_the_discrete_source(model, encoding, expected_error, expected_bits):
    source = DiscreteSource()
    joint = JointTable.parse(source.priors, source.tables, "").joint_probabilities
    outcome_indices = np.repeat(np.arange(18), (joint.ravel() * 1000).round().astype(int))
    y, first_feature, second_feature = np.unravel_index(outcome_indices, joint.shape)
    if encoding == "additive":
        X = np.hstack([np.eye(2)[first_feature], np.eye(3)[second_feature]])
    else:
        X = np.eye(6)[3 * first_feature + second_feature]
    training_set = make_training_set(X, y, FeatureKind.ONE_HOT)
    training_set.features.groups[2:] = 1
    log_probabilities = log_softmax(model.fit(training_set, Progress()).decision_function(X))
    assert (log_probabilities.argmax(axis=1) != y).mean() == pytest.approx(expected_error)
    assert -log_probabilities[np.arange(len(y)), y].mean() / np.log(2) == pytest.approx(expected_bits, abs=2e-4)


@pytest.mark.parametrize("data", ["two-gaussians", "discrete-source"])
def test_bayes_optimal_attains_the_bayes_error(data):
    metrics = run_and_get_metrics(data=data, model="bayes-optimal", set={"data.positive": None}).row(0, named=True)
    assert metrics["test_error"] == pytest.approx(metrics["bayes_test_error"], abs=0.012)
    assert metrics["log_loss_bits"] == pytest.approx(metrics["bayes_log_loss_bits"], abs=0.03)


def test_bayes_optimal_decision_boundary_is_the_analytic_circle():
    regions = workbench.table(workbench.run(data="two-gaussians", model="bayes-optimal"), "regions")
    squared_radii = regions["x"].cast(float) ** 2 + regions["y"].cast(float) ** 2
    assert (regions["predicted"] == "1").equals(squared_radii > 2 * np.log(16) / (1 - 1 / 16))


def test_sigmoid_calibrator_matches_sklearn():
    rng = np.random.default_rng(0)
    is_positive = rng.random(300) < 0.3
    scores = rng.normal(size=300) + is_positive
    calibrator = SigmoidCalibrator.fit(scores, is_positive, np.ones(300), Progress())
    expected = _sigmoid_calibration(scores, is_positive * 1)
    assert (-calibrator.slope, -calibrator.intercept) == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize("method", ["sigmoid", "isotonic"])
@pytest.mark.parametrize("data", ["breast-cancer", "wine"])
def test_calibration_converts_margins_to_probabilities(method, data):
    run = workbench.run(data=data, model="linear-svm", set={"model.calibrate": method})
    predictions = workbench.table(run, "predictions")
    probabilities = predictions.select("^p_.*$").to_numpy()
    accuracy = (predictions["actual"] == predictions["predicted"]).mean()
    assert probabilities.sum(axis=1) == pytest.approx(1)
    assert probabilities.max(axis=1).mean() == pytest.approx(accuracy, abs=0.08)


@pytest.mark.parametrize("option_key", ["features.oversample", "features.class_weights"])
def test_rebalancing_shifts_the_threshold_and_preserves_probabilities(option_key):
    run = workbench.run(data="ctr-demo", set={option_key: True})
    predictions = workbench.table(run, "predictions")
    balance = workbench.table(run, "balance")
    assert predictions["p_1"].mean() == pytest.approx(balance["before"][1] / 10_000, abs=0.01)
    assert balance["after"][0] == pytest.approx(balance["after"][1])
    assert (predictions["predicted"] == "1").equals(predictions["p_1"] > balance["equivalent_threshold"][0])
    assert (predictions["predicted"] == "1").mean() > 0.25


def test_tuning_selects_the_best_candidate_on_the_training_set():
    settings = {"split.kind": "holdout", "tune.keys": "model.C"}
    run = workbench.run(data="breast-cancer", set=settings, sweep={"model.C": [1e-5, 1]})
    (metrics,) = workbench.table(run, "metrics").rows(named=True)
    assert workbench.table(run, "tuning")["chosen"].to_list() == [False, True]
    assert metrics["model.C"] == 1
    assert metrics["auc"] == run_and_get_metrics(data="breast-cancer", set={"split.kind": "holdout"})["auc"][0]


def test_reject_tables_agree_with_the_predictions():
    run = workbench.run(data="breast-cancer", set={"split.kind": "holdout", "model.C": 0.01})
    predictions = workbench.table(run, "predictions")
    accepted_rows = predictions.filter(pl.max_horizontal("^p_.*$") >= 0.6)
    n_rows = len(predictions)
    n_accepted = len(accepted_rows)
    n_rejected = n_rows - n_accepted
    n_errors = (accepted_rows["actual"] != accepted_rows["predicted"]).sum()
    curve = workbench.table(run, "reject", cost=0.4)
    expected = (n_accepted / n_rows, n_errors / n_accepted, (n_errors + 0.4 * n_rejected) / n_rows)
    assert curve.filter(cost_ratio=0.4).select("coverage", "error", "expected_cost").row(0) == pytest.approx(expected)
    confusion = workbench.table(run, "reject_confusion", cost=0.4)
    assert confusion.filter(predicted="reject")["count"].sum() == n_rejected > 0
    assert (curve["coverage"][0], curve["error"][0], curve["coverage"][-1]) == (0, None, 1)
