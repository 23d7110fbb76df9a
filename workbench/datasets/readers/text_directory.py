"""The reader for directories of text files."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import ClassVar

import polars as pl

from workbench.core.columns import Role
from workbench.core.dataset import Dataset
from workbench.core.errors import InputError
from workbench.core.progress import Progress
from workbench.core.system.limits import FILE_SIZE_LIMIT
from workbench.datasets.files import read_text
from workbench.datasets.schema.raw_table import RawTable
from workbench.datasets.schema.reader import TableReader


@dataclass(frozen=True, kw_only=True)
class TextDirectoryReader(TableReader):
    """A directory with one subdirectory of text files per class, or with `train` and `test` directories of those."""

    name: ClassVar[str] = "folder"
    is_fallback: ClassVar[bool] = True

    @classmethod
    def can_read(cls, path: Path) -> bool:
        return path.is_dir() and any(entry.is_dir() and not _is_ignored_name(entry.name) for entry in path.iterdir())

    def get_paths(self) -> list[Path]:
        split_directories = [self.path / "train", self.path / "test"]
        if not self.test and all(map(self.can_read, split_directories)):
            return split_directories
        return super().get_paths()

    def has_test_set(self) -> bool:
        return len(self.get_paths()) == 2

    def read(self, progress: Progress) -> Dataset:
        return replace(super().read(progress), row_unit="documents")

    def read_table(self, path: Path, progress: Progress) -> RawTable:
        if not path.is_dir():
            raise InputError(f"{path.name} is not a directory", "data.source")
        relative_paths = _list_documents(path)
        total_size = sum((path / relative_path).stat().st_size for relative_path in relative_paths)
        FILE_SIZE_LIMIT.enforce(total_size / 1e6, f"{path.name} holds", "data.source")
        documents = []
        for index, relative_path in enumerate(relative_paths):
            progress.report_stage(f"reading {path.name}", index / len(relative_paths))
            document = read_text(path / relative_path, progress.create_child())
            if "\0" in document:
                raise InputError(f"{relative_path} is not text; move it out of {path.name}", "data.source")
            documents.append(document)
        # A file name need not be valid Unicode.
        file_names = [str(relative_path).encode(errors="replace").decode() for relative_path in relative_paths]
        ids = pl.Series(file_names, dtype=pl.String)
        frame = pl.DataFrame({"text": pl.Series(documents, dtype=pl.String), "class": ids.str.extract("^([^/]*)/")})
        return RawTable(frame, {"text": Role.TEXT}, ids=ids)


def _list_documents(directory: Path) -> list[Path]:
    """Return the sorted, relative paths of the documents under `directory`."""
    all_paths = (path.relative_to(directory) for path in sorted(directory.rglob("*")) if path.is_file())
    visible_paths = [path for path in all_paths if not any(map(_is_ignored_name, path.parts))]
    # A top-level file, such as a README, has no class, so it is used only if there are no others.
    return [path for path in visible_paths if len(path.parts) > 1] or visible_paths


def _is_ignored_name(name: str) -> bool:
    """Return whether `name` is that of a hidden file, a backup or operating system metadata."""
    return name.startswith((".", "__MACOSX")) or name.endswith("~") or name.lower() in ("thumbs.db", "desktop.ini")
