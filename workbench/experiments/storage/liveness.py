"""Detection of whether the process that owns a run is alive, on this host or on another that shares the home directory.

The owner holds a file lock, which persists while the process is suspended and is released when it exits. Some network
file systems do not propagate locks, so the owner also updates the modification time of `run.json` as a heartbeat.
"""

import fcntl
import os
import platform
import time
from contextlib import suppress
from pathlib import Path
from typing import IO

from workbench.core.system.temporary import get_age_seconds

HEARTBEAT_INTERVAL_SECONDS = 10
_HEARTBEAT_TIMEOUT_SECONDS = 90  # NFS clients cache modification times
_LOCK_ATTEMPTS = 20
_LOCK_RETRY_SECONDS = 0.01


def acquire_run_lock(run_directory: Path) -> IO[bytes] | None:
    """Return the lock file of `run_directory`, locked until it is closed; or None if another process holds the lock."""
    lock_file = os.fdopen(os.open(run_directory / "lock", os.O_RDWR | os.O_CREAT, 0o600), "rb+")
    for _ in range(_LOCK_ATTEMPTS):  # `is_owner_alive` in another process may hold a shared lock briefly
        if _try_lock(lock_file, fcntl.LOCK_EX):
            return lock_file
        time.sleep(_LOCK_RETRY_SECONDS)
    lock_file.close()
    return None


def is_owner_alive(run_directory: Path, host: str, pid: int) -> bool:
    """Return whether the process `pid` on `host` is still executing the run in `run_directory`."""
    import psutil

    with suppress(OSError), (run_directory / "lock").open("rb") as lock_file:
        if not _try_lock(lock_file, fcntl.LOCK_SH):
            return True
    has_recent_heartbeat = get_age_seconds(run_directory / "run.json") < _HEARTBEAT_TIMEOUT_SECONDS
    if host != platform.node():
        return has_recent_heartbeat
    try:
        status = psutil.Process(pid).status()
    except psutil.Error:
        return False
    return status == psutil.STATUS_STOPPED or (has_recent_heartbeat and status != psutil.STATUS_ZOMBIE)


def _try_lock(lock_file: IO[bytes], lock_mode: int) -> bool:
    """Lock `lock_file` in `lock_mode` without blocking. Return False only if another process holds the lock."""
    try:
        fcntl.flock(lock_file, lock_mode | fcntl.LOCK_NB)
    except OSError as error:
        return not isinstance(error, BlockingIOError)  # any other error means that the file system has no locks
    return True
