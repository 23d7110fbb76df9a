"""Temporary files in the user's directories. A symlink in the home directory lets later cleanups find each."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from workbench.core.system.paths import create_private_directory, get_home_path
from workbench.core.system.temporary import create_temporary_name, is_abandoned, remove_abandoned_files


@contextmanager
def stage_file(directory: Path, suffix: str, mode: int) -> Iterator[Path]:
    """Yield a new empty file in `directory`, and remove it on exit unless it was renamed."""
    path = directory.absolute() / create_temporary_name(suffix)
    link = get_home_path("staging") / path.name
    with suppress(OSError):  # if the home directory is read-only, only the next export to `directory` cleans up
        create_private_directory(link.parent)
        link.symlink_to(path)
    try:
        path.touch(mode, exist_ok=False)
        yield path
    finally:
        path.unlink(missing_ok=True)
        with suppress(OSError):
            link.unlink()


def remove_abandoned_exports() -> None:
    """Remove the files that `stage_file` created for a process that was then killed."""
    for link in get_home_path("staging").glob(".workbench-*"):
        with suppress(OSError):
            if is_abandoned(link):
                remove_abandoned_files(link.readlink().parent)
                link.unlink()
