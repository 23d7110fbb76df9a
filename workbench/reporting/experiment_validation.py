"""Validation of the parts of an experiment that refer to views: its `view.` keys and the tables of its checks.

`workbench.experiments` carries both without interpreting them. Read and change experiments that come from a user
with the functions of this module.
"""

from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

from workbench.core.errors import InputError
from workbench.core.expectations import Check
from workbench.core.options import Option, Value
from workbench.experiments.config import toml_io
from workbench.experiments.config.config import Config
from workbench.experiments.config.expectations import filter_matching_configs
from workbench.experiments.config.experiment import Experiment
from workbench.experiments.config.keys import (
    UnknownKeyError,
    build_unknown_key_error,
    get_key_options,
    get_key_section,
    normalize_key,
    parse_value,
)
from workbench.experiments.results.run import Run
from workbench.reporting.views import get_view_components
from workbench.reporting.views.expectations import find_view_for_table, get_check_stage, is_dataset_check

# By the last pipeline stage that a check depends on: the sections whose keys are not reported as the cause.
_DOWNSTREAM_SECTIONS = {"data": ("features", "model", "tune", "decision"), "features": ("model", "tune", "decision")}


@cache
def get_all_options() -> Mapping[str, Option]:
    """Return the option of every experiment key, including the `view.` keys."""
    options = dict(get_key_options())
    for component in get_view_components():
        for name, option in component.get_options().items():
            options.setdefault(f"view.{name}", option)
    return options


def find_any_option(key: str) -> Option:
    """Return the option of `key`, which may be a `view.` key. Raise InputError if it is unknown."""
    options = get_all_options()
    if key not in options:
        raise build_unknown_key_error(key, options)
    return options[key]


def load_experiment(name: str | Path) -> Experiment:
    """Read and validate a recipe by name, an experiment file, or standard input if `name` is `-`."""
    with _suggest_view_keys():
        return validate_experiment(toml_io.load_toml(name))


def parse_experiment(text: str, base_directory: Path = Path()) -> Experiment:
    """Parse and validate the TOML `text`. Relative paths are resolved against `base_directory`."""
    with _suggest_view_keys():
        return validate_experiment(toml_io.from_toml(text, base_directory))


def validate_experiment(experiment: Experiment) -> Experiment:
    """Return `experiment` with its `view.` values parsed. Raise InputError for an invalid value, key or table."""
    for check in experiment.checks:
        _parse_view_values(check.where)
        if not check.not_run:
            find_view_for_table(check.table)
    for block in experiment.defaults:
        _parse_view_values({**block["where"], **block["values"]})
    cases = {label: _parse_view_values(case) for label, case in experiment.cases.items()}
    return replace(experiment, values=_parse_view_values(experiment.values), cases=cases)


def apply_changes(experiment: Experiment, changes: Mapping[str, object]) -> Experiment:
    """Return `experiment` with the keys in `changes` set, and the checks that depend on them marked as not run."""
    with _suggest_view_keys():
        updated = validate_experiment(experiment.with_changes(changes))
    if not (experiment.checks and changes):
        return updated
    changed_keys = [normalize_key(key) for key in changes if get_key_section(key) != "view"]
    checks = []
    for check in experiment.checks:
        check = _invalidate_for_configs(check, changed_keys, experiment.all_configs, updated.all_configs)
        checks.append(_invalidate_for_view(check, experiment.view_options, updated.view_options))
    return replace(updated, checks=tuple(checks))


def apply_view_changes(run: Run, changes: Mapping[str, object]) -> Run:
    """Return `run` with the `view.` keys in `changes` set, and the checks that depend on them marked as not run."""
    for key in changes:
        if not key.startswith("view."):
            raise InputError("only view. keys can be changed for an existing run", key)
    view_options = {**run.view_options, **apply_changes(Experiment(), changes).view_options}
    checks = tuple(_invalidate_for_view(check, run.view_options, view_options) for check in run.checks)
    return replace(run, view_options=view_options, checks=checks)


@contextmanager
def _suggest_view_keys() -> Iterator[None]:
    """Include the `view.` keys among the suggestions for an unknown key."""
    try:
        yield
    except UnknownKeyError as error:
        raise build_unknown_key_error(str(error.key), get_all_options()) from None


def _parse_view_values(values: Mapping[str, Any]) -> dict[str, Any]:
    return {
        key: parse_value(key, find_any_option(key), value, Path()) if get_key_section(key) == "view" else value
        for key, value in values.items()
    }


def _invalidate_for_configs(
    check: Check, changed_keys: Collection[str], old_configs: Sequence[Config], new_configs: Sequence[Config]
) -> Check:
    """Mark `check` as not run, naming one of `changed_keys`, unless everything that it depends on is unchanged."""
    if check.not_run:
        return check
    old_matches = filter_matching_configs(check, old_configs)
    new_matches = filter_matching_configs(check, new_configs)
    old_dependencies = {_get_dependencies(check, config) for config in old_matches}
    if new_matches and all(_get_dependencies(check, config) in old_dependencies for config in new_matches):
        return check

    differing_keys = [
        key
        for key in changed_keys
        if not _collect_values(key, new_matches or new_configs) <= _collect_values(key, old_matches)
    ]
    if new_matches:
        downstream_sections = _DOWNSTREAM_SECTIONS.get(_get_last_stage(check), ())
        causes = [key for key in differing_keys if get_key_section(key) not in downstream_sections]
    else:
        filter_keys = [key for key in changed_keys if key in check.where]
        causes = [key for key in filter_keys if check.where[key] not in _collect_values(key, new_configs)]
    cause = next(iter([*causes, *differing_keys, *changed_keys]), "a key")
    return replace(check, not_run=f"{cause} changed")


def _invalidate_for_view(check: Check, old_options: Mapping[str, Value], new_options: Mapping[str, Value]) -> Check:
    """Mark `check` as not run if an option of the view that builds its table has changed."""
    if check.not_run or check.table == "metrics":
        return check
    for name, option in find_view_for_table(check.table).get_options().items():
        if old_options.get(name, option.default) != new_options.get(name, option.default):
            return replace(check, not_run=f"view.{name} changed")
    return check


def _get_dependencies(check: Check, config: Config) -> object:
    """Return the hashable components of `config` that determine the value of `check`."""
    stage = _get_last_stage(check)
    data_components = (config.data, config.split, config.seed)
    if stage == "data":
        return data_components
    if stage == "features" and not config.candidates:
        input_requirements = None if is_dataset_check(check) else config.model.input_requirements
        return data_components, config.features, input_requirements
    return config


def _get_last_stage(check: Check) -> str:
    """Return the last pipeline stage whose keys can change the value of `check`."""
    stage = get_check_stage(check)
    return "features" if stage == "dictionary" or check.table == "overview" else stage


def _collect_values(key: str, configs: Sequence[Config]) -> set[Value]:
    return {candidate.values.get(key) for config in configs for candidate in config.all_candidates}
