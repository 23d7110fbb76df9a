"""Export, loading and prediction with model files."""

import io
import json
import os
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import workbench
from workbench.experiments.inference import refit
from workbench.models import get_model_registry

STORED_DIRECTORY = Path(__file__).parents[1] / "stored"
TEXT_ONLY_OPTIONS = {"data.ignore": "*", "data.text": "review"}
TABULAR_OPTIONS = {"data.text": "", "data.ignore": "tags;review"}
WORDS_BY_CLASS = [["dull", "bad", "fine"], ["good", "fine", "great"]]
MODEL_NAMES = [name for name, model in get_model_registry().items() if not model.input_requirements.true_density]
MODEL_CASES = {
    **{name: (name, {}) for name in MODEL_NAMES},
    "auto": ("auto", {"model.seconds": 1}),
    "multilabel": ("logistic", {"data.label": "tags", "data.ignore": "y"}),
    "multiclass": ("logistic", {"data.label": "color"}),
    "sigmoid": ("linear-svm", {"model.calibrate": "sigmoid"}),
    "isotonic": ("naive-bayes", {"model.calibrate": "isotonic"}),
    "stemming": (
        "logistic",
        TEXT_ONLY_OPTIONS | {"features.stem": True, "features.stopwords": "english", "features.chars": "2-3"},
    ),
}


def write_mixed_csv(file_name, row_count, seed):
    """Write `row_count` rows with id, numeric, categorical, date, text and multilabel columns to `file_name`."""
    rng = np.random.default_rng(seed)
    y = np.arange(row_count) % 2
    colors = rng.choice(["red", "green", "blue"], row_count)
    review_words = [rng.choice(WORDS_BY_CLASS[label], 3) for label in y]
    frame = pl.DataFrame(
        {
            "id": [f"person{seed}x{index}" for index in range(row_count)],
            "age": (rng.normal(40, 10, row_count) + 10 * y).round(5),
            "color": colors,
            "joined": [f"{day}/0{day % 9 + 1}/2024" for day in rng.integers(1, 28, row_count)],
            "review": ["the film was {} and {} but {}".format(*words) for words in review_words],
            "tags": [f"{color};{'ab'[label]}" for color, label in zip(colors, y, strict=True)],
            "y": np.array(["no", "yes"])[y],
        }
    )
    frame.write_csv(file_name)


def write_train_and_test_files():
    write_mixed_csv("train.csv", 60, seed=0)
    write_mixed_csv("new.csv", 20, seed=1)


def train_and_export(model_name="logistic", options=None):
    """Run `model_name` with new.csv as the test set, export the model to m.model, and return the run."""
    write_train_and_test_files()
    defaults = {"data.test": "new.csv", "data.label": "y", "data.ignore": "tags", "data.text": "review"}
    run = workbench.run(data=Path("train.csv").resolve(), model=model_name, set=defaults | (options or {}))
    workbench.export(run, "m.model", form="model")
    return run


def run_predict_command(run_cli, *arguments):
    """Run `workbench predict` with `arguments`, and return the output table."""
    result = run_cli("predict", *arguments, "--out", "labels.csv")
    assert result.exit_code == 0, result.stderr
    return pl.read_csv("labels.csv")


def replace_header_entries(**changes):
    """Return the bytes of m.model with `changes` applied to its model.json."""
    buffer = io.BytesIO()
    with zipfile.ZipFile("m.model") as source, zipfile.ZipFile(buffer, "w") as target:
        for name in source.namelist():
            content = source.read(name)
            if name == "model.json":
                content = json.dumps(json.loads(content) | changes)
            target.writestr(name, content)
    return buffer.getvalue()


@pytest.mark.parametrize("case", MODEL_CASES)
def test_model_file_reproduces_predictions_and_describes_its_contents(case, run_cli, tmp_path):
    expected = workbench.table(train_and_export(*MODEL_CASES[case]), "predictions")
    actual = run_predict_command(run_cli, "m.model", "new.csv")
    common_columns = [name for name in actual.columns if name in expected.columns]
    assert {"id", "predicted", "score"} <= set(common_columns)
    assert_frame_equal(actual[common_columns], expected[common_columns], check_dtypes=False, abs_tol=1e-9)

    train = pl.read_csv("train.csv")
    content = Path("m.model").read_bytes()
    private_strings = (*train["id"], *train["review"], str(tmp_path))
    assert not [string for string in private_strings if string.encode() in content]
    members = np.load("m.model")
    description = " ".join(json.loads(members["model.json"])["description"])
    per_row_members = [name for name in members if name != "model.json" and members[name].shape[:1] in [(60,), (61,)]]
    assert "It lists the words of 'review'" in description
    if case in ("knn", "svm"):
        assert "It holds training rows" in description
    elif case != "auto":
        assert "training rows" not in description
        assert per_row_members == []


@pytest.mark.parametrize("flags", [("--threshold", "0.999"), ("--reject-cost", "0.01"), ("--keep", "age;color")])
def test_predict_flags_apply_equally_to_model_file_and_run(flags, run_cli):
    train_and_export(options={"model.C": 1})
    table = run_predict_command(run_cli, "m.model", "new.csv", *flags)
    assert table.equals(run_predict_command(run_cli, "last", "new.csv", *flags))
    assert not table.equals(run_predict_command(run_cli, "m.model", "new.csv"))


@pytest.mark.parametrize("options", [TABULAR_OPTIONS, TEXT_ONLY_OPTIONS], ids=["table", "text"])
@pytest.mark.parametrize("has_labels", [True, False], ids=["labeled", "unlabeled"])
def test_predict_command_needs_no_home_directory_or_training_modules(has_labels, options, tmp_path):
    train_and_export(options=options)
    Path("train.csv").unlink()
    if not has_labels:
        pl.read_csv("new.csv").drop("y").write_csv("new.csv")
    script = "import atexit, sys; atexit.register(lambda: print(*sys.modules)); from workbench.cli import main; main()"
    environment = {key: value for key, value in os.environ.items() if not key.startswith(("WORKBENCH", "XDG"))}
    missing_home = tmp_path / "nobody"
    command = [sys.executable, "-c", script, "predict", "m.model", "new.csv"]
    output = subprocess.check_output(command, env=environment | {"HOME": str(missing_home)}, text=True)
    assert "person1x19" in output
    assert not missing_home.exists()

    imported_modules = set(output.splitlines()[-1].split())
    assert "workbench.models.linear" in imported_modules
    assert ("scipy.sparse" in imported_modules) == (has_labels or options is TEXT_ONLY_OPTIONS)
    slow_libraries = "numba sklearn nltk textual plotext xgboost clevercsv scipy.stats scipy.special scipy.linalg"
    assert not imported_modules & set(slow_libraries.split())
    unneeded_modules = "reporting.views experiments.config api.functions models.knn datasets.readers.reuters"
    assert not imported_modules & {f"workbench.{name}" for name in unneeded_modules.split()}


def test_refit_is_cached_with_run(run_cli, monkeypatch):
    write_train_and_test_files()
    workbench.run(data="train.csv", set={"data.ignore": "tags"})
    expected = run_predict_command(run_cli, "last", "new.csv")
    monkeypatch.delattr(refit, "_run_task")
    assert run_predict_command(run_cli, "last", "new.csv").equals(expected)
    assert run_cli("runs", "export", "last", "--as", "model", "--out", "m.model").exit_code == 0
    assert run_predict_command(run_cli, "m.model", "new.csv").equals(expected)


def test_predict_command_rejects_invalid_model_file(run_cli, write_file):
    train_and_export()
    valid_content = Path("m.model").read_bytes()
    offset = valid_content.index(b'"classes"')
    for content, message in [
        (valid_content[: len(valid_content) // 2], "bad.model is corrupt"),
        (valid_content[:offset] + b"X" + valid_content[offset + 1 :], "bad.model is corrupt"),
        (b"", "bad.model is not a model file"),
        (b"\x80\x04K\x01.", "bad.model is not a model file"),
        (replace_header_entries(format=99, workbench="9.0"), "made by a newer workbench (9.0)"),
        (replace_header_entries(parts={"novel": "workbench.models.novel"}), "this one has no novel"),
    ]:
        result = run_cli("predict", write_file("bad.model", content), "new.csv")
        assert result.exit_code == 2, result.stderr
        assert message in result.stderr


def test_predict_command_rejects_invalid_model_file_arguments(run_cli):
    train_and_export()
    assert "there is no file 'missing.model'" in run_cli("predict", "missing.model", "new.csv").stderr
    assert "only a run has several fits" in run_cli("predict", "m.model", "new.csv", "--fit", "1").stderr
    assert "would overwrite" in run_cli("predict", "m.model", "new.csv", "--out", "m.model").stderr


@pytest.mark.parametrize("directory", sorted(STORED_DIRECTORY.glob("model-*")), ids=lambda path: path.name)
def test_older_model_file_reproduces_stored_predictions(directory, run_cli):
    actual = run_predict_command(run_cli, directory / "people.model", directory / "new.csv")
    assert_frame_equal(actual, pl.read_csv(directory / "predicted.csv"))
