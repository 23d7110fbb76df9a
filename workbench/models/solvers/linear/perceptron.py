"""The perceptron's training epoch, for dense and sparse data."""

from typing import Any

from numba import types
from numba.extending import overload

from workbench.core.arrays import Array
from workbench.models.solvers.kernels import CsrArrays, add_row, compile_kernel, dot_row


@compile_kernel
def run_perceptron_epoch(
    X: CsrArrays | Array,
    signed_weights: Array,
    row_order: Array,
    bias: float,
    coef: Array,
    weighted_updates: Array,
    n_steps: int,
) -> int:
    """Update `coef`, whose last entry is the intercept, on the rows in `row_order`. Return the number of mistakes.

    `n_steps` counts the rows of earlier epochs. Unless `weighted_updates` is empty, it accumulates each update times
    its step number, so that the averaged coefficients are `coef - weighted_updates / n_steps` at the end.
    """
    mistake_count = 0
    for row in row_order:
        signed_weight = signed_weights[row]
        if signed_weight * (_dot_row(X, row, coef) + coef[-1]) <= 0:
            _add_row(X, row, signed_weight, coef)
            coef[-1] += signed_weight * bias
            if len(weighted_updates):
                _add_row(X, row, signed_weight * n_steps, weighted_updates)
                weighted_updates[-1] += signed_weight * bias * n_steps
            mistake_count += 1
        n_steps += 1
    return mistake_count


def _dot_row(X: Any, row: int, vector: Array) -> float:
    total = 0.0
    for column in range(X.shape[1]):
        total += X[row, column] * vector[column]
    return total


def _add_row(X: Any, row: int, factor: float, vector: Array) -> None:
    for column in range(X.shape[1]):
        vector[column] += factor * X[row, column]


def _register_layout_overload(dense_function: Any, sparse_kernel: Any) -> None:
    """Make a call of `dense_function` in a kernel dispatch to `sparse_kernel` if its first argument is sparse."""

    def select_implementation(matrix_type: Any, *_: Any) -> Any:
        return dense_function if isinstance(matrix_type, types.Array) else sparse_kernel.py_func

    overload(dense_function, jit_options={"fastmath": {"reassoc"}}, strict=False)(select_implementation)


_register_layout_overload(_dot_row, dot_row)
_register_layout_overload(_add_row, add_row)
