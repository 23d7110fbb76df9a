"""The reader for in-memory data."""

from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

from workbench.core.errors import InputError
from workbench.core.progress import Progress
from workbench.datasets import find_reader_class
from workbench.datasets.frame_registry import get_registered_frame, is_frame_source
from workbench.datasets.schema.raw_table import RawTable
from workbench.datasets.schema.reader import TableReader


@dataclass(frozen=True, kw_only=True)
class FrameReader(TableReader):
    """A data frame, an array or a list of texts, passed through the Python API."""

    name: ClassVar[str] = "frame"

    @property
    def path(self) -> Path:
        return Path(self.source)

    @property
    def title(self) -> str:
        return f"frame {self.source.removeprefix('frame:')[:6]}"

    def get_paths(self) -> list[Path]:
        get_registered_frame(self.source)  # raises InputError if the frame no longer exists
        return super().get_paths()

    def read_table(self, path: Path, progress: Progress) -> RawTable:
        """Return the registered frame that `path` names, or else the test file at `path`, in any table format."""
        source = str(path)
        if is_frame_source(source):
            table: RawTable = get_registered_frame(source).table
            return table
        reader_class = find_reader_class(source)
        if not issubclass(reader_class, TableReader):
            raise InputError(f"{path.name} is not a table, so it cannot be a frame's test file", "data.test")
        reader = reader_class.from_options("data", self.get_option_values() | {"source": source, "test": None})
        return reader.read_table(path, progress)
