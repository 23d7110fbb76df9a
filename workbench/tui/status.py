"""The two status lines at the bottom of the screen: a hint or progress bar, and the available keys."""

from collections.abc import Iterator, Mapping

from rich.text import Text

from workbench import api
from workbench.core.progress import COMPILING_MESSAGE, Progress, compiling_event
from workbench.reporting.render.text import sanitize_line
from workbench.tui.base_app import BaseApp
from workbench.tui.commands.decision_rule import SWITCH_ACTION, get_other_mode
from workbench.tui.commands.review_labels import get_review_actions

type KeyHint = tuple[str, str]  # a key and its description

_PROGRESS_BAR_WIDTH = 12


def render_hint_line(app: BaseApp) -> Text:
    """Return the progress of the first active job, or else a description of the highlighted field or item."""
    if jobs := app.get_active_jobs():
        return _render_progress(jobs[0])
    if run := app.get_external_run():
        stage = f"{len(run.fits)} of {run.planned} fits, in another process"
        return _render_progress(Progress(stage=stage, fraction_done=len(run.fits) / max(run.planned, 1)))
    if app.results.is_update_slow:
        return Text("working…")
    field = app.form.current_field
    if app.form.has_focus and field:
        return Text(sanitize_line(f"{field.error or field.option.help} ({field.key})"), "dim")
    item = app.browser.current_item
    description = item.description if app.browser.has_focus and item else ""
    return Text(sanitize_line(description), "dim")


def _render_progress(progress: Progress) -> Text:
    if progress.cancel_event.is_set():
        return Text("cancelling…")
    line = Text(COMPILING_MESSAGE if compiling_event.is_set() else sanitize_line(progress.stage or "working…"))
    if progress.fraction_done is not None:
        filled_width = round(progress.fraction_done * _PROGRESS_BAR_WIDTH)
        empty_width = _PROGRESS_BAR_WIDTH - filled_width
        line += Text.assemble(" ", ("█" * filled_width, "color(33)"), ("░" * empty_width, "dim"))
    return line


def render_key_line(key_hints: Mapping[str, str], width: int) -> Text:
    """Return as many of `key_hints` as fit in `width` cells. The last two (help and quit) are always included."""
    hints = [Text.assemble((key, "bold"), " ", (description, "dim")) for key, description in key_hints.items()]
    while len(hints) > 3 and sum(hint.cell_len + 2 for hint in hints) > width:
        del hints[-3]
    return Text("  ").join(hints)


def get_key_hints(app: BaseApp) -> dict[str, str]:
    """Return the descriptions of the keys that currently apply, by key, in descending priority."""
    if app.prompt.display:
        return {"Enter": "accept", "Tab": "complete", "Esc": "cancel"}
    key_hints = dict(_iter_run_hints(app))
    if app.browser.has_focus:
        key_hints.update(_iter_browser_hints(app))
    elif app.form.has_focus:
        key_hints.update(_iter_form_hints(app))
    key_hints.update(_iter_results_hints(app))
    if not app.workspace.calculator_draft:
        key_hints["L"] = "all models"
    return key_hints | {":": "search", "?": "help", "q": "quit"}


def _iter_run_hints(app: BaseApp) -> Iterator[KeyHint]:
    """Yield the keys that start a run or act on the displayed one."""
    view_model = app.results.view_model
    page_view = app.results.page_view
    source = app.results.data_source
    run = source if isinstance(source, api.Run) else None
    if app.get_active_jobs() or (run and run.status == "running"):
        yield "x", "cancel"
    elif not app.workspace.calculator_draft:
        yield "r", "run"
        if not run and app.browser.list_name != "Recipes":
            yield "A", "best model"
    review_actions = get_review_actions(view_model)
    for key, action in review_actions.items():
        yield key, action.help.split()[0].lower()
    if review_actions and page_view.has_focus and page_view.current_row:
        yield "Enter", "open"
    if run and run.status in ("cancelled", "interrupted"):
        yield "R", "resume"
    if app.workspace.run_list.marks:
        yield "C", "compare"
    if view_model and view_model.all_warnings:
        yield "w", "warnings"
    if run and run.swept_keys:
        yield "f", "fits"


def _iter_browser_hints(app: BaseApp) -> Iterator[KeyHint]:
    if app.workspace.find_downloadable_dataset():
        yield "d", "download"
    if app.browser.is_on_parent_item:
        yield "Enter", "variants"
    yield "←→", "lists"
    yield "Tab", "pane"
    if app.browser.list_name == "Runs":
        yield from {"M": "mark", "N": "name", "D": "delete", "/": "filter", "P": "predict"}.items()
    else:
        yield "o", "open"


def _iter_form_hints(app: BaseApp) -> Iterator[KeyHint]:
    yield "Enter", "edit"
    field = app.form.current_field
    if field and app.form.get_choices(field):
        yield "←→", "choose"
    yield "Tab", "pane"
    yield "Backspace", "reset"


def _iter_results_hints(app: BaseApp) -> Iterator[KeyHint]:
    view_model = app.results.view_model
    page_view = app.results.page_view
    if not view_model:
        return
    if view_model.view:
        yield "[ ]", "views"
        if len(view_model.pages) > 1:
            yield "n p", "pages"
        if app.results.steppable_option:
            yield "+ -", "adjust"
        if other_mode := get_other_mode(view_model):
            yield SWITCH_ACTION.key, other_mode
        for key, option in app.results.options_by_key.items():
            yield key, option.name
    if page_view.has_focus and page_view.current_row:
        yield "Enter", "open"
    if page_view.has_focus and page_view.has_hidden_columns:
        yield "←→", "columns"
    if view_model.view or view_model.main_table:
        yield "e", "export"
    if not page_view.has_focus:
        return
    yield "Esc", "back"
    if isinstance(view_model.source, api.Run):
        yield "{ }", "groups"
    if view_model.chart:
        yield from {"< >": "cursor", "Z": "zoom", "H": "hide"}.items()
    if view_model.main_table:
        yield from {"/": "filter", "s": "sort"}.items()
