"""Dual coordinate descent for the multinomial log loss, one row at a time (Lapin, Hein and Schiele, 2016).

A row's dual variables are a distribution over the classes, and the coefficients are Σ cost · x · (one-hot y − duals).
"""

import math

import numpy as np

from workbench.core.arrays import Array, safe_log
from workbench.core.progress import Progress
from workbench.models.solvers.kernels import CsrArrays, compile_kernel, get_csr_arrays
from workbench.models.solvers.linear import Problem, Solution
from workbench.models.solvers.linear.design_matrix import DesignMatrix
from workbench.models.solvers.linear.dual import has_stalled
from workbench.models.solvers.linear.logistic import TOLERANCE, SoftmaxLoss, get_initial_coef

_EPOCHS_PER_ITERATION = 2
_MIN_GAP_REDUCTION = 2  # descent continues while four iterations divide the duality gap by this
_ROWS_PER_CALL = 20_000  # between cancellation checks
_MAX_NEWTON_STEPS = 30


def solve_softmax_dual(design: DesignMatrix, problem: Problem, progress: Progress) -> Solution:
    """Run dual coordinate descent on the multiclass `problem` until it converges or stalls.

    An unpenalized intercept is handled by a proximal term, whose anchor moves until every class's duals balance.
    """
    coef = get_initial_coef(design, problem)
    n_classes = coef.shape[1]
    n_penalized = int(design.penalty_mask.sum())
    duals = np.eye(n_classes)[problem.y]
    loss = SoftmaxLoss(problem.y, problem.costs)
    X = get_csr_arrays(design.X)
    intercept = coef[n_penalized:]  # a view
    anchor = intercept.copy()
    loss_curve: list[float] = []
    gaps: list[float] = []
    while True:
        penalty = float(np.vdot(coef[:n_penalized], coef[:n_penalized])) / 2
        imbalance = intercept - anchor
        entropy = -problem.costs @ (duals * safe_log(np.maximum(duals, 1e-300))).sum(axis=1)
        intercept_term = (imbalance * (intercept + design.intercept_leverage * imbalance / 2)).sum()
        dual_objective = entropy - penalty - intercept_term
        objective = loss.evaluate(design.multiply(coef, progress))[0] + penalty
        iteration = len(loss_curve)
        loss_curve.append(objective)
        gaps.append(objective - dual_objective)
        progress.record_loss(objective)
        converged = gaps[-1] <= max(TOLERANCE, problem.tol) * objective
        if converged or has_stalled(gaps, _MIN_GAP_REDUCTION) or iteration >= problem.max_iterations:
            return Solution(problem.C, coef, loss_curve, converged, np.empty(0))
        for epoch in range(_EPOCHS_PER_ITERATION * iteration, _EPOCHS_PER_ITERATION * (iteration + 1)):
            previous_anchor = anchor
            anchor = intercept.copy()
            intercept[:] = 2 * intercept - previous_anchor
            row_order = design.row_permutations[epoch % len(design.row_permutations)]
            for start in range(0, len(row_order), _ROWS_PER_CALL):
                progress.raise_if_cancelled()
                batch = row_order[start : start + _ROWS_PER_CALL]
                _update_rows(X, design.squared_norms, problem.costs, duals, coef, batch, *np.empty((3, n_classes)))


@compile_kernel
def _update_rows(
    X: CsrArrays,
    squared_norms: Array,
    costs: Array,
    duals: Array,
    coef: Array,
    row_indices: Array,
    targets: Array,
    log_z: Array,
    z: Array,
) -> None:
    """Optimize the dual variables of each of `row_indices`, and update `coef`. The last three arrays are scratch.

    With q = cost · ‖x‖², the optimal z = q · duals solves log z + z = target + shift, where the shift makes Σ z = q.
    """
    data, indices, indptr = X
    n_classes = len(targets)
    for row in row_indices:
        q = costs[row] * squared_norms[row]
        for k in range(n_classes):
            targets[k] = q * duals[row, k]
        for entry in range(indptr[row], indptr[row + 1]):
            value = data[entry]
            column = indices[entry]
            for k in range(n_classes):
                targets[k] += value * coef[column, k]
        max_target = targets[0]
        for k in range(n_classes):
            max_target = max(max_target, targets[k])
        shift = q + math.log(q) - max_target  # Newton's method starts above the root, so it cannot overshoot
        for k in range(n_classes):
            log_z[k] = math.log(targets[k] + shift) if targets[k] + shift > 1 else targets[k] + shift
        z_change = z_sum = q
        for _ in range(_MAX_NEWTON_STEPS):
            residual = -q
            derivative = z_sum = 0.0
            for k in range(n_classes):
                z[k] = math.exp(log_z[k])
                z_derivative = z[k] / (1 + z[k])
                residual += z[k] + z_derivative * (targets[k] + shift - log_z[k] - z[k])
                derivative += z_derivative
                z_sum += z[k]
            if z_change < 1e-4 * min(q, 1):
                break
            shift -= residual / derivative
            z_change = 0.0
            for k in range(n_classes):
                step = (targets[k] + shift - log_z[k] - z[k]) / (1 + z[k])
                log_z[k] += step
                z_change += z[k] * abs(step)
        coef_steps = targets  # reuses the scratch array
        for k in range(n_classes):
            coef_steps[k] = costs[row] * (duals[row, k] - z[k] / z_sum)
            duals[row, k] = z[k] / z_sum
        for entry in range(indptr[row], indptr[row + 1]):
            value = data[entry]
            column = indices[entry]
            for k in range(n_classes):
                coef[column, k] += value * coef_steps[k]
