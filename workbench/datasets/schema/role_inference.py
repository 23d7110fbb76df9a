"""Inference of each column's role from its declared type, its values and its name."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import compress

import numpy as np
import polars as pl

from workbench.core.arrays import Array
from workbench.core.columns import FEATURE_ROLES, DatetimeColumn, Role
from workbench.core.dataset import Labels
from workbench.core.errors import format_truncated_list
from workbench.core.progress import Progress
from workbench.datasets.schema.date_parsing import are_date_numbers, are_date_strings
from workbench.datasets.schema.label_components import find_label_components
from workbench.datasets.schema.name_heuristics import (
    get_subject_noun,
    has_role_hint,
    is_category_name,
    is_code_name,
    is_date_name,
    is_explicit_id_name,
    is_id_name,
    is_measurement_name,
    is_person_name,
    is_session_name,
    is_text_name,
    split_column_name,
)
from workbench.datasets.schema.number_parsing import find_missing_words
from workbench.datasets.schema.number_syntax import are_numeric, mask_missing_markers
from workbench.datasets.schema.quantity_detection import detect_quantities
from workbench.datasets.schema.raw_table import RawTable, map_columns, mask_blank_strings, select_columns

OVERRIDE_REASON = "as chosen"
_SAMPLE_ROWS = 2_000
_FIRST_PASS_ROWS = 16
_SECOND_PASS_ROWS = 200
_MIN_ROWS = 20  # with fewer, unique values or agreement with the label may be chance
_MAX_LOW_CARDINALITY = 20
_MIN_GROUPS = 5
_MIN_EVENTS = 20
_MAX_LABEL_COPY_ERROR = 0.02
_MAX_SUBJECT_ERROR = 0.1
_INTEGER_LIST = r"^\d+(,\s?\d+)+$"


@dataclass(frozen=True)
class InferredRole:
    """A column's role, with the reason that the overview shows."""

    role: Role
    reason: str = ""
    coerce_errors: bool = False  # for a numeric column: whether unreadable values become missing
    is_label_copy: bool = False

    @property
    def is_override(self) -> bool:
        """Whether an option sets the role."""
        return self.reason == OVERRIDE_REASON


MULTIPLE_CHOICE_ROLE = InferredRole(Role.CATEGORY, "lists of answers")


def infer_roles(
    frame: pl.DataFrame, table: RawTable, labels: Labels, progress: Progress, detect_units: bool = True
) -> dict[str, InferredRole]:
    """Return the role of each column of `frame`, which is `table` without its label columns.

    `table` must hold only training rows, since ids may restart in a test file.
    """
    roles = dict.fromkeys(frame.columns, InferredRole(Role.NUMBER))
    measurement_names = set(_find_measurement_columns(frame, table, labels))
    unresolved = select_columns(frame, [name for name in roles if name not in measurement_names])
    results = map_columns(lambda series: _infer_role(series, table, labels, detect_units), unresolved, progress)
    roles.update(zip(unresolved.columns, results, strict=True))
    candidates = [name for name in unresolved.columns if _is_independent_feature(roles[name])]
    for name in find_label_components(select_columns(unresolved, candidates), labels):
        roles[name] = replace(roles[name], is_label_copy=True)
    if not table.sparse_block and not any(map(_is_independent_feature, roles.values())):
        return roles  # copies of the label are retained, since there is no other feature
    label_copy_role = InferredRole(Role.IGNORED, f"a copy of '{labels.name}'")
    return {name: label_copy_role if inferred.is_label_copy else inferred for name, inferred in roles.items()}


def _is_independent_feature(inferred: InferredRole) -> bool:
    return inferred.role in FEATURE_ROLES and not inferred.is_label_copy


def _find_measurement_columns(frame: pl.DataFrame, table: RawTable, labels: Labels) -> list[str]:
    """Return the columns of `frame` whose first rows rule out ids and copies of the label.

    This is a vectorized fast path, since there may be thousands of numeric columns.
    """
    dtypes = table.dtypes
    numeric_names = [name for name in frame.columns if dtypes[name].is_float() or dtypes[name].is_integer()]
    names = [name for name in numeric_names if not has_role_hint(name)]
    numeric_frame = select_columns(frame, names)
    if len(numeric_frame) > _SECOND_PASS_ROWS:  # `head` costs time per column, even if it retains every row
        numeric_frame = numeric_frame.head(_SECOND_PASS_ROWS)
    values = numeric_frame.to_numpy()

    def are_measurements(sample: Array) -> Array:
        sample = np.sort(sample.astype(float), axis=0)
        distinct_counts = 1 + (sample[1:] > sample[:-1]).sum(axis=0)
        has_fractions = (np.floor(sample) < sample).any(axis=0)
        has_duplicates = distinct_counts < np.isfinite(sample).sum(axis=0) - 0.05 * len(frame)  # too many for an id
        return np.asarray((has_fractions | has_duplicates) & (distinct_counts > len(labels.classes)))

    is_measurement = are_measurements(values[:_FIRST_PASS_ROWS])
    is_measurement[~is_measurement] = are_measurements(values[:, ~is_measurement])
    return [name for name in compress(names, is_measurement) if name not in table.declared_roles]


def _infer_role(series: pl.Series, table: RawTable, labels: Labels, detect_units: bool) -> InferredRole:
    """Return the role of `series`, a column of `table`."""
    if series.dtype.is_nested():
        return InferredRole(Role.IGNORED, "lists or records")
    declared_role = table.declared_roles.get(series.name)
    if declared_role in (Role.ID, Role.IGNORED):
        return InferredRole(declared_role, "as declared")
    series = mask_blank_strings(series)
    sample = _sample_non_null(series)
    if sample.is_empty():
        return InferredRole(Role.IGNORED, "empty")
    if declared_role:
        inferred = InferredRole(declared_role, "as declared")
    else:
        inferred = _infer_type(sample, series.name in table.string_columns, detect_units)
    if inferred.role in (Role.DATE, Role.IGNORED):
        return inferred
    if table.frame.width == 2 and not table.sparse_block:  # the only feature must not be dropped as an id
        is_inferred_category = inferred.role == Role.CATEGORY and not declared_role
        if is_inferred_category and sample.n_unique() > max(0.9 * len(sample), _MAX_LOW_CARDINALITY):
            return InferredRole(Role.TEXT, "the only feature, with nearly unique values")
        return inferred
    id_role = _infer_id_role(series, sample, inferred.role, labels)
    return id_role or replace(inferred, is_label_copy=_is_label_copy(series, sample, labels))


def _sample_non_null(series: pl.Series) -> pl.Series:
    values = series.drop_nulls()
    return values.sample(_SAMPLE_ROWS, seed=0) if len(values) > _SAMPLE_ROWS else values


def _infer_type(sample: pl.Series, is_declared_string: bool, detect_units: bool) -> InferredRole:
    """Return whether the non-null `sample` holds dates, numbers, text or categories."""
    if sample.dtype.is_temporal():
        return InferredRole(Role.DATE, "as declared")
    if sample.dtype.is_numeric():
        return _infer_numeric_role(sample)
    sample = sample.cast(pl.String)
    values = mask_missing_markers(sample).drop_nulls()
    quantity_role = _infer_quantity_role(values) if detect_units else None
    if quantity_role:
        return quantity_role
    if are_numeric(values).sum() > len(values) / 2:
        return _infer_numeric_string_role(values, is_declared_string)
    if are_date_strings(values):
        return InferredRole(Role.DATE, "its values are dates")
    if _is_free_text(sample):
        return InferredRole(Role.TEXT, "phrases or sentences")
    return InferredRole(Role.CATEGORY, "a set of names")


def _is_free_text(sample: pl.Series) -> bool:
    """Return whether the strings in `sample` are long, or are short phrases that rarely repeat."""
    mean_word_count = _compute_mean_word_count(sample)
    if mean_word_count >= 6 or is_text_name(sample.name):
        return True
    distinct_count = sample.n_unique()
    if distinct_count <= len(sample) / 2:
        return False
    is_unsegmented = sample.str.count_matches(r"[^\x00-\x7f]").sum() > 8 * len(sample)  # Chinese has no spaces
    return mean_word_count >= 3 or is_unsegmented or (mean_word_count > 1.5 and distinct_count > _MAX_LOW_CARDINALITY)


def _compute_mean_word_count(strings: pl.Series) -> float:
    return float(strings.str.count_matches(r"\S+").to_numpy().mean())


def _is_rare(subset: pl.Series, values: pl.Series) -> bool:
    """Return whether `subset` is small enough among `values` to consist of typing errors."""
    return len(subset) < max(5, 0.05 * len(values))


def _build_coercing_role(missing_words: pl.Series) -> InferredRole:
    """Return the role of a numeric column in which `missing_words` denote missing values."""
    reason = f"with {format_truncated_list(missing_words.unique().sort())} as missing"
    return InferredRole(Role.NUMBER, reason, coerce_errors=True)


def _infer_quantity_role(values: pl.Series) -> InferredRole | None:
    """Return the role of `values` if they are numbers with units, limits, brackets or clock formats; otherwise None."""
    quantities = detect_quantities(values)
    if quantities is None:
        return None
    if _is_rare(quantities.unreadable_values, values):
        return InferredRole(Role.NUMBER)  # parsing reports the few unreadable values with their row
    if quantities.mixed_units:
        return InferredRole(Role.IGNORED, f"numbers in mixed units: {format_truncated_list(quantities.mixed_units)}")
    if find_missing_words(quantities.unreadable_values):
        return _build_coercing_role(quantities.unreadable_values)
    return None


def _infer_numeric_string_role(values: pl.Series, is_declared_string: bool) -> InferredRole:
    """Return the role of the non-missing strings `values`, most of which are numbers."""
    is_numeric = are_numeric(values)
    numbers = values.filter(is_numeric)
    non_numbers = values.filter(~is_numeric)
    are_integers = not numbers.str.contains(r"[.,eE%]").any()
    if are_integers and is_declared_string:
        return InferredRole(Role.CATEGORY, "declared as strings")
    if are_integers and numbers.str.contains(r"^0\d").any():
        return InferredRole(Role.CATEGORY, "codes, with leading zeros")
    has_integer_lists = len(non_numbers) > 0 and non_numbers.str.contains(_INTEGER_LIST).all()
    if has_integer_lists and not numbers.str.contains(".", literal=True).any():
        return MULTIPLE_CHOICE_ROLE
    if are_integers and len(non_numbers) >= 0.1 * len(values) and values.n_unique() <= min(10, len(values) / 3):
        return InferredRole(Role.CATEGORY, "a few levels")  # as in 2, 3, 4, 5more
    if _is_rare(non_numbers, values):
        return _infer_numeric_role(numbers.cast(pl.Float64, strict=False))  # parsing rejects the few words
    if find_missing_words(non_numbers) and non_numbers.n_unique() <= 3 and not is_code_name(values.name):
        return _build_coercing_role(non_numbers)
    return InferredRole(Role.CATEGORY, "codes, some with letters") if are_integers else InferredRole(Role.NUMBER)


def _infer_numeric_role(numbers: pl.Series) -> InferredRole:
    """Return the role of `numbers`, which are dates or codes only if their column name indicates it."""
    if is_date_name(numbers.name) and are_date_numbers(numbers.drop_nulls().to_numpy()):
        return InferredRole(Role.DATE, "numbers, named like a date")
    if is_code_name(numbers.name) and not (numbers % 1 != 0).any() and numbers.n_unique() > 2:
        return InferredRole(Role.CATEGORY, "integers, named like a code")
    return InferredRole(Role.NUMBER)


def are_multiple_choice_lists(series: pl.Series) -> bool:
    """Return whether the strings with commas in `series` are all lists of a few small integers, such as `1,3`."""
    lists = series.filter(series.str.contains(",", literal=True)).head(_SAMPLE_ROWS)
    if lists.is_empty() or lists.str.split(",").explode().n_unique() > _MAX_LOW_CARDINALITY:
        return False
    return lists.str.contains(r"^\d\d?(,\d\d?)+$").all()


def _infer_id_role(series: pl.Series, sample: pl.Series, value_role: Role, labels: Labels) -> InferredRole | None:
    """Return the id role if `series` identifies rows, the group role if it identifies subjects, and otherwise None.

    `value_role` is the role that the type of its values implies.
    """
    name = series.name
    has_id_name = is_id_name(name)
    if not has_id_name and sample.n_unique() < 0.95 * len(sample):
        return None
    values = series.drop_nulls()
    numbers = values.cast(pl.Float64, strict=False).drop_nulls().to_numpy()
    is_numeric = value_role == Role.NUMBER
    if is_numeric and (len(numbers) < len(values) / 2 or not np.isfinite(numbers).all() or (numbers % 1).any()):
        return None
    if value_role == Role.TEXT and not _are_proper_names(sample, has_id_name):
        return None
    distinct_count = values.n_unique()
    if _MIN_GROUPS <= distinct_count < len(values) and _is_subject_id(series, distinct_count, labels):
        return InferredRole(Role.GROUP, f"{distinct_count:,} ids that repeat")
    min_distinct_fraction = 0.95 if is_numeric else 0.9
    if distinct_count < min_distinct_fraction * len(values):
        return None
    has_enough_rows = len(values) >= _MIN_ROWS
    has_explicit_name = is_explicit_id_name(name) or split_column_name(name) in (["row"], ["index"], ["#"])
    if has_id_name and (has_explicit_name or has_enough_rows or not is_numeric):
        return InferredRole(Role.ID, "named like an id, with unique values")
    if has_enough_rows and not is_numeric:
        return InferredRole(Role.ID, "nearly all values are unique")
    if has_enough_rows and _are_serial_numbers(numbers) and not is_measurement_name(name):
        return InferredRole(Role.ID, "it numbers the rows")
    return None


def _are_proper_names(sample: pl.Series, has_id_name: bool) -> bool:
    """Return whether the strings in `sample` are names of people or things rather than free text."""
    capitalized_count = sample.str.contains(r"^(\p{Lu}[\p{L}.'’-]*,?\s*){2,3}$").sum()
    if capitalized_count > 0.9 * len(sample):
        return True
    return has_id_name and _compute_mean_word_count(sample) < 6 and not get_subject_noun(sample.name)


def _is_subject_id(series: pl.Series, distinct_count: int, labels: Labels) -> bool:
    """Return whether the repeated ids in `series` identify subjects, such as patients, rather than categories.

    Where the column name does not decide, they do if the rows of each id share their class.
    """
    name = series.name
    word_count = len(split_column_name(name))
    if get_subject_noun(name):
        return word_count > 1 or distinct_count >= 2 * _MIN_GROUPS
    if not (is_explicit_id_name(name) or is_person_name(name)) or is_category_name(name):
        return False
    if is_explicit_id_name(name) and word_count == 1:
        return True
    return not labels.is_multilabel and _compute_label_lookup_error(series, labels) <= _MAX_SUBJECT_ERROR


def select_group_column(id_columns: Sequence[pl.Series]) -> str:
    """Return the name of the one of `id_columns` to group by.

    Of nested ids, such as a family and its members, the outer is selected, since it keeps both groupings intact.
    """

    def is_nested_in(inner: pl.Series, outer: pl.Series) -> bool:
        return outer.n_unique() < inner.n_unique() == pl.DataFrame([inner, outer]).n_unique()

    outermost = [series for series in id_columns if not any(is_nested_in(series, other) for other in id_columns)]
    # With crossed ids, as when every subject has a session 1, rows are most correlated within a subject.
    return max(outermost, key=lambda series: (not is_session_name(series.name), series.n_unique())).name


def _are_serial_numbers(numbers: Array) -> bool:
    """Return whether the integers `numbers` are unique, and either sorted or too dense to be unique by chance."""
    if len(np.unique(numbers)) < len(numbers):
        return False
    steps = np.diff(numbers)
    value_range = np.ptp(numbers)
    is_counter = ((steps > 0).all() or (steps < 0).all()) and value_range <= 50 * len(numbers)
    return bool(is_counter or len(numbers) ** 2 > 16 * value_range or numbers.min() >= 1e15)


def _is_label_copy(series: pl.Series, sample: pl.Series, labels: Labels) -> bool:
    """Return whether `series` has one value for each class, which determines the class in nearly all rows."""
    if len(series) < _MIN_ROWS or labels.is_multilabel or sample.n_unique() != len(labels.classes):
        return False
    return series.count() > len(series) / 2 and _compute_label_lookup_error(series, labels) <= _MAX_LABEL_COPY_ERROR


def _compute_label_lookup_error(series: pl.Series, labels: Labels) -> float:
    """Return the errors of predicting `labels` from the non-null `series`, relative to the majority class."""
    pairs = pl.DataFrame({"value": series, "class": labels.indicator_matrix.indices[: len(series)]}).drop_nulls()
    correct_count = pairs.group_by("value", "class").len().group_by("value").agg(pl.max("len"))["len"].sum()
    baseline_error_count = len(pairs) - int(np.bincount(pairs["class"]).max())
    return float(len(pairs) - correct_count) / baseline_error_count if baseline_error_count else 1


def has_event_timestamps(column: DatetimeColumn) -> bool:
    """Return whether rows of `column` share a second far more often than by chance, as records of one event do."""
    seconds = column.seconds[~np.isnan(column.seconds)]
    distinct_seconds = np.unique(seconds)
    if not _MIN_EVENTS <= len(distinct_seconds) <= 0.9 * len(seconds):
        return False
    has_second_resolution = len(np.unique(distinct_seconds % 60)) > 10
    return bool(has_second_resolution and np.ptp(distinct_seconds) > 100 * len(seconds))
