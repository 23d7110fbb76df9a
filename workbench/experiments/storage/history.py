"""Listing, lookup and naming of the stored runs."""

import re
import time
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property

from workbench.core.errors import InputError, format_truncated_list
from workbench.core.system.paths import get_home_path
from workbench.experiments.storage.codec import CorruptFileError
from workbench.experiments.storage.run_directory import RunDirectory


@dataclass(frozen=True)
class RunSummary:
    """The header fields of a stored run, for listing it without loading its fits."""

    id: str
    title: str  # the error message, if the status is "unreadable"
    status: str
    name: str = ""
    finished: int = 0  # the number of finished fits
    planned: int = 0  # the total number of fits
    started: float = 0.0  # a Unix timestamp
    seconds: float = 0.0

    @property
    def start_time_text(self) -> str:
        """The local start time as `YYYY-MM-DD HH:MM`, or "" if it is unknown."""
        return time.strftime("%Y-%m-%d %H:%M", time.localtime(self.started)) if self.started else ""

    @cached_property
    def file_sizes(self) -> dict[tuple[int, int], int]:
        """The size in bytes of each file of the run, keyed by device and inode so that hard links share a key."""
        sizes = {}
        for directory, _, file_names in get_run_directory(self.id).path.walk():
            for file_name in file_names:
                with suppress(OSError):  # an active run renames its temporary files
                    stat = (directory / file_name).lstat()
                    sizes[stat.st_dev, stat.st_ino] = stat.st_size
        return sizes

    def matches_query(self, query: str) -> bool:
        """Return whether each word of `query` occurs in the id, name, title, status or start time, ignoring case."""
        searchable_text = f"{self.id} {self.name} {self.title} {self.status} {self.start_time_text}".casefold()
        return all(word in searchable_text for word in query.casefold().split())


def get_run_directory(run_id: str) -> RunDirectory:
    """Return the directory of the run `run_id`, which need not exist."""
    return RunDirectory(get_home_path("runs") / run_id)


def list_run_directories() -> list[RunDirectory]:
    """Return the directories of all stored runs, except hidden ones that are being created or deleted."""
    with suppress(OSError):
        return [RunDirectory(path) for path in get_home_path("runs").iterdir() if not path.name.startswith(".")]
    return []


def list_run_summaries(query: str = "") -> list[RunSummary]:
    """Return the summaries of the stored runs that match `query`, newest first."""
    summaries = [_read_summary(run_directory) for run_directory in list_run_directories()]
    summaries.sort(key=lambda summary: (summary.started, summary.id), reverse=True)
    return [summary for summary in summaries if summary.matches_query(query)]


def compute_disk_usage(runs: Iterable[RunSummary]) -> int:
    """Return the total size of `runs` in bytes. A hard-linked file counts once."""
    size_by_inode: dict[tuple[int, int], int] = {}
    for run in runs:
        size_by_inode |= run.file_sizes
    return sum(size_by_inode.values())


def select_prunable_runs(runs: Iterable[RunSummary], min_age_seconds: float, retained_count: int) -> list[RunSummary]:
    """Return those of `runs`, which are sorted newest first, that started over `min_age_seconds` ago.

    The `retained_count` newest runs are excluded, as are named, running and unreadable runs.
    """
    readable_runs = [run for run in runs if run.status != "unreadable"]
    candidates = readable_runs[retained_count:]
    if min_age_seconds:
        cutoff_time = time.time() - min_age_seconds
        candidates = [run for run in candidates if run.started < cutoff_time]
    return [run for run in candidates if not run.name and run.status != "running"]


def find_run(reference: str) -> RunDirectory:
    """Return the run that `reference` identifies: an id, a prefix or suffix of an id, a name, or "last"."""
    matches = _match_runs(reference, list_run_summaries())
    if len(matches) > 1:
        raise InputError(f"'{reference}' is ambiguous; it matches {format_truncated_list(run.id for run in matches)}")
    if not matches:
        raise InputError(f"there is no stored run '{reference}'; `workbench runs list` shows them")
    return get_run_directory(matches[0].id)


def rename_run(run_directory: RunDirectory, name: str) -> None:
    """Set the name of the run in `run_directory`. An empty `name` removes the current one."""
    name = name.strip()
    if name == "last" or re.search(r":\d+$", name):
        raise InputError(f"'{name}' is reserved, since it has the form `last` or `RUN:FIT`; choose another name")
    for run in list_run_summaries():
        if name and name in (run.name, run.id) and run.id != run_directory.id:
            raise InputError(f"run {run.id} is already called '{name}'")
    run_directory.set_name(name)


def _match_runs(reference: str, runs: list[RunSummary]) -> list[RunSummary]:
    """Return those of `runs` that `reference` matches. An exact id or name takes precedence over a partial id."""
    if not reference:
        return []
    if reference == "last":
        return [run for run in runs if run.status != "unreadable"][:1]
    exact_matches = [run for run in runs if reference in (run.id, run.name)]
    return exact_matches or [run for run in runs if run.id.startswith(reference) or run.id.endswith(reference)]


def _read_summary(run_directory: RunDirectory) -> RunSummary:
    """Return the summary of `run_directory`, with the status "unreadable" if its header is corrupt."""
    try:
        header = run_directory.read_header()
    except CorruptFileError as error:
        return RunSummary(run_directory.id, str(error), "unreadable")
    fields = {name: header[name] for name in ("title", "status", "finished", "planned", "started", "seconds")}
    return RunSummary(run_directory.id, name=header.get("name", ""), **fields)
