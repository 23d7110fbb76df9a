"""The outputs of a pipeline for a sample of parsed rows, as the drift checks compare them."""

from collections.abc import Sequence

import numpy as np

from workbench.core.arrays import Array
from workbench.core.columns import Column
from workbench.core.pipeline import Pipeline
from workbench.core.progress import Progress
from workbench.core.system.threads import limit_native_threads


def compute_class_fractions(pipeline: Pipeline, scores: Array) -> Array:
    """Return each class's fraction of the predicted probability; or of the top scores, if `scores` are margins."""
    if pipeline.has_probabilities:
        totals = pipeline.compute_probabilities(scores).sum(axis=0)
    else:
        totals = np.bincount(pipeline.expand_binary_scores(scores).argmax(axis=1), minlength=len(pipeline.classes))
    return np.asarray(totals / max(totals.sum(), 1e-12))


def compute_outputs(pipeline: Pipeline, columns: Sequence[Column], progress: Progress) -> Array:
    """Return the probabilities of `pipeline` for the rows `columns`, or its finite scores if it has none."""
    scores = compute_scores(pipeline, columns, progress)
    if pipeline.has_probabilities:
        return pipeline.compute_probabilities(scores)
    return np.nan_to_num(scores, posinf=0, neginf=0)


def compute_scores(pipeline: Pipeline, columns: Sequence[Column], progress: Progress) -> Array:
    """Return the scores of `pipeline` for the rows `columns`."""
    with limit_native_threads():
        return pipeline.decision_function(pipeline.encoder.transform(columns), progress)
