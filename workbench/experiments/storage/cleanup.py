"""Removal of the files that killed processes left in the home directory and in export directories."""

import re
import shutil
from contextlib import suppress
from pathlib import Path

from workbench.core.system.paths import get_home_path
from workbench.core.system.staging import remove_abandoned_exports
from workbench.core.system.temporary import get_age_seconds, remove_abandoned_files

_HIDDEN_RUN_NAME = re.compile(r"\.\d{8}-\d{6}-[0-9a-f]{6}")
_START_TIMEOUT_SECONDS = 90


def remove_orphaned_files() -> None:
    """Remove partly deleted runs and abandoned temporary files."""
    for path in get_home_path("runs").glob(".*"):
        with suppress(OSError):  # another process may be removing it
            if _HIDDEN_RUN_NAME.fullmatch(path.name) and not _may_be_starting(path):
                shutil.rmtree(path)
    run_directories = [directory for directory, _, _ in get_home_path("runs").walk()]
    for directory in (get_home_path(""), get_home_path("cache"), get_home_path("exports"), *run_directories):
        remove_abandoned_files(directory)
    remove_abandoned_exports()


def _may_be_starting(run_directory: Path) -> bool:
    """Return whether `run_directory` may belong to a new run, which stays hidden until its header is written."""
    has_results = any(path.is_dir() for path in run_directory.iterdir())
    return not has_results and get_age_seconds(run_directory) < _START_TIMEOUT_SECONDS
