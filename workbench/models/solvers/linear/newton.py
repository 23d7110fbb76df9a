"""Minimization of ½‖w‖² + loss(Xw) for a convex loss, by Newton's method with conjugate gradients.

The objective is 1-strongly convex, so its suboptimality is at most ½‖gradient‖². That bound is the stopping criterion,
except on narrow data, where the Newton decrement is accurate enough to use instead.
See Lin, Weng and Keerthi, "Trust region Newton method for large-scale logistic regression" (2008).
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Protocol

import numpy as np

from workbench.core.arrays import Array, Matrix, square_elements
from workbench.core.progress import Progress
from workbench.models.solvers.linear.design_matrix import DesignMatrix

Operator = Callable[[Array], Array]
_MAX_CG_ITERATIONS = 400
_MAX_LINE_SEARCH_STEPS = 40
_NEGLIGIBLE_SUBOPTIMALITY = 1e-10  # relative to the objective


class Loss(Protocol):
    """A twice-differentiable convex loss of the scores."""

    def evaluate(self, scores: Array) -> tuple[float, Array]:
        """Return the loss at `scores`, and its gradient with respect to them."""

    def build_hessian(self, design: DesignMatrix, scores: Array, progress: Progress) -> tuple[Operator, Operator]:
        """Return the Hessian-vector product of the whole objective at `scores`, and a preconditioner for it."""


@dataclass(frozen=True)
class Iterate:
    """One point of an optimization."""

    coef: Array
    scores: Array
    objective: float
    suboptimality: float  # a bound on, or an estimate of, the objective minus its minimum


def iter_newton_steps(design: DesignMatrix, loss: Loss, coef: Array, progress: Progress) -> Iterator[Iterate]:
    """Yield the iterate at `coef` and after each Newton step, until rounding error prevents further descent."""
    penalty_mask = design.penalty_mask if coef.ndim == 1 else design.penalty_mask[:, None]
    gradient_weights = np.where(penalty_mask, 1, design.intercept_leverage)
    scores = design.multiply(coef, progress)
    loss_value, score_gradient = loss.evaluate(scores)
    objective = loss_value + 0.5 * _dot(coef, penalty_mask * coef)
    while True:
        gradient = penalty_mask * coef + design.multiply_transposed(score_gradient, progress)
        iterate = Iterate(coef, scores, objective, 0.5 * _dot(gradient, gradient_weights * gradient))
        uses_gradient_bound = not design.is_narrow or iterate.suboptimality <= _NEGLIGIBLE_SUBOPTIMALITY * objective
        if uses_gradient_bound:
            yield iterate
        step = _solve_conjugate_gradient(*loss.build_hessian(design, scores, progress), -gradient, progress)
        descent_rate = -_dot(gradient, step)
        if not uses_gradient_bound:
            yield Iterate(coef, scores, objective, abs(descent_rate))
        result = search_line(loss, penalty_mask, iterate, step, design.multiply(step, progress), descent_rate)
        if result is None:
            return
        coef, scores, score_gradient, objective = result


def search_line(
    loss: Loss, penalty_mask: Array, start: Iterate, step: Array, score_step: Array, descent_rate: float
) -> tuple[Array, Array, Array, float] | None:
    """Return `(coef, scores, score_gradient, objective)` near the minimum along `step`, or None without a decrease.

    `score_step` is the change in the scores for a full step, and `descent_rate` is minus the derivative at `start`.
    """
    best_point = None
    best_objective = start.objective
    step_size = 1.0
    # The minimum is bracketed by `lower` and `upper`.
    lower = 0.0
    lower_derivative = -descent_rate
    upper = upper_derivative = np.inf
    for _ in range(_MAX_LINE_SEARCH_STEPS):
        coef = start.coef + step_size * step
        scores = start.scores + step_size * score_step
        loss_value, score_gradient = loss.evaluate(scores)
        objective = loss_value + 0.5 * _dot(coef, penalty_mask * coef)
        derivative = _dot(coef, penalty_mask * step) + _dot(score_gradient.T, score_step.T)  # both are column-major
        if objective < best_objective:
            best_point = (coef, scores, score_gradient, objective)
            best_objective = objective
        if best_point and abs(derivative) <= 0.15 * descent_rate:
            break
        if derivative < 0:
            lower = step_size
            lower_derivative = derivative
        else:
            upper = step_size
            upper_derivative = derivative
        if upper == np.inf:
            step_size *= 2
        else:
            secant_fraction = lower_derivative / (lower_derivative - upper_derivative or 1)
            max_fraction = 0.7 if best_point else 0.3
            step_size = lower + min(max(secant_fraction, 0.1), max_fraction) * (upper - lower)
    return best_point


def _solve_conjugate_gradient(
    multiply_hessian: Operator, precondition: Operator, right_hand_side: Array, progress: Progress
) -> Array:
    """Solve the Newton system, stopping when a step barely decreases the quadratic model (Nash and Sofer, 1990)."""
    solution = np.zeros_like(right_hand_side)
    residual = right_hand_side.copy()
    direction = precondition(residual)
    residual_product = _dot(residual, direction)
    total_decrease = 0.0
    for iteration in range(1, _MAX_CG_ITERATIONS):
        progress.raise_if_cancelled()
        hessian_product = multiply_hessian(direction)
        curvature = _dot(direction, hessian_product)
        if curvature <= 0:
            break
        step_size = residual_product / curvature
        solution += step_size * direction
        residual -= step_size * hessian_product
        if _dot(residual, residual) <= 1e-14 * _dot(right_hand_side, right_hand_side):  # as with an exact inverse
            break
        decrease = residual_product * residual_product / curvature
        total_decrease += decrease
        preconditioned_residual = precondition(residual)
        previous_product = residual_product
        residual_product = _dot(residual, preconditioned_residual)
        if iteration * decrease <= 0.05 * total_decrease or residual_product <= 1e-8 * total_decrease:
            break
        direction = preconditioned_residual + residual_product / previous_product * direction
    return solution


def build_hessian_operators(design: DesignMatrix, curvatures: Array, progress: Progress) -> tuple[Operator, Operator]:
    """Implement `Loss.build_hessian` for a loss with one score per row, whose second derivatives are `curvatures`."""
    if design.is_narrow:
        hessian = design.compute_gram(curvatures, progress) + np.diag(design.penalty_mask)
        return hessian.dot, partial(solve_scaled_system, hessian)
    build_product = _build_dense_block_product if design.is_dense else _build_sparse_block_product
    multiply_block = build_product(design, curvatures)

    def multiply_hessian(vector: Array) -> Array:
        loss_term = design.sum_over_blocks(partial(multiply_block, vector), progress)
        return np.asarray(loss_term + design.penalty_mask * vector)

    return multiply_hessian, build_diagonal_preconditioner(design, curvatures, progress)


type _BlockProduct = Callable[[Array, Matrix, slice], Array]  # (vector, block, rows) to that block's Hessian product


def _build_dense_block_product(design: DesignMatrix, curvatures: Array) -> _BlockProduct:
    return lambda vector, block, rows: (curvatures[rows] * (block @ vector)) @ block


def _build_sparse_block_product(design: DesignMatrix, curvatures: Array) -> _BlockProduct:
    from workbench.models.solvers.kernels import add_gram_product, get_csr_arrays

    # Rows far from the boundary have negligible curvature, and at large C that is nearly every row.
    influence = curvatures * design.squared_norms
    is_influential = influence > 0.1 * min(1, influence.mean())
    rows_by_block_start = {rows.start: np.flatnonzero(is_influential[rows]) for rows in design.row_slices}

    def multiply_block(vector: Array, block: Matrix, rows: slice) -> Array:
        result = np.zeros_like(vector)
        add_gram_product(get_csr_arrays(block), rows_by_block_start[rows.start], curvatures[rows], vector, result)
        return result

    return multiply_block


def build_diagonal_preconditioner(design: DesignMatrix, curvatures: Array, progress: Progress) -> Operator:
    """Return the inverse of the identity plus 1% of the loss Hessian's diagonal, as in LIBLINEAR.

    The full diagonal slows convergence on text, but unscaled features need a fraction of it.
    """
    diagonal = design.sum_over_blocks(lambda block, rows: square_elements(block).T @ curvatures[rows], progress)
    factors = 1 / (1 + 0.01 * diagonal)
    return lambda vector: np.asarray(factors * vector)


def solve_scaled_system(hessian: Array, right_hand_side: Array) -> Array:
    """Solve `hessian @ x = right_hand_side`. Equilibration and a small ridge handle unscaled and collinear features."""
    scales = 1 / np.sqrt(np.maximum(np.diag(hessian), 1e-300))
    scaled_hessian = hessian * np.outer(scales, scales)
    scaled_hessian.flat[:: len(scales) + 1] += 1e-13
    scaled_solution = np.linalg.solve(scaled_hessian, (right_hand_side.T * scales).T)
    return np.asarray((scaled_solution.T * scales).T)


def _dot(left: Array, right: Array) -> float:
    return float(np.vdot(left, right))
