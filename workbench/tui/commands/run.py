"""Commands that start, resume and cancel runs, and download their datasets."""

from functools import partial
from string import ascii_lowercase

from workbench import api
from workbench.core.errors import InputError
from workbench.datasets.catalog import CatalogEntry
from workbench.experiments.storage.history import get_run_directory
from workbench.reporting.dataset_summary import fetch_dataset
from workbench.tui.base_app import BaseApp
from workbench.tui.catalog_items import build_recipe_items
from workbench.tui.view_model import ViewState
from workbench.tui.widgets.dialogs import ChoiceDialog


async def run_experiment(app: BaseApp) -> None:
    """Run the form's experiment, once its datasets are available and its fields are valid."""
    workspace = app.workspace
    if workspace.calculator_draft:
        app.show_message("A calculator updates as you edit its inputs; there is nothing to run.")
        return
    missing_dataset = workspace.find_missing_dataset()
    if missing_dataset and not await _resolve_missing_dataset(app, missing_dataset):
        return
    if workspace.draft.errors:
        _show_validation_error(app, workspace.draft.errors[0])
    else:
        await _execute_run(app, api.Execution(workspace.draft.experiment, cluster=app.preferences.cluster))


async def run_model(model_name: str, app: BaseApp) -> None:
    """Run the form's experiment with `model.name` set to `model_name`."""
    if not app.workspace.calculator_draft:
        app.workspace.apply_edit("model.name", model_name)
        app.results.view_state = ViewState()
    await run_experiment(app)


async def run_course_recipe(app: BaseApp) -> None:
    """List the course's recipes, and run the one whose key the user presses."""
    items_by_key = dict(zip(ascii_lowercase, build_recipe_items(), strict=False))
    answers = {key: f"{item.heading:8}{item.description}" for key, item in items_by_key.items()}
    answer_key = await app.push_screen_wait(ChoiceDialog("Run a course recipe", answers))
    if not answer_key:
        return
    item = items_by_key[answer_key]
    app.workspace.select_item(item)
    app.browser.set_items("Recipes", app.workspace.build_items("Recipes"))
    app.browser.show_list("Recipes", item.key)
    app.show_selection()
    await run_experiment(app)


async def run_calibrated(app: BaseApp) -> None:
    """Rerun the displayed run with sigmoid calibration."""
    if not app.get_displayed_run().is_reproducible:
        raise InputError("these results cannot be rerun")
    app.workspace.apply_edit("model.calibrate", "sigmoid")
    await run_experiment(app)


async def resume_run(app: BaseApp) -> None:
    run = app.get_displayed_run()
    if run.status not in ("cancelled", "interrupted"):
        raise InputError(f"this run is {run.status}; only a cancelled or interrupted run can be resumed")
    await _execute_run(app, api.Execution(get_run_directory(run.id), cluster=app.preferences.cluster))


def cancel_jobs(app: BaseApp) -> None:
    """Cancel all active jobs, and the displayed run if another process is executing it."""
    for progress in app.get_active_jobs():
        progress.cancel_event.set()
    if external_run := app.get_external_run():
        get_run_directory(external_run.id).cancel()


async def quit_app(app: BaseApp) -> None:
    """Exit, asking first whether to detach or cancel any active runs."""
    if not app.workspace.run_list.active_executions:
        app.exit("cancel")
        return
    answers = {"l": "leave it running; the next launch shows it", "c": "cancel it; finished fits are kept"}
    answer_key = await app.push_screen_wait(ChoiceDialog("A run is in progress.", answers))
    if answer_key:
        app.exit("detach" if answer_key == "l" else "cancel")


async def download_dataset(app: BaseApp) -> None:
    """Download the dataset that the form's experiment lacks, or for which it uses a substitute."""
    entry = app.workspace.find_downloadable_dataset()
    if not entry:
        app.show_message("This dataset is already available.")
        return
    await _download_entry(app, entry)
    if app.browser.list_name == "Data" and not app.workspace.current_run:
        app.open_list("Data", entry.name)


async def _execute_run(app: BaseApp, execution: api.Execution) -> None:
    """Run `execution` on the experiment worker, displaying its results as they arrive."""
    workspace = app.workspace
    workspace.start_execution(execution)
    app.results.welcome_text = ""
    app.browser.set_selected_key("Runs", execution.id)
    app.show_selection()
    app.focus_pane("page")
    app.save_session()
    validation_error = None
    try:
        run = await app.experiment_worker.submit(execution.run)
        app.show_message(run.progress_text, "dim")
    except InputError as error:
        workspace.discard_execution(execution, error)
        app.show_selection()
        _show_validation_error(app, error)
        validation_error = error
    except Exception as error:
        app.show_error(error)
    # If the app exits first, this is not reached, and `launch_app` handles the execution as still active.
    workspace.run_list.finish_execution(execution)
    app.reload_list()
    if workspace.current_run is execution:
        app.results.reload_source()
    if validation_error and validation_error.suggested_options:
        await _offer_suggested_options(app, validation_error)


async def _offer_suggested_options(app: BaseApp, error: InputError) -> None:
    """Ask whether to apply the options that `error` suggests, and if so run the experiment with them."""
    settings = " ".join(f"{key}={value}" for key, value in error.suggested_options.items())
    if not await app.push_screen_wait(ChoiceDialog(str(error), {"y": f"set {settings}, and run"})):
        return
    for key, value in error.suggested_options.items():
        app.workspace.apply_edit(key, value)
    await run_experiment(app)


def _show_validation_error(app: BaseApp, error: InputError) -> None:
    """Show `error`, and move the cursor to the field that it concerns."""
    app.show_error(error)
    if error.key and any(field.key == error.key for field in app.form.fields):
        app.form.highlight_field(error.key)
        app.focus_pane("form")


async def _resolve_missing_dataset(app: BaseApp, entry: CatalogEntry) -> bool:
    """Offer to download or replace `entry`, and return whether all the experiment's datasets are then available."""
    answers = {}
    if entry.downloads:
        answers["d"] = "download it"
    if entry.alternative:
        answers["u"] = f"use {entry.alternative}, real data that can be downloaded"
    if entry.synthetic_substitute:
        answers["g"] = f"use {entry.synthetic_substitute}, a synthetic substitute (generated data)"
    question = f"{entry.missing_data_message}. To supply it yourself, {entry.install_hint}."
    answer_key = await app.push_screen_wait(ChoiceDialog(question, answers))
    if answer_key is None:
        return False
    if answer_key == "d":
        await _download_entry(app, entry)
    else:
        replacement = entry.synthetic_substitute if answer_key == "g" else entry.alternative
        app.workspace.apply_edit("data.source", replacement or "")
    next_entry = app.workspace.find_missing_dataset()
    if not next_entry:
        return True
    return next_entry is not entry and await _resolve_missing_dataset(app, next_entry)


async def _download_entry(app: BaseApp, entry: CatalogEntry) -> None:
    directory = await app.run_in_background(f"downloading {entry.name}", partial(fetch_dataset, entry.name))
    app.reload_list()
    app.show_selection()
    app.show_message(f"{entry.name} is in {directory}")
