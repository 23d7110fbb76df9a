"""Benchmarks of whole processes on CSV files: Reuters' headlines, and a generated table."""

import shutil
import subprocess
import sys
from functools import partial
from pathlib import Path

from benchmarks.commands import WORKBENCH
from benchmarks.job import Job, compare_within, get_scratch_path


def write_files():
    import polars as pl
    from sklearn.datasets import make_classification

    import workbench

    dataset = workbench.survey("reuters").dataset
    topics = pl.Series(dataset.labels.to_series()).str.split(" ").list.first()
    texts = pl.DataFrame({"text": dataset.text_columns[0].documents.str.strip_chars().str.head(150), "label": topics})
    texts = texts.filter(pl.col("label").is_in(["earn", "acq", "crude", "trade"])).sample(
        fraction=1, shuffle=True, seed=0
    )
    x, y = make_classification(30_000, 30, n_informative=20, random_state=0)
    table = pl.DataFrame(x.round(4)).with_columns(label=pl.format("c{}", pl.Series(y)))
    for kind, rows in {"text": texts, "table": table}.items():
        for part, subset in {"train": rows[2_000:], "test": rows[:2_000], "one": rows[:1].drop("label")}.items():
            subset.write_csv(get_csv_path(kind, part))


def get_csv_path(kind, part):
    return str(get_scratch_path(f"{kind}-{part}.csv"))


def build_peer_command(*arguments):
    return [sys.executable, str(Path(__file__).with_name("peer_files.py")), *arguments]


def build_run_command(kind, *arguments):
    shutil.rmtree(get_scratch_path("cache"), ignore_errors=True)
    return [WORKBENCH, "run", "--fresh", "--data", get_csv_path(kind, "train"), *arguments]


def parse_accuracy(side, output):
    code = "import workbench; print(workbench.table(workbench.open_run(), 'metrics')['accuracy'].mean())"
    return [float(output if side == "peer" else subprocess.check_output([sys.executable, "-c", code]))]


def save_models(kind):
    import workbench

    write_files()
    workbench.export(workbench.run(data=get_csv_path(kind, "train")), get_scratch_path(f"{kind}.model"), form="model")
    subprocess.run(
        build_peer_command("save", str(get_scratch_path(f"{kind}.joblib")), get_csv_path(kind, "train")),
        check=True,
        capture_output=True,
    )


def build_predict_job(kind):
    return Job(
        f"predict-{kind}",
        lambda: [WORKBENCH, "predict", str(get_scratch_path(f"{kind}.model")), get_csv_path(kind, "one")],
        lambda: build_peer_command("predict", str(get_scratch_path(f"{kind}.joblib")), get_csv_path(kind, "one")),
        lambda workbench_side, peer_side: "the same label" if peer_side[0] in workbench_side else "DIFFERS",
        partial(save_models, kind),
        times_whole_process=True,
        parse_answers=lambda _, output: output.split(),
    )


def build_run_job(name, workbench_side, peer_side):
    return Job(
        name,
        workbench_side,
        peer_side,
        compare_within("accuracy", 0.02),
        write_files,
        times_whole_process=True,
        parse_answers=parse_accuracy,
    )


def build_folds_job(model, *arguments):
    workbench_side = partial(build_run_command, "table", "--model", model, *arguments)
    return build_run_job(
        f"folds-{model}", workbench_side, lambda: build_peer_command("folds", model, get_csv_path("table", "train"))
    )


JOBS = [
    build_run_job(
        "own-text",
        lambda: build_run_command("text", "--set", f"data.test={get_csv_path('text', 'test')}"),
        lambda: build_peer_command("text", get_csv_path("text", "train"), get_csv_path("text", "test")),
    ),
    build_folds_job("tree"),
    build_folds_job("random-forest"),
    build_folds_job("gradient-boosting", "--set", "model.trees=100"),
    build_predict_job("table"),
    build_predict_job("text"),
]
