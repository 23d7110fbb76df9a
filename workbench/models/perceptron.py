"""The perceptron."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from workbench.core.arrays import Array, Matrix, is_sparse, to_csr
from workbench.core.estimator import TrainingLog, TrainingSet
from workbench.core.options import option
from workbench.core.progress import Progress
from workbench.models.base import Model
from workbench.models.linear import FittedLinear, sum_loss_curves


@dataclass(frozen=True, kw_only=True)
class Perceptron(Model):
    """Perceptron: updates the coefficients at each mistake, one-vs-rest."""

    name: ClassVar[str] = "perceptron"
    has_probabilities: ClassVar[bool] = False
    relative_fit_time: ClassVar[int] = 20
    iterations: int = option(10, "The maximum number of iterations.", at_least=1)
    averaged: bool = option(False, "Use the averaged perceptron: the mean of the coefficients over all steps.")
    intercept: bool = option(True, "Fit an intercept (a constant term).")

    def fit(self, training_set: TrainingSet, progress: Progress) -> FittedLinear:
        if training_set.n_classes == 2:
            parameters, mistake_counts = self._fit_binary(training_set, 1, progress)
            mistake_curves = [mistake_counts]
        else:
            results = progress.map_parallel(
                lambda class_index: self._fit_binary(training_set, class_index, progress.create_child()),
                range(training_set.n_classes),
            )
            parameters = np.column_stack([class_parameters for class_parameters, _ in results])
            mistake_curves = [mistake_counts for _, mistake_counts in results]
        loss_curve = sum_loss_curves(mistake_curves)
        converged = loss_curve[-1] == 0
        training_log = TrainingLog(
            status="converged" if converged else "limit",
            message="" if converged else "every epoch had mistakes, so the classes may not be linearly separable",
            iterations=len(loss_curve),
            weight_norm=float(np.linalg.norm(parameters[:-1])),
            loss_curve=loss_curve,
            first_iteration=1,
            loss_label="mistakes in the epoch",
            extra_metrics={"mistakes": int(loss_curve[-1])},
        )
        return FittedLinear(coef=parameters[:-1], intercept=np.asarray(parameters[-1]), training_log=training_log)

    def _fit_binary(
        self, training_set: TrainingSet, positive_class: int, progress: Progress
    ) -> tuple[Array, list[float]]:
        """Fit `positive_class` against the rest. Return the coefficients, intercept last, and each epoch's mistakes."""
        from workbench.models.solvers.kernels import get_csr_arrays
        from workbench.models.solvers.linear.perceptron import run_perceptron_epoch

        rng = np.random.default_rng(training_set.seed)
        n_samples, n_features = training_set.X.shape
        matrix = training_set.get_cached(_convert_to_fastest_layout)
        X = get_csr_arrays(matrix) if is_sparse(matrix) else matrix
        sample_weight = training_set.sample_weight
        signed_weights = np.where(training_set.y == positive_class, sample_weight, -sample_weight)
        coef = np.zeros(n_features + 1)
        weighted_updates = np.zeros(n_features + 1 if self.averaged else 0)
        mistake_counts: list[float] = []
        n_steps = 0
        for _ in range(self.iterations):
            row_order = rng.permutation(n_samples)
            mistake_count = run_perceptron_epoch(
                X, signed_weights, row_order, float(self.intercept), coef, weighted_updates, n_steps
            )
            n_steps += n_samples
            mistake_counts.append(mistake_count)
            progress.record_loss(mistake_count)
            if mistake_count == 0:
                break
        if self.averaged:
            coef = coef - weighted_updates / n_steps
        return coef, mistake_counts


def _convert_to_fastest_layout(X: Matrix) -> Matrix:
    """Return `X` in CSR format if it is mostly zeros, and otherwise as a C-contiguous array."""
    if is_sparse(X) or np.count_nonzero(X[:100]) < X[:100].size / 4:
        return to_csr(X)
    return np.ascontiguousarray(X, float)
