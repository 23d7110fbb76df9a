"""Compare workbench's scores on real datasets with those of peers: `python -m benchmarks.suite DIRECTORY [GOAL ...]`.

DIRECTORY holds a directory for each dataset, with `train.csv.gz` and `test.csv.gz` whose class is `label`, and
`scores.csv`, with the columns dataset, peer, accuracy, log_loss and seconds. `--rerun` times its `peers.py` again.
"""

import argparse
import json
import math
import os
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass, field
from pathlib import Path
from statistics import geometric_mean

import polars as pl

import workbench

TEXT_PEERS = ("tfidf-lr", "minilm-lr", "fasttext")


@dataclass(frozen=True)
class Goal:
    metric: str
    peers: tuple[str, ...]  # the best of them counts
    max_ratio: float
    settings: dict[str, object] = field(default_factory=dict)


def build_auto_settings(seconds: int) -> dict[str, object]:
    return {"model.name": "auto", "model.seconds": seconds}


GOALS = {
    "text": Goal("errors", TEXT_PEERS[:1], 1),
    "text-auto": Goal("errors", TEXT_PEERS[:1], 0.92, build_auto_settings(30)),
    "text-embedding": Goal(
        "errors", TEXT_PEERS, 0.8, build_auto_settings(60) | {"features.embedding": "Xenova/all-MiniLM-L6-v2"}
    ),
    "boosting": Goal("log_loss", ("catboost",), 1, {"model.name": "gradient-boosting"}),
    "tables-auto": Goal("log_loss", ("autogluon", "autogluon-best"), 0.92, build_auto_settings(30)),
}


def measure_workbench(directory: Path, goal: Goal) -> tuple[float, float]:
    """Return the goal's metric, and the seconds from reading the files to the stored run with only kernels cached."""
    arguments = {"data.label": "label", "data.test": directory / "test.csv.gz", **goal.settings}
    with tempfile.TemporaryDirectory() as home:
        os.environ["WORKBENCH_HOME"] = home
        start_time = time.perf_counter()
        run = workbench.run(data=directory / "train.csv.gz", set=arguments, jobs=2)
        seconds = time.perf_counter() - start_time
        metrics = workbench.table(run, "metrics").row(0, named=True)
    return metrics["test_error"] if goal.metric == "errors" else metrics["log_loss_bits"] * math.log(2), seconds


def report_goal(suite: Path, name: str, rerun: bool) -> None:
    goal = GOALS[name]
    ratios = []
    time_ratios = []
    scores = pl.read_csv(suite / "scores.csv").with_columns(errors=1 - pl.col("accuracy"))
    best_peers = scores.filter(pl.col("peer").is_in(goal.peers)).sort(goal.metric).unique("dataset", keep="first")
    print(f"\n| {name} | {goal.metric} | the peer's | ratio | seconds | the peer's |\n{'|---' * 6}|")
    for peer in best_peers.sort("dataset").iter_rows(named=True):
        directory = suite / peer["dataset"]
        value, seconds = measure_workbench(directory, goal)
        if rerun:
            command = [sys.executable, suite / "peers.py", peer["peer"], directory, "--seconds", "60"]
            peer["seconds"] = json.loads(subprocess.check_output(command).splitlines()[-1])["seconds"]
        ratios.append(value / peer[goal.metric])
        time_ratios.append(seconds / peer["seconds"])
        cells = f"{value:.4f} | {peer[goal.metric]:.4f} | {ratios[-1]:.3f} | {seconds:.1f} | {peer['seconds']:.1f}"
        print(f"| {directory.name} | {cells} |", flush=True)
    summary = f"{'meets' if geometric_mean(ratios) <= goal.max_ratio else 'MISSES'} {goal.max_ratio}"
    ratio_cell = f"{geometric_mean(ratios):.3f} ({summary})"
    print(f"| geometric mean | | | {ratio_cell} | {geometric_mean(time_ratios):.2f} of the peer's | |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("directory", type=Path)
    parser.add_argument("goals", nargs="*", choices=GOALS)
    parser.add_argument("--rerun", action="store_true")
    arguments = parser.parse_args()
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:2])
    for name in arguments.goals or GOALS:
        report_goal(arguments.directory.resolve(), name, arguments.rerun)


if __name__ == "__main__":
    main()
