"""The dataset readers, schema inference and the catalog of known datasets."""

import re
from collections.abc import Mapping
from functools import cache
from pathlib import Path

from workbench.core.errors import InputError, format_suggestion
from workbench.core.options import discover_components
from workbench.datasets.base import Reader
from workbench.datasets.catalog import catalog, resolve_source_path
from workbench.datasets.files import get_format_suffix, read_head
from workbench.datasets.frame_registry import is_frame_source

# A label, an optional weight and tag, and a bar; then a namespace and its features, or a name:value pair.
_VOWPAL_WABBIT_LINE = re.compile(
    r"[-+]?\d[-+\d.,: ]* (?:'\S* ?|\w+)?\|(?:[A-Za-z]\S* [^\s|]| (?:[^\s|]+ )*[A-Za-z]\S*:[-.\d])"
)


@cache
def get_reader_registry() -> Mapping[str, type[Reader]]:
    """Return every reader class by its format name."""
    return discover_components(__name__, Reader)


def find_reader_class(source: str, file_format: str | None = None) -> type[Reader]:
    """Return the reader for `file_format` if it is set, and otherwise the reader that can read `source`."""
    registry = get_reader_registry()
    if file_format:
        if file_format not in registry:
            raise InputError(f"'{file_format}' is unknown; {format_suggestion(file_format, registry)}", "data.format")
        return registry[file_format]
    if source in catalog():
        return registry[catalog()[source].format]
    if is_frame_source(source):
        return registry["frame"]
    if source.partition(":")[0] == "nltk":
        return registry["nltk"]
    path = resolve_source_path(source)
    if _is_vowpal_wabbit(path):
        problem = f"{path.name} is in Vowpal Wabbit's format, which is not supported"
        raise InputError(f"{problem}; convert it to svmlight or CSV", "data.source")
    for reader_class in sorted(registry.values(), key=lambda reader_class: reader_class.is_fallback):
        if reader_class.can_read(path):
            return reader_class
    raise InputError(f"{path} is neither a data file nor a directory with a subdirectory per class", "data.source")


def _is_vowpal_wabbit(path: Path) -> bool:
    suffix = get_format_suffix(path)
    return suffix == ".vw" or (suffix != ".csv" and bool(_VOWPAL_WABBIT_LINE.match(read_head(path))))


def has_predefined_test_set(reader: Reader) -> bool:
    """Return whether the source of `reader` has a test set. The catalog answers for a dataset that is not installed."""
    entry = catalog().get(reader.source)
    if entry and not entry.is_available:
        return entry.has_test_set
    return reader.has_test_set()
