"""Snapshots of the main screens, fuzzing with random keys, and terminals with limited capabilities."""

import os
import random
import re
import subprocess
import sys
from pathlib import Path

import pytest
from driving import Terminal, run_app
from textual import events
from textual.geometry import Size

import workbench
from workbench.core.errors import Cancelled
from workbench.models import get_model_registry
from workbench.tui.actions import ACTIONS
from workbench.tui.app import WorkbenchApp

SNAPSHOT_DIRECTORY = Path(__file__).parents[1] / "snapshots"
KEYS_BY_SCREEN = {
    "overview": [],
    "report": ["r"],
    "roc": ["}"],
    "metrics": ["]"],
    "confusion": ["}"],
    "row": ["j", "enter", "enter"],
    "threshold": ["}", "b"],
    "features": ["}"],
    "export": ["e"],
    "help": ["escape", "?"],
    "recipes": ["escape", "1", "l"],
    "calculator": ["l", "l", "j"],
}


@pytest.mark.parametrize("size", [(80, 24), (120, 36)], ids=str)
def test_main_screens_match_snapshots(size, monkeypatch):
    monkeypatch.setenv("WORKBENCH_DRAWING", "braille")
    monkeypatch.setenv("WORKBENCH_HOME", "home")  # a relative path, since one screen displays it
    screen_texts = []

    async def run_scenario(driver):
        await driver.edit_field("split.kind", "holdout")
        await driver.press_keys("1")
        for name, keys in KEYS_BY_SCREEN.items():
            for key in keys:
                await driver.press_keys(key)
                await driver.wait_until_idle()
            driver.app.show_message("")
            await driver.wait_until_idle()
            screen_texts.append(f"== {name}\n" + re.sub(r" +$", "", driver.screen, flags=re.MULTILINE) + "\n")

    run_app(run_scenario, "breast-cancer", size)
    path = SNAPSHOT_DIRECTORY / "{}x{}.txt".format(*size)
    if os.environ.get("UPDATE_SNAPSHOTS"):
        path.write_text("".join(screen_texts), "utf-8")
    assert "".join(screen_texts) == path.read_text("utf-8")


@pytest.mark.slow
def test_app_raises_no_unexpected_error_on_5000_random_keys_and_resizes(monkeypatch):
    errors = []
    original_show_error = WorkbenchApp.show_error
    original_prompt_for_text = WorkbenchApp.prompt_for_text

    def record_error(app, error):
        errors.append(error)
        original_show_error(app, error)

    async def prompt_for_sandboxed_text(app, label, *args, **kwargs):
        """Prevent random input from naming a cluster, or a path outside the test's directory."""
        text = await original_prompt_for_text(app, label, *args, **kwargs)
        if label == "cluster":
            return None
        return text and text.replace("..", "").lstrip("/")

    # These datasets need no download, and these models keep the leaderboards fast.
    small_catalog = {name: workbench.catalog()[name] for name in ("lung", "iris", "wine")}
    fast_models = {name: get_model_registry()[name] for name in ("majority", "naive-bayes", "logistic")}
    monkeypatch.setattr(WorkbenchApp, "show_error", record_error)
    monkeypatch.setattr(WorkbenchApp, "prompt_for_text", prompt_for_sandboxed_text)
    monkeypatch.setattr(WorkbenchApp, "exit", lambda *_: None)
    monkeypatch.setattr("workbench.api.catalog", lambda: small_catalog)
    monkeypatch.setattr("workbench.api.recipes", lambda: {"lung-diagnosis": ""})
    monkeypatch.setattr("workbench.tui.workspace.get_recipe_paths", lambda: {"lung-diagnosis": None})
    monkeypatch.setattr("workbench.experiments.config.experiment.get_model_registry", lambda: fast_models)
    monkeypatch.setattr("textual.screen.UPDATE_PERIOD", 0.3)  # drawing every frame would take minutes
    rng = random.Random(0)
    keys = [action.key for action in ACTIONS if action.key != "A"] + list("zibtvFmauSB0.5 ") + list("jjkhl]]]}r3") * 2
    keys += ["enter", "escape", "escape", "tab", "backspace", "pagedown", "ctrl+p"] * 3

    async def run_scenario(driver):
        for _ in range(200):
            await driver.press_keys(*rng.choices(keys, k=25))
            if rng.random() < 0.3:
                size = Size(rng.randint(10, 130), rng.randint(3, 40))
                driver.app.post_message(events.Resize(size, size))
        assert driver.app.is_running
        # Stop recording, since a pending command may fail while the screen is torn down.
        monkeypatch.setattr(WorkbenchApp, "show_error", original_show_error)

    run_app(run_scenario)
    assert workbench.history()
    expected_error_types = (workbench.WorkbenchError, Cancelled, OSError)
    assert [error for error in errors if not isinstance(error, expected_error_types)] == []


def test_app_output_is_ascii_and_grayscale_with_lang_c_and_no_color():
    environment = {"LANG": "C", "LC_ALL": "", "LC_CTYPE": "", "NO_COLOR": "1", "WORKBENCH_MOUSE": "false"}
    with Terminal("reuters-demo", env=environment) as terminal:
        terminal.wait_for_text("dictionary")
        terminal.child.send("r")
        terminal.wait_for_text("false positive rate")
        terminal.child.send("?")
        terminal.wait_for_text("Global keys")
        assert terminal.output.isascii()
        assert b"\x1b[?1000h" not in terminal.output
        colors = {
            color for line in terminal.display.buffer.values() for cell in line.values() for color in (cell.fg, cell.bg)
        }
        assert all(color == "default" or color == color[:2] * 3 for color in colors)


def test_app_uses_only_16_colors_on_basic_terminal():
    with Terminal("iris", env={"TERM": "xterm", "COLORTERM": ""}) as terminal:
        terminal.child.send("r")
        terminal.wait_for_text("iris")
        assert not re.search(rb"[34]8;[25];", terminal.output)


def test_app_shows_size_warning_on_small_terminal():
    async def run_scenario(driver):
        await driver.wait_for_text("too small")

    run_app(run_scenario, size=(40, 10))


def test_piped_output_is_unstyled_and_handles_broken_pipe():
    command = f"{sys.executable} -m workbench run --data breast-cancer --tables roc,predictions,errors | head -30"
    result = subprocess.run(command, shell=True, capture_output=True)
    assert b"true positive rate" in result.stdout
    assert b"\x1b" not in result.stdout
    assert b"Traceback" not in result.stderr


def test_shell_completion_lists_recipes(run_cli):
    assert "_WORKBENCH_COMPLETE" in run_cli("completion", "zsh").stdout
    completion_request = {"_WORKBENCH_COMPLETE": "bash_complete", "COMP_WORDS": "workbench run lu", "COMP_CWORD": "2"}
    executable = Path(sys.executable).with_name("workbench")
    assert b"lung-diagnosis" in subprocess.check_output([executable], env=os.environ | completion_request)
