"""The `workbench runs list` and `workbench runs prune` commands, which report and free disk space."""

import re
import sys
from collections.abc import Sequence
from typing import TYPE_CHECKING

import click

from workbench.core.errors import InputError

if TYPE_CHECKING:
    from workbench.experiments.storage.history import RunSummary

_SECONDS_PER_UNIT = {"h": 3_600, "d": 86_400, "w": 7 * 86_400}
_SIZE_COLUMN_WIDTH = 8


@click.command("list")
@click.argument("words", nargs=-1)
def list_runs(words: tuple[str, ...]) -> None:
    """List the stored runs that match all WORDS, newest first, with their disk usage.

    \b
    Example:
      workbench runs list reuters done
    """
    from workbench import api
    from workbench.cli.output import print_message
    from workbench.experiments.storage.history import compute_disk_usage

    runs = api.history(" ".join(words))
    _print_run_table([run for run in runs if run.status != "unreadable"])
    total_bytes = compute_disk_usage(runs)
    total_line = f"{_format_run_count(runs)}, {_format_size(total_bytes)} in total"
    if total_bytes < sum(compute_disk_usage([run]) for run in runs):
        total_line += ", with the data that they share counted once"
    print(total_line)
    for run in runs:
        if run.status == "unreadable":
            print_message(f"warning: {run.title}")


@click.command("prune")
@click.option(
    "--older-than",
    "min_age",
    metavar="AGE",
    help="The minimum age, such as 12h, 30d or 8w. Default: 30d, or no minimum with --keep.",
)
@click.option("--keep", "keep_count", type=click.IntRange(0), metavar="N", help="Keep the N newest runs.")
@click.option("--yes", "is_confirmed", is_flag=True, help="Do not ask for confirmation.")
def prune_runs(min_age: str | None, keep_count: int | None, is_confirmed: bool) -> None:
    """List old runs and delete them after confirmation. Named and active runs are kept.

    \b
    Examples:
      workbench runs prune
      workbench runs prune --older-than 7d --keep 20 --yes
    """
    from workbench import api
    from workbench.cli.output import print_message
    from workbench.experiments.storage.cleanup import remove_orphaned_files
    from workbench.experiments.storage.history import compute_disk_usage, get_run_directory, select_prunable_runs

    if min_age is None:
        min_age = "30d" if keep_count is None else "0d"
    min_age_seconds = _parse_age(min_age)
    remove_orphaned_files()
    all_runs = api.history()
    old_runs = select_prunable_runs(all_runs, min_age_seconds, keep_count or 0)
    if not old_runs:
        print_message("there is no run to prune")
        return
    _print_run_table(old_runs)
    initial_bytes = compute_disk_usage(all_runs)

    def format_freed_size(deleted_runs: Sequence[RunSummary]) -> str:
        remaining_bytes = compute_disk_usage(run for run in all_runs if run not in deleted_runs)
        return _format_size(initial_bytes - remaining_bytes)

    if not is_confirmed:
        if not sys.stdin.isatty():
            raise InputError("nothing was deleted, since confirmation needs a terminal; --yes deletes these runs")
        question = f"Permanently delete {_format_run_count(old_runs)}, to free {format_freed_size(old_runs)}?"
        if not click.confirm(question, err=True):
            print_message("nothing was deleted")
            return
        # A run may have been named or resumed while the prompt was waiting.
        prunable_ids = {run.id for run in select_prunable_runs(api.history(), min_age_seconds, 0)}
        old_runs = [run for run in old_runs if run.id in prunable_ids]
    for run in old_runs:
        get_run_directory(run.id).delete()
    print_message(f"deleted {_format_run_count(old_runs)}, which freed {format_freed_size(old_runs)}")


def _parse_age(age: str) -> float:
    """Return `age`, such as `30d`, in seconds."""
    match = re.fullmatch(r"(\d+(?:\.\d+)?) ?([hdw])", age)
    if not match:
        raise InputError(f"--older-than takes hours, days or weeks, such as 12h, 30d or 8w, not '{age}'")
    return float(match[1]) * _SECONDS_PER_UNIT[match[2]]


def _print_run_table(runs: Sequence[RunSummary]) -> None:
    from workbench.cli.output import print_rows
    from workbench.experiments.storage.history import compute_disk_usage

    rows = [("run", "status", "fits", "disk".rjust(_SIZE_COLUMN_WIDTH), "title")]
    for run in runs:
        size = _format_size(compute_disk_usage([run])).rjust(_SIZE_COLUMN_WIDTH)
        title = f"{run.name}: {run.title}" if run.name else run.title
        rows.append((run.id, run.status, f"{run.finished}/{run.planned}", size, title))
    print_rows(rows)


def _format_run_count(runs: Sequence[RunSummary]) -> str:
    return "1 run" if len(runs) == 1 else f"{len(runs):,} runs"


def _format_size(byte_count: int) -> str:
    if byte_count < 1e6:
        return f"{byte_count / 1e3:.0f} kB"
    if byte_count < 1e9:
        return f"{byte_count / 1e6:.1f} MB"
    return f"{byte_count / 1e9:.1f} GB"
