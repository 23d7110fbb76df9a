"""Detection of duplicated rows.

A table with a few categorical columns has identical rows by chance. In other data they indicate duplication.
"""

from functools import lru_cache

import numpy as np

from workbench.core.arrays import Array, Matrix, is_sparse
from workbench.core.columns import NumericBlock
from workbench.core.dataset import Dataset

_SAMPLE_ROW_COUNT = 2_000
_SAMPLE_COLUMNS_PER_BLOCK = 50
_SAMPLE_DOCUMENT_COUNT = 500
_MIN_MEAN_DOCUMENT_BYTES = 40
_MAX_LOW_CARDINALITY = 20
_MIN_DUPLICATE_COUNT = 5
_MIN_EXCESS_RATIO = 20  # of observed to expected duplicates
_MIN_CLASS_SIZE = 20


def count_duplicate_rows(dataset: Dataset) -> int:
    """Return the number of rows in `dataset` that are identical to an earlier row."""
    return int((dataset.first_duplicate_indices != np.arange(len(dataset))).sum())


@lru_cache(maxsize=4)
def has_high_cardinality_features(dataset: Dataset) -> bool:
    """Return whether `dataset` has documents or several continuous columns, so that chance duplicates are unlikely."""
    if dataset.text_columns:
        min_total_bytes = _MIN_MEAN_DOCUMENT_BYTES * min(len(dataset), _SAMPLE_DOCUMENT_COUNT)
        return any(
            column.documents.head(_SAMPLE_DOCUMENT_COUNT).str.len_bytes().sum() > min_total_bytes
            for column in dataset.text_columns
        )
    blocks = _sample_numeric_blocks(dataset)
    if any(is_sparse(block) and (block.data % 1).any() for block in blocks):
        return True
    unique_row_count = len(np.unique(dataset.first_duplicate_indices[:_SAMPLE_ROW_COUNT]))
    cardinalities = [len(counts) for counts in _count_high_cardinality_values(blocks)]
    mostly_unique_count = sum(cardinality > unique_row_count / 2 for cardinality in cardinalities)
    return len(cardinalities) >= 5 or mostly_unique_count >= 2


@lru_cache(maxsize=4)
def has_excess_duplicates(dataset: Dataset) -> bool:
    """Return whether `dataset` has far more duplicates than independent numeric columns would give by chance."""
    duplicate_count = count_duplicate_rows(dataset)
    if duplicate_count < _MIN_DUPLICATE_COUNT:
        return False
    # Low-cardinality columns are ignored, because they often depend on each other.
    value_counts = _count_high_cardinality_values(_sample_numeric_blocks(dataset))
    collision_probability = np.prod([((counts / counts.sum()) ** 2).sum() for counts in value_counts])
    return bool(duplicate_count > _MIN_EXCESS_RATIO * collision_probability * len(dataset) ** 2 / 2)


@lru_cache(maxsize=4)
def detect_duplication(dataset: Dataset) -> str | None:
    """Return a description of the duplicates if `dataset` appears duplicated or oversampled, otherwise None."""
    duplicate_count = count_duplicate_rows(dataset)
    if dataset.is_synthetic or duplicate_count < max(0.02 * len(dataset), _MIN_DUPLICATE_COUNT):
        return None
    if duplicate_count > 0.1 * len(dataset) and has_high_cardinality_features(dataset):
        return f"{duplicate_count:,} of its {len(dataset):,} {dataset.row_unit} are duplicates"
    if dataset.labels.is_multilabel:
        return None
    return _detect_oversampled_class(dataset)


def _detect_oversampled_class(dataset: Dataset) -> str | None:
    """Return a description of the first class with far fewer unique rows than the most diverse class, or None."""
    labels = dataset.labels
    rng = np.random.default_rng(0)
    row_ids_by_class = [
        rng.permutation(dataset.first_duplicate_indices[labels.get_class_mask(name)]) for name in labels.classes
    ]
    unique_counts = [len(np.unique(row_ids)) for row_ids in row_ids_by_class]
    reference_ids = row_ids_by_class[int(np.argmax(unique_counts))]
    if max(unique_counts) < len(reference_ids) / 4:
        return None
    for name, row_ids, unique_count in zip(labels.classes, row_ids_by_class, unique_counts, strict=True):
        sample_size = min(len(row_ids), len(reference_ids))  # equal sizes, since larger samples have more duplicates
        if sample_size < _MIN_CLASS_SIZE:
            continue
        if len(np.unique(row_ids[:sample_size])) < 0.6 * len(np.unique(reference_ids[:sample_size])):
            return f"the {len(row_ids):,} rows of class {name} are duplicates of only {unique_count:,}"
    return None


def _sample_numeric_blocks(dataset: Dataset) -> list[Matrix]:
    return [column.values[:_SAMPLE_ROW_COUNT] for column in dataset.columns if isinstance(column, NumericBlock)]


def _count_high_cardinality_values(blocks: list[Matrix]) -> list[Array]:
    """Return the value counts of each high-cardinality column among the leading columns of the dense `blocks`."""
    columns = (column for block in blocks if not is_sparse(block) for column in block.T[:_SAMPLE_COLUMNS_PER_BLOCK])
    value_counts = (np.unique(column, return_counts=True)[1] for column in columns)
    return [counts for counts in value_counts if len(counts) > _MAX_LOW_CARDINALITY]
