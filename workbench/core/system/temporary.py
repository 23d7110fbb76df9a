"""Temporary files whose names identify their process, so that those of a killed process can be removed."""

import hashlib
import os
import platform
import re
import secrets
import shutil
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

_PROCESS_TOKEN = re.compile(r"(?P<owner>[0-9a-f]{8})-(?P<pid>\d{1,9})-[0-9a-f]{8}")
_TEMPORARY_NAME = re.compile(rf"\.workbench-(?P<token>{_PROCESS_TOKEN.pattern})\.part(\.[^.]*)?")
_MAX_AGE_SECONDS = 86_400  # for a process on another host, whose pid cannot be checked


def create_process_token() -> str:
    """Return a unique string that identifies this host, user and process."""
    return f"{_get_owner_hash()}-{os.getpid()}-{secrets.token_hex(4)}"


def get_local_pid(token: str) -> int | None:
    """Return the pid in `token`, or None unless this user created `token` on this host."""
    match = _PROCESS_TOKEN.fullmatch(token)
    if match and match["owner"] == _get_owner_hash():
        return int(match["pid"])
    return None


def has_exited(token: str) -> bool:
    """Return whether the process that created `token` is known to have exited."""
    import psutil

    pid = get_local_pid(token)
    if pid is None:
        return False
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True
    except psutil.AccessDenied:
        return False


def create_temporary_name(suffix: str = "") -> str:
    """Return a hidden file name that ends in `suffix` and that `remove_abandoned_files` recognizes."""
    return f".workbench-{create_process_token()}.part{suffix}"


@contextmanager
def create_scratch_directory() -> Iterator[Path]:
    """Yield a private directory under TMPDIR, and remove it on exit. Remove those of killed processes first."""
    parent = Path(tempfile.gettempdir())
    remove_abandoned_files(parent)
    directory = parent / create_temporary_name()
    directory.mkdir(0o700)
    try:
        yield directory
    finally:
        shutil.rmtree(directory, ignore_errors=True)


def is_abandoned(path: Path) -> bool:
    """Return whether `path` is a temporary file whose process has exited, or that is over a day old."""
    match = _TEMPORARY_NAME.fullmatch(path.name)
    if not match:
        return False
    return has_exited(match["token"]) or get_age_seconds(path) > _MAX_AGE_SECONDS


def remove_abandoned_files(directory: Path) -> None:
    """Remove the abandoned temporary files and directories that are directly in `directory`."""
    for path in directory.glob(".workbench-*"):
        with suppress(OSError):  # another process removed it first, or another user owns it
            if not is_abandoned(path):
                continue
            if path.is_dir():
                shutil.rmtree(path)
            else:
                path.unlink()


def get_age_seconds(path: Path) -> float:
    """Return the time since `path` was modified, by the clock of its file system."""
    return get_file_system_time(path.parent) - path.lstat().st_mtime


def get_file_system_time(directory: Path) -> float:
    """Return the time by the clock that timestamps files in `directory`; on NFS that is the server's."""
    with suppress(OSError), tempfile.TemporaryFile(dir=directory, prefix=".") as file:
        return os.fstat(file.fileno()).st_mtime
    return time.time()


def _get_owner_hash() -> str:
    return hashlib.sha256(f"{os.getuid()}@{platform.node()}".encode()).hexdigest()[:8]
