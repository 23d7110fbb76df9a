"""Dual coordinate descent on up to `SIMD_WIDTH` problems at once, the fastest first stage on text for either loss.

Each row has a dual variable between 0 and its cost, signed by its class, and the coefficients are Σ dual · x. A
problem's result never depends on the problems in the other SIMD lanes.
"""

from collections.abc import Sequence
from itertools import count

import numpy as np

from workbench.core.arrays import Array
from workbench.core.progress import Progress
from workbench.models.solvers.kernels import add_rows, compute_row_products, get_csr_arrays
from workbench.models.solvers.linear import Problem, Solution
from workbench.models.solvers.linear.design_matrix import DesignMatrix
from workbench.models.solvers.simd import allocate_aligned, get_lane_view

_MIN_ITERATIONS_BEFORE_NEWTON = 3
_MIN_GAP_REDUCTION = 6  # an iteration that divides the duality gap by less is followed by a block Newton step
_NEWTON_BLOCK_SIZE = 64
_MAX_BLOCK_NEWTON_STEPS = 8


class DualDescent:
    """The driver loop and state of dual coordinate descent. A subclass supplies the loss."""

    max_step_fraction: float  # of the distance to its bound that a dual variable may move in one Newton step

    def __init__(self, design: DesignMatrix, problems: Sequence[Problem]) -> None:
        self.design = design
        self.problems = problems
        self.X = get_csr_arrays(design.X)
        self.signed_costs = self.allocate_lanes()
        self.duals = self.allocate_lanes()
        self.coef = self.allocate_lanes(len(design.penalty_mask))
        self.running_lanes = list(range(len(problems)))
        self.mean_squared_norm = float(design.squared_norms.mean())
        self.signed_costs[:] = 1  # the kernels also divide by the costs of unused lanes
        for lane_costs, problem in zip(get_lane_view(self.signed_costs), problems, strict=False):
            lane_costs[:] = problem.signs * problem.costs

    def allocate_lanes(self, length: int | None = None) -> Array:
        """Return a zeroed lane array with `length` rows, by default one per sample."""
        return allocate_aligned(length or self.design.X.shape[0], len(self.problems))

    def get_tolerance(self, problem: Problem) -> float:
        """Return the duality gap at which `problem` has converged, relative to its objective."""
        raise NotImplementedError

    def compute_objectives(self, iteration: int) -> tuple[Array, Array, Array]:
        """Return, for each lane, a scale factor for its coefficients, their scaled objective, and the duality gap."""
        raise NotImplementedError

    def run_epochs(self, iteration: int) -> None:
        """Run the coordinate descent epochs of `iteration`."""
        raise NotImplementedError

    def should_stop(self, gaps: list[float]) -> bool:
        """Return whether to switch to Newton's method, given the duality `gaps` of all iterations so far."""
        raise NotImplementedError

    def differentiate_conjugate(self, duals: Array, costs: Array) -> tuple[Array, Array]:
        """Return the first and second derivatives of the loss's convex conjugate at the unsigned `duals`."""
        raise NotImplementedError

    def solve(self, progress: Progress) -> list[Solution]:
        """Iterate until each problem converges or stalls, and return the best solution of each."""
        loss_curves: list[list[float]] = [[] for _ in self.problems]
        gap_curves: list[list[float]] = [[] for _ in self.problems]
        best_coefs = {}
        solutions = {}
        for iteration in count():
            coef_scales, objectives, gaps = self.compute_objectives(iteration)
            for lane in self.running_lanes:
                problem = self.problems[lane]
                loss_curve = loss_curves[lane]
                gap_curve = gap_curves[lane]
                if not loss_curve or objectives[lane] < loss_curve[-1]:
                    best_coefs[lane] = coef_scales[lane] * get_lane_view(self.coef)[lane]
                loss_curve.append(min([*loss_curve[-1:], float(objectives[lane])]))
                gap_curve.append(gaps[lane])
                converged = bool(gaps[lane] <= max(self.get_tolerance(problem), problem.tol) * objectives[lane])
                if converged or iteration == problem.max_iterations or self.should_stop(gap_curve):
                    duals = np.empty(0) if converged else np.abs(get_lane_view(self.duals)[lane])
                    solutions[lane] = Solution(problem.C, best_coefs[lane], loss_curve, converged, duals)
                elif iteration >= _MIN_ITERATIONS_BEFORE_NEWTON and gaps[lane] > gap_curve[-2] / _MIN_GAP_REDUCTION:
                    self.take_block_newton_step(lane)
            progress.record_loss(sum(loss_curve[-1] for loss_curve in loss_curves))
            self.running_lanes = [lane for lane in self.running_lanes if lane not in solutions]
            if not self.running_lanes:
                break
            self.run_epochs(iteration)
        return [solutions[lane] for lane in sorted(solutions)]

    def take_block_newton_step(self, lane: int) -> Array:
        """Optimize jointly the dual variables of `lane` that are farthest from their bounds, and return their rows.

        Coordinate descent converges slowly on near-duplicate rows with opposite labels, and this step resolves them.
        """
        problem = self.problems[lane]
        signed_duals = get_lane_view(self.duals)[lane]
        coef = get_lane_view(self.coef)[lane].copy()
        duals = np.abs(signed_duals)
        interior_scores = duals * (1 - duals / problem.costs)
        rows = np.flatnonzero(interior_scores > interior_scores.mean())
        rows = rows[np.argsort(-interior_scores[rows])[:_NEWTON_BLOCK_SIZE]]
        signs = problem.signs[rows]
        costs = problem.costs[rows]
        duals = duals[rows]
        products = np.empty((len(rows) + 1, len(rows)))
        compute_row_products(self.X, rows, coef, np.zeros(len(coef)), products)
        gram = products[:-1] * np.outer(signs, signs)
        margins = products[-1] * signs
        free = np.arange(len(rows))
        for _ in range(min(_MAX_BLOCK_NEWTON_STEPS, len(rows))):
            gradient, curvatures = self.differentiate_conjugate(duals[free], costs[free])
            hessian = gram[free][:, free] + np.diag(curvatures + 1e-10 * gram[free, free] + 1e-300)
            step = np.linalg.solve(hessian, -margins[free] - gradient)
            bound_distances = np.maximum(np.where(step > 0, costs[free] - duals[free], duals[free]), 0)
            max_moves = self.max_step_fraction * bound_distances
            step_sizes = np.divide(max_moves, np.abs(step), out=np.ones(len(free)), where=np.abs(step) > max_moves)
            step_size = step_sizes.min()
            duals[free] += step_size * step
            margins += gram[:, free] @ (step_size * step)
            if step_size == 1:
                break
            free = np.delete(free, step_sizes.argmin())  # this variable has reached its bound
        new_signed_duals = signs * duals.clip(0, costs)
        add_rows(self.X, rows, new_signed_duals - signed_duals[rows], coef)
        signed_duals[rows] = new_signed_duals
        get_lane_view(self.coef)[lane] = coef
        return rows


def has_stalled(gaps: list[float], min_reduction: float) -> bool:
    """Return whether the last four of the duality `gaps` failed to divide the best earlier gap by `min_reduction`."""
    return len(gaps) > 5 and not min(gaps[-4:]) < min(gaps[1:-4]) / min_reduction
