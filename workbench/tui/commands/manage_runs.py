"""Commands that name, delete, audit, compare and import runs, and predict with them."""

from functools import partial
from pathlib import Path

from workbench import api
from workbench.core.display import Block, Note, Page, Table
from workbench.core.errors import DriftError, InputError
from workbench.core.options import parse_number
from workbench.core.progress import Progress
from workbench.diagnostics.leakage import run_audit
from workbench.experiments.results.comparison import merge_runs
from workbench.experiments.storage.cleanup import remove_orphaned_files
from workbench.experiments.storage.history import get_run_directory, rename_run
from workbench.reporting.export.labels import write_labels
from workbench.reporting.export.safe_write import iter_input_paths
from workbench.reporting.views.data_drift import build_drift_table
from workbench.tui.base_app import BaseApp
from workbench.tui.commands.export import save_files
from workbench.tui.commands.view import prompt_for_fit
from workbench.tui.run_list import ComparisonMark
from workbench.tui.view_model import ViewState
from workbench.tui.widgets.dialogs import ChoiceDialog

_MAX_OK_DRIFT_COLUMNS = 8  # so that the labels are not far below the table


async def set_run_name(app: BaseApp) -> None:
    run = _get_single_run(app)
    name = await app.prompt_for_text("Name", run.name, "A name to find this run by, here and in `workbench runs`.")
    if name is None:
        return
    rename_run(get_run_directory(run.id), name)
    app.reload_list()
    app.show_message(f"Run {run.id} is now named {name}." if name.strip() else "")


async def delete_run(app: BaseApp) -> None:
    run = app.workspace.current_run
    if not run:
        raise InputError("select a run in the Runs list first")
    dialog = ChoiceDialog(f"Permanently delete run {run.id}?", {"n": "keep it", "y": "delete"})
    if await app.push_screen_wait(dialog) != "y":
        return
    await app.run_in_background("deleting", lambda _: get_run_directory(run.id).delete())
    await app.run_in_background("deleting", lambda _: remove_orphaned_files())
    app.workspace.run_list.remove_run(run.id)
    if app.workspace.build_items("Runs"):
        app.open_list("Runs")
    else:
        app.open_list("Data", app.workspace.get_first_dataset_key())


async def audit_run(app: BaseApp) -> None:
    """Run the leakage audit for the selected fit, and show it unless the user has selected another run meanwhile."""
    run = _get_single_run(app)
    view_state = app.results.view_state
    run_handle = app.workspace.current_run

    def compute_audit(progress: Progress) -> api.Run:
        latest_run = api.open_run(run.id) if run.status == "running" else run  # the displayed snapshot may be stale
        return run_audit(latest_run, view_state.fit_number, progress)

    audited_run = await app.run_in_background("auditing", compute_audit)
    if app.workspace.current_run is run_handle:
        app.results.load_source(lambda _: audited_run, view_state.with_view("audit"))
        app.focus_pane("page")


async def toggle_mark(app: BaseApp) -> None:
    """Toggle the comparison mark on the displayed run, or on one fit of a sweep unless the Data pane has the focus."""
    run = _get_single_run(app)
    fit_number = None
    if run.swept_keys and not app.browser.has_focus:
        fit_number = await prompt_for_fit(app, "Mark which fit?")
        if not fit_number:
            return
    app.workspace.run_list.toggle_mark(run.id, fit_number)
    app.reload_list()
    app.show_message(f"{len(app.workspace.run_list.marks)} marked; C compares them.")


async def compare_marked_runs(app: BaseApp) -> None:
    """Show the comparison of the marked runs or fits. A single mark is compared with the current run."""
    run_list = app.workspace.run_list
    marks = list(run_list.marks)
    if not marks:
        raise InputError("mark runs or fits with M first")
    current_run = app.workspace.current_run
    if len(marks) == 1 and current_run and current_run.id != marks[0].run_id:
        marks.append(ComparisonMark(current_run.id, None))
    selections = [(run_list.get_run(mark.run_id), mark.fit_number) for mark in marks]

    def merge_snapshots(_progress: Progress) -> api.Run:
        return merge_runs([(run.snapshot(), fit_number) for run, fit_number in selections])

    comparison = await app.run_in_background("comparing", merge_snapshots)
    run_list.marks = []
    app.reload_list()
    app.results.load_source(lambda _: comparison, ViewState())
    app.focus_pane("page")


async def predict_file(app: BaseApp) -> None:
    """Prompt for a file, predict its labels with the displayed run, show them and offer to save them."""
    _get_single_run(app)
    file_name = await app.prompt_for_text("File to predict", hint="Its columns are matched by name.", is_path=True)
    if not file_name:
        return
    run = _get_single_run(app)  # a live run may have finished during the prompt
    prediction = await _prompt_and_predict(app, run, file_name)
    if prediction is None:
        return
    input_path = Path(file_name)
    blocks: list[Block] = [Note(note, "hint") for note in prediction.notes]
    if prediction.drift and prediction.drift.entries:
        blocks.insert(0, build_drift_table(prediction.drift, _MAX_OK_DRIFT_COLUMNS))
    blocks.append(Table("labels", prediction.table))
    app.results.open_detail(Page(f"{input_path.name} · predictions", lambda: blocks))
    app.focus_pane("page")

    output_name = await app.prompt_for_text("Write to", f"{input_path.stem}-labels.csv", is_path=True)
    if output_name:
        output_path = Path(output_name).expanduser().resolve()
        write_predictions = partial(write_labels, prediction.table, output_path.name)
        input_paths = [input_path.expanduser(), *iter_input_paths(run)]
        await save_files(app, output_path.parent, {output_path.name: write_predictions}, input_paths)


async def _prompt_and_predict(app: BaseApp, run: api.Run, file_name: str) -> api.Prediction | None:
    """Prompt for the fit and the decision rule, and return the predictions for `file_name`, or None if cancelled."""
    fit_number = None
    if run.swept_keys:
        fit_number = await prompt_for_fit(app, "Predict with which fit?")
        if not fit_number:
            return None
    rules = {"m": _describe_model_rule(run, fit_number), "t": "a decision threshold", "r": "a reject cost"}
    rule_key = await app.push_screen_wait(ChoiceDialog("Decision rule", rules))
    if not rule_key:
        return None
    rule_value = None
    if rule_key != "m":
        text = await app.prompt_for_text("Threshold" if rule_key == "t" else "Reject cost")
        if text is None:
            return None
        rule_value = parse_number(text)

    def predict_rows(allow_drift: bool, progress: Progress) -> api.Prediction:
        return api.predict(
            run,
            file_name,
            fit=fit_number,
            threshold=rule_value if rule_key == "t" else None,
            reject_cost=rule_value if rule_key == "r" else None,
            allow_drift=allow_drift,
            progress=progress,
        )

    try:
        return await app.run_in_background("predicting", partial(predict_rows, False))
    except DriftError as error:
        dialog = ChoiceDialog(error.summary, {"n": "stop; predict nothing", "y": "predict anyway"})
        if await app.push_screen_wait(dialog) != "y":
            return None
        return await app.run_in_background("predicting", partial(predict_rows, True))


def _describe_model_rule(run: api.Run, fit_number: int | None) -> str:
    """Return the dialog text for the decision rule of fit `fit_number` of `run`, or of its first fit."""
    params = next((fit.params for fit in run.finished if fit_number in (None, fit.number)), {})
    settings = [f"{key}={value}" for key, value in params.items() if key.startswith("decision.") and value is not None]
    return f"the model's rule: {', '.join(settings)}" if settings else "the model's default"


async def import_or_check_files(app: BaseApp) -> None:
    """Import external predictions as a run, or, if the experiment has checks, offer to check files against it."""
    experiment = app.workspace.draft.experiment
    answer_key: str | None = "i"
    if experiment.checks:
        answers = {"c": "check my files against the recipe", "i": "import predictions as a run"}
        answer_key = await app.push_screen_wait(ChoiceDialog("External files", answers))
    if answer_key == "i":
        await _import_predictions(app, experiment)
    elif answer_key == "c":
        await _check_files(app, experiment)


async def _import_predictions(app: BaseApp, experiment: api.Experiment) -> None:
    hint = "Another tool's labels or scores for the test rows of the data in the Model pane."
    file_name = await app.prompt_for_text("Import", hint=hint, is_path=True)
    if file_name:
        run = await app.run_in_background("importing", lambda _: api.import_predictions(file_name, experiment))
        app.open_list("Runs", run.id)


async def _check_files(app: BaseApp, experiment: api.Experiment) -> None:
    hint = "A vocabulary, svmlight files or predictions. Separate several paths with ;."
    text = await app.prompt_for_text("Check", hint=hint, is_path=True)
    if not text:
        return
    paths = [path.strip() for path in text.split(";") if path.strip()]
    page = await app.run_in_background("checking", lambda progress: api.check(experiment, *paths, progress=progress))
    app.results.open_detail(page)
    app.focus_pane("page")


def _get_single_run(app: BaseApp) -> api.Run:
    """Return the displayed run. Raise InputError if there is none, or if it is a comparison of runs."""
    run = app.get_displayed_run()
    if not run.id:
        raise InputError("this is a comparison; select one run in the Runs list")
    return run
