"""The command palette's search by synonyms."""

from driving import run_app

from workbench.experiments.config.keys import get_key_options
from workbench.tui.option_labels import OPTION_SYNONYMS


def test_palette_finds_views_by_synonym():
    async def run_scenario(driver):
        await driver.press_keys(":", *"coefficient", "enter")
        await driver.wait_for_text("view needs a run")
        await driver.press_keys("r")
        await driver.wait_until_idle()
        for query in ("sensitivity", "coefficient"):
            await driver.press_keys(":", *query, "enter")
            await driver.wait_until(lambda query=query: query in " ".join(driver.app.results.view_model.view.synonyms))

    run_app(run_scenario, "breast-cancer")


def test_palette_finds_settings_by_synonym():
    async def run_scenario(driver):
        await driver.press_keys(":", *"regularization", "enter")
        await driver.submit_prompt("7")
        await driver.wait_until(lambda: driver.app.workspace.draft.edits == {"model.C": "7"})
        await driver.press_keys(":", *"cross-validation")
        await driver.wait_for_text("split.kind", "split.folds")
        await driver.press_keys("escape", ":", *"step size", "enter")
        await driver.wait_for_text("model.eta is an option of gradient-boosting")

    run_app(run_scenario, "iris")


def test_palette_finds_commands_by_synonym():
    async def run_scenario(driver):
        await driver.press_keys(":", *"dark mode", "enter")
        await driver.wait_for_text("theme: dark")

    run_app(run_scenario, "iris")


def test_option_synonyms_name_only_existing_keys():
    assert OPTION_SYNONYMS.keys() <= get_key_options().keys()
