"""Cancellation, version checks and process settings, on a local Dask cluster on loopback."""

import threading
import warnings
from concurrent.futures import ThreadPoolExecutor

import pytest
from distributed import Client
from test_processes import ENDLESS_EXPERIMENT, start_process, wait_until
from threadpoolctl import threadpool_info, threadpool_limits

import workbench
from workbench.experiments.runner import executors, worker


@pytest.fixture
def client():
    """Yield the client of a cluster whose worker runs in this process, on four threads."""
    options = {"host": "127.0.0.1", "protocol": "tcp", "dashboard_address": "127.0.0.1:0", "set_as_default": False}
    with Client(processes=False, n_workers=1, threads_per_worker=4, **options) as client:
        yield client


def count_executing_tasks(client):
    return client.cluster.workers[0].state.executing_count


def is_idle(client):
    """Return whether the worker has no executing task and no stored data."""
    return not count_executing_tasks(client) and not client.cluster.workers[0].data


def test_cancel_stops_tasks_that_start_simultaneously(client, monkeypatch):
    barrier = threading.Barrier(5)
    check_versions = worker._check_versions

    def wait_for_all_tasks(*versions):
        barrier.wait(60)
        check_versions(*versions)

    monkeypatch.setattr(worker, "_check_versions", wait_for_all_tasks)
    sweep = {"model.eta": [0.01, 0.02, 0.03, 0.04]}
    experiment = workbench.configure(data="ctr-demo", model="logistic-gd", set={"model.iterations": 10**9}, sweep=sweep)
    execution = workbench.Execution(experiment, cluster=client.scheduler.address)
    with ThreadPoolExecutor(1) as pool:
        future = pool.submit(execution.run)
        try:
            barrier.wait(60)
        finally:
            execution.cancel()
        assert future.result().status == "cancelled"
    wait_until(lambda: is_idle(client))


def test_worker_stops_when_its_client_is_killed(client, write_file, home):
    with start_process(
        "run", write_file("endless.toml", ENDLESS_EXPERIMENT), "--cluster", client.scheduler.address
    ) as process:
        wait_until(lambda: list(home.glob("runs/*/fits/*.npz")) and count_executing_tasks(client))
        process.kill()
    wait_until(lambda: is_idle(client))


@pytest.mark.parametrize("library", ["numpy", "scikit-learn", "xgboost", "python", "workbench"])
def test_worker_rejects_version_mismatch(library, client, monkeypatch):
    monkeypatch.setattr(
        executors, "get_required_versions", lambda path: worker.get_required_versions(path) | {library: "0.1"}
    )
    with pytest.raises(workbench.WorkbenchError, match=rf"a worker has {library} \S+ where the client has 0\.1"):
        workbench.run(data="lung", cluster=client.scheduler.address)


def test_cluster_run_keeps_warning_filters_and_thread_limits(client):
    workbench.run(data="lung")  # libraries add filters when they are imported
    with threadpool_limits(2):
        filters = list(warnings.filters)
        pools = threadpool_info()
        run = workbench.run(data="lung", cluster=client.scheduler.address, fresh=True)
        assert run.status == "done"
        assert (warnings.filters, threadpool_info()) == (filters, pools)
