"""Warnings about data quality and evaluation, and the escaping of user text."""

import numpy as np
import polars as pl
import pytest
from driving import Terminal, run_app

import workbench
from workbench.model_selection.duplicates import detect_duplication
from workbench.reporting.views.warnings import collect_warnings


def generate_noise(row_count=400, positive_fraction=0.5):
    rng = np.random.default_rng(0)
    frame = pl.DataFrame(rng.normal(size=(row_count, 5)), list("abcde"))
    return frame.with_columns(y=np.where(rng.random(row_count) < positive_fraction, "yes", "no"))


def find_warning(source, substring):
    (match,) = [warning for warning in collect_warnings(source) if substring in warning.text]
    return match


def get_auc(run):
    return workbench.table(run, "summary")["auc_mean"].item()


@pytest.mark.parametrize("data", ["iris", "wine", "breast-cancer", "digits", "votes", "soy", "car", "oj", "docdata"])
def test_clean_data_has_no_warning(data, request):
    if not workbench.catalog()[data].is_available:
        request.getfixturevalue("course_data")
    assert workbench.warnings(workbench.run(data=data, model="naive-bayes" if data == "car" else "logistic")) == []


def test_click_data_duplicates_give_no_warning(course_data):
    summary = workbench.survey("ctr")
    assert "repeats" in dict(workbench.table(summary, "overview").rows()) and not detect_duplication(summary.dataset)
    assert not any(
        "copy" in warning or "duplicate" in warning for warning in workbench.warnings(workbench.run(data="ctr"))
    )


def test_id_and_target_copy_columns_are_dropped_unless_requested(write_file):
    frame = generate_noise().with_columns(code=(pl.col("y") == "yes").cast(int)).with_row_index("n", 100)
    path = write_file("t.csv", frame.write_csv())
    run = workbench.run(data=path)
    assert find_warning(run, "'n' is dropped").suggested_options == {}
    assert find_warning(run, "'code' is dropped (a copy of 'y')").suggested_options == {}
    assert get_auc(run) < 0.6
    run = workbench.run(data=path, set={"data.numeric": "code"})
    assert get_auc(run) == 1
    assert find_warning(run, "'code' leaks the target").suggested_options == {"data.numeric": "", "data.ignore": "code"}


@pytest.mark.parametrize("is_rounded", [False, True])
def test_oversampled_file_keeps_duplicates_in_one_fold(write_file, is_rounded):
    frame = generate_noise(positive_fraction=0.1).with_columns(pl.col(pl.Float64).round(0 if is_rounded else 9))
    path = write_file("t.csv", pl.concat([frame, *[frame.filter(y="yes")] * 8]).write_csv())
    grouped_run = workbench.run(data=path, model="tree")
    assert find_warning(grouped_run, "looks oversampled") and get_auc(grouped_run) < 0.6
    leaking_run = workbench.run(data=path, model="tree", set={"split.group_copies": False})
    assert get_auc(leaking_run) > 0.85 and find_warning(leaking_run, "have a duplicate in the training set")


@pytest.mark.parametrize("model", ["knn", "tree"])
def test_oversampling_and_tuning_score_chance_on_noise(write_file, model):
    key = {"knn": "model.k", "tree": "model.depth"}[model]
    params = {"features.oversample": True, "tune.keys": key, "metric": "auc"}
    run = workbench.run(
        data=write_file("t.csv", generate_noise(1000, 0.15).write_csv()),
        model=model,
        set=params,
        sweep={key: [1, 9, 25]},
    )
    assert get_auc(run) == pytest.approx(0.5, abs=0.06)
    assert workbench.table(run, "tuning")["score"].max() < 0.62


def test_imbalance_and_constant_predictions_give_warnings(write_file):
    run = workbench.run(data=write_file("t.csv", generate_noise(positive_fraction=0.1).write_csv()))
    assert find_warning(run, "always predicting 'no' is") and find_warning(
        run, "predicted one class for every test row: 'no'"
    )


def test_sweep_warns_of_selection_bias_and_boundary_optimum():
    run = workbench.run(data="digits", set={"split.kind": "holdout"}, sweep={"model.C": [1e-4, 1e-3, 1e-2]})
    assert find_warning(run, "3 configs were compared").suggested_options == {"tune.keys": "model.C"}
    assert find_warning(run, "at the edge").suggested_options == {"model.C": "0.0001, 0.001, 0.01, 0.1"}


def test_nonconvergence_warning_suggests_more_iterations():
    run = workbench.run(data="wine", set={"model.iterations": 1})
    assert find_warning(run, "did not converge").suggested_options == {"model.iterations": "10"}


def test_app_opens_file_and_applies_suggested_options(write_file):
    write_file("leaky.csv", generate_noise().with_columns(code=pl.format("{} {}", "y", pl.col("a") > 0)).write_csv())

    async def run_scenario(driver):
        await driver.press_keys("o")
        await driver.wait_until(lambda: driver.app.prompt.display)
        await driver.press_keys("l", "e")
        await driver.wait_for_text("leaky.csv")
        await driver.press_keys("tab", "enter")
        await driver.wait_for_text("leaks the target")
        await driver.press_keys("w", "1")
        await driver.wait_for_text("left out")
        await driver.press_keys("3", "g", *"jjjjj", "enter", "2")
        await driver.wait_until(
            lambda: driver.app.workspace.draft.edits == {"data.ignore": "code", "data.categorical": "e"}
        )

    run_app(run_scenario, size=(120, 36))


UNSAFE_STRINGS = ["[/bold]", "\x1b]0;title\x07\x1b[2J", "=cmd()", "^.*$", "-1"]


@pytest.fixture
def unsafe_csv(write_file):
    rows = range(40)
    columns = {
        name: [UNSAFE_STRINGS[(row + index) % 5] for row in rows] for index, name in enumerate(UNSAFE_STRINGS[:4])
    }
    return write_file(
        "[red]\x1b[2J.csv", pl.DataFrame(columns | {"y": [UNSAFE_STRINGS[row % 5] for row in rows]}).write_csv()
    )


def test_cli_escapes_user_text_in_terminal_and_csv_output(unsafe_csv, run_cli):
    for arguments in (["run", "--data", unsafe_csv, "--model", "naive-bayes"], ["data", "show", unsafe_csv]):
        result = run_cli(*arguments, "--out", "out")
        assert result.exit_code == 0 and "[/bold]" in result.stdout and "\x1b" not in result.output
    assert set(pl.read_csv("out/predictions.csv", infer_schema=False)["actual"]) == {*UNSAFE_STRINGS, "'=cmd()"} - {
        "=cmd()"
    }


def test_app_escapes_user_text_in_every_view(unsafe_csv):
    async def check_all_views(driver):
        await driver.wait_until_idle()
        for name in driver.app.results.view_model.tab_names:
            await driver.open_view(name)
            assert "\x1b" not in driver.screen and "Error:" not in driver.screen, name

    async def run_scenario(driver):
        await driver.wait_for_text("[/bold]", "[red]")
        await check_all_views(driver)
        await driver.edit_field("model.name", "tree, naive-bayes")
        await driver.press_keys("r")
        await check_all_views(driver)

    run_app(run_scenario, str(unsafe_csv), size=(120, 36))


def test_app_does_not_emit_user_escape_sequences_to_terminal(unsafe_csv):
    with Terminal(str(unsafe_csv)) as terminal:
        terminal.wait_for_text("[/bold]")
        terminal.child.send("r")
        terminal.wait_for_text("AUC")
        assert b"]0;title\x07" not in terminal.output
