"""Conversion of the API's arguments to an Experiment, whose values are only strings and numbers.

In-memory data and scikit-learn estimators are registered, and the experiment refers to them by id.
"""

import os
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from types import NoneType
from typing import Any, TypeIs

import numpy as np
import polars as pl

from workbench.api.argument_checks import to_dict
from workbench.core.errors import InputError, format_truncated_list
from workbench.core.options import join_names
from workbench.datasets.catalog import catalog
from workbench.datasets.frame_registry import RegisteredFrame, get_registered_frame, is_frame_source
from workbench.datasets.in_memory import (
    add_label_column,
    add_row_values,
    build_raw_table,
    copy_user_data,
    get_column_names,
    get_row_count,
    register_table,
)
from workbench.datasets.in_memory.alignment import check_alignment
from workbench.datasets.in_memory.conversion import format_column_name, get_distinct_values
from workbench.experiments.config.experiment import Experiment, as_tuple
from workbench.experiments.config.keys import ALL_MODELS, normalize_key
from workbench.experiments.config.sweep_syntax import parse_sweep
from workbench.models import get_model_registry
from workbench.models.sklearn_adapter import SklearnEstimator, get_estimator_name, register_estimator
from workbench.reporting.experiment_validation import apply_changes, find_any_option

type Sweeps = Mapping[str, Iterable[object] | str]

_ROW_VALUE_KEYS = ("data.weight", "split.group")  # with in-memory data, these also take one value for each row
_OPTION_VALUE_TYPES = (NoneType, str, int, float, os.PathLike, np.generic, list, tuple)


def configure_experiment(
    base_experiment: Experiment,
    data: object,
    label: object,
    model: object,
    overrides: Mapping[str, object] | None,
    sweeps: Sweeps | None,
) -> Experiment:
    """Return `base_experiment` with `data`, `label`, `model`, `overrides` and `sweeps` applied, in that order."""
    shorthand_values = {"data.source": data, "data.label": label, "model.name": model}
    changes = {key: value for key, value in shorthand_values.items() if not _is_blank(value)}
    changes |= to_dict("set", overrides)
    retained_objects: list[object] = [*base_experiment.retained_objects, *_register_frames(changes, base_experiment)]
    changes = {key: _normalize_value(key, value) for key, value in changes.items()}
    for key, values in to_dict("sweep", sweeps).items():
        changes[key] = _to_sweep_values(key, values)
    if not _is_blank(changes.get("model.name")):
        model_names, estimators = _register_models(changes["model.name"])
        changes["model.name"] = model_names if len(model_names) > 1 else model_names[0]
        retained_objects += estimators
    for key, value in changes.items():
        _check_value_type(key, value)
    return replace(apply_changes(base_experiment, changes), retained_objects=tuple(retained_objects))


def is_file_name(value: object) -> TypeIs[str | os.PathLike[str]]:
    """Return whether `value` is a string or a path, rather than in-memory data."""
    return isinstance(value, str | os.PathLike)


def _is_blank(value: object) -> bool:
    """Return whether `value` is None or the empty string."""
    return value is None or (isinstance(value, str) and not value)


def _normalize_value(key: str, value: object) -> object:
    """Convert a range or a 1-D array `value` to a list. Join a list into one string if `key` takes several names."""
    is_vector = getattr(value, "ndim", 0) == 1
    if isinstance(value, range) or (is_vector and isinstance(value, Iterable)):
        value = list(value)
    if isinstance(value, list | tuple) and find_any_option(normalize_key(key)).many:
        return join_names(map(format_column_name, value))
    return value


def _to_sweep_values(key: str, values: Iterable[object] | str) -> Sequence[object]:
    """Return the values to sweep for `key`. A string has the syntax of `--sweep`."""
    if isinstance(values, str):
        return parse_sweep(key, values)
    try:
        return list(values)
    except TypeError:
        raise InputError(f"`sweep` must be a dict from keys to lists of values; got {values!r}", key) from None


def _check_value_type(key: str, value: object) -> None:
    """Raise InputError for `key` unless `value`, or each of its elements, has a type that an option can parse."""
    items = value if isinstance(value, list | tuple) else [value]
    for item in items:
        if not isinstance(item, _OPTION_VALUE_TYPES):
            find_any_option(normalize_key(key))  # an unknown key is reported first
            raise InputError(f"cannot be a {type(item).__name__}", key)


def _is_in_memory_data(value: object) -> bool:
    """Return whether `value` is data, rather than None, a source name or a list of existing sources to sweep."""
    if isinstance(value, list | tuple) and value:
        return not all(_is_existing_source(item) for item in value)
    return value is not None and not is_file_name(value)


def _is_existing_source(value: object) -> bool:
    """Return whether `value` is a catalog name or an existing path."""
    return is_file_name(value) and (value in catalog() or os.path.exists(value))  # noqa: PTH110


def _register_frames(changes: dict[str, Any], base_experiment: Experiment) -> list[RegisteredFrame]:
    """Register any in-memory `data.source` and `data.test`, replace them in `changes` by ids, and return the frames."""
    frames = []
    if _is_in_memory_data(changes.get("data.source")):
        frames.append(_register_training_data(changes))
    elif not isinstance(changes.get("data.label"), str | int | list | tuple | None):
        raise InputError("the labels of a file must be in a column; pass that column's name", "data.label")
    if _is_in_memory_data(changes.get("data.test")):
        values = {**base_experiment.values, **changes}
        training_source = str(as_tuple(values.get("data.source"))[0])
        test_frame = _register_test_data(changes["data.test"], training_source, values.get("data.label"))
        changes["data.test"] = test_frame.source
        frames.append(test_frame)
    return frames


def _register_training_data(changes: dict[str, Any]) -> RegisteredFrame:
    """Register the in-memory `data.source` of `changes`, and replace it there by its id.

    Labels, weights and groups that are passed as arrays become columns, and `changes` gets their column names.
    """
    data = changes["data.source"]
    label = changes.get("data.label")
    user_data = _copy_data("data.source", data)
    column_names = get_column_names(user_data)
    if label is None and not column_names:
        raise InputError("an array or a list needs its labels, one for each row, as `label=`", "data.label")
    raw_table = build_raw_table(user_data)
    row_count = get_row_count(user_data)

    label_values: tuple[Any, ...] = ()
    if isinstance(label, tuple) and format_column_name(label) in column_names:  # a key of a pandas MultiIndex
        changes["data.label"] = format_column_name(label)
    elif label is not None and not _is_column_reference(label, column_names or raw_table.frame.columns, row_count):
        check_alignment(data, label, "the labels", "data.label")
        raw_table, label_column = add_label_column(raw_table, row_count, label)
        changes["data.label"] = label_column
        if raw_table.frame[label_column].dtype != pl.List:
            label_values = get_distinct_values(label)
    for key in _ROW_VALUE_KEYS:
        if _is_row_values(changes.get(key), raw_table.frame.columns):
            check_alignment(data, changes[key], "the values", key)
            raw_table, changes[key] = add_row_values(raw_table, row_count, changes[key], key)

    frame = register_table(raw_table, user_data, label_values)
    changes["data.source"] = frame.source
    return frame


def _register_test_data(test_data: Any, training_source: str, label_column: object) -> RegisteredFrame:
    """Register `test_data`, which is a frame that has `label_column`, or a pair of rows and labels."""
    is_pair = isinstance(test_data, tuple) and len(test_data) == 2
    rows, labels = test_data if is_pair else (test_data, None)
    user_data = _copy_data("data.test", rows)
    if labels is None and not get_column_names(user_data):
        raise InputError("an array or a list needs its labels, so pass a pair: (rows, labels)", "data.test")
    raw_table = build_raw_table(user_data)
    if is_frame_source(training_source) and not get_column_names(user_data):
        _check_column_count(user_data, get_registered_frame(training_source).user_data)
    if labels is not None:
        if not isinstance(label_column, str):
            raise InputError("separate test labels need a label column; pass its name as `label=`", "data.test")
        check_alignment(rows, labels, "the labels", "data.test")
        raw_table, _ = add_label_column(raw_table, get_row_count(user_data), labels, label_column)
    return register_table(raw_table, user_data)


def _check_column_count(test_data: Any, training_data: Any) -> None:
    """Raise InputError if `training_data` has no column names, and `test_data` has a different number of columns."""
    if get_column_names(training_data):
        return
    text_list_shape = (0, 1)
    test_count = getattr(test_data, "shape", text_list_shape)[1]
    training_count = getattr(training_data, "shape", text_list_shape)[1]
    if test_count != training_count:
        raise InputError(f"has {test_count:,} columns, but the training data has {training_count:,}", "data.test")


def _copy_data(key: str, data: object) -> Any:
    """Return a copy of the in-memory `data`. Attribute any InputError to the option `key`."""
    try:
        return copy_user_data(data)
    except InputError as error:
        raise InputError(error.message, key) from None


def _is_column_reference(label: Any, column_names: list[str], row_count: int) -> bool:
    """Return whether `label` names one or more of `column_names`, rather than containing `row_count` labels."""
    if isinstance(label, str) or not hasattr(label, "__len__"):
        return True
    if not isinstance(label, list | tuple) or len(label) == row_count:
        return False
    return set(map(format_column_name, label)) <= set(column_names)


def _is_row_values(value: Any, column_names: list[str]) -> bool:
    """Return whether `value` is an array or a series of one value for each row, rather than a sweep over columns."""
    if getattr(value, "ndim", 0) != 1 and not isinstance(value, pl.Series):
        return False
    return not all(isinstance(item, str) and item in (*column_names, "none") for item in value)


def _register_models(models: Any) -> tuple[list[str], list[SklearnEstimator]]:
    """Return the `model.name` value for each of `models`, and the scikit-learn estimators that were registered.

    `models` is a model name or an estimator, a list of those, or a dict of them keyed by display name.
    """
    model_names = []
    estimators = []
    used_names = {*get_model_registry(), ALL_MODELS}
    for display_name, model in _get_named_models(models):
        if isinstance(model, str):
            model_names.append(model)
            continue
        unique_name = _make_unique_name(display_name or get_estimator_name(model), used_names)
        used_names.add(unique_name)
        estimator = register_estimator(model, unique_name)
        estimators.append(estimator)
        model_names.append(estimator.handle)
    if not model_names:
        raise InputError(f"the list is empty; choose from {format_truncated_list(get_model_registry())}", "model.name")
    return model_names, estimators


def _get_named_models(models: Any) -> list[tuple[str, Any]]:
    """Return `(display_name, model)` for each of `models`. The name is empty unless `models` is a dict."""
    if isinstance(models, Mapping):
        return [("" if key is None else " ".join(str(key).split()), model) for key, model in models.items()]
    if isinstance(models, list | tuple):
        return [("", model) for model in models]
    return [("", models)]


def _make_unique_name(name: str, used_names: Collection[str]) -> str:
    """Return `name`, with the lowest numeric suffix that is needed to make it differ from `used_names`."""
    unique_name = name
    suffix = 2
    while unique_name in used_names:
        unique_name = f"{name} {suffix}"
        suffix += 1
    return unique_name
