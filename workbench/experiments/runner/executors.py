"""The executor protocol, and the executor that fits on a Dask cluster."""

import math
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any, Protocol

from workbench.core.dataset import Dataset
from workbench.core.errors import Cancelled, InputError, WorkbenchError, describe_error
from workbench.core.estimator import TrainingLog
from workbench.experiments.results.fit import FitResult
from workbench.experiments.runner.path_fitting import ProgressFactory, build_fit_result
from workbench.experiments.runner.task import FitTask
from workbench.experiments.runner.worker import WorkerFeatureCache, fit_path, get_required_versions

_CONNECT_TIMEOUT_SECONDS = 4
_POLL_SECONDS = 0.01


class Executor(Protocol):
    """A backend that fits regularization paths."""

    @property
    def max_concurrent_paths(self) -> int:
        """The number of threads that may call `fit_path` at once."""

    def fit_path(self, path: Sequence[FitTask], get_progress: ProgressFactory) -> Iterator[FitResult]:
        """Yield the result of each task in `path`, in order."""


class ClusterExecutor:
    """An executor on a Dask cluster. The scheduler keeps each dataset, so that a killed worker loses no data."""

    def __init__(self, client: Any) -> None:
        self._client = client
        self._feature_cache_future = client.submit(WorkerFeatureCache, pure=False)
        self._dataset_futures: dict[Dataset, Any] = {}
        self._thread_count = sum(client.nthreads().values())
        self._searches_per_thread = 1
        self.max_concurrent_paths = max(self._thread_count + 2, 16)  # more workers may join later

    def prepare_tasks(self, tasks: Sequence[FitTask]) -> None:
        """Upload each dataset of `tasks` once, and divide the time budget among their searches."""
        import dask.config

        search_count = sum(task.config.model.time_budget is not None for task in tasks)
        self._searches_per_thread = math.ceil(search_count / max(self._thread_count, 1))
        datasets = {task.dataset for task in tasks}
        with dask.config.set({"distributed.admin.large-graph-warning-threshold": sys.maxsize}):
            self._dataset_futures = {
                dataset: self._client.submit(_return_dataset, dataset, pure=False) for dataset in datasets
            }

    def fit_path(self, path: Sequence[FitTask], get_progress: ProgressFactory) -> Iterator[FitResult]:
        """Fit `path` as one Dask task, and block until it finishes or the run is cancelled."""
        from distributed import KilledWorker

        progress = get_progress(path[0])
        tasks_without_data = [replace(task, dataset=None) for task in path]  # type: ignore[arg-type]
        future = self._client.submit(
            fit_path,
            get_required_versions(path),
            self._dataset_futures[path[0].dataset],
            self._feature_cache_future,
            tasks_without_data,
            self._searches_per_thread,
            pure=False,
        )
        try:
            while not future.done():
                progress.raise_if_cancelled()
                time.sleep(_POLL_SECONDS)
        except Cancelled:
            future.release()  # this stops the task on its worker
            raise
        try:
            return iter(list(future.result()))
        except KilledWorker:
            training_log = TrainingLog(status="failed", message="every worker that ran this fit was killed")
            return (build_fit_result(task, training_log) for task in path)
        except Exception as error:
            raise WorkbenchError(f"the cluster failed ({describe_error(error)}); finished fits are saved") from error


@contextmanager
def connect_cluster(address: str) -> Iterator[ClusterExecutor]:
    """Yield an executor for the Dask scheduler at `address`. Raise InputError if the connection fails."""
    try:
        from distributed import Client
    except ImportError:
        raise InputError("a cluster needs Dask: pip install 'dask[distributed]'", "cluster") from None
    try:
        client = Client(address, timeout=_CONNECT_TIMEOUT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        message = f"cannot connect to a Dask scheduler at {address} ({describe_error(error)})"
        raise InputError(message, "cluster") from None
    except (TypeError, RuntimeError) as error:  # TLS without a key, or TCP where TLS is required
        message = f"{address} is incompatible with Dask's TLS settings ({describe_error(error)})"
        raise InputError(message, "cluster") from None
    with client:
        yield ClusterExecutor(client)


def _return_dataset(dataset: Dataset) -> Dataset:
    """Return `dataset` unchanged. As a task's argument, unlike scattered data, it survives the loss of a worker."""
    return dataset
