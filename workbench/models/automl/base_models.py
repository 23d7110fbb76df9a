"""Models that only `auto` uses."""

import time
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np

from workbench.core.arrays import Array, Matrix, replace_sparse_data, to_csr, to_dense
from workbench.core.estimator import FittedModel, ScoreType, TrainingLog, TrainingSet
from workbench.core.progress import Progress
from workbench.core.system.lazy_import import import_library
from workbench.metrics.log_loss import compute_total_log_loss
from workbench.models.automl.robust_scaler import AsinhScaler
from workbench.models.base import Model
from workbench.models.linear import FittedLinear
from workbench.models.logistic import Logistic
from workbench.models.one_vs_rest import BINARY_CLASS_NAMES
from workbench.models.regularization_search import search_regularization
from workbench.models.solvers.trees import TreeArrays
from workbench.models.sparsity import drop_stored_zeros
from workbench.models.trees.boosting import fit_booster
from workbench.models.trees.random_forest import FittedForest

_MLP_LAYER_SIZES = (192, 192)
_MLP_MAX_EPOCHS_WITHOUT_IMPROVEMENT = 4


@dataclass(frozen=True, kw_only=True)
class IterativeModel(Model):
    """A model that is fitted in rounds and supports early stopping."""

    max_rounds: int

    def fit_with_early_stopping(
        self, training_set: TrainingSet, validation_set: TrainingSet | None, progress: Progress, deadline: float | None
    ) -> FittedModel:
        """Fit up to `max_rounds` rounds, and return the model of the round with the lowest loss on `validation_set`.

        In its training log, `iterations` counts the rounds run, `extra_metrics["rounds"]` counts those retained, and
        the status is "limit" if `deadline` passed.
        """
        raise NotImplementedError

    def fit(self, training_set: TrainingSet, progress: Progress) -> FittedModel:
        return self.fit_with_early_stopping(training_set, None, progress, None)


@dataclass(frozen=True, kw_only=True)
class BoostedTrees(IterativeModel):
    """Gradient boosting with fixed hyperparameters."""

    max_rounds: int = 1_500
    parameters: dict[str, Any]  # keyword arguments of `fit_booster`

    def fit_with_early_stopping(
        self, training_set: TrainingSet, validation_set: TrainingSet | None, progress: Progress, deadline: float | None
    ) -> FittedModel:
        return fit_booster(
            training_set, validation_set, progress, max_rounds=self.max_rounds, deadline=deadline, **self.parameters
        )


@dataclass(frozen=True, kw_only=True)
class ExtraTrees(Model):
    """Extremely randomized trees (Geurts, Ernst and Wehenkel, 2006)."""

    def fit(self, training_set: TrainingSet, progress: Progress) -> FittedForest:
        ExtraTreeClassifier = import_library("sklearn.tree").ExtraTreeClassifier
        X = to_dense(training_set.X).astype(np.float32)
        min_leaf = 1 + len(X) // 8_000 + (training_set.n_classes == 2)
        n_trees = 150 if len(X) < 5_000 else 60
        trees = []
        for tree_index in range(n_trees):
            progress.raise_if_cancelled()
            seed = training_set.seed + tree_index
            classifier = ExtraTreeClassifier(min_samples_leaf=min_leaf, max_features=0.4, random_state=seed)
            nodes = classifier.fit(X, training_set.y, training_set.sample_weight).tree_
            children = np.column_stack([nodes.children_left, nodes.children_right]).astype(np.int32)
            split_features = nodes.feature.astype(np.int32)
            tree = TreeArrays(np.zeros(1, int), children, split_features, nodes.threshold, nodes.value[:, 0])
            trees.append(TreeArrays.concatenate([tree]))  # drops the internal nodes' values, to save memory
        return FittedForest(trees=TreeArrays.concatenate(trees))


@dataclass(frozen=True, kw_only=True)
class NbLogistic(Model):
    """One-vs-rest logistic regression on term presence times naive Bayes log-count ratios (Wang and Manning, 2012)."""

    C: float = 1

    def tune_hyperparameters(self, training_set: TrainingSet, progress: Progress) -> Self:
        def fit_candidate(C: float, subset: TrainingSet) -> FittedModel:
            return replace(self, C=C).fit(subset, progress)

        return replace(self, C=search_regularization(fit_candidate, 2.0, training_set, progress))

    def fit(self, training_set: TrainingSet, progress: Progress) -> FittedNbLogistic:
        X = _binarize_and_normalize(drop_stored_zeros(training_set.X))
        one_hot = training_set.weighted_one_hot / training_set.sample_weight.mean()
        document_counts = replace_sparse_data(X, np.ones(X.nnz)).T @ one_hot
        coefs = []
        intercepts = []
        for class_index in training_set.scored_classes:
            positive_counts = document_counts[:, class_index] + 1
            negative_counts = document_counts.sum(axis=1) - document_counts[:, class_index] + 1
            positive_logs = np.log(positive_counts / positive_counts.sum())
            log_ratios = positive_logs - np.log(negative_counts / negative_counts.sum())
            binary_set = replace(
                training_set,
                X=replace_sparse_data(X, X.data * log_ratios[X.indices]),
                y=(training_set.y == class_index).astype(np.int32),
                classes=BINARY_CLASS_NAMES,
                matrix_cache={},
            )
            fitted_model = Logistic(C=self.C, iterations=4).fit(binary_set, progress)
            coefs.append(fitted_model.coef * log_ratios)
            intercepts.append(fitted_model.intercept)
        coef = np.array(coefs)
        intercept = np.array(intercepts)
        if len(coefs) == 1:
            return FittedNbLogistic(coef=coef[0], intercept=intercept[0], ignores_stored_zeros=True)
        return FittedNbLogistic(coef=coef.T, intercept=intercept, ignores_stored_zeros=True)


def _binarize_and_normalize(X: Matrix) -> Matrix:
    """Return term presence divided by twice the fourth root of each row's term count.

    The fourth root damps long documents, but still lets more terms give a more confident score.
    """
    X = to_csr(X)
    term_counts = np.diff(X.indptr)
    return replace_sparse_data(X, np.repeat(np.maximum(term_counts, 1) ** -0.25, term_counts) / 2)


@dataclass(frozen=True, eq=False, kw_only=True)
class FittedNbLogistic(FittedLinear, tag="present"):
    """A linear model on normalized term presence."""

    ignores_stored_zeros: bool = False  # False in formats 1 to 3, where a stored zero counted as present

    def transform_features(self, X: Matrix) -> Matrix:
        return _binarize_and_normalize(drop_stored_zeros(X) if self.ignores_stored_zeros else X)


@dataclass(frozen=True, kw_only=True)
class Mlp(IterativeModel):
    """A multilayer perceptron, fitted by Adam. Its weights are a moving average, which reduces their variance."""

    max_rounds: int = 150

    def fit_with_early_stopping(
        self, training_set: TrainingSet, validation_set: TrainingSet | None, progress: Progress, deadline: float | None
    ) -> FittedModel:
        scaler = AsinhScaler.fit(training_set)
        X = scaler.transform(training_set.X)
        sample_weight = training_set.sample_weight / training_set.sample_weight.mean()
        batch_size = int(np.clip(len(X) // 16, 1, 256))
        network = import_library("sklearn.neural_network").MLPClassifier(
            _MLP_LAYER_SIZES,
            batch_size=batch_size,
            learning_rate_init=batch_size / 256 * 0.004,
            random_state=np.random.RandomState(training_set.seed),
        )
        best_loss = np.inf
        best_epoch = 0
        timed_out = False
        averaged_layers: list[Array] = []
        for epoch in range(1, self.max_rounds + 1):
            progress.raise_if_cancelled()
            network.partial_fit(X, training_set.y, sample_weight, classes=np.arange(training_set.n_classes))
            layers = [np.vstack(layer) for layer in zip(network.coefs_, network.intercepts_, strict=True)]
            averaging_rate = max(0.15, 2 / (epoch + 1))
            averaged_layers = [
                average + averaging_rate * (layer - average)
                for average, layer in zip(averaged_layers or layers, layers, strict=True)
            ]
            candidate = FittedMlp(scaler=scaler, layers=tuple(averaged_layers))
            loss = float(-epoch)  # without a validation set, the last epoch is the best
            if validation_set:
                logits = candidate.decision_function(validation_set.X)
                loss = compute_total_log_loss(logits, validation_set.y, validation_set.sample_weight)
            if loss < best_loss:
                best_loss = loss
                best_epoch = epoch
                best_model = candidate
            timed_out = epoch < self.max_rounds and deadline is not None and time.monotonic() > deadline
            if timed_out or epoch - best_epoch > _MLP_MAX_EPOCHS_WITHOUT_IMPROVEMENT:
                break
        training_log = TrainingLog(
            status="limit" if timed_out else "converged", iterations=epoch, extra_metrics={"rounds": best_epoch}
        )
        return replace(best_model, training_log=training_log)


@dataclass(frozen=True, eq=False, kw_only=True)
class FittedMlp(FittedModel, tag="layers"):
    """A fitted multilayer perceptron with ReLU activations."""

    score_type: ClassVar[ScoreType] = "log-odds"

    scaler: AsinhScaler
    layers: tuple[Array, ...]  # each of shape (n_inputs + 1, n_outputs), with the biases in the last row

    @property
    def batch_size(self) -> int:
        return 10_000

    def decision_function(self, X: Matrix) -> Array:
        activations = self.scaler.transform(X).astype(float)
        for layer_index, layer in enumerate(self.layers):
            if layer_index > 0:
                activations = np.maximum(activations, 0)
            activations = activations @ layer[:-1] + layer[-1]
        return np.asarray(activations[:, 0] if activations.shape[1] == 1 else activations)
