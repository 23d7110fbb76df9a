"""The report card's list of the most influential features for each class."""

from itertools import islice

import numpy as np
import polars as pl

from workbench.core.arrays import Array
from workbench.core.display import Table, ViewLink
from workbench.core.errors import InputError
from workbench.core.estimator import FeatureKind, FeatureList
from workbench.experiments.results.fit import FitResult
from workbench.experiments.results.run import Run
from workbench.reporting.views.model.permutation_importance import (
    compute_feature_stds,
    compute_score_associations,
    is_black_box,
)
from workbench.reporting.views.model.top_features import has_weights

_MAX_FEATURES = 4
_MAX_CLASSES = 3
_MAX_SAMPLE_ROWS = 500


def build_top_feature_tables(run: Run, fit: FitResult) -> list[Table]:
    """Return a table of the most influential features of `fit`, or nothing if none is interpretable."""
    pipeline = fit.evaluation.pipeline
    importances = _compute_signed_importances(run, fit)
    if importances is None:
        return []
    if importances.shape[1] == 1:
        importances_by_label = {f"For {pipeline.classes[1]}": importances[:, 0], "Against": -importances[:, 0]}
    else:
        class_indices = np.argsort(-pipeline.class_counts[pipeline.seen_class_indices], kind="stable")[:_MAX_CLASSES]
        importances_by_label = {f"For {pipeline.seen_classes[index]}": importances[:, index] for index in class_indices}
    rows = []
    for label, class_importances in importances_by_label.items():
        names = _format_top_features(pipeline.encoder.features, class_importances)
        if names:
            rows.append((label, names))
    if not rows:
        return []
    link = ViewLink("features" if has_weights(fit) else "importance")
    return [Table("", pl.DataFrame(rows, [" ", "  "], orient="row"), open_cell=lambda *_: link)]


def _format_top_features(features: FeatureList, importances: Array) -> str:
    """Return the names of the interpretable `features` with the largest positive `importances`, comma-separated."""
    is_interpretable = ~np.isin(
        features.kinds, (FeatureKind.ORDINAL, FeatureKind.TARGET_ENCODED, FeatureKind.EMBEDDING)
    )
    indices = np.flatnonzero((importances > 0) & is_interpretable)
    indices = indices[np.argsort(-importances[indices], kind="stable")]
    # Character n-grams, such as [ing], are less informative than words.
    names = (
        features.names[index]
        for index in indices
        if not (features.kinds[index] == FeatureKind.TERM and features.names[index].endswith("]"))
    )
    return ", ".join(islice(names, _MAX_FEATURES))


def _compute_signed_importances(run: Run, fit: FitResult) -> Array | None:
    """Return signed importances of shape (n_features, n_outputs), or None if `fit` has none.

    Coefficients are scaled by their feature's standard deviation. A model without coefficients uses each feature's
    association with its scores.
    """
    evaluation = fit.evaluation
    pipeline = evaluation.pipeline
    features = pipeline.encoder.features
    if has_weights(fit):
        coef = np.asarray(pipeline.model.uncalibrated_model.get_feature_importances(len(features))).reshape(
            len(features), -1
        )
        if features.has_only_terms:
            return coef
        try:
            dataset = run.load_dataset(fit)
            # Sample the full dataset, since rare features are absent from a small test set.
            X = pipeline.encoder.transform(dataset.take_columns(_subsample_rows(np.arange(len(dataset)))))
        except InputError:  # the source is no longer available
            return coef
        is_frequent = (X != 0).sum(axis=0) > 2
        return np.asarray(coef.clip(-1e9, 1e9) * (compute_feature_stds(X) * is_frequent)[:, None])
    if not is_black_box(fit):
        return None
    try:
        X = pipeline.encoder.transform(
            run.load_dataset(fit).take_columns(_subsample_rows(evaluation.test_set.row_indices))
        )
    except InputError:
        return None
    scores = _subsample_rows(evaluation.scores)
    return compute_score_associations(X, scores if scores.ndim == 1 else scores[:, pipeline.seen_class_indices])


def _subsample_rows(values: Array) -> Array:
    """Return at most `_MAX_SAMPLE_ROWS` evenly spaced rows of `values`."""
    return values[:: len(values) // _MAX_SAMPLE_ROWS + 1]
