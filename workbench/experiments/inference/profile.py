"""Per-column statistics of the training rows, which are stored with a model."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from statistics import NormalDist

import numpy as np

from workbench.core.arrays import Array, is_sparse
from workbench.core.columns import CategoricalColumn, Column, DatetimeColumn, NumericBlock, TextColumn
from workbench.core.estimator import MAX_LOW_CARDINALITY
from workbench.core.pipeline import Encoder
from workbench.core.serialization import Stored
from workbench.experiments.runner.periods import has_time_word, is_period_column
from workbench.preprocessing.column_transformer import ColumnTransformer
from workbench.preprocessing.imputation import NumericImputer
from workbench.preprocessing.missing_indicator import MissingIndicator
from workbench.preprocessing.scaling import BlockScaler

QUANTILE_LEVELS = (np.arange(20) + 0.5) / 20
_MAX_STANDARD_SCORE = 10


@dataclass(frozen=True, kw_only=True)
class ColumnProfile(Stored, tag="column-profile"):
    """The distribution of one input column in training. A fraction is None if it is unknown."""

    missing_fraction: float | None = 0.0
    unseen_fraction: float | None = 0.0  # the expected fraction of new rows with an unseen category
    quantiles: tuple[float, ...] = ()  # of numbers, timestamps or text lengths, at QUANTILE_LEVELS
    bounds: tuple[float, ...] = ()  # a number below the first or above the second is far out of range
    category_fractions: Mapping[str, float] = field(default_factory=dict)  # of the most frequent categories
    is_period: bool = False  # whether the values follow the calendar, so that new ones appear over time
    value_count: int = 0  # excluding missing values; 0 if the distribution is unknown or approximate
    bin_fractions: tuple[float, ...] = ()  # from `compute_bin_fractions`, with the distinct `quantiles` as edges
    nonzero_quantiles: tuple[float, ...] = ()  # of the numbers other than 0, at QUANTILE_LEVELS
    importance: float | None = None  # this column's fraction of the permutation importance of all columns


type Profile = Mapping[str, ColumnProfile]


def iter_dense_columns(columns: Sequence[Column]) -> Iterator[Column]:
    """Yield each column of `columns` that is not sparse, with numeric blocks split into single columns."""
    for column in columns:
        if not isinstance(column, NumericBlock):
            yield column
        elif not is_sparse(column.values):
            for index, name in enumerate(column.names):
                yield NumericBlock((name,), column.values[:, index : index + 1])


def get_numeric_values(column: NumericBlock | DatetimeColumn) -> Array:
    """Return the numbers or timestamps of the single column `column`, with NaN for a missing value."""
    if isinstance(column, DatetimeColumn):
        return column.seconds
    return np.asarray(column.values[:, 0], float)


def get_ordered_values(column: NumericBlock | DatetimeColumn | TextColumn) -> Array:
    """Return the numbers, timestamps or text lengths of the single column `column`."""
    if isinstance(column, TextColumn):
        return column.documents.str.len_chars().cast(float).to_numpy()
    return get_numeric_values(column)


def compute_bin_fractions(sorted_values: Array, edges: Array) -> Array:
    """Return the fractions of `sorted_values` below `edges[0]`, equal to it, between it and `edges[1]`, and so on."""
    starts = np.searchsorted(sorted_values, edges, "left")
    ends = np.searchsorted(sorted_values, edges, "right")
    boundaries = np.column_stack([starts, ends]).ravel()
    return np.diff(boundaries, prepend=0, append=len(sorted_values)) / len(sorted_values)


def compute_missing_mask(column: Column) -> Array:
    """Return whether each row of the single column `column` has no value."""
    if isinstance(column, CategoricalColumn):
        return np.asarray(column.codes < 0)
    if isinstance(column, NumericBlock | DatetimeColumn):
        return np.asarray(np.isnan(get_numeric_values(column)))
    return ~column.documents.str.contains(r"\S").fill_null(False).to_numpy()


def infer_profile(encoder: Encoder) -> Profile:
    """Return an approximate profile of the inputs of the fitted `encoder`, for a model with no stored profile."""
    if not isinstance(encoder, ColumnTransformer):
        return {}
    incomplete_names: set[str] = set()
    for column_encoder in encoder.encoders:
        if isinstance(column_encoder, MissingIndicator):
            incomplete_names.update(column_encoder.names)
    distributions = _infer_normal_distributions(encoder)
    profile = {}
    for name, column_input in encoder.inputs.items():
        if column_input.kind == "sparse":
            continue
        quantiles: tuple[float, ...] = ()
        bounds: tuple[float, ...] = ()
        if name in distributions:
            distribution = distributions[name]
            margin = _MAX_STANDARD_SCORE * distribution.stdev
            quantiles = tuple(distribution.inv_cdf(level) for level in QUANTILE_LEVELS)
            if not has_time_word(name):
                bounds = (distribution.mean - margin, distribution.mean + margin)
        categories = column_input.categories
        profile[name] = ColumnProfile(
            missing_fraction=None if name in incomplete_names else 0.0,
            unseen_fraction=None if len(categories) > MAX_LOW_CARDINALITY else 0.0,
            quantiles=quantiles,
            bounds=bounds,
            category_fractions={category: 1 / len(categories) for category in categories},
            is_period=bool(categories) and is_period_column(name, categories),
        )
    return profile


def _infer_normal_distributions(encoder: ColumnTransformer) -> dict[str, NormalDist]:
    """Return the training mean and standard deviation of each numeric column that `encoder` standardizes."""
    if not encoder.transformers or not isinstance(encoder.transformers[0], BlockScaler):
        return {}
    distributions = {}
    for column_encoder, scaler in zip(encoder.encoders, encoder.transformers[0].scalers, strict=True):
        if not isinstance(column_encoder, NumericImputer) or scaler is None:
            continue
        for name, mean, deviation in zip(column_encoder.names, scaler.means, scaler.scales, strict=True):
            if (mean, deviation) != (0, 1):  # the values of a column that is left unscaled
                distributions[name] = NormalDist(float(mean), float(deviation))
    return distributions
