"""Learn then Test (Angelopoulos and others, 2021), for the error rate among accepted rows.

Each candidate cutoff has the null hypothesis that its error rate exceeds the bound. The hypotheses are tested from the
strictest cutoff to the most lenient, with a family-wise error rate of 1 − confidence. Any rejected hypothesis may
therefore be selected after the tests.
"""

import math
from bisect import bisect_left

import numpy as np

from workbench.core.arrays import Array
from workbench.core.system.lazy_import import import_library

_MAX_ROW_COUNT = 10**8


def compute_min_row_count(max_error: float, significance: float) -> int:
    """Return the number of rows without an error that certifies `max_error` at the level `significance`."""
    return math.ceil(math.log(significance) / math.log1p(-max_error))


def estimate_row_count(error_rate: float, max_error: float, significance: float) -> float:
    """Return the number of rows with `error_rate` that certifies `max_error`, or infinity if none does."""

    def is_sufficient(row_count: int) -> bool:
        return compute_p_value(error_rate, row_count, max_error) <= significance

    if not is_sufficient(_MAX_ROW_COUNT):
        return math.inf
    return bisect_left(range(_MAX_ROW_COUNT), True, key=is_sufficient)


def compute_p_value(error_rate: float, row_count: float, max_error: float) -> float:
    """Return the binomial probability of at most `error_rate` in `row_count` rows, at a true rate of `max_error`.

    The incomplete beta function extends it to the fractional counts of an effective sample size.
    """
    if error_rate >= max_error or row_count <= 0:
        return 1.0
    error_count = error_rate * row_count
    return float(import_library("scipy.special").betainc(row_count - error_count, error_count + 1, 1 - max_error))


def certify_candidates(error_rates: Array, row_counts: Array, max_error: float, significance: float) -> Array:
    """Return whether each candidate is certified, given its error rate and its number of accepted rows.

    This is Wiens's fallback procedure. Several starting points share `significance`; a certified candidate passes its
    level to the next, and a failed one loses it. A few confident errors therefore do not end the whole sequence.
    """
    initial_levels = _allocate_levels(row_counts, max_error, significance)
    is_certified = np.zeros(len(row_counts), bool)
    level = 0.0
    for index, initial_level in enumerate(initial_levels):
        level += initial_level
        if level > 0 and compute_p_value(error_rates[index], row_counts[index], max_error) <= level:
            is_certified[index] = True
        else:
            level = 0.0
    return is_certified


def _allocate_levels(row_counts: Array, max_error: float, significance: float) -> Array:
    """Divide `significance` equally among candidates whose `row_counts` double. No label affects the result."""

    def compute_start_sizes(start_count: int) -> list[int]:
        min_size = compute_min_row_count(max_error, significance / start_count)
        return [min_size * 2**exponent for exponent in range(start_count)]

    start_count = 1
    while compute_start_sizes(start_count + 1)[-1] <= row_counts.max():
        start_count += 1
    levels = np.zeros(len(row_counts))
    for start_size in compute_start_sizes(start_count):
        levels[(row_counts >= start_size).argmax()] += significance / start_count
    return levels
