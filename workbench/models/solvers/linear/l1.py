"""Minimization of ‖w‖₁ + Σ cost · loss, for a smooth convex loss. The intercept is not penalized.

Each iteration builds a working set from the nonzero coefficients and the zeros that most violate optimality, and fixes
their signs. The penalty is then linear, so L-BFGS-B can minimize it and produce exact zeros. The solver stops when the
minimum-norm subgradient, weighted by the coefficients' magnitudes, is below 1% of the objective, or when rounding error
prevents further descent.

See Andrew and Gao, "Scalable training of L1-regularized log-linear models" (2007), for the orthants, and Massias,
Gramfort and Salmon, "Celer: a fast solver for the Lasso with dual extrapolation" (2018), for the working sets.
"""

from dataclasses import dataclass

import numpy as np

from workbench.core.arrays import Array, Matrix, square_elements
from workbench.core.progress import Progress
from workbench.core.system.lazy_import import import_library
from workbench.models.solvers.linear import Problem, Solution
from workbench.models.solvers.linear.design_matrix import DesignMatrix
from workbench.models.solvers.linear.logistic import get_initial_coef
from workbench.models.solvers.linear.newton import Loss

_TOLERANCE = 1e-2  # the true suboptimality is much smaller, since the estimate is first-order
_MIN_WORKING_SET_GROWTH = 100
_LBFGS_STEPS = 30  # per iteration
_NARROW_LBFGS_STEPS = 120  # narrow data may be ill-conditioned, but its steps are cheap


@dataclass(frozen=True)
class SquaredHinge:
    """The squared hinge loss, which replaces the non-smooth hinge under an L1 penalty, as in LIBLINEAR."""

    signs: Array
    costs: Array

    def evaluate(self, scores: Array) -> tuple[float, Array]:
        """Return the loss at `scores`, and its gradient with respect to them."""
        hinge = np.maximum(1 - self.signs * scores, 0)
        return float(self.costs @ hinge**2), -2 * self.costs * self.signs * hinge


def solve_l1(design: DesignMatrix, problem: Problem, progress: Progress, loss: Loss | SquaredHinge) -> Solution:
    """Solve `problem` with `loss` and an L1 penalty."""
    previous_solutions = problem.previous_solutions
    coef = np.array(previous_solutions[-1].coef if previous_solutions else get_initial_coef(design, problem))
    penalty_mask = np.ones_like(coef)
    penalty_mask[-1] = not design.has_intercept
    max_steps = _NARROW_LBFGS_STEPS if design.is_narrow else _LBFGS_STEPS
    loss_curve: list[float] = []
    while True:
        loss_value, score_gradient = loss.evaluate(design.multiply(coef, progress))
        objective = loss_value + float(np.vdot(penalty_mask, abs(coef)))
        has_stagnated = bool(loss_curve) and objective >= loss_curve[-1]
        loss_curve.append(objective)
        progress.record_loss(objective)

        gradient = design.multiply_transposed(score_gradient, progress)
        signs = np.sign(np.where(coef, coef, -gradient))
        violations = np.where(coef, abs(gradient + penalty_mask * signs), np.maximum(abs(gradient) - penalty_mask, 0))
        working_set = (coef != 0) | (penalty_mask == 0)
        # The optimal magnitude of a zero coefficient is unknown, but the objective bounds the sum of all magnitudes.
        max_zero_violation = violations.max(where=~working_set, initial=0)
        suboptimality = np.vdot(violations, abs(coef) + 1 - penalty_mask) + objective * max_zero_violation
        converged = bool(suboptimality <= _TOLERANCE * objective) or has_stagnated
        if converged or len(loss_curve) > problem.max_iterations:
            return Solution(problem.C, coef, loss_curve, converged, np.empty(0))

        candidates = np.flatnonzero(~working_set & (violations > 0))
        candidates = candidates[np.argsort(-violations.flat[candidates])]
        working_set.flat[candidates[: max(_MIN_WORKING_SET_GROWTH, working_set.sum())]] = True
        features = np.flatnonzero(working_set.reshape(len(coef), -1).any(axis=1))
        X = design.X if len(features) == len(coef) else design.X[:, features]
        # The gradient magnitudes approximate the loss's curvature, for diagonal preconditioning.
        curvatures = square_elements(X).T @ (abs(score_gradient) + 1e-3 * abs(score_gradient).mean()) + 1e-12
        scales = working_set[features] * signs[features] / np.sqrt(curvatures)
        coef[features] = _minimize_in_orthant(
            X, loss, coef[features], scales, penalty_mask[features], max_steps, progress
        )


def _minimize_in_orthant(
    X: Matrix,
    loss: Loss | SquaredHinge,
    coef: Array,
    scales: Array,
    penalty_mask: Array,
    max_steps: int,
    progress: Progress,
) -> Array:
    """Optimize and return `coef` where `scales` is nonzero. A penalized coefficient keeps the sign of its scale."""
    optimize = import_library("scipy.optimize")
    indices = scales.nonzero()
    penalty_gradient = (penalty_mask * abs(scales))[indices]
    scales = scales[indices]

    def compute_objective(magnitudes: Array) -> tuple[float, Array]:
        progress.raise_if_cancelled()
        coef[indices] = scales * magnitudes
        loss_value, score_gradient = loss.evaluate(X @ coef)
        return loss_value + penalty_gradient @ magnitudes, scales * (X.T @ score_gradient)[indices] + penalty_gradient

    result = optimize.minimize(
        compute_objective,
        coef[indices] / scales,
        method="L-BFGS-B",
        jac=True,
        bounds=optimize.Bounds(np.where(penalty_gradient, 0, -np.inf)),
        options={"maxiter": max_steps, "ftol": 1e-12, "gtol": 0},
    )
    coef[indices] = scales * result.x + 0.0  # adding 0.0 converts -0.0 to 0.0
    return coef
