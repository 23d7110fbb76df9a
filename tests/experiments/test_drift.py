"""Drift detection in `predict`, which stops only on a broken column that affects the scores."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

import workbench
from workbench.core.progress import Progress
from workbench.experiments.inference.predictor import Predictor


def make_frame(row_count, seed):
    """Return `row_count` rows whose class depends on `load` and `plan`, but not on `noise`."""
    rng = np.random.default_rng(seed)
    load = rng.uniform(0, 100, row_count).round(1)
    plan = rng.choice(["basic", "plus"], row_count)
    is_high = load + 40 * (plan == "plus") + rng.normal(0, 8, row_count) > 70
    noise = rng.normal(size=row_count).round(3)
    return pl.DataFrame({"load": load, "plan": plan, "noise": noise, "label": np.where(is_high, "high", "low")})


def train_model(frame, model="logistic"):
    frame.write_csv("train.csv")
    return workbench.run(data="train.csv", model=model, set={"split.kind": "none", "data.label": "label"})


def write_new_rows(row_count=40, **columns):
    make_frame(row_count, seed=1).with_columns(**columns).write_csv("new.csv")
    return "new.csv"


def replace_first_values(name, value, row_count):
    """Return an expression for the column `name` with `value` in its first `row_count` rows."""
    return pl.when(pl.int_range(pl.len()) < row_count).then(pl.lit(value)).otherwise(pl.col(name).cast(pl.String))


EMPTY = pl.lit(None, pl.String)
FAULTS = {
    "empty number": ("load", EMPTY, "empty"),
    "empty category": ("plan", EMPTY, "empty"),
    "unseen category": ("plan", pl.lit("tier-") + pl.col("plan"), "unseen in training"),
    "unreadable number": ("load", pl.format("about {} or so", "load"), "unreadable"),
    "changed unit": ("load", pl.col("load") * 1000, "far outside its training range"),
}


@pytest.mark.parametrize("model", ["logistic", "tree"])
@pytest.mark.parametrize("fault", FAULTS)
def test_predict_command_exits_with_status_3_on_broken_column(fault, model, run_cli):
    name, values, description = FAULTS[fault]
    train_model(make_frame(300, seed=0), model)
    result = run_cli("predict", "last", write_new_rows(**{name: values}), "--out", "labels.csv")
    assert result.exit_code == 3
    assert f"Column '{name}' is {description}" in result.stderr
    assert not Path("labels.csv").exists()


def test_predict_command_prints_no_rows_on_broken_column(run_cli):
    train_model(make_frame(300, seed=0))
    result = run_cli("predict", "last", write_new_rows(load=EMPTY))
    assert (result.exit_code, result.stdout) == (3, "")


def test_predict_command_writes_rows_with_allow_drift(run_cli):
    train_model(make_frame(300, seed=0))
    result = run_cli("predict", "last", write_new_rows(load=EMPTY), "--allow-drift", "--out", "labels.csv")
    assert "Column 'load' is empty in 40 of 40 rows." in result.stderr
    assert len(pl.read_csv("labels.csv")) == 40


def test_predict_names_every_broken_column():
    run = train_model(make_frame(300, seed=0))
    frame = make_frame(40, seed=1).with_columns(load=EMPTY, plan=EMPTY, noise=EMPTY)
    with pytest.raises(workbench.DriftError) as raised:
        workbench.predict(run, frame)
    assert raised.value.columns == ("load", "plan")
    assert len(workbench.predict(run, frame, allow_drift=True).table) == 40


def test_predict_only_notes_empty_column_that_model_ignores():
    prediction = workbench.predict(train_model(make_frame(300, seed=0)), write_new_rows(noise=EMPTY))
    assert (
        "Column 'noise' is empty in 40 of 40 rows. Its effect on the model's scores is negligible." in prediction.notes
    )


@pytest.mark.parametrize(
    ("name", "value", "note"),
    [
        ("load", None, "Rows with an empty 'load', taken as missing: 3."),
        ("load", "5000", "Rows with a 'load' far outside its training range: 3."),
        ("plan", "gold", "Rows with a 'plan' unseen in training, taken as missing: 3."),
    ],
)
def test_predict_counts_few_unusable_values_in_note(name, value, note):
    run = train_model(make_frame(300, seed=0))
    assert note in workbench.predict(run, write_new_rows(**{name: replace_first_values(name, value, 3)})).notes


def test_predict_checks_unparsable_values_if_training_had_missing_marker():
    run = train_model(make_frame(300, seed=0).with_columns(load=replace_first_values("load", "unknown", 45)))
    notes = workbench.predict(run, write_new_rows(load=replace_first_values("load", "about 45", 3))).notes
    assert [note for note in notes if "'load'" in note and note.endswith(": 3.")]
    with pytest.raises(workbench.DriftError, match="'load' is unreadable in 40 of 40 rows"):
        workbench.predict(run, write_new_rows(load=pl.lit("about 45")))


def test_predict_checks_frame_for_sklearn_pipeline():
    transformer = make_column_transformer((OneHotEncoder(handle_unknown="ignore"), ["plan"]), remainder="passthrough")
    frame = make_frame(100, seed=0)
    run = workbench.run(data=frame, model=make_pipeline(transformer, LogisticRegression()), set={"split.kind": "none"})
    assert workbench.predict(run, frame).metrics == {}
    assert workbench.predict(run, make_frame(40, seed=1)).metrics["accuracy"] > 0.8
    with pytest.raises(workbench.DriftError, match="'plan' is unseen"):
        workbench.predict(run, make_frame(40, seed=1).with_columns(plan=pl.lit("gold")))


def test_predict_does_not_stop_on_too_few_rows():
    run = train_model(make_frame(300, seed=0))
    assert len(workbench.predict(run, write_new_rows(5, load=EMPTY)).table) == 5


def test_predict_accepts_column_that_was_mostly_empty_in_training():
    run = train_model(make_frame(300, seed=0).with_columns(load=replace_first_values("load", None, 270)))
    assert len(workbench.predict(run, write_new_rows(load=EMPTY)).table) == 40


@pytest.mark.parametrize(
    ("name", "training_values", "new_value"),
    [
        ("year", [2021, 2022] * 150, 2026),
        ("odometer", [1000 + index // 10 * 0.5 for index in range(300)], 1100),
        ("intake", ["2024-Q1", "2024-Q2"] * 150, "2024-Q3"),
        ("arrival", ["March", "April"] * 150, "May"),
    ],
)
def test_predict_accepts_values_from_later_period(name, training_values, new_value):
    values = pl.Series(name, training_values)
    is_late = values.is_in(values.unique().sort().tail(values.n_unique() // 2).implode())
    frame = make_frame(300, seed=0).with_columns(values, load=pl.col("load") - 30 * is_late.cast(int))
    prediction = workbench.predict(train_model(frame), write_new_rows(**{name: pl.lit(new_value)}))
    assert not [note for note in prediction.notes if note.startswith(f"Column '{name}'")]


@pytest.mark.parametrize(("text", "description"), [("", "empty"), ("zzz qqq", "unseen in training")])
def test_predict_stops_on_unusable_text_column(text, description):
    frame = make_frame(60, seed=0).select("label", review=pl.format("the load was {} on {}", "label", "plan"))
    run = workbench.run(data=frame, set={"split.kind": "none", "data.text": "review"})
    with pytest.raises(workbench.DriftError, match=f"'review' is {description}"):
        workbench.predict(run, pl.DataFrame({"id": range(30), "review": text}))


@pytest.mark.parametrize("has_profile", [True, False], ids=["stored profile", "no profile"])
@pytest.mark.parametrize("fault", FAULTS)
def test_model_file_detects_broken_column(fault, has_profile):
    name, values, _ = FAULTS[fault]
    predictor = Predictor.from_run(train_model(make_frame(300, seed=0)), None, Progress())
    if not has_profile:
        predictor = replace(predictor, profile=None, training_rows=None)
    predictor.save("m.model")
    assert workbench.predict("m.model", write_new_rows(noise=EMPTY)).metrics["accuracy"] > 0.8
    with pytest.raises(workbench.DriftError, match=f"'{name}'"):
        workbench.predict("m.model", write_new_rows(**{name: values}))
