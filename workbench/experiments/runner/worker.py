"""The part of a run that executes on a Dask worker."""

import threading
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from importlib.metadata import PackageNotFoundError, version
from typing import Self

from workbench.core.dataset import Dataset
from workbench.core.errors import WorkbenchError
from workbench.core.progress import Progress
from workbench.core.system.threads import limit_native_threads
from workbench.core.system.versions import get_versions
from workbench.experiments.results.fit import FitResult
from workbench.experiments.runner.path_fitting import LocalExecutor
from workbench.experiments.runner.task import FeatureCache, FitTask
from workbench.preprocessing.embedding import Embedding

_POLL_SECONDS = 0.05
_EMBEDDING_LIBRARIES = ("onnxruntime", "tokenizers")


class WorkerFeatureCache(FeatureCache):
    """The feature cache of one run on one worker. As a task's result, it is freed when the client disconnects."""

    def __reduce__(self) -> tuple[type[Self], tuple[()]]:
        """Serialize as an empty cache, since each worker fills its own."""
        return type(self), ()


def get_required_versions(path: Sequence[FitTask]) -> dict[str, str]:
    """Return this process's version of each package that must match between client and worker to fit `path`."""
    required = dict(get_versions())
    del required["sqlite"]  # it comes with the operating system
    required["python"] = ".".join(required["python"].split(".")[:2])
    required["workbench"] = required.pop("code")
    if any(task.config.features[Embedding].embedding != "none" for task in path):
        for name in _EMBEDDING_LIBRARIES:
            try:
                required[name] = version(name)
            except PackageNotFoundError:
                required[name] = "not installed"
    return required


def fit_path(
    client_versions: Mapping[str, str],
    dataset: Dataset,
    feature_cache: FeatureCache,
    path: Sequence[FitTask],
    searches_per_thread: int,
) -> list[FitResult]:
    """Fit the tasks of `path` on `dataset`. A search divides its time budget by `searches_per_thread`."""
    _check_versions(client_versions, get_required_versions(path))
    path = [replace(task, dataset=dataset) for task in path]
    time_budget = path[0].config.model.time_budget
    soft_deadline = None if time_budget is None else time.monotonic() + time_budget / searches_per_thread
    with limit_native_threads(), _watch_for_cancellation() as cancel_event:
        executor = LocalExecutor([path], feature_cache, 1)
        return list(executor.fit_path(path, lambda _: Progress(cancel_event=cancel_event, soft_deadline=soft_deadline)))


def _check_versions(client_versions: Mapping[str, str], worker_versions: Mapping[str, str]) -> None:
    differences = [
        f"{name} {worker_versions.get(name)} where the client has {client_version}"
        for name, client_version in client_versions.items()
        if worker_versions.get(name) != client_version
    ]
    if differences:
        raise WorkbenchError(f"a worker has {', '.join(differences)}; install the same versions everywhere")


@contextmanager
def _watch_for_cancellation() -> Iterator[threading.Event]:
    """Yield an event that is set when the current Dask task is cancelled or its worker closes.

    Dask cannot interrupt a task. It marks one as cancelled when its client releases it or disconnects.
    """
    from distributed import Status, get_worker

    worker = get_worker()
    task_state = worker.state.tasks[worker.get_current_task()]
    cancel_event = threading.Event()
    stop_event = threading.Event()

    def poll_task_state() -> None:
        while not stop_event.wait(_POLL_SECONDS):
            if task_state.state == "cancelled" or worker.status in (Status.closing, Status.closed):
                cancel_event.set()

    threading.Thread(target=poll_task_state, daemon=True).start()
    try:
        yield cancel_event
    finally:
        stop_event.set()
