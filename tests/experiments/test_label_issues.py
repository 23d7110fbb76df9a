"""The ranking of label issues, and the effect of label corrections."""

import numpy as np
import polars as pl
import pytest

import workbench

THREE_FOLDS = {"split.kind": "kfold", "split.folds": 3}


def write_noisy_csv(write_file, flip_count, separation=8, row_count=300):
    """Write two Gaussian clusters, with the first `flip_count` rows of `b` labeled `a`. Return the path and their ids."""
    class_codes = np.arange(row_count) % 2
    points = np.random.default_rng(0).normal(size=(row_count, 2)) + separation * class_codes[:, None] / 2
    flipped_indices = np.flatnonzero(class_codes)[:flip_count]
    class_codes[flipped_indices] = 0
    frame = pl.DataFrame(points, ["x", "y"]).with_columns(label=pl.Series(["ab"[code] for code in class_codes]))
    return write_file("noisy.csv", frame.write_csv()), [str(row + 1) for row in flipped_indices]


def get_effect(run, metric="accuracy"):
    return workbench.table(run, "gain").row(by_predicate=pl.col("measure") == metric, named=True)


def get_accuracy(run):
    return workbench.table(run, "metrics")["accuracy"].mean()


@pytest.mark.parametrize("model", ["logistic", "linear-svm"])
def test_label_issues_rank_flipped_labels_first_without_duplicates(write_file, model):
    path, flipped_ids = write_noisy_csv(write_file, 8)
    run = workbench.run(data=path, model=model, set={**THREE_FOLDS, "split.repeats": 2, "model.C": 1})
    table = workbench.table(run, "suspects")
    assert {"id", "actual", "suggested", "p_actual"} <= set(table.columns)
    assert set(table.head(8)["id", "actual", "suggested"].rows()) == {(row_id, "a", "b") for row_id in flipped_ids}
    assert (len(table), table["id"].n_unique(), table["p_actual"].is_sorted()) == (300, 300, True)


def test_label_issues_suggest_missing_multilabel_label(write_file):
    lines = [f"{index % 2 * 5},{index // 2 % 2 * 5},{('c', 'a;c', 'b;c', 'a;b')[index % 4]}" for index in range(120)]
    lines[3] = "5,5,a"
    path = write_file("tags.csv", "x,y,label\n" + "\n".join(lines))
    params = {**THREE_FOLDS, "data.label_separator": ";", "model.C": 10}
    table = workbench.table(workbench.run(data=path, set=params), "suspects")
    assert table["id", "actual", "suggested"].row(0) == ("4", "a", "a;b")
    params["data.corrections"] = write_file("fixes.csv", "id,label\n4,a;b\n")
    assert get_effect(workbench.run(data=path, set=params), "exact_match")["after"] < 1


def test_label_issues_table_truncates_long_class_names(write_file, run_cli):
    names = {"lost card": "a_card_that_was_lost_or_stolen_abroad", "late refund": "a_refund_that_has_not_yet_shown_up"}
    lines = [f"my {phrase} on day {index} again,{name}" for index in range(15) for phrase, name in names.items()]
    path = write_file("bank.csv", "text,label\n" + "\n".join(lines))
    table = workbench.table(workbench.run(data=path, model="naive-bayes"), "suspects")
    assert set(table["actual"]) == set(names.values())
    output = run_cli("run", "--data", path, "--model", "naive-bayes", "--tables", "suspects").stdout
    assert ("my lost card on day" in output, "…" in output) == (True, True)


def test_label_issues_require_out_of_sample_predictions():
    with pytest.raises(workbench.InputError, match="does not apply"):
        workbench.table(workbench.run(data="iris", model="naive-bayes", set={"split.kind": "none"}), "suspects")


def test_accepting_suggestions_raises_accuracy_but_not_correction_effect(write_file, run_cli):
    path, _ = write_noisy_csv(write_file, 0, separation=1.5)
    uncorrected_run = workbench.run(data=path, model="naive-bayes", set=THREE_FOLDS)
    corrections = workbench.table(uncorrected_run, "suspects").head(40).select("id", label="suggested")
    params = {**THREE_FOLDS, "data.corrections": write_file("fixes.csv", corrections.write_csv())}
    run = workbench.run(data=path, model="naive-bayes", set=params)
    assert get_accuracy(run) - get_accuracy(uncorrected_run) > 0.1
    assert (get_effect(run)["before"], get_effect(run)["gain"]) == (
        pytest.approx(get_accuracy(uncorrected_run)),
        pytest.approx(0, abs=0.02),
    )
    assert any("40 relabelled in fixes.csv" in text for text in workbench.warnings(run))
    assert "make no clear difference" in " ".join(run_cli("runs", "show", run.id).stdout.split())


def test_true_corrections_have_positive_effect(write_file):
    path, flipped_ids = write_noisy_csv(write_file, 120, row_count=1200)
    corrections_path = write_file("fixes.csv", "id,label\n" + "".join(f"{row_id},b\n" for row_id in flipped_ids))
    run = workbench.run(
        data=path, model="knn", set={"data.corrections": corrections_path, "split.kind": "kfold", "model.k": 1}
    )
    assert get_effect(run)["low"] > 0
    assert get_effect(run)["after"] == pytest.approx(0.9, abs=0.01)  # the test labels are not corrected
    assert get_effect(workbench.open_run(run.id)) == get_effect(run)


def test_correction_effect_interval_is_nonempty_when_folds_agree(write_file):
    path, flipped_ids = write_noisy_csv(write_file, 1, separation=20)
    params = {**THREE_FOLDS, "data.corrections": write_file("fixes.csv", f"id,label\n{flipped_ids[0]},b\n")}
    effect = get_effect(workbench.run(data=path, model="knn", set=params))
    assert effect["low"] < effect["gain"] == 0 < effect["high"]


def test_sweep_report_explains_missing_correction_effect(write_file, run_cli):
    params = {**THREE_FOLDS, "data.corrections": write_file("fixes.csv", "id,label\n1,\n")}
    run = workbench.run(data="iris", model="knn", set=params, sweep={"model.k": [1, 3]})
    assert "run this config alone" in " ".join(run_cli("runs", "show", run.id, "--tables", "report").stdout.split())


def test_corrections_are_not_applied_to_prediction_input(write_file):
    path, _ = write_noisy_csv(write_file, 0)
    params = {**THREE_FOLDS, "data.corrections": write_file("fixes.csv", "id,label\n1,\n")}
    run = workbench.run(data=path, model="naive-bayes", set=params)
    assert (len(workbench.table(run, "suspects")), len(workbench.predict(run, path).table)) == (299, 300)
