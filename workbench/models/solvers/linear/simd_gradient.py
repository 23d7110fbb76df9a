"""The binary log loss and its gradient in one pass over a dense matrix, `SIMD_WIDTH` rows at a time."""

import math

import numpy as np

from workbench.core.arrays import Array
from workbench.models.solvers import SIMD_WIDTH
from workbench.models.solvers.kernels import CsrArrays, compile_kernel
from workbench.models.solvers.simd import allocate_aligned, load, store
from workbench.models.solvers.simd_math import sigmoid, softplus

_GROUPS_PER_BATCH = 16  # a batch fits in the CPU cache


class SimdGradient:
    """A gradient function over groups of `SIMD_WIDTH` rows.

    A group stores only its nonzero columns, which are few for one-hot features.
    """

    def __init__(self, X: Array, signed_costs: Array) -> None:
        row_order = np.lexsort(np.packbits(X != 0, axis=1).T)  # groups rows with similar sparsity patterns
        X = X[row_order]
        n_samples, n_features = X.shape
        n_groups = math.ceil(n_samples / SIMD_WIDTH)
        X_padded = np.pad(X, ((0, n_groups * SIMD_WIDTH - n_samples), (0, 0)))
        X_grouped = X_padded.reshape(n_groups, SIMD_WIDTH, n_features).transpose(0, 2, 1)
        group_indices, column_indices = np.nonzero(X_grouped.any(axis=2))
        data = allocate_aligned(len(group_indices), SIMD_WIDTH)
        data[:] = X_grouped[group_indices, column_indices]
        indptr = np.searchsorted(group_indices, np.arange(n_groups + 1))
        self._groups = (data, column_indices.astype(np.uint32), indptr.astype(np.uint32))
        self._signed_costs = allocate_aligned(n_groups, SIMD_WIDTH)
        self._signed_costs.ravel()[:n_samples] = signed_costs[row_order]
        self._sums = allocate_aligned(n_features + 2, SIMD_WIDTH)
        self._scratch = allocate_aligned(_GROUPS_PER_BATCH, SIMD_WIDTH)

    def __call__(self, coef: Array, intercept: Array) -> tuple[float, Array, Array]:
        """Return the loss, its gradient in `coef` and its gradient in `intercept`."""
        self._sums[:] = 0
        _accumulate_gradient(self._groups, self._signed_costs, coef, float(intercept), self._scratch, self._sums)
        totals = self._sums.sum(axis=1)
        return float(totals[-1]), totals[:-2], totals[-2]


@compile_kernel
def _accumulate_gradient(
    groups: CsrArrays, signed_costs: Array, coef: Array, intercept: float, scratch: Array, sums: Array
) -> None:
    """Write the gradient in `coef`, the gradient in `intercept` and the loss into the rows of `sums`, by lane.

    Each batch takes three short loops, which the CPU pipelines better than one long loop.
    """
    data, indices, indptr = groups
    loss = intercept_gradient = 0.0
    for start in range(0, len(signed_costs), _GROUPS_PER_BATCH):
        batch = range(start, min(start + _GROUPS_PER_BATCH, len(signed_costs)))
        for group in batch:
            score = intercept
            for entry in range(indptr[group], indptr[group + 1]):
                score += load(data, entry) * coef[indices[entry]]
            store(scratch, group - start, score)
        for group in batch:
            cost = load(signed_costs, group)
            sign = 2 * (cost > 0) - 1
            negative_margin = 0 - sign * load(scratch, group - start)
            score_gradient = 0 - cost * sigmoid(negative_margin)
            loss += sign * cost * softplus(negative_margin)
            intercept_gradient += score_gradient
            store(scratch, group - start, score_gradient)
        for group in batch:
            score_gradient = load(scratch, group - start)
            for entry in range(indptr[group], indptr[group + 1]):
                store(sums, indices[entry], load(sums, indices[entry]) + score_gradient * load(data, entry))
    store(sums, len(coef), intercept_gradient)
    store(sums, len(coef) + 1, loss)
