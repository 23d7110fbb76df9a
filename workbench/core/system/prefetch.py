"""Prefetching of an iterator's items on a background thread."""

from collections.abc import Generator, Iterator
from concurrent.futures import ThreadPoolExecutor


def prefetch_items[T](items: Iterator[T]) -> Generator[T]:
    """Yield `items`, none of which may be None, and compute each next one while the caller processes the current one.

    An exception of `items` is raised in the caller's thread. Closing the generator waits for the pending item.
    """
    with ThreadPoolExecutor(1, "prefetch") as executor:
        item = next(items, None)
        while item is not None:
            future = executor.submit(next, items, None)
            yield item
            item = future.result()
