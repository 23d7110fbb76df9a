"""The kernel support vector machine, fitted by LIBSVM."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from typing import Any, ClassVar

import numpy as np
import polars as pl
import scipy

from workbench.core.arrays import (
    Array,
    Matrix,
    compute_squared_norms,
    estimate_median_point,
    is_sparse,
    square_elements,
    to_dense,
)
from workbench.core.dataset import Dataset
from workbench.core.display import Block, Table
from workbench.core.estimator import FeatureList, FittedModel, TrainingLog, TrainingSet
from workbench.core.options import option
from workbench.core.progress import Progress
from workbench.core.system.lazy_import import import_library
from workbench.core.system.limits import KERNEL_ROW_LIMIT
from workbench.core.system.subprocess_pool import run_in_subprocess
from workbench.core.system.warning_filters import preserve_warning_filters
from workbench.core.target import Target
from workbench.models.base import Model

_MAX_ITERATIONS = 10_000_000
_MAX_IN_PROCESS_WORK = 600_000_000
_MIN_PRECOMPUTED_FEATURES = 150  # per row; above it, one matrix product is much faster than LIBSVM's kernel
_MAX_PRECOMPUTED_ROWS = 6_000


@dataclass(frozen=True, kw_only=True)
class KernelSvm(Model):
    """Kernel support vector machine (SVM), one-vs-one for several classes."""

    name: ClassVar[str] = "svm"
    relative_fit_time: ClassVar[int] = 90
    has_probabilities: ClassVar[bool] = False
    kernel: str = option(
        "rbf", "The kernel: x·z, (γ x·z)^degree, or exp(−γ‖x − z‖²).", choices=("linear", "poly", "rbf")
    )
    C: float = option(1.0, "Inverse regularization strength.", above=0, at_most=1e12, log_axis=True)
    degree: int = option(3, "The polynomial kernel's degree.", at_least=1, at_most=20)
    gamma: float | None = option(None, "The kernel's γ; by default 1 / (features · variance).", above=0, log_axis=True)

    def check_data(self, dataset: Dataset, target: Target, training_set: TrainingSet) -> str | None:
        KERNEL_ROW_LIMIT.enforce(
            len(training_set.y), "unlike linear-svm, a kernel SVM cannot be trained on", "model.name"
        )
        return None

    def fit(self, training_set: TrainingSet, progress: Progress) -> FittedKernelSvm:
        X = training_set.X
        n_samples, n_features = X.shape
        variance = square_elements(X).mean() - X.mean() ** 2 if is_sparse(X) else X.var()
        default_gamma = 1 / (n_features * variance) if variance > 0 else 1.0
        gamma = float(self.gamma or default_gamma)
        parameters = {"kernel": self.kernel, "C": self.C, "degree": self.degree, "gamma": gamma}
        fit_svc = partial(_fit_svc, parameters, X, training_set.y, training_set.sample_weight)
        # LIBSVM can be cancelled only in a subprocess. A small problem gets a short attempt without one.
        if n_samples * (X.size + 30 * n_samples) < _MAX_IN_PROCESS_WORK:
            fitted_model = fit_svc(_MAX_IN_PROCESS_WORK // (30 * n_samples))
            if fitted_model.training_log.status == "converged":
                return fitted_model
        return run_in_subprocess(partial(fit_svc, _MAX_ITERATIONS), progress)


@preserve_warning_filters()
def _fit_svc(
    parameters: dict[str, Any], X: Matrix, y: Array, sample_weight: Array, max_iterations: int
) -> FittedKernelSvm:
    """Fit scikit-learn's SVC with `parameters`, and return its arrays."""
    SVC = import_library("sklearn.svm").SVC
    warnings.filterwarnings("ignore", "Solver terminated early")  # reported through the status instead
    if len(y) <= _MAX_PRECOMPUTED_ROWS and X.size > _MIN_PRECOMPUTED_FEATURES * len(y):
        gram = _compute_kernel(X, X, parameters["kernel"], parameters["gamma"], parameters["degree"])
        if parameters["kernel"] == "rbf":
            np.fill_diagonal(gram, 1)  # rounding error corrupts an outlier's diagonal entry
        svc = SVC(kernel="precomputed", C=parameters["C"], max_iter=max_iterations).fit(gram, y, sample_weight)
    else:
        svc = SVC(**parameters, max_iter=max_iterations).fit(X, y, sample_weight)
    training_log = TrainingLog(
        status="limit" if svc.fit_status_ else "converged",
        message="the solver reached its iteration limit; scale the features or lower model.C"
        if svc.fit_status_
        else "",
        iterations=int(svc.n_iter_.sum()),
        extra_metrics={"support_vectors": int(svc.n_support_.sum())},
    )
    return FittedKernelSvm(
        support_vectors=X[svc.support_],
        n_support=svc.n_support_,
        dual_coef=to_dense(svc.dual_coef_),
        intercepts=svc.intercept_,
        kernel=parameters["kernel"],
        gamma=parameters["gamma"],
        degree=parameters["degree"],
        training_log=training_log,
    )


def _compute_kernel(X: Matrix, Z: Matrix, kernel: str, gamma: float, degree: int) -> Array:
    """Return the kernel matrix between the rows of `X` and the rows of `Z`."""
    if kernel == "rbf" and not is_sparse(Z):  # centering keeps distances accurate far from the origin
        center = estimate_median_point(Z)
        X = X - center
        Z = Z - center
    products = to_dense(X @ Z.T)
    if kernel == "rbf":
        products -= compute_squared_norms(X)[:, None] / 2
        products -= compute_squared_norms(Z) / 2
        products *= 2 * gamma
        return np.asarray(np.exp(np.minimum(products, 0, out=products), out=products))
    return products if kernel == "linear" else (gamma * products) ** degree


@dataclass(frozen=True, eq=False, kw_only=True)
class FittedKernelSvm(FittedModel, tag="support-vectors"):
    """Support vectors in scikit-learn's layout: sorted by class, with a row of `dual_coef` per opposing class."""

    support_vectors: Matrix
    n_support: Array
    dual_coef: Array
    intercepts: Array
    kernel: str
    gamma: float
    degree: int

    def get_privacy_notice(self) -> str:
        return "It holds training rows, as their features and classes: the support vectors."

    @property
    def batch_size(self) -> int:
        return max(1, 1_000_000 // max(int(self.n_support.sum()), len(self.intercepts)))

    def decision_function(self, X: Matrix) -> Array:
        kernel_values = _compute_kernel(X, self.support_vectors, self.kernel, self.gamma, self.degree)
        n_classes = len(self.n_support)
        if n_classes == 2:
            return np.asarray(kernel_values @ self.dual_coef[0] + self.intercepts[0])
        class_slices = [slice(start, stop) for start, stop in pairwise([0, *np.cumsum(self.n_support)])]
        contributions = np.stack(
            [kernel_values[:, vectors] @ self.dual_coef[:, vectors].T for vectors in class_slices], axis=1
        )
        first, second = np.triu_indices(n_classes, 1)
        pair_scores = contributions[:, first, second - 1] + contributions[:, second, first] + self.intercepts
        identity = scipy.sparse.eye_array(n_classes, format="csr")
        pair_signs = identity[first] - identity[second]
        votes = (pair_scores >= 0) @ pair_signs + np.arange(n_classes)  # class k is the second class of k pairs
        margins = pair_scores @ pair_signs
        return np.asarray(votes + margins / (3 * (np.abs(margins) + 1)))  # margins only break ties in votes

    def is_support_vector(self, X: Matrix) -> Array:
        """Return a mask of the rows of `X` that are support vectors, by a random projection, so `X` may be sparse."""
        direction = np.random.default_rng(0).normal(size=X.shape[1])
        is_match = np.isclose((X @ direction)[:, None], self.support_vectors @ direction, rtol=1e-10)
        return np.asarray(is_match.any(axis=1))

    def describe(self, features: FeatureList, classes: Sequence[str]) -> list[Block]:
        title = f"{self.n_support.sum():,} support vectors"
        if self.kernel != "linear":
            title += f", γ = {self.gamma:.4g}"
        return [Table("support_vectors", pl.DataFrame({"class": classes, "support_vectors": self.n_support}), title)]
