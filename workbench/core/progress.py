"""Progress reporting, cancellation and thread-level parallelism for long-running tasks."""

import math
import threading
import time
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor, wait
from dataclasses import dataclass, field

from workbench.core.display import Table
from workbench.core.errors import Cancelled

compiling_event = threading.Event()  # set while Numba compiles, which happens only in the first run after installation
COMPILING_MESSAGE = "compiling a solver (first use only)"


@dataclass
class Progress:
    """The progress and cancellation state of a task. The worker thread writes it, and any thread may read it."""

    jobs: int = 1
    cancel_event: threading.Event = field(default_factory=threading.Event)
    stage: str = ""
    fraction_done: float | None = None
    losses: list[float] = field(default_factory=list)
    leaderboard: Table | None = None  # the current results of a model search
    soft_deadline: float | None = None  # the `time.monotonic` by which a task with a time budget plans to finish
    deadline: float = math.inf  # the `time.monotonic` after which the task is cancelled

    def raise_if_cancelled(self) -> None:
        """Raise Cancelled if `cancel_event` is set or `deadline` has passed."""
        if self.cancel_event.is_set() or time.monotonic() > self.deadline:
            raise Cancelled

    def report_stage(self, stage: str, fraction_done: float | None = None) -> None:
        """Check for cancellation, then record the current `stage` and its `fraction_done`."""
        self.raise_if_cancelled()
        self.stage = stage
        self.fraction_done = fraction_done

    def record_loss(self, loss: float) -> None:
        """Check for cancellation, then record the `loss` of one solver iteration."""
        self.raise_if_cancelled()
        self.losses.append(loss)

    def create_child(self, jobs: int | None = None, deadline: float = math.inf) -> Progress:
        """Return a Progress for a subtask, which is cancelled with this one but has its own stage and losses."""
        return Progress(jobs or self.jobs, self.cancel_event, deadline=min(deadline, self.deadline))

    def map_parallel[T, R](self, function: Callable[[T], R], items: Iterable[T]) -> list[R]:
        """Apply `function` to `items` on up to `jobs` threads, and return the results in order."""

        def call_unless_cancelled(item: T) -> R:
            self.raise_if_cancelled()
            return function(item)

        item_list = list(items)
        if self.jobs == 1 or len(item_list) < 2:
            return [call_unless_cancelled(item) for item in item_list]
        executor = _get_executor(self.jobs)
        futures = [executor.submit(call_unless_cancelled, item) for item in item_list]
        wait(futures)  # so that no call is still running after an error or a cancellation
        return [future.result() for future in futures]


class _ThreadExecutors(threading.local):
    """The thread pools of one calling thread, by worker count."""

    def __init__(self) -> None:
        self.by_worker_count: dict[int, ThreadPoolExecutor] = {}


_executors = _ThreadExecutors()


def _get_executor(worker_count: int) -> ThreadPoolExecutor:
    """Return the calling thread's pool of `worker_count` threads.

    Pools are reused because solvers map thousands of short calls. They are thread-local so that callers do not block
    each other.
    """
    if worker_count not in _executors.by_worker_count:
        _executors.by_worker_count[worker_count] = ThreadPoolExecutor(worker_count)
    return _executors.by_worker_count[worker_count]
