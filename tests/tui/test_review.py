"""Review of label issues in the app."""

from driving import run_app

from workbench.reporting.views import get_view_registry
from workbench.tui.actions import ACTIONS
from workbench.tui.commands.review_labels import REVIEW_ACTIONS


def write_mislabeled_csv(write_file):
    """Write pets.csv, in which rows 1 to 4 are cats mislabeled as dogs, and return its path."""
    rows = [(index / 10, "dog") for index in range(4)]
    for class_index, label in enumerate(["cat", "dog", "hen"]):
        rows += [(10 * class_index + index / 10, label) for index in range(5, 35)]
    return write_file("pets.csv", "size,label\n" + "".join(f"{size},{label}\n" for size, label in rows))


def read_decisions(path):
    """Return the lines of `path` without their last two fields, the row digest and the session."""
    lines = path.read_text().splitlines()
    assert lines[0].endswith(",row_digest,review_session")
    return [line.rsplit(",", 2)[0] for line in lines]


async def open_label_issues(driver):
    """Run k-NN, focus its label issues view, and return the listed row ids."""
    await driver.edit_field("model.name", "knn")
    await driver.press_keys("r")
    await driver.open_view("suspects")
    await driver.press_keys("3")
    await driver.wait_until_idle()
    return driver.app.results.view_model.main_table.frame["id"].to_list()


def test_review_keys_are_inactive_under_prediction_page(write_file):
    source = write_mislabeled_csv(write_file)

    async def run_scenario(driver):
        await open_label_issues(driver)
        await driver.press_keys("P", *str(write_file("new.csv", "size\n3\n")), "enter")
        await driver.wait_until_idle()
        await driver.press_keys("enter")
        await driver.wait_for_text("new.csv · predictions", "Write to")
        await driver.press_keys("escape")
        await driver.wait_until_idle()
        await driver.press_keys("O", "Y")
        await driver.wait_until_idle()
        assert not source.with_name("pets-corrections.csv").exists()
        await driver.press_keys("escape")
        await driver.wait_until_idle()
        await driver.press_keys("O")
        await driver.wait_for_text("dropped")

    run_app(run_scenario, str(source), (120, 36))


def test_review_writes_corrections_file_that_rerun_applies(write_file):
    source = write_mislabeled_csv(write_file)
    original_content = source.read_bytes()
    corrections_path = source.with_name("pets-corrections.csv")

    async def run_scenario(driver):
        row_ids = await open_label_issues(driver)
        await driver.press_keys("Y", "K", "O", "E", *"hen", "enter")
        await driver.wait_for_text("changed  ", "kept", "dropped", "changed to hen")
        expected_lines = ["id,label,was", *map("{},{},dog".format, row_ids[:4], ["cat", "dog", "", "hen"], strict=True)]
        assert read_decisions(corrections_path) == expected_lines
        await driver.press_keys("U", "U")
        await driver.wait_for_text(f"Undone for {row_ids[2]}")
        assert read_decisions(corrections_path) == expected_lines[:3]
        await driver.press_keys("enter")
        await driver.wait_for_text(f"{row_ids[2]} · labelled dog")
        await driver.press_keys("Y")
        await driver.wait_for_text(f"{row_ids[3]} · labelled dog")
        await driver.press_keys("r")
        await driver.wait_until_idle()
        await driver.press_keys("{", "{")
        await driver.wait_for_text("2 relabelled, 1 kept", "original labels", "before  after  gain")

    run_app(run_scenario, str(source), (120, 36))
    assert source.read_bytes() == original_content


def test_review_resumes_existing_file_and_preserves_user_columns(write_file):
    corrections_path = write_file("pets-corrections.csv", "id,label,was,note\n1,cat,dog,purrs\n")

    async def run_scenario(driver):
        row_ids = await open_label_issues(driver)
        await driver.wait_for_text("changed  1 ")
        assert driver.app.workspace.draft.experiment.values["data.corrections"] == str(corrections_path)
        await driver.press_keys(*"j" * row_ids.index("2"), "O")
        await driver.wait_for_text("2 dropped")

    run_app(run_scenario, str(write_mislabeled_csv(write_file)))
    assert read_decisions(corrections_path) == ["id,label,was,note", "1,cat,dog,purrs", "2,,dog,"]


def test_review_does_not_overwrite_unrelated_file(write_file):
    unrelated_path = write_file("pets-corrections.csv", "day,change\nMonday,all\n")

    async def run_scenario(driver):
        await open_label_issues(driver)
        await driver.press_keys("K")
        await driver.wait_for_text("1 in pets-corrections-2.csv")

    run_app(run_scenario, str(write_mislabeled_csv(write_file)))
    assert unrelated_path.read_text() == "day,change\nMonday,all\n"


def test_review_keys_do_not_conflict_with_other_keys():
    view_keys = {option.key for view in get_view_registry().values() for option in view.get_options().values()}
    global_keys = {action.key for action in ACTIONS}
    assert not {action.key for action in REVIEW_ACTIONS} & (view_keys | global_keys)
