"""Sigmoid and softplus for SIMD floats, built from arithmetic because the SIMD type has no exp or log."""

from workbench.models.solvers.kernels import compile_helper
from workbench.models.solvers.simd import SimdFloat


@compile_helper
def sigmoid(value: SimdFloat) -> SimdFloat:
    """Return 1 / (1 + exp(−`value`))."""
    exponential = _compute_exp_negative_abs(value)
    return max(exponential, value > 0) / (1 + exponential)


@compile_helper
def _compute_exp_negative_abs(value: SimdFloat) -> SimdFloat:
    """Return exp(−|`value`|), from the Taylor series at 1/256 of the argument, squared eight times."""
    reduced_argument = max(min(value, 0 - value), -64) / 256
    result = 1.0
    for power in range(7, 0, -1):
        result = 1 + result * (reduced_argument * (1 / power))
    for _ in range(8):
        result *= result
    return result


@compile_helper
def softplus(value: SimdFloat) -> SimdFloat:
    """Return ln(1 + exp(`value`)), from the series for ln(1 + t) = 2 artanh(t / (2 + t))."""
    exponential = _compute_exp_negative_abs(value)
    ratio = exponential / (2 + exponential)
    square = ratio * ratio
    even_terms = 1 / 21
    odd_terms = 1 / 23
    for power in range(17, 0, -4):  # two independent sums, which the CPU can pipeline
        even_terms = 1 / power + even_terms * (square * square)
        odd_terms = 1 / (power + 2) + odd_terms * (square * square)
    return max(value, 0) + 2 * ratio * (even_terms + square * odd_terms)
