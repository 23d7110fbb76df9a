"""Commands that filter, sort, adjust, copy and explain the displayed view."""

from collections.abc import Mapping, Sequence
from contextlib import suppress

from workbench.core.display import Chart
from workbench.core.errors import InputError
from workbench.core.options import Option, format_value
from workbench.reporting.render.filtering import parse_bounds
from workbench.reporting.render.pages import render_blocks
from workbench.reporting.views.pages import get_default_fit_number, get_fit_choices
from workbench.tui.base_app import Action, BaseApp
from workbench.tui.commands.decision_rule import get_rule_actions
from workbench.tui.commands.review_labels import get_review_actions
from workbench.tui.view_model import LONG_TABLE_ROW_COUNT
from workbench.tui.widgets.dialogs import ChoiceDialog, HelpScreen, SearchDialog, SearchEntry

_COPY_WIDTH = 120
_COPY_CHART_HEIGHT = 22
_COPY_MAX_ROWS = 200
_SERIES_KEYS = "123456789abcde"


async def filter_rows(app: BaseApp) -> None:
    """Filter the Data pane's list if it has the focus, or the main table if it is long or another pane has it."""
    results = app.results
    browser = app.browser

    def filter_table(text: str) -> None:
        results.update_view_state(filter_text=text)

    def filter_list(text: str) -> None:
        browser.filter_text = text
        app.switch_list(browser.list_name)

    table = results.view_model.main_table if results.view_model else None
    has_long_table = table is not None and len(table.display_frame) > LONG_TABLE_ROW_COUNT
    if browser.has_focus and (browser.list_name == "Runs" or not has_long_table):
        text = await app.prompt_for_text("Filter the list", browser.filter_text, on_change=filter_list)
        filter_list(text or "")
    elif table:
        app.focus_pane("page")
        text = await app.prompt_for_text("Filter", results.view_state.filter_text, on_change=filter_table)
        filter_table(text or "")


async def sort_rows(app: BaseApp) -> None:
    """Prompt for a prefix of a column heading, and sort the main table by that column."""
    table = app.results.view_model.main_table if app.results.view_model else None
    if not table:
        return
    column_by_heading = {table.get_column_heading(name).strip(): name for name in table.display_frame.columns}
    current_order = app.results.view_state.sort_order
    current_heading = table.get_column_heading(current_order[0]) if current_order else ""
    hint = f"One of: {', '.join(column_by_heading)}. Repeat a column to reverse the order."
    prefix = await app.prompt_for_text("Sort by", current_heading, hint, choices=column_by_heading)
    if prefix is None:
        return
    matching_columns = [
        column
        for heading, column in column_by_heading.items()
        if prefix and heading.casefold().startswith(prefix.casefold())
    ]
    sort_order = None
    if column := min(matching_columns, key=len, default=None):
        is_descending = current_order != (column, True)
        sort_order = (column, is_descending)
    app.results.update_view_state(sort_order=sort_order)


async def edit_view_option(app: BaseApp, option: Option) -> None:
    """Cycle the view's `option` to its next choice, or prompt for a value, previewing valid input as it is typed."""
    current_text = app.results.get_option_text(option)
    if next_choice := option.get_next_choice(current_text):
        app.results.set_option(option, next_choice)
        return

    def apply_text(text: str) -> None:
        option.parse(text)  # raises InputError if it is invalid
        app.results.set_option(option, text)

    def preview_text(text: str) -> None:
        with suppress(InputError):
            apply_text(text)

    label = option.name.replace("_", " ").capitalize()
    new_text = await app.prompt_for_text(label, current_text, option.help, on_change=preview_text)
    preview_text(current_text)
    if new_text is not None:
        apply_text(new_text)


async def select_fit(app: BaseApp) -> None:
    await prompt_for_fit(app, "Select a fit")


async def prompt_for_fit(app: BaseApp, placeholder: str) -> int | None:
    """Prompt for a fit of the displayed run, select it in every view and return its number, or None if cancelled."""
    run = app.get_displayed_run()
    choices = await app.results.worker.submit(lambda: get_fit_choices(run))
    if not choices:
        raise InputError("no fit has finished yet")
    fit_numbers = list(choices)
    current_number = app.results.view_state.fit_number or get_default_fit_number(run) or 0
    initial_number = max((number for number in fit_numbers if number <= current_number), default=fit_numbers[0])
    entries = [SearchEntry(name, detail) for name, detail in choices.values()]
    selection = await app.push_screen_wait(SearchDialog(placeholder, entries, fit_numbers.index(initial_number)))
    if not isinstance(selection, int):
        return None
    app.results.select_fit(fit_numbers[selection])
    return fit_numbers[selection]


async def set_axis_limits(app: BaseApp) -> None:
    """Prompt for the limits of the chart's x axis and then its y axis."""
    chart = _get_displayed_chart(app)
    hint = "The axis limits, as in 0..0.2. Leave it empty for automatic limits."
    axis_limits = []
    for axis, current_limits in zip((chart.x, chart.y), app.results.view_state.axis_limits, strict=True):
        current_text = "..".join(map(format_value, current_limits or ()))
        text = await app.prompt_for_text(axis.label, current_text, hint)
        if text is None:
            return
        axis_limits.append(parse_bounds(text, axis))
    app.results.update_view_state(axis_limits=tuple(axis_limits))


async def toggle_series(app: BaseApp) -> None:
    """Ask which series of the chart to hide or show."""
    series_names = dict.fromkeys(series.name for series in _get_displayed_chart(app).series if series.name)
    name_by_key = dict(zip(_SERIES_KEYS, series_names, strict=False))
    if len(name_by_key) < 2:
        raise InputError("this chart has only one series")
    hidden_series = app.results.view_state.hidden_series
    answers = {key: f"{'show' if name in hidden_series else 'hide'} {name}" for key, name in name_by_key.items()}
    answer_key = await app.push_screen_wait(ChoiceDialog("Series", answers | {"o": "show only one…", "s": "show all"}))
    if answer_key == "s":
        app.results.update_view_state(hidden_series=frozenset())
    elif answer_key == "o":
        visible_key = await app.push_screen_wait(ChoiceDialog("Show only", name_by_key))
        if visible_key:
            app.results.update_view_state(hidden_series=frozenset(name_by_key.values()) - {name_by_key[visible_key]})
    elif answer_key:
        app.results.update_view_state(hidden_series=hidden_series ^ {name_by_key[answer_key]})


def _get_displayed_chart(app: BaseApp) -> Chart:
    """Return the Results pane's chart. Raise InputError if it has none."""
    chart = app.results.view_model.chart if app.results.view_model else None
    if not chart:
        raise InputError("this command needs a view with a chart")
    return chart


def copy_view(app: BaseApp) -> None:
    """Send the displayed page to the terminal's clipboard as plain text."""
    view_model = app.results.view_model
    if not view_model:
        return
    lines = render_blocks(view_model.blocks, _COPY_WIDTH, _COPY_CHART_HEIGHT, _COPY_MAX_ROWS)
    app.copy_to_clipboard("\n".join(line.plain.rstrip() for line in lines))
    app.show_message("Asked the terminal to copy this view. If it has no clipboard, e exports it.")


def show_help(app: BaseApp, actions: Sequence[Action], navigation_keys: Mapping[str, str]) -> None:
    """Show the displayed view's keys and metrics, then the keys of `actions` and `navigation_keys`."""
    sections: dict[str, Mapping[str, str]] = {}
    view_model = app.results.view_model
    if view_model and view_model.view:
        view_actions = get_review_actions(view_model) | get_rule_actions(view_model)
        view_keys = {key: action.help for key, action in view_actions.items()}
        view_keys |= {key: option.help for key, option in app.results.options_by_key.items()}
        sections[f"{view_model.view.title}: {view_model.view.get_summary()}"] = view_keys
        if glossary_entries := view_model.get_glossary_entries():
            sections["Metrics"] = glossary_entries
    sections["Global keys"] = {action.key: action.help for action in actions}
    sections["Navigation"] = navigation_keys
    app.push_screen(HelpScreen(sections))
