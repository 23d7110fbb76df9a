"""The key changes that assign a role to a column of a table."""

from collections.abc import Mapping, Sequence

from workbench.core.columns import ROLE_KEYS
from workbench.core.options import Value, join_names, split_names
from workbench.datasets.schema.role_overrides import ROLE_BY_TYPE_OPTION

_COLUMN_LIST_KEYS = tuple(f"data.{name}" for name in ROLE_BY_TYPE_OPTION)


def build_role_change(params: Mapping[str, Value], column_name: str, key: str) -> dict[str, str]:
    """Return the changes to `params` after which `key`, and no other role key, names `column_name`."""
    changes = {role_key: "" for role_key in ROLE_KEYS.values() if params.get(role_key) == column_name}
    for list_key in _COLUMN_LIST_KEYS:
        names = split_names(str(params.get(list_key) or ""))
        if column_name in names and list_key != key:
            changes[list_key] = join_names(name for name in names if name != column_name)
        elif column_name not in names and list_key == key:
            changes[list_key] = join_names([*names, column_name])
    if key not in _COLUMN_LIST_KEYS:
        changes[key] = column_name
    return changes


def build_ignore_changes(params: Mapping[str, Value], column_names: Sequence[str]) -> dict[str, str]:
    """Return the changes to `params` that drop all of `column_names` from the features."""
    changes: dict[str, str] = {}
    for column_name in column_names:
        changes |= build_role_change({**params, **changes}, column_name, "data.ignore")
    return changes
