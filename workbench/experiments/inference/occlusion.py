"""Model-agnostic contributions: the decrease in a row's score when a part of its input is replaced."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from workbench.core.arrays import Array, Matrix
from workbench.core.columns import CategoricalColumn, Column, DatetimeColumn, NumericBlock, TextColumn
from workbench.core.pipeline import Pipeline
from workbench.core.progress import Progress
from workbench.experiments.inference.baseline import replace_documents
from workbench.preprocessing.column_transformer import ColumnTransformer

_MAX_SCORE = 1e6  # replaces the infinite logit of a class whose probability is 0 or 1


@dataclass(frozen=True, eq=False)
class OcclusionScorer:
    """A scorer of modified copies of the rows `columns`, which encodes the unmodified columns only once."""

    pipeline: Pipeline
    columns: Sequence[Column]
    output_weights: Array  # (n_rows, n_outputs); a row's explained score is the weighted sum of the model's outputs
    progress: Progress

    @cached_property
    def features(self) -> Matrix:
        encoder = self.pipeline.encoder
        if isinstance(encoder, ColumnTransformer):
            return encoder.combine_blocks(self._blocks)
        return encoder.transform(self.columns)

    def compute_decreases(self, row_indices: Array, replacements: Mapping[int, Column]) -> Array:
        """Return the decrease in the score of each of `row_indices` when its columns are replaced.

        `replacements` maps an index in `columns` to a column with one value for each of `row_indices`.
        """
        self.progress.raise_if_cancelled()
        encoder = self.pipeline.encoder
        if isinstance(encoder, ColumnTransformer):
            blocks = []
            encoded_columns = zip(encoder.encoders, encoder.column_indices, self._blocks, strict=True)
            for column_encoder, index, block in encoded_columns:
                is_replaced = index in replacements
                blocks.append(column_encoder.transform(replacements[index]) if is_replaced else block[row_indices])
            X = encoder.combine_blocks(blocks)
        else:
            columns = [replacements.get(index) or column.take(row_indices) for index, column in enumerate(self.columns)]
            X = encoder.transform(columns)
        differences = self._outputs[row_indices] - self._compute_outputs(X)
        return np.asarray((differences * self.output_weights[row_indices]).sum(axis=1))

    @cached_property
    def _blocks(self) -> list[Matrix]:
        assert isinstance(self.pipeline.encoder, ColumnTransformer)
        return self.pipeline.encoder.encode_columns(self.columns)

    @cached_property
    def _outputs(self) -> Array:
        return self._compute_outputs(self.features)

    def _compute_outputs(self, X: Matrix) -> Array:
        """Return the finite scores of `X` before calibration, of shape (n_rows, n_outputs)."""
        scores = self.pipeline.model.uncalibrated_model.score_in_batches(X, self.progress)
        return np.nan_to_num(scores.reshape(len(scores), -1), posinf=_MAX_SCORE, neginf=-_MAX_SCORE)


def occlude_column(scorer: OcclusionScorer, column_index: int, baseline: Column) -> Array:
    """Return the mean decrease in each row's score when one input is set to each of its values in `baseline`.

    The inputs are the names of the dense column `scorer.columns[column_index]`. The shape is (n_rows, n_names).
    """
    column = scorer.columns[column_index]
    contributions = np.zeros((len(scorer.output_weights), len(column.names)))
    for name_index in range(len(column.names)):
        for weight, row_indices, replacement in _iter_replacements(column, baseline, name_index):
            decreases = scorer.compute_decreases(row_indices, {column_index: replacement})
            contributions[row_indices, name_index] += weight * decreases
    return contributions


def _iter_replacements(column: Column, baseline: Column, name_index: int) -> Iterator[tuple[float, Array, Column]]:
    """For each value in `baseline`, yield its fraction, the rows that differ from it, and their new column."""
    values = _get_values(column, name_index)
    baseline_values = _get_values(baseline, name_index)
    _, first_indices, counts = np.unique(baseline_values, return_index=True, return_counts=True)
    for baseline_index, count in zip(first_indices, counts, strict=True):
        row_indices = np.flatnonzero(values != baseline_values[baseline_index])
        if not len(row_indices):
            continue
        replacement: Column
        if isinstance(column, NumericBlock):
            numbers = column.values[row_indices].astype(float)
            numbers[:, name_index] = baseline_values[baseline_index]
            replacement = replace(column, values=numbers)
        else:
            replacement = baseline.take(np.full(len(row_indices), baseline_index))
        if isinstance(replacement, TextColumn):
            replacement = replace_documents(replacement, replacement.documents)
        yield count / len(baseline_values), row_indices, replacement


def _get_values(column: Column, name_index: int) -> Array:
    """Return the values of `column.names[name_index]` as an array that supports comparison."""
    if isinstance(column, NumericBlock):
        return np.asarray(column.values[:, name_index])
    if isinstance(column, DatetimeColumn):
        return column.seconds
    strings = column.to_series() if isinstance(column, CategoricalColumn) else column.documents
    return strings.fill_null("").to_numpy()
