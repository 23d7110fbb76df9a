"""Thread-safe import of native libraries from inside the functions that use them."""

import threading
from functools import cache
from importlib import import_module
from typing import Any

from workbench.core.system.threads import limit_new_libraries

_import_lock = threading.RLock()


@cache
def import_library(name: str) -> Any:
    """Import and return the module `name`, and apply any active thread limit to the thread pools that it loads.

    Use this instead of an `import` statement for SciPy's subpackages and for libraries that import them. Their imports
    are circular, so two threads that start from different modules can deadlock.
    """
    with _import_lock:
        module = import_module(name)
    limit_new_libraries()
    return module
