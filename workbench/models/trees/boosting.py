"""Gradient-boosted trees, fitted and evaluated by XGBoost."""

import math
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, ClassVar

import numpy as np

from workbench.core.arrays import Array, Matrix
from workbench.core.estimator import ContributionRequest, FittedModel, ScoreType, TrainingLog, TrainingSet
from workbench.core.progress import Progress
from workbench.core.serialization import UNSTORED
from workbench.core.system.lazy_import import import_library
from workbench.core.system.threads import limit_native_threads
from workbench.metrics.log_loss import compute_total_log_loss
from workbench.models.trees.bins import FeatureBinner
from workbench.models.trees.booster_format import validate_booster_bytes

_MIN_ENTRIES_PER_THREAD = 500_000  # below it, synchronization dominates, which is costly on busy cores


def fit_booster(
    training_set: TrainingSet,
    validation_set: TrainingSet | None,
    progress: Progress,
    *,
    max_rounds: int,
    learning_rate: float = 0.1,
    max_depth: int | None = 6,
    max_leaves: int | None = None,
    min_leaf: float = 2,
    l2: float = 1,
    column_fraction: float = 0.4,
    row_fraction: float = 0.8,
    max_bins: int = 255,
    deadline: float | None = None,
) -> FittedBooster:
    """Fit up to `max_rounds` boosting rounds, and retain those up to the lowest log loss on `validation_set`.

    The retained trees equal those of a fit whose `max_rounds` is their count. In the training log, `iterations` counts
    the rounds run, `extra_metrics["rounds"]` counts those retained, and the status is "limit" if `time.monotonic()`
    passed `deadline`. With `max_leaves`, trees grow leaf-wise instead of depth-wise.
    """
    n_threads = min(progress.jobs, 1 + training_set.X.size // _MIN_ENTRIES_PER_THREAD)
    n_classes = training_set.n_classes
    binner = FeatureBinner.fit(training_set, max_bins)
    mean_weight = training_set.sample_weight.mean()
    # The priors are smoothed, since a fold may lack a class.
    priors = (training_set.class_counts / mean_weight + 0.5) / (len(training_set.y) + n_classes / 2)
    mean_hessian = (priors * (1 - priors)).mean()
    if n_classes == 2:
        base_margin = np.diff(np.log(priors))
        objective_parameters = {"objective": "binary:logistic", "base_score": 0.5}
    else:
        base_margin = np.log(priors)
        objective_parameters = {"objective": "multi:softprob", "num_class": n_classes, "base_score": 0}
        mean_hessian *= 2

    def build_matrix(samples: TrainingSet, matrix_class: Any) -> Any:
        return matrix_class(
            binner.transform(samples.X),
            samples.y,
            weight=samples.sample_weight / mean_weight,
            base_margin=np.tile(base_margin, (len(samples.y), 1)),
            feature_types=binner.feature_types,
            enable_categorical=True,
            nthread=n_threads,
        )

    parameters = {
        **objective_parameters,
        "eta": learning_rate,
        "max_depth": max_depth or 0,
        "max_leaves": max_leaves or 0,
        "grow_policy": "lossguide" if max_leaves else "depthwise",
        # XGBoost measures leaf size as a sum of Hessians, so this equals `min_leaf` rows only in the first tree.
        "min_child_weight": min_leaf * mean_hessian * (1 - 1e-6),
        "lambda": l2,
        "colsample_bynode": column_fraction,
        "subsample": row_fraction,
        "max_cat_to_onehot": 4,  # XGBoost 3.5 otherwise splits off one category at a time
        "seed": training_set.seed,
        "nthread": n_threads,
    }
    max_rounds_without_improvement = max(10, 2 / learning_rate)
    with _configure_xgboost(n_threads) as xgboost:
        train_matrix = build_matrix(training_set, xgboost.QuantileDMatrix)
        matrices = [train_matrix]
        if validation_set:
            validation_matrix = build_matrix(
                validation_set, xgboost.DMatrix
            )  # a sparse QuantileDMatrix predicts slowly
            matrices.append(validation_matrix)
        booster = xgboost.Booster(parameters, matrices)
        best_loss = math.inf
        best_round = 0
        timed_out = False
        for n_rounds in range(1, max_rounds + 1):
            progress.raise_if_cancelled()
            booster.update(train_matrix, n_rounds - 1)
            loss = float(-n_rounds)  # without a validation set, the last round is the best
            if validation_set:
                logits = booster.predict(validation_matrix, output_margin=True, validate_features=False)
                loss = _compute_mean_log_loss(logits, validation_set)
            if loss < best_loss * 0.9999 - 1e-6:
                best_loss = loss
                best_round = n_rounds
            timed_out = n_rounds < max_rounds and deadline is not None and time.monotonic() > deadline
            if timed_out or n_rounds - best_round > max_rounds_without_improvement:
                break
        model_bytes = np.frombuffer(booster[:best_round].save_raw("ubj"), np.uint8)
    training_log = TrainingLog(
        status="limit" if timed_out else "converged", iterations=n_rounds, extra_metrics={"rounds": best_round}
    )
    return FittedBooster(
        binner=binner, model_bytes=model_bytes, base_margin=base_margin, training_log=training_log, is_trusted=True
    )


@contextmanager
def _configure_xgboost(thread_count: int) -> Iterator[Any]:
    """Yield the `xgboost` module with `thread_count` threads, and restore the calling thread's settings afterward.

    Copying labels and loading a model ignore their own `nthread`, and the global one also sets OpenMP's.
    """
    xgboost = import_library("xgboost")
    with limit_native_threads(), xgboost.config_context(nthread=thread_count, verbosity=0):
        yield xgboost


def _compute_mean_log_loss(logits: Array, validation_set: TrainingSet) -> float:
    sample_weight = validation_set.sample_weight
    return compute_total_log_loss(logits, validation_set.y, sample_weight) / float(sample_weight.sum() or 1)


@dataclass(frozen=True, eq=False, kw_only=True)
class FittedBooster(FittedModel, tag="booster"):
    """A serialized XGBoost model, with the binner for its input."""

    score_type: ClassVar[ScoreType] = "log-odds"

    binner: FeatureBinner
    model_bytes: Array  # XGBoost's documented model format, in UBJSON
    base_margin: Array
    is_trusted: bool = field(default=False, metadata=UNSTORED)  # whether `model_bytes` came from XGBoost, not a file

    @property
    def batch_size(self) -> int:
        return 4_096

    def decision_function(self, X: Matrix) -> Array:
        if not X.shape[0]:
            n_outputs = len(self.base_margin)
            return np.empty(0 if n_outputs == 1 else (0, n_outputs))
        margins = self._booster.inplace_predict(self.binner.transform(X), predict_type="margin")
        return np.asarray(margins + self.base_margin)

    def compute_input_contributions(self, request: ContributionRequest) -> Array:
        """Return path contributions (Saabas): the change in the expected score at each split that a row passes."""
        booster = self._booster
        feature_sources = request.feature_sources[self.binner.feature_indices]
        with _configure_xgboost(1) as xgboost:
            bins = self.binner.transform(request.X)
            matrix = xgboost.DMatrix(bins, feature_types=self.binner.feature_types, enable_categorical=True, nthread=1)
            terms = booster.predict(matrix, pred_contribs=True, approx_contribs=True, strict_shape=True)
        feature_terms = terms[:, :, :-1]  # the last term is the bias
        return np.asarray(np.einsum("rof,ro->rf", feature_terms, request.output_weights) @ feature_sources)

    @cached_property
    def _booster(self) -> Any:
        if not self.is_trusted:
            validate_booster_bytes(self.model_bytes, self.binner.feature_types, len(self.base_margin))
        with _configure_xgboost(1) as xgboost:
            return xgboost.Booster({"nthread": 1}, model_file=bytearray(self.model_bytes))
