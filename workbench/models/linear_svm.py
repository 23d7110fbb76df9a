"""The linear support vector machine."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

from workbench.core.estimator import TrainingSet
from workbench.core.progress import Progress
from workbench.models.linear import FittedLinear
from workbench.models.regularized_linear import RegularizedLinearModel, WarmStart
from workbench.models.solvers.linear import Problem, Solution
from workbench.models.solvers.linear.design_matrix import DesignMatrix
from workbench.models.solvers.linear.hinge import solve_hinge
from workbench.models.solvers.linear.l1 import SquaredHinge


@dataclass(frozen=True, kw_only=True)
class LinearSvm(RegularizedLinearModel):
    """Linear support vector machine (SVM): hinge loss, one-vs-rest."""

    name: ClassVar[str] = "linear-svm"
    has_probabilities: ClassVar[bool] = False
    relative_fit_time: ClassVar[int] = 30

    def fit(self, training_set: TrainingSet, progress: Progress, warm_start: WarmStart | None = None) -> FittedLinear:
        positive_classes: Sequence[int | None] = range(training_set.n_classes) if training_set.n_classes > 2 else [None]
        coef, intercept, training_log = self.solve_problems(training_set, positive_classes, progress, warm_start)
        return FittedLinear(coef=coef, intercept=intercept, training_log=training_log)

    def build_design_matrix(self, training_set: TrainingSet) -> DesignMatrix:
        return training_set.get_cached(DesignMatrix, self.intercept)

    def initialize_solutions(
        self, design: DesignMatrix, problems: Sequence[Problem], progress: Progress
    ) -> list[Solution]:
        if design.is_narrow:
            return []
        from workbench.models.solvers.linear.hinge_descent import HingeDescent  # imports Numba, which is slow to load

        return HingeDescent(design, problems).solve(progress)

    def refine_solution(
        self, design: DesignMatrix, problem: Problem, progress: Progress, initial_solution: Solution | None
    ) -> Solution:
        return solve_hinge(design, problem, progress, initial_solution)

    def build_smooth_loss(self, problem: Problem) -> SquaredHinge:
        return SquaredHinge(problem.signs, problem.costs)
