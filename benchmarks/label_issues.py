"""Count the flipped labels that Suspects finds, against cleanlab.

python -m benchmarks.label_issues DIRECTORY [DATASET ...]

DIRECTORY is as for `benchmarks.suite`. With `--gain`, review the top of each list instead, and compare the gain that
the report card states with the true one on the test file, whose labels were not flipped.
"""

import argparse
import os
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import polars as pl

import workbench

FLIPPED_FRACTION = 0.05
SETTINGS = {"data.label": "label", "split.kind": "kfold"}


def flip_labels(directory: Path, scratch_directory: Path) -> tuple[Path, pl.Series, np.ndarray]:
    """Return the path of a copy of the training file with label noise, the true labels, and a mask of flipped rows."""
    frame = pl.read_csv(directory / "train.csv.gz", infer_schema=False)
    random = np.random.default_rng(0)
    classes, codes = np.unique(frame["label"].to_numpy(), return_inverse=True)
    is_flipped = random.permutation(len(frame)) < round(FLIPPED_FRACTION * len(frame))
    codes = (codes + is_flipped * random.integers(1, len(classes), len(frame))) % len(classes)
    frame.with_columns(label=pl.Series(classes[codes].tolist())).write_csv(
        path := scratch_directory / f"{directory.name}.csv"
    )
    return path, frame["label"], is_flipped


def get_ranked_suspects(run: workbench.Run) -> pl.DataFrame:
    """Return the suspects of `run`, each with its `row` index in the file."""
    rows = run.load_dataset(run.finished[0]).ids.alias("id").to_frame().with_row_index("row")
    return workbench.table(run, "suspects")["id", "actual", "suggested"].join(rows, "id", maintain_order="left")


def count_detected_flips(directory: Path, scratch_directory: Path) -> dict[str, int]:
    """Return, for each method, the number of flipped labels in its top k rows, where k labels were flipped."""
    from cleanlab.filter import find_label_issues
    from cleanlab.rank import get_label_quality_scores

    path, _, is_flipped = flip_labels(directory, scratch_directory)
    run = workbench.run(data=path, set=SETTINGS)
    evaluations = [fit.evaluation for fit in run.finished]
    order = np.argsort(np.concatenate([evaluation.test_set.row_indices for evaluation in evaluations]))
    labels = np.concatenate([evaluation.y_true for evaluation in evaluations])[order]
    probabilities = np.exp(np.vstack([evaluation.compute_log_probabilities() for evaluation in evaluations]))[order]
    rankings = {
        "workbench": get_ranked_suspects(run)["row"].to_numpy(),
        "find_label_issues": find_label_issues(
            labels, probabilities, return_indices_ranked_by="self_confidence", n_jobs=1
        ),
        **{
            method: np.argsort(get_label_quality_scores(labels, probabilities, method=method), kind="stable")
            for method in ("self_confidence", "normalized_margin")
        },
    }
    return {
        "flipped": is_flipped.sum(),
        **{name: is_flipped[rows[: is_flipped.sum()]].sum() for name, rows in rankings.items()},
    }


def measure_gains(directory: Path, scratch_directory: Path) -> Iterator[dict[str, object]]:
    """Yield the accuracy gains of a review that restores the true labels, and of one that accepts every suggestion."""
    path, true_labels, is_flipped = flip_labels(directory, scratch_directory)
    test_settings = {"data.label": "label", "data.test": directory / "test.csv.gz"}

    def get_accuracy_points(run: workbench.Run) -> float:
        return 100 * workbench.table(run, "metrics")["accuracy"].mean()

    baseline_run = workbench.run(data=path, set=SETTINGS)
    top = get_ranked_suspects(baseline_run).head(is_flipped.sum())
    corrections_path = scratch_directory / "corrections.csv"
    for review, labels in {"careful": true_labels.gather(top["row"]), "accepts all": top["suggested"]}.items():
        top.select("id", label=labels).write_csv(corrections_path)
        corrected = workbench.run(data=path, set=SETTINGS | {"data.corrections": corrections_path})
        stated = workbench.table(corrected, "gain").row(by_predicate=pl.col("measure") == "accuracy", named=True)
        frame = pl.read_csv(path, infer_schema=False)
        frame.with_columns(frame["label"].scatter(top["row"], labels)).write_csv(
            edited := scratch_directory / "edited.csv"
        )
        before, after = (
            get_accuracy_points(workbench.run(data=source, set=test_settings)) for source in (path, edited)
        )
        yield {
            "review": review,
            "rescored": f"{get_accuracy_points(corrected) - get_accuracy_points(baseline_run):+.1f}",
            "stated": "{:+.1f} ({:+.1f} to {:+.1f})".format(*(100 * stated[end] for end in ("gain", "low", "high"))),
            "on the test file": f"{after - before:+.1f}",
        }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("directory", type=Path)
    parser.add_argument("datasets", nargs="*", help="by default, those in scores.csv with one class a row")
    parser.add_argument("--gain", action="store_true")
    arguments = parser.parse_args()
    rows = []
    names = arguments.datasets or sorted({*pl.read_csv(arguments.directory / "scores.csv")["dataset"]} - {"goemotions"})
    for name in names:
        with tempfile.TemporaryDirectory() as scratch_directory:
            os.environ["WORKBENCH_HOME"] = scratch_directory
            directories = arguments.directory.resolve() / name, Path(scratch_directory)
            for row in measure_gains(*directories) if arguments.gain else [count_detected_flips(*directories)]:
                if not rows:
                    print(f"| dataset | {' | '.join(row)} |\n{'|---' * (len(row) + 1)}|")
                rows.append(row)
                print(f"| {name} | {' | '.join(map(str, row.values()))} |", flush=True)
    if not arguments.gain:
        print(f"| all | {' | '.join(str(sum(row[column] for row in rows)) for column in rows[0])} |")


if __name__ == "__main__":
    main()
