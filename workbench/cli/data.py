"""The `workbench data` commands."""

from pathlib import Path

import click

from workbench.cli.options import (
    check_key_conflicts,
    complete_dataset,
    output_directory_option,
    reject_stdout_path,
    set_option,
    tables_option,
)


@click.group("data")
def manage_datasets() -> None:
    """List, inspect, download and export datasets.

    \b
    Example:
      workbench data show iris
    """


@manage_datasets.command("list")
def list_datasets() -> None:
    """List the datasets in the catalog.

    \b
    Example:
      workbench data list
    """
    from workbench import api
    from workbench.cli.output import print_rows

    rows = [(entry.name, entry.size, entry.state, entry.title) for entry in api.catalog().values()]
    print_rows([("name", "size", "state", "description"), *rows])


@manage_datasets.command("show")
@click.argument("source", shell_complete=complete_dataset)
@set_option
@output_directory_option
@tables_option
def show_dataset(source: str, overrides: dict[str, str], output_directory: Path | None, table_names: list[str]) -> None:
    """Print a dataset's overview, class counts and Zipf curve.

    \b
    Example:
      workbench data show reuters --set data.fields=body --out counts
    """
    from workbench import api
    from workbench.cli.output import display_progress, print_message, print_written_paths
    from workbench.cli.results import print_views
    from workbench.experiments.results.dataset_summary import DatasetSummary
    from workbench.reporting.views.registry import check_table_names

    check_key_conflicts({"SOURCE": {"data.source": source}, "--set": overrides})
    check_table_names(DatasetSummary, table_names)
    with display_progress() as progress:
        summary = api.survey(source, set=overrides, progress=progress)
        _ = summary.vocabularies  # compute this cached property while the progress line is displayed
        written_paths = api.export(summary, output_directory, table_names) if output_directory else []
    print_views(summary, table_names, ["overview", "class_counts", "zipf"], max_rows=25)
    for warning in summary.warnings:
        prefix = "note" if warning.is_applied else "warning"
        print_message(f"{prefix}: {warning}")
    print_written_paths(written_paths)


@manage_datasets.command("get")
@click.argument("name", shell_complete=complete_dataset)
def download_dataset(name: str) -> None:
    """Download a catalog dataset.

    \b
    Example:
      workbench data get reuters
    """
    from workbench import api
    from workbench.cli.output import display_progress, print_message
    from workbench.reporting.dataset_summary import fetch_dataset

    entry = api.catalog().get(name)
    if entry and entry.is_available:
        print_message(f"{name} is already available: {entry.find_directory() or 'it needs no files'}")
        return
    with display_progress() as progress:
        directory = fetch_dataset(name, progress)
    print_message(f"{name} is in {directory}")


@manage_datasets.command("export")
@click.argument("source", shell_complete=complete_dataset)
@set_option
@click.option(
    "--out",
    "output_directory",
    type=click.Path(file_okay=False, path_type=Path),
    metavar="DIR",
    callback=reject_stdout_path,
    required=True,
    help="The output directory.",
)
def export_dataset(source: str, overrides: dict[str, str], output_directory: Path) -> None:
    """Write svmlight training and test files for each class or topic, and the vocabulary.

    \b
    Example:
      workbench data export reuters --set data.positive=crude --out svm
    """
    from workbench import api
    from workbench.cli.output import display_progress, print_written_paths
    from workbench.reporting.export.safe_write import iter_input_paths, write_files
    from workbench.reporting.export.svmlight import build_svmlight_files

    check_key_conflicts({"SOURCE": {"data.source": source}, "--set": overrides})
    with display_progress() as progress:
        summary, file_writers = build_svmlight_files(api.configure(data=source, set=overrides), progress)
        written_paths = write_files(output_directory, file_writers, iter_input_paths(summary))
    print_written_paths(written_paths)
