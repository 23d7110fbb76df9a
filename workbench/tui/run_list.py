"""The app's list of runs: the stored runs, and this process's executions that are active or could not be stored."""

import time
from typing import NamedTuple

from workbench import api
from workbench.experiments.storage.history import RunSummary, get_run_directory
from workbench.experiments.storage.run_directory import RunDirectory
from workbench.tui.widgets.browser import BrowserItem

RunHandle = api.Execution | RunDirectory

_STATUS_PREFIXES = {"running": "… ", "cancelled": "x ", "interrupted": "! ", "failed": "! ", "unreadable": "? "}


class ComparisonMark(NamedTuple):
    """A run, or one of its fits, that is marked for comparison."""

    run_id: str
    fit_number: int | None


class RunList:
    """The runs that the app can display, and the marks on them."""

    def __init__(self) -> None:
        self.active_executions: list[api.Execution] = []
        self.marks: list[ComparisonMark] = []
        self._executions_by_id: dict[str, api.Execution] = {}

    def add_execution(self, execution: api.Execution) -> None:
        self._executions_by_id[execution.id] = execution
        self.active_executions.append(execution)

    def finish_execution(self, execution: api.Execution) -> None:
        """Remove `execution` from the active list, and release it from memory if it is stored."""
        self.active_executions.remove(execution)
        if execution.is_stored:
            self._executions_by_id.pop(execution.id, None)

    def remove_run(self, run_id: str) -> None:
        self._executions_by_id.pop(run_id, None)
        self.marks = [mark for mark in self.marks if mark.run_id != run_id]

    def get_run(self, run_id: str) -> RunHandle:
        return self._executions_by_id.get(run_id) or get_run_directory(run_id)

    def toggle_mark(self, run_id: str, fit_number: int | None) -> None:
        mark = ComparisonMark(run_id, fit_number)
        if mark in self.marks:
            self.marks.remove(mark)
        else:
            self.marks.append(mark)

    def build_items(self) -> list[BrowserItem]:
        """Return an item for each run, with this process's executions first."""
        snapshots = [execution.snapshot() for execution in reversed(self._executions_by_id.values())]
        summaries = {run.id: RunSummary(run.id, run.title, run.status) for run in snapshots}
        summaries |= {summary.id: summary for summary in api.history()}
        marked_ids = {mark.run_id for mark in self.marks}
        return [_build_run_item(summary, summary.id in marked_ids) for summary in summaries.values()]


def _build_run_item(run: RunSummary, is_marked: bool) -> BrowserItem:
    mark_prefix = "* " if is_marked else ""
    status_prefix = _STATUS_PREFIXES.get(run.status, "")
    title = f"{_shorten_timestamp(run.start_time_text)} {run.name or run.title}".strip()
    return BrowserItem(
        "Runs",
        run.id,
        mark_prefix + status_prefix + title,
        is_dimmed=run.status == "unreadable",
        description=f"{run.id} {run.status} {run.start_time_text} {run.title}",
        is_running=run.status == "running",
    )


def _shorten_timestamp(timestamp: str) -> str:
    """Return the time of `timestamp` (`YYYY-MM-DD HH:MM`) if it is today, or else its month and day."""
    is_today = timestamp.startswith(time.strftime("%Y-%m-%d"))
    return timestamp[11:] if is_today else timestamp[5:10]
