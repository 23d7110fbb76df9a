"""A background thread with a job queue."""

import asyncio
import os
import sys
import threading
from collections.abc import Callable
from concurrent.futures import Future
from queue import SimpleQueue
from typing import Any


class Worker:
    """A daemon thread that runs jobs sequentially. Textual's thread workers run concurrently, and block the exit."""

    def __init__(self, name: str, niceness: int = 0) -> None:
        self._job_queue: SimpleQueue[tuple[Callable[[], Any], Future[Any]] | None] = SimpleQueue()
        self._thread = threading.Thread(target=self._process_jobs, args=[niceness], name=name, daemon=True)
        self._thread.start()

    async def submit[T](self, job: Callable[[], T]) -> T:
        """Queue `job` and return its result."""
        future: Future[T] = Future()
        self._job_queue.put((job, future))
        return await asyncio.wrap_future(future)

    def close(self, timeout: float | None) -> None:
        """Stop the thread, waiting up to `timeout` seconds for the queued jobs to finish."""
        self._job_queue.put(None)
        self._thread.join(timeout)

    def _process_jobs(self, niceness: int) -> None:
        if sys.platform == "linux":  # there it applies only to this thread and its children, not to the UI thread
            os.nice(niceness)
        while item := self._job_queue.get():
            job, future = item
            # The job runs even if the closing app cancelled its future, so that a queued run survives SIGHUP.
            if not future.set_running_or_notify_cancel():
                future = Future()
            try:
                future.set_result(job())
            except Exception as error:
                future.set_exception(error)
