"""scikit-learn classifiers and Pipelines as the model of a run."""

import gc

import numpy as np
import polars as pl
import pytest
from frames import SENTIMENT_LABELS, TEXTS, convert_to_pandas, make_customer_frame
from sklearn.compose import make_column_transformer
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LinearRegression, RidgeClassifier
from sklearn.naive_bayes import GaussianNB, MultinomialNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

import workbench
from workbench import InputError

HOLDOUT = {"split.kind": "holdout"}


def make_customer_pipeline():
    transformer = make_column_transformer(
        (StandardScaler(), ["spend"]), (OneHotEncoder(), ["plan", "zip_code", "member"])
    )
    return make_pipeline(transformer, GaussianNB())


@pytest.mark.parametrize("convert", [lambda frame: frame, convert_to_pandas], ids=["polars", "pandas"])
def test_pipeline_receives_raw_columns_and_matches_sklearn(convert):
    train = convert(make_customer_frame())
    test = convert(make_customer_frame(30, seed=1))
    pipeline = make_customer_pipeline()
    run = workbench.run(data=train, label="churn", model=pipeline, set={"data.test": test})
    expected = make_customer_pipeline().fit(train, train["churn"]).predict_proba(test)[:, 1]
    make_customer_frame(30, seed=1).write_csv("new.csv")
    assert np.allclose(workbench.table(run, "predictions")["p_yes"], expected)
    for source in (test, "new.csv"):
        assert np.allclose(workbench.predict(run, source).table["p_yes"], expected)
    assert not hasattr(pipeline, "classes_")


@pytest.mark.parametrize("corrections", ["id,label\n", "id,label\nc0-3,\nc0-4,yes\nc0-5,no\n"])
def test_pipeline_receives_same_input_from_file_and_frame(corrections, write_file):
    frame = make_customer_frame().with_columns(churn=pl.when(pl.col("spend") > 35).then("churn"), code="customer_id")
    frame.write_csv("customers.csv")
    transformer = make_column_transformer(
        (CountVectorizer(analyzer="char"), "code"), ("passthrough", [0]), sparse_threshold=0
    )
    pipeline = make_pipeline(transformer, RidgeClassifier())
    options = HOLDOUT | {"data.corrections": write_file("corrections.csv", corrections), "data.text": "code"}
    frame_run = workbench.run(data=convert_to_pandas(frame), label="churn", model=pipeline, set=options)
    file_run = workbench.run(data="customers.csv", label="churn", model=pipeline, set=options)
    assert workbench.table(frame_run, "metrics")["auc"][0] > 0.7
    assert workbench.predict(frame_run, frame).table.equals(workbench.predict(file_run, frame).table)


def test_pipeline_receives_no_label_or_ignored_column():
    frame = make_customer_frame().select("churn", "spend", "zip_code")
    run = workbench.run(data=frame, label="churn", model=make_pipeline(GaussianNB()), set={"data.ignore": "zip_code"})
    expected = GaussianNB().fit(frame[["spend"]], frame["churn"]).predict_proba(frame[["spend"]])[:, 1]
    assert np.allclose(workbench.predict(run, frame).table["p_yes"], expected)


@pytest.mark.parametrize("from_file", [False, True])
def test_vectorizer_receives_list_of_texts(from_file):
    pl.DataFrame({"text": TEXTS, "label": SENTIMENT_LABELS}).write_csv("reviews.csv")
    arguments = {"data": "reviews.csv"} if from_file else {"data": TEXTS, "label": SENTIMENT_LABELS}
    run = workbench.run(**arguments, model=make_pipeline(CountVectorizer(), MultinomialNB()))
    assert workbench.predict(run, ["awful song", "great cast"]).table["predicted"].to_list() == ["bad", "good"]


def test_stored_leaderboard_with_estimators_supports_export_and_audit(run_cli, tmp_path):
    models = {
        "builtin": "logistic",
        "bayes": GaussianNB(),
        "ridge": RidgeClassifier(),
        "pipeline": make_customer_pipeline(),
    }
    run_id = workbench.run(data=make_customer_frame(), label="churn", model=models, set=HOLDOUT).id
    gc.collect()
    run = workbench.open_run(run_id)
    leaderboard = workbench.table(run, "leaderboard")
    assert set(leaderboard["model"]) == {"logistic", "bayes", "ridge", "pipeline"}
    assert leaderboard["auc"].min() > 0.7
    assert {"roc.csv", "report.csv", "confusion.csv"} <= {path.name for path in workbench.export(run, tmp_path / "out")}
    assert run_cli("runs", "audit", run_id).exit_code == 0


@pytest.mark.parametrize("split_kind", ["holdout", "kfold"])
def test_estimator_run_stores_only_scores(split_kind, home, write_file):
    run = workbench.run(data="wine", model=GaussianNB(), set={"split.kind": split_kind})
    rows = workbench.table(workbench.survey("wine"), "rows")
    assert workbench.predict(run, rows).table["predicted"].n_unique() == 3
    with pytest.raises(InputError, match="only pickle"):
        workbench.export(run, "wine.model", form="model")
    for path in home.rglob("*.npz"):
        with np.load(path, allow_pickle=False) as members:
            assert all(members[name].dtype != object for name in members)

    experiment_path = write_file("saved.toml", run.experiment)
    del run
    gc.collect()
    with pytest.raises(InputError, match="only the scores are stored"):
        workbench.predict("last", rows)
    with pytest.raises(InputError, match="only the scores are stored"):
        workbench.run(experiment_path)


@pytest.mark.parametrize("model_name", ["sklearn.svm.SVC", "python:0123456789abcdef:sklearn.svm.SVC"])
def test_experiment_file_rejects_import_path_as_model(model_name):
    with pytest.raises(InputError):
        workbench.run(workbench.from_toml(f'[data]\nsource = "wine"\n[model]\nname = "{model_name}"'))


@pytest.mark.parametrize(
    ("model", "options", "message"),
    [
        (GaussianNB, {}, "an instance"),
        (LinearRegression(), {}, "not a classifier"),
        (KNeighborsClassifier(), {"features.class_weights": True}, "no sample_weight"),
        (GaussianNB(), {"model.C": 1}, "model.C"),
    ],
)
def test_run_rejects_incompatible_estimator(model, options, message):
    with pytest.raises(InputError, match=message):
        workbench.run(data="wine", model=model, set=options)
