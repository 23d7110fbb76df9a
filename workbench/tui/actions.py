"""The app's global keys. The key bindings, the help screen and the palette are all generated from them."""

from functools import partial

from workbench.tui.base_app import Action, BaseApp
from workbench.tui.commands import edit, export, manage_runs, run, view
from workbench.tui.palette import open_palette


def _show_help(app: BaseApp) -> None:
    view.show_help(app, ACTIONS, NAVIGATION_KEYS)


async def _open_palette(app: BaseApp) -> None:
    await open_palette(app, ACTIONS)


ACTIONS: list[Action] = [
    Action("r", "Run the experiment in the Model pane", run.run_experiment, ("train", "fit", "evaluate")),
    Action("A", "AutoML: find the best model in a minute", partial(run.run_model, "auto"), ("ensemble",)),
    Action(
        "L",
        "Leaderboard: run every compatible model",
        partial(run.run_model, "all"),
        ("compare models", "benchmark"),
    ),
    Action("T", "Audit the run for data leakage", manage_runs.audit_run),
    Action("Q", "Run a course recipe, which answers a handout's questions", run.run_course_recipe),
    Action("x", "Cancel the run or download; finished fits are kept", run.cancel_jobs, ("stop", "abort")),
    Action(
        "e",
        "Export tables, charts, a report, a model or svmlight files",
        export.export_results,
        ("save", "CSV", "LaTeX", "PNG", "model file"),
    ),
    Action("o", "Open a data file, a directory or an experiment file", edit.open_source, ("load", "folder")),
    Action("w", "List the warnings, and apply a suggested fix", edit.show_warnings),
    Action("X", "Dismiss the displayed warning", lambda app: app.results.dismiss_warning()),
    Action("d", "Download the dataset", run.download_dataset),
    Action("1", "Go to the Data pane", lambda app: app.focus_pane("browser")),
    Action("2", "Go to the Model pane", lambda app: app.focus_pane("form")),
    Action("3", "Go to the Results pane", lambda app: app.focus_pane("page")),
    Action("]", "Next view", lambda app: app.results.step_view(1)),
    Action("[", "Previous view", lambda app: app.results.step_view(-1)),
    Action("}", "Next group of views", lambda app: app.results.step_section(1)),
    Action("{", "Previous group of views", lambda app: app.results.step_section(-1)),
    Action("f", "Select the fit that the views show", view.select_fit, ("fold", "configuration")),
    Action("n", "Next page of the view: another class, configuration or fit", lambda app: app.results.step_page(1)),
    Action("p", "Previous page of the view", lambda app: app.results.step_page(-1)),
    Action("+", "Increase the view's threshold, cost ratio or count", lambda app: app.results.step_option(1)),
    Action("-", "Decrease the view's threshold, cost ratio or count", lambda app: app.results.step_option(-1)),
    Action(">", "Move the chart's cursor right, to read values", lambda app: app.results.move_chart_cursor(1)),
    Action("<", "Move the chart's cursor left", lambda app: app.results.move_chart_cursor(-1)),
    Action("Z", "Set the chart's axis limits", view.set_axis_limits, ("zoom", "bounds")),
    Action("H", "Hide a series of the chart, or show only one", view.toggle_series),
    Action("/", "Filter the table's rows, or the list", view.filter_rows),
    Action("s", "Sort the table by a column", view.sort_rows),
    Action("y", "Copy the view to the clipboard, if the terminal supports it", view.copy_view),
    Action("c", "Rerun with calibrated probabilities", run.run_calibrated, ("calibration", "Platt scaling")),
    Action("M", "Mark the run or a fit for comparison", manage_runs.toggle_mark),
    Action("C", "Compare the marked runs or fits", manage_runs.compare_marked_runs, ("significance test",)),
    Action("P", "Predict the labels of a new file with this run", manage_runs.predict_file, ("inference", "score")),
    Action(
        "I",
        "Import another tool's predictions, or check your own files against a recipe",
        manage_runs.import_or_check_files,
    ),
    Action("N", "Name the run", manage_runs.set_run_name, ("rename",)),
    Action("R", "Resume a cancelled or interrupted run", run.resume_run),
    Action("D", "Delete the run", manage_runs.delete_run, ("remove",)),
    Action(
        ",",
        "Settings: theme, drawing, mouse and cluster",
        edit.edit_preferences,
        ("preferences", "dark mode", "colors", "colours", "Dask"),
    ),
    Action("?", "Help: list the keys, and explain this view and its metrics", _show_help, ("glossary",)),
    Action(":", "Search commands, views, settings, datasets, recipes and runs (also Ctrl+P)", _open_palette),
    Action("q", "Quit", run.quit_app, ("exit",)),
]

KEY_ALIASES = {"=": "+", "ctrl+p": ":"}

NAVIGATION_KEYS = {
    "Tab": "Next pane",
    "j k ↓ ↑": "Move the cursor; g and G go to the ends, PgUp and PgDn move by a screen",
    "h l ← →": "Data: switch list. Model: change a choice. Results: move across a table or chart",
    "Enter": "Data: expand the variants, or go to the model. Model: edit the field. Results: open the row",
    "Backspace": "Model: reset the field",
    "Esc": "Close a prompt, clear the filter, or go back",
}
