"""The reasons for predicted labels: the input columns that contribute most, with their values in the source."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np
import polars as pl

from workbench.core.arrays import Array, Matrix, is_sparse, to_dense
from workbench.core.columns import Column, NumericBlock, TextColumn
from workbench.core.errors import InputError, format_truncated_list
from workbench.core.estimator import ContributionRequest
from workbench.core.pipeline import REJECTED, Pipeline
from workbench.core.progress import Progress
from workbench.core.system.threads import limit_native_threads
from workbench.datasets.in_memory import get_column_names
from workbench.datasets.in_memory.passthrough import PassthroughEncoder, RowIndexEncoder
from workbench.datasets.schema.column_matching import select_matching_columns
from workbench.experiments.inference.baseline import build_baseline, infer_baseline_profile, replace_documents
from workbench.experiments.inference.deletion import occlude_sparse_entries, occlude_words
from workbench.experiments.inference.occlusion import OcclusionScorer, occlude_column
from workbench.experiments.inference.predictor import Predictor
from workbench.experiments.inference.profile import Profile
from workbench.experiments.inference.scoring import ScoredBatch
from workbench.preprocessing.column_transformer import ColumnTransformer
from workbench.preprocessing.lineage import build_feature_sources

_OCCLUSION_BASELINE_ROWS = 4  # each costs one prediction per input column
_ADDITIVE_BASELINE_ROWS = 100
_MAX_CHUNK_ROWS = 5_000
_MAX_CHUNK_ENTRIES = 4_000_000  # rows times input columns
_MIN_RELATIVE_CONTRIBUTION = 0.01  # as a fraction of the row's largest absolute contribution
_CONTRIBUTION_DECIMALS = 9  # floating-point error beyond these depends on the batch
_MAX_WORDS = 3
_MAX_EXCERPT_LENGTH = 40


def build_reason_table(
    predictor: Predictor, batch: ScoredBatch, y_pred: Array, reason_count: int, progress: Progress
) -> pl.DataFrame:
    """Return the String columns `reason_1` to `reason_<reason_count>` for the labels `y_pred` of `batch`."""
    pipeline = predictor.pipeline
    columns = batch.columns
    if isinstance(pipeline.encoder, RowIndexEncoder):
        pipeline = _replace_row_index_encoder(pipeline, pipeline.encoder)
        columns = [column for column in columns if column.names[0] in pipeline.encoder.inputs]
    explainer = Explainer(pipeline, predictor.profile, progress)
    raw_frame = batch.raw_table.frame
    sparse_block = batch.raw_table.sparse_block
    sparse_names = set(sparse_block.names if sparse_block else ())
    dense_names = [name for name in pipeline.encoder.inputs if name not in sparse_names] if raw_frame.width else []
    raw_inputs = select_matching_columns(raw_frame, dense_names, "the input", None)
    return explainer.build_reasons(columns, raw_inputs, batch.scores, y_pred, reason_count)


def _replace_row_index_encoder(pipeline: Pipeline, encoder: RowIndexEncoder) -> Pipeline:
    """Return `pipeline` with an encoder that passes parsed columns, which can be occluded, to its estimator."""
    names = get_column_names(encoder.template)
    unparsed_names = [name for name in names if name not in encoder.inputs]
    if unparsed_names:
        message = f"cannot explain an estimator that reads unparsed columns: {format_truncated_list(unparsed_names)}"
        raise InputError(message, "--explain")
    inputs = {name: spec for name, spec in encoder.inputs.items() if name in names}
    return replace(pipeline, encoder=PassthroughEncoder(inputs, encoder.template))


class Explainer:
    """A builder of reasons for the labels of `pipeline`, relative to the training distributions in `profile`."""

    def __init__(self, pipeline: Pipeline, profile: Profile | None, progress: Progress) -> None:
        self._pipeline = pipeline
        self._profile = profile or infer_baseline_profile(pipeline)
        self._progress = progress

    def build_reasons(
        self, columns: Sequence[Column], raw_inputs: pl.DataFrame, scores: Array, y_pred: Array, reason_count: int
    ) -> pl.DataFrame:
        """Return `reason_count` columns of reasons for the labels `y_pred`, strongest first and padded with nulls.

        `columns` are the parsed rows, `raw_inputs` their unparsed dense columns, and `scores` the pipeline's scores.
        """
        output_weights = _compute_output_weights(self._pipeline, scores, y_pred)
        row_count = len(scores)
        input_count = sum(len(column.names) for column in columns)
        chunk_size = int(np.clip(_MAX_CHUNK_ENTRIES // input_count, 1, _MAX_CHUNK_ROWS))
        chunks = []
        with limit_native_threads():
            for start in range(0, row_count, chunk_size):
                self._progress.raise_if_cancelled()
                row_indices = np.arange(start, min(start + chunk_size, row_count))
                chunk_columns = [_take_rows(column, row_indices) for column in columns]
                scorer = OcclusionScorer(self._pipeline, chunk_columns, output_weights[row_indices], self._progress)
                input_indices = _rank_inputs(self._compute_contributions(scorer), reason_count)
                chunks.append(_format_reasons(scorer, raw_inputs.slice(start, chunk_size), input_indices))
        return pl.concat(chunks)

    def _compute_contributions(self, scorer: OcclusionScorer) -> Array:
        """Return the contribution of each input to each row's score, of shape (n_rows, n_inputs)."""
        if self._feature_sources is not None:
            baseline = build_baseline(scorer.columns, self._profile, _ADDITIVE_BASELINE_ROWS)
            X_baseline = self._pipeline.encoder.transform(baseline)
            request = ContributionRequest(scorer.features, scorer.output_weights, X_baseline, self._feature_sources)
            contributions = self._pipeline.model.uncalibrated_model.compute_input_contributions(request)
            if contributions is not None:
                return contributions
        baseline = build_baseline(scorer.columns, self._profile, _OCCLUSION_BASELINE_ROWS)
        blocks = []
        for column_index, column in enumerate(scorer.columns):
            if isinstance(column, NumericBlock) and is_sparse(column.values):
                blocks.append(occlude_sparse_entries(scorer, column_index))
            else:
                blocks.append(occlude_column(scorer, column_index, baseline[column_index]))
        return np.hstack(blocks)

    @cached_property
    def _feature_sources(self) -> Matrix | None:
        encoder = self._pipeline.encoder
        return build_feature_sources(encoder) if isinstance(encoder, ColumnTransformer) else None


def _take_rows(column: Column, row_indices: Array) -> Column:
    if isinstance(column, TextColumn):
        return replace_documents(column, column.documents.gather(row_indices))
    return column.take(row_indices)


def _compute_output_weights(pipeline: Pipeline, scores: Array, y_pred: Array) -> Array:
    """Return weights of shape (n_rows, n_outputs) that turn the model's outputs into a score in favor of `y_pred`.

    A class is compared with the mean of the other classes, and a rejected row takes its highest-scoring class.
    Predicted tags are summed; a row without tags takes the negated score of its highest-scoring tag.
    """
    seen_indices = pipeline.seen_class_indices
    class_count = len(seen_indices)
    best_classes = pipeline.expand_binary_scores(scores).argmax(axis=1)
    if pipeline.model.is_multilabel:
        weights = (y_pred == 1).astype(float)
        untagged_rows = np.flatnonzero(~weights.any(axis=1))
        weights[untagged_rows, best_classes[untagged_rows]] = -1
        return np.asarray(weights[:, seen_indices])
    is_predicted = np.where(y_pred == REJECTED, best_classes, y_pred)[:, None] == seen_indices
    weights = np.where(is_predicted, 1, -1 / max(class_count - 1, 1))
    return np.asarray(weights[:, 1:] if class_count == 2 else weights)


def _rank_inputs(contributions: Array, reason_count: int) -> Array:
    """Return each row's `reason_count` inputs with the largest positive `contributions`, padded with -1."""
    contributions = contributions.round(_CONTRIBUTION_DECIMALS)
    thresholds = _MIN_RELATIVE_CONTRIBUTION * np.abs(contributions).max(axis=1, keepdims=True)
    rows, inputs = np.nonzero(contributions > thresholds)
    order = np.lexsort((-contributions[rows, inputs], rows))
    ranks = np.arange(len(rows)) - np.searchsorted(rows, rows)
    is_listed = ranks < reason_count
    input_indices = np.full((len(contributions), reason_count), -1)
    input_indices[rows[is_listed], ranks[is_listed]] = inputs[order][is_listed]
    return input_indices


def _format_reasons(scorer: OcclusionScorer, raw_inputs: pl.DataFrame, input_indices: Array) -> pl.DataFrame:
    """Return the text of each reason in `input_indices`, which has shape (n_rows, reason_count)."""
    offsets = np.cumsum([0, *(len(column.names) for column in scorer.columns)])
    raw_names = set(raw_inputs.columns)
    reasons = np.full(input_indices.shape, None, object)
    for input_index in np.unique(input_indices[input_indices >= 0]):
        row_indices, ranks = np.nonzero(input_indices == input_index)
        column_index = int(np.searchsorted(offsets, input_index, "right")) - 1
        column = scorer.columns[column_index]
        name_index = input_index - offsets[column_index]
        name = column.names[name_index]
        if isinstance(column, TextColumn):
            texts = _describe_documents(scorer, column_index, column, row_indices)
        elif name in raw_names or not isinstance(column, NumericBlock):
            texts = _describe_values(name, raw_inputs[name].gather(row_indices))
        else:  # the source stores the column in a sparse matrix
            numbers = to_dense(column.values[row_indices][:, [name_index]])[:, 0]
            texts = _describe_values(name, pl.Series(numbers))
        reasons[row_indices, ranks] = texts
    return pl.DataFrame(
        pl.Series(f"reason_{rank}", texts.tolist(), pl.String) for rank, texts in enumerate(reasons.T, 1)
    )


def _describe_values(name: str, raw_values: pl.Series) -> list[str]:
    """Return `name = value` for each of `raw_values`, or `name is missing` for an empty cell."""
    if raw_values.dtype.is_float():
        texts = raw_values.fill_nan(None).cast(pl.String).str.strip_suffix(".0")
    elif raw_values.dtype.is_temporal():
        texts = pl.Series([None if value is None else str(value) for value in raw_values], dtype=pl.String)
    else:
        texts = raw_values.cast(pl.String).str.strip_chars()
    return [f"{name} = {text}" if text else f"{name} is missing" for text in texts]


def _describe_documents(
    scorer: OcclusionScorer, column_index: int, column: TextColumn, row_indices: Array
) -> list[str]:
    """Return the name of `column` and the strongest words of each of `row_indices`, or an excerpt if no word counts."""
    contribution = pl.col("contribution")
    words = occlude_words(scorer, column_index, row_indices).with_columns(contribution.round(_CONTRIBUTION_DECIMALS))
    words = words.filter(contribution > _MIN_RELATIVE_CONTRIBUTION * contribution.abs().max().over("row"))
    words = words.sort("contribution", descending=True, maintain_order=True)
    words_by_row = dict(words.group_by("row").agg(pl.col("word").head(_MAX_WORDS).str.join(", ")).iter_rows())
    descriptions = []
    for row_index, document in zip(row_indices.tolist(), column.documents.gather(row_indices), strict=True):
        if row_index in words_by_row:
            descriptions.append(f"{column.name}: {words_by_row[row_index]}")
            continue
        excerpt = " ".join(document.split())
        if len(excerpt) > _MAX_EXCERPT_LENGTH:
            excerpt = excerpt[:_MAX_EXCERPT_LENGTH] + "…"
        descriptions.append(f"{column.name} = {excerpt}" if excerpt else f"{column.name} is missing")
    return descriptions
