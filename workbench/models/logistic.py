"""Regularized logistic regression."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

from workbench.core.estimator import TrainingSet
from workbench.core.progress import Progress
from workbench.models.linear import FittedLogistic
from workbench.models.regularized_linear import RegularizedLinearModel, WarmStart
from workbench.models.solvers.linear import Problem, Solution
from workbench.models.solvers.linear.design_matrix import DesignMatrix
from workbench.models.solvers.linear.logistic import build_log_loss, solve_logistic
from workbench.models.solvers.linear.newton import Loss


@dataclass(frozen=True, kw_only=True)
class Logistic(RegularizedLinearModel):
    """Logistic regression, multinomial for several classes."""

    name: ClassVar[str] = "logistic"
    relative_fit_time: ClassVar[int] = 25

    def fit(self, training_set: TrainingSet, progress: Progress, warm_start: WarmStart | None = None) -> FittedLogistic:
        coef, intercept, training_log = self.solve_problems(training_set, [None], progress, warm_start)
        return FittedLogistic(coef=coef, intercept=intercept, training_log=training_log)

    def build_design_matrix(self, training_set: TrainingSet) -> DesignMatrix:
        return training_set.get_cached(DesignMatrix, self.intercept, free_intercept=True, keep_dense=True)

    def initialize_solutions(
        self, design: DesignMatrix, problems: Sequence[Problem], progress: Progress
    ) -> list[Solution]:
        if design.is_dense:
            return []
        # These import Numba, which is slow to load.
        from workbench.models.solvers.linear.logistic_descent import LogisticDescent
        from workbench.models.solvers.linear.softmax_descent import solve_softmax_dual

        if problems[0].y.max() > 1:
            return [solve_softmax_dual(design, problem, progress) for problem in problems]
        return LogisticDescent(design, problems).solve(progress)

    def refine_solution(
        self, design: DesignMatrix, problem: Problem, progress: Progress, initial_solution: Solution | None
    ) -> Solution:
        return solve_logistic(design, problem, progress, initial_solution)

    def build_smooth_loss(self, problem: Problem) -> Loss:
        return build_log_loss(problem.y, problem.costs, problem.y.max() + 1)
