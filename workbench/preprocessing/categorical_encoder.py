"""One-hot and ordinal encoding of categorical columns."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
import polars as pl
import scipy

from workbench.core.arrays import Array, Matrix, hstack, to_csr
from workbench.core.columns import CategoricalColumn, Column, NumericBlock
from workbench.core.estimator import MAX_LOW_CARDINALITY, FeatureKind, FeatureList, InputRequirements
from workbench.core.pipeline import InputSpec
from workbench.preprocessing.base import ColumnEncoder, FeatureStep, FitContext

_MAX_DENSE_CATEGORIES = 50


@dataclass(frozen=True, kw_only=True)
class CategoricalEncoding(FeatureStep):
    """One-hot encoding, ordinal encoding or both, as the model requires."""

    name: ClassVar[str] = "categories"
    order: ClassVar[int] = 20

    def fit_encoder(self, column: Column, context: FitContext) -> CategoricalEncoder | None:
        return CategoricalEncoder.fit(column, context.requirements) if isinstance(column, CategoricalColumn) else None


@dataclass(frozen=True, eq=False)
class CategoricalEncoder(ColumnEncoder, tag="category-encoder"):
    """An encoder with one indicator per training category. All indicators are 0 for a missing or unseen value.

    With `drop_first`, two categories share one indicator, which is 0.5 for a missing or unseen value.
    """

    column: str
    categories: tuple[str, ...]
    drop_first: bool
    is_one_hot: bool = True
    is_ordinal: bool = False  # whether the category's index is appended, with -1 for a missing or unseen value

    @classmethod
    def fit(cls, column: CategoricalColumn, requirements: InputRequirements) -> CategoricalEncoder:
        observed_codes = np.unique(column.codes[column.codes >= 0])
        categories = tuple(column.categories[code] for code in observed_codes)
        drop_first = len(categories) == 2 and not requirements.term_counts
        return cls(column.name, categories, drop_first, requirements.one_hot, requirements.ordinal)

    @property
    def features(self) -> FeatureList:
        kind_by_name = {}
        if self.is_one_hot:
            encoded_categories = self.categories[1:] if self.drop_first else self.categories
            kind_by_name = {f"{self.column}={category}": FeatureKind.ONE_HOT for category in encoded_categories}
        if self.is_ordinal:
            kind_by_name[self.column] = FeatureKind.ORDINAL
        return FeatureList.from_names(kind_by_name, np.array(list(kind_by_name.values()), int), self.column)

    @property
    def inputs(self) -> dict[str, InputSpec]:
        return {self.column: InputSpec("category", self.categories)}

    def parse_input(self, frame: pl.DataFrame, sparse_block: NumericBlock | None = None) -> CategoricalColumn:
        return CategoricalColumn.from_series(self.column, frame[self.column])

    def transform(self, column: CategoricalColumn) -> Matrix:
        codes = self.compute_codes(column)
        blocks = [self._encode_one_hot(codes) if self.is_one_hot else np.empty((len(codes), 0))]
        if self.is_ordinal:
            blocks.append(codes[:, None].astype(float))
        return hstack(blocks)

    def _encode_one_hot(self, codes: Array) -> Matrix:
        if self.drop_first:
            return np.where(codes < 0, 0.5, codes)[:, None]
        category_count = len(self.categories)
        if category_count <= _MAX_DENSE_CATEGORIES:
            return np.eye(category_count + 1, category_count)[codes]  # code -1 selects the last row, of zeros
        row_indices = np.flatnonzero(codes >= 0)
        entries = (np.ones(len(row_indices)), (row_indices, codes[row_indices]))
        return to_csr(scipy.sparse.coo_array(entries, (len(codes), category_count)))

    def get_privacy_notice(self) -> str | None:
        if len(self.categories) <= MAX_LOW_CARDINALITY:  # only high-cardinality values are likely to be names or ids
            return None
        return f"It lists the {len(self.categories):,} values of '{self.column}' in training."

    def has_known_values(self, column: CategoricalColumn) -> Array:
        return self.compute_codes(column) >= 0

    def compute_codes(self, column: CategoricalColumn) -> Array:
        """Return the index in `categories` of each row of `column`, or -1 for a missing or unseen value."""
        index_by_category = {category: index for index, category in enumerate(self.categories)}
        code_mapping = np.array([*(index_by_category.get(category, -1) for category in column.categories), -1])
        return np.asarray(code_mapping[column.codes])


def count_unseen_categories(train: Sequence[Column], test: Sequence[Column]) -> dict[str, int]:
    """Return, by column name, the number of `test` rows whose category is not in `train`. Zero counts are omitted."""
    unseen_counts = {}
    for train_column, test_column in zip(train, test, strict=True):
        if isinstance(train_column, CategoricalColumn) and isinstance(test_column, CategoricalColumn):
            is_unseen = ~np.isin(test_column.codes, train_column.codes) & (test_column.codes >= 0)
            if is_unseen.any():
                unseen_counts[test_column.name] = int(is_unseen.sum())
    return unseen_counts
