"""Runs in real processes: hangups, signals, concurrent runs and a local cluster."""

import json
import os
import random
import signal
import socket
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress

import psutil
import pytest
from driving import TIMEOUT_SECONDS, Terminal
from test_history import assert_tables_equal

import workbench
from workbench.experiments.storage.history import find_run

LONG_EXPERIMENT = """
data = { source = "ctr-demo", size = 3000 }
model = { name = "logistic-gd", iterations = 1500, eta = [0.01, 0.02, 0.03, 0.04, 0.05, 0.06, 0.07, 0.08, 0.09, 0.1] }
"""
ENDLESS_EXPERIMENT = 'data = { source = "ctr-demo" }\nmodel = { name = "logistic-gd", iterations = [5, 1_000_000_000] }'
SLOW_SVM_EXPERIMENT = (
    'data = { source = "two-gaussians" }\nsplit = { train_size = 20000 }\nmodel = { name = "svm", C = 1e6 }'
)


def wait_until(condition):
    deadline = time.monotonic() + 3 * TIMEOUT_SECONDS
    while not (result := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.005)
    return result


@contextmanager
def start_process(*arguments, module="workbench"):
    process = subprocess.Popen(
        [sys.executable, "-m", module, *map(str, arguments)], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    )
    try:
        yield process
    finally:
        process.kill()
        process.wait()


def list_fit_files(home):
    return set(home.glob("runs/*/fits/*.npz"))


def has_exited(process):
    with suppress(psutil.NoSuchProcess):
        return process.status() == psutil.STATUS_ZOMBIE
    return True


def list_solver_processes(pid):
    return [
        child for child in psutil.Process(pid).children() if "workbench.core.system.subprocess_pool" in child.cmdline()
    ]


@pytest.mark.parametrize("command", [[], ["run"]], ids=["app", "run"])
@pytest.mark.slow
def test_run_finishes_and_process_exits_after_hangup(command, write_file, home):
    with Terminal(*command, str(write_file("long.toml", LONG_EXPERIMENT))) as terminal:
        if not command:
            terminal.wait_for_text("Press r")
            terminal.child.send("r")
        terminal.wait_until(lambda: list_fit_files(home))
        process = psutil.Process(terminal.child.pid)
        process.suspend()
        assert len(list_fit_files(home)) < 10
        terminal.child.ptyproc.fileobj.close()
        process.resume()
        wait_until(lambda: has_exited(process))
    assert [(run.status, run.finished) for run in workbench.history()] == [("done", 10)]


@pytest.mark.slow
def test_detached_run_is_shown_and_cancelled_by_next_launch(write_file):
    try:
        with Terminal(str(write_file("endless.toml", ENDLESS_EXPERIMENT))) as terminal:
            terminal.wait_for_text("Press r")
            terminal.child.send("r")
            terminal.wait_for_text("fit 2 of 2")
            terminal.child.send("q")
            terminal.wait_for_text("leave it running")
            terminal.child.send("l")
            assert (terminal.wait_for_exit(), terminal.is_restored) == (0, True)
        with Terminal() as terminal:
            terminal.wait_for_text("1 of 2 fits, in another process")
            terminal.child.send("x")
            terminal.wait_for_text("Cancelled after 1 of 2")
    finally:
        find_run("last").cancel()


@pytest.mark.slow
def test_sigkill_at_20_random_times_loses_no_finished_fit(write_file, home):
    path = write_file(
        "many.toml",
        'data = { source = "ctr-demo", size = 300 }\nsplit = { kind = "kfold", repeats = 30 }\nmodel = { C = [0.1, 1, 10] }',
    )
    rng = random.Random(0)
    saved_files = set()
    for kill_index in range(20):
        arguments = ["runs", "resume", "last"] if kill_index else ["run", path]
        with start_process(*arguments):
            wait_until(lambda: list_fit_files(home) - saved_files)  # noqa: B023
            time.sleep(rng.uniform(0, 0.02))
            saved_files = list_fit_files(home)
        run = workbench.open_run()
        assert run.status == "interrupted"
        assert len(run.finished) == len(list_fit_files(home)) >= len(saved_files)
    resumed_run = workbench.resume()
    uninterrupted_run = workbench.run(path, fresh=True)
    assert workbench.table(resumed_run, "predictions").equals(workbench.table(uninterrupted_run, "predictions"))


@pytest.mark.slow
def test_concurrent_processes_share_home_directory():
    arguments = [sys.executable, "-m", "workbench", "run", "--data", "reuters-demo", "--sweep", "model.C=0.1,1,10"]
    arguments += [
        "--set",
        "features.stem=false",
        "--set",
        "features.stopwords=none",
    ]  # their libraries take seconds to import
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(lambda _: subprocess.run(arguments, capture_output=True).returncode, range(4))) == [0] * 4
    runs = [workbench.open_run(summary.id) for summary in workbench.history()]
    assert [(run.status, len(run.finished)) for run in runs] == [("done", 3)] * 4
    for run in runs[1:]:
        assert workbench.table(run, "metrics")["auc"].to_list() == pytest.approx(
            workbench.table(runs[0], "metrics")["auc"], abs=1e-3
        )


@pytest.mark.parametrize("signal_number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_signal_stops_kernel_svm_without_orphan_process(signal_number, write_file):
    with start_process("run", write_file("svm.toml", SLOW_SVM_EXPERIMENT)) as process:
        (child,) = wait_until(lambda: list_solver_processes(process.pid))
        wait_until(lambda: child.cpu_times().user > 2)
        process.send_signal(signal_number)
        assert process.wait(TIMEOUT_SECONDS) == (-9 if signal_number == signal.SIGKILL else 130)
    wait_until(lambda: has_exited(child))
    assert workbench.open_run().status == ("interrupted" if signal_number == signal.SIGKILL else "cancelled")


@pytest.mark.parametrize("interruption", ["ctrl+c", "sigterm"])
def test_terminal_is_restored_after_interrupted_run(interruption, write_file):
    with Terminal(str(write_file("endless.toml", ENDLESS_EXPERIMENT))) as terminal:
        terminal.wait_for_text("Press r")
        terminal.child.send("r")
        terminal.wait_for_text("fit 2 of 2")
        if interruption == "ctrl+c":
            terminal.child.sendintr()
        else:
            terminal.child.kill(signal.SIGTERM)
        terminal.wait_for_exit()
        assert terminal.is_restored
    assert [(run.status, run.finished) for run in workbench.history()] == [("cancelled", 1)]


def test_jobs_flag_sets_polars_and_blas_thread_counts():
    code = "from workbench.cli import main; main(['--jobs', '1', 'data', 'list'], standalone_mode=False); import polars, threadpoolctl;"
    code += "print({polars.thread_pool_size(), *(pool['num_threads'] for pool in threadpoolctl.threadpool_info())})"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).endswith("{1}\n")


@pytest.mark.slow
def test_cluster_matches_local_results_survives_worker_loss_and_cancels(tmp_path, write_file, home):
    from distributed import Client

    scheduler_file = tmp_path / "scheduler.json"
    local_options = [
        "--host",
        "127.0.0.1",
        "--no-dashboard",
        "--dashboard-address",
        "127.0.0.1:0",
        "--scheduler-file",
        scheduler_file,
    ]
    with (
        start_process("scheduler", "--port", 0, *local_options, module="dask") as scheduler,
        start_process("worker", "--no-nanny", "--nthreads", 1, *local_options, module="dask") as killed_worker,
        start_process("worker", "--no-nanny", "--nthreads", 1, *local_options, module="dask") as surviving_worker,
        Client(scheduler_file=str(scheduler_file)) as client,
        ThreadPoolExecutor(1) as pool,
    ):
        client.wait_for_workers(2, timeout=3 * TIMEOUT_SECONDS)
        connections = [
            connection
            for process in (scheduler, killed_worker, surviving_worker)
            for connection in psutil.Process(process.pid).net_connections()
        ]
        assert {connection.laddr.ip for connection in connections if connection.status == psutil.CONN_LISTEN} == {
            "127.0.0.1"
        }
        address = json.loads(scheduler_file.read_text())["address"]
        path = write_file("long.toml", LONG_EXPERIMENT)
        run_future = pool.submit(workbench.run, path, cluster=address)
        wait_until(lambda: len(list_fit_files(home)) >= 2)
        killed_worker.kill()
        assert_tables_equal(run_future.result(), workbench.run(path, fresh=True))

        sweep = {"data": "reuters-demo", "sweep": {"model.C": [0.1, 1, 10]}, "fresh": True}
        assert_tables_equal(workbench.run(**sweep, cluster=address), workbench.run(**sweep))

        search_run = workbench.run(
            data="wine", model="auto", set={"model.seconds": 1, "split.folds": 2}, cluster=address
        )
        assert_tables_equal(search_run, workbench.run(workbench.from_toml(search_run.experiment), fresh=True))

        execution = workbench.Execution(
            workbench.configure(write_file("endless.toml", ENDLESS_EXPERIMENT)), cluster=address
        )
        cancelled_future = pool.submit(execution.run)
        wait_until(lambda: any(client.call_stack().values()) and len(execution.snapshot().loss_curves) > 0)
        execution.cancel()
        assert cancelled_future.result().status == "cancelled"
        assert client.submit(os.getpid, pure=False).result(TIMEOUT_SECONDS)  # the remaining worker is idle again


def test_unreachable_scheduler_gives_input_error(run_cli, monkeypatch):
    monkeypatch.setattr("workbench.experiments.runner.executors._CONNECT_TIMEOUT_SECONDS", 0.3)
    with socket.socket() as unused_socket:
        unused_socket.bind(("127.0.0.1", 0))
        result = run_cli("run", "--data", "lung", "--cluster", f"tcp://127.0.0.1:{unused_socket.getsockname()[1]}")
    assert (result.exit_code, "cannot connect to a Dask scheduler at" in result.stderr) == (2, True)
