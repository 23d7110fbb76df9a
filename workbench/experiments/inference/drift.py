"""Data drift detection: the distance and the status of each column of new rows, and of their predictions."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from workbench.core.arrays import Array
from workbench.core.columns import CategoricalColumn, Column, NumericBlock, TextColumn
from workbench.core.errors import format_truncated_list
from workbench.core.pipeline import Pipeline
from workbench.core.progress import Progress
from workbench.datasets.in_memory.passthrough import RowIndexEncoder
from workbench.experiments.inference.drift_distance import Histograms, build_category_histograms, build_histograms
from workbench.experiments.inference.drift_faults import find_scale_factor, find_swapped_columns
from workbench.experiments.inference.drift_impact import compute_impacts
from workbench.experiments.inference.model_outputs import compute_class_fractions
from workbench.experiments.inference.profile import (
    ColumnProfile,
    Profile,
    compute_missing_mask,
    get_numeric_values,
    infer_profile,
    iter_dense_columns,
)
from workbench.experiments.inference.row_sample import RowSample, copy_rows
from workbench.preprocessing.column_transformer import ColumnTransformer
from workbench.preprocessing.embedding import EmbeddingEncoder
from workbench.preprocessing.tfidf import TfidfEncoder

type DriftStatus = Literal["ok", "shifted", "broken"]

PREDICTIONS_NAME = "(predictions)"
_MIN_ROWS = 20
_MIN_SHIFT_DISTANCE = 0.1
_MIN_PREDICTION_DISTANCE = 0.05
_MIN_OUT_OF_RANGE_FRACTION = 0.5
_MIN_BROKEN_FRACTION = 0.9
_MAX_TRAINING_FRACTION = 0.8  # a column with more unusable values in training cannot be broken
_MIN_STANDARD_SCORE = 3
_MIN_IMPORTANCE = 0.05
_MIN_IMPACT = 0.15
_MAX_IMPACT_ROWS = 200
_MAX_IMPACT_COLUMNS = 50
_MAX_NOTES = 10


@dataclass(frozen=True)
class ColumnDrift:
    """The comparison of one column of new rows, or of their predictions, with the training profile."""

    column: str
    distance: float  # from 0 to 1
    status: DriftStatus
    profile: ColumnProfile
    histograms: Histograms | None  # None if either the new rows or `profile` have no distribution
    missing_fraction: float = 0.0  # in the new rows
    fault: str = ""  # a sentence; a fault with a negligible effect on the scores has the status `shifted`

    @property
    def importance(self) -> float | None:
        """The column's fraction of the model's permutation importance, or None if it is unknown."""
        return self.profile.importance


@dataclass(frozen=True)
class DriftReport:
    """The drift of a set of new rows."""

    broken_columns: Mapping[str, str]  # a sentence that describes the fault, by column name
    notes: Sequence[str]
    columns: Sequence[ColumnDrift] = ()  # by descending importance
    predictions: ColumnDrift | None = None

    @property
    def messages(self) -> list[str]:
        """The faults of the broken columns, followed by the notes."""
        return [*self.broken_columns.values(), *self.notes]

    @property
    def entries(self) -> list[ColumnDrift]:
        """The input columns, followed by the predictions if they were compared."""
        return [*self.columns, *filter(None, [self.predictions])]

    def to_records(self) -> list[dict[str, str | float]]:
        """Return the `column`, `distance` and `status` of each of `entries`."""
        return [{"column": entry.column, "distance": entry.distance, "status": entry.status} for entry in self.entries]


@dataclass
class _ValueCounts:
    """The number of rows of one column with each kind of unusable value."""

    missing: int = 0  # empty or unreadable
    unseen: int = 0
    new_period: int = 0  # unseen, but only because time has advanced
    out_of_range: int = 0

    @property
    def total(self) -> int:
        """The number of unusable values. A new period does not count."""
        return self.missing + self.unseen + self.out_of_range


class DriftMonitor:
    """A monitor that compares batches of new rows with the training profile of a pipeline."""

    def __init__(self, pipeline: Pipeline, profile: Profile | None, score_profile: ColumnProfile | None = None) -> None:
        """Monitor the inputs of `pipeline`, and its predictions if there is a `score_profile`.

        If `profile` is None, infer it from the fitted encoder.
        """
        self._pipeline = pipeline
        self._inputs = pipeline.encoder.inputs
        self._profile = infer_profile(pipeline.encoder) if profile is None else profile
        self._tfidf_encoders = _get_tfidf_encoders(pipeline)
        self._counts: defaultdict[str, _ValueCounts] = defaultdict(_ValueCounts)
        self._row_count = 0
        self._score_profile = score_profile
        self._sample = RowSample(len(self._profile))

    def add_batch(self, columns: Sequence[Column], row_count: int, scores: Array | None = None) -> None:
        """Record the parsed input `columns` and the `scores` of a batch of `row_count` rows."""
        self._row_count += row_count
        for column in iter_dense_columns(columns):
            if column.names[0] in self._profile:
                self._count_values(column)
        self._sample.add_batch(columns, row_count, scores)

    def build_report(self, unreadable_counts: Mapping[str, int], progress: Progress) -> DriftReport:
        """Return the report for all batches. `unreadable_counts` is the number of unparsable values by column."""
        unreadable_counts = Counter(unreadable_counts)
        columns = {column.names[0]: column for column in iter_dense_columns(self._sample.columns)}
        histograms = {
            name: pair for name in self._counts if (pair := build_histograms(columns[name], self._profile[name]))
        }
        faults = self._find_faults(columns, histograms, unreadable_counts)
        broken_names = self._select_important_columns(list(faults), progress)
        column_drifts = [
            self._compare_column(name, histograms.get(name), faults.get(name, ""), name in broken_names)
            for name in self._counts
        ]
        column_drifts.sort(key=lambda drift: (drift.importance or 0, drift.distance), reverse=True)
        prediction_drift = self._compare_predictions()

        notes = [
            f"{fault} Its effect on the model's scores is negligible."
            for name, fault in faults.items()
            if name not in broken_names
        ]
        notes += _describe_shifts(column_drifts, prediction_drift)
        count_notes = []
        for name in self._counts:
            if name not in faults:
                count_notes += self._describe_counts(name, unreadable_counts[name])
        notes += count_notes[:_MAX_NOTES]
        if len(count_notes) > _MAX_NOTES:
            notes.append(f"Further notes on empty, unseen or out-of-range values: {len(count_notes) - _MAX_NOTES:,}.")
        return DriftReport({name: faults[name] for name in broken_names}, notes, column_drifts, prediction_drift)

    def _find_faults(
        self, columns: Mapping[str, Column], histograms: Mapping[str, Histograms], unreadable_counts: Mapping[str, int]
    ) -> dict[str, str]:
        """Return a sentence on each faulty column, by name. `columns` and `histograms` are those of the sample."""
        if self._row_count < _MIN_ROWS:
            return {}
        counterparts = find_swapped_columns(columns, histograms, self._profile)
        faults = {}
        for name in self._counts:
            if name in counterparts:
                faults[name] = f"Column '{name}' seems to be swapped with '{counterparts[name]}'."
            elif self._is_unusable(name, unreadable_counts[name]):
                faults[name] = self._describe_fault(name, unreadable_counts[name])
            elif factor := find_scale_factor(columns[name], self._profile[name]):
                faults[name] = f"Column '{name}' seems to have another unit: about {factor:.4g} times training's."
        return faults

    def _compare_column(self, name: str, histograms: Histograms | None, fault: str, is_broken: bool) -> ColumnDrift:
        """Return the distance and the status of the column `name`."""
        profile = self._profile[name]
        counts = self._counts[name]
        # Each pair is a count of new rows and the corresponding fraction in training, which may be unknown.
        rates = [
            (counts.missing, profile.missing_fraction),
            (counts.unseen, profile.unseen_fraction),
            (counts.out_of_range, 0.0),
        ]
        if profile.missing_fraction is not None:
            rates.append((self._row_count - counts.missing, 1 - profile.missing_fraction))
        distance = 0.0
        is_shifted = False
        for count, training_fraction in rates:
            if training_fraction is None:
                continue
            excess = count / self._row_count - training_fraction
            distance = max(distance, excess)
            is_shifted |= excess >= _MIN_SHIFT_DISTANCE and _exceeds_fraction(count, self._row_count, training_fraction)
        if histograms:
            distance = max(distance, histograms.distance)
            is_shifted |= not profile.is_period and _is_shifted(histograms, _MIN_SHIFT_DISTANCE)
        status: DriftStatus = "shifted" if fault or (is_shifted and self._row_count >= _MIN_ROWS) else "ok"
        if is_broken:
            status = "broken"
        return ColumnDrift(
            name, min(distance, 1.0), status, profile, histograms, counts.missing / self._row_count, fault
        )

    def _compare_predictions(self) -> ColumnDrift | None:
        """Return the distance and the status of the predictions, or None if they have no profile or no scores."""
        if self._score_profile is None or self._sample.scores is None:
            return None
        fractions = compute_class_fractions(self._pipeline, self._sample.scores)
        histograms = build_category_histograms(fractions, len(self._sample), self._score_profile)
        is_shifted = self._row_count >= _MIN_ROWS and _is_shifted(histograms, _MIN_PREDICTION_DISTANCE)
        status: DriftStatus = "shifted" if is_shifted else "ok"
        return ColumnDrift(PREDICTIONS_NAME, histograms.distance, status, self._score_profile, histograms)

    def _count_values(self, column: Column) -> None:
        """Add the missing, unseen and out-of-range values of the single column `column` to its counts."""
        name = column.names[0]
        counts = self._counts[name]
        profile = self._profile[name]
        missing_mask = compute_missing_mask(column)
        counts.missing += int(missing_mask.sum())
        if isinstance(column, NumericBlock) and profile.bounds:
            values = get_numeric_values(column)
            counts.out_of_range += int(((values < profile.bounds[0]) | (values > profile.bounds[1])).sum())
        elif isinstance(column, TextColumn) and name in self._tfidf_encoders:
            counts.unseen += int((~self._tfidf_encoders[name].has_known_values(column) & ~missing_mask).sum())
        elif isinstance(column, CategoricalColumn):
            known_categories = set(self._inputs[name].categories)
            period_formats = {
                _get_format_pattern(category) for category in profile.category_fractions if profile.is_period
            }
            category_counts = np.bincount(column.codes[~missing_mask], minlength=len(column.categories))
            for category, count in zip(column.categories, category_counts.tolist(), strict=True):
                if category in known_categories:
                    continue
                if period_formats and _get_format_pattern(category) in period_formats:
                    counts.new_period += count
                else:
                    counts.unseen += count

    def _is_unusable(self, name: str, unreadable_count: int) -> bool:
        """Return whether the column `name` is mostly out of range, or nearly all unusable, unlike in training."""
        counts = self._counts[name]
        if counts.out_of_range > _MIN_OUT_OF_RANGE_FRACTION * self._row_count:
            return True
        profile = self._profile[name]
        unusable_count = counts.total
        if profile.missing_fraction is None:
            unusable_count -= counts.missing - unreadable_count
        if profile.unseen_fraction is None:
            unusable_count -= counts.unseen
        if unusable_count < _MIN_BROKEN_FRACTION * self._row_count:
            return False
        training_fraction = (profile.missing_fraction or 0) + (profile.unseen_fraction or 0)
        if training_fraction > _MAX_TRAINING_FRACTION:
            return False
        return _exceeds_fraction(unusable_count, self._row_count, training_fraction)

    def _select_important_columns(self, names: Sequence[str], progress: Progress) -> list[str]:
        """Return those of `names` that are important, or whose fault changes the scores or cannot be measured."""
        measurable = {
            name: self._profile[name]
            for name in names
            if self._inputs[name].kind != "text" and _can_sample(self._profile[name])
        }
        # With a RowIndexEncoder the estimator gets the user's frame, so changes to `_sample` have no effect.
        is_unparsed = isinstance(self._pipeline.encoder, RowIndexEncoder)
        if is_unparsed or not measurable or len(measurable) > _MAX_IMPACT_COLUMNS:
            return list(names)
        row_count = min(len(self._sample), _MAX_IMPACT_ROWS)
        columns = copy_rows(self._sample.columns, np.arange(row_count))
        impacts, joint_impact = compute_impacts(self._pipeline, columns, row_count, measurable, progress)
        important_names = [
            name
            for name in names
            if name not in impacts
            or impacts[name] >= _MIN_IMPACT
            or (self._profile[name].importance or 0) >= _MIN_IMPORTANCE
        ]
        if not important_names and joint_impact >= 2 * _MIN_IMPACT:
            return list(names)
        return important_names

    def _describe_fault(self, name: str, unreadable_count: int) -> str:
        """Return a sentence that states why the column `name` is unusable, and in how many rows."""
        counts = self._counts[name]
        kind_counts = {
            "empty": counts.missing - unreadable_count,
            "unreadable": unreadable_count,
            "unseen in training": counts.unseen,
            "far outside its training range": counts.out_of_range,
        }
        kinds = " or ".join(kind for kind, count in kind_counts.items() if count > 0)
        return f"Column '{name}' is {kinds} in {counts.total:,} of {self._row_count:,} rows."

    def _describe_counts(self, name: str, unreadable_count: int) -> list[str]:
        """Return a note for each kind of unusable value in the column `name`, which is not broken."""
        counts = self._counts[name]
        notes = []
        empty_count = counts.missing - unreadable_count
        if _exceeds_fraction(empty_count, self._row_count, self._profile[name].missing_fraction or 0):
            notes.append(f"Rows with an empty '{name}', taken as missing: {empty_count:,}.")
        unseen_count = counts.unseen + counts.new_period
        if unseen_count and name not in self._tfidf_encoders:  # such documents are marked `unfamiliar`
            notes.append(f"Rows with a '{name}' unseen in training, taken as missing: {unseen_count:,}.")
        if counts.out_of_range:
            notes.append(f"Rows with a '{name}' far outside its training range: {counts.out_of_range:,}.")
        return notes


def _is_shifted(histograms: Histograms, min_distance: float) -> bool:
    """Return whether the distance between `histograms` is statistically significant and exceeds `min_distance`."""
    return histograms.distance > max(min_distance, histograms.critical_distance)


def _describe_shifts(column_drifts: Sequence[ColumnDrift], prediction_drift: ColumnDrift | None) -> list[str]:
    """Return a note on the shifted columns that have no fault, and one on the predictions if they have shifted."""
    notes = []
    shifts = [
        f"'{drift.column}' ({drift.distance:.2f})"
        for drift in column_drifts
        if drift.status == "shifted" and not drift.fault
    ]
    if shifts:
        notes.append(f"Shifted from training, most important first, with distances: {format_truncated_list(shifts)}.")
    if prediction_drift and prediction_drift.status == "shifted":
        notes.append(f"The predictions have shifted from training's, by a distance of {prediction_drift.distance:.2f}.")
    return notes


def _exceeds_fraction(count: int, row_count: int, fraction: float) -> bool:
    """Return whether `count` of `row_count` rows is significantly more than the binomial rate `fraction` gives."""
    expected_count = row_count * fraction
    return count > expected_count + _MIN_STANDARD_SCORE * math.sqrt(expected_count * (1 - fraction))


def _can_sample(profile: ColumnProfile) -> bool:
    """Return whether `profile` has a distribution from which values can be drawn."""
    return bool(profile.quantiles or profile.category_fractions)


def _get_format_pattern(category: str) -> str:
    """Return `category` with each run of letters as `a` and each run of digits as `0`."""
    return re.sub(r"\d+", "0", re.sub(r"[^\W\d]+", "a", category))


def _get_tfidf_encoders(pipeline: Pipeline) -> dict[str, TfidfEncoder]:
    """Return the TF-IDF encoder of each text column of `pipeline`; or none if it uses sentence embeddings."""
    encoder = pipeline.encoder
    if not isinstance(encoder, ColumnTransformer):
        return {}
    # A sentence embedding does not depend on the training vocabulary.
    if any(isinstance(column_encoder, EmbeddingEncoder) for column_encoder in encoder.encoders):
        return {}
    tfidf_encoders: dict[str, TfidfEncoder] = {}
    for column_encoder in encoder.encoders:
        if isinstance(column_encoder, TfidfEncoder):
            tfidf_encoders.setdefault(column_encoder.column, column_encoder)
    return tfidf_encoders
