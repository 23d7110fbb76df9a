"""The L2 solvers for linear models, compared with scikit-learn and with each other."""

import numpy as np
import pytest
from examples import make_training_set
from scipy import sparse
from scipy.special import logsumexp, softmax
from sklearn import datasets
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import normalize, scale
from sklearn.svm import LinearSVC

from workbench.core.arrays import normalize_rows, to_csr
from workbench.core.progress import Progress
from workbench.models import logistic_gd
from workbench.models.linear_svm import LinearSvm
from workbench.models.logistic import Logistic
from workbench.models.regularized_linear import WarmStart
from workbench.models.solvers.linear import design_matrix

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
for_both_models = pytest.mark.parametrize("model_class", [Logistic, LinearSvm])

DATASET_NAMES = [
    "dense",
    "dense unscaled",
    "dense multiclass",
    "dense multiclass unscaled",
    "sparse",
    "sparse unscaled",
    "sparse multiclass",
]


def load_dataset(name):
    """Return `(X, y)` for one of `DATASET_NAMES`."""
    is_multiclass = "multiclass" in name
    if name.startswith("sparse"):
        rng = np.random.default_rng(0)
        X = sparse.random_array((400, 1200), density=0.02, rng=rng, format="csr")
        y = (X @ rng.normal(size=(1200, 3 if is_multiclass else 2)) + rng.random((400, 1))).argmax(axis=1)
        return to_csr(X * 10 ** rng.uniform(-1, 2, 1200) if "unscaled" in name else normalize(X)), y
    X, y = (datasets.load_wine if is_multiclass else datasets.load_breast_cancer)(return_X_y=True)
    return (X if "unscaled" in name else scale(X)), y


def make_conflicting_dataset():
    """Return a sparse `(X, y)` with duplicate and near-duplicate rows that have opposite labels."""
    X, y = load_dataset("sparse")
    near_duplicates = X[:6] + 0.03 * X[6:12]
    return to_csr(sparse.vstack([X, near_duplicates, X[20:22]])), np.concatenate([y, 1 - y[:6], 1 - y[20:22]])


def compute_logistic_objective(X, y, coef, intercept, C):
    scores = (X @ coef + intercept).reshape(len(y), -1)
    if scores.shape[1] == 1:
        scores = np.column_stack([np.zeros(len(y)), scores])
    return 0.5 * (coef**2).sum() + C * (logsumexp(scores, axis=1) - scores[np.arange(len(y)), y]).sum()


def compute_hinge_objective(X, y, coef, intercept, C):
    scores = (X @ coef + intercept).reshape(len(y), -1)
    signs = np.where(y[:, None] == np.arange(y.max() + 1)[-scores.shape[1] :], 1, -1)
    return 0.5 * ((coef**2).sum() + np.sum(intercept**2)) + C * np.maximum(1 - signs * scores, 0).sum()


def fit_warm_and_cold(model_class, name):
    """Return the training logs at C = 10 of a fit at the end of a regularization path, and of a separate fit."""
    training_set = make_training_set(*load_dataset(name))
    warm_start = WarmStart()
    for C in (0.1, 1, 10):
        warm_model = model_class(C=C).fit(training_set, Progress(), warm_start)
    cold_model = model_class(C=10).fit(make_training_set(*load_dataset(name)), Progress())
    return warm_model.training_log, cold_model.training_log


@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("C", [0.01, 1, 100])
@pytest.mark.parametrize("name", DATASET_NAMES)
@for_both_models
def test_solver_objective_is_no_worse_than_sklearn(model_class, name, C, intercept):
    X, y = load_dataset(name)
    if model_class is Logistic:
        solver = "newton-cg" if sparse.issparse(X) else "newton-cholesky"
        reference = LogisticRegression(alpha=1 / C, fit_intercept=intercept, tol=1e-10, solver=solver)
        compute_objective = compute_logistic_objective
    else:
        reference = LinearSVC(C=C, fit_intercept=intercept, loss="hinge", tol=1e-8, max_iter=20_000, random_state=0)
        compute_objective = compute_hinge_objective
    reference.fit(X, y)
    model = model_class(C=C, intercept=intercept).fit(make_training_set(X, y), Progress())
    training_log = model.training_log
    assert training_log.status == "converged"
    assert training_log.objective == pytest.approx(compute_objective(X, y, model.coef, model.intercept, C), rel=1e-6)
    assert training_log.objective <= 1.001 * compute_objective(X, y, reference.coef_.T, reference.intercept_, C)


@pytest.mark.parametrize("C", [0.1, 10, 1_000])
def test_softmax_descent_objective_matches_sklearn(C):
    rng = np.random.default_rng(0)
    X = normalize_rows(to_csr(sparse.random_array((300, 2_000), density=0.01, rng=rng)))
    y = (X @ rng.normal(size=(2_000, 4)) + [0, 0, 0.5, 1]).argmax(axis=1)
    training_log = Logistic(C=C).fit(make_training_set(X, y), Progress()).training_log
    reference = LogisticRegression(tol=1e-10, max_iter=10_000).fit(X, y, np.full(300, C))
    expected_objective = compute_logistic_objective(X, y, reference.coef_.T, reference.intercept_, C)
    assert training_log.status == "converged"
    assert training_log.objective == pytest.approx(expected_objective, rel=6e-5)


@for_both_models
@pytest.mark.parametrize("name", ["dense", "dense multiclass"])
def test_warm_start_reaches_the_same_minimum_from_a_lower_objective(model_class, name):
    warm_log, cold_log = fit_warm_and_cold(model_class, name)
    assert warm_log.objective == pytest.approx(cold_log.objective, rel=1e-4)
    assert warm_log.loss_curve[0] < cold_log.loss_curve[0]


@for_both_models
@pytest.mark.parametrize("name", ["sparse", "sparse unscaled", "sparse multiclass"])
def test_warm_start_reaches_the_same_minimum_on_wide_data(model_class, name):
    warm_log, cold_log = fit_warm_and_cold(model_class, name)
    assert warm_log.objective == pytest.approx(cold_log.objective, rel=1e-4)


@for_both_models
def test_solver_reports_the_iteration_limit_and_records_each_loss(model_class):
    progress = Progress()
    training_set = make_training_set(*load_dataset("dense unscaled"))
    training_log = model_class(C=100, iterations=2).fit(training_set, progress).training_log
    assert (training_log.status, training_log.iterations) == ("limit", 2)
    assert progress.losses == training_log.loss_curve.tolist() == sorted(progress.losses, reverse=True)


@for_both_models
@pytest.mark.parametrize("name", ["dense", "sparse", "sparse multiclass"])
def test_solver_coefficients_are_independent_of_the_job_count(model_class, name, monkeypatch):
    monkeypatch.setattr(design_matrix, "_ENTRIES_PER_BLOCK", 2_000)
    serial_coef, parallel_coef = (
        model_class().fit(make_training_set(*load_dataset(name)), Progress(jobs)).coef for jobs in (1, 3)
    )
    assert np.array_equal(serial_coef, parallel_coef)


@pytest.mark.parametrize("intercept", [True, False])
@for_both_models
def test_simd_batch_solutions_equal_single_solutions_bitwise(model_class, intercept):
    X, y = make_conflicting_dataset()
    problems = [
        model_class(C=C, intercept=intercept).build_problem(make_training_set(X, labels))
        for C in (0.1, 10, 1e4)
        for labels in (y, y[::-1])
    ]
    model = model_class(intercept=intercept)
    design = model.build_design_matrix(make_training_set(X, y))
    batch_solutions = model.initialize_solutions(design, problems, Progress())
    for problem, batch_solution in zip(problems, batch_solutions, strict=True):
        (single_solution,) = model.initialize_solutions(design, [problem], Progress())
        assert single_solution.loss_curve == batch_solution.loss_curve
        assert np.array_equal(single_solution.coef, batch_solution.coef)


@pytest.mark.parametrize("C", [100, 1e5])
@for_both_models
def test_wide_and_narrow_solvers_agree_on_conflicting_near_duplicates(model_class, C, monkeypatch):
    X, y = make_conflicting_dataset()
    X = X[:, :1001]
    wide_log = model_class(C=C).fit(make_training_set(X, y), Progress()).training_log
    monkeypatch.setattr(design_matrix, "_ALWAYS_NARROW_COLUMNS", 1001)
    narrow_log = model_class(C=C).fit(make_training_set(X, y), Progress()).training_log
    assert wide_log.status == "converged"
    assert wide_log.objective == pytest.approx(narrow_log.objective, rel=5e-4 if model_class is LinearSvm else 5e-5)


@pytest.mark.parametrize("C", [1e-9, 1e-6, 1e-4])
@pytest.mark.parametrize("priors", [(0.9, 0.1), (0.7, 0.2, 0.1)])
def test_logistic_predicts_the_class_priors_at_small_c(C, priors):
    X, _ = load_dataset("sparse")
    y = np.repeat(range(len(priors)), np.multiply(priors, 400).round().astype(int))
    intercept = Logistic(C=C).fit(make_training_set(X, y), Progress()).intercept
    assert softmax(intercept if intercept.ndim else [0, intercept]) == pytest.approx(priors, abs=1e-4)


@pytest.mark.parametrize(
    ("name", "eta"), [("dense", 0.5), ("dense", 300), ("dense unscaled", 1e-6), ("dense unscaled", 1)]
)
def test_simd_gradient_descent_matches_numpy(name, eta, monkeypatch):
    X, y = load_dataset(name)
    model = logistic_gd.GradientDescentLogistic(eta=eta, l2=1e-3, iterations=8)
    training_set = make_training_set(X * (X.mean(axis=0) < X), y)
    numpy_model = model.fit(training_set, Progress())
    monkeypatch.setattr(logistic_gd, "_MIN_SIMD_WORK", 0)
    simd_model = model.fit(training_set, Progress())
    assert simd_model.training_log.status == numpy_model.training_log.status
    assert simd_model.training_log.loss_curve == pytest.approx(numpy_model.training_log.loss_curve, rel=1e-10)
    assert simd_model.coef == pytest.approx(numpy_model.coef, rel=1e-9, abs=1e-12)


@pytest.mark.parametrize("offset", [1, 20])
@pytest.mark.parametrize("n_classes", [2, 3])
def test_wide_dense_and_sparse_solvers_reach_the_same_minimum(n_classes, offset):
    X, y = datasets.make_classification(120, 1_100, n_informative=20, n_classes=n_classes, random_state=0)
    X = X + offset + 0.1 * y[:, None]
    dense_model = Logistic(C=1).fit(make_training_set(X, y), Progress())
    sparse_model = Logistic(C=1).fit(make_training_set(to_csr(X), y), Progress())
    objective = dense_model.training_log.objective
    assert objective == pytest.approx(
        compute_logistic_objective(X, y, dense_model.coef, dense_model.intercept, 1), rel=1e-9
    )
    assert objective == pytest.approx(sparse_model.training_log.objective, rel=1e-4)
