"""Scaling of time and memory from 10,000 generated rows to 100,000, through Python, the command line and the app.

python -m benchmarks.growth [FEATURE ...]
"""

import os
import shutil
import subprocess
import sys
import tempfile
import time

import numpy as np
import polars as pl

from benchmarks.commands import WORKBENCH
from benchmarks.generated_files import make_documents, make_table
from benchmarks.interfaces import time_in_app, time_in_python
from benchmarks.job import get_scratch_path

ROW_COUNTS = 10_000, 100_000
HOLDOUT = {"split.kind": "holdout"}
EXPERIMENTS = {
    "columns and groups": ("visits", {}),
    "time": ("visits", {"split.time": "seen"}),
    "near-copies": ("table", {"split.group_copies": "near"}),
    "text": ("text", {}),
    "tags": ("tags", HOLDOUT),
    "forest": ("table", {"model.name": "random-forest", **HOLDOUT}),
    "boosting": ("visits", {"model.name": "gradient-boosting", **HOLDOUT}),
    "auto": ("visits", {"model.name": "auto", "model.seconds": 15, **HOLDOUT}),
    "corrections": ("table", {"data.corrections": "corrections.csv"}),
}
# Operations on a run: a Python call, a command, and key presses, each with the text that it displays.
OPERATIONS = {
    "audit": (
        "w.audit(r)",
        "runs audit last",
        [("T", "The audit ")],
    ),
    "suspects": (
        "w.table(r, 'suspects')",
        "runs show last --tables suspects",
        [("}}", "Confusion"), ("]]", "p_actual")],
    ),
    "report": (
        "w.export(r, 'a', form='report')",
        "runs export last --as report --out b",
        [("eh", "Folder"), ("\r", "Wrote")],
    ),
    "model file": (
        "w.export(r, 'a.model', form='model')",
        "runs export last --as model --out b.model",
        [("eo", "Model file"), ("\r", "Wrote")],
    ),
    "predict": ("w.predict(r, 'visits.csv')", "predict last visits.csv --out p.csv", None),
    "frame": ("import polars; w.run(data=polars.read_csv('visits.csv'), fresh=True)", None, None),
}


def write_files(row_count):
    random = np.random.default_rng(0)
    texts = make_documents(row_count, 20)
    visits = make_table(row_count, 10).with_columns(
        patient_id=pl.format("p{}", pl.Series(random.integers(row_count // 4, size=row_count))),
        shop_code=random.integers(300, size=row_count),
        seen=np.datetime64("2020-01-01") + random.integers(1_000, size=row_count),
    )
    tags = texts.with_columns(label=pl.format("{};t{}", "label", pl.col("text").str.head(1)))
    corrections = pl.DataFrame({"id": np.arange(1, row_count, 50), "label": "c0"})
    files = {"table": make_table(row_count), "visits": visits, "text": texts, "tags": tags, "corrections": corrections}
    for name, frame in files.items():
        frame.write_csv(f"{name}.csv")


def time_command(arguments):
    start_time = time.perf_counter()
    process = subprocess.Popen([WORKBENCH, *arguments.split()], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    assert not status, arguments
    return f"{time.perf_counter() - start_time:.1f} s, {usage.ru_maxrss // 1024:,} MB"


def measure_without_cache(measure, *arguments):
    for directory_name in ("runs", "cache"):
        shutil.rmtree(get_scratch_path(directory_name), ignore_errors=True)
    return measure(*arguments)


def time_experiment(file, keys):
    lines = [f"{key} = {value!r}" for key, value in {"data.source": f"{file}.csv", **keys}.items()]
    get_scratch_path("one.toml").write_text("\n".join(lines))
    python = measure_without_cache(time_in_python, "w.run('one.toml')")
    shell = measure_without_cache(time_command, "run one.toml")
    app = measure_without_cache(time_in_app, ["one.toml"], ("", "one.toml"), ("r", " fits in "))
    return f"{python:.1f}", shell, f"{app:.1f}"


def time_operation(call, arguments, keys):
    measure_without_cache(time_command, "run --data visits.csv")
    python = time_in_python(f"r = w.open_run(); {call}")
    measure_without_cache(time_command, "run --data visits.csv")
    shell = arguments and time_command(arguments)
    app = keys and measure_without_cache(
        time_in_app, ["visits.csv"], ("", "class column"), ("r", "audit for leaks"), None, *keys
    )
    return f"{python:.1f}", shell or "", f"{app:.1f}" if app else ""


def main(requested_names):
    print("| feature | rows | Python | command | app |\n|---|---|---|---|---|")
    for row_count in ROW_COUNTS:
        with tempfile.TemporaryDirectory() as directory:
            os.environ["WORKBENCH_HOME"] = os.environ["BENCHMARK_SCRATCH"] = directory
            os.chdir(directory)
            write_files(row_count)
            for features, measure in (EXPERIMENTS, time_experiment), (OPERATIONS, time_operation):
                for name in (name for name in features if name in (requested_names or features)):
                    print(f"| {name} | {row_count:,} | {' | '.join(measure(*features[name]))} |", flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])
