"""The default job count, and limits on the thread pools of native libraries."""

import os
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from typing import Any

MAX_DEFAULT_JOBS = 8


def get_default_job_count() -> int:
    """Return WORKBENCH_JOBS, or else the CPU count, capped at `MAX_DEFAULT_JOBS` because machines are often shared."""
    override = os.environ.get("WORKBENCH_JOBS", "")
    if override.isdecimal() and int(override):
        return int(override)
    return min(os.process_cpu_count() or 1, MAX_DEFAULT_JOBS)


def configure_thread_pools(jobs: int | None = None) -> None:
    """Set the environment variables that size the thread pools for `jobs` parallel jobs.

    Call this only in a process that workbench owns, before NumPy and polars are imported and create their pools.
    """
    os.environ["WORKBENCH_JOBS"] = os.environ["POLARS_MAX_THREADS"] = str(jobs or get_default_job_count())
    for name in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"):
        os.environ[name] = "1"  # the job threads already use the cores


class _ThreadLimit:
    """A reference-counted context manager that limits the native thread pools of `user_api` to one thread."""

    def __init__(self, user_api: str) -> None:
        self._user_api = user_api
        self._lock = threading.Lock()
        self._reference_count = 0
        self._original_counts: dict[str, tuple[Any, int]] = {}  # by library path: its controller and thread count

    def __enter__(self) -> None:
        with self._lock:
            self._reference_count += 1
        self.limit_loaded_libraries()

    def __exit__(self, *exception_info: object) -> None:
        with self._lock:
            self._reference_count -= 1
            if self._reference_count:
                return
            for controller, thread_count in self._original_counts.values():
                controller.set_num_threads(thread_count)
            self._original_counts.clear()

    def limit_loaded_libraries(self) -> None:
        """Limit every loaded library to one thread if the limit is active, and record the original counts."""
        with self._lock:
            if not self._reference_count:
                return
            controllers = _get_threadpool_controller(len(sys.modules)).select(user_api=self._user_api).lib_controllers
            for controller in controllers:
                self._original_counts.setdefault(controller.filepath, (controller, controller.num_threads))
            for controller in controllers:
                controller.set_num_threads(1)


class _ThreadState(threading.local):
    """The thread-local OpenMP limit."""

    def __init__(self) -> None:
        self.openmp_limit = _ThreadLimit("openmp")  # OpenMP's thread count is per thread; BLAS's is per process


_blas_limit = _ThreadLimit("blas")
_thread_state = _ThreadState()


@contextmanager
def limit_native_threads() -> Iterator[None]:
    """Limit BLAS, and OpenMP on the calling thread, to one thread; also in later calls of `import_library`.

    The fits use the cores already, and floating-point sums would depend on the number of native threads.
    """
    with _blas_limit, _thread_state.openmp_limit:
        yield


def limit_new_libraries() -> None:
    """Apply any active `limit_native_threads` to the libraries that were loaded after it was entered."""
    _blas_limit.limit_loaded_libraries()
    _thread_state.openmp_limit.limit_loaded_libraries()


@lru_cache(maxsize=1)
def _get_threadpool_controller(module_count: int) -> Any:
    """Return a controller of the loaded pools, cached by `module_count` because a scan is slower than a prediction."""
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()
