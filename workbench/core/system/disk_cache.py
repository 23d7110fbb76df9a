"""The disk cache, with least-recently-used eviction above a size limit."""

from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

import numpy as np

from workbench.core.arrays import Array
from workbench.core.system.limits import CACHE_SIZE_LIMIT
from workbench.core.system.paths import get_home_path, open_private_file
from workbench.core.system.temporary import remove_abandoned_files


def save_cache_entry(path: Path, **arrays: Array) -> None:
    """Save `arrays` to the npz file `path`, and evict old entries. I/O errors are ignored: the cache is optional."""
    with suppress(OSError):
        with open_private_file(path) as file:
            np.savez(file, allow_pickle=False, **arrays)
        _evict_old_entries()


def list_cache_entries() -> dict[Path, int]:
    """Return the size in bytes of each cache entry by path, most recently used first."""
    stats = {}
    for path in get_home_path("cache").glob("*.npz"):
        with suppress(FileNotFoundError):  # another process may have evicted it
            stats[path] = path.stat()
    paths = sorted(stats, key=lambda path: -stats[path].st_mtime_ns)
    return {path: stats[path].st_size for path in paths}


def clear_cache() -> int:
    """Remove all cache entries, and return their size in bytes."""
    return remove_cached_data()


def remove_cached_data(retained_fingerprints: Collection[str] = ()) -> int:
    """Remove the entries derived from texts, and return their size in bytes.

    An entry's name starts with the fingerprint of its text column. Those in `retained_fingerprints` are kept.
    """
    entry_sizes = list_cache_entries()
    unused_paths = [path for path in entry_sizes if path.name.partition("-")[0] not in retained_fingerprints]
    partial_paths = get_home_path("cache").glob(".*.part")  # a writer tolerates the removal of its file
    for path in (*unused_paths, *partial_paths):
        path.unlink(missing_ok=True)
    return sum(entry_sizes[path] for path in unused_paths)


def _evict_old_entries() -> None:
    remove_abandoned_files(get_home_path("cache"))
    remaining_bytes = CACHE_SIZE_LIMIT.value * 1e6
    for path, size_bytes in list_cache_entries().items():
        if size_bytes > remaining_bytes:
            path.unlink(missing_ok=True)
        else:
            remaining_bytes -= size_bytes
