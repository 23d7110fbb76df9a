"""Persistence of the selection, the view and the form's edits between launches."""

from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from workbench import api
from workbench.core.system.preferences import load_state, save_state
from workbench.tui.workspace import Workspace

_STATE_NAME = "place"  # the stem of the JSON file in the home directory
_MAX_RECENT_FILES = 8


class StartLocation(NamedTuple):
    """The list, item and view that the app opens on launch."""

    list_name: str
    item_key: str
    view_name: str = ""


def save_session(workspace: Workspace, view_name: str) -> None:
    """Save the selection, edits and recent files of `workspace`, and `view_name`."""
    if workspace.current_run:
        list_name = "Runs"
        item_key = workspace.current_run.id
        edits = {}
    else:
        list_name = workspace.current_item.list_name
        item_key = workspace.current_item.key
        edits = dict(workspace.draft.edits)
    recent_files = workspace.data_paths[:_MAX_RECENT_FILES]
    state = {"list": list_name, "key": item_key, "view": view_name, "edits": edits, "files": recent_files}
    save_state(_STATE_NAME, state)


def load_session(workspace: Workspace) -> StartLocation:
    """Restore the saved session into `workspace` and return the location to open. An active run takes priority."""
    state = load_state(_STATE_NAME)
    runs = api.history()
    location = StartLocation("Data", workspace.get_first_dataset_key())
    with suppress(api.WorkbenchError, LookupError, TypeError, ValueError, OSError):
        workspace.data_paths = [path for path in state["files"] if Path(path).exists()]
        list_name = state["list"]
        item_key = state["key"]
        if list_name in ("Data", "Recipes"):
            workspace.restore_edits(*workspace.add_source(item_key), dict(state["edits"]))
        if list_name in ("Data", "Recipes", "Calc") or any(run.id == item_key for run in runs):
            location = StartLocation(list_name, item_key, str(state["view"]))
    active_run_ids = [run.id for run in runs if run.status == "running"]
    if active_run_ids and location.item_key not in active_run_ids:
        return StartLocation("Runs", active_run_ids[0])
    return location
