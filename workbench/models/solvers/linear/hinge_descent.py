"""Dual coordinate descent for the hinge loss (Hsieh and others, 2008), with momentum and shrinking."""

from collections.abc import Sequence

import numpy as np

from workbench.core.arrays import Array
from workbench.models.solvers.kernels import CsrArrays, add_row, compile_kernel, compute_squared_norm, dot_row
from workbench.models.solvers.linear import Problem
from workbench.models.solvers.linear.design_matrix import DesignMatrix
from workbench.models.solvers.linear.dual import DualDescent
from workbench.models.solvers.linear.hinge import TOLERANCE
from workbench.models.solvers.simd import get_lane_view, is_any_lane_set, load, store

_MAX_ITERATIONS = 150
_MAX_EPOCHS_PER_ITERATION = 64
_PASSES_PER_ITERATION = 3  # the total cost of an iteration's epochs, in passes over all rows
_INITIAL_SHRINKING_BAND = 0.4  # the distance from the margin within which a row stays active
_MAX_MOMENTUM = 0.5  # descent diverges from about 0.7
_COEF_SCALE = 1 + 0.4 * TOLERANCE  # at large C, margins slightly below 1 cost more than a slightly larger norm


class HingeDescent(DualDescent):
    """Dual coordinate descent for the linear SVM."""

    max_step_fraction = 1.0

    def __init__(self, design: DesignMatrix, problems: Sequence[Problem]) -> None:
        super().__init__(design, problems)
        self._last_steps = self.allocate_lanes()
        self._active_mask = self.allocate_lanes()
        self._sums = self.allocate_lanes(5)
        self._lane_parameters = self.allocate_lanes(3)
        self._is_running, self._momentum, self._n_epochs = get_lane_view(self._lane_parameters).T
        self._is_active_in_any_lane = np.empty(len(self.signed_costs), bool)
        self._dual_objectives = np.zeros(len(self._is_running))
        self._max_momentum = np.full(len(self._is_running), _MAX_MOMENTUM)

    def get_tolerance(self, problem: Problem) -> float:
        """Return a tolerance that is tighter at small C, where inaccurate coefficients barely raise the objective."""
        return TOLERANCE * min(max(problem.C * self.mean_squared_norm, 0.01), 1)

    def compute_objectives(self, iteration: int) -> tuple[Array, Array, Array]:
        self._is_running[:] = [lane in self.running_lanes for lane in range(len(self._is_running))]
        _evaluate_and_shrink(
            self.X,
            self.signed_costs,
            self.duals,
            self.coef,
            _INITIAL_SHRINKING_BAND / (1 + iteration) ** 3,
            self._lane_parameters,
            self._active_mask,
            self._is_active_in_any_lane,
            self._sums,
        )
        losses, scaled_losses, dual_sums, penalties, self._n_active_rows = get_lane_view(self._sums).T
        unscaled_objectives = losses + penalties
        scaled_objectives = scaled_losses + penalties * _COEF_SCALE**2
        dual_objectives = dual_sums - penalties
        self._max_momentum[dual_objectives < self._dual_objectives] /= 2
        self._dual_objectives = dual_objectives
        objectives = np.minimum(unscaled_objectives, scaled_objectives)
        coef_scales = np.where(scaled_objectives < unscaled_objectives, _COEF_SCALE, 1)
        return coef_scales, objectives, objectives - dual_objectives

    def run_epochs(self, iteration: int) -> None:
        permutations = self.design.row_permutations
        epoch_budgets = np.round(_PASSES_PER_ITERATION * len(self.signed_costs) / np.maximum(self._n_active_rows, 1))
        max_epochs = min(3 + 6 * iteration, _MAX_EPOCHS_PER_ITERATION)
        self._n_epochs[:] = 0
        self._n_epochs[self.running_lanes] = epoch_budgets[self.running_lanes].clip(1, max_epochs)
        self._momentum[:] = np.minimum(self._max_momentum, max(iteration - 2, 0) / (iteration + 1))
        permutation_indices = (3 * iteration + np.arange(int(self._n_epochs.max()))) % len(permutations)
        _run_epochs(
            self.X,
            self.design.squared_norms,
            self.signed_costs,
            self.duals,
            self._last_steps,
            self.coef,
            self._lane_parameters,
            self._active_mask,
            self._is_active_in_any_lane,
            permutations,
            permutation_indices,
        )

    def should_stop(self, gaps: list[float]) -> bool:
        return len(gaps) > _MAX_ITERATIONS

    def differentiate_conjugate(self, duals: Array, costs: Array) -> tuple[Array, Array]:
        return np.full(len(duals), -1.0), np.zeros(len(duals))


@compile_kernel
def _run_epochs(
    X: CsrArrays,
    squared_norms: Array,
    signed_costs: Array,
    duals: Array,
    last_steps: Array,
    coef: Array,
    lane_parameters: Array,
    active_mask: Array,
    is_active_in_any_lane: Array,
    permutations: Array,
    permutation_indices: Array,
) -> None:
    """Update `duals` and `coef` on the active rows, in one epoch for each of `permutation_indices`."""
    momentum = load(lane_parameters, 1)
    n_epochs = load(lane_parameters, 2)
    for epoch in range(len(permutation_indices)):
        for row in permutations[permutation_indices[epoch]]:
            is_active = load(active_mask, row) * (n_epochs > epoch) if is_active_in_any_lane[row] else 0.0
            if is_any_lane_set(is_active):
                cost = load(signed_costs, row)
                old_dual = load(duals, row)
                last_step = load(last_steps, row)
                step = (2 * (cost > 0) - 1 - dot_row(X, row, coef)) / squared_norms[row] + momentum * last_step
                new_dual = min(max(old_dual + is_active * step, min(cost, 0)), max(cost, 0))
                store(last_steps, row, new_dual - old_dual + (1 - is_active) * last_step)
                if is_any_lane_set(new_dual - old_dual):
                    store(duals, row, new_dual)
                    add_row(X, row, new_dual - old_dual, coef)


@compile_kernel
def _evaluate_and_shrink(
    X: CsrArrays,
    signed_costs: Array,
    duals: Array,
    coef: Array,
    band: float,
    lane_parameters: Array,
    active_mask: Array,
    is_active_in_any_lane: Array,
    sums: Array,
) -> None:
    """Write the terms of the primal and dual objectives into `sums`, and update `active_mask`.

    A row is inactive for one iteration if its dual is at a bound and its margin is more than `band` on that side of 1.
    """
    loss = scaled_loss = dual_sum = n_active_rows = 0.0
    is_running = load(lane_parameters, 0)
    for row in range(len(signed_costs)):
        sign = 2 * (load(signed_costs, row) > 0) - 1
        cost = sign * load(signed_costs, row)
        dual = sign * load(duals, row)
        margin = sign * dot_row(X, row, coef)
        is_active = max(dual > 0, 1 + band > margin) * max(cost > dual, margin > 1 - band) * is_running
        store(active_mask, row, is_active)
        is_active_in_any_lane[row] = is_any_lane_set(is_active)
        loss += cost * max(1 - margin, 0)
        scaled_loss += cost * max(1 - _COEF_SCALE * margin, 0)
        dual_sum += dual
        n_active_rows += is_active
    store(sums, 0, loss)
    store(sums, 1, scaled_loss)
    store(sums, 2, dual_sum)
    store(sums, 3, compute_squared_norm(coef) / 2)
    store(sums, 4, n_active_rows)
