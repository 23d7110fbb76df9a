"""Measure the false alarms and the missed faults of the drift check: `python -m benchmarks.drift DIRECTORY [NAME ...]`.

DIRECTORY has a directory for each dataset, at any depth, with `train.csv.gz` and `test.csv.gz` whose class is `label`.
The default model is checked on the whole test file, and on a sample of it with one fault at a time.
`--tune` uses the last quarter of each training file instead of the test file.
"""

import argparse
import os
import tempfile
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl

import workbench
from workbench.core.errors import InputError
from workbench.core.progress import Progress
from workbench.experiments.inference.drift import DriftReport
from workbench.experiments.inference.predictor import Predictor
from workbench.experiments.inference.scoring import BatchScorer

MAX_TRAINING_ROWS = 4_000
MAX_FAULTY_ROWS = 1_000
MAX_FAULTY_COLUMNS = 3
MIN_IMPORTANCE = 0.05
UNIT_FACTORS = (1000, 0.01, 12)
MIN_UNIT_DISTINCT_VALUES = 3  # a flag has no unit


@dataclass(frozen=True)
class Fault:
    kind: str
    columns: tuple[str, ...]
    frame: pl.DataFrame


def sample_rows(frame: pl.DataFrame, max_row_count: int) -> pl.DataFrame:
    """Return up to `max_row_count` random rows of `frame`, in their original order."""
    return frame[np.sort(np.random.default_rng(0).permutation(len(frame))[:max_row_count])]


def generate_faults(predictor: Predictor, frame: pl.DataFrame) -> Iterator[Fault]:
    """Yield copies of `frame` with one fault each, in the most important columns of `predictor`."""
    inputs = predictor.pipeline.encoder.inputs
    importances = {name: profile.importance or 0 for name, profile in (predictor.profile or {}).items()}
    ranked_names = sorted(importances, key=importances.__getitem__, reverse=True)
    for rank, name in enumerate(ranked_names[:MAX_FAULTY_COLUMNS]):
        if importances[name] < MIN_IMPORTANCE:
            break
        yield Fault("emptied", (name,), frame.with_columns(pl.lit("").alias(name)))
        yield Fault("renamed column", (name,), frame.rename({name: "field_0"}))
        if inputs[name].kind == "category":
            yield Fault("renamed categories", (name,), frame.with_columns(("v2_" + pl.col(name)).alias(name)))
        if inputs[name].kind == "number" and frame[name].drop_nulls().n_unique() >= MIN_UNIT_DISTINCT_VALUES:
            for factor in UNIT_FACTORS:
                values = pl.col(name).cast(pl.Float64, strict=False) * factor
                yield Fault(f"unit x{factor}", (name,), frame.with_columns(values))
        partner = next((other for other in ranked_names[rank + 1 :] if inputs[other].kind == inputs[name].kind), None)
        if partner:
            yield Fault("swapped", (name, partner), frame.rename({name: partner, partner: name}))


def build_report(predictor: Predictor, frame: pl.DataFrame, path: Path) -> DriftReport:
    """Write `frame` to `path`, and return the drift report of `predictor` for that file."""
    frame.with_row_index("row_number").write_csv(path)
    scorer = BatchScorer(predictor, str(path), {}, Progress())
    for _ in scorer:
        pass
    return scorer.build_drift_report()


def classify_fault(predictor: Predictor, fault: Fault, path: Path) -> str:
    """Return the worst status of the columns of `fault`, or `refused` for an input error that names one."""
    try:
        report = build_report(predictor, fault.frame, path)
    except InputError as error:
        if not any(name in str(error) for name in fault.columns):
            raise
        return "refused"
    statuses = {drift.status for drift in report.columns if drift.column in fault.columns}
    return next(status for status in ("broken", "shifted", "ok") if status in statuses)


def measure_dataset(directory: Path, is_tuning: bool, scratch_directory: Path) -> list[tuple[str, str]]:
    """Print the results of the dataset in `directory`, and return the kind and the outcome of each check."""
    training_frame = pl.read_csv(directory / "train.csv.gz", infer_schema=False)
    if is_tuning:
        if training_frame["label"].rle_id().max() < 2 * training_frame["label"].n_unique():  # sorted by class
            training_frame = training_frame.sample(fraction=1, shuffle=True, seed=0)
        split_index = len(training_frame) * 3 // 4
        test_frame = training_frame[split_index:]
        training_frame = training_frame[:split_index]
    else:
        test_frame = pl.read_csv(directory / "test.csv.gz", infer_schema=False)
    training_path = scratch_directory / "train.csv"
    sample_rows(training_frame, MAX_TRAINING_ROWS).write_csv(training_path)
    run = workbench.run(data=training_path, set={"data.label": "label", "split.kind": "none"}, jobs=1)
    predictor = Predictor.from_run(run, None, Progress())

    new_path = scratch_directory / "new.csv"
    report = build_report(predictor, test_frame, new_path)
    outcomes = [("sound column", str(drift.status)) for drift in report.columns]
    print(f"{directory.name}: {dict(Counter(status for _, status in outcomes))}", *report.broken_columns.values())
    for fault in generate_faults(predictor, sample_rows(test_frame, MAX_FAULTY_ROWS)):
        outcome = classify_fault(predictor, fault, new_path)
        outcomes.append((fault.kind, outcome))
        if outcome in ("shifted", "ok"):
            print(f"    not stopped: {fault.kind}, {' and '.join(fault.columns)}: {outcome}", flush=True)
    return outcomes


def print_summary(outcomes: Sequence[tuple[str, str]]) -> None:
    """Print the number of each outcome by kind of check, and the fraction of faults that stop `predict`."""
    counts = Counter(outcomes)
    columns = ("broken", "refused", "shifted", "ok")
    print(f"\n| check | {' | '.join(columns)} |\n{'|---' * (len(columns) + 1)}|")
    for kind in sorted({kind for kind, _ in outcomes}):
        print(f"| {kind} | {' | '.join(str(counts[kind, outcome]) for outcome in columns)} |")
    fault_outcomes = [outcome for kind, outcome in outcomes if kind != "sound column"]
    stopped_count = sum(outcome in ("broken", "refused") for outcome in fault_outcomes)
    print(f"\nStopped: {stopped_count} of {len(fault_outcomes)} faults ({stopped_count / len(fault_outcomes):.1%}).")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("directory", type=Path)
    parser.add_argument("names", nargs="*")
    parser.add_argument("--tune", action="store_true")
    arguments = parser.parse_args()
    outcomes = []
    for path in sorted(arguments.directory.rglob("train.csv.gz")):
        if arguments.names and path.parent.name not in arguments.names:
            continue
        with tempfile.TemporaryDirectory() as home:
            os.environ["WORKBENCH_HOME"] = home
            outcomes += measure_dataset(path.parent, arguments.tune, Path(home))
    print_summary(outcomes)


if __name__ == "__main__":
    main()
