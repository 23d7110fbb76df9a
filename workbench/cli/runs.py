"""The `workbench runs` commands."""

from pathlib import Path

import click

from workbench.cli.disk import list_runs, prune_runs
from workbench.cli.export import export_run
from workbench.cli.options import (
    build_run_argument,
    cluster_option,
    jobs_option,
    output_directory_option,
    set_option,
    tables_option,
)
from workbench.core.errors import InputError


@click.group("runs", commands=[list_runs, export_run, prune_runs])
def manage_runs() -> None:
    """List, show, compare, export, resume and delete runs. RUN is an id, its prefix or suffix, a name, or `last`.

    \b
    Example:
      workbench runs show last
    """


@manage_runs.command("show")
@build_run_argument()
@set_option
@output_directory_option
@tables_option
def show_run(
    run_reference: str, overrides: dict[str, str], output_directory: Path | None, table_names: list[str]
) -> None:
    """Print a stored run's results without refitting. --set takes `view.` keys.

    \b
    Example:
      workbench runs show last --tables errors,features
      workbench runs show last --set view.show=threshold --set view.point=best-f1
    """
    from workbench import api
    from workbench.cli.results import report_run
    from workbench.reporting.experiment_validation import apply_view_changes
    from workbench.reporting.views.registry import check_table_names

    check_table_names(api.Run, table_names)
    run = apply_view_changes(api.open_run(run_reference), overrides)
    report_run(run, output_directory, table_names)


@manage_runs.command("audit")
@build_run_argument()
@output_directory_option
@jobs_option
def audit_run(run_reference: str, output_directory: Path | None) -> None:
    """Check a run for data leakage: refit a fast proxy model by group, by time and without its strongest columns.

    \b
    Example:
      workbench runs audit last
    """
    from workbench import api
    from workbench.cli.output import display_progress, print_written_paths
    from workbench.cli.results import print_views
    from workbench.diagnostics.leakage import run_audit

    with display_progress() as progress:
        audited_run = run_audit(api.open_run(run_reference), None, progress)
    print_views(audited_run, ["audit"], [])
    if output_directory:
        print_written_paths(api.export(audited_run, output_directory, ["audit"]))


@manage_runs.command("compare")
@build_run_argument("run_references", nargs=-1)
@output_directory_option
@tables_option
def compare_runs(run_references: tuple[str, ...], output_directory: Path | None, table_names: list[str]) -> None:
    """Overlay the curves of runs and, for two, test the difference. RUN:FIT selects the configuration of one fit.

    \b
    Examples:
      workbench runs compare baseline last
      workbench runs compare last:1 last:2
    """
    from workbench import api
    from workbench.cli.output import print_written_paths
    from workbench.cli.results import print_views
    from workbench.reporting.views.registry import check_table_names

    comparison = api.compare(*run_references)
    check_table_names(api.Run, table_names)
    written_paths = api.export(comparison, output_directory, table_names) if output_directory else []
    print_views(comparison, table_names, [], max_rows=20)
    print_written_paths(written_paths)


@manage_runs.command("import")
@click.argument("predictions_path", metavar="FILE", type=click.Path(path_type=Path))
@click.option(
    "--data", "source", metavar="SOURCE", required=True, help="The dataset or recipe whose test rows were predicted."
)
@set_option
@output_directory_option
@tables_option
def import_run(
    predictions_path: Path,
    source: str,
    overrides: dict[str, str],
    output_directory: Path | None,
    table_names: list[str],
) -> None:
    """Store another tool's predictions or scores as a run.

    \b
    Example:
      workbench runs import crude.out --data reuters --set data.positive=crude
    """
    from workbench import api
    from workbench.cli.results import report_run
    from workbench.reporting.views.registry import check_table_names

    check_table_names(api.Run, table_names)
    run = api.import_predictions(predictions_path, source, set=overrides)
    report_run(run, output_directory, table_names)


@manage_runs.command("resume")
@build_run_argument()
@output_directory_option
@tables_option
@jobs_option
@cluster_option
def resume_run(run_reference: str, output_directory: Path | None, table_names: list[str], cluster: str | None) -> None:
    """Complete a run that was cancelled or interrupted.

    \b
    Example:
      workbench runs resume last
    """
    from workbench import api
    from workbench.cli.results import execute_and_exit
    from workbench.experiments.storage.history import find_run

    execution = api.Execution(find_run(run_reference), cluster=cluster)
    execute_and_exit(execution, output_directory, table_names)


@manage_runs.command("cancel")
@build_run_argument()
def cancel_run(run_reference: str) -> None:
    """Cancel a run that is active in another process. Its finished fits are kept.

    \b
    Example:
      workbench runs cancel last
    """
    from workbench.experiments.storage.history import find_run

    run_directory = find_run(run_reference)
    if not run_directory.is_running:
        raise InputError(f"run {run_directory.id} is not running")
    run_directory.cancel()


@manage_runs.command("name")
@build_run_argument()
@click.argument("name")
def set_run_name(run_reference: str, name: str) -> None:
    """Set a run's name, which can then be used as RUN.

    \b
    Example:
      workbench runs name last baseline
    """
    from workbench.experiments.storage.history import find_run, rename_run

    rename_run(find_run(run_reference), name)


@manage_runs.command("delete")
@build_run_argument("run_references", nargs=-1)
def delete_runs(run_references: tuple[str, ...]) -> None:
    """Delete runs permanently.

    \b
    Example:
      workbench runs delete last
    """
    from workbench.cli.output import print_message
    from workbench.experiments.storage.cleanup import remove_orphaned_files
    from workbench.experiments.storage.history import find_run

    remove_orphaned_files()
    directories_by_id = {directory.id: directory for directory in map(find_run, run_references)}
    for run_id, run_directory in directories_by_id.items():
        run_directory.delete()
        print_message(f"deleted {run_id}")
