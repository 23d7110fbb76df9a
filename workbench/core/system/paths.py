"""The application's directories, and atomic writes of files that only their owner can read."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

import platformdirs

from workbench.core.system.temporary import create_temporary_name


def get_package_data_directory() -> Path:
    """Return the directory of the catalog and recipes: inside an installed package, or beside it in a checkout."""
    package_directory = Path(__file__).parents[2]
    installed_directory = package_directory / "data"
    return installed_directory if installed_directory.is_dir() else package_directory.parent / "data"


def get_home_path(name: str) -> Path:
    """Return the per-user path of `name`, such as `runs`, `downloads`, `cache` or a preferences file."""
    home_override = os.environ.get("WORKBENCH_HOME")
    if home_override:
        return Path(home_override).expanduser() / name
    if name == "cache":
        return platformdirs.user_cache_path("workbench")
    return platformdirs.user_data_path("workbench") / name


def get_data_directories() -> list[Path]:
    """Return the search path for catalog datasets: the entries of WORKBENCH_DATA, then the download directory."""
    entries = os.environ.get("WORKBENCH_DATA", "").split(os.pathsep)
    directories = [Path(entry).expanduser() for entry in entries if entry]
    return [*directories, get_home_path("downloads")]


def create_private_directory(path: Path) -> None:
    """Create the directory `path` and its parent with mode 0700, unless they exist."""
    if not path.is_dir():
        for directory in (path.parent, path):
            directory.mkdir(mode=0o700, parents=True, exist_ok=True)


@contextmanager
def open_private_file(path: Path) -> Iterator[IO[bytes]]:
    """Yield a binary file with mode 0600, which atomically replaces `path` if the `with` block succeeds."""
    create_private_directory(path.parent)
    temporary_path = path.with_name(create_temporary_name())
    file_descriptor = os.open(temporary_path, os.O_RDWR | os.O_CREAT | os.O_EXCL, 0o600)
    try:
        with os.fdopen(file_descriptor, "wb") as file:
            yield file
        temporary_path.replace(path)
    finally:
        temporary_path.unlink(missing_ok=True)


def write_private_text(text: str, path: Path) -> None:
    """Write `text` to `path` atomically, as UTF-8 with mode 0600."""
    with open_private_file(path) as file:
        file.write(text.encode(errors="replace"))
