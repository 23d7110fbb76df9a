"""Execution of a run from the command line, and printing of its views."""

import signal
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path

from workbench import api
from workbench.cli.output import DEFAULT_MAX_ROWS, display_progress, print_blocks, print_message, print_written_paths
from workbench.core.display import Page
from workbench.core.system.signals import detach_from_terminal
from workbench.experiments.results.dataset_summary import DatasetSummary
from workbench.reporting.export.files import describe_omitted_tables
from workbench.reporting.views.expectations import describe_check_failures
from workbench.reporting.views.registry import build_views, check_table_names, get_initial_view_names, select_views
from workbench.reporting.views.warnings import collect_warnings

_MAX_PAGES = 10


def execute_and_exit(execution: api.Execution, output_directory: Path | None, table_names: Sequence[str]) -> None:
    """Run `execution`, report its results and exit with its status.

    SIGINT and SIGTERM cancel the run. After SIGHUP it continues without the terminal.
    """
    check_table_names(api.Run, table_names)
    if output_directory:
        output_directory.mkdir(parents=True, exist_ok=True)  # so that an invalid path fails before the fits start
    signal.signal(signal.SIGHUP, lambda *_: detach_from_terminal())
    previous_handlers = {}
    for signal_number in (signal.SIGINT, signal.SIGTERM):
        previous_handlers[signal_number] = signal.signal(signal_number, lambda *_: execution.cancel())
    try:
        with display_progress(execution.progress):
            run = execution.run()
    finally:
        for signal_number, handler in previous_handlers.items():
            signal.signal(signal_number, handler)
    report_run(run, output_directory, table_names)
    if run.status == "cancelled":
        sys.exit(130)
    sys.exit(1 if run.failed or describe_check_failures(run) else 0)


def report_run(run: api.Run, output_directory: Path | None, table_names: Sequence[str]) -> None:
    """Print the views and warnings of `run`, and export its tables if `output_directory` is set."""
    try:
        written_paths = api.export(run, output_directory, table_names) if output_directory else []
    finally:  # print the results even if the export fails, as on a full disk
        printed_view_names = print_views(run, table_names, ["summary"])
        if run.checks and not table_names:
            print_views(run, ["checks"], [])

    applicable_table_names = {name for view in select_views(run, table_names) for name in view.table_names}
    messages = [
        f"the table {name} does not apply to this run" for name in table_names if name not in applicable_table_names
    ]
    messages += [str(warning) for warning in collect_warnings(run) if not warning.is_applied]
    if output_directory and not table_names:
        messages += describe_omitted_tables(run)
    for message in messages:
        print_message(f"warning: {message}")
    if "report" not in printed_view_names:  # the report card includes these notes
        for note in run.notes:
            if note.is_applied:
                print_message(f"note: {note}")
    print_message(f"run {run.id}: {run.progress_text}")
    print_written_paths(written_paths)


def print_views(
    source: api.Run | DatasetSummary,
    table_names: Sequence[str],
    fallback_view_names: Iterable[str],
    max_rows: int = DEFAULT_MAX_ROWS,
) -> list[str]:
    """Print views of `source` and return their names.

    The views are those that build `table_names`, or else the initial views of `source`, or else `fallback_view_names`.
    """
    if table_names:
        selected_views = select_views(source, table_names)
    else:
        available_views = build_views(source)
        view_names = get_initial_view_names(source, available_views) or fallback_view_names
        selected_views = [available_views[name] for name in view_names if name in available_views]
    for view in selected_views:
        _print_pages(view.title, view.build_pages(source), max_rows)
    return [view.name for view in selected_views]


def _print_pages(view_title: str, pages: Sequence[Page], max_rows: int) -> None:
    for page in pages[:_MAX_PAGES]:
        print_blocks(page.build_blocks(), f"{view_title}: {page.title}", max_rows)
    omitted_count = len(pages) - _MAX_PAGES
    if omitted_count > 0:
        print_message(f"{omitted_count} more pages of {view_title} are not printed; --out DIR writes them all")
