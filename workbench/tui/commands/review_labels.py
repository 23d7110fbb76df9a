"""Commands that record review decisions for the rows of the label issues view."""

from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import polars as pl

from workbench import api
from workbench.core.dataset import Dataset, format_tags
from workbench.core.display import Block, Note, Table
from workbench.core.errors import InputError, describe_error
from workbench.datasets.corrections import CORRECTIONS_KEY
from workbench.experiments.config.sweep_syntax import quote_sweep_value
from workbench.experiments.results.fit import FitResult
from workbench.reporting.render.pages import RowRef
from workbench.tui.base_app import Action, BaseApp
from workbench.tui.label_review import (
    ReviewSession,
    describe_decision,
    get_current_label,
    get_default_corrections_path,
    resolve_suggested_label,
)
from workbench.tui.view_model import ViewModel
from workbench.tui.widgets.dialogs import SearchDialog, SearchEntry

LABEL_ISSUES_NAME = "suspects"  # the name of both the view and its table


class LabelIssue(NamedTuple):
    """The selected row of the label issues table, with the session that records decisions on it."""

    session: ReviewSession
    dataset: Dataset
    positive_class: str | None
    row_id: str
    current_label: str
    suggested_label: str


def get_review_actions(view_model: ViewModel | None) -> dict[str, Action]:
    """Return the review actions by key, or an empty dict unless `view_model` shows label issues."""
    if view_model and _find_reviewed_fit(view_model):
        return {action.key: action for action in REVIEW_ACTIONS}
    return {}


def annotate_decisions(app: BaseApp, view_model: ViewModel) -> ViewModel:
    """Return `view_model` with each row's decision added. It is already sorted, so a decision never moves a row."""
    if not _find_reviewed_fit(view_model):
        return view_model
    try:
        decisions = _get_review_session(app, view_model).describe_decisions()
    except (InputError, OSError) as error:
        return replace(view_model, blocks=[Note(describe_error(error), "warning"), *view_model.blocks])
    if not decisions:
        return view_model
    if view_model.state.detail_page:
        decision = decisions.get(_get_row_id(app.results.current_row) or "")
        if not decision:
            return view_model
        return replace(view_model, blocks=[Note(f"Decision: {decision}.", "hint"), *view_model.blocks])
    return replace(view_model, blocks=[_add_decision_column(block, decisions) for block in view_model.blocks])


def resume_review(app: BaseApp) -> None:
    """Set `data.corrections` to an earlier session's file, once, when its label issues are first displayed."""
    workspace = app.workspace
    session = workspace.review_session
    if not session or session.path in workspace.resumed_review_paths:
        return
    if app.results.is_busy or not get_review_actions(app.results.view_model):
        return
    workspace.resumed_review_paths.add(session.path)
    if session.path.exists() and not workspace.draft.experiment.values.get(CORRECTIONS_KEY):
        _use_corrections_file(app, session, "Earlier decisions were found")


def _accept_suggestion(app: BaseApp) -> None:
    issue = _get_selected_issue(app)
    label = resolve_suggested_label(issue.dataset, issue.positive_class, issue.current_label, issue.suggested_label)
    _record_decision(app, issue, label)


def _keep_label(app: BaseApp) -> None:
    issue = _get_selected_issue(app)
    _record_decision(app, issue, issue.current_label)


def _drop_row(app: BaseApp) -> None:
    _record_decision(app, _get_selected_issue(app), "")


async def _edit_label(app: BaseApp) -> None:
    """Prompt for the selected row's class. In a multilabel task, toggle the selected class instead."""
    issue = _get_selected_issue(app)
    labels = issue.dataset.labels
    current_tags = set(issue.current_label.split(";"))
    entries = [
        SearchEntry(name, "current label" if name == issue.current_label or name in current_tags else "")
        for name in labels.classes
    ]
    if labels.is_multilabel:
        placeholder = f"A label to add to {issue.row_id}, or to remove"
    else:
        placeholder = f"The label of {issue.row_id}"
    selection = await app.push_screen_wait(SearchDialog(placeholder, entries))
    if selection is None:
        return
    if isinstance(selection, str):
        raise InputError(f"there is no class '{selection}'")
    label = labels.classes[selection]
    if labels.is_multilabel:
        label = format_tags(current_tags ^ {label}, labels.classes)
    _record_decision(app, issue, label)


def _undo_decision(app: BaseApp) -> None:
    """Undo a decision, and move the cursor to its row."""
    view_model, _fit = _require_review_view(app)
    session = _get_review_session(app, view_model)
    row = app.results.current_row
    current_row_id = _get_row_id(row)
    undone_row_id = session.undo_decision(app.get_displayed_run(), current_row_id)
    offset = 0
    if row and current_row_id is not None:
        undone_index = row.table_lines.frame["id"].str.strip_chars().index_of(undone_row_id)
        if undone_index is not None:
            offset = undone_index - row.row_index
    app.results.step_row(offset)
    _use_corrections_file(app, session, f"Undone for {undone_row_id}")


def _record_decision(app: BaseApp, issue: LabelIssue, label: str) -> None:
    """Save `label` for the row of `issue`, and move to the next row. An empty `label` drops the row."""
    issue.session.record_decision(app.get_displayed_run(), issue.dataset, issue.row_id, label)
    app.results.step_row(1)
    _use_corrections_file(app, issue.session, f"{issue.row_id} {describe_decision(label, issue.current_label)}")


def _use_corrections_file(app: BaseApp, session: ReviewSession, message: str) -> None:
    """Set `data.corrections` to the file of `session`, and show `message` with the file's entry count."""
    if app.workspace.draft.experiment.values.get(CORRECTIONS_KEY) != str(session.path):
        app.apply_edit(CORRECTIONS_KEY, quote_sweep_value(str(session.path)))
    app.show_message(f"{message} · {len(session.read_entries()):,} in {session.path.name} · r reruns")


def _add_decision_column(block: Block, decisions: dict[str, str]) -> Block:
    """Return `block`, with a leading column of `decisions` (by row id) if it is the label issues table."""
    if not (isinstance(block, Table) and block.name == LABEL_ISSUES_NAME):
        return block
    row_ids = block.display_frame["id"].str.strip_chars()
    descriptions = row_ids.replace_strict(decisions, default="", return_dtype=pl.String)
    first_words = descriptions.str.replace(r"(?s) .*", "")  # the rest is a class name, which can be long
    layout = block.display_frame.select(first_words.alias("  "), pl.all())
    return replace(block, layout=layout, key_column_count=block.key_column_count + 1)


def _get_selected_issue(app: BaseApp) -> LabelIssue:
    view_model, fit = _require_review_view(app)
    row = app.results.current_row
    row_id = _get_row_id(row)
    if not row or row_id is None:
        raise InputError("move the cursor to a row of the table first")
    dataset = app.get_displayed_run().load_dataset(fit)
    return LabelIssue(
        session=_get_review_session(app, view_model),
        dataset=dataset,
        positive_class=fit.positive,
        row_id=row_id,
        current_label=get_current_label(dataset, row_id),
        suggested_label=row.table_lines.frame["suggested"][row.row_index],
    )


def _require_review_view(app: BaseApp) -> tuple[ViewModel, FitResult]:
    """Return the view model and its fit. Raise InputError unless label issues are displayed and have the focus."""
    view_model = app.results.view_model
    fit = _find_reviewed_fit(view_model) if view_model else None
    if not (view_model and fit):
        raise InputError("this command needs the view of label issues")
    if not app.results.page_view.has_focus:
        app.focus_pane("page")
        raise InputError("press the key again to apply it to the highlighted row")
    return view_model, fit


def _find_reviewed_fit(view_model: ViewModel) -> FitResult | None:
    """Return one of the fits whose label issues `view_model` shows, or None if it shows something else."""
    run = view_model.source
    is_review_view = view_model.view is not None and view_model.view.name == LABEL_ISSUES_NAME
    if not isinstance(run, api.Run) or not is_review_view or view_model.state.is_detail_unrelated:
        return None
    fit_numbers = view_model.pages[view_model.page_index].fit_numbers
    return next((fit for fit in run.finished if fit.number in fit_numbers and fit.split.is_out_of_sample), None)


def _get_row_id(row: RowRef | None) -> str | None:
    """Return the id of `row`, or None unless it is a row of the label issues table."""
    if not row or row.table_lines.table.name != LABEL_ISSUES_NAME:
        return None
    row_id: str = row.table_lines.frame["id"][row.row_index]
    return row_id.strip()


def _get_review_session(app: BaseApp, view_model: ViewModel) -> ReviewSession:
    """Return the session for the corrections file of the form, or else of the run, or else the default file."""
    workspace = app.workspace
    fit = _find_reviewed_fit(view_model)
    assert fit and isinstance(view_model.source, api.Run)
    dataset = view_model.source.load_dataset(fit)
    configured_paths = (workspace.draft.experiment.values.get(CORRECTIONS_KEY), fit.params.get(CORRECTIONS_KEY))
    configured_path = next((path for path in configured_paths if isinstance(path, str)), "")
    path = Path(configured_path).resolve() if configured_path else get_default_corrections_path(fit.params, dataset)
    if not workspace.review_session or workspace.review_session.path != path:
        workspace.review_session = ReviewSession(path)
    workspace.review_session.select_dataset(dataset)
    return workspace.review_session


REVIEW_ACTIONS = [
    Action("Y", "Accept the suggested label", _accept_suggestion),
    Action("K", "Keep the current label", _keep_label),
    Action("O", "Drop the row", _drop_row),
    Action("E", "Edit the label, selecting from all the classes", _edit_label),
    Action("U", "Undo the last decision, or else this row's", _undo_decision),
]
