"""Data frames, arrays and lists as data sources of the Python API."""

import gc
import subprocess
import sys
from datetime import date, timedelta

import numpy as np
import pandas as pd
import polars as pl
import pytest
from frames import FAST_SETTINGS, SENTIMENT_LABELS, TEXTS, convert_to_pandas, make_customer_frame
from polars.testing import assert_frame_equal
from scipy import sparse

import workbench
from workbench import InputError

FEATURE_MATRIX = np.arange(40.0).reshape(20, 2)


def concatenate_scores(run):
    return np.concatenate([fit.evaluation.scores for fit in run.finished])


def run_churn_experiment(data):
    return workbench.run(data=data, label="churn", set=FAST_SETTINGS)


@pytest.mark.parametrize("convert", [lambda frame: frame, pl.DataFrame.lazy, convert_to_pandas, pl.DataFrame.to_dicts])
def test_frame_and_csv_file_give_equal_results(convert):
    frame = make_customer_frame().with_columns(
        joined=pl.Series([date(2020, 1, 1) + timedelta(7 * index % 500) for index in range(120)]),
        visits=pl.Series(["?" if index % 30 == 0 else str(index % 41) for index in range(120)]),
    )
    frame.write_csv("customers.csv")
    frame_run = run_churn_experiment(convert(frame))
    file_run = run_churn_experiment("customers.csv")
    assert np.array_equal(concatenate_scores(frame_run), concatenate_scores(file_run))
    expected = workbench.predict(file_run, "customers.csv").table
    assert_frame_equal(workbench.predict(frame_run, convert(frame)).table, expected)


@pytest.mark.parametrize(("is_train_frame", "is_test_frame"), [(True, True), (True, False), (False, True)])
def test_run_accepts_frame_as_training_or_test_set(is_train_frame, is_test_frame):
    train_frame = make_customer_frame()
    test_frame = make_customer_frame(30, seed=1)
    train_frame.write_csv("train.csv")
    test_frame.write_csv("test.csv")
    train = convert_to_pandas(train_frame) if is_train_frame else "train.csv"
    test = convert_to_pandas(test_frame) if is_test_frame else "test.csv"
    frame_run = workbench.run(data=train, label="churn", set={"data.test": test, "model.C": 1})
    file_run = workbench.run(data="train.csv", label="churn", set={"data.test": "test.csv", "model.C": 1})
    assert len(concatenate_scores(frame_run)) == 30
    assert np.array_equal(concatenate_scores(frame_run), concatenate_scores(file_run))


def test_predict_preserves_row_order_index_and_empty_rows():
    run = run_churn_experiment(make_customer_frame().drop("customer_id"))
    features = make_customer_frame(20, seed=1).drop("customer_id", "churn", "member")
    frame = convert_to_pandas(features.with_columns(member=pl.lit("true")))
    frame.loc[5] = None
    shuffled_frame = frame.sample(frac=1, random_state=0)
    table = workbench.predict(run, frame).table
    shuffled_table = workbench.predict(run, shuffled_frame[frame.columns[::-1]]).table
    assert shuffled_table["id"].to_list() == list(map(str, shuffled_frame.index))
    assert np.allclose(shuffled_table["p_yes"], table["p_yes"].to_numpy()[shuffled_frame.index])


def test_run_and_predict_accept_list_of_texts():
    run = workbench.run(data=TEXTS, label=SENTIMENT_LABELS, set=FAST_SETTINGS)
    y_pred = workbench.predict(run, ["awful song", "", None, "great\nfilm"]).table["predicted"]
    assert (len(y_pred), y_pred[0], y_pred[3]) == (4, "bad", "good")


def test_predict_maps_unnamed_texts_to_single_text_column():
    frame = pl.DataFrame({"review": TEXTS, "mood": SENTIMENT_LABELS})
    run = workbench.run(data=frame, label="mood", set=FAST_SETTINGS)
    table = workbench.predict(run, pd.Series(["awful song", "great cast"])).table
    assert table["predicted"].to_list() == ["bad", "good"]


@pytest.mark.parametrize("convert", [np.asarray, sparse.csr_array, np.ndarray.tolist])
def test_run_accepts_array_with_separate_labels(convert):
    X = np.random.default_rng(0).normal(size=(80, 3))
    y = (X[:, 1] > 0).astype(int)
    test_set = (convert(X[60:]), y[60:])
    run = workbench.run(data=convert(X[:60]), label=y[:60], set={"data.test": test_set, "model.C": 10})
    assert workbench.table(run, "metrics")["auc"][0] > 0.95
    X_new = np.array([[0, 3.0, 0], [0, -3, 0]])
    assert workbench.predict(run, convert(X_new)).table["predicted"].to_list() == [1, 0]


def test_experiment_is_isolated_from_later_frame_mutation():
    frame = convert_to_pandas(make_customer_frame())
    experiment = workbench.configure(data=frame, label="churn", set=FAST_SETTINGS)
    frame["spend"] = 0.0
    scores = concatenate_scores(workbench.run(experiment))
    assert np.array_equal(scores, concatenate_scores(run_churn_experiment(make_customer_frame())))
    assert run_churn_experiment(frame).reused == 0


def test_stored_run_opens_but_cannot_rerun_after_frame_is_collected(run_cli):
    run_id = workbench.run(data=make_customer_frame(seed=7), label="churn", set={"model.C": 1}).id
    gc.collect()
    run = workbench.open_run(run_id)
    assert workbench.table(run, "predictions").height == 120
    assert workbench.predict(run, make_customer_frame(9)).table.height == 9
    with pytest.raises(InputError, match=r"frame in Python's memory.*again"):
        workbench.run(workbench.from_toml(run.experiment))
    assert run_cli("runs", "show", run_id).exit_code == 0


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"data": 3}, "no frame, array"),
        ({"data": FEATURE_MATRIX}, "needs its labels"),
        ({"data": FEATURE_MATRIX, "label": [0, 1]}, "2 labels for 20 rows"),
        ({"data": FEATURE_MATRIX[:, 0], "label": [0, 1] * 10}, "reshape"),
        ({"data": FEATURE_MATRIX, "label": [0, 1] * 10, "set": {"data.test": FEATURE_MATRIX}}, "pass a pair"),
        (
            {"data": FEATURE_MATRIX, "label": [0, 1] * 10, "set": {"data.test": (FEATURE_MATRIX[:, :1], [0, 1] * 10)}},
            "has 1 columns",
        ),
        (
            {"data": FEATURE_MATRIX, "label": [0, 1] * 10, "set": {"data.test": (FEATURE_MATRIX, 1)}},
            "labels are a list",
        ),
        ({"data": make_customer_frame().clear(), "label": "churn"}, "no rows"),
        ({"data": make_customer_frame(), "label": "chrun"}, "churn"),
        ({"data": pd.DataFrame(FEATURE_MATRIX, columns=["a", "a"]), "label": "a"}, "two columns"),
        ({"data": "wine", "label": np.zeros(178)}, "column's name"),
        ({"data": "wine", "model": 3}, "neither a model's name nor an estimator"),
        ({"data": "wine", "set": ["model.C"]}, "must be a dict"),
        ({"data": "wine", "set": {"model.C": {}}}, "cannot be a dict"),
        ({"data": "wine", "sweep": {"model.C": 1}}, "lists of values"),
        ({"data": "wine", "jobs": 0}, "at least 1"),
        ({"data": "wine", "modle": "tree"}, "model"),
    ],
)
def test_run_raises_input_error_for_invalid_arguments(arguments, message):
    with pytest.raises(InputError, match=message):
        workbench.run(**arguments)


@pytest.mark.parametrize(
    ("invalid_call", "argument_name"),
    [
        (lambda: workbench.configure(3), "recipe"),
        (lambda: workbench.configure(set={1: 2}), "set"),
        (lambda: workbench.open_run(3), "run"),
        (lambda: workbench.audit("last"), "run"),
        (lambda: workbench.predict("last", "new.csv", fit="1"), "fit"),
        (lambda: workbench.predict("last", "new.csv", threshold="high"), "threshold"),
        (lambda: workbench.predict("last", "new.csv", keep=[1]), "keep"),
        (lambda: workbench.load(None), "path"),
        (lambda: workbench.compare([]), "runs"),
        (lambda: workbench.table("last", "metrics"), "subject"),
        (lambda: workbench.to_toml({}), "experiment"),
    ],
)
def test_api_function_names_argument_of_wrong_type(invalid_call, argument_name):
    with pytest.raises(InputError, match=f"`{argument_name}` must be"):
        invalid_call()


def test_predict_rejects_data_with_wrong_columns():
    run = run_churn_experiment(make_customer_frame())
    for data, message in [
        (["a text"], "needs the columns"),
        (FEATURE_MATRIX, "2 columns"),
        (make_customer_frame().drop("spend"), "spend"),
    ]:
        with pytest.raises(InputError, match=message):
            workbench.predict(run, data)


def test_public_objects_have_short_repr():
    run = run_churn_experiment(make_customer_frame())
    experiment = workbench.configure(data=TEXTS, label=SENTIMENT_LABELS)
    for instance in (run, run.fits[0], experiment, workbench.survey("wine")):
        assert len(repr(instance)) < 200


def test_run_html_shows_metrics_and_escapes_names():
    run = workbench.run(data=make_customer_frame().rename({"churn": "<b>"}), label="<b>", set=FAST_SETTINGS)
    html = run._repr_html_()
    assert "AUC" in html
    assert "&lt;b&gt;" in html


def test_run_html_is_available_from_execution_and_open_run():
    experiment = workbench.configure(data=make_customer_frame(), label="churn", set=FAST_SETTINGS)
    assert "AUC" in workbench.Execution(experiment).run()._repr_html_()
    assert "AUC" in workbench.open_run("last")._repr_html_()


def test_run_html_suggests_audit_only_before_audit():
    run = run_churn_experiment(make_customer_frame())
    assert "workbench.audit(run)" in run._repr_html_()
    audited_html = workbench.audit(run)._repr_html_()
    assert "workbench.audit(run)" not in audited_html
    assert "workbench.predict labels new rows" in audited_html


def test_api_import_does_not_load_sklearn_or_pandas():
    script = "import sys, workbench; workbench.run; print({'sklearn', 'pandas'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "set()\n"


def test_every_public_name_resolves_to_callable():
    assert all(callable(getattr(workbench, name)) for name in workbench.__all__)
