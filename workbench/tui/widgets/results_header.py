"""The text around a page in the Results pane: the border title, the tabs, the page title and the footer."""

from rich.text import Text

from workbench import api
from workbench.core.issues import RunWarning
from workbench.reporting.render.text import sanitize_line
from workbench.tui.view_model import LONG_TABLE_ROW_COUNT, ViewModel


def render_border_title(view_model: ViewModel) -> Text:
    """Return the names of the groups of tabs, with the current group highlighted."""
    current_section = view_model.view.section if view_model.view else ""
    sections = dict.fromkeys(view_model.views[name].section for name in view_model.tab_names)
    labels = [Text(name, "bold underline" if name == current_section else "dim") for name in sections if name]
    return Text("3 ") + (Text(" ").join(labels) or Text("Results"))


def render_header(view_model: ViewModel, width: int) -> list[Text]:
    """Return the tab bar and the page title, omitting either if it is empty."""
    return [line for line in (_render_tabs(view_model, width), _render_page_title(view_model)) if line]


def render_footer(view_model: ViewModel, warning: RunWarning | None, welcome_text: str) -> list[Text]:
    """Return the line for `warning`, or else `welcome_text` unless a run is displayed."""
    if warning:
        verb = "fixes" if warning.suggested_options else "lists"
        key_hint = Text(f" w {verb} it, X dismisses it.", "dim")
        return [Text.assemble((f"! {sanitize_line(warning.text)}", "color(166)"), key_hint)]
    if welcome_text and not isinstance(view_model.source, api.Run):
        return [Text(welcome_text)]
    return []


def _render_tabs(view_model: ViewModel, width: int) -> Text:
    """Return as many tabs of the current group as fit in `width` cells, centered on the current tab."""
    current_view = view_model.view
    if not current_view:
        return Text()
    tab_views = [view_model.views[name] for name in view_model.tab_names]
    views = [view for view in tab_views if view.section == current_view.section]
    if len(views) == 1 and current_view.title == current_view.section:
        return Text()
    tabs = [Text(f" {view.title} ", "bold reverse" if view is current_view else "") for view in views]
    current_index = views.index(current_view)
    start = 0
    stop = len(tabs)
    while sum(map(len, tabs[start:stop])) > width - 2:
        if stop - 1 - current_index >= current_index - start:
            stop -= 1
        else:
            start += 1
    left_marker = "‹" if start > 0 else ""
    right_marker = "›" if stop < len(tabs) else ""
    return Text(left_marker) + Text().join(tabs[start:stop]) + right_marker


def _render_page_title(view_model: ViewModel) -> Text:
    """Return the page's title, followed by its page number, row count and number of hidden series where they apply."""
    state = view_model.state
    table = view_model.main_table
    details = []
    if len(view_model.pages) > 1 and not state.detail_page:
        details.append(f"{view_model.page_index + 1}/{len(view_model.pages)}")
    if table:
        row_count = len(table.display_frame)
        if state.filter_text:
            details.append(f"{row_count:,} rows with '{sanitize_line(state.filter_text)}'")
        elif row_count > LONG_TABLE_ROW_COUNT and table.name != "columns":
            details.append(f"{row_count:,} rows")
    if state.hidden_series:
        details.append(f"{len(state.hidden_series)} hidden")
    suffix = "".join(f" · {detail}" for detail in details)
    return Text.assemble((sanitize_line(view_model.title), "bold"), (suffix, "dim"))
