"""The options and arguments that several commands share, with their validation and shell completion."""

import tomllib
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path

import click
from click.shell_completion import CompletionItem

from workbench.core.errors import InputError
from workbench.core.system.paths import get_home_path, get_package_data_directory
from workbench.core.system.threads import configure_thread_pools

CommandCallback = Callable[..., None]


def _parse_assignments(_context: click.Context, flag: click.Parameter, assignments: tuple[str, ...]) -> dict[str, str]:
    """Return the `KEY=VALUE` `assignments` as a dict. Raise InputError if a key has two different values."""
    values: dict[str, str] = {}
    for assignment in assignments:
        if "=" not in assignment:
            raise InputError(f"{flag.opts[0]} takes {flag.metavar}, not '{assignment}'")
        key, _separator, value = assignment.partition("=")
        key = key.strip()
        if values.setdefault(key, value) != value:
            raise InputError(f"{flag.opts[0]} gives {key} twice, as '{values[key]}' and '{value}'; give it once")
    return values


def _parse_names(_context: click.Context, _flag: click.Parameter, text: str | None) -> list[str]:
    """Split `text` at commas and whitespace."""
    return (text or "").replace(",", " ").split()


def _apply_job_count(_context: click.Context, _flag: click.Parameter, job_count: int | None) -> None:
    configure_thread_pools(job_count)


def reject_stdout_path(_context: click.Context, flag: click.Parameter, path: Path | None) -> Path | None:
    """Return `path`. Raise InputError if it is `-`, since only `predict` writes its output to standard output."""
    if path == Path("-"):
        raise InputError(f"{flag.opts[0]} needs a path here; only `predict` takes - for standard output")
    return path


set_option = click.option(
    "--set", "overrides", multiple=True, metavar="KEY=VALUE", callback=_parse_assignments, help="Set an experiment key."
)
sweep_option = click.option(
    "--sweep",
    "sweeps",
    multiple=True,
    metavar="KEY=V1,V2,...",
    callback=_parse_assignments,
    help="Run a grid search over these values, or over a range such as 0.01..100x10.",
)
output_directory_option = click.option(
    "--out",
    "output_directory",
    type=click.Path(file_okay=False, path_type=Path),
    metavar="DIR",
    callback=reject_stdout_path,
    help="Write the tables to this directory as CSV.",
)
tables_option = click.option(
    "--tables", "table_names", metavar="NAME,...", callback=_parse_names, help="Print and write only these tables."
)
jobs_option = click.option(
    "--jobs",
    type=click.IntRange(1, 1024),
    metavar="N",
    expose_value=False,
    callback=_apply_job_count,
    help="The number of CPU cores to use. Default: all available cores, up to 8.",
)
cluster_option = click.option(
    "--cluster", metavar="ADDRESS", help="Distribute the fits over this Dask scheduler's workers."
)


def build_run_argument(
    name: str = "run_reference", nargs: int = 1, metavar: str = "RUN"
) -> Callable[[CommandCallback], CommandCallback]:
    """Return a decorator that adds a required argument for `nargs` run ids or names."""
    if nargs < 0:
        metavar += "..."
    return click.argument(name, nargs=nargs, required=True, metavar=metavar, shell_complete=_complete_run)


def _complete_run(_context: click.Context, _parameter: click.Parameter, prefix: str) -> list[str]:
    run_ids = [path.name for path in get_home_path("runs").glob("[!.]*")]
    return [name for name in ["last", *run_ids] if name.startswith(prefix)]


def complete_recipe(_context: click.Context, _parameter: click.Parameter, prefix: str) -> list[CompletionItem]:
    recipe_paths = sorted(get_package_data_directory().glob("recipes/*.toml"))
    return _complete_name_or_path([path.stem for path in recipe_paths], prefix)


def complete_dataset(_context: click.Context, _parameter: click.Parameter, prefix: str) -> list[CompletionItem]:
    catalog_text = (get_package_data_directory() / "catalog.toml").read_text("utf-8")
    return _complete_name_or_path(tomllib.loads(catalog_text), prefix)


def _complete_name_or_path(names: Iterable[str], prefix: str) -> list[CompletionItem]:
    """Return the `names` that start with `prefix`. If there are none, fall back to the shell's path completion."""
    matches = [CompletionItem(name) for name in names if name.startswith(prefix)]
    return matches or [CompletionItem(prefix, type="file")]


def check_repeated_flags(command: click.Command, context: click.Context, arguments: list[str]) -> None:
    """Raise UsageError if `arguments` repeat a single-valued flag of `command` or of its subcommand.

    click would silently keep only the last value.
    """
    try:
        _, remaining_arguments, parameters = command.make_parser(context).parse_args(list(arguments))
    except click.UsageError:
        return  # click reports it when it parses the same arguments
    for parameter, count in Counter(parameters).items():
        if count > 1 and isinstance(parameter, click.Option) and not (parameter.multiple or parameter.is_flag):
            raise click.UsageError(f"{parameter.opts[0]} takes one value, but was given {count} times", context)
    if isinstance(command, click.Group) and remaining_arguments:
        name, subcommand, subcommand_arguments = command.resolve_command(context, remaining_arguments)
        if subcommand:
            check_repeated_flags(subcommand, click.Context(subcommand, context, name), subcommand_arguments)


def check_key_conflicts(values_by_flag: Mapping[str, Mapping[str, str | None]]) -> None:
    """Raise InputError if two flags give one key different values.

    `values_by_flag` maps each flag's name to the keys that it sets. A value of None means that the flag is absent.
    """
    first_assignments: dict[str, tuple[str, str]] = {}
    for flag, values in values_by_flag.items():
        for key, value in values.items():
            if value is None:
                continue
            first_flag, first_value = first_assignments.setdefault(key, (flag, value))
            if first_value != value:
                raise InputError(f"{first_flag} sets {key} to '{first_value}' and {flag} to '{value}'; give it once")
