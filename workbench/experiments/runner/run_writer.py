"""Incremental storage of a run, and lookup of the stored fits that can be reused."""

import os
import secrets
import shutil
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import IO

from workbench.core.dataset import Dataset
from workbench.core.errors import InputError, describe_error
from workbench.core.issues import RunWarning
from workbench.core.system.paths import create_private_directory, get_home_path
from workbench.experiments.results.fit import IMPORTED, FitResult
from workbench.experiments.results.run import Run
from workbench.experiments.runner.task import FitTask
from workbench.experiments.storage.codec import CorruptFileError, is_valid_archive
from workbench.experiments.storage.history import list_run_directories
from workbench.experiments.storage.liveness import HEARTBEAT_INTERVAL_SECONDS, acquire_run_lock
from workbench.experiments.storage.run_directory import RunDirectory

_CANCEL_POLL_SECONDS = 0.4  # infrequent, to limit the load on a network file system


class RunWriter:
    """The writer of one run directory. A write error does not stop the run, but adds to `storage_warnings`."""

    def __init__(self, resumed_directory: RunDirectory | None = None) -> None:
        self.run_directory = resumed_directory or RunDirectory(get_home_path("runs") / _generate_run_id())
        self.storage_warnings: tuple[RunWarning, ...] = ()
        self._start_time = resumed_directory.read_header()["started"] if resumed_directory else time.time()
        self._is_new = not resumed_directory
        self._last_heartbeat_time = time.monotonic()
        self._last_cancel_poll_time = time.monotonic()
        self._text_fingerprints = self.run_directory.load_text_fingerprints()
        self._lock_file: IO[bytes] | None = None

    def open_run(self, run: Run) -> None:
        """Lock the run directory and write the header of `run`. Raise InputError if another process has the lock.

        A new directory is created under a hidden name and then renamed, so that it is never visible without a header.
        """
        path = self.run_directory.path
        with self._catch_storage_errors():
            is_resumed = path.exists()
            directory = self.run_directory if is_resumed else RunDirectory(path.with_name(f".{path.name}"))
            create_private_directory(directory.path)
            lock_file = acquire_run_lock(directory.path)
            if not lock_file:
                raise InputError(f"run {self.run_directory.id} is still running")
            self._lock_file = lock_file
            (path / "cancel").unlink(missing_ok=True)
            if is_resumed:
                for name in directory.find_misattributed_fits(directory.read_header()):
                    directory.get_fit_paths()[name].unlink()
            directory.write_header(run, self._start_time)
            directory.path.rename(path)

    def close_run(self, run: Run) -> None:
        """Write the final header of `run`, and release the lock."""
        self.update_header(run)
        if self._lock_file:
            with self._lock_file, suppress(OSError):
                (self.run_directory.path / "lock").unlink()

    def update_header(self, run: Run) -> None:
        with self._catch_storage_errors():
            if self.run_directory.path.exists():
                self.run_directory.write_header(run, self._start_time)

    def discard_run(self) -> None:
        """Delete the directory of a new run whose input was rejected. A resumed run is not deleted."""
        if self._is_new:
            shutil.rmtree(self.run_directory.path, ignore_errors=True)

    def send_heartbeat(self) -> None:
        """Update the header's modification time, at most once per heartbeat interval."""
        now = time.monotonic()
        if now - self._last_heartbeat_time > HEARTBEAT_INTERVAL_SECONDS:
            self._last_heartbeat_time = now
            with suppress(OSError):
                os.utime(self.run_directory.path / "run.json")

    def poll_cancel_request(self) -> bool:
        """Return whether another process has requested cancellation. Between polls, return False."""
        now = time.monotonic()
        if now - self._last_cancel_poll_time < _CANCEL_POLL_SECONDS:
            return False
        self._last_cancel_poll_time = now
        return os.access(self.run_directory.path / "cancel", os.F_OK)

    def save_fit(self, task: FitTask, fit: FitResult) -> None:
        with self._catch_storage_errors():
            if self.run_directory.path.exists():
                self.run_directory.codec.save(fit, self._get_fit_path(task))
                self._save_text_fingerprints(task.dataset)

    def save_dataset(self, dataset: Dataset) -> None:
        """Save a copy of `dataset`, as a hard link to another run's copy if that has the same parsers."""
        path = self.run_directory.path / "data" / f"{dataset.fingerprint}.npz"
        codec = self.run_directory.codec
        with self._catch_storage_errors():
            if is_valid_archive(path) or not self.run_directory.path.exists():
                return
            path.parent.mkdir(0o700, exist_ok=True)
            other_paths = (directory.path / "data" / path.name for directory in list_run_directories())
            for other_path in filter(is_valid_archive, other_paths):
                with suppress(OSError, CorruptFileError):
                    if codec.load(other_path, load_arrays=False).parser_fingerprint == dataset.parser_fingerprint:
                        path.hardlink_to(other_path)
                        return
            codec.save(dataset, path)

    def load_finished_fits(self, tasks: Sequence[FitTask]) -> Iterator[tuple[FitTask, FitResult]]:
        """Load the fits that a resumed run has finished. Raise InputError if one matches none of `tasks`."""
        path_by_name = self.run_directory.get_fit_paths()
        if path_by_name.keys() - {self._get_fit_path(task).stem for task in tasks}:
            raise InputError(
                f"run {self.run_directory.id} cannot be resumed, because its data or workbench itself has changed; "
                "run its experiment again"
            )
        location_by_key = {_parse_cache_key(name): (self.run_directory, path) for name, path in path_by_name.items()}
        return _load_fits(tasks, location_by_key)

    def load_reusable_fits(self, tasks: Sequence[FitTask]) -> Iterator[tuple[FitTask, FitResult]]:
        """Load the fits of other runs that have the same config, data and code as one of `tasks`."""
        required_keys = {task.cache_key for task in tasks}
        location_by_key = {}
        for directory in sorted(list_run_directories(), key=lambda directory: directory.id):
            with suppress(OSError), os.scandir(directory.path / "fits") as entries:
                for entry in entries:
                    key = _parse_cache_key(entry.name)
                    if key in required_keys:
                        location_by_key[key] = directory, Path(entry)
        return _load_fits(tasks, location_by_key)

    def _save_text_fingerprints(self, dataset: Dataset) -> None:
        """Record the cache fingerprint of each text column of `dataset`, or of the column that it is a subset of."""
        columns = [column.origin[0] if column.origin else column for column in dataset.text_columns]
        fingerprints = {column.fingerprint for column in columns}
        if not fingerprints <= self._text_fingerprints:
            self._text_fingerprints |= fingerprints
            self.run_directory.save_text_fingerprints(self._text_fingerprints)

    def _get_fit_path(self, task: FitTask) -> Path:
        return self.run_directory.path / "fits" / f"{task.number}-{task.cache_key}.npz"

    @contextmanager
    def _catch_storage_errors(self) -> Iterator[None]:
        """Suppress OSError, and record the first one in `storage_warnings`."""
        try:
            yield
        except OSError as error:
            if not self.storage_warnings:
                warning = RunWarning(
                    f"This run is not being stored in {get_home_path('runs')}: "
                    f"{error.strerror or describe_error(error)}. "
                    "Export its results, or set WORKBENCH_HOME to another directory."
                )
                self.storage_warnings = (warning,)


def _generate_run_id() -> str:
    return f"{time.strftime('%Y%m%d-%H%M%S')}-{secrets.token_hex(3)}"


def _parse_cache_key(file_name: str) -> str:
    """Return the cache key in the name of a fit's file, with or without its extension."""
    return file_name.removesuffix(".npz").partition("-")[2]


def _load_fits(
    tasks: Sequence[FitTask], location_by_key: dict[str, tuple[RunDirectory, Path]]
) -> Iterator[tuple[FitTask, FitResult]]:
    """Yield each of `tasks` that has a usable stored fit, with that fit renumbered for the task."""
    for task in tasks:
        if task.cache_key not in location_by_key:
            continue
        directory, path = location_by_key[task.cache_key]
        try:
            fit: FitResult = directory.codec.load(path)
        except CorruptFileError:
            continue
        if fit.status not in ("failed", "cancelled") and fit.model_name != IMPORTED:
            params = {**fit.params, "split.repeats": task.config.split.repeats}
            yield task, replace(fit, number=task.number, swept_params=task.config.swept_params, params=params)
