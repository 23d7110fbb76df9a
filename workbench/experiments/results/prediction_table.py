"""The columns of a table of predictions."""

import polars as pl

from workbench.core.arrays import Array
from workbench.core.pipeline import Pipeline
from workbench.core.target import decode_labels


def build_prediction_table(pipeline: Pipeline, scores: Array, labels: Array) -> pl.DataFrame:
    """Return the columns `predicted` and `score`, and a probability or a score for each class if `pipeline` has them.

    If `scores` has shape (n_samples, n_classes), the column `score` is its maximum in each row.
    """
    columns = {
        "predicted": decode_labels(pipeline.classes, labels),
        "score": pl.Series(scores if scores.ndim == 1 else scores.max(axis=1)),
    }
    if pipeline.has_probabilities:
        probabilities = pipeline.compute_probabilities(scores)
        columns |= {f"p_{name}": pl.Series(probabilities[:, index]) for index, name in enumerate(pipeline.classes)}
    elif pipeline.model.is_multilabel:
        columns |= {f"score_{name}": pl.Series(scores[:, index]) for index, name in enumerate(pipeline.classes)}
    return pl.DataFrame(columns)
