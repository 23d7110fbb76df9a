"""Recording of resolved defaults in an experiment, so that later changes to the defaults do not affect it."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from operator import itemgetter

from workbench.core.arrays import group_by
from workbench.core.display_names import CASE_KEY
from workbench.core.options import Value
from workbench.experiments.config.experiment import Experiment, as_tuple
from workbench.experiments.config.keys import get_key_options, get_key_section
from workbench.models.sklearn_adapter import ESTIMATOR_KEY

type _Params = Mapping[str, Value]


def add_resolved_defaults(experiment: Experiment, config_params: Sequence[_Params]) -> Experiment:
    """Return `experiment` with the defaults that its configs used as explicit values.

    Each element of `config_params` has every key of one config, and its case label. A default that differs between
    models or datasets is recorded in a `[[default]]` block for each.
    """
    params_by_defaulted_key: dict[str, list[_Params]] = {}
    for params in config_params:
        for key in _find_defaulted_keys(experiment, params):
            params_by_defaulted_key.setdefault(key, []).append(params)

    values = dict(experiment.values)
    values_by_condition: dict[tuple[str, Value], dict[str, Value]] = {}
    for key, matching_params in params_by_defaulted_key.items():
        if _has_single_value(matching_params, key) and not isinstance(values.get(key), tuple):
            if matching_params[0][key] is not None:
                values[key] = matching_params[0][key]
            continue
        is_model_option = get_key_section(key) == "model" and key != "model.name"
        scope_key = "model.name" if is_model_option else "data.source"
        for scope_value, scoped_params in group_by(matching_params, itemgetter(scope_key)).items():
            if _has_single_value(scoped_params, key) and scoped_params[0][key] is not None:
                values_by_condition.setdefault((scope_key, scope_value), {})[key] = scoped_params[0][key]

    new_blocks = [
        {"where": dict([condition]), "values": block_values} for condition, block_values in values_by_condition.items()
    ]
    new_conditions = [block["where"] for block in new_blocks]
    retained_blocks = [block for block in experiment.defaults if block["where"] not in new_conditions]
    return replace(experiment, values=values, defaults=(*retained_blocks, *new_blocks))


def _find_defaulted_keys(experiment: Experiment, params: _Params) -> Iterator[str]:
    """Yield the keys whose value in `params` is a default rather than a value that `experiment` sets."""
    grid = {**experiment.values, **experiment.cases.get(str(params.get(CASE_KEY)), {})}
    if len(experiment.cases) == 1:
        grid |= next(iter(experiment.cases.values()))
    for key, value in params.items():
        if key in (CASE_KEY, "data.format"):
            continue
        if ESTIMATOR_KEY in params and get_key_section(key) == "model":
            continue  # a scikit-learn estimator carries its own parameters
        if key == "split.group_copies" and value is None:
            continue  # in a migrated run, only the folds that separated duplicates record that they were not grouped
        explicit_values = as_tuple(grid.get(key))
        is_unset = None in explicit_values and (value is None or value not in explicit_values)
        # Role inference may add columns to a list that the experiment sets.
        is_extended = _is_column_list(key) and len(explicit_values) == 1 and explicit_values[0] != value
        if is_unset or is_extended:
            yield key


def _is_column_list(key: str) -> bool:
    return key != "tune.keys" and key in get_key_options() and get_key_options()[key].many


def _has_single_value(config_params: Sequence[_Params], key: str) -> bool:
    return len({params[key] for params in config_params}) == 1
