"""Linear models that minimize a penalty plus C times a loss."""

import math
import threading
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import batched, chain
from typing import ClassVar, Self

import numpy as np

from workbench.core.arrays import Array, compute_squared_norms, group_by
from workbench.core.estimator import FittedModel, TrainingLog, TrainingSet
from workbench.core.options import option
from workbench.core.progress import Progress
from workbench.core.system.lru_cache import LruCache
from workbench.core.task_type import TaskType
from workbench.models.base import FitFunction, Model, RegularizationPath
from workbench.models.linear import FittedLinear, sum_loss_curves
from workbench.models.one_vs_rest import fit_model
from workbench.models.regularization_search import search_regularization
from workbench.models.solvers import SIMD_WIDTH
from workbench.models.solvers.linear import Problem, Solution
from workbench.models.solvers.linear.design_matrix import DesignMatrix
from workbench.models.solvers.linear.l1 import SquaredHinge, solve_l1
from workbench.models.solvers.linear.newton import Loss

_MIN_BATCH_SIZE = 3  # fewer problems are faster to solve separately
_INITIAL_C = 16  # the start of the search, for rows of unit norm
_SEARCH_TOL = 0.01  # relative to the objective, for the fits that only select C
_LARGE_C = 100  # from this value up, fit time depends more on the target class than on C


@dataclass(frozen=True, eq=False)
class WarmStart:
    """Solutions of related problems, from which a fit can start."""

    # The last solutions on the regularization path, by one-vs-rest class index, or None for all classes.
    previous_solutions: dict[int | None, list[Solution]] = field(default_factory=dict)
    initial_solution: Solution | None = None  # from a batched initialization


@dataclass(frozen=True, kw_only=True)
class RegularizedLinearModel(Model):
    """A model that minimizes ½‖w‖² (or ‖w‖₁) + C Σ loss."""

    path_parameter: ClassVar[str] = "C"
    C: float | str = option(
        "auto",
        "Inverse regularization strength; `auto` selects it by cross-validation on the training set.",
        words=("auto",),
        above=0,
        at_most=1e12,
        log_axis=True,
    )
    penalty: str = option(
        "l2", "The penalty; `l1` (lasso) sets most coefficients to zero.", choices=("l2", "l1"), advanced=True
    )
    intercept: bool = option(True, "Fit an intercept (a constant term).")
    iterations: int = option(500, "The maximum number of iterations.", at_least=1, advanced=True)
    tol: float = 0  # see `Problem.tol`

    def tune_hyperparameters(self, training_set: TrainingSet, progress: Progress) -> Self:
        if self.C != "auto":
            return self
        warm_starts: dict[TrainingSet, WarmStart] = {}
        is_coarse_fit_enough = training_set.features.has_only_terms and self.penalty == "l2"
        max_iterations = 3 if is_coarse_fit_enough else 40

        def fit_candidate(C: float, subset: TrainingSet) -> FittedModel:
            candidate = replace(self, C=C, calibrate="none", iterations=max_iterations, tol=_SEARCH_TOL)
            if subset.task_type is TaskType.MULTILABEL:
                return fit_model(candidate, subset, progress)
            return candidate.fit(subset, progress.create_child(), warm_starts.setdefault(subset, WarmStart()))

        sample = training_set.X[:: len(training_set.y) // 1000 + 1]
        mean_squared_norm = float(compute_squared_norms(sample).mean()) or 1
        initial_C = 4.0 ** np.clip(round(math.log(_INITIAL_C / mean_squared_norm, 4)), -10, 10)
        return replace(self, C=search_regularization(fit_candidate, float(initial_C), training_set, progress))

    def fit(self, training_set: TrainingSet, progress: Progress, warm_start: WarmStart | None = None) -> FittedLinear:
        raise NotImplementedError

    @classmethod
    def build_fit_functions(cls, paths: Sequence[RegularizationPath], jobs: int) -> list[FitFunction]:
        """Return a warm-started fit function for each of `paths`. On wide data, several fits share each pass over X."""
        initializers: dict[RegularizationPath, _BatchInitializer] = {}
        for compatible_paths in group_by(paths, lambda path: path.models[0].intercept).values():
            for batch in batched(compatible_paths, SIMD_WIDTH * jobs, strict=False):
                initializers |= dict.fromkeys(batch, _BatchInitializer(batch))

        def build_fit_function(path: RegularizationPath) -> FitFunction:
            initializer = initializers[path]
            warm_start = WarmStart()

            def fit_next(model: RegularizedLinearModel, training_set: TrainingSet, progress: Progress) -> FittedModel:
                initial_solution = initializer.get_initial_solution(path, model, progress)
                return model.fit(training_set, progress, replace(warm_start, initial_solution=initial_solution))

            return fit_next

        return [build_fit_function(path) for path in paths]

    def build_design_matrix(self, training_set: TrainingSet) -> DesignMatrix:
        raise NotImplementedError

    def build_problem(
        self, training_set: TrainingSet, positive_class: int | None = None, previous_solutions: Sequence[Solution] = ()
    ) -> Problem:
        """Return the problem of `positive_class` against the rest, or of all classes if it is None."""
        y = training_set.y if positive_class is None else (training_set.y == positive_class).astype(np.int32)
        return Problem(y, training_set.sample_weight, float(self.C), self.iterations, previous_solutions, self.tol)

    def initialize_solutions(
        self, design: DesignMatrix, problems: Sequence[Problem], progress: Progress
    ) -> list[Solution]:
        """Run dual coordinate descent on up to `SIMD_WIDTH` `problems`. Return [] if it does not apply to `design`."""
        raise NotImplementedError

    def refine_solution(
        self, design: DesignMatrix, problem: Problem, progress: Progress, initial_solution: Solution | None
    ) -> Solution:
        """Solve `problem` to convergence, starting from `initial_solution` if there is one."""
        raise NotImplementedError

    def build_smooth_loss(self, problem: Problem) -> Loss | SquaredHinge:
        """Return the differentiable loss that the L1 solver minimizes."""
        raise NotImplementedError

    def solve_problems(
        self,
        training_set: TrainingSet,
        positive_classes: Sequence[int | None],
        progress: Progress,
        warm_start: WarmStart | None,
    ) -> tuple[Array, Array, TrainingLog]:
        """Solve one problem for each of `positive_classes`, and return `(coef, intercept, training_log)`."""
        if self.C == "auto":
            tuned_model = self.tune_hyperparameters(training_set, progress)
            return tuned_model.solve_problems(training_set, positive_classes, progress, warm_start)
        warm_start = warm_start or WarmStart()
        design = self.build_design_matrix(training_set)
        problems = [
            self.build_problem(training_set, positive_class, warm_start.previous_solutions.get(positive_class, ()))
            for positive_class in positive_classes
        ]

        def get_problem_progress() -> Progress:
            return progress if len(problems) == 1 else progress.create_child(jobs=1)

        def initialize_block(block: Sequence[Problem]) -> list[Solution]:
            return self.initialize_solutions(design, block, get_problem_progress())

        initial_solutions: list[Solution] = []
        if self.penalty == "l2" and warm_start.initial_solution:
            initial_solutions = [warm_start.initial_solution]
            progress.losses += warm_start.initial_solution.loss_curve
        elif self.penalty == "l2":
            problems_per_job = math.ceil(len(problems) / progress.jobs)
            block_size = min(problems_per_job, SIMD_WIDTH) if problems_per_job >= _MIN_BATCH_SIZE else 1
            blocks = batched(problems, block_size, strict=False)
            initial_solutions = list(chain.from_iterable(progress.map_parallel(initialize_block, blocks)))

        def solve_problem(index: int) -> Solution:
            problem = problems[index]
            initial_solution = initial_solutions[index] if initial_solutions else None
            if initial_solution and initial_solution.converged:
                return initial_solution
            if self.penalty == "l1":
                solution = solve_l1(design, problem, get_problem_progress(), self.build_smooth_loss(problem))
            else:
                solution = self.refine_solution(design, problem, get_problem_progress(), initial_solution)
            warm_start.previous_solutions[positive_classes[index]] = [*problem.previous_solutions[-1:], solution]
            return solution

        solutions = progress.map_parallel(solve_problem, range(len(problems)))
        coefs = [solution.coef for solution in solutions]
        coef, intercept = design.split_intercept(coefs[0] if len(coefs) == 1 else np.column_stack(coefs))
        return coef, intercept, _build_training_log(solutions, coef)


type _FitKey = tuple[RegularizationPath, RegularizedLinearModel]


@dataclass(frozen=True, eq=False)
class _SimdBlock:
    """Up to `SIMD_WIDTH` binary fits on the same features."""

    training_sets: dict[_FitKey, TrainingSet]

    def initialize_solutions(self, progress: Progress) -> dict[_FitKey, Solution]:
        problems = [model.build_problem(training_set) for (_, model), training_set in self.training_sets.items()]
        (_, model), training_set = next(iter(self.training_sets.items()))
        solutions = model.initialize_solutions(model.build_design_matrix(training_set), problems, progress)
        return dict(zip(self.training_sets, solutions, strict=True))


class _BatchInitializer:
    """A thread-safe source of initial solutions, computed in SIMD blocks. Batching does not change any result."""

    def __init__(self, paths: Sequence[RegularizationPath]) -> None:
        paths = [path for path in paths if path.models[0].C != "auto" and path.models[0].penalty == "l2"]
        fit_count = sum(len(path.models) for path in paths)
        self._paths = paths if fit_count >= _MIN_BATCH_SIZE else ()
        self._block_cache: LruCache[dict[_FitKey, _SimdBlock]] = LruCache(1)
        self._solution_cache: LruCache[dict[_FitKey, Solution]] = LruCache(fit_count)
        self._pending_blocks: list[_SimdBlock] = []
        self._finished_blocks: set[_SimdBlock] = set()
        self._lock = threading.Lock()

    def get_initial_solution(
        self, path: RegularizationPath, model: RegularizedLinearModel, progress: Progress
    ) -> Solution | None:
        """Return the initial solution of `model` on `path`, or None if that fit is not batched."""
        block_by_fit = self._block_cache.get_or_compute(None, partial(self._assign_blocks, progress), progress)
        required_block = block_by_fit.get((path, model))
        if not required_block:
            return None
        while required_block not in self._finished_blocks and (block := self._claim_block(required_block)):
            self._solve_block(block, progress)
        return self._solve_block(required_block, progress)[path, model]

    def _assign_blocks(self, progress: Progress) -> dict[_FitKey, _SimdBlock]:
        """Group fits of similar duration into blocks, queue the slowest first, and return each fit's block."""
        training_sets: dict[_FitKey, TrainingSet] = {}
        for path in self._paths:
            training_set = path.build_training_set(progress)
            if training_set.n_classes == 2 and not path.models[0].build_design_matrix(training_set).is_dense:
                training_sets |= {(path, model): training_set for model in path.models}
        fit_keys = sorted(training_sets, key=lambda fit_key: -min(float(fit_key[1].C), _LARGE_C))
        self._pending_blocks = [
            _SimdBlock({fit_key: training_sets[fit_key] for fit_key in block_keys})
            for block_keys in batched(fit_keys, SIMD_WIDTH, strict=False)
        ]
        return {fit_key: block for block in self._pending_blocks for fit_key in block.training_sets}

    def _claim_block(self, preferred_block: _SimdBlock) -> _SimdBlock | None:
        """Dequeue `preferred_block`, or the next pending block if another thread has it. Return None if none remain."""
        with self._lock:
            index = self._pending_blocks.index(preferred_block) if preferred_block in self._pending_blocks else 0
            return self._pending_blocks.pop(index) if self._pending_blocks else None

    def _solve_block(self, block: _SimdBlock, progress: Progress) -> dict[_FitKey, Solution]:
        solutions = self._solution_cache.get_or_compute(
            block, lambda: block.initialize_solutions(progress.create_child()), progress
        )
        self._finished_blocks.add(block)
        return solutions


def _build_training_log(solutions: Sequence[Solution], coef: Array) -> TrainingLog:
    """Return one log for all `solutions`, whose objective is the sum of their objectives."""
    loss_curve = sum_loss_curves([solution.loss_curve for solution in solutions])
    converged = all(solution.converged for solution in solutions)
    return TrainingLog(
        status="converged" if converged else "limit",
        objective=float(loss_curve[-1]),
        iterations=len(loss_curve) - 1,
        weight_norm=float(np.linalg.norm(coef)),
        loss_curve=loss_curve,
        message="" if converged else "the solver did not converge; raise model.iterations or lower model.C",
    )
