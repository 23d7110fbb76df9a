"""The reasons that `predict` gives for each label."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

import workbench
from workbench.core.progress import Progress
from workbench.experiments.inference.predictor import Predictor
from workbench.experiments.inference.reasons import build_reason_table
from workbench.experiments.inference.scoring import BatchScorer
from workbench.models import get_model_registry
from workbench.models.decision_rules.estimator_rule import predict_labels

NO_SPLIT = {"split.kind": "none"}
MODEL_OPTIONS = {"auto": {"model.seconds": 1}, "gradient-boosting": {"model.trees": 20}, "knn": {"model.k": 15}}
MODEL_NAMES = [
    pytest.param(name, marks=[pytest.mark.slow] if name == "auto" else [])
    for name in get_model_registry()
    if name not in ("majority", "bayes-optimal")
]
# Two wards share each class, since a column that is a copy of the label is dropped as a leak.
CLASS_BY_WARD = {"east": "a", "west": "b", "north": "c", "south": "a", "upper": "b", "lower": "c"}
FILLER_WORDS = [f"{first}{second}ol" for first in "bdfgklmnpr" for second in ("a", "e", "i", "o", "u", "ar", "ur")]


def make_table(task="binary", row_count=300):
    """Return a table whose label depends only on `dose`, or for a multiclass task only on `ward`."""
    rng = np.random.default_rng(0)
    dose = np.where(rng.random(row_count) < 0.5, 80, 20) + rng.normal(0, 5, row_count).round(1)
    ward = rng.choice(list(CLASS_BY_WARD), row_count)
    labels = {"binary": np.where(dose > 50, "yes", "no"), "multiclass": [CLASS_BY_WARD[name] for name in ward]}
    height = rng.normal(170, 10, row_count).round()
    return pl.DataFrame({"height": height, "ward": ward, "dose": dose.round(1), "label": labels[task]})


def make_reviews(word_count):
    rng = np.random.default_rng(0)
    rows = []
    for index in range(200):
        words = list(rng.choice(FILLER_WORDS, word_count))
        words.insert(rng.integers(word_count), "Dreadful," if index % 2 else "Wonderful,")
        rows.append((" ".join(words), "bad" if index % 2 else "good"))
    return pl.DataFrame(rows, ["review", "label"], orient="row")


def save_model(data, model="logistic", options=None):
    """Train `model` on `data`, and return the path of its model file."""
    run = workbench.run(data=data, model=model, set={**NO_SPLIT, **MODEL_OPTIONS.get(model, {}), **(options or {})})
    Predictor.from_run(run, None, Progress()).save("trained.model")
    return "trained.model"


def get_reasons(model, data, reason_count=2, **arguments):
    return workbench.predict(model, data, explain=reason_count, **arguments).table.select("^reason_.*$")


@pytest.mark.parametrize("model", MODEL_NAMES)
@pytest.mark.parametrize(("task", "cause"), [("binary", "dose"), ("multiclass", "ward")])
def test_reasons_name_planted_cause_alone_and_in_batch(model, task, cause):
    data = make_table(task)
    path = save_model(data, model)
    new_rows = data.drop("label").head(40)
    reasons = get_reasons(path, new_rows)
    expected = [f"{cause} = {value}".removesuffix(".0") for value in new_rows[cause]]
    assert (reasons["reason_1"] == pl.Series(expected)).sum() >= 38
    for row_index in (0, 17):
        assert get_reasons(path, new_rows[row_index]).row(0) == reasons.row(row_index)


@pytest.mark.parametrize("model", ["logistic", "naive-bayes", "gradient-boosting", "svm"])
@pytest.mark.parametrize("word_count", [5, 60])
def test_reasons_name_planted_word_as_written(model, word_count):
    data = make_reviews(word_count)
    path = save_model(data[10:], model, {"data.text": "review", "features.ngrams": "1"})
    reasons = get_reasons(path, data.head(10))
    assert [reason.split(",")[0] for reason in reasons["reason_1"]] == ["review: Wonderful", "review: Dreadful"] * 5
    assert reasons["reason_2"].null_count() == 10
    assert get_reasons(path, data[3]).row(0) == reasons.row(3)


@pytest.mark.parametrize("model", ["logistic", "gradient-boosting", "tree"])
def test_reasons_name_cause_of_each_tag(model):
    data = make_table()
    tags = [
        ";".join(tag for tag, is_set in (("high", dose > 50), ("eastern", ward == "east")) if is_set) or "other"
        for dose, ward in data.select("dose", "ward").rows()
    ]
    path = save_model(data.with_columns(label=pl.Series(tags)), model, {"data.label_separator": ";"})
    new_rows = pl.DataFrame({"height": [170] * 3, "ward": ["west", "east", "east"], "dose": [85, 15, 85]})
    reasons = get_reasons(path, new_rows)
    assert reasons["reason_1"].to_list()[:2] == ["dose = 85", "ward = east"]
    assert set(reasons.row(2)) == {"dose = 85", "ward = east"}


@pytest.mark.parametrize("model", ["logistic", "naive-bayes", "gradient-boosting"])
def test_reasons_name_planted_sparse_feature(model, write_file):
    lines = [f"{index % 2} {1 + index % 2}:2 {3 + index % 7}:1 {10 + index % 299}:1" for index in range(300)]
    path = write_file("train.svm", "\n".join(lines))
    reasons = get_reasons(save_model(path, model), path, 1)["reason_1"]
    assert reasons[0] in ("x1 = 2", "x2 = 0")
    assert reasons[1] in ("x2 = 2", "x1 = 0")


@pytest.mark.parametrize("options", [{"features.interactions": True}, {"features.select": 1}], ids=str)
def test_reasons_name_input_column_of_derived_feature(options):
    data = make_table()
    reasons = get_reasons(save_model(data, options=options), data.head(20))
    assert reasons["reason_1"].str.starts_with("dose = ").all(ignore_nulls=False)


def test_reasons_name_target_encoded_column():
    shop_indices = np.random.default_rng(1).integers(50, size=1_000)
    data = make_table(row_count=1_000).with_columns(
        shop=pl.Series([f"shop {index}" for index in shop_indices]),
        label=pl.Series(np.where(shop_indices % 2, "yes", "no")),
    )
    path = save_model(data, "gradient-boosting", {"data.categorical": "shop", "split.group": "none"})
    assert get_reasons(path, data.head(20))["reason_1"].to_list() == [f"shop = {shop}" for shop in data["shop"][:20]]


def test_reasons_quote_source_cells(write_file):
    lines = [f"{index}%,{'yes' if index > 50 else 'no'}" for index in range(100)] + [",yes"] * 30
    path = save_model(write_file("train.csv", "\n".join(["load,label", *lines])))
    reasons = get_reasons(path, write_file("new.csv", "id,LOAD\na,97.50%\nb,03%\nc,\n"))
    assert reasons["reason_1"].to_list() == ["load = 97.50%", "load = 03%", "load is missing"]


def test_reasons_follow_threshold_and_omit_opposing_columns():
    path = save_model(make_table().select("dose", "label"), options={"model.C": 0.01})
    new_rows = pl.DataFrame({"dose": [20, 80]})
    assert get_reasons(path, new_rows, 1)["reason_1"].to_list() == ["dose = 20", "dose = 80"]
    assert get_reasons(path, new_rows, 1, threshold=0.001)["reason_1"].to_list() == [None, "dose = 80"]


def test_reasons_of_rejected_row_support_likeliest_class():
    path = save_model(make_table().select("dose", "label"), options={"model.C": 0.01})
    table = workbench.predict(path, pl.DataFrame({"dose": [20, 80]}), explain=1, reject_cost=0.001).table
    assert table.select("predicted", "reason_1").rows() == [(None, "dose = 20"), (None, "dose = 80")]


def test_reasons_of_majority_model_are_null():
    data = make_table()
    assert get_reasons(save_model(data, "majority"), data.head(2)).rows() == [(None, None)] * 2


def test_reasons_do_not_depend_on_chunk():
    data = make_table()
    reasons = get_reasons(save_model(data), pl.concat([data] * 20))
    assert reasons.tail(len(data)).equals(reasons.head(len(data)))


def test_reasons_from_format_3_model_file():
    directory = Path(__file__).parents[1] / "stored" / "model-3"
    predictor = Predictor.load(directory / "people.model")
    (batch,) = BatchScorer(predictor, str(directory / "new.csv"), {}, Progress())
    y_pred = predict_labels(predictor.pipeline, batch.features, batch.scores)
    reasons = build_reason_table(predictor, batch, y_pred, 1, Progress())["reason_1"]
    assert reasons.str.extract(r"^(\w+)").is_in(list(predictor.pipeline.encoder.inputs)).all(ignore_nulls=False)


@pytest.mark.parametrize("model", ["tree", "random-forest", "gradient-boosting", "naive-bayes", "knn"])
def test_reasons_without_stored_profile_name_planted_cause(model):
    data = make_table()
    predictor = Predictor.load(save_model(data, model))
    replace(predictor, profile=None).save("unprofiled.model")
    reasons = get_reasons("unprofiled.model", data.head(40))
    assert reasons["reason_1"].str.starts_with("dose = ").sum() >= 38


def test_reasons_of_scikit_learn_pipeline_name_planted_cause():
    data = make_table()
    transformer = make_column_transformer((OneHotEncoder(), ["ward"]), (StandardScaler(), ["dose", "height"]))
    run = workbench.run(data=data, model=make_pipeline(transformer, LogisticRegression()), set=NO_SPLIT)
    reasons = get_reasons(run, data.drop("label").head(10))
    assert reasons["reason_1"].str.starts_with("dose = ").all(ignore_nulls=False)
