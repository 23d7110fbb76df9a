"""Import of another tool's predictions as a run."""

import shutil
import subprocess

import polars as pl
import pytest
from conftest import skip_unless

import workbench
from workbench.reporting.views.registry import build_views

HOLDOUT = {"split.kind": "holdout"}
METRIC_COLUMNS = ["auc", "accuracy", "tp", "fp", "log_loss_bits"]


def get_metric_values(run):
    return workbench.table(run, "metrics").select(METRIC_COLUMNS).to_numpy().astype(float)


@pytest.mark.parametrize(
    ("data", "model", "params"),
    [
        ("breast-cancer", "logistic", {"features.oversample": True}),
        ("breast-cancer", "linear-svm", {}),
        ("iris", "knn", {"model.k": 4}),
    ],
)
def test_exported_predictions_round_trip_in_any_row_order(data, model, params, tmp_path):
    original_run = workbench.run(data=data, model=model, set=HOLDOUT | params)
    workbench.table(original_run, "predictions").reverse().write_csv(tmp_path / "external.csv")
    imported_run = workbench.open_run(workbench.import_predictions("external.csv", data, set=HOLDOUT).id)
    assert get_metric_values(imported_run)[:, 1:] == pytest.approx(
        get_metric_values(original_run)[:, 1:], nan_ok=True, abs=1e-6
    )
    assert all(
        page.build_blocks() for view in build_views(imported_run).values() for page in view.build_pages(imported_run)
    )
    assert workbench.table(workbench.compare(original_run, imported_run), "flipped").is_empty()


@pytest.mark.parametrize("with_probabilities", ["0", "1"])
def test_imported_liblinear_output_matches_logistic_fit(with_probabilities, run_cli):
    skip_unless(shutil.which("liblinear-train"), "needs Debian's liblinear-tools")
    run_cli("data", "export", "reuters-demo", "--set", "data.positive=crude", "--out", ".")
    subprocess.run(["liblinear-train", "-q", "-s", "0", "-e", "1e-5", "generated-crude.train", "m"], check=True)
    subprocess.run(
        ["liblinear-predict", "-q", "-b", with_probabilities, "generated-crude.test", "m", "out"], check=True
    )
    original_run = workbench.run(data="reuters-demo", set={"model.intercept": False, "model.C": 1})
    assert run_cli("runs", "import", "out", "--data", "reuters-demo").exit_code == 0
    imported_run = workbench.open_run()
    assert get_metric_values(imported_run)[0, 1:4].tolist() == get_metric_values(original_run)[0, 1:4].tolist()
    assert (
        get_metric_values(imported_run)[0, 0] == pytest.approx(get_metric_values(original_run)[0, 0], abs=1e-4)
    ) == (with_probabilities == "1")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("benign\n" * 113, "has 113 predictions, but breast-cancer has 114 test rows"),
        ("benign\n" * 113 + "malign\n", "unknown class 'malign'; did you mean malignant?"),
        ("1\n" * 113 + "7\n", "unknown class '7'"),
        ("id,score\n" + "9999,0.5\n" * 114, "no prediction for the test row with id"),
        ("predicted,score\n" + "benign,3\nmalignant,-3\n" * 57, "are inconsistent with its scores"),
        ("a,b\n" + "1,2\n" * 114, "needs a column called"),
    ],
    ids=range(6),
)
def test_import_rejects_invalid_file(content, message, write_file, run_cli):
    result = run_cli(
        "runs", "import", write_file("p.txt", content), "--data", "breast-cancer", "--set", "split.kind=holdout"
    )
    assert (result.exit_code, message in result.stderr) == (2, True), result.stderr
    assert workbench.history() == []


THREE_CLASS_CSV = "x,y\n" + "".join(f"{index % 3}.5,{index % 3}\n" for index in range(30))
RESUBSTITUTION = {"split.kind": "none"}


@pytest.mark.parametrize("header", ["label,prediction", "class,y_pred", "row_id,label,Predicted_label"])
def test_import_ignores_true_label_column(header, write_file):
    rows = "".join(f"{index + 1}," * ("id" in header) + f"{index % 3},0\n" for index in range(30))
    run = workbench.import_predictions(
        write_file("p.csv", f"{header}\n{rows}"), write_file("t.csv", THREE_CLASS_CSV), set=RESUBSTITUTION
    )
    assert workbench.table(run, "metrics")["accuracy"][0] == pytest.approx(1 / 3)
    assert any("were not used" in text for text in workbench.warnings(run))


def test_import_rejects_ambiguous_binary_labels(write_file):
    with pytest.raises(workbench.InputError, match="write them as '0' and 'not 0'"):
        workbench.import_predictions(
            write_file("p.txt", "1\n0\n0\n" * 10),
            write_file("t.csv", THREE_CLASS_CSV),
            set=RESUBSTITUTION | {"data.positive": "0"},
        )


def test_import_preserves_scores_and_labels(write_file):
    data = write_file("t.csv", "x,y\n1,+\n2,-\n3,+\n4,-\n")
    run = workbench.import_predictions(
        write_file("p.csv", "score,predicted\n9,'+\n4,'-\n7,'+\n6,'+\n"), data, set=RESUBSTITUTION
    )
    assert workbench.table(run, "predictions").select("score", "predicted").rows() == [
        (9, "+"),
        (4, "-"),
        (7, "+"),
        (6, "+"),
    ]


def test_imported_predictions_are_never_reused_as_fits(write_file):
    workbench.import_predictions(write_file("labels.txt", "benign\nmalignant\n" * 284 + "benign\n"), "breast-cancer")
    run = workbench.run(data="breast-cancer")
    assert (run.reused, workbench.table(run, "summary")["accuracy_mean"][0] > 0.95) == (0, True)


def test_import_warns_of_inverted_scores():
    original_run = workbench.run(data="breast-cancer", model="linear-svm")
    for sign in (1, -1):
        workbench.table(original_run, "predictions").select("id", pl.col("score") * sign).write_csv("p.csv")
        warnings = workbench.warnings(workbench.import_predictions("p.csv", "breast-cancer"))
        assert any("are inverted" in text for text in warnings) == (sign < 0)
