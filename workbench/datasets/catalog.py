"""The catalog of named datasets, and the search for their local files."""

import fnmatch
import os
import tomllib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cache
from itertools import product
from pathlib import Path

from workbench.core.errors import InputError, MissingDataError, format_suggestion, format_truncated_list
from workbench.core.options import Value
from workbench.core.system.paths import get_data_directories, get_package_data_directory


@dataclass(frozen=True, kw_only=True)
class Download:
    """One downloadable file of a dataset, with its mirror URLs."""

    file_name: str
    urls: list[str]
    sha256: str | None = None
    is_archive: bool = False  # whether it is a tar archive to extract
    is_optional: bool = False  # whether the dataset can be read without it


@dataclass(frozen=True, kw_only=True)
class CatalogEntry:
    """A dataset's description, required files, downloads and default options."""

    name: str
    title: str
    format: str
    size: str
    credit: str = ""
    terms: str = ""
    is_synthetic: bool = False
    has_test_set: bool = False
    file_patterns: list[list[str]] = field(default_factory=list)  # alternative sets of required glob patterns
    line_counts: Mapping[str, int] = field(default_factory=dict)  # a file with fewer lines is truncated
    source_file: str = ""  # the file to pass to the reader; by default, the directory
    row_count: int | None = None  # validates downloads that have no published checksum
    topics: list[str] = field(default_factory=list)  # the topics that `data export` writes by default
    alternative: str | None = None  # a downloadable real dataset, for an entry without downloads
    synthetic_substitute: str | None = None
    downloads: tuple[Download, ...] = ()
    defaults: Mapping[str, Value] = field(default_factory=dict)

    def find_directory(self) -> Path | None:
        """Return the first directory that holds all required files, or None."""
        return next((directory for directory, missing_files in self._iter_local_copies() if not missing_files), None)

    def _iter_local_copies(self) -> Iterator[tuple[Path, list[str]]]:
        """Yield `(directory, missing_files)` for each directory that matches part of a set in `file_patterns`."""
        for root, patterns in product([get_package_data_directory(), *get_data_directories()], self.file_patterns):
            directory = root / self.name
            # A sweep calls this for every config, and the file system may be remote, so list the directory only once.
            file_names = _list_file_names(directory)
            missing_files = [pattern for pattern in patterns if not fnmatch.filter(file_names, pattern)]
            if missing_files == patterns:
                continue
            truncated_files = [
                f"a complete {name}"
                for name, line_count in self.line_counts.items()
                if name not in missing_files and _count_lines(directory / name) < line_count
            ]
            yield directory, missing_files + truncated_files

    @property
    def missing_data_message(self) -> str:
        """The error message for an entry that is not available."""
        return f"{self.name} is {'incomplete' if any(self._iter_local_copies()) else 'not on this machine'}"

    @property
    def is_available(self) -> bool:
        return not self.file_patterns or self.find_directory() is not None

    @property
    def state(self) -> str:
        """The availability, as `data list` shows it."""
        if self.is_available:
            return "generated" if self.is_synthetic else "here"
        return "incomplete" if any(self._iter_local_copies()) else "not here"

    @property
    def install_hint(self) -> str:
        """Instructions that name the missing files and the directory for them."""
        most_complete_copy = min(self._iter_local_copies(), key=lambda copy: len(copy[1]), default=None)
        if most_complete_copy:
            directory, missing_files = most_complete_copy
            if missing_files:
                return f"put {format_truncated_list(missing_files, 6)} in {directory}"
        required_files = ", or ".join(format_truncated_list(patterns, 6) for patterns in self.file_patterns)
        directory = get_data_directories()[-1] / self.name
        return f"put {required_files} in {directory}, or in {self.name}/ under a WORKBENCH_DATA directory"


def _list_file_names(directory: Path) -> list[str]:
    try:
        return os.listdir(directory)  # noqa: PTH208
    except OSError:
        return []


def _count_lines(path: Path) -> int:
    try:
        return len(path.read_bytes().splitlines())
    except OSError:  # an unreadable file must not prevent listing the catalog
        return 0


@cache
def catalog() -> Mapping[str, CatalogEntry]:
    """Return the catalog's entries by name."""
    tables = tomllib.loads((get_package_data_directory() / "catalog.toml").read_text(encoding="utf-8"))
    entries = {}
    for name, fields in tables.items():
        downloads = tuple(Download(**download_fields) for download_fields in fields.pop("downloads", []))
        entries[name] = CatalogEntry(name=name, downloads=downloads, **fields)
    return entries


def get_catalog_entry(name: str) -> CatalogEntry:
    if name not in catalog():
        raise InputError(f"no dataset is called '{name}'; {format_suggestion(name, catalog())}")
    return catalog()[name]


def resolve_source_path(source: str) -> Path:
    """Return the path of `source`, a catalog name or a path. Raise InputError if it does not exist."""
    entry = catalog().get(source)
    if entry:
        directory = entry.find_directory()
        if not directory:
            raise MissingDataError(_describe_missing_dataset(entry), source)
        return directory / entry.source_file
    path = Path(source).expanduser()
    if not path.exists():
        problem = f"there is no file or catalog dataset '{source}'"
        raise InputError(f"{problem}; {format_suggestion(source, catalog())}", "data.source")
    return path


def _describe_missing_dataset(entry: CatalogEntry) -> str:
    """Return an error message that lists the ways to obtain or replace `entry`."""
    hints = []
    if entry.downloads:
        hints.append(f"run `workbench data get {entry.name}`")
    if entry.alternative:
        hints.append(f"use --data {entry.alternative}, which can be downloaded")
    hints.append(entry.install_hint)
    message = f"{entry.missing_data_message}: {', or '.join(hints)}"
    if entry.synthetic_substitute:
        message += f"; {entry.synthetic_substitute} is a synthetic substitute"
    return message
