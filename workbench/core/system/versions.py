"""The software versions that affect results."""

import platform
import sqlite3
from functools import cache
from importlib.metadata import distributions, version
from pathlib import Path

from workbench import core
from workbench.core.arrays import compute_digest

# Every other package counts as affecting results, so a package that is added or renamed can only prevent reuse.
_PRESENTATION_PACKAGES = {"cli", "diagnostics", "reporting", "tui"}
_LIBRARIES = ("numpy", "scipy", "scikit-learn", "numba", "polars")


@cache
def get_versions() -> dict[str, str]:
    """Return the versions of Python, SQLite and the numerical libraries, by name.

    The entry `code` is a digest of the source files that affect results, since editing them does not change the
    package version.
    """
    package_directory = Path(core.__file__).parents[1]
    source_paths = [
        path
        for path in sorted(package_directory.rglob("*.py"))
        if path.relative_to(package_directory).parts[0] not in _PRESENTATION_PACKAGES
    ]
    code_digest = compute_digest(*(path.read_bytes() for path in source_paths))
    library_versions = {name: version(name) for name in _LIBRARIES}
    library_versions["xgboost"] = _get_xgboost_version()
    return {
        "python": platform.python_version(),
        "sqlite": sqlite3.sqlite_version,
        **library_versions,
        "code": code_digest,
    }


def _get_xgboost_version() -> str:
    """Return the version of whichever distribution provides `xgboost`, without the slow import."""
    for name in ("xgboost", "xgboost-cpu"):
        for distribution in distributions(name=name):
            return distribution.version
    return "not installed"
