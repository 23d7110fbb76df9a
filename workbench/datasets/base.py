"""The base classes of the readers."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar, Self

from workbench.core.columns import Role
from workbench.core.dataset import Dataset
from workbench.core.errors import InputError
from workbench.core.options import Component, Value, option
from workbench.core.progress import Progress
from workbench.datasets.catalog import resolve_source_path
from workbench.datasets.frame_registry import get_registered_frame, is_frame_source

# The text features that the course handouts use.
HANDOUT_TEXT_DEFAULTS: Mapping[str, Value] = {
    "features.tokens": "letters",
    "features.ngrams": "1",
    "features.chars": "none",
}


@dataclass(frozen=True, kw_only=True)
class Reader(Component):
    """The base class of the components that load a source as a `Dataset`. Its options are the `data.` keys."""

    is_fallback: ClassVar[bool] = False  # whether format detection tries it only after the other readers
    supports_roles: ClassVar[bool] = False  # whether any column can be named as the group, time or fold
    fixed_roles: ClassVar[Mapping[Role, str]] = {}  # without `supports_roles`: the one field that can have each role
    defaults: ClassVar[Mapping[str, Value]] = {}  # for keys of other sections, with any source in this format
    source: str = option("", "A catalog name, a file or a directory.", is_path=True)
    positive: str | None = option(
        None, "The positive class (one-vs-rest); `all` takes each class in turn, `none` is multiclass."
    )
    corrections: str | None = option(
        None, "Label corrections, as a CSV of id,label; an empty label drops the row.", is_path=True, advanced=True
    )

    roles: tuple[tuple[Role, str], ...] = ()  # the columns that the `split.` keys name

    def resolve_defaults(self, dataset: Dataset) -> Self:
        """Return a copy with explicit values for the options that were inferred while reading `dataset`."""
        return self

    @classmethod
    def can_read(cls, path: Path) -> bool:
        """Return whether `path` is in this reader's format."""
        return False

    @property
    def path(self) -> Path:
        return resolve_source_path(self.source)

    @property
    def title(self) -> str:
        return Path(self.source).name

    def get_paths(self) -> list[Path]:
        """Return the files and directories that `read` depends on."""
        return [self.path]

    def has_test_set(self) -> bool:
        """Return whether the source has a predefined test set."""
        return False

    def read(self, progress: Progress) -> Dataset:
        """Load `source`. Raise InputError if it is invalid."""
        raise NotImplementedError


@dataclass(frozen=True, kw_only=True)
class BuiltInReader(Reader):
    """A reader of a dataset that needs no file."""

    def get_paths(self) -> list[Path]:
        return []


@dataclass(frozen=True, kw_only=True)
class SyntheticReader(BuiltInReader):
    """A reader that samples rows from a known distribution."""

    size: int = option(60_000, "The number of rows to generate.", at_least=20, at_most=2_000_000, advanced=True)
    draw: int = option(0, "The random seed for generating the rows.", at_least=0, advanced=True)


@dataclass(frozen=True, kw_only=True)
class FileReader(Reader):
    """A reader of a format whose test set, if any, is a second file."""

    test: str | None = option(None, "A separate test file, in the same format.", is_path=True)

    def get_paths(self) -> list[Path]:
        if not self.test:
            return [self.path]
        if is_frame_source(self.test):
            get_registered_frame(self.test, "data.test")  # raises if the frame is gone
        elif not Path(self.test).exists():
            raise InputError(f"there is no file '{self.test}'", "data.test")
        return [self.path, Path(self.test)]

    def has_test_set(self) -> bool:
        return bool(self.test)
