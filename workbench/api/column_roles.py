"""Role overrides that make `Classifier` use the columns that a run would exclude as ids or as target leakage."""

import polars as pl

from workbench.api.arguments import configure_experiment
from workbench.core.columns import FEATURE_ROLES, ROLE_KEYS, CategoricalColumn, Role
from workbench.core.dataset import Labels
from workbench.core.options import join_names, split_names
from workbench.core.progress import Progress
from workbench.datasets.frame_registry import get_registered_frame
from workbench.datasets.schema.role_inference import infer_roles
from workbench.datasets.schema.role_overrides import OTHER_COLUMNS, ROLE_BY_TYPE_OPTION, parse_column_list
from workbench.experiments.config.experiment import Experiment

_COLUMN_KEYS = (*(f"data.{key}" for key in ROLE_BY_TYPE_OPTION), *ROLE_KEYS.values())


def use_all_columns(experiment: Experiment, progress: Progress) -> Experiment:
    """Return `experiment`, on in-memory data, with a feature type for each column that would be excluded.

    A column that is named in a role option of `experiment` keeps that role.
    """
    values = experiment.values
    if values.get("data.ignore") == OTHER_COLUMNS:
        return experiment
    raw_table = get_registered_frame(str(values["data.source"])).table
    label_name = str(values["data.label"])
    labels = Labels.from_categories(CategoricalColumn.from_series(label_name, raw_table.frame[label_name]))
    explicit_columns = {
        name.casefold()
        for key in _COLUMN_KEYS
        for name in parse_column_list(str(values.get(key) or ""), raw_table.frame.columns)
    }
    names_by_key: dict[str, list[str]] = {}
    for name, inferred in infer_roles(raw_table.frame.drop(label_name), raw_table, labels, progress).items():
        if inferred.role in FEATURE_ROLES or name.casefold() in explicit_columns:
            continue
        key = _choose_type_key(raw_table.frame[name], inferred.role)
        if key:
            names_by_key.setdefault(key, split_names(str(values.get(key) or ""))).append(name)
    overrides = {key: join_names(names) for key, names in names_by_key.items()}
    return configure_experiment(experiment, None, None, None, overrides, None)


def _choose_type_key(column: pl.Series, inferred_role: Role) -> str | None:
    """Return the option that makes `column` a feature, or None if no model could learn from it."""
    non_null = column.drop_nulls()
    if column.dtype.is_nested() or non_null.is_empty():
        return None
    if inferred_role == Role.GROUP:
        return "data.categorical"
    if non_null.cast(pl.Float64, strict=False).null_count() == 0:
        return "data.numeric"
    if inferred_role == Role.ID and non_null.cast(pl.String).str.contains(r"\S\s+\S").any():
        return "data.text"
    return "data.categorical" if non_null.is_duplicated().any() else None
