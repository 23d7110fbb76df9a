"""The `workbench runs export` command."""

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import click

from workbench.cli.options import build_run_argument, reject_stdout_path, set_option, tables_option
from workbench.core.errors import InputError

if TYPE_CHECKING:
    from workbench.experiments.results.run import Run

_REPRODUCTION_FILE_NAMES = {"toml": "experiment.toml", "command": "command.sh", "script": "script.py"}
_EXPORT_FORMATS = [*_REPRODUCTION_FILE_NAMES, "csv", "md", "tex", "png", "svg", "pdf", "report", "model"]


@click.command("export")
@build_run_argument()
@set_option
@click.option(
    "--out",
    "output_path",
    type=click.Path(path_type=Path),
    metavar="PATH",
    callback=reject_stdout_path,
    help="The output directory, or the output file with --as model.",
)
@tables_option
@click.option("--as", "export_format", type=click.Choice(_EXPORT_FORMATS), help="The export format.")
@click.option(
    "--fit", "fit_number", type=int, metavar="N", help="The fit whose configuration --as model uses. Default: the best."
)
def export_run(
    run_reference: str,
    overrides: dict[str, str],
    output_path: Path | None,
    table_names: list[str],
    export_format: str | None,
    fit_number: int | None,
) -> None:
    """Print the experiment that reproduces a run. With --out, write it and the tables, charts, a report or a model.

    \b
    Examples:
      workbench runs export last --as command
      workbench runs export last --out tables
      workbench runs export last --out pictures --tables roc,confusion --as pdf
      workbench runs export last --out report --as report
      workbench runs export last --out churn.model --as model
    """
    from workbench import api
    from workbench.reporting.experiment_validation import apply_view_changes

    if export_format == "model":
        if not output_path or output_path.is_dir() or table_names or overrides:
            raise InputError("--as model writes one file, named by --out FILE, and takes no --tables or --set")
        _export_model(api.open_run(run_reference), output_path, fit_number)
        return
    if fit_number is not None:
        raise InputError("--fit requires --as model")
    if output_path and output_path.exists() and not output_path.is_dir():
        raise InputError(f"{output_path} is a file; --out takes a directory, except with --as model")
    run = api.open_run(run_reference)
    if output_path:
        _export_files(apply_view_changes(run, overrides), output_path, table_names, export_format)
    else:
        _print_reproduction(run, export_format or "toml")


def _print_reproduction(run: Run, export_format: str) -> None:
    """Print the TOML, command or script that reproduces `run`."""
    from workbench.api.run_operations import build_reproduction_files
    from workbench.reporting.render.text import sanitize_text

    if export_format not in _REPRODUCTION_FILE_NAMES:
        raise InputError(f"--as {export_format} writes files, so it requires --out DIR")
    file_name = _REPRODUCTION_FILE_NAMES[export_format]
    print(sanitize_text(build_reproduction_files(run)[file_name]), end="")


def _export_files(run: Run, output_directory: Path, table_names: list[str], export_format: str | None) -> None:
    """Write `run` in `export_format`, which defaults to CSV tables and all the files that reproduce it."""
    from workbench.api.run_operations import build_reproduction_files
    from workbench.cli.output import print_message, print_written_paths
    from workbench.reporting.export.files import build_export_files, describe_omitted_tables
    from workbench.reporting.export.stale_files import write_export
    from workbench.reporting.render.files import write_text

    table_format = export_format or "csv"
    exports_tables = export_format not in _REPRODUCTION_FILE_NAMES
    file_writers = build_export_files(run, table_names, table_format) if exports_tables else {}
    for reproduction_format, file_name in _REPRODUCTION_FILE_NAMES.items():
        if reproduction_format == export_format or (export_format is None and run.is_reproducible):
            file_writers[file_name] = partial(write_text, build_reproduction_files(run)[file_name])
    print_written_paths(write_export(output_directory, file_writers, run, is_full_export=not table_names))
    if exports_tables:
        for message in describe_omitted_tables(run, table_names, table_format, file_writers):
            print_message(f"warning: {message}")


def _export_model(run: Run, output_path: Path, fit_number: int | None) -> None:
    """Write a model file for fit `fit_number` of `run`, or for the best fit if it is None."""
    from workbench.api.run_operations import build_model_export
    from workbench.cli.output import display_progress, print_message, print_written_paths
    from workbench.reporting.export.safe_write import iter_input_paths, write_files

    with display_progress() as progress:
        file_writers, notes = build_model_export(run, output_path.name, fit_number, progress)
        written_paths = write_files(output_path.parent, file_writers, iter_input_paths(run))
    for note in notes:
        print_message(note)
    print_written_paths(written_paths)
