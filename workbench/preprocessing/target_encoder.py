"""Count and target encoding of high-cardinality columns."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import combinations
from typing import ClassVar

import numpy as np

from workbench.core.arrays import Array, Matrix, is_sparse, to_dense
from workbench.core.errors import format_truncated_list
from workbench.core.estimator import MAX_LOW_CARDINALITY, FeatureKind, FeatureList, InputRequirements
from workbench.core.serialization import Stored
from workbench.core.task_type import TaskType
from workbench.preprocessing.base import BlockTransformer, FeatureStep, FitContext

_SMOOTHING = 3  # the weight, in rows, with which each category's target mean is shrunk toward the global mean
_MAX_CLASSES = 8  # only the most frequent classes are encoded
_MAX_PAIR_FEATURES = 28
_QUANTILE_BINS = 16
_Z_SCORE_THRESHOLD = 4
_SCREENING_ROWS = 20


@dataclass(frozen=True, kw_only=True)
class TargetEncoding(FeatureStep):
    """Target encoding of high-cardinality columns and of pairs of them.

    Multilabel targets are not encoded, since each label would need its own encoding.
    """

    name: ClassVar[str] = "rates"
    order: ClassVar[int] = 45

    def is_supervised(self, requirements: InputRequirements) -> bool:
        return requirements.target_encoding

    def fit_transformer(
        self, blocks: list[Matrix], features: list[FeatureList], context: FitContext
    ) -> TargetEncoder | None:
        if not context.target or context.target.task_type == TaskType.MULTILABEL:
            return None
        targets = _TrainingTargets.from_context(context)
        scored_columns = sorted(_find_columns_to_encode(blocks, features, targets), key=lambda item: -item[0])
        column_groups: list[tuple[EncodedColumn, ...]] = [(column,) for _, column in scored_columns]

        predictive_columns = [column for z_score, column in scored_columns if z_score > _Z_SCORE_THRESHOLD]
        # Pairs are ordered by their less predictive column.
        index_pairs = sorted(combinations(range(len(predictive_columns)), 2), key=max)
        for first_index, second_index in index_pairs[: _MAX_PAIR_FEATURES // len(targets.classes)]:
            column_groups.append((predictive_columns[first_index], predictive_columns[second_index]))

        tables = tuple(TargetStatistics.fit(columns, blocks, targets) for columns in column_groups)
        return TargetEncoder(tables, targets.classes) if tables else None


def _find_columns_to_encode(
    blocks: list[Matrix], features: list[FeatureList], targets: _TrainingTargets
) -> Iterator[tuple[float, EncodedColumn]]:
    """Yield `(z_score, column)` for each high-cardinality column that is ordinal, or integer and predictive."""
    context = targets.context
    for block_index, (block, block_features) in enumerate(zip(blocks, features, strict=True)):
        is_numeric = (block_features.kinds == FeatureKind.NUMERIC) & (not is_sparse(block))
        is_candidate = is_numeric | (block_features.kinds == FeatureKind.ORDINAL)
        for column_index in np.flatnonzero(is_candidate).tolist():
            context.progress.raise_if_cancelled()
            if not _are_integer_codes(np.unique(to_dense(block[:_SCREENING_ROWS, [column_index]]))):
                continue
            categories, codes = np.unique(to_dense(block[:, [column_index]])[:, 0], return_inverse=True)
            has_high_cardinality = MAX_LOW_CARDINALITY < len(categories) <= len(codes) / 2
            if not (_are_integer_codes(categories) and has_high_cardinality and context.get_inner_folds()):
                continue
            z_score = targets.compute_z_score(codes, is_ordered=is_numeric[column_index])
            if z_score > _Z_SCORE_THRESHOLD or not is_numeric[column_index]:
                yield z_score, EncodedColumn(block_features.names[column_index], block_index, column_index, categories)


def _are_integer_codes(unique_values: Array) -> bool:
    """Return whether `unique_values` are integers, except for at most one, which may be the imputed mean."""
    return bool(np.count_nonzero(unique_values % 1) <= 1)


@dataclass(frozen=True, eq=False)
class _TrainingTargets:
    """The class indicators and weights of the training rows, from which target means are computed."""

    classes: tuple[str, ...]
    indicators: Array  # (n_samples, len(classes))
    sample_weight: Array  # with mean 1
    context: FitContext

    @classmethod
    def from_context(cls, context: FitContext) -> _TrainingTargets:
        assert context.target
        label_indicator = context.target.indicator_matrix
        if context.target.task_type == TaskType.BINARY:
            class_indices = np.array([1])
        else:
            class_indices = np.argsort(-label_indicator.sum(axis=0), kind="stable")[:_MAX_CLASSES]
        if context.sample_weight is None:
            sample_weight = np.ones(label_indicator.shape[0])
        else:
            sample_weight = context.sample_weight / context.sample_weight.mean()
        classes = tuple(context.target.classes[index] for index in class_indices)
        return cls(classes, to_dense(label_indicator[:, class_indices]), sample_weight, context)

    def compute_encodings(self, codes: Array, y: Array, row_indices: Array | slice = slice(None)) -> Array:
        """Return each code's smoothed mean of `y` over `row_indices`, minus the global mean.

        The shape is (n_codes, y.shape[1]). A code that does not occur in those rows is encoded as 0.
        """
        code_count = codes.max() + 1
        codes = codes[row_indices]
        y = y[row_indices]
        weights = self.sample_weight[row_indices]
        global_means = weights @ y / (weights.sum() or 1)
        weighted_deviations = (y - global_means) * weights[:, None]
        sums = np.column_stack([np.bincount(codes, deviations, code_count) for deviations in weighted_deviations.T])
        code_weights = np.bincount(codes, weights, code_count)
        return np.asarray(sums / (code_weights[:, None] + _SMOOTHING))

    def encode_out_of_fold(self, codes: Array, y: Array) -> Array:
        """Return each row's encoding, computed from the other inner folds of `y`.

        A row in no validation fold, such as the earliest in a time series split, is encoded as an unseen code.
        """
        encodings = np.zeros(y.shape)
        for train_indices, validation_indices in self.context.get_inner_folds():
            encodings[validation_indices] = self.compute_encodings(codes, y, train_indices)[codes[validation_indices]]
        return encodings

    def compute_z_score(self, codes: Array, is_ordered: bool) -> float:
        """Return a z-score for the out-of-fold association between `codes` and the classes.

        If `is_ordered`, the means of quantile bins are subtracted first, so that the effect of magnitude is excluded.
        """
        if is_ordered:
            code_counts = np.bincount(codes)
            bin_by_code = (code_counts.cumsum() - code_counts) * _QUANTILE_BINS // len(codes)
            bins = bin_by_code[codes]
        else:
            bins = np.zeros_like(codes)
        bin_sums = np.column_stack([np.bincount(bins, indicator) for indicator in self.indicators.T])
        residuals = self.indicators - bin_sums[bins] / np.bincount(bins)[bins, None]
        products = (residuals * self.encode_out_of_fold(codes, residuals)).sum(axis=1) * self.sample_weight
        return float(products.sum() / (np.linalg.norm(products) or 1))


@dataclass(frozen=True, eq=False)
class EncodedColumn(Stored, tag="code"):
    """An input feature of target encoding, with its sorted training values."""

    name: str
    block_index: int
    column_index: int
    categories: Array


@dataclass(frozen=True, eq=False)
class TargetStatistics(Stored, tag="rate-table"):
    """The count and target encodings of each category of one column, or of each combination for a pair."""

    columns: tuple[EncodedColumn, ...]
    keys: Array  # the sorted combinations of categories seen in training, each as one integer
    values: Array  # the count and the encodings: one row per key, and a last row for unseen keys

    @classmethod
    def fit(
        cls, columns: tuple[EncodedColumn, ...], blocks: list[Matrix], targets: _TrainingTargets
    ) -> TargetStatistics:
        keys, key_indices, counts = np.unique(_compute_keys(columns, blocks), return_inverse=True, return_counts=True)
        values = np.column_stack([counts, targets.compute_encodings(key_indices, targets.indicators)])
        return cls(columns, keys, np.pad(values, ((0, 1), (0, 0))))

    def find_key_indices(self, blocks: list[Matrix]) -> Array:
        """Return the index in `values` for each row of `blocks`."""
        return _find_indices(self.keys, _compute_keys(self.columns, blocks))


def _compute_keys(columns: tuple[EncodedColumn, ...], blocks: list[Matrix]) -> Array:
    """Return one integer per row of `blocks` that identifies its combination of categories in `columns`."""
    category_indices = []
    for column in columns:
        values = to_dense(blocks[column.block_index][:, [column.column_index]])[:, 0]
        category_indices.append(_find_indices(column.categories, values))
    shape = [len(column.categories) + 1 for column in columns]
    return np.asarray(np.ravel_multi_index(category_indices, shape))


def _find_indices(sorted_values: Array, values: Array) -> Array:
    """Return the index in `sorted_values` of each of `values`, or `len(sorted_values)` where it is absent."""
    indices = np.searchsorted(sorted_values, values)
    return np.where(sorted_values.take(indices, mode="clip") == values, indices, len(sorted_values))


@dataclass(frozen=True, eq=False)
class TargetEncoder(BlockTransformer, tag="rates"):
    """A transformer that appends a block of counts and target encodings. Training rows are encoded out of fold."""

    tables: tuple[TargetStatistics, ...]
    classes: tuple[str, ...]

    def transform(self, blocks: list[Matrix]) -> list[Matrix]:
        return [*blocks, np.hstack([table.values[table.find_key_indices(blocks)] for table in self.tables])]

    def transform_training_rows(self, blocks: list[Matrix], context: FitContext) -> list[Matrix]:
        targets = _TrainingTargets.from_context(context)
        encoded_blocks = []
        for table in self.tables:
            key_indices = table.find_key_indices(blocks)
            encoded_blocks.append(table.values[key_indices, :1] - 1)  # a row does not count itself
            encoded_blocks.append(targets.encode_out_of_fold(key_indices, targets.indicators))
        return [*blocks, np.hstack(encoded_blocks)]

    def get_privacy_notice(self) -> str:
        names = dict.fromkeys(f"'{column.name}'" for table in self.tables for column in table.columns)
        return (
            f"It holds target encodings (class rates) for each value of {format_truncated_list(names)}; "
            "those of a rare value reveal its rows' classes."
        )

    def get_features_out(self, blocks: list[FeatureList]) -> list[FeatureList]:
        statistic_names = ("count", *(f"rate of {class_name}" for class_name in self.classes))
        source_names = (" & ".join(column.name for column in table.columns) for table in self.tables)
        names = (f"{source}: {statistic}" for source in source_names for statistic in statistic_names)
        return [*blocks, FeatureList.from_names(names, FeatureKind.TARGET_ENCODED)]
