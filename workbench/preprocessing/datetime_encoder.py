"""Calendar features of datetime columns."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np
import polars as pl

from workbench.core.arrays import Matrix
from workbench.core.columns import SECONDS_PER_DAY, CategoricalColumn, Column, DatetimeColumn, NumericBlock
from workbench.core.estimator import FeatureKind, FeatureList
from workbench.core.parsers import DateParser
from workbench.core.pipeline import InputSpec
from workbench.preprocessing.base import ColumnEncoder, FeatureStep, FitContext
from workbench.preprocessing.categorical_encoder import CategoricalEncoder
from workbench.preprocessing.imputation import NumericImputer

_WEEKDAYS = ("Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun")
# For the weekday, month and hour. Over a shorter span, a component would mostly encode when a row was collected.
_MIN_SPAN_DAYS = (20, 330, 2)
_MIN_DISTINCT_YEARS = 6  # as in dates of birth


@dataclass(frozen=True, kw_only=True)
class DatetimeEncoding(FeatureStep):
    """Encoding of datetimes as their weekday, month, hour and year."""

    name: ClassVar[str] = "calendar"
    order: ClassVar[int] = 25

    def fit_encoder(self, column: Column, context: FitContext) -> DatetimeEncoder | None:
        if not isinstance(column, DatetimeColumn):
            return None
        timestamps = column.seconds[~np.isnan(column.seconds)]
        span_days = np.ptp(timestamps) / SECONDS_PER_DAY if len(timestamps) else 0
        component_encoders = []
        for component, min_span_days in zip(_extract_components(column), _MIN_SPAN_DAYS, strict=True):
            if span_days >= min_span_days:
                encoder = CategoricalEncoder.fit(component, context.requirements)
                if len(encoder.categories) > 1:
                    component_encoders.append(encoder)
        years = _extract_years(column)
        year_encoder = NumericImputer.fit(years) if len(np.unique(years.values)) >= _MIN_DISTINCT_YEARS else None
        return DatetimeEncoder(column.name, column.parser, tuple(component_encoders), year_encoder)


@dataclass(frozen=True, eq=False)
class DatetimeEncoder(ColumnEncoder, tag="calendar-encoder"):
    """An encoder of a datetime's periodic components as categories, and of its year as a number."""

    column: str
    parser: DateParser
    component_encoders: tuple[CategoricalEncoder, ...]
    year_encoder: NumericImputer | None

    @property
    def features(self) -> FeatureList:
        blocks = [FeatureList.from_names((), FeatureKind.ONE_HOT)]  # in case there are no encoders
        blocks += [encoder.features for encoder in self.component_encoders]
        if self.year_encoder:
            blocks.append(self.year_encoder.features)
        return FeatureList.concatenate(blocks)

    @property
    def inputs(self) -> dict[str, InputSpec]:
        return {self.column: InputSpec("date", date_parser=self.parser)}

    def parse_input(self, frame: pl.DataFrame, sparse_block: NumericBlock | None = None) -> DatetimeColumn:
        return DatetimeColumn.from_series(self.column, frame[self.column])

    def transform(self, column: DatetimeColumn) -> Matrix:
        component_by_name = {component.name: component for component in _extract_components(column)}
        blocks: list[Matrix] = [np.empty((len(column.seconds), 0))]
        blocks += [encoder.transform(component_by_name[encoder.column]) for encoder in self.component_encoders]
        if self.year_encoder:
            blocks.append(self.year_encoder.transform(_extract_years(column)))
        return np.hstack(blocks)


def _extract_components(column: DatetimeColumn) -> list[CategoricalColumn]:
    """Return the weekday, month and hour of `column`."""
    timestamps = column.to_datetime_series().dt
    components = {
        "weekday": (_WEEKDAYS, timestamps.weekday() - 1),
        "month": (tuple(map(str, range(1, 13))), timestamps.month() - 1),
        "hour": (tuple(map(str, range(24))), timestamps.hour()),
    }
    return [
        CategoricalColumn(f"{column.name} {name}", categories, codes.fill_null(-1).to_numpy())
        for name, (categories, codes) in components.items()
    ]


def _extract_years(column: DatetimeColumn) -> NumericBlock:
    years = column.to_datetime_series().dt.year().cast(pl.Float64).to_numpy()
    return NumericBlock((f"{column.name} year",), years[:, None])
