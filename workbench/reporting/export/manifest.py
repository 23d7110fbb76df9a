"""The record of which files workbench exported to a directory, and with what content."""

import hashlib
import json
import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from workbench.core.system.paths import get_home_path, write_private_text


class Manifest:
    """The exports in `directory`. It is kept in the home, so that `directory` holds only the requested files."""

    def __init__(self, directory: Path) -> None:
        self._directory = directory
        directory_hash = hashlib.sha256(os.fsencode(directory.resolve())).hexdigest()[:32]
        self._path = get_home_path("exports") / f"{directory_hash}.json"

    def get_origin(self, name: str) -> str | None:
        """Return the origin recorded for the file `name`, or None unless its content is as workbench wrote it."""
        entry = self._load_entries().get(name)
        with suppress(OSError):
            if entry and entry["sha256"] == hash_file(self._directory / name):
                return entry["origin"]
        return None

    def list_other_exports(self, origin: str) -> list[str]:
        """Return the names of the unmodified files that were exported from a run other than `origin`."""
        names = [name for name, entry in self._load_entries().items() if entry["origin"] not in ("", origin)]
        return sorted(name for name in names if self.get_origin(name))

    def record_files(self, hashes: Iterable[tuple[str, str]], origin: str) -> None:
        """Record each `(name, sha256)` in `hashes` as exported from `origin`, which is empty if it is no run."""
        entries = self._load_entries()
        for name, sha256 in hashes:
            entries[name] = {"origin": origin, "sha256": sha256}
        with suppress(OSError):  # a read-only home must not stop an export
            write_private_text(json.dumps(entries), self._path)

    def _load_entries(self) -> dict[str, dict[str, str]]:
        """Return the valid entries by file name. A file without one is treated as the user's."""
        with suppress(OSError, ValueError, AttributeError):
            entries = json.loads(self._path.read_bytes())
            return {name: entry for name, entry in entries.items() if entry.keys() == {"origin", "sha256"}}
        return {}


def hash_file(path: Path) -> str:
    """Return the SHA-256 of the content of `path`, or an empty string if it is not a regular file."""
    if not path.is_file():
        return ""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
