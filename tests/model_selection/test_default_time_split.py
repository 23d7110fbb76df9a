"""The default of `split.time`, on generated tables whose class is or is not autocorrelated."""

from pathlib import Path

import numpy as np
import polars as pl
import pytest
from scipy.signal import lfilter

import workbench

ROW_COUNT = 900
HOURS = np.datetime64("2022-01-01T00:00:00", "ms") + np.arange(ROW_COUNT) * np.timedelta64(1, "h")


def generate_ar1_series(rng):
    return lfilter([1], [1, -0.97], rng.normal(size=ROW_COUNT))


def generate_autocorrelated_noise(seed=0):
    """Return features and a class that each drift in time, independently of one another."""
    rng = np.random.default_rng(seed)
    features = {f"x{index}": generate_ar1_series(rng) for index in range(6)}
    return pl.DataFrame({"when": HOURS, **features, "label": np.where(generate_ar1_series(rng) > 0, "yes", "no")})


def run_experiment_on_table(table, model="majority", settings=None):
    table.write_csv("table.csv")
    return workbench.run(data="table.csv", model=model, set=settings or {})


def get_split_time(run):
    return run.fits[0].params["split.time"]


def get_auc(run):
    return workbench.table(run, "report")["value"][0]


def get_autocorrelation_notes(run):
    return [note for note in run.notes if "class is autocorrelated" in note.text]


def test_default_split_scores_autocorrelated_noise_near_chance(run_cli):
    table = generate_autocorrelated_noise()
    assert get_auc(run_experiment_on_table(table, "random-forest", {"split.time": "none", "model.trees": 20})) > 0.9
    assert get_auc(run_experiment_on_table(table, "random-forest", {"model.trees": 20})) < 0.7
    card = run_cli("runs", "show", "last").stdout
    assert "Split by 'when'" in card and "class is autocorrelated" in card


def test_default_split_detects_time_column_in_shuffled_rows():
    assert (
        get_split_time(
            run_experiment_on_table(generate_autocorrelated_noise().sample(fraction=1, shuffle=True, seed=0))
        )
        == "when"
    )


def test_default_split_detects_numeric_time_column():
    table = generate_autocorrelated_noise().drop("when").with_columns(timestamp=np.arange(ROW_COUNT) / 2)
    assert get_split_time(run_experiment_on_table(table)) == "timestamp"


def test_default_split_applies_to_holdout():
    assert (
        get_split_time(run_experiment_on_table(generate_autocorrelated_noise(), settings={"split.kind": "holdout"}))
        == "when"
    )


@pytest.mark.parametrize("settings", [{"split.time": "none"}, {"split.stratify": True}, {"split.repeats": 2}])
def test_explicit_random_split_is_preserved_with_warning(settings):
    run = run_experiment_on_table(generate_autocorrelated_noise(), settings=settings)
    (note,) = get_autocorrelation_notes(run)
    assert run.fits[0].split.is_random and not note.is_applied


@pytest.mark.parametrize("settings", [{}, {"split.time": "none"}])
def test_stored_experiment_reproduces_its_split(run_cli, settings):
    run = run_experiment_on_table(generate_autocorrelated_noise(), settings=settings)
    Path("stored.toml").write_text(run.experiment)
    run_cli("run", "stored.toml")
    rerun = workbench.open_run("last")
    assert rerun.id != run.id and rerun.fits[0].split == run.fits[0].split


def test_experiment_from_version_0_3_preserves_random_split(run_cli):
    generate_autocorrelated_noise().write_csv("table.csv")
    split = 'kind = "kfold"\nfolds = 5\nrepeats = 1\nstratify = true\nshrink = false\n'
    Path("stored.toml").write_text(f'[data]\nsource = "table.csv"\n[model]\nname = "majority"\n[split]\n{split}')
    run_cli("run", "stored.toml")
    assert workbench.open_run("last").fits[0].split.is_random


def test_model_with_inferred_time_predicts_new_rows():
    table = generate_autocorrelated_noise()
    run = run_experiment_on_table(table, "logistic", {"model.C": 1})
    generate_autocorrelated_noise(seed=1).drop("label").write_csv("new.csv")
    assert len(workbench.predict(run, "new.csv").table) == ROW_COUNT


def test_missing_date_warns_instead_of_raising():
    table = generate_autocorrelated_noise()
    run = run_experiment_on_table(table.with_columns(table["when"].scatter(5, None)))
    (note,) = get_autocorrelation_notes(run)
    assert get_split_time(run) is None and not note.suggested_options


def test_file_sorted_by_independent_class_uses_random_split():
    labels = np.random.default_rng(0).choice(["no", "yes"], ROW_COUNT)
    table = generate_autocorrelated_noise().with_columns(pl.col("when").dt.date(), label=labels).sort("label")
    run = run_experiment_on_table(table)
    assert get_split_time(run) is None and not get_autocorrelation_notes(run)


@pytest.mark.parametrize("rule", [pl.col("when").dt.weekday() > 5, pl.col("when").dt.hour().is_between(9, 17)])
def test_calendar_cycle_does_not_trigger_time_split(rule):
    assert get_split_time(run_experiment_on_table(generate_autocorrelated_noise().with_columns(label=rule))) is None


def test_birth_date_is_not_inferred_as_time_column():
    assert (
        get_split_time(run_experiment_on_table(generate_autocorrelated_noise().rename({"when": "date_of_birth"})))
        is None
    )


def test_autocorrelation_within_groups_preserves_grouped_split():
    patients = np.arange(ROW_COUNT) // 10
    labels = np.random.default_rng(0).choice(["no", "yes"], ROW_COUNT)[patients]
    run = run_experiment_on_table(generate_autocorrelated_noise().with_columns(patient_id=patients, label=labels))
    assert get_split_time(run) is None and run.fits[0].split.group == "patient_id"
