"""In-memory caches of datasets. An entry is valid until its source files change."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from workbench.core.dataset import Dataset
from workbench.core.errors import InputError, describe_error
from workbench.core.progress import Progress
from workbench.core.system.lru_cache import LruCache
from workbench.core.system.threads import get_default_job_count
from workbench.datasets.base import Reader
from workbench.datasets.corrections import apply_label_corrections
from workbench.experiments.config.config import build_reader
from workbench.experiments.results.fit import FitResult

_source_cache: LruCache[Dataset] = LruCache(4)
_corrected_cache: LruCache[Dataset] = LruCache(2)
_fit_dataset_cache: LruCache[Dataset] = LruCache(2)


class _FileState(NamedTuple):
    """The file metadata that shows whether a source file has changed."""

    path: Path
    size_bytes: int
    mtime_ns: int
    ctime_ns: int


def load_cached_dataset(reader: Reader, progress: Progress) -> Dataset:
    """Return the dataset that `reader` reads, with any label corrections applied."""
    corrections_file = reader.corrections
    source_dataset = _load_source_dataset(replace(reader, corrections=None, positive=None), progress)
    if not corrections_file:
        return source_dataset
    path = Path(corrections_file)
    try:
        # The cache key has the file's content, since two edits can fall within the resolution of its timestamp.
        content = path.read_bytes() if path.is_file() else None
        cache_key = (source_dataset, corrections_file, content)
        return _corrected_cache.get_or_compute(
            cache_key, lambda: apply_label_corrections(source_dataset, path), progress
        )
    except OSError as error:
        raise InputError(describe_error(error), "data.corrections") from error


def load_fit_dataset(fit: FitResult, run_directory: Path, load_stored_copy: Callable[[], Dataset | None]) -> Dataset:
    """Return the dataset of `fit`: the result of `load_stored_copy`, or else the source.

    Raise InputError if there is no stored copy and the source has changed since the run in `run_directory`.
    """
    reader = build_reader(fit.params)
    progress = Progress(get_default_job_count())

    def load_dataset() -> Dataset:
        if stored_copy := load_stored_copy():
            return stored_copy
        dataset = load_cached_dataset(reader, progress)
        if dataset.fingerprint != fit.fingerprint:
            raise InputError(f"{dataset.name} has changed since this run, so its rows cannot be shown")
        return dataset

    cache_key = (run_directory, fit.fingerprint, fit.dataset_title)
    return _fit_dataset_cache.get_or_compute(cache_key, load_dataset, progress)


def get_source_size_bytes(reader: Reader) -> int:
    """Return the total size of the source files of `reader`."""
    return sum(state.size_bytes for state in _get_file_states(reader))


def _load_source_dataset(reader: Reader, progress: Progress) -> Dataset:
    """Return the dataset that `reader` reads, from the cache if its files are unchanged."""
    name = reader.title

    def read_dataset() -> Dataset:
        progress.report_stage(f"reading {name}")
        return replace(reader.read(progress), name=name)

    try:
        return _source_cache.get_or_compute((reader, _get_file_states(reader)), read_dataset, progress)
    except OSError as error:
        raise InputError(describe_error(error), "data.source") from error


def _get_file_states(reader: Reader) -> tuple[_FileState, ...]:
    """Return the state of each existing source file of `reader`. A directory is expanded recursively."""
    states = []
    for source_path in reader.get_paths():
        paths = sorted(source_path.rglob("*")) if source_path.is_dir() else [source_path]
        for path in paths:
            if path.exists():
                stat = path.stat()
                states.append(_FileState(path, stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns))
    return tuple(states)
