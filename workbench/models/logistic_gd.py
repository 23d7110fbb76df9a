"""Logistic regression by full-batch gradient descent."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from workbench.core.arrays import Array, Matrix, is_sparse, slice_rows
from workbench.core.estimator import Status, TrainingLog, TrainingSet
from workbench.core.options import option
from workbench.core.progress import Progress
from workbench.models.base import Model
from workbench.models.linear import FittedLogistic
from workbench.models.solvers.linear.design_matrix import partition_rows
from workbench.models.solvers.linear.logistic import build_log_loss
from workbench.models.solvers.linear.newton import Loss

# Maps (coef, intercept) to the loss, its gradient in coef and its gradient in the intercept.
type GradientFunction = Callable[[Array, Array], tuple[float, Array, Array]]

_DIVERGENCE_FACTOR = 1e6  # relative to the initial loss
_MIN_SIMD_WORK = 500_000_000  # matrix entries times iterations; below it, loading a kernel costs more than it saves
_CONVERGENCE_TOL = 1e-12  # a smaller change in the loss is rounding error
_DUPLICATE_SAMPLE_SIZE = 2_000


@dataclass(frozen=True, kw_only=True)
class GradientDescentLogistic(Model):
    """Logistic regression by full-batch gradient descent from zero, on ½λ‖w‖² + mean log loss."""

    name: ClassVar[str] = "logistic-gd"
    relative_fit_time: ClassVar[int] = 35
    eta: float = option(0.1, "The learning rate (step size) η.", above=0, log_axis=True)
    l2: float = option(0.0, "The L2 penalty λ on the coefficients, not the intercept.", at_least=0, log_axis=True)
    iterations: int = option(1000, "The maximum number of iterations.", at_least=1)
    epsilon: float = option(
        0.0, "The tolerance ε: stop when a step changes the loss by less; 0 is off.", at_least=0, log_axis=True
    )
    intercept: bool = option(True, "Fit an intercept (a constant term).")

    def fit(self, training_set: TrainingSet, progress: Progress) -> FittedLogistic:
        gradient_functions = _build_gradient_functions(training_set, self.iterations)
        n_features = training_set.X.shape[1]
        coef = np.zeros((n_features, training_set.n_classes) if training_set.n_classes > 2 else n_features)
        intercept = np.zeros(coef.shape[1:])
        loss_curve: list[float] = []
        with np.errstate(all="ignore"):
            while True:
                loss, coef_gradient, intercept_gradient = _sum_gradients(gradient_functions, coef, intercept, progress)
                loss += 0.5 * self.l2 * float(np.vdot(coef, coef))
                if loss_curve and not loss <= _DIVERGENCE_FACTOR * loss_curve[0]:  # also true for NaN
                    break
                loss_curve.append(loss)
                progress.record_loss(loss)
                is_within_tolerance = len(loss_curve) > 1 and abs(loss - loss_curve[-2]) < self.epsilon
                if len(loss_curve) > self.iterations or is_within_tolerance:
                    break
                coef = coef - self.eta * (self.l2 * coef + coef_gradient)
                intercept = intercept - self.eta * self.intercept * intercept_gradient
        status, message, suggested_options = self._diagnose_convergence(loss_curve, loss)
        training_log = TrainingLog(
            status=status,
            message=message,
            suggested_options=suggested_options,
            objective=loss_curve[-1],
            iterations=len(loss_curve) - 1,
            weight_norm=float(np.linalg.norm(coef)),
            loss_curve=np.array(loss_curve),
            loss_label="loss, in nats",
        )
        return FittedLogistic(coef=coef, intercept=np.asarray(intercept), training_log=training_log)

    def _diagnose_convergence(self, loss_curve: list[float], final_loss: float) -> tuple[Status, str, dict[str, str]]:
        """Return `(status, message, suggested_options)` for a fit with this `loss_curve` and `final_loss`."""
        lower_eta = {"model.eta": f"{self.eta / 10:g}"}
        if not final_loss <= loss_curve[0] * (1 + 1e-9):
            return "diverged", "the loss rose instead of falling; lower model.eta, or scale the features", lower_eta
        last_change = abs(loss_curve[-1] - loss_curve[-2])
        if last_change < _CONVERGENCE_TOL:
            return "converged", "", {}
        if last_change < self.epsilon:
            return "stopped", "a step changed the loss by less than ε, which need not be near the minimum", {}
        if (np.diff(loss_curve[-3:]) > 0).any():
            message = f"the loss was still oscillating after {self.iterations:,} iterations; lower model.eta"
            return "limit", message, lower_eta
        return "limit", f"the loss was still falling at the limit of {self.iterations:,} iterations", {}


def _build_gradient_functions(training_set: TrainingSet, n_iterations: int) -> list[GradientFunction]:
    """Return a gradient function for each block of rows of `training_set`."""
    X, y, sample_weight = _merge_duplicate_rows(training_set)
    n_classes = training_set.n_classes
    costs = sample_weight / sample_weight.sum()
    product_work = X.size * (n_classes if is_sparse(X) else max(n_classes / 8, 1))
    row_slices = partition_rows(len(y), product_work + 8 * len(y) * n_classes)
    if n_classes == 2 and not is_sparse(X) and X.size * n_iterations > _MIN_SIMD_WORK:
        from workbench.models.solvers.linear.simd_gradient import SimdGradient

        return [SimdGradient(X[rows], (2 * y[rows] - 1) * costs[rows]) for rows in row_slices]
    return [
        _build_numpy_gradient(slice_rows(X, rows), build_log_loss(y[rows], costs[rows], n_classes))
        for rows in row_slices
    ]


def _sum_gradients(
    gradient_functions: list[GradientFunction], coef: Array, intercept: Array, progress: Progress
) -> list[Any]:
    """Return the loss and both gradients at `coef` and `intercept`, summed over `gradient_functions`."""
    block_results = progress.map_parallel(lambda compute: compute(coef, intercept), gradient_functions)
    return [sum(others, first) for first, *others in zip(*block_results, strict=True)]


def _build_numpy_gradient(X: Matrix, loss: Loss) -> GradientFunction:
    X_transposed = X.T

    def compute_gradient(coef: Array, intercept: Array) -> tuple[float, Array, Array]:
        with np.errstate(all="ignore"):  # divergence is detected from the loss
            value, score_gradient = loss.evaluate(X @ coef + intercept)
            return value, X_transposed @ score_gradient, score_gradient.sum(axis=0)

    return compute_gradient


def _merge_duplicate_rows(training_set: TrainingSet) -> tuple[Matrix, Array, Array]:
    """Return `(X, y, sample_weight)` with identical dense rows merged, if a sample of the rows has any duplicates."""
    X = training_set.X
    y = training_set.y
    if is_sparse(X):
        return X, y, training_set.sample_weight
    projections = X[:_DUPLICATE_SAMPLE_SIZE] @ np.random.default_rng(0).random(X.shape[1])
    if len(np.unique(projections)) == len(projections):
        return X, y, training_set.sample_weight
    labeled_rows = np.ascontiguousarray(np.column_stack([X, y]))
    row_bytes = labeled_rows.view(f"V{labeled_rows.strides[0]}").ravel()
    _, unique_indices, inverse_indices = np.unique(row_bytes, return_index=True, return_inverse=True)
    return X[unique_indices], y[unique_indices], np.bincount(inverse_indices, training_set.sample_weight)
