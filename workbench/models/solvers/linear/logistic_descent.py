"""Dual coordinate descent for the log loss (Yu, Huang and Lin, 2011), by Newton steps on the logit of dual / cost."""

from collections.abc import Sequence

import numpy as np

from workbench.core.arrays import Array
from workbench.models.solvers.kernels import CsrArrays, add_row, compile_kernel, compute_squared_norm, dot_row
from workbench.models.solvers.linear import Problem
from workbench.models.solvers.linear.design_matrix import DesignMatrix
from workbench.models.solvers.linear.dual import DualDescent, has_stalled
from workbench.models.solvers.linear.logistic import get_initial_coef
from workbench.models.solvers.simd import get_lane_view, load, store
from workbench.models.solvers.simd_math import sigmoid, softplus

_EPOCHS_PER_ITERATION = 2
_MIN_GAP_REDUCTION = 8  # descent continues while four iterations divide the duality gap by this


class LogisticDescent(DualDescent):
    """Dual coordinate descent for binary logistic regression.

    An unpenalized intercept is handled by a proximal term, whose anchor moves until the two classes' duals balance.
    """

    max_step_fraction = 0.9

    def __init__(self, design: DesignMatrix, problems: Sequence[Problem]) -> None:
        super().__init__(design, problems)
        self._dual_logits = self.allocate_lanes()
        self._sums = self.allocate_lanes(3)
        self._n_penalized = int(design.penalty_mask.sum())
        for lane, problem in enumerate(problems):
            get_lane_view(self.coef)[lane] = get_initial_coef(design, problem)
            # Each initial dual variable alone changes its row's score by less than 1.
            get_lane_view(self._dual_logits)[lane] = np.minimum(-2 - np.log(problem.costs * design.squared_norms), 0)
        self._intercept_anchor = self.coef[self._n_penalized :].copy()

    def get_tolerance(self, problem: Problem) -> float:
        """Return the tolerance that makes the AUC accurate to four decimals, which is tightest at small C."""
        return 1e-6 * min(max(problem.C * self.mean_squared_norm / 10, 1), 20)

    def compute_objectives(self, iteration: int) -> tuple[Array, Array, Array]:
        _sum_objective_terms(
            self.X, self.signed_costs, self.duals, self._dual_logits, self.coef, self._n_penalized, self._sums
        )
        losses, entropies, penalties = get_lane_view(self._sums).T
        intercept = self.coef[self._n_penalized :]
        imbalance = intercept - self._intercept_anchor
        intercept_terms = imbalance * (intercept + self.design.intercept_leverage * imbalance / 2)
        dual_objectives = entropies - penalties - intercept_terms.sum(axis=0)
        objectives = losses + penalties
        return np.ones(len(losses)), objectives, objectives - (dual_objectives if iteration else 0)

    def run_epochs(self, iteration: int) -> None:
        design = self.design
        intercept = self.coef[self._n_penalized :]
        for epoch in range(_EPOCHS_PER_ITERATION * iteration, _EPOCHS_PER_ITERATION * (iteration + 1)):
            previous_anchor = self._intercept_anchor
            self._intercept_anchor = intercept.copy()
            intercept[:] = 2 * intercept - previous_anchor
            row_order = design.row_permutations[epoch % len(design.row_permutations)]
            _run_epoch(
                self.X, design.squared_norms, self.signed_costs, self.duals, self._dual_logits, self.coef, row_order
            )

    def should_stop(self, gaps: list[float]) -> bool:
        return has_stalled(gaps, _MIN_GAP_REDUCTION)

    def differentiate_conjugate(self, duals: Array, costs: Array) -> tuple[Array, Array]:
        return np.log(duals / (costs - duals)), costs / (duals * (costs - duals))

    def take_block_newton_step(self, lane: int) -> Array:
        rows = super().take_block_newton_step(lane)
        duals = np.abs(get_lane_view(self.duals)[lane, rows])
        dual_logits, _ = self.differentiate_conjugate(duals, self.problems[lane].costs[rows])
        get_lane_view(self._dual_logits)[lane, rows] = dual_logits
        return rows


@compile_kernel
def _run_epoch(
    X: CsrArrays,
    squared_norms: Array,
    signed_costs: Array,
    duals: Array,
    dual_logits: Array,
    coef: Array,
    row_order: Array,
) -> None:
    """Take one Newton step on the dual variable of each row in `row_order`, and update `coef`."""
    for row in row_order:
        cost = load(signed_costs, row)
        old_dual = load(duals, row)
        logit = load(dual_logits, row)
        sign = 2 * (cost > 0) - 1
        curvature = 1 + squared_norms[row] * sign * old_dual * (1 - old_dual / cost)
        step = (logit + sign * dot_row(X, row, coef)) / curvature
        clip_shift = 100 * (logit > 0)  # only a step toward a logit of 0 can overshoot, so only that is clipped to 2
        logit = logit - min(max(step, -2 - clip_shift), 102 - clip_shift)
        new_dual = cost * sigmoid(logit)
        store(dual_logits, row, logit)
        store(duals, row, new_dual)
        add_row(X, row, new_dual - old_dual, coef)


@compile_kernel
def _sum_objective_terms(
    X: CsrArrays, signed_costs: Array, duals: Array, dual_logits: Array, coef: Array, n_penalized: int, sums: Array
) -> None:
    """Write the loss, the entropy of `duals` and the penalty into the three rows of `sums`."""
    loss = entropy = 0.0
    for row in range(len(signed_costs)):
        cost = load(signed_costs, row)
        logit = load(dual_logits, row)
        sign = 2 * (cost > 0) - 1
        loss += sign * cost * softplus(0 - sign * dot_row(X, row, coef))
        entropy += sign * (cost * softplus(logit) - load(duals, row) * logit)
    store(sums, 0, loss)
    store(sums, 1, entropy)
    store(sums, 2, compute_squared_norm(coef[:n_penalized]) / 2)
