"""Reading and writing of experiments as TOML. A recipe is an experiment file that is installed with the package."""

import sys
import tomllib
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import tomli_w

from workbench.core.display_names import CASE_KEY
from workbench.core.errors import InputError, format_suggestion
from workbench.core.options import Value
from workbench.core.system.paths import get_package_data_directory
from workbench.experiments.config.expectations import parse_checks, serialize_check
from workbench.experiments.config.experiment import Experiment, as_tuple
from workbench.experiments.config.keys import (
    ValueOrGrid,
    get_key_section,
    get_option_name,
    normalize_key,
    parse_value_or_grid,
)
from workbench.experiments.config.resolved_defaults import add_resolved_defaults


def get_recipe_paths() -> dict[str, Path]:
    """Return the path of each recipe, by name."""
    return {path.stem: path for path in sorted((get_package_data_directory() / "recipes").glob("*.toml"))}


def load_toml(name: str | Path) -> Experiment:
    """Read the recipe or experiment file `name`, or standard input if `name` is `-`."""
    is_stdin = name == "-"
    path = get_recipe_paths().get(str(name)) or Path(name).expanduser()
    if not is_stdin and not path.is_file():
        suggestion = format_suggestion(str(name), get_recipe_paths())
        raise InputError(f"there is no recipe or experiment file '{name}'; {suggestion}")
    try:
        if is_stdin:
            return from_toml(sys.stdin.read())
        experiment = from_toml(path.read_text(encoding="utf-8-sig"), path.parent)
    except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
        if not is_stdin and path.suffix.lower() != ".toml":
            message = f"{path} is not an experiment file; if it is a dataset, give it as `--data` or `data=`"
        elif isinstance(error, UnicodeDecodeError):
            message = f"{path} is not UTF-8, which TOML requires; save it again as UTF-8"
        else:
            message = f"{path} is not valid TOML: {error}"
        raise InputError(message) from None
    return replace(experiment, file=str(path.resolve()))


def from_toml(text: str, base_directory: Path = Path()) -> Experiment:
    """Parse the TOML `text`. Relative paths are resolved against `base_directory`."""
    document = tomllib.loads(text)
    check_tables = _pop_table_array(document, "check")
    experiment = _parse_document(document, base_directory)
    for table in check_tables:
        table["where"] = _parse_condition(table.pop("where", {}), base_directory)
    checks = tuple(check for table in check_tables for check in parse_checks(table, experiment.get_configs()))
    return replace(experiment, checks=checks)


def to_toml(experiment: Experiment) -> str:
    return _dump_document(_build_document(experiment))


def with_explicit_defaults(text: str, config_params: Sequence[Mapping[str, Value]]) -> str:
    """Return the TOML `text` with the defaults that `config_params` used as explicit values."""
    return _transform_toml(text, lambda experiment: add_resolved_defaults(experiment, config_params))


def with_updated_values(text: str, values: Mapping[str, Value]) -> str:
    """Return the TOML `text` with the keys in `values` set."""
    return _transform_toml(text, lambda experiment: replace(experiment, values={**experiment.values, **values}))


def _transform_toml(text: str, transform: Callable[[Experiment], Experiment]) -> str:
    """Apply `transform` to the experiment in `text`, and copy its `[[check]]` tables without parsing them."""
    document = tomllib.loads(text)
    check_tables = _pop_table_array(document, "check")
    new_document = _build_document(transform(_parse_document(document, Path())))
    if check_tables:
        new_document["check"] = check_tables
    return _dump_document(new_document)


def _parse_document(document: dict[str, Any], base_directory: Path) -> Experiment:
    """Build an experiment from a `document` that has no checks. This removes the reserved keys from `document`."""
    title = str(document.pop("title", ""))
    about = str(document.pop("about", "")).strip()
    cases = {}
    for number, table in enumerate(_pop_table_array(document, "case"), 1):
        label = str(table.pop("label", f"case {number}"))
        if label in cases:
            raise InputError(f"two cases have the label '{label}'")
        cases[label] = _parse_values(table, base_directory)
    defaults = []
    for table in _pop_table_array(document, "default"):
        condition = _parse_condition(table.pop("where", {}), base_directory)
        defaults.append({"where": condition, "values": _parse_condition(table, base_directory)})
    values = _parse_values(document, base_directory)
    return Experiment(values=values, cases=cases, defaults=tuple(defaults), title=title, about=about)


def _parse_values(table: Mapping[str, Any], base_directory: Path) -> dict[str, ValueOrGrid]:
    return {key: parse_value_or_grid(key, value, base_directory) for key, value in _flatten_table(table)}


def _parse_condition(table: object, base_directory: Path) -> dict[str, Any]:
    """Parse a `where` table, which may have the key `case` beside experiment keys."""
    if not isinstance(table, dict):
        raise InputError("`where` must be a TOML table, such as { model.C = 1 }")
    return {
        key: value if key == CASE_KEY else parse_value_or_grid(key, value, base_directory)
        for key, value in _flatten_table(table)
    }


def _pop_table_array(document: dict[str, Any], name: str) -> list[dict[str, Any]]:
    """Remove the `[[name]]` tables from `document`, and return them."""
    tables = document.pop(name, [])
    if not isinstance(tables, list) or not all(isinstance(table, dict) for table in tables):
        raise InputError(f"`{name}` must be an array of tables; start each with [[{name}]]")
    return tables


def _flatten_table(table: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Yield the dotted key and the value of each leaf of the nested `table`."""
    for name, value in table.items():
        if isinstance(value, dict):
            yield from _flatten_table(value, f"{prefix}{name}.")
        else:
            yield normalize_key(prefix + name), value


def _build_document(experiment: Experiment) -> dict[str, Any]:
    metadata = {"title": experiment.title, "about": experiment.about}
    table_arrays = {
        "case": [{"label": label, **_nest_values(case)} for label, case in experiment.cases.items()],
        "default": [{"where": dict(block["where"]), **_nest_values(block["values"])} for block in experiment.defaults],
        "check": [serialize_check(check) for check in experiment.checks],
    }
    document: dict[str, Any] = {name: text for name, text in metadata.items() if text}
    document |= _nest_values(experiment.values)
    return document | {name: tables for name, tables in table_arrays.items() if tables}


def _nest_values(values: Mapping[str, ValueOrGrid]) -> dict[str, Any]:
    """Convert `values` with dotted keys to one TOML table for each section."""
    document: dict[str, Any] = {}
    for key, value in values.items():
        section = get_key_section(key)
        table = document.setdefault(section, {}) if section else document
        # TOML has no null, so an empty string denotes the default.
        items = ["" if item is None else item for item in as_tuple(value)]
        table[get_option_name(key)] = items if isinstance(value, tuple) else items[0]
    return document


def _dump_document(document: dict[str, Any]) -> str:
    return tomli_w.dumps(document, multiline_strings=True)
