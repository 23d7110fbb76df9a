"""An experiment: a grid of key values, and its expansion into configs."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import product
from pathlib import Path

from workbench.core.display_names import CASE_KEY, describe_values, format_repr
from workbench.core.errors import InputError, format_truncated_list
from workbench.core.expectations import Check
from workbench.core.options import Value, format_value
from workbench.core.system.limits import FIT_LIMIT
from workbench.experiments.config.config import Config, Defaults, get_implied_split_kind
from workbench.experiments.config.decision import find_replaced_keys
from workbench.experiments.config.keys import (
    ALL_MODELS,
    ValueOrGrid,
    get_components_by_section,
    get_key_options,
    get_key_section,
    join_key,
    normalize_key,
    parse_value_or_grid,
)
from workbench.model_selection import get_splitter_registry
from workbench.models import get_model_registry
from workbench.models.sklearn_adapter import is_estimator_handle

# The keys that determine which other keys of their section exist.
_SELECTOR_KEYS = ("model.name", "split.kind", "data.source", "data.format")
_SWEEP_ORDER = ("data.source", "data", CASE_KEY, "features", "model.name", "", "model", "decision", "split")


@dataclass(frozen=True, kw_only=True)
class Experiment:
    """Keys and their values, where a tuple is a sweep. Each case overrides some of the keys.

    `view.` keys and the tables of the checks are not interpreted here; see `workbench.reporting.experiment_validation`.
    """

    values: Mapping[str, ValueOrGrid] = field(default_factory=dict)
    cases: Mapping[str, Mapping[str, ValueOrGrid]] = field(default_factory=dict)
    defaults: tuple[Defaults, ...] = ()
    checks: tuple[Check, ...] = ()
    title: str = ""
    about: str = ""
    file: str = field(default="", compare=False)  # the path that it was read from
    # Strong references to the frames and estimators that `values` refer to by handle.
    retained_objects: tuple[object, ...] = field(default=(), compare=False)

    def __repr__(self) -> str:
        assignments = (f"{key}={_format_grid(value)}" for key, value in self.values.items())
        case_count = f"{len(self.cases)} cases" if self.cases else ""
        return format_repr("Experiment", self.title, format_truncated_list(assignments, 6), case_count)

    def with_changes(self, changes: Mapping[str, object]) -> Experiment:
        """Return a copy with the keys in `changes` set for every case. The checks are copied unchanged.

        If a model, splitter or reader is replaced, the options that only it has are removed.
        """
        overrides = {}
        for raw_key, raw_value in changes.items():
            key = normalize_key(raw_key)
            overrides[key] = parse_value_or_grid(key, raw_value, Path())
        updated = self._without_keys(set(overrides) | self._find_stale_keys(overrides))
        updated = replace(updated, values={**updated.values, **overrides})
        replaced_sections = {get_key_section(key) for key in overrides if key in _SELECTOR_KEYS}
        if replaced_sections and updated.has_source:
            unused_keys = {key for key in updated.find_unused_keys() if get_key_section(key) in replaced_sections}
            updated = updated._without_keys(unused_keys - set(overrides))
        return updated._relabel_cases(self)

    @property
    def has_source(self) -> bool:
        return all(grid.get("data.source") for grid in self._grid_by_case.values())

    @property
    def has_all_models(self) -> bool:
        """Whether `model.name` includes `all`, for the experiment or for one of its cases."""
        return any(ALL_MODELS in as_tuple(grid.get("model.name")) for grid in (self.values, *self.cases.values()))

    @property
    def is_leaderboard(self) -> bool:
        """Whether it runs all models, or sweeps over models that include a scikit-learn estimator."""
        if self.has_all_models:
            return True
        model_names = as_tuple(self.values.get("model.name"))
        return "model.name" in self.swept_keys and any(is_estimator_handle(str(name)) for name in model_names)

    @property
    def sources(self) -> list[str]:
        """The values of `data.source` in all cases."""
        grids = self._grid_by_case.values()
        return [str(source) for grid in grids for source in as_tuple(grid.get("data.source")) if source]

    @property
    def view_options(self) -> dict[str, Value]:
        """The values of the `view.` keys, by option name."""
        return {
            key.removeprefix("view."): value
            for key, value in self.values.items()
            if get_key_section(key) == "view" and not isinstance(value, tuple)
        }

    @cached_property
    def swept_keys(self) -> tuple[str, ...]:
        """The keys that distinguish the configs. Charts compare configs along the last one."""
        keys = {
            key
            for grid in self._grid_by_case.values()
            for key in grid.keys() - set(_get_tuned_keys(grid))
            if isinstance(grid[key], tuple)
        }
        if len(self.cases) > 1:
            keys.add(CASE_KEY)
        return tuple(sorted(keys, key=get_sweep_sort_key))

    def get_configs(self) -> tuple[Config, ...]:
        """Return the distinct configs. Raise InputError for a key that is not an option of any of them."""
        for key in self.find_unused_keys():
            section = get_key_section(key)
            option_name = get_key_options()[key].name
            selected_names = dict.fromkeys(config.components[section].name for config in self.all_configs)
            components = get_components_by_section()[section]
            owner_names = [component.name for component in components if option_name in component.get_options()]
            raise InputError(
                f"is not an option of {format_truncated_list(selected_names)}; "
                f"it belongs to {format_truncated_list(owner_names)}",
                key,
            )
        return self.all_configs

    @cached_property
    def all_configs(self) -> tuple[Config, ...]:
        """The distinct configs, without the check for unused keys."""
        grid_by_case = self._grid_by_case
        distinct_configs: dict[Config, Config] = {}
        for case_label, grid in grid_by_case.items():
            point_count = math.prod(len(as_tuple(value)) for value in grid.values())
            FIT_LIMIT.enforce(point_count * len(grid_by_case), "the sweep has")
            tuning_grid = {key: grid[key] for key in _get_tuned_keys(grid)}
            sweep_grid = {key: value for key, value in grid.items() if key not in tuning_grid}
            for point in _iter_grid_points(sweep_grid):
                config = self._resolve_config(point, tuning_grid)
                values = config.values | dict.fromkeys(tuning_grid) | {CASE_KEY: case_label}
                swept_params = {key: values.get(key) for key in self.swept_keys}
                distinct_configs.setdefault(config, replace(config, swept_params=swept_params))
        return tuple(distinct_configs.values())

    def find_unused_keys(self) -> list[str]:
        """Return the keys that are set but are not an option of any config, ignoring `view.` keys."""
        candidates = [candidate for config in self.all_configs for candidate in config.all_candidates]
        used_keys = {key for candidate in candidates for key in candidate.values}
        assigned_keys = dict.fromkeys(
            key for grid in self._grid_by_case.values() for key, value in grid.items() if value is not None
        )
        return [key for key in assigned_keys if key not in used_keys and get_key_section(key) != "view"]

    @property
    def _grid_by_case(self) -> dict[str, Mapping[str, ValueOrGrid]]:
        cases = self.cases or {"": {}}
        return {label: _expand_all_models({**self.values, **case}) for label, case in cases.items()}

    def _resolve_config(self, point: dict[str, Value], tuning_grid: Mapping[str, ValueOrGrid]) -> Config:
        """Return the config at `point`, with a candidate for each distinct point of `tuning_grid`."""
        configs = (Config.resolve(point | params, self.defaults) for params in _iter_grid_points(tuning_grid))
        candidates = tuple(dict.fromkeys(configs))
        return replace(candidates[0], candidates=candidates if len(candidates) > 1 else ())

    def _find_stale_keys(self, changes: Mapping[str, ValueOrGrid]) -> set[str]:
        """Return the keys that a saved experiment derived from other keys, and that `changes` invalidate."""
        stale_keys = find_replaced_keys(changes)
        if changes.get("data.label"):
            stale_keys.add("data.positive")

        implied_kind = get_implied_split_kind(changes)
        if implied_kind and implied_kind != self.values.get("split.kind"):
            stale_keys.add("split.kind")
            for splitter_class in get_splitter_registry().values():
                stale_keys.update(key for key in splitter_class.implied_by_keys if get_key_section(key) == "split")

        if "model.name" in changes:
            stale_keys.add("model.reached")
            old_model = get_model_registry().get(str(self.values.get("model.name")))
            if old_model and changes["model.name"] != old_model.name:
                for name, option in old_model.get_options().items():
                    key = join_key("model", name)
                    if key in self.values and self.values[key] == option.default:
                        stale_keys.add(key)
        return stale_keys

    def _relabel_cases(self, original: Experiment) -> Experiment:
        """Return a copy in which each case whose values differ from `original` is labeled with its new values."""
        cases: dict[str, Mapping[str, ValueOrGrid]] = {}
        for label, case in self.cases.items():
            grid = {**self.values, **case}
            new_values = {key: grid.get(key) for key in original.cases[label]}
            if new_values != original.cases[label]:
                formatted_values = {key: _format_grid(value) or None for key, value in new_values.items()}
                label = describe_values(formatted_values) or "defaults"
            if cases.get(label, case) != case:
                label = f"{label} ({len(cases) + 1})"
            cases.setdefault(label, case)
        return replace(self, cases=cases)

    def _without_keys(self, keys: set[str]) -> Experiment:
        def drop_keys(grid: Mapping[str, ValueOrGrid]) -> dict[str, ValueOrGrid]:
            return {key: value for key, value in grid.items() if key not in keys}

        cases = {label: drop_keys(case) for label, case in self.cases.items()}
        return replace(self, values=drop_keys(self.values), cases=cases)


def as_tuple(value: ValueOrGrid) -> tuple[Value, ...]:
    return value if isinstance(value, tuple) else (value,)


def get_sweep_sort_key(key: str) -> tuple[int, str]:
    """Return the sort key that orders swept keys from the outermost loop to the innermost."""
    group = key if key in _SWEEP_ORDER else get_key_section(key)
    group_index = _SWEEP_ORDER.index(group) if group in _SWEEP_ORDER else len(_SWEEP_ORDER)
    return group_index, key


def _format_grid(value: ValueOrGrid) -> str:
    return "/".join(map(format_value, as_tuple(value)))


def _expand_all_models(grid: dict[str, ValueOrGrid]) -> dict[str, ValueOrGrid]:
    """Return `grid` with the model name `all` replaced by the leaderboard's models, fastest first."""
    model_names = as_tuple(grid.get("model.name"))
    if ALL_MODELS not in model_names:
        return grid
    fit_time_by_model = {
        name: model.relative_fit_time
        for name, model in get_model_registry().items()
        if model.relative_fit_time is not None
    }
    leaderboard_names = sorted(fit_time_by_model, key=fit_time_by_model.__getitem__)
    extra_names = [name for name in model_names if name not in (*leaderboard_names, ALL_MODELS)]
    return grid | {"model.name": (*leaderboard_names, *extra_names)}


def _iter_grid_points(grid: Mapping[str, ValueOrGrid]) -> Iterator[dict[str, Value]]:
    keys = sorted(grid, key=get_sweep_sort_key)
    for values in product(*(as_tuple(grid[key]) for key in keys)):
        yield dict(zip(keys, values, strict=True))


def _get_tuned_keys(grid: Mapping[str, ValueOrGrid]) -> list[str]:
    """Return the keys in `tune.keys` that are swept in `grid`. A key with a single value needs no tuning."""
    keys = [key for text in as_tuple(grid.get("tune.keys")) for key in str(text or "").split()]
    return [key for key in keys if isinstance(grid.get(key), tuple)]
