"""A thread-safe in-memory cache whose waits can be cancelled."""

import threading
from collections import OrderedDict
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager

from workbench.core.progress import Progress

_POLL_SECONDS = 0.05


class LruCache[T]:
    """A thread-safe least-recently-used cache of up to `max_size` expensive results."""

    def __init__(self, max_size: int) -> None:
        self._max_size = max_size
        # Each entry is a lock, and a list that is empty until it receives the result.
        self._entries: OrderedDict[Hashable, tuple[threading.Lock, list[T]]] = OrderedDict()
        self._entries_lock = threading.Lock()

    def get_or_compute(self, key: Hashable, compute: Callable[[], T], progress: Progress) -> T:
        """Return the value for `key`, calling `compute` on a cache miss.

        If another thread is computing the value, wait for it, unless `progress` is cancelled.
        """
        with self._entries_lock:
            entry_lock, results = self._entries.setdefault(key, (threading.Lock(), []))
            self._entries.move_to_end(key)
            if len(self._entries) > self._max_size:
                self._entries.popitem(last=False)
        with acquire_cancellable(entry_lock, progress):
            if not results:
                results.append(compute())
            return results[0]

    def __contains__(self, key: Hashable) -> bool:
        """Return whether the value for `key` has been computed."""
        with self._entries_lock:
            return key in self._entries and bool(self._entries[key][1])

    def evict(self, key: Hashable) -> None:
        """Remove the entry for `key`, if there is one."""
        with self._entries_lock:
            self._entries.pop(key, None)


@contextmanager
def acquire_cancellable(lock: threading.Lock, progress: Progress) -> Iterator[None]:
    """Acquire `lock` for the `with` block. Raise Cancelled if `progress` is cancelled during the wait."""
    while not lock.acquire(timeout=_POLL_SECONDS):
        progress.raise_if_cancelled()
    try:
        yield
    finally:
        lock.release()
