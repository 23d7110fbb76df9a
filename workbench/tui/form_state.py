"""The state of the form: an experiment or a calculation with edits that may be invalid."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

from workbench.core.display import Block
from workbench.core.errors import InputError
from workbench.core.options import Option, Value, format_value
from workbench.datasets.catalog import catalog
from workbench.experiments.config.config import Config
from workbench.experiments.config.decision import find_replaced_keys
from workbench.experiments.config.experiment import Experiment
from workbench.experiments.config.keys import ALL_MODELS, get_key_options, get_key_section, join_key
from workbench.experiments.config.sweep_syntax import parse_sweep, quote_sweep_value
from workbench.preprocessing import get_step_registry
from workbench.preprocessing.embedding import Embedding
from workbench.preprocessing.tfidf import NgramStep
from workbench.reporting.course.calculators.base import Calculator
from workbench.reporting.experiment_validation import apply_changes
from workbench.tui.option_labels import get_option_label

_BASIC_KEYS = ("data.label", "data.positive", "model.name", "split.kind")
_UNCONDITIONAL_KEYS = ("model.name", "data.source", "split.kind", "data.format")
_FIELD_ORDER = (
    "data.label",
    "data.positive",
    "model",
    "split.kind",
    "data",
    "split",
    "features",
    "decision",
    "tune",
    "",
)
_PLACEHOLDERS = {
    "split.train_size": "all rows",
    "data.positive": "none",
    "data.format": "auto",
    "data.label": "…",
    "decision.threshold": "auto",
    "decision.confidence": "0.9",
}


@dataclass(frozen=True)
class FormField:
    """One row of the form."""

    key: str
    option: Option
    text: str
    is_edited: bool
    error: str = ""
    is_basic: bool = True  # the other fields are hidden until the form is expanded
    effective_value: str = ""  # displayed instead of `text`: the resolved default, or a description of `text`

    @property
    def label(self) -> str:
        return get_option_label(self.key, self.option)

    def with_error(self, error: InputError | None) -> FormField:
        """Return this field with the message of `error`, if the error concerns its key."""
        if error and error.key == self.key:
            return replace(self, error=error.message)
        return self


@dataclass(frozen=True)
class ExperimentDraft:
    """An experiment, and the unparsed text of the user's edits by key."""

    base_experiment: Experiment
    edits: Mapping[str, str] = field(default_factory=dict)

    def with_edit(self, key: str, text: str) -> ExperimentDraft:
        """Return the draft with `key` set to `text`. A decision rule replaces the edits of any other rule."""
        replaced_keys = find_replaced_keys({key: text})
        edits = {name: value for name, value in self.edits.items() if name not in replaced_keys}
        return replace(self, edits=_update_edits(edits, key, text))

    @property
    def experiment(self) -> Experiment:
        """The base experiment with the valid edits applied."""
        return self._validation_result[0]

    @property
    def errors(self) -> list[InputError]:
        return self._validation_result[1]

    def build_fields(self, has_text: bool, resolved_values: Mapping[str, Value] | None = None) -> list[FormField]:
        """Return a field for each option of the selected models, reader and splitter, in display order.

        Unedited text options are omitted unless `has_text` is set or the dataset has defaults for them.
        `resolved_values` holds the defaults that were inferred from the data.
        """
        try:
            configs = self.experiment.get_configs()
        except InputError:
            configs = ()
        text_keys = _get_text_feature_keys()
        has_text = has_text or bool(text_keys & self._get_catalog_default_keys())
        hidden_keys = set() if has_text else text_keys - self.edits.keys()
        candidate_values = [candidate.values for config in configs for candidate in config.all_candidates]
        if self.experiment.has_all_models:
            candidate_values = [values | {"model.name": ALL_MODELS} for values in candidate_values]
        error_messages = {error.key: error.message for error in self.errors}
        rule_keys = [key for config in configs for key in config.decision.assigned_keys]
        basic_keys = {*_BASIC_KEYS, *rule_keys, *self.edits, *error_messages, *self.experiment.swept_keys}

        def build_field(key: str, option: Option) -> FormField:
            text = self.edits.get(key) or _format_distinct_values(key, candidate_values)
            if key == "split.kind":
                effective_value = ", ".join(dict.fromkeys(config.split.test_set_description for config in configs))
            elif text:
                effective_value = ""
            else:
                effective_value = format_value((resolved_values or {}).get(key)) or _get_placeholder(key, option)
            is_main_hyperparameter = (
                get_key_section(key) == "model" and not option.advanced and key != "model.intercept"
            )
            return FormField(
                key,
                option,
                text,
                is_edited=key in self.edits,
                error=error_messages.get(key, ""),
                is_basic=key in basic_keys or is_main_hyperparameter,
                effective_value=effective_value,
            )

        options = self._collect_options(configs)
        fields = [build_field(key, option) for key, option in options.items() if key not in hidden_keys]
        return sorted(fields, key=_get_field_sort_key)

    def _collect_options(self, configs: Sequence[Config]) -> dict[str, Option]:
        """Return the options that the components of `configs` declare, by key."""
        options = {key: get_key_options()[key] for key in _UNCONDITIONAL_KEYS}
        config_by_component_types = {tuple(map(type, config.components.values())): config for config in configs}
        for config in config_by_component_types.values():
            for section, component in config.components.items():
                if section == "model" and self.experiment.has_all_models:
                    continue
                options |= {join_key(section, name): option for name, option in component.get_options().items()}
        return options

    def _get_catalog_default_keys(self) -> set[str]:
        """Return the keys for which the catalog has defaults for the experiment's sources."""
        entries = catalog()
        return {key for source in self.experiment.sources if source in entries for key in entries[source].defaults}

    @cached_property
    def _validation_result(self) -> tuple[Experiment, list[InputError]]:
        """The experiment with the valid edits applied, and an error for each invalid edit."""
        edits = dict(self.edits)
        errors: list[InputError] = []
        while True:
            try:
                changes = {key: _parse_field_text(key, text) for key, text in edits.items()}
                experiment = apply_changes(self.base_experiment, changes)
                # An edit to another model's option is inactive until that model is selected again.
                inactive_keys = edits.keys() & experiment.find_unused_keys()
                if not inactive_keys:
                    experiment.get_configs()  # raises InputError if the values are inconsistent
                    return experiment, errors
                edits = {key: text for key, text in edits.items() if key not in inactive_keys}
            except InputError as error:
                if not edits:
                    return self.base_experiment, [*errors, error]
                invalid_key = error.key if error.key in edits else list(edits)[-1]
                errors.append(InputError(error.message, invalid_key))
                del edits[invalid_key]


@dataclass(frozen=True)
class CalculatorDraft:
    """A calculator, and the unparsed text of the user's inputs by name."""

    calculator_class: type[Calculator]
    edits: Mapping[str, str] = field(default_factory=dict)

    def with_edit(self, key: str, text: str) -> CalculatorDraft:
        return replace(self, edits=_update_edits(self.edits, key, text))

    def build_blocks(self) -> list[Block]:
        """Return the calculator's output. Raise InputError if an input is invalid."""
        return self.calculator_class.from_options("", self.edits).calculate()

    def build_fields(self) -> list[FormField]:
        validation_error = None
        try:
            self.build_blocks()
        except InputError as error:
            validation_error = error
        fields = []
        for key, option in self.calculator_class.get_options().items():
            text = self.edits.get(key) or format_value(option.default)
            fields.append(FormField(key, option, text, is_edited=key in self.edits).with_error(validation_error))
        return fields


def _update_edits(edits: Mapping[str, str], key: str, text: str) -> dict[str, str]:
    """Return `edits` with `key` set to `text`, or removed if `text` is blank."""
    updated_edits = {**edits, key: text.strip()}
    return {name: value for name, value in updated_edits.items() if value}


def _get_text_feature_keys() -> set[str]:
    """Return the `features.` keys that apply only to text columns."""
    text_steps = [step for step in get_step_registry().values() if issubclass(step, NgramStep | Embedding)]
    return {f"features.{name}" for step in text_steps for name in step.get_options()}


def _get_field_sort_key(form_field: FormField) -> tuple[bool, bool, int]:
    group = form_field.key if form_field.key in _FIELD_ORDER else get_key_section(form_field.key)
    return not form_field.is_basic, form_field.option.advanced, _FIELD_ORDER.index(group)


def _get_placeholder(key: str, option: Option) -> str:
    """Return the text that is displayed when `key` has no value."""
    is_automatic = get_key_section(key) == "model" or option.value_type is bool or option.choices
    return _PLACEHOLDERS.get(key, "auto" if is_automatic else "none")


def _parse_field_text(key: str, text: str) -> str | list[str]:
    """Return the single value in `text`, or the list of values if it is a sweep."""
    values = parse_sweep(key, text)
    return values[0] if len(values) == 1 else values


def _format_distinct_values(key: str, candidate_values: list[dict[str, Value]]) -> str:
    """Return the distinct values of `key` in `candidate_values`, in sweep syntax."""
    texts = dict.fromkeys(format_value(values[key]) for values in candidate_values if values.get(key) is not None)
    return ", ".join(map(quote_sweep_value, texts))
