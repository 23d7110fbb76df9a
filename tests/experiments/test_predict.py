"""Prediction with a stored run, from each kind of input file."""

import numpy as np
import polars as pl
import pytest
from scipy.io import savemat
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import workbench

RNG = np.random.default_rng(0)
X = RNG.normal(size=(80, 2)).round(2)
Y = np.where(X[:, 0] + RNG.normal(size=80) > 0, "yes", "no")
COLORS = RNG.choice(["red", "green", "blue"], 80)
NUMERIC_CSV = "a,b,y\n" + "".join(f"{a},{b},{y}\n" for (a, b), y in zip(X, Y, strict=True))
MIXED_CSV = "a,color,y\n" + "".join(f"{a},{color},{y}\n" for a, color, y in zip(X[:, 0], COLORS, Y, strict=True))
NO_SPLIT = {"split.kind": "none"}


def assert_scores_match_evaluation(run, prediction):
    assert prediction.table["score"].to_list() == pytest.approx(run.fits[0].evaluation.scores)


def test_cross_validated_run_is_refitted_after_training_file_is_deleted(write_file, run_cli):
    train_path = write_file("train.csv", NUMERIC_CSV)
    run_cli("run", "--data", train_path, "--set", "model.C=1")
    train_path.unlink()
    new_path = write_file("new.csv", "id,B,extra,a\nr1,0.5,x,-1\nr2,2,y,3\n")
    result = run_cli("predict", "last", new_path, "--out", "labels.csv")
    assert "Refitted on all 80 rows" in result.stderr
    reference = make_pipeline(StandardScaler(), LogisticRegression(tol=1e-10)).fit(X, Y)
    table = pl.read_csv("labels.csv")
    assert table["p_yes"].to_list() == pytest.approx(reference.predict_proba([[-1, 0.5], [3, 2]])[:, 1], abs=1e-4)
    assert table.select("id", "predicted").rows() == [("r1", "no"), ("r2", "yes")]


@pytest.mark.parametrize(
    "content",
    [
        "a,color\n1.5,red\n?,blue\n",
        "color;a;y\r\n RED ;1,5;\r\nBlue;NA;\r\n",
        "1.5,red\n,blue\n",
        "\ufeffa\tcolor\n1.5\tred\n\tblue\n".encode("utf-16-le"),
    ],
    ids=["clean", "semicolons", "no header", "utf-16"],
)
def test_predict_detects_dialect_and_encoding(content, write_file):
    run = workbench.run(data=write_file("train.csv", MIXED_CSV), set=NO_SPLIT)
    expected = [workbench.table(run, "posterior", input=text)["posterior"][1] for text in ("1.5, red", "?, blue")]
    assert workbench.predict(run, write_file("new.csv", content)).table["p_yes"].to_list() == pytest.approx(expected)


def test_predict_on_test_file_reproduces_evaluation_scores(write_file):
    contents_by_suffix = {
        "svm": ("1 1:1 3:2\n-1 2:1\n1 1:2\n-1 2:2 3:1\n", "1 1:1 9:5\n-1 2:3\n"),
        "csv": (
            "text,y\ngood good film,a\nbad dull film,b\nvery good,a\nso bad,b\n",
            "text,y\ngood plot,a\nnothing known,b\n",
        ),
        "tsv": ("gene\ty\nAa\tp\naa\tq\nAA\tp\naa\tq\n", "gene\ty\naa\tq\nAa\tp\n"),
    }
    for suffix, (train_content, test_content) in contents_by_suffix.items():
        test_path = write_file(f"test.{suffix}", test_content)
        run = workbench.run(data=write_file(f"train.{suffix}", train_content), set={"data.test": test_path})
        assert_scores_match_evaluation(run, workbench.predict(run.id, test_path))


def test_predict_reads_documents_from_lines_column_or_directory(write_file):
    run = workbench.run(data=write_file("t.csv", "review,y\ngood fine film,a\nbad dull film,b\n"), set=NO_SPLIT)
    write_file("documents/1.txt", "a good one")
    write_file("documents/2.txt", "so very dull")
    for source, options in [
        (write_file("n.txt", "a good one\nso very dull\n"), {}),
        (write_file("n.csv", "review\na good one\nso very dull\n"), {}),
        ("documents", {"data.format": "folder"}),
    ]:
        assert workbench.predict(run, source, set=options).table["predicted"].to_list() == ["a", "b"]


def test_predict_applies_threshold_and_reject_cost(write_file):
    path = write_file("train.csv", NUMERIC_CSV)
    run = workbench.run(data=path, set={"split.kind": "holdout"})
    threshold_table = workbench.predict(run, path, threshold=0.8).table
    assert ((threshold_table["predicted"] == "yes") == (threshold_table["p_yes"] >= 0.8)).all()
    rejection_table = workbench.predict(run, path, reject_cost=0.3).table
    assert (rejection_table["rejected"] == rejection_table["p_yes"].is_between(0.3, 0.7)).all()
    assert 0 < rejection_table["predicted"].null_count() == rejection_table["rejected"].sum() < 80


def test_predict_does_not_use_uppercased_feature_as_id(write_file):
    run = workbench.run(data=write_file("train.csv", NUMERIC_CSV), set=NO_SPLIT)
    new_path = write_file("n.csv", "A,B\n" + "".join(f"{index}.5,1\n" for index in range(5)))
    assert workbench.predict(run, new_path).table["id"].to_list() == list("12345")


def test_predict_counts_unseen_category(write_file):
    run = workbench.run(data=write_file("train.csv", MIXED_CSV))
    notes = workbench.predict(run, write_file("n.csv", "a,color\n1,pink\n2,red\n")).notes
    assert "unseen in training, taken as missing: 1." in notes[-2]


@pytest.mark.parametrize(
    ("content", "flags", "message"),
    [
        ("a,c\n1,2\n", [], "lacks the columns b"),
        ("a,b\n1,2\n3,four\n", [], "row 2 has 'four'"),
        ("a,b\n", [], "has no rows"),
        ("a,b\n1,2\n", ["--fit", "9"], "no finished fit 9"),
        ("a,b\n1,2\n", ["--reject-cost", "0.2"], "needs probabilities"),
        ("a,b\n1,2\n", ["--out", "new.csv"], "would overwrite"),
    ],
)
def test_predict_command_rejects_invalid_input(content, flags, message, write_file, run_cli):
    workbench.run(data=write_file("train.csv", NUMERIC_CSV), model="linear-svm")
    result = run_cli("predict", "last", write_file("new.csv", content), *flags)
    assert result.exit_code == 2, result.stderr
    assert message in result.stderr


def test_predict_command_reports_missing_file(write_file, run_cli):
    workbench.run(data=write_file("train.csv", NUMERIC_CSV), model="majority")
    assert "there is no file" in run_cli("predict", "last", "mistyped.csv").stderr


def test_predict_ignores_later_edits_to_stop_word_file(write_file):
    documents_csv = "text,y\n" + "the apple pear,a\nthe engine oil,b\n" * 3 + "an apple,a\nan engine,b\n"
    options = {"features.stopwords": write_file("stop.txt", "the")}
    run = workbench.run(data=write_file("t.csv", documents_csv), model="naive-bayes", set=options)
    expected = workbench.predict(run.id, write_file("n.txt", "apple pear")).table
    write_file("stop.txt", "apple pear")
    assert workbench.predict(run.id, "n.txt").table.equals(expected)
    assert expected["p_a"][0] > 0.9


def test_headerless_file_uses_training_column_order(write_file):
    rows = [f"{a},{b},{a * 9:.1f}\n" for a, b in X]
    train_path = write_file("t.csv", "".join(f"{y},{row}" for y, row in zip(Y, rows, strict=True)))
    run = workbench.run(data=train_path, set=NO_SPLIT | {"data.label": "column1", "data.ignore": "column4"})
    for path in (train_path, write_file("n.csv", "".join(rows))):
        assert_scores_match_evaluation(run, workbench.predict(run, path))
    with pytest.raises(workbench.InputError, match="has no header"):
        workbench.predict(run, write_file("n.csv", "".join(f"{index},{row}" for index, row in enumerate(rows))))


def test_predict_reports_empty_rows(write_file):
    run = workbench.run(data=write_file("train.csv", NUMERIC_CSV), set=NO_SPLIT)
    assert "Empty rows are left out" in workbench.predict(run, write_file("n.csv", "a,b\n1,2\n,\n3,4\n\n")).notes[-1]


def test_predict_reads_matlab_matrix_without_labels(write_file):
    run = workbench.run(data=write_file("train.csv", NUMERIC_CSV), set=NO_SPLIT)
    savemat("n.mat", {"X": X})
    assert_scores_match_evaluation(run, workbench.predict(run, "n.mat"))


def test_prediction_repr_is_short(write_file):
    path = write_file("train.csv", NUMERIC_CSV)
    text = repr(workbench.predict(workbench.run(data=path, model="naive-bayes"), path))
    assert text.startswith("<Prediction 80 rows; ")
    assert "predicted" in text
    assert len(text) < 120
