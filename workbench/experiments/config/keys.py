"""The experiment keys that the components declare, and the parsing of their values."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import ClassVar

from workbench.core.errors import InputError, format_suggestion
from workbench.core.metric import SCORING_METRIC_NAMES
from workbench.core.options import Component, Option, Value, format_value, option, split_words
from workbench.datasets import get_reader_registry
from workbench.datasets.catalog import catalog
from workbench.experiments.config.decision import DecisionOptions
from workbench.model_selection import get_splitter_registry
from workbench.model_selection.base import parse_size
from workbench.models import get_model_registry
from workbench.models.sklearn_adapter import is_estimator_handle
from workbench.preprocessing import FeatureConfig

ALL_MODELS = "all"
ValueOrGrid = Value | tuple[Value, ...]  # a tuple is a sweep

_RENAMED_KEYS = {"tune.metric": "metric"}  # old names that experiment files may contain


class UnknownKeyError(InputError):
    """An experiment key that no component declares."""


def _parse_tuned_keys(text: str) -> str:
    keys = split_words(text)
    for key in keys:
        find_option(key)
        if get_key_section(key) not in ("model", "features"):
            raise InputError(f"only model. and features. keys can be tuned, not {key}")
    return " ".join(keys)


@dataclass(frozen=True, kw_only=True)
class GeneralOptions(Component):
    """The keys that have no section."""

    name: ClassVar[str] = "general"
    metric: str | None = option(
        None,
        "The scoring metric for leaderboards, tuning and `predict`; by default `auc` for binary tasks, else `f1`.",
        choices=SCORING_METRIC_NAMES,
    )
    seed: int = option(1, "The random seed.", at_least=0, at_most=2**32 - 1, advanced=True)


@dataclass(frozen=True, kw_only=True)
class TuningOptions(Component):
    """The options of hyperparameter tuning."""

    name: ClassVar[str] = "tuning"
    keys: str | None = option(
        None,
        "Swept keys, such as model.C, to tune by nested cross-validation inside the training set.",
        parser=_parse_tuned_keys,
        many=True,
    )
    folds: int = option(5, "The number of inner folds for tuning.", at_least=2, advanced=True)
    holdout: int | str | None = option(
        None,
        "Tune on a validation set of this many training rows, or this percentage, instead of folds.",
        parser=parse_size,
        advanced=True,
    )


def get_components_by_section() -> dict[str, Iterable[type[Component]]]:
    """Return the components that declare the keys of each section, except `view`."""
    return {
        "model": get_model_registry().values(),
        "data": get_reader_registry().values(),
        "split": get_splitter_registry().values(),
        "features": [FeatureConfig],
        "decision": [DecisionOptions],
        "tune": [TuningOptions],
        "": [GeneralOptions],
    }


@cache
def get_key_options() -> Mapping[str, Option]:
    """Return the option of each key, except the `view.` keys.

    A key that several components declare has the same type in all of them, so the first declaration is used.
    """
    model_names = [*get_model_registry(), ALL_MODELS]
    format_option = _build_selector("format", None, "The file format of the source.", get_reader_registry())
    options = {
        "model.name": _build_selector("name", "logistic", "The model; `all` ranks every compatible one.", model_names),
        "split.kind": _build_selector(
            "kind", None, "How rows are split into training and test sets.", get_splitter_registry()
        ),
        "data.format": replace(format_option, advanced=True),
    }
    for section, components in get_components_by_section().items():
        for component in components:
            for name, component_option in component.get_options().items():
                options.setdefault(join_key(section, name), component_option)
    return options


def _build_selector(name: str, default: str | None, help_text: str, choices: Iterable[str]) -> Option:
    """Return an option that selects a component by name."""
    return Option(name=name, value_type=str, default=default, help=help_text, choices=tuple(choices))


def join_key(section: str, name: str) -> str:
    return f"{section}.{name}" if section else name


def get_key_section(key: str) -> str:
    return key.rpartition(".")[0]


def get_option_name(key: str) -> str:
    return key.rpartition(".")[2]


def normalize_key(key: str) -> str:
    """Return the current name of `key`, which an experiment file may have under an old name."""
    return _RENAMED_KEYS.get(key, key)


def build_unknown_key_error(key: str, options: Mapping[str, Option]) -> UnknownKeyError:
    """Return the error for `key`, with a suggestion from the keys of `options`."""
    name = get_option_name(key).lower()
    section = get_key_section(key)
    same_name_keys = [valid_key for valid_key in options if get_option_name(valid_key).lower() == name]
    same_section_keys = [valid_key for valid_key in options if "." in key and get_key_section(valid_key) == section]
    if same_name_keys:
        return UnknownKeyError(f"unknown key; did you mean {same_name_keys[0]}?", key)
    return UnknownKeyError(f"unknown key; {format_suggestion(key, same_section_keys or options)}", key)


def find_option(key: str) -> Option:
    """Return the option of `key`. Raise UnknownKeyError if no component declares it."""
    if key not in get_key_options():
        raise build_unknown_key_error(key, get_key_options())
    return get_key_options()[key]


def parse_value_or_grid(key: str, raw_value: object, base_directory: Path) -> ValueOrGrid:
    """Parse `raw_value` for `key`. A list becomes a sweep, without duplicates."""
    if get_key_section(key) == "view":  # opaque here; `workbench.reporting` parses these values
        if isinstance(raw_value, list | tuple):
            raise InputError("cannot be swept; a view option takes a single value", key)
        return raw_value if isinstance(raw_value, Value) else format_value(raw_value)
    key_option = find_option(key)
    if not isinstance(raw_value, list | tuple):
        return parse_value(key, key_option, raw_value, base_directory)
    if not raw_value or any(isinstance(item, list | tuple | dict) for item in raw_value):
        raise InputError("cannot be swept over an empty or nested list", key)
    return tuple(dict.fromkeys(parse_value(key, key_option, item, base_directory) for item in raw_value))


def parse_value(key: str, key_option: Option, raw_value: object, base_directory: Path) -> Value:
    """Parse one `raw_value` for `key`, returning None if it is blank.

    An existing path is resolved against `base_directory`, so that the experiment runs from any directory.
    """
    if not format_value(raw_value).strip():
        return None
    if key == "model.name" and is_estimator_handle(str(raw_value)):
        return str(raw_value)
    try:
        value = key_option.parse(raw_value)
    except InputError as error:
        raise InputError(error.message, key) from None
    if key_option.is_path and value not in (*catalog(), "english", "none"):
        path = base_directory / Path(str(value)).expanduser()
        if path.exists():
            return str(path.resolve())
    return value
