"""A config: one point of an experiment's grid, with a value for every key."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

from workbench.core.columns import ROLE_KEYS, Role
from workbench.core.errors import InputError
from workbench.core.options import Component, Value
from workbench.datasets import find_reader_class, has_predefined_test_set
from workbench.datasets.base import Reader
from workbench.datasets.catalog import catalog
from workbench.datasets.frame_registry import is_frame_source
from workbench.experiments.config.decision import UNSET, DecisionOptions
from workbench.experiments.config.keys import GeneralOptions, TuningOptions, get_key_options, get_key_section, join_key
from workbench.model_selection import get_splitter_registry
from workbench.model_selection.base import Splitter
from workbench.models import get_model_registry
from workbench.models.base import Model
from workbench.models.sklearn_adapter import ESTIMATOR_KEY, get_registered_estimator
from workbench.preprocessing import FeatureConfig

# A `[[default]]` table: its `values` apply to the configs that match its `where`.
type Defaults = Mapping[str, Mapping[str, Value]]


@dataclass(frozen=True, kw_only=True)
class Config:
    """The components that determine a fit, apart from its fold."""

    general: GeneralOptions
    data: Reader
    split: Splitter
    features: FeatureConfig
    model: Model
    decision: DecisionOptions
    tune: TuningOptions
    candidates: tuple[Config, ...] = ()  # the tuning grid; this config equals its first element
    swept_params: Mapping[str, Value] = field(default_factory=dict, compare=False)
    requests_random_split: bool = field(default=False, compare=False)  # if true, split.time is never inferred
    is_time_inferred: bool = field(default=False, compare=False)

    @classmethod
    def resolve(cls, params: Mapping[str, Value], defaults: Sequence[Defaults] = ()) -> Config:
        """Build a config from `params`.

        A missing key takes its value from `defaults`, the catalog, the reader or the option, in that order.
        """
        overrides = {key: value for key, value in params.items() if value is not None}
        if "data.source" not in overrides:
            raise InputError("no dataset was chosen; `workbench data list` lists the datasets", "data.source")
        # A fit's params hold an estimator's handle under this key, and its display name under `model.name`.
        estimator_handle = overrides.pop(ESTIMATOR_KEY, None)
        source = str(overrides["data.source"])
        catalog_defaults = catalog()[source].defaults if source in catalog() else {}
        values = {**catalog_defaults, **overrides}
        model_name = str(values.setdefault("model.name", get_key_options()["model.name"].default))
        for block in defaults:
            if block["where"].items() <= values.items():
                values |= {**block["values"], **overrides}

        # Only a random split is stratified. Stored experiments set split.stratify, so they keep their split.
        requests_random_split = "split.stratify" in values or values.get("split.time") == "none"
        if values.get("split.time") == "none":
            del values["split.time"]

        reader = _configure_reader(source, values)
        values = {**reader.defaults, **values}
        splitter_class = get_splitter_registry()[_select_split_kind(overrides, values, reader)]
        decision_values = {
            name: value for name, value in _get_section_values(values, "decision").items() if value != UNSET
        }
        return cls(
            general=GeneralOptions.from_options("", _get_section_values(values, "")),
            data=reader,
            split=splitter_class.from_options("split", _get_section_values(values, "split")),
            features=FeatureConfig.from_options("features", _get_section_values(values, "features")),
            decision=DecisionOptions.from_options("decision", decision_values),
            tune=TuningOptions.from_options("tune", _get_section_values(values, "tune")),
            model=_build_model(model_name, estimator_handle, _get_section_values(values, "model")),
            requests_random_split=requests_random_split,
        )

    @property
    def seed(self) -> int:
        return self.general.seed

    @property
    def all_candidates(self) -> tuple[Config, ...]:
        """The tuning candidates, or only this config if it is not tuned."""
        return self.candidates or (self,)

    @property
    def has_estimator(self) -> bool:
        """Whether the model of this config or of a tuning candidate is a scikit-learn estimator."""
        return any(ESTIMATOR_KEY in config.values for config in (self, *self.candidates))

    @property
    def components(self) -> dict[str, Component]:
        """The component of each key section."""
        return {
            "model": self.model,
            "data": self.data,
            "split": self.split,
            "features": self.features,
            "decision": self.decision,
            "tune": self.tune,
            "": self.general,
        }

    @cached_property
    def values(self) -> dict[str, Value]:
        """The value of every key."""
        selectors = {"model.name": self.model.name, "split.kind": self.split.name, "data.format": self.data.name}
        return selectors | {
            join_key(section, name): value
            for section, component in self.components.items()
            for name, value in component.get_option_values().items()
        }


def drop_model_params(params: Mapping[str, Value]) -> dict[str, Value]:
    """Return `params` without the `model.` keys."""
    return {key: value for key, value in params.items() if not key.startswith("model.")}


def build_reader(params: Mapping[str, Value]) -> Reader:
    """Return the reader for a fit's `params`, even if their model can no longer be resolved."""
    return Config.resolve(drop_model_params(params)).data


def get_implied_split_kind(params: Mapping[str, object]) -> str | None:
    """Return the `split.kind` that a key in `params` implies, such as `kfold` for `split.folds`."""
    kind_by_key = {
        key: kind for kind, splitter_class in get_splitter_registry().items() for key in splitter_class.implied_by_keys
    }
    return next((kind for key, kind in reversed(kind_by_key.items()) if params.get(key) is not None), None)


def _select_split_kind(overrides: Mapping[str, Value], values: Mapping[str, Value], reader: Reader) -> str:
    """Return the split kind that `overrides` set or imply, or otherwise the default for the dataset."""
    kind = overrides.get("split.kind") or get_implied_split_kind(overrides) or values.get("split.kind")
    if kind:
        return str(kind)
    return "given" if has_predefined_test_set(reader) else "kfold"


def _get_section_values(values: Mapping[str, Value], section: str) -> dict[str, Value]:
    """Return the `values` in `section`, keyed by option name."""
    return {get_key_options()[key].name: value for key, value in values.items() if get_key_section(key) == section}


def _configure_reader(source: str, values: Mapping[str, Value]) -> Reader:
    """Return the reader of `source`, with the `data.` options and the column roles in `values`."""
    reader_class = find_reader_class(source, str(values.get("data.format", "")))
    reader = reader_class.from_options("data", _get_section_values(values, "data"))
    roles = tuple((role, str(values[key])) for role, key in ROLE_KEYS.items() if key in values and role != Role.WEIGHT)
    if not reader.supports_roles:
        if is_frame_source(str(values.get("data.test"))):
            raise InputError(f"{reader.title} is not a table, so its test set cannot be a frame", "data.test")
        for role, column_name in roles:
            if column_name not in ("none", reader.fixed_roles.get(role)):
                raise InputError(f"{reader.title} is not a table, so it has no column '{column_name}'", ROLE_KEYS[role])
    if reader.supports_roles or reader.fixed_roles:
        return replace(reader, roles=roles)
    return reader


def _build_model(model_name: str, estimator_handle: Value, options: Mapping[str, Value]) -> Model:
    """Return the built-in model `model_name`, or otherwise a registered scikit-learn estimator."""
    if model_name in get_model_registry():
        return get_model_registry()[model_name].from_options("model", options)
    return get_registered_estimator(str(estimator_handle or model_name), options)
