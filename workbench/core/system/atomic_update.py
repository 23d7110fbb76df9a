"""Read-modify-write of a file that several processes share, with no reliance on `flock` or on synchronized clocks.

The lock is a directory that holds one file, named after its owner. A process takes the lock by renaming such a
directory to the lock path, which fails while a non-empty one exists. The owner writes the new content to its file and
renames that over the target. Breaking a lock deletes that file, so an owner that was only suspended cannot overwrite
later updates: its rename fails, and it starts again.
"""

import errno
import shutil
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from workbench.core.errors import WorkbenchError
from workbench.core.system.temporary import (
    create_process_token,
    create_temporary_name,
    has_exited,
    remove_abandoned_files,
)

_STALE_LOCK_SECONDS = 5.0
_TIMEOUT_SECONDS = 30.0
_POLL_SECONDS = 0.01


def update_file(path: Path, build_content: Callable[[], bytes]) -> None:
    """Replace the content of `path` with `build_content()`, which may read `path` and may be called repeatedly."""
    path = path.resolve()
    path.parent.mkdir(parents=True, exist_ok=True)
    remove_abandoned_files(path.parent)
    lock_directory = path.with_name(f".{path.name}.lock")
    deadline = time.monotonic() + _TIMEOUT_SECONDS
    while True:
        owner_file = _acquire_lock(lock_directory, deadline)
        try:
            if _commit_content(build_content(), owner_file, path):
                return
        finally:
            owner_file.unlink(missing_ok=True)
            with suppress(OSError):  # another process has already acquired the lock
                lock_directory.rmdir()


def _commit_content(content: bytes, owner_file: Path, path: Path) -> bool:
    """Replace `path` with `content`. Return False, leaving `path` unchanged, if the lock was broken."""
    try:
        with owner_file.open("r+b") as file:  # this mode fails if the file was deleted
            file.write(content)
        if path.exists():
            shutil.copymode(path, owner_file)
        owner_file.replace(path)
    except FileNotFoundError:
        return False
    return True


def _acquire_lock(lock_directory: Path, deadline: float) -> Path:
    """Wait for the lock until the monotonic time `deadline`, and return this process's file in `lock_directory`."""
    token = create_process_token()
    staging_directory = lock_directory.with_name(create_temporary_name())
    first_seen_times: dict[str, float] = {}
    staging_directory.mkdir()
    try:
        with suppress(OSError):  # any writer of the parent can break the lock; some file systems lack modes
            shutil.copymode(lock_directory.parent, staging_directory)
        (staging_directory / token).touch()
        while time.monotonic() < deadline:
            try:
                staging_directory.rename(lock_directory)
            except OSError as error:
                if error.errno not in (errno.ENOTEMPTY, errno.EEXIST):
                    raise
            else:
                return lock_directory / token
            _break_stale_lock(lock_directory, first_seen_times)
            time.sleep(_POLL_SECONDS)
    finally:
        shutil.rmtree(staging_directory, ignore_errors=True)
    raise WorkbenchError(f"timed out after {_TIMEOUT_SECONDS:.0f} s waiting for {lock_directory}; nothing was saved")


def _break_stale_lock(lock_directory: Path, first_seen_times: dict[str, float]) -> None:
    """Break the lock if its owner has exited or timed out. `first_seen_times` maps owners to monotonic times."""
    now = time.monotonic()
    for owner_file in lock_directory.glob("*"):
        lock_age_seconds = now - first_seen_times.setdefault(owner_file.name, now)
        if lock_age_seconds > _STALE_LOCK_SECONDS or has_exited(owner_file.name):
            owner_file.unlink(missing_ok=True)
    with suppress(OSError):  # it is removed only if empty; some file systems cannot rename over a directory
        lock_directory.rmdir()
