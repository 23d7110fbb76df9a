"""The permutation importance view."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import ClassVar, Self

import numpy as np
import polars as pl

from workbench.core.arrays import (
    Array,
    Matrix,
    group_by,
    is_sparse,
    replace_sparse_data,
    square_elements,
    to_csr,
    to_dense,
)
from workbench.core.display import Block, Note, Page, Table
from workbench.core.estimator import FeatureKind, FeatureList
from workbench.core.options import option
from workbench.core.progress import Progress
from workbench.core.system.threads import get_default_job_count
from workbench.experiments.results.fit import FitResult
from workbench.experiments.results.run import Run
from workbench.metrics.classification import compute_metrics
from workbench.models.decision_rules.argmax import ArgmaxRule
from workbench.reporting.views.base import RunView
from workbench.reporting.views.model.top_features import has_weights
from workbench.reporting.views.pages import build_config_pages, concat_fit_frames, prepend_fit_column

_MAX_FITS = 5
_MAX_ROWS = 1_500  # in total over the fits
_MAX_FEATURES = 40
_PERMUTATION_COUNT = 3


@dataclass(frozen=True, kw_only=True)
class PermutationImportanceView(RunView):
    """Permutation importance, for a model without weights: the decrease in score when a feature is shuffled."""

    name: ClassVar[str] = "importance"
    title: ClassVar[str] = "Importance"
    synonyms: ClassVar[tuple[str, ...]] = ("feature importance", "permutation importance")
    section: ClassVar[str] = "Model"
    order: ClassVar[int] = 41
    table_names: ClassVar[tuple[str, ...]] = ("importance",)
    is_opt_in: ClassVar[bool] = True

    permute: bool = option(False, "Measure permutation importance, which scores the test rows many times.", key="S")

    def supports_fit(self, fit: FitResult) -> bool:
        return is_black_box(fit)

    def with_explicit_request(self) -> Self:
        return replace(self, permute=True)

    def build_pages(self, run: Run) -> list[Page]:
        return build_config_pages(self.select_fits(run), partial(self._build_blocks, run))

    def _build_blocks(self, run: Run, fits: Sequence[FitResult]) -> list[Block]:
        if not self.permute:
            return [Note("This model has no weights. Press S to compute permutation importance.")]
        fits = fits[:_MAX_FITS]
        frame = concat_fit_frames(fits, lambda fit: _compute_importances(run, fit, _MAX_ROWS // len(fits)))
        means = frame.group_by("feature", maintain_order=True).agg(
            pl.mean("accuracy_lost", "auc_lost"), splits=pl.len()
        )
        legend = f"Means of {_PERMUTATION_COUNT} shuffles of at most {_MAX_ROWS:,} test rows."
        if len(_group_feature_indices(fits[0].evaluation.pipeline.encoder.features)) > _MAX_FEATURES:
            legend += f" Only the {_MAX_FEATURES} features most correlated with the scores were permuted."
        layout = means.sort("auc_lost", "accuracy_lost", descending=True, nulls_last=True, maintain_order=True)
        return [Table("importance", prepend_fit_column(means, fits[0]), layout=layout), Note(legend, "hint")]


def is_black_box(fit: FitResult) -> bool:
    """Return whether `fit` has a model that was learned from its features but has no per-feature weights."""
    if (
        len(fit.evaluation.pipeline.seen_class_indices) <= 1
        or fit.has_scores_only
        or fit.model_name in ("majority", "bayes-optimal")
    ):
        return False
    return not has_weights(fit)


def _compute_importances(run: Run, fit: FitResult, max_rows: int) -> pl.DataFrame:
    """Return the decrease in accuracy and AUC when each feature is permuted, on up to `max_rows` test rows of `fit`."""
    evaluation = fit.evaluation
    if evaluation.can_reject:  # accuracy excludes rejected rows, so a permutation must cause errors instead
        evaluation = replace(evaluation, pipeline=replace(evaluation.pipeline, decision_rule=ArgmaxRule()))
    pipeline = evaluation.pipeline
    rng = np.random.default_rng(0)
    test_indices = np.sort(rng.permutation(len(evaluation.scores))[:max_rows])
    X = pipeline.encoder.transform(run.load_dataset(fit).take_columns(evaluation.test_set.row_indices[test_indices]))
    target = evaluation.target.take(test_indices)
    test_set = replace(evaluation.test_set, sample_weight=evaluation.sample_weight[test_indices])
    permutations = [rng.permutation(len(test_indices)) for _ in range(_PERMUTATION_COUNT)]

    def compute_accuracy_and_auc(matrix: Matrix) -> Array:
        values = compute_metrics(
            replace(evaluation, test_set=test_set, target=target, scores=pipeline.decision_function(matrix))
        ).values
        return np.array([values["accuracy"], values["auc"]], float)

    baseline_scores = compute_accuracy_and_auc(X)

    def compute_decrease(feature_indices: list[int]) -> Array:
        permuted_scores = [
            compute_accuracy_and_auc(_permute_columns(X, feature_indices, permutation)) for permutation in permutations
        ]
        return np.asarray(baseline_scores - np.mean(permuted_scores, axis=0))

    associations = np.abs(compute_score_associations(X, evaluation.scores[test_indices])).max(axis=1)
    indices_by_name = _group_feature_indices(pipeline.encoder.features)
    names = sorted(indices_by_name, key=lambda name: -associations[indices_by_name[name]].max())[:_MAX_FEATURES]
    decreases = Progress(get_default_job_count()).map_parallel(
        compute_decrease, (indices_by_name[name] for name in names)
    )
    accuracy_decreases, auc_decreases = np.array(decreases).T.copy()
    columns = {"feature": names, "accuracy_lost": accuracy_decreases, "auc_lost": auc_decreases}
    return pl.DataFrame(columns, nan_to_null=True)


def _group_feature_indices(features: FeatureList) -> dict[str, list[int]]:
    """Return the indices in `features` to permute together, by name. A column's one-hot features form one group."""

    def get_group_name(index: int) -> str:
        if features.kinds[index] == FeatureKind.ONE_HOT:
            return str(features.column_by_group[features.groups[index]])
        return features.names[index]

    return group_by(range(len(features)), get_group_name)


def compute_score_associations(X: Matrix, scores: Array) -> Array:
    """Return an array of shape (n_features, n_outputs), proportional per output to the correlations with `scores`."""
    X = replace_sparse_data(X, np.nan_to_num(X.data)) if is_sparse(X) else np.nan_to_num(X)
    finite_scores = np.nan_to_num(scores, posinf=0, neginf=0).reshape(len(scores), -1)
    centered_scores = finite_scores - finite_scores.mean(axis=0)
    return np.asarray(X.T @ centered_scores / compute_feature_stds(X)[:, None])


def compute_feature_stds(X: Matrix) -> Array:
    """Return the standard deviation of each column of the dense or sparse `X`, with a minimum of 1e-6."""
    return np.asarray(np.sqrt(np.fmax(square_elements(X).mean(axis=0) - X.mean(axis=0) ** 2, 1e-12)))


def _permute_columns(X: Matrix, column_indices: list[int], permutation: Array) -> Matrix:
    """Return a copy of `X` in which the rows of the columns `column_indices` are reordered by `permutation`."""
    if not is_sparse(X):
        X = X.copy()
        X[:, column_indices] = to_dense(X[:, column_indices])[permutation]
        return X
    is_selected = np.isin(X.indices, column_indices)
    unselected = replace_sparse_data(X, np.where(is_selected, 0, X.data))
    selected = replace_sparse_data(X, np.where(is_selected, X.data, 0))
    return to_csr(unselected + selected[permutation])
