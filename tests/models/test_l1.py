"""The L1 solver, compared with scikit-learn."""

import numpy as np
import pytest
from scipy import sparse
from sklearn import datasets
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import normalize, scale
from sklearn.svm import LinearSVC

from workbench.core.arrays import to_csr
from workbench.core.errors import Cancelled
from workbench.core.progress import Progress
from workbench.models.solvers.linear import Problem
from workbench.models.solvers.linear.design_matrix import DesignMatrix
from workbench.models.solvers.linear.l1 import SquaredHinge, solve_l1
from workbench.models.solvers.linear.logistic import build_log_loss

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")


def load_dataset(name):
    """Return `(X, y)`. `name` starts with "dense" or "sparse", and may contain "multiclass" and "unscaled"."""
    is_multiclass = "multiclass" in name
    if name.startswith("sparse"):
        rng = np.random.default_rng(0)
        X = sparse.random_array((200, 1200), density=0.03, rng=rng, format="csr")
        y = (X @ rng.normal(size=(1200, 3 if is_multiclass else 2))).argmax(axis=1)
        return to_csr(3 * normalize(X)), y
    X, y = (datasets.load_wine if is_multiclass else datasets.load_breast_cancer)(return_X_y=True)
    return (X if "unscaled" in name else scale(X)), y


def run_solver(
    X,
    y,
    C,
    use_hinge=False,
    intercept=True,
    sample_weight=None,
    previous_solutions=(),
    max_iterations=500,
    progress=None,
):
    """Return `(solution, coef, intercept)` from the L1 solver."""
    design = DesignMatrix(X, intercept, free_intercept=True)
    sample_weight = np.ones(len(y)) if sample_weight is None else sample_weight
    problem = Problem(y, sample_weight, C, max_iterations, previous_solutions)
    loss = SquaredHinge(problem.signs, problem.costs) if use_hinge else build_log_loss(y, problem.costs, y.max() + 1)
    solution = solve_l1(design, problem, progress or Progress(), loss)
    return solution, *design.split_intercept(solution.coef)


def compute_objective(X, y, coef, intercept, C, use_hinge=False):
    scores = X @ coef + intercept
    if scores.ndim == 2:
        losses = np.logaddexp.reduce(scores, axis=1) - scores[np.arange(len(y)), y]
    else:
        margins = (2 * y - 1) * scores
        losses = np.maximum(1 - margins, 0) ** 2 if use_hinge else np.logaddexp(0, -margins)
    return abs(coef).sum() + C * losses.sum()


@pytest.mark.parametrize("C", [0.05, 1, 20])
@pytest.mark.parametrize("name", ["dense", "dense unscaled", "sparse"])
@pytest.mark.parametrize("use_hinge", [False, True])
def test_l1_objective_is_no_worse_than_sklearn(use_hinge, name, C):
    X, y = load_dataset(name)
    parameters = {"fit_intercept": False, "tol": 1e-6, "random_state": 0}
    if use_hinge:
        reference = LinearSVC(C=C, penalty="l1", **parameters)
    else:
        reference = LogisticRegression(alpha=1 / C, l1_ratio=1, **parameters)
    solution, coef, intercept = run_solver(X, y, C, use_hinge, intercept=False)
    assert solution.converged
    assert solution.loss_curve[-1] == pytest.approx(compute_objective(X, y, coef, intercept, C, use_hinge))
    assert solution.loss_curve[-1] <= compute_objective(X, y, reference.fit(X, y).coef_[0], 0, C, use_hinge) * 1.0001


@pytest.mark.parametrize("name", ["dense", "dense multiclass", "sparse", "sparse multiclass"])
def test_l1_with_intercept_matches_sklearn_objective_and_sparsity(name):
    X, y = load_dataset(name)
    C = 0.1 if "dense" in name else 1
    reference = LogisticRegression(alpha=1 / C, l1_ratio=1, tol=1e-8).fit(X.toarray() if sparse.issparse(X) else X, y)
    reference_coef = reference.coef_.T.squeeze()
    expected_objective = compute_objective(X, y, reference_coef, reference.intercept_, C)
    _, coef, intercept = run_solver(X, y, C)
    assert compute_objective(X, y, coef, intercept, C) == pytest.approx(expected_objective, 1e-4)
    assert not coef[reference_coef == 0].any()


@pytest.mark.parametrize(("use_hinge", "expected"), [(False, np.log(357 / 212)), (True, (357 - 212) / 569)])
def test_l1_fits_only_the_intercept_at_small_c(use_hinge, expected):
    _, coef, intercept = run_solver(*load_dataset("dense"), 1e-5, use_hinge)
    assert not coef.any()
    assert intercept == pytest.approx(expected, 1e-3)


def test_l1_sample_weights_equal_repeated_rows():
    X, y = load_dataset("dense multiclass")
    repeat_counts = 1 + np.arange(len(y)) % 2
    weighted_solution = run_solver(X, y, 1, sample_weight=repeat_counts)[0]
    repeated_solution = run_solver(X.repeat(repeat_counts, 0), y.repeat(repeat_counts), 1)[0]
    assert weighted_solution.loss_curve[-1] == pytest.approx(repeated_solution.loss_curve[-1], 1e-4)


def test_l1_warm_start_uses_the_previous_solution_without_modifying_it():
    X, y = load_dataset("sparse")
    previous_solution, coef, intercept = run_solver(X, y, 2)
    original_coef = previous_solution.coef.copy()
    warm_solution = run_solver(X, y, 4, previous_solutions=[previous_solution])[0]
    assert warm_solution.loss_curve[0] == pytest.approx(compute_objective(X, y, coef, intercept, 4))
    assert warm_solution.loss_curve[-1] == pytest.approx(run_solver(X, y, 4)[0].loss_curve[-1], 1e-4)
    assert previous_solution.coef.tolist() == original_coef.tolist()


def test_l1_records_losses_up_to_the_iteration_limit():
    progress = Progress()
    solution = run_solver(*load_dataset("sparse"), 20, max_iterations=2, progress=progress)[0]
    assert (solution.converged, len(solution.loss_curve)) == (False, 3)
    assert progress.losses == solution.loss_curve == sorted(solution.loss_curve, reverse=True)


def test_l1_raises_when_cancelled():
    progress = Progress()
    progress.cancel_event.set()
    with pytest.raises(Cancelled):
        run_solver(*load_dataset("sparse"), 20, progress=progress)
