"""Solvers for linear models, and the problem and solution types that they share."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from workbench.core.arrays import Array


@dataclass(frozen=True, eq=False)
class Problem:
    """The labels, weights and stopping criteria of one optimization problem."""

    y: Array
    sample_weight: Array
    C: float
    max_iterations: int
    previous_solutions: Sequence[Solution] = ()  # warm starts, in ascending order of C
    tol: float = 0  # the acceptable relative suboptimality, if it exceeds the solver's own tolerance

    @cached_property
    def costs(self) -> Array:
        """The factor of each row's loss in the objective."""
        return self.C * self.sample_weight

    @cached_property
    def signs(self) -> Array:
        """The binary labels as -1.0 and 1.0."""
        return np.asarray(2.0 * self.y - 1)


@dataclass(frozen=True, eq=False)
class Solution:
    """The result of a solver."""

    C: float
    coef: Array  # with the intercept last, if there is one
    loss_curve: list[float]  # the objective at the start and after each iteration
    converged: bool
    duals: Array
