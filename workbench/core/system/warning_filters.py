"""Thread-safe restoration of the process's warning filters."""

import threading
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

_lock = threading.Lock()
_exit_stack = ExitStack()
_reference_count = 0


@contextmanager
def preserve_warning_filters() -> Iterator[None]:
    """Restore the warning filters when the last of any overlapping `with` blocks exits.

    `warnings.catch_warnings` is not thread-safe: of two overlapping blocks, the last to exit restores the filters
    that the other had set. scikit-learn uses it in every fit.
    """
    global _reference_count
    with _lock:
        if not _reference_count:
            _exit_stack.enter_context(warnings.catch_warnings())
        _reference_count += 1
    try:
        yield
    finally:
        with _lock:
            _reference_count -= 1
            if not _reference_count:
                _exit_stack.close()
