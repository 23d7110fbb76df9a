"""The dataset as read from its source, before any preprocessing is fitted."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Protocol, Self

import numpy as np
import polars as pl
import scipy

from workbench.core.arrays import Array, Matrix, compute_digest, to_csr
from workbench.core.columns import CategoricalColumn, Column, DatetimeColumn, NumericBlock, Role, TextColumn
from workbench.core.serialization import UNSTORED, Stored

NO_TAGS = ";"  # the empty tag set in a corrections file, where an empty label drops the row
CLAMPED_DATES_KEY = "invalid dates"  # in `Dataset.metadata`, if `data.invalid_dates` changed any


def format_tags(tags: Collection[str], classes: Sequence[str]) -> str:
    """Return `tags` in the format of a corrections file: joined by `;` in the order of `classes`."""
    return ";".join(name for name in classes if name in tags) or NO_TAGS


def _build_indicator_matrix(row_indices: Array, class_codes: Array, shape: tuple[int, int]) -> Matrix:
    """Return a boolean CSR matrix of `shape` that is true at each pair of `row_indices` and `class_codes`."""
    entries = np.ones(len(row_indices), bool)
    return to_csr(scipy.sparse.coo_array((entries, (row_indices, class_codes)), shape=shape))


@dataclass(frozen=True, eq=False)
class Labels(Stored, tag="labels"):
    """The classes of each row: exactly one, or any number in multilabel data."""

    name: str
    classes: tuple[str, ...]
    indicator_matrix: Matrix  # sparse, of shape (n_samples, n_classes)
    descriptions: Mapping[str, str] = field(default_factory=dict)  # by class name

    @classmethod
    def from_categories(cls, column: CategoricalColumn) -> Self:
        """Return single-label labels from `column`, which must have no missing value."""
        row_count = len(column.codes)
        matrix = _build_indicator_matrix(np.arange(row_count), column.codes, (row_count, len(column.categories)))
        return cls(column.name, column.categories, matrix)

    @classmethod
    def from_tag_lists(cls, name: str, tag_lists: pl.Series) -> Self:
        """Return the labels called `name` from `tag_lists`, which holds a list of class names for each row."""
        pairs = tag_lists.to_frame("tag").with_row_index("row").explode("tag").drop_nulls()
        tags = CategoricalColumn.from_series(name, pairs["tag"].cast(pl.String))
        matrix = _build_indicator_matrix(pairs["row"].to_numpy(), tags.codes, (len(tag_lists), len(tags.categories)))
        return cls(name, tags.categories, matrix)

    @cached_property
    def is_multilabel(self) -> bool:
        """Whether any row has no class or several."""
        return bool((np.diff(self.indicator_matrix.indptr) != 1).any())

    @cached_property
    def _csc_matrix(self) -> Matrix:
        return self.indicator_matrix.tocsc()

    def get_class_mask(self, label: str) -> Array:
        """Return a boolean mask of shape `(n_samples,)` that selects the rows with the class `label`."""
        return np.asarray(self._csc_matrix[:, [self.classes.index(label)]].toarray().ravel())

    def get_class_counts(self, row_indices: Array | None = None) -> Array:
        """Return the number of rows in each class, among `row_indices` or else among all rows."""
        matrix = self.indicator_matrix if row_indices is None else self.indicator_matrix[row_indices]
        return np.bincount(matrix.indices, minlength=len(self.classes))

    def to_series(self, separator: str = " ") -> pl.Series:
        """Return one string for each row: its class names, joined by `separator`."""
        class_names = pl.Series(self.classes, dtype=pl.String).gather(self.indicator_matrix.indices)
        if not self.is_multilabel:
            return class_names.alias(self.name)
        row_count = self.indicator_matrix.shape[0]
        row_indices = np.repeat(np.arange(row_count), np.diff(self.indicator_matrix.indptr))
        pairs = pl.DataFrame({"row": row_indices, "name": class_names})
        joined = pairs.group_by("row").agg(pl.col("name").str.join(separator))
        return pl.repeat("", row_count, eager=True).scatter(joined["row"], joined["name"]).alias(self.name)

    def format_for_corrections(self) -> pl.Series:
        """Return each row's classes in the format of a corrections file, as `format_tags` does."""
        sorted_labels = replace(self, indicator_matrix=self.indicator_matrix.sorted_indices())
        return sorted_labels.to_series(";").replace("", NO_TAGS)


@dataclass(frozen=True, eq=False)
class Corrections(Stored, tag="corrections"):
    """The entries of a corrections file, matched to the rows of the source dataset."""

    file_name: str
    row_indices: Array  # into `source`
    ids: pl.Series
    original_labels: pl.Series
    new_labels: pl.Series  # empty for a dropped row
    source: Dataset | None = field(default=None, metadata=UNSTORED)

    @property
    def dropped_indices(self) -> Array:
        """The source indices of the dropped rows."""
        return np.asarray(self.row_indices[(self.new_labels == "").to_numpy()])

    @property
    def change_count(self) -> int:
        """The number of relabeled or dropped rows."""
        return int((self.new_labels != self.original_labels).sum())

    @property
    def summary(self) -> str:
        """The number of relabeled, dropped and unchanged rows, as a phrase for messages."""
        count_by_action = {
            "relabelled": self.change_count - len(self.dropped_indices),
            "dropped": len(self.dropped_indices),
            "kept": len(self.row_indices) - self.change_count,
        }
        phrases = [f"{count:,} {action}" for action, count in count_by_action.items() if count]
        return f"{', '.join(phrases)} in {self.file_name}"

    def apply_to(self, labels: Labels) -> Labels:
        """Return the corrected `labels` of all source rows. A dropped row keeps its original label."""
        is_relabeled = (self.new_labels != "") & (self.new_labels != self.original_labels)
        relabeled_indices = self.row_indices[is_relabeled.to_numpy()]
        code_by_class = {name: code for code, name in enumerate(labels.classes)}
        new_pairs = []
        for row_index, new_label in zip(relabeled_indices, self.new_labels.filter(is_relabeled), strict=True):
            class_names = new_label.split(";") if labels.is_multilabel else [new_label]
            new_pairs += [(row_index, code_by_class[name]) for name in class_names if name]
        original_pairs = np.column_stack(labels.indicator_matrix.nonzero())
        unchanged_pairs = original_pairs[~np.isin(original_pairs[:, 0], relabeled_indices)]
        pairs = np.vstack([unchanged_pairs, np.array(new_pairs, int).reshape(-1, 2)])
        matrix = _build_indicator_matrix(pairs[:, 0], pairs[:, 1], labels.indicator_matrix.shape)
        return replace(labels, indicator_matrix=matrix)


class Distribution(Protocol):
    """The true distribution of a synthetic dataset."""

    def compute_log_joint(self, columns: Sequence[Column]) -> Array:
        """Return log P(x, class) for the rows of `columns`, with shape `(n_samples, n_classes)`."""

    def compute_bayes_error(self) -> float:
        """Return the minimum expected error rate of any classifier."""

    def compute_bayes_log_loss(self) -> float:
        """Return the minimum expected log loss of any classifier, in bits."""


@dataclass(frozen=True)
class ColumnSchema(Stored, tag="column-reading"):
    """The role of one column of a source table, and how it was determined."""

    name: str
    role: Role
    note: str  # the reason for `role`, and any conversion of the values
    missing_count: int = 0
    is_inferred: bool = True  # false if an option sets the role
    coerce_errors: bool = False  # whether unreadable values in a numeric column become missing


@dataclass(frozen=True, eq=False)
class UnlabeledRows:
    """The rows of a table that have no class. They stay unparsed, so they affect no column's type or parser."""

    source_indices: Array  # among the rows of the source and its test file
    ids: pl.Series
    frame: pl.DataFrame  # every column except the label columns
    sparse_block: NumericBlock | None = None

    def __len__(self) -> int:
        return len(self.ids)


@dataclass(frozen=True, eq=False, kw_only=True)
class Dataset(Stored, tag="dataset"):
    """The feature columns, labels and sample metadata of a source's labeled rows."""

    columns: tuple[Column, ...]
    labels: Labels
    ids: pl.Series
    is_test: Array | None = None  # the predefined split, if the source has one
    groups: CategoricalColumn | None = None  # rows that a split must not separate, such as one patient's
    group_unit: str = "group"  # the noun for a group in messages
    times: DatetimeColumn | NumericBlock | None = None
    folds: CategoricalColumn | None = None
    sample_weight: Array | None = None
    label_candidates: tuple[str, ...] = ()  # other possible label columns, if the last one was taken by default
    row_unit: str = "rows"  # the plural noun for rows in messages
    name: str = ""
    is_synthetic: bool = False
    true_distribution: Distribution | None = None
    metadata: Mapping[str, str] = field(default_factory=dict)  # how the source was read, for the overview
    column_schemas: tuple[ColumnSchema, ...] = ()
    notes: tuple[str, ...] = ()  # warnings for the user
    corrections: Corrections | None = None  # the label corrections that were applied to the source
    invalid_time_indices: Array | None = None  # the labeled source rows that `data.invalid_dates` dropped
    # No fit depends on these two, and they may be private, so they are neither fingerprinted nor stored.
    ignored_columns: pl.DataFrame | None = field(default=None, metadata=UNSTORED)  # unparsed; ids included
    unlabeled_rows: UnlabeledRows | None = field(default=None, metadata=UNSTORED)

    def __len__(self) -> int:
        return len(self.ids)

    @property
    def text_columns(self) -> list[TextColumn]:
        return [column for column in self.columns if isinstance(column, TextColumn)]

    @property
    def title(self) -> str:
        return format_dataset_title(self.name, self.is_synthetic)

    def take_columns(self, row_indices: Array) -> tuple[Column, ...]:
        """Return the feature columns, restricted to `row_indices`."""
        return tuple(column.take(row_indices) for column in self.columns)

    def take_rows(self, row_indices: Array) -> Self:
        """Return a dataset of the rows at `row_indices`, with the same `unlabeled_rows`."""
        return replace(
            self,
            columns=self.take_columns(row_indices),
            labels=replace(self.labels, indicator_matrix=self.labels.indicator_matrix[row_indices]),
            ids=self.ids.gather(row_indices),
            is_test=None if self.is_test is None else self.is_test[row_indices],
            groups=self.groups and self.groups.take(row_indices),
            times=self.times and self.times.take(row_indices),
            folds=self.folds and self.folds.take(row_indices),
            sample_weight=None if self.sample_weight is None else self.sample_weight[row_indices],
            ignored_columns=None if self.ignored_columns is None else self.ignored_columns[row_indices],
        )

    @cached_property
    def first_duplicate_indices(self) -> Array:
        """For each row, the index of the first row with the same feature values."""
        hashes = pl.DataFrame({str(index): column.compute_row_hashes() for index, column in enumerate(self.columns)})
        indexed_hashes = hashes.hash_rows().to_frame("hash").with_row_index("row")
        return indexed_hashes.select(pl.col("row").first().over("hash")).to_series().to_numpy().astype(np.int64)

    @property
    def parser_fingerprint(self) -> str:
        """A digest of the columns' parsers. `fingerprint` covers only values, which are equal for 45% and 0.45."""
        number_parsers = [column.parsers for column in self.columns if isinstance(column, NumericBlock)]
        date_parsers = [column.parser for column in self.columns if isinstance(column, DatetimeColumn)]
        return compute_digest(number_parsers, date_parsers)

    @cached_property
    def fingerprint(self) -> str:
        """A digest of all values on which a fit can depend. Runs store it, so its inputs must not change."""
        digests = [column.fingerprint for column in self.columns]
        for role_name, column in {"group": self.groups, "time": self.times, "fold": self.folds}.items():
            if column:  # the role name distinguishes the column from a feature
                digests.append(compute_digest(role_name, column.fingerprint))
        if self.sample_weight is not None:
            digests.append(compute_digest(self.sample_weight))
        if self.corrections:  # their effect depends on all entries, and on the original labels
            original_labels = self.corrections.original_labels.to_list()
            new_labels = self.corrections.new_labels.to_list()
            digests.append(compute_digest(self.corrections.row_indices, original_labels, new_labels))
        joined_ids = self.ids.str.join("\0").item()
        return compute_digest(digests, self.labels.classes, self.labels.indicator_matrix, self.is_test, joined_ids)


def format_dataset_title(name: str, is_synthetic: bool) -> str:
    """Return `name`, with a suffix if the dataset is synthetic."""
    return f"{name} (generated)" if is_synthetic else name


def build_row_number_ids(row_count: int) -> pl.Series:
    """Return the ids 1 to `row_count` as strings."""
    return pl.int_range(1, row_count + 1, eager=True).cast(pl.String).alias("id")
