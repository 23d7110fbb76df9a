"""Minimization of ½‖w‖² + Σ cost · log loss, for binary and multiclass tasks.

Newton's method handles every case. Wide data starts with dual coordinate descent, which usually converges without it.
"""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from workbench.core.arrays import Array, log_softmax, to_column_major
from workbench.core.progress import Progress
from workbench.models.solvers.linear import Problem, Solution
from workbench.models.solvers.linear.design_matrix import DesignMatrix
from workbench.models.solvers.linear.lbfgs import minimize_lbfgs
from workbench.models.solvers.linear.newton import (
    Loss,
    Operator,
    build_diagonal_preconditioner,
    build_hessian_operators,
    iter_newton_steps,
    solve_scaled_system,
)

TOLERANCE = 5e-5  # relative to the objective
_NARROW_TOLERANCE = 1e-9  # exact Newton steps make this precision almost free
_MIN_LBFGS_COLUMNS = 300


@dataclass(frozen=True)
class LogLoss:
    """The weighted binary log loss."""

    signs: Array
    costs: Array

    @cached_property
    def _signed_costs(self) -> Array:
        return np.asarray(self.signs * self.costs)

    def evaluate(self, scores: Array) -> tuple[float, Array]:
        margins = self.signs * scores
        log_probabilities = np.minimum(margins, 0) - np.log1p(np.exp(-np.abs(margins)))
        return -float(self.costs @ log_probabilities), self._signed_costs * np.expm1(log_probabilities)

    def build_hessian(self, design: DesignMatrix, scores: Array, progress: Progress) -> tuple[Operator, Operator]:
        exponentials = np.exp(-np.abs(scores))
        return build_hessian_operators(design, self.costs * exponentials / (1 + exponentials) ** 2, progress)


@dataclass
class SoftmaxLoss:
    """The weighted multinomial log loss."""

    y: Array
    costs: Array
    _cached_preconditioner: tuple[Array, Operator] | None = None  # with the curvatures that it was built from

    def evaluate(self, scores: Array) -> tuple[float, Array]:
        true_entries = (np.arange(len(scores)), self.y)
        logits = to_column_major(scores)
        logits = logits - logits.max(axis=1, keepdims=True)
        true_logits = logits[true_entries]
        gradient = np.exp(logits, out=logits)
        normalizers = gradient.sum(axis=1)
        gradient *= (self.costs / normalizers)[:, None]
        gradient[true_entries] -= self.costs
        return float(self.costs @ (np.log(normalizers) - true_logits)), gradient

    def build_hessian(self, design: DesignMatrix, scores: Array, progress: Progress) -> tuple[Operator, Operator]:
        probabilities = np.exp(log_softmax(scores))
        weighted_probabilities = probabilities * self.costs[:, None]
        curvatures = weighted_probabilities * (1 - probabilities)

        def multiply_hessian(vector: Array) -> Array:
            score_change = design.multiply(vector, progress)
            score_change -= np.einsum("ij,ij->i", score_change, probabilities)[:, None]
            loss_term = design.multiply_transposed(score_change * weighted_probabilities, progress)
            return np.asarray(loss_term + design.penalty_mask[:, None] * vector)

        build_preconditioner = self._get_block_preconditioner if design.is_narrow else build_diagonal_preconditioner
        precondition = build_preconditioner(design, curvatures, progress)
        # Adding one vector to the coefficients of every class changes no probability, so steps exclude that direction.
        return multiply_hessian, lambda vector: _center_across_classes(precondition(_center_across_classes(vector)))

    def _get_block_preconditioner(self, design: DesignMatrix, curvatures: Array, progress: Progress) -> Operator:
        """Return the inverse of the Hessian's per-class diagonal blocks.

        It dominates the cost of a step, so it is reused until `curvatures` change by half.
        """
        if self._cached_preconditioner:
            cached_curvatures, cached_operator = self._cached_preconditioner
            if np.abs(curvatures - cached_curvatures).sum() <= curvatures.sum() / 2:
                return cached_operator
        penalty = np.diag(design.penalty_mask)
        identity = np.eye(len(design.penalty_mask))
        blocks = (design.compute_gram(class_curvatures, progress) + penalty for class_curvatures in curvatures.T)
        inverses = np.array([solve_scaled_system(block, identity) for block in blocks])

        def apply_inverses(vector: Array) -> Array:
            return np.asarray((inverses @ vector.T[:, :, None])[:, :, 0].T)

        self._cached_preconditioner = (curvatures, apply_inverses)
        return apply_inverses


def _center_across_classes(coef: Array) -> Array:
    return np.asarray(coef - coef.mean(axis=1, keepdims=True))


def build_log_loss(y: Array, costs: Array, n_classes: int) -> Loss:
    return LogLoss(2.0 * y - 1, costs) if n_classes == 2 else SoftmaxLoss(y, costs)


def solve_logistic(
    design: DesignMatrix, problem: Problem, progress: Progress, initial_solution: Solution | None = None
) -> Solution:
    """Solve `problem` by Newton's method, from `initial_solution` or the path's warm start, whichever is better."""
    loss = build_log_loss(problem.y, problem.costs, problem.y.max() + 1)
    loss_curve = initial_solution.loss_curve[:-1] if initial_solution else []
    del progress.losses[len(loss_curve) :]  # the last value of `initial_solution` is recorded again as Newton's first
    coef = _extrapolate_warm_start(design, problem)
    if design.is_dense and len(coef) > _MIN_LBFGS_COLUMNS:
        max_steps = min(problem.max_iterations // 2, len(coef) // 10)  # beyond this, Newton steps are cheaper
        coef, loss_curve = minimize_lbfgs(design, loss, coef, max(TOLERANCE, problem.tol) * 0.9, max_steps, progress)
    if initial_solution:
        penalty = np.vdot(coef.T * design.penalty_mask, coef.T) / 2
        if initial_solution.loss_curve[-1] < loss.evaluate(design.multiply(coef, progress))[0] + penalty:
            coef = initial_solution.coef
    tolerance = max(_NARROW_TOLERANCE if design.is_narrow else TOLERANCE, problem.tol)
    for iterate in iter_newton_steps(design, loss, coef, progress):
        loss_curve.append(iterate.objective)
        progress.record_loss(iterate.objective)
        if iterate.suboptimality <= tolerance * iterate.objective or len(loss_curve) > problem.max_iterations:
            break
    converged = iterate.suboptimality <= TOLERANCE * iterate.objective
    return Solution(problem.C, iterate.coef, loss_curve, converged, np.empty(0))


def _extrapolate_warm_start(design: DesignMatrix, problem: Problem) -> Array:
    """Return initial coefficients from `problem.previous_solutions`, assuming that they are linear in log C."""
    solutions = problem.previous_solutions
    if len(solutions) < 2:
        return solutions[-1].coef if solutions else get_initial_coef(design, problem)
    previous, last = solutions[-2:]
    step_size = min(math.log(problem.C / last.C) / math.log(last.C / previous.C), 1)
    return np.asarray(last.coef + step_size * (last.coef - previous.coef))


def get_initial_coef(design: DesignMatrix, problem: Problem) -> Array:
    """Return zero coefficients, with an unpenalized intercept set to the logits of the class priors."""
    log_counts = np.log(np.bincount(problem.y, problem.sample_weight))
    intercept = log_counts[1] - log_counts[0] if len(log_counts) == 2 else log_counts - log_counts.mean()
    return np.asarray(np.multiply.outer(1 - design.penalty_mask, intercept))
