"""The benchmark that scores a million generated bookings from a model file, with the drift check, into a CSV file."""

import subprocess
import sys
from pathlib import Path

from benchmarks.commands import WORKBENCH
from benchmarks.job import Job, get_scratch_path

ROW_COUNT = 1_000_000
TRAINING_ROW_COUNT = 20_000
CATEGORY_COUNTS = {"hotel": 2, "meal": 4, "segment": 8, "room": 10, "month": 12, "country": 20}


def generate_bookings(row_count, seed):
    """Return `row_count` rows with an id, 6 float, 6 integer and 6 categorical columns, and a binary label."""
    import numpy as np
    import polars as pl

    rng = np.random.default_rng(seed)
    coef_rng = np.random.default_rng(0)  # the same for every `seed`
    columns = {"id": rng.permutation(row_count)}
    logits = rng.logistic(size=row_count)
    for index in range(6):
        prices = rng.normal(100, 30, row_count).round(2)
        counts = rng.poisson(20, row_count)
        columns |= {f"price{index}": prices, f"count{index}": counts}
        logits += coef_rng.normal() * (prices - 100) / 30 + coef_rng.normal() * (counts - 20) / 5
    for name, category_count in CATEGORY_COUNTS.items():
        codes = rng.integers(category_count, size=row_count)
        categories = pl.Series([f"{name} {letter}" for letter in "ABCDEFGHIJKLMNOPQRST"[:category_count]])
        columns[name] = categories.gather(codes)
        logits += coef_rng.normal(size=category_count)[codes]
    return pl.DataFrame(columns).with_columns(label=pl.Series(np.where(logits > 0, "yes", "no")))


def get_path(name):
    return str(get_scratch_path(f"million-{name}"))


def build_peer_command(*arguments):
    return [sys.executable, str(Path(__file__).with_name("peer_million_rows.py")), *arguments]


def prepare_files(row_count=ROW_COUNT):
    """Write `row_count` unlabelled rows, and save the same logistic regression with workbench and with the peer."""
    import workbench

    generate_bookings(TRAINING_ROW_COUNT, seed=1).write_csv(get_path("train.csv"))
    generate_bookings(row_count, seed=2).drop("label").write_csv(get_path("new.csv"))
    run = workbench.run(data=get_path("train.csv"), model="logistic", set={"split.kind": "none", "model.C": 1})
    workbench.export(run, get_path("logistic.model"), form="model")
    subprocess.run(build_peer_command("save", get_path("logistic.joblib"), get_path("train.csv")), check=True)


def compare_labels(_workbench_answers, _peer_answers):
    """Return the fraction of equal labels in the two output files, as text."""
    import polars as pl

    labels, peer_labels = (pl.read_csv(get_path(name))["predicted"] for name in ("labels.csv", "peer-labels.csv"))
    agreement = (labels == peer_labels).mean()
    return f"{agreement:.3%} the same labels" if agreement > 0.999 else f"DIFFERS: {agreement:.3%} the same labels"


JOBS = [
    Job(
        "predict-million",
        lambda: [
            WORKBENCH,
            "predict",
            get_path("logistic.model"),
            get_path("new.csv"),
            "--out",
            get_path("labels.csv"),
        ],
        lambda: build_peer_command(
            "predict", get_path("logistic.joblib"), get_path("new.csv"), get_path("peer-labels.csv")
        ),
        compare_labels,
        prepare_files,
        times_whole_process=True,
        parse_answers=lambda _side, _output: [],
    )
]
