"""Selection of the columns that the audit tests as groups, as times or for target leakage."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from workbench.core.arrays import Array, is_sparse
from workbench.core.columns import CategoricalColumn, DatetimeColumn, NumericBlock, Role, convert_to_series
from workbench.core.errors import InputError
from workbench.core.options import join_names, split_names
from workbench.core.progress import Progress
from workbench.datasets.schema.name_heuristics import split_column_name
from workbench.datasets.schema.role_overrides import SchemaOptions
from workbench.diagnostics.leakage.proxy_model import ProxyModel
from workbench.experiments.runner.default_split import is_time_name
from workbench.experiments.runner.time_candidates import TimeCandidate, iter_derived_times
from workbench.experiments.storage.dataset_cache import load_cached_dataset
from workbench.model_selection.split_input import get_time_values

MIN_NUMERIC_GROUP_COUNT = 20  # a column with fewer distinct values may be an ordinary feature
_MIN_CATEGORICAL_GROUP_COUNT = 6
_MIN_REPEATED_FRACTION = 0.05
_MAX_GROUP_CANDIDATES = 8
_MAX_TIME_CANDIDATES = 2
_MAX_BLOCK_COLUMNS = 2_000
_BIN_COUNT = 16
_ID_PREFIX_PATTERN = r"^(.+)[-_. /][^-_. /]+$"  # captures S01 in S01_3

_SITE_NOUNS = """site hospital clinic centre center institution facility lab laboratory study cohort dataset source
batch school campus plant factory farm station scanner device location store branch"""
_SITE_WORDS = frozenset(_SITE_NOUNS.split())
_SUFFIX_WORDS = frozenset({"id", "code", "name", "no", "nr", "number", "file"})
_MAX_SITE_COLUMNS = 3
_MAX_SITES = 50
_MIN_MEAN_SITE_ROWS = 10
_MAX_SITE_FRACTION = 0.9


@dataclass(frozen=True, eq=False)
class GroupCandidate:
    """A column that may identify groups of dependent rows."""

    series: pl.Series
    group_count: int
    explained_variance: float  # the fraction of the class's variance that the groups explain
    pattern: str | None = None  # extracts the group from a value

    def to_column(self) -> CategoricalColumn:
        return CategoricalColumn.from_series(self.series.name, self.series.cast(pl.String))


def find_group_candidates(proxy: ProxyModel, progress: Progress) -> list[GroupCandidate]:
    """Return the site columns, followed by the columns with repeated values that best explain the class."""
    sites: list[GroupCandidate] = []
    other_candidates = []
    for series, pattern in _iter_discrete_series(proxy, progress):
        is_categorical = series.dtype == pl.String
        codes = _encode_values(series.str.extract(pattern) if pattern else series)[proxy.row_indices]
        group_sizes = np.bincount(codes[codes >= 0], minlength=1)
        is_site = not pattern and len(sites) < _MAX_SITE_COLUMNS and _is_site_column(series.name, codes, is_categorical)
        if not (is_site or _has_plausible_groups(group_sizes, len(codes), is_categorical)):
            continue
        group_count = int(np.count_nonzero(group_sizes))
        candidate = GroupCandidate(series, group_count, _compute_explained_variance(codes, proxy), pattern)
        if is_site:
            sites.append(candidate)
        else:
            other_candidates.append(candidate)
    other_candidates.sort(key=lambda candidate: -candidate.explained_variance)
    return sites + other_candidates[:_MAX_GROUP_CANDIDATES]


def find_time_candidates(proxy: ProxyModel) -> list[TimeCandidate]:
    """Return the dates and the numeric columns with a time-like name that are complete enough to split by."""
    date_columns = [column for column in proxy.dataset.columns if isinstance(column, DatetimeColumn)]
    candidates = [*map(TimeCandidate.from_column, date_columns), *iter_derived_times(proxy.dataset)]
    used_names = {column.name for column in date_columns}
    used_names.update(name for candidate in candidates for name in split_names(candidate.options["split.time"]))
    for series in _iter_dense_series(proxy):
        if series.dtype.is_numeric() and series.name not in used_names and is_time_name(series.name):
            candidates.append(TimeCandidate.from_column(NumericBlock((series.name,), series.to_numpy()[:, None])))
    complete_candidates = []
    for candidate in candidates:
        times = get_time_values(candidate.column)
        if not np.isnan(times).any() and len(np.unique(times)) > 2:
            complete_candidates.append(candidate)
    return complete_candidates[:_MAX_TIME_CANDIDATES]


def list_feature_series(proxy: ProxyModel) -> list[pl.Series]:
    """Return each dense feature as a series. A text column is reduced to whether it has a document."""
    features = list(_iter_dense_series(proxy))
    for column in proxy.dataset.text_columns:
        is_present = column.documents.str.len_bytes().fill_null(0) > 0
        if not is_present.all():
            features.append(is_present.cast(pl.Float64).replace(0, None).alias(column.name))
    return features


def compute_association(series: pl.Series, proxy: ProxyModel) -> float:
    """Return the fraction of the class's variance that the binned values of `series` explain, with null as a value."""
    series = series.gather(proxy.row_indices)
    if series.dtype.is_numeric() and series.n_unique() > _BIN_COUNT:
        series = series.rank("min").cast(pl.Int64) * _BIN_COUNT // (len(series) + 1)
    return _compute_explained_variance(_encode_values(series) + 1, proxy)


def _has_plausible_groups(group_sizes: Array, n_samples: int, is_categorical: bool) -> bool:
    """Return whether there are enough groups and repeated values, and no group has a third of the rows."""
    min_group_count = _MIN_CATEGORICAL_GROUP_COUNT if is_categorical else MIN_NUMERIC_GROUP_COUNT
    repeat_count = (group_sizes[group_sizes > 1] - 1).sum()
    return bool(
        np.count_nonzero(group_sizes) >= min_group_count
        and repeat_count >= _MIN_REPEATED_FRACTION * n_samples
        and group_sizes.max() < n_samples / 3
    )


def _is_site_column(name: str, codes: Array, is_categorical: bool) -> bool:
    """Return whether the column `name`, with a code for each row or -1 in `codes`, may identify a few sites.

    It may if its name has a site word, or if it is categorical and its values are contiguous, as in stacked files.
    """
    row_counts = np.unique(codes[codes >= 0], return_counts=True)[1]
    site_count = len(row_counts)
    if not 2 <= site_count <= _MAX_SITES:
        return False
    if row_counts.mean() < _MIN_MEAN_SITE_ROWS or row_counts.max() > _MAX_SITE_FRACTION * len(codes):
        return False
    nouns = [word for word in split_column_name(name) if word not in _SUFFIX_WORDS]
    if nouns and nouns[-1] in _SITE_WORDS:
        return True
    block_count = 1 + np.count_nonzero(np.diff(codes))
    return bool(is_categorical and block_count <= 2 * site_count)


def _iter_dense_series(proxy: ProxyModel) -> Iterator[pl.Series]:
    """Yield each categorical, dense numeric or date feature. Dates are converted to seconds."""
    for column in proxy.dataset.columns:
        if isinstance(column, DatetimeColumn):
            yield pl.Series(column.name, column.seconds, nan_to_null=True)
        elif isinstance(column, CategoricalColumn) or (
            isinstance(column, NumericBlock) and not is_sparse(column.values)
        ):
            yield from convert_to_series(column, _MAX_BLOCK_COLUMNS)


def _iter_discrete_series(proxy: ProxyModel, progress: Progress) -> Iterator[tuple[pl.Series, str | None]]:
    """Yield each string or integer column with None, and each id column with a pattern for its prefix."""
    for series in _iter_dense_series(proxy):
        if series.dtype == pl.String or not (series % 1 > 0).any():  # fractional values are measurements
            yield series, None
    for column in _load_dropped_columns(proxy, progress):
        yield column.to_series(), None
        if all(re.search(_ID_PREFIX_PATTERN, category) for category in column.categories):
            yield column.to_series(), _ID_PREFIX_PATTERN


def _load_dropped_columns(proxy: ProxyModel, progress: Progress) -> list[CategoricalColumn]:
    """Read the source again for the id columns and explicitly ignored columns, which are not among the features."""
    names = [
        schema.name
        for schema in proxy.dataset.column_schemas
        if schema.role == Role.ID or (schema.role == Role.IGNORED and not schema.is_inferred)
    ]
    reader = proxy.config.data
    if not names or not isinstance(reader, SchemaOptions):
        return []
    try:
        reader = replace(reader, categorical=join_names(names), ignore="*", numeric=None, text=None, dates=None)
        dataset = load_cached_dataset(reader, progress)
    except InputError:
        return []
    if len(dataset) != len(proxy.dataset):
        return []
    return [column for column in dataset.columns if isinstance(column, CategoricalColumn) and column.name in names]


def _encode_values(series: pl.Series) -> Array:
    """Return a dense integer code for each value of `series`, or -1 for null."""
    return (series.rank("dense").cast(pl.Int64).fill_null(0) - 1).to_numpy()


def _compute_explained_variance(codes: Array, proxy: ProxyModel) -> float:
    """Return the fraction of the class's variance that groups explain, estimated by leave-one-out.

    `codes` has the group of each row of `proxy`. A negative code is a group of its own.
    """
    class_codes = proxy.class_codes
    codes = np.where(codes < 0, codes.max() + 1 + np.arange(len(codes)), codes)
    pair_codes = codes * (class_codes.max() + 1) + class_codes
    _, pair_indices, pair_counts = np.unique(pair_codes, return_inverse=True, return_counts=True)
    same_class_counts = pair_counts[pair_indices] - 1
    same_group_counts = np.bincount(codes)[codes] - 1
    priors = np.bincount(class_codes)[class_codes] / len(class_codes)
    probabilities = (same_class_counts + priors) / (same_group_counts + 1)
    return float(np.mean(probabilities - priors) / max(np.mean(1 - priors), 1e-9))
