"""Latency benchmarks of the app in a pseudo-terminal, and other measurements that have no peer."""

import os
import shutil
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from statistics import median, quantiles

import pexpect
import psutil

from benchmarks.commands import WORKBENCH, get_sklearn_import_command
from benchmarks.generated_files import make_table
from benchmarks.job import Job, Measurement, get_scratch_path, time_call
from workbench.experiments.storage.history import find_run


@contextmanager
def launch_app(*arguments):
    environment = {**os.environ, "TERM": "xterm-256color", "LANG": "C.UTF-8"}
    child = pexpect.spawn(
        WORKBENCH, list(map(str, arguments)), env=environment, dimensions=(36, 120), timeout=40, maxread=1 << 16
    )
    child.delaybeforesend = child.delayafterread = None
    try:
        yield child
    finally:
        child.terminate(force=True)


def drain_output(child, idle_seconds=0.25):
    """Return the output of `child` until it writes nothing for `idle_seconds`."""
    output = b""
    with suppress(pexpect.TIMEOUT):
        while True:
            output += child.read_nonblocking(1 << 16, idle_seconds)
    return output


def time_first_frame():
    start_time = time.perf_counter()
    with launch_app("lung") as child:
        child.expect_exact("12,902")
        return Measurement(time.perf_counter() - start_time, None)


def time_sklearn_import():
    return time_call(lambda: subprocess.check_call(get_sklearn_import_command()))


def time_repaints(child, steps):
    """Summarize the milliseconds from each key of `steps` until its expected text appears."""
    latencies = []
    for key, text in steps:
        drain_output(child, 0.06)
        output = b""
        start_time = time.perf_counter()
        child.send(key)
        while text.encode() not in output:
            output += child.read_nonblocking(1 << 16, 10)
        latencies.append(1e3 * (time.perf_counter() - start_time))
    percentile_95 = quantiles(latencies, n=20)[-1]
    return (
        f"{median(latencies):.0f} ms median, {percentile_95:.0f} at the 95th percentile, {max(latencies):.0f} at worst"
    )


def time_keys_during_sweep():
    path = get_scratch_path("sweep.toml")
    models = 'model = { C = [0.1, 1, 10, 100, 1000], name = ["logistic", "linear-svm"] }'
    path.write_text('data = { source = "reuters", positive = "all" }\n' + models)
    with launch_app(path) as child:
        child.expect_exact("Press r")
        child.send("r")
        child.expect_exact(" of 900")
        child.send("2g")
        return time_repaints(child, [("j", "0.1, 1, 10"), ("k", "logistic, l")] * 40)


def time_keys_during_search():
    """Yield key latencies during an audit and an `auto` search, which on 30,000 rows outlast the key presses."""
    path = get_scratch_path("searched.csv")
    make_table(30_000).write_csv(path)
    steps = [("j", "Positive"), ("k", "Target")] * 25
    with launch_app(path) as child:
        child.expect_exact("class column")
        child.send("r")
        child.expect_exact("audit for leaks")
        for name, key, expected_text in ("an audit", "T", "auditing"), ("auto", "A", "fit 1 of"):
            child.send(key)
            child.expect_exact(expected_text)
            child.send("2g")
            yield f"key to repaint during {name}", time_repaints(child, steps)


def time_row_view(row_count):
    path = get_scratch_path(f"rows{row_count}.csv")
    path.write_text("name,x,y\n" + "".join(f"row {n} of the table,{n % 97},{n % 2}\n" for n in range(row_count)))
    with launch_app(path) as child:
        child.expect_exact("class column")
        child.send("3]]")
        child.expect_exact("row 9 of")
        yield (
            f"scrolling {row_count:,} rows",
            time_repaints(child, [("G", f"row {row_count - 1} of"), ("g", "row 0 of")] * 20),
        )
        child.send("/7")
        child.expect_exact("with '7'")
        yield f"filtering {row_count:,} rows", time_repaints(child, [("7", "with '77'"), ("\x7f", "with '7'")] * 20)


def measure_idle_app():
    with launch_app("reuters-demo") as child:
        child.expect_exact("class column")
        child.send("2")
        drain_output(child, 3)
        child.send("j")
        yield "output for a cursor move", f"{len(drain_output(child)):,} bytes"
        process = psutil.Process(child.pid)
        process.cpu_percent()
        yield "idle for 5 s", f"{len(drain_output(child, 5))} bytes, {process.cpu_percent():.1f}% of a core"


def time_threshold_step():
    import workbench

    workbench.run(
        data="two-gaussians",
        set={"data.size": 101_000, "split.test_size": 100_000, "features.squares": True, "view.show": "threshold"},
    )
    get_scratch_path("place.json").write_text(
        f'{{"list": "Runs", "key": "{workbench.history()[0].id}", "view": "", "files": []}}'
    )
    with launch_app() as child:
        child.expect_exact("precision")
        child.send("3")
        return time_repaints(child, [("+", "chosen on"), ("-", "precision")] * 20)


def time_cancellation():
    import workbench
    from workbench.models import get_model_registry

    def time_cancel(experiment):
        execution = workbench.Execution(experiment, fresh=True)
        with ThreadPoolExecutor(1) as pool:
            future = pool.submit(execution.run)
            time.sleep(2.5)
            execution.cancel()
            return time_call(future.result).seconds

    large = {"data.size": 60_000, "split.train_size": 20_000, "split.repeats": 300}
    runs = [workbench.configure(data="two-gaussians", model=name, set=large) for name in get_model_registry()]
    runs.append(workbench.configure(data="rcv1-demo", set={"data.size": 800_000}))
    return f"{1e3 * max(map(time_cancel, runs)):.0f} ms at worst"


def time_run_list():
    import workbench

    def time_list_command():
        return median(time_call(lambda: subprocess.check_output([WORKBENCH, "runs", "list"])).seconds for _ in range(7))

    shutil.rmtree(get_scratch_path("runs"))
    original = find_run(workbench.run("lung-diagnosis").id).path
    baseline_seconds = time_list_command()
    for number in range(999):
        shutil.copytree(original, original.with_name(f"copy{number}"))
    return f"{time_list_command() - baseline_seconds:.2f} s more than listing one"


def time_compilation():
    command = [sys.executable, "-m", "workbench.models.solvers.precompile"]
    environment = {**os.environ, "NUMBA_CACHE_DIR": str(get_scratch_path("numba"))}
    first, second = (time_call(lambda: subprocess.check_call(command, env=environment)).seconds for _ in range(2))
    return f"{first - second:.1f} s"


def report_responsiveness():
    def print_row(description, result):
        print(f"| {description} | {result} |", flush=True)

    print("\n| what | measured |\n|---|---|")
    print_row("compiling the kernels", time_compilation())
    print_row("key to repaint during a sweep", time_keys_during_sweep())
    for pair in (*time_keys_during_search(), *time_row_view(800), *time_row_view(800_000), *measure_idle_app()):
        print_row(*pair)
    print_row("a threshold step on 100,000 rows", time_threshold_step())
    print_row("cancel, for every model and while loading", time_cancellation())
    print_row("listing 1,000 runs", time_run_list())


JOBS = [Job("first-frame", time_first_frame, time_sklearn_import, lambda *_: "")]
