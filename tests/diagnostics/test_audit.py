"""The audit on synthetic tables with one planted leak: it must report the leak, and its suggestion must remove it."""

from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from driving import run_app

import workbench
from workbench.experiments.runner import task

ROW_COUNT = 600


def generate_noise(rng, row_count=ROW_COUNT, n_features=5):
    return {f"x{index}": rng.normal(size=row_count).round(3) for index in range(n_features)}


def generate_labels(rng, row_count=ROW_COUNT):
    return rng.choice(["no", "yes"], row_count)


def generate_batch_effect(rng):
    group_ids = np.repeat(np.arange(ROW_COUNT // 15), 15)
    columns = {
        name: values[group_ids] + rng.normal(0, 0.4, ROW_COUNT).round(3) for name, values in generate_noise(rng).items()
    }
    return {"batch": [f"b{group_id}" for group_id in group_ids], **columns, "class": generate_labels(rng)[group_ids]}


def generate_id_prefix_groups(rng):
    columns = generate_batch_effect(rng)
    return {"name": [f"{group_id}_{row}" for row, group_id in enumerate(columns.pop("batch"))], **columns}


def generate_near_duplicate_rows(rng):
    group_ids = rng.permutation(np.repeat(np.arange(ROW_COUNT // 3), 3))
    columns = {
        name: values[group_ids] + rng.normal(0, 0.02, ROW_COUNT)
        for name, values in generate_noise(rng, n_features=8).items()
    }
    return {**columns, "class": generate_labels(rng)[group_ids]}


def generate_near_duplicate_texts(rng):
    words = ["".join(rng.choice(list("abcdefghij"), 6)) for _ in range(3_000)]
    documents = rng.choice(words, (ROW_COUNT // 3, 20))
    group_ids = np.repeat(np.arange(ROW_COUNT // 3), 3)
    return {
        "text": [" ".join([*documents[group_id], *rng.choice(words, 2)]) for group_id in group_ids],
        "class": generate_labels(rng)[group_ids],
    }


def generate_concept_drift(rng):
    columns = generate_noise(rng)
    day = np.arange(ROW_COUNT)
    is_positive = (columns["x0"] > 0) ^ (day > 0.6 * ROW_COUNT)
    return {"date": np.datetime64("2020-01-01") + day, **columns, "class": np.where(is_positive, "yes", "no")}


def generate_target_leak(rng):
    classes = generate_labels(rng)
    return {**generate_noise(rng), "refund": (classes == "yes") * 4 + rng.normal(size=ROW_COUNT), "class": classes}


def generate_clean_table(rng):
    columns = generate_noise(rng)
    logits = columns["x0"] + columns["x1"] + rng.normal(size=ROW_COUNT)
    extra_columns = {
        "town": rng.choice([f"t{index}" for index in range(30)], ROW_COUNT),
        "date": np.datetime64("2020-01-01") + np.arange(ROW_COUNT),
    }
    return {**columns, **extra_columns, "class": np.where(logits > 0, "yes", "no")}


def run_audit(generate_columns, **params):
    pl.DataFrame(generate_columns(np.random.default_rng(0))).write_csv("generated.csv")
    return workbench.audit(workbench.run(data="generated.csv", set={"model.C": 1, **params}))


def get_leak_rows(run):
    return workbench.table(run, "audit").filter(pl.col("remedy").is_not_null())


@pytest.mark.parametrize(
    ("generate_columns", "check", "key"),
    [
        (generate_batch_effect, "group", "split.group"),
        (generate_id_prefix_groups, "group", "split.group_pattern"),
        (generate_near_duplicate_rows, "copies", "split.group_copies"),
        (generate_near_duplicate_texts, "copies", "split.group_copies"),
        (generate_concept_drift, "time", "split.time"),
        (generate_target_leak, "alone", "data.ignore"),
    ],
)
def test_audit_reports_leak_and_suggested_options_remove_it(generate_columns, check, key):
    run = run_audit(generate_columns)
    suggestions = {tuple(finding.suggested_options.items()) for finding in run.audit if finding.is_leak}
    assert get_leak_rows(run)["check"][0] == check and len(suggestions) == 1
    options = dict(suggestions.pop())
    corrected_run = run_audit(generate_columns, **options)
    assert key in options and get_leak_rows(corrected_run).is_empty()
    assert workbench.table(corrected_run, "report")["value"][0] < 0.72


def test_audit_reports_no_leak_on_clean_data(run_cli):
    table = workbench.table(run_audit(generate_clean_table), "audit")
    assert set(table["check"]) == {"group", "time", "copies", "alone", "without", "shuffled"}
    assert table["remedy"].is_null().all()
    assert "The audit found no leak." in run_cli("runs", "show", "last").stdout


def test_shuffled_label_check_detects_leaking_transformer(monkeypatch):
    transform_data = task._transform_data

    def transform_with_leak(fit_task, progress):
        transformed = transform_data(fit_task, progress)
        transformed.X_train[:, 0] = fit_task.target.codes[fit_task.split_indices.train]
        transformed.X_test[:, 0] = fit_task.target.codes[fit_task.split_indices.test]
        return replace(transformed)

    monkeypatch.setattr(task, "_transform_data", transform_with_leak)
    run = run_audit(lambda rng: {**generate_noise(rng), "class": generate_labels(rng)})
    assert "shuffled" in get_leak_rows(run)["check"]


def test_audit_reports_inferred_group_as_already_applied(run_cli):
    def generate_patient_visits(rng):
        columns = generate_batch_effect(rng)
        return {"patient_id": columns.pop("batch"), **columns}

    assert get_leak_rows(run_audit(generate_patient_visits))["column"].to_list() == ["patient_id"]
    assert "which this run's split avoids" in run_cli("runs", "audit", "last").stdout
    assert get_leak_rows(run_audit(generate_patient_visits, **{"split.group": "none"}))["remedy"].to_list() == [
        "split.group=patient_id"
    ]


def test_report_counts_configs_on_same_test_set_across_runs(run_cli):
    workbench.run(data="iris", sweep={"model.C": [1, 2, 3]})
    workbench.run(data="iris", set={"model.C": 2})
    workbench.run(data="iris", set={"split.kind": "holdout"})
    assert (
        "Not audited. 4 configs evaluated on these test rows"
        in run_cli("run", "--data", "iris", "--model", "tree").stdout
    )


def test_app_runs_audit_and_applies_suggested_options():
    pl.DataFrame(generate_batch_effect(np.random.default_rng(0))).write_csv("generated.csv")

    async def run_scenario(driver):
        await driver.press_keys("r")
        await driver.wait_for_text("Not audited", "5 of 5 fits")
        await driver.press_keys("T")
        await driver.wait_for_text("The audit found possible data leakage")
        await driver.press_keys("enter")
        await driver.wait_for_text("Grouped by 'batch'")

    run_app(run_scenario, "generated.csv")


def test_audit_rejects_unknown_fit_number():
    with pytest.raises(workbench.InputError, match="there is no fit 99"):
        workbench.audit(workbench.run(data="iris", model="majority"), fit=99)


def test_audit_selects_best_fit_when_view_show_is_set(monkeypatch):
    run = workbench.run(data="iris", model="knn", set={"view.show": "summary"}, sweep={"model.k": [110, 5]})
    audited_params = []

    def record_fit(run, fit, progress):
        audited_params.append(fit.swept_params)
        return ()

    monkeypatch.setattr("workbench.diagnostics.leakage.audit_fit", record_fit)
    workbench.audit(run)
    assert audited_params == [{"model.k": 5}]
