"""Minimization of ½‖w‖² + Σ cost · hinge loss, until the duality gap is within the tolerance.

Wide data starts with dual coordinate descent, which is fastest on text. If that stalls, and on narrow data, whose
features may have any scale, the augmented Lagrangian method is used: each iteration minimizes a smoothed hinge loss by
Newton's method, and then sets the dual variables to that loss's derivatives.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from itertools import islice

import numpy as np

from workbench.core.arrays import Array
from workbench.core.progress import Progress
from workbench.models.solvers.linear import Problem, Solution
from workbench.models.solvers.linear.design_matrix import DesignMatrix
from workbench.models.solvers.linear.newton import Iterate, Operator, build_hessian_operators, iter_newton_steps

TOLERANCE = 5e-4  # relative to the objective
_NARROW_TOLERANCE = 1e-4
_MAX_NEWTON_STEPS = 30
_MAX_BOUNDED_FRACTION = 0.2  # of the support vectors; above it, raising the bounded ones to the next C overshoots


@dataclass(frozen=True)
class _SmoothedHinge:
    """The loss term of the augmented Lagrangian."""

    signs: Array
    costs: Array
    duals: Array
    rho: float  # the penalty parameter; this loss approaches the hinge loss as it grows

    def compute_unclipped_duals(self, scores: Array) -> Array:
        """Return the next dual variables for `scores`, before they are clipped to their bounds."""
        return np.asarray(self.duals + self.rho * (1 - self.signs * scores))

    def evaluate(self, scores: Array) -> tuple[float, Array]:
        unclipped_duals = self.compute_unclipped_duals(scores)
        duals = np.clip(unclipped_duals, 0, self.costs)
        return float(duals @ (unclipped_duals - duals / 2) / self.rho), -self.signs * duals

    def build_hessian(self, design: DesignMatrix, scores: Array, progress: Progress) -> tuple[Operator, Operator]:
        unclipped_duals = self.compute_unclipped_duals(scores)
        is_interior = (unclipped_duals > 0) & (unclipped_duals < self.costs)
        return build_hessian_operators(design, self.rho * is_interior, progress)


def solve_hinge(
    design: DesignMatrix, problem: Problem, progress: Progress, initial_solution: Solution | None = None
) -> Solution:
    """Solve `problem` by the augmented Lagrangian method, continuing from `initial_solution` if there is one."""
    if initial_solution:
        coef = initial_solution.coef
        duals = initial_solution.duals
        loss_curve = list(initial_solution.loss_curve)
    else:
        previous_solutions = problem.previous_solutions
        coef = previous_solutions[-1].coef if previous_solutions else np.zeros(len(design.penalty_mask))
        objective, coef = _optimize_coef_scale(coef, design.multiply(coef, progress), problem)
        duals = max(_iter_dual_guesses(problem), key=partial(_compute_dual_objective, design, problem, progress))
        loss_curve = [objective]
        progress.record_loss(objective)
    tolerance = max(_NARROW_TOLERANCE if design.is_narrow else TOLERANCE, problem.tol)
    lower_bound = -np.inf
    iterates = _iter_augmented_lagrangian(design, problem, coef, duals, progress)
    for iterate, duals in islice(iterates, problem.max_iterations + 1 - len(loss_curve)):
        objective, scaled_coef = _optimize_coef_scale(iterate.coef, iterate.scores, problem)
        if objective < loss_curve[-1]:
            coef = scaled_coef
        loss_curve.append(min(objective, loss_curve[-1]))
        progress.record_loss(loss_curve[-1])
        lower_bound = max(lower_bound, _compute_dual_objective(design, problem, progress, duals))
        if loss_curve[-1] - lower_bound <= tolerance * loss_curve[-1]:
            break
    converged = loss_curve[-1] - lower_bound <= TOLERANCE * loss_curve[-1]
    return Solution(problem.C, coef, loss_curve, converged, duals)


def _iter_dual_guesses(problem: Problem) -> Iterator[Array]:
    """Yield initial dual variables extrapolated from the previous solutions, as they are piecewise linear in C."""
    if not problem.previous_solutions:
        yield np.zeros(len(problem.y))
        return
    first = problem.previous_solutions[0]
    last = problem.previous_solutions[-1]
    yield last.duals
    scale = min(last.duals.sum() / (last.coef @ last.coef or 1), problem.C / last.C)
    if scale > 1.01:
        yield np.minimum(last.duals * scale, problem.costs)
    is_bounded = last.duals >= last.C * problem.sample_weight
    if 0 < is_bounded.sum() < _MAX_BOUNDED_FRACTION * np.count_nonzero(last.duals):
        yield np.where(is_bounded, problem.costs, last.duals)
        if first is not last:
            extrapolated_duals = last.duals + (last.duals - first.duals) * (problem.C - last.C) / (last.C - first.C)
            yield np.clip(extrapolated_duals, 0, problem.costs)


def _compute_dual_objective(design: DesignMatrix, problem: Problem, progress: Progress, duals: Array) -> float:
    coef = design.multiply_transposed(problem.signs * duals, progress)
    return float(duals.sum() - coef @ coef / 2)


def _optimize_coef_scale(coef: Array, scores: Array, problem: Problem) -> tuple[float, Array]:
    """Return the lowest objective over multiples of `coef` by at least 1, and that multiple.

    At large C, margins slightly below 1 dominate the objective, and a small rescaling removes their loss.
    """
    margins = problem.signs * scores
    violators = np.flatnonzero(margins < 1)
    margins = margins[violators]
    costs = problem.costs[violators]
    squared_norm = float(coef @ coef)
    order = np.flatnonzero(margins > 1e-12)
    order = order[np.argsort(-margins[order])]  # as the scale grows, the margins reach 1 in this order
    loss_decrease_rates = costs @ margins - np.append(0, np.cumsum((costs * margins)[order]))
    breakpoints = np.append(1 / margins[order], np.inf)
    scale = max(1.0, np.minimum(loss_decrease_rates / (squared_norm or 1), breakpoints).max())
    return 0.5 * squared_norm * scale**2 + float(costs @ np.maximum(1 - scale * margins, 0)), scale * coef


def _iter_augmented_lagrangian(
    design: DesignMatrix, problem: Problem, coef: Array, duals: Array, progress: Progress
) -> Iterator[tuple[Iterate, Array]]:
    """Yield the primal iterate and the dual variables after each outer iteration, starting at `coef` and `duals`."""
    rho = min(problem.C, 100 / max(design.squared_norms.mean(), 1e-12))
    while True:
        loss = _SmoothedHinge(problem.signs, problem.costs, duals, rho)
        newton_iterates = islice(iter_newton_steps(design, loss, coef, progress), _MAX_NEWTON_STEPS)
        for n_steps, iterate in enumerate(newton_iterates):
            duals = np.clip(loss.compute_unclipped_duals(iterate.scores), 0, problem.costs)
            dual_change = duals - loss.duals
            if n_steps and iterate.suboptimality <= 0.01 * (dual_change @ dual_change) / rho:
                break
        coef = iterate.coef
        yield iterate, duals
        if n_steps + 1 < _MAX_NEWTON_STEPS:
            rho = min(4 * rho, 1e3 * problem.C)
