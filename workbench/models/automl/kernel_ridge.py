"""Kernel ridge regression on one-hot class targets."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from workbench.core.arrays import Array, Matrix, compute_squared_norms
from workbench.core.estimator import FittedModel, TrainingSet
from workbench.core.progress import Progress
from workbench.core.system.lazy_import import import_library
from workbench.models.automl.robust_scaler import AsinhScaler
from workbench.models.base import Model, convert_to_scores
from workbench.models.regularization_search import search_regularization

_N_NYSTROEM_COMPONENTS = 1_500
_GAUSSIAN_DECAY = 1.5  # the Gaussian kernel is exp(-_GAUSSIAN_DECAY) at the mean squared distance
_MIN_RIDGE = 0.01  # keeps the float32 system positive definite


@dataclass(frozen=True, kw_only=True)
class KernelRidge(Model):
    """Kernel ridge regression: exact up to `max_exact_rows` rows, and a Nyström approximation above that."""

    C: float | None = None
    is_gaussian: bool = False  # otherwise the kernel is exp(-distance), which is less sensitive to the bandwidth
    max_exact_rows: int = 4_000

    def tune_hyperparameters(self, training_set: TrainingSet, progress: Progress) -> Self:
        def fit_candidate(C: float, subset: TrainingSet) -> FittedModel:
            return replace(self, C=C).fit(subset, progress)

        return replace(self, C=self.C or search_regularization(fit_candidate, 4.0, training_set, progress))

    def fit(self, training_set: TrainingSet, progress: Progress) -> FittedKernelRidge:
        linalg = import_library("scipy.linalg")
        C = self.C or 1
        scaler = AsinhScaler.fit(training_set)
        X = scaler.transform(training_set.X)
        n_samples = len(X)
        sample_weight = training_set.sample_weight / training_set.sample_weight.mean()
        class_priors = training_set.class_counts / training_set.sample_weight.sum()
        targets = np.eye(training_set.n_classes)[training_set.y] - class_priors
        is_exact = n_samples <= self.max_exact_rows
        components = X
        if not is_exact:
            rng = np.random.default_rng(training_set.seed)
            components = X[rng.choice(n_samples, _N_NYSTROEM_COMPONENTS, replace=False)]
        model = FittedKernelRidge(
            scaler=scaler,
            components=components,
            bandwidth=float(np.sqrt(2 * X.var(axis=0).sum())) or 1,
            is_gaussian=self.is_gaussian,
            dual_coef=np.empty(0),
        )
        batches = [slice(start, start + model.batch_size) for start in range(0, n_samples, model.batch_size)]
        if is_exact:
            system = np.empty((n_samples, n_samples), np.float32)
            for batch in batches:
                progress.raise_if_cancelled()
                system[batch] = model.compute_kernel(X[batch])
            system.flat[:: n_samples + 1] += np.clip(1 / C / np.maximum(sample_weight, 1e-9), _MIN_RIDGE, None)
            right_hand_side = targets.astype(np.float32)
        else:
            matrix_cache = training_set.matrix_cache  # the normal equations do not depend on C
            if KernelRidge not in matrix_cache:
                matrix_cache[KernelRidge] = _build_normal_equations(model, X, targets, sample_weight, batches, progress)
            system, right_hand_side = matrix_cache[KernelRidge]
            system = system + model.compute_kernel(components) / C
        progress.raise_if_cancelled()
        factor = linalg.cho_factor(system.T, overwrite_a=True, check_finite=False)
        return replace(model, dual_coef=linalg.cho_solve(factor, right_hand_side, check_finite=False))


def _build_normal_equations(
    model: FittedKernelRidge, X: Array, targets: Array, sample_weight: Array, batches: list[slice], progress: Progress
) -> tuple[Array, Array]:
    """Return the matrix and right-hand side of the weighted least-squares problem on `model`'s components."""
    system = 1e-5 * np.eye(_N_NYSTROEM_COMPONENTS)
    right_hand_side = np.zeros((_N_NYSTROEM_COMPONENTS, targets.shape[1]))
    for batch in batches:
        progress.raise_if_cancelled()
        sqrt_weights = np.sqrt(sample_weight[batch, None])
        weighted_kernel = model.compute_kernel(X[batch]) * sqrt_weights
        system += weighted_kernel.T @ weighted_kernel
        right_hand_side += weighted_kernel.T @ (targets[batch] * sqrt_weights)
    return system, right_hand_side


@dataclass(frozen=True, eq=False, kw_only=True)
class FittedKernelRidge(FittedModel, tag="kernel-ridge"):
    """A kernel expansion over scaled training rows."""

    scaler: AsinhScaler
    components: Array  # (n_components, n_features)
    bandwidth: float
    is_gaussian: bool
    dual_coef: Array  # (n_components, n_classes)

    def get_privacy_notice(self) -> str:
        return "It holds training rows, as their features: the ensemble has a kernel model, which stores them."

    @property
    def batch_size(self) -> int:
        return 1_000

    def compute_kernel(self, X_scaled: Array) -> Array:
        """Return the kernel between `X_scaled` and `components`, of shape (n_samples, n_components)."""
        rows = X_scaled.astype(float) / self.bandwidth
        components = self.components.astype(float) / self.bandwidth
        squared_distances = rows @ (-2 * components.T)
        squared_distances += compute_squared_norms(rows)[:, None]
        squared_distances += compute_squared_norms(components)
        if self.is_gaussian:
            exponents = squared_distances * -_GAUSSIAN_DECAY
        else:
            np.maximum(squared_distances, 0, out=squared_distances)
            exponents = -np.sqrt(squared_distances, out=squared_distances)
        return np.asarray(np.exp(exponents, out=exponents))

    def decision_function(self, X: Matrix) -> Array:
        return convert_to_scores(self.compute_kernel(self.scaler.transform(X)) @ self.dual_coef)
