"""The Results pane, which shows a data source's views as tabs and one page of the selected view."""

import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

from rich.text import Text
from textual.app import ComposeResult
from textual.containers import Vertical
from textual.message import Message
from textual.widgets import Static

from workbench.core.display import Page, ViewLink
from workbench.core.issues import RunWarning
from workbench.core.options import Option, format_value
from workbench.core.progress import Progress
from workbench.core.system.threads import get_default_job_count
from workbench.reporting.render.pages import PageLayout, RowRef
from workbench.tui.page_preparer import PagePreparer
from workbench.tui.view_model import DataSource, ViewModel, ViewState, build_error_blocks, build_view_model
from workbench.tui.widgets.page_view import CursorPosition, PageView
from workbench.tui.widgets.results_header import render_border_title, render_footer, render_header
from workbench.tui.worker import Worker

_SLOW_UPDATE_SECONDS = 0.4
_COOLDOWN_FACTOR = 6  # the delay before a live run is reloaded, as a multiple of the last update's duration
_MAX_COOLDOWN_SECONDS = 3


class RenderResult(NamedTuple):
    """A view model, and the text that the worker thread rendered for it."""

    view_model: ViewModel
    header: Text
    footer: Text
    page_layout: PageLayout


class ResultsPane(Vertical):
    """A header, a page view and a footer, which are updated asynchronously from the data source and view state."""

    class Updated(Message):
        """A message that an update has finished, or has become slow."""

    def __init__(self) -> None:
        super().__init__()
        self.border_title = "3 Results"
        self.page_view = PageView()
        self._header = Static(id="header")
        self._footer = Static(id="footer")

        self.view_state = ViewState()  # the requested state; `view_model.state` is the displayed one
        self.view_model: ViewModel | None = None
        self.welcome_text = ""  # instructions for a new user
        # A hook that adds information that the data source lacks, such as review decisions.
        self.annotate_view_model: Callable[[ViewModel], ViewModel] = lambda view_model: view_model
        self._dismissed_warning_texts: set[str] = set()
        self._back_stack: list[tuple[ViewState, CursorPosition]] = []
        self._opened_row: RowRef | None = None
        self._pending_cursor: CursorPosition | None = None  # for the next update; None keeps the cursor on its row

        self.worker = Worker("views")
        self.page_preparer = PagePreparer()
        self.loading_progress = Progress()
        self.is_busy = False
        self._source_loader: Callable[[], DataSource] = lambda: Page("", list)
        self._loaded_source: DataSource | None = None
        self._needs_update = False
        self._update_start_time = 0.0
        self._cooldown_end_time = 0.0
        self._drawn_title = Text()
        self._drawn_header = Text()
        self._drawn_footer = Text()

    def compose(self) -> ComposeResult:
        yield self._header
        yield self.page_view
        yield self._footer

    @property
    def data_source(self) -> DataSource | None:
        """The displayed data source."""
        return self.view_model.source if self.view_model else None

    @property
    def can_reload(self) -> bool:
        """Whether the cooldown has passed. It limits the CPU time that a live run's redraws take from keys and fits."""
        return not self.is_busy and time.monotonic() > self._cooldown_end_time

    @property
    def is_update_slow(self) -> bool:
        return self.is_busy and time.monotonic() - self._update_start_time > _SLOW_UPDATE_SECONDS

    @property
    def options_by_key(self) -> dict[str, Option]:
        """The view's options that have a keyboard shortcut, by that key."""
        return {option.key: option for option in self._get_view_options() if option.key}

    @property
    def steppable_option(self) -> Option | None:
        """The view's option that `+` and `-` change."""
        return next((option for option in self._get_view_options() if option.step), None)

    @property
    def current_row(self) -> RowRef | None:
        """The row whose detail page is open, or else the row under the cursor."""
        return self._opened_row if self.view_state.detail_page else self.page_view.current_row

    # Data source

    def load_source(self, source_loader: Callable[[Progress], DataSource], view_state: ViewState) -> None:
        """Cancel any loading, call `source_loader` on the worker thread, and show its result in `view_state`."""
        self.loading_progress.cancel_event.set()
        self.loading_progress = Progress(get_default_job_count())
        self._source_loader = partial(source_loader, self.loading_progress)
        self._loaded_source = None
        self._navigate_to(view_state)
        if not self.view_model:
            self._footer.update(Text(self.welcome_text))

    def reload_source(self) -> None:
        """Load the data source again, to show a live run's new fits."""
        self._loaded_source = None
        self._source_loader = partial(self._source_loader)  # a new identity, so that pending results are discarded
        self._request_update()

    # View options, filters and warnings

    def update_view_state(self, **changes: Any) -> None:
        """Apply `changes` to the fields of the view state, and reset the cursor."""
        self._set_view_state(replace(self.view_state, **changes), CursorPosition())

    def get_option_text(self, option: Option) -> str:
        """Return the current value of the view's `option` as text."""
        if option.name in self.view_state.options:
            return self.view_state.options[option.name] or format_value(option.default)
        return format_value(getattr(self.view_model and self.view_model.view, option.name))

    def set_option(self, option: Option, text: str) -> None:
        """Set the view's `option` to `text`, and clear the options that it resets."""
        options = {**self.view_state.options, **dict.fromkeys(option.resets, ""), option.name: text}
        self._set_view_state(replace(self.view_state, options=options), None)

    def step_option(self, step_count: int) -> None:
        """Change the steppable option by `step_count` steps, within its bounds."""
        option = self.steppable_option
        if not (option and self.view_model and self.view_model.view):
            return
        origin = self.get_option_text(option) or self.view_model.view.get_step_origin(self.view_model.source)
        value = float(origin) + step_count * option.step
        if option.at_least is not None:
            value = max(value, option.at_least)
        if option.at_most is not None:
            value = min(value, option.at_most)
        self.set_option(option, format_value(round(value, 9)))

    def move_chart_cursor(self, step: int) -> None:
        """Move the chart's cursor by `step` points. It starts at the first point, or at the last if `step` is -1."""
        if not (self.view_model and self.view_model.chart):
            return
        position = self.view_state.chart_cursor
        new_position = min(step, 0) if position is None else position + step
        self._set_view_state(replace(self.view_state, chart_cursor=new_position), None)

    def dismiss_warning(self) -> None:
        """Hide the displayed warning, or else the welcome text."""
        warning = _find_visible_warning(self.view_model, self._dismissed_warning_texts) if self.view_model else None
        if warning:
            self._dismissed_warning_texts.add(warning.text)
        else:
            self.welcome_text = ""
        self._request_update()

    # Navigation

    def show_view(self, view_name: str) -> None:
        self._navigate_to(self.view_state.with_view(view_name))

    def select_fit(self, fit_number: int) -> None:
        """Show the view's page for fit `fit_number`, or the report card if the view has no separate page for it."""
        pages = self.view_model.pages if self.view_model else ()
        has_fit_page = len(pages) > 1 and any(fit_number in page.fit_numbers for page in pages)
        view_name = self.view_state.view_name if has_fit_page else "report"
        self._navigate_to(ViewState(view_name, self.view_state.options, fit_number))

    def step_view(self, step: int) -> None:
        """Move by `step` tabs, wrapping around."""
        if not (self.view_model and self.view_model.view):
            return
        tab_names = self.view_model.tab_names
        requested_name = self.view_state.view_name
        current_name = requested_name if requested_name in tab_names else self.view_model.view.name
        self.show_view(tab_names[(tab_names.index(current_name) + step) % len(tab_names)])

    def step_section(self, step: int) -> None:
        """Move by `step` groups of tabs, wrapping around, and show the group's first tab."""
        if not (self.view_model and self.view_model.view):
            return
        views = self.view_model.views
        first_tab_by_section: dict[str, str] = {}
        for name in self.view_model.tab_names:
            first_tab_by_section.setdefault(views[name].section, name)
        sections = list(first_tab_by_section)
        current_section = views.get(self.view_state.view_name, self.view_model.view).section
        new_section = sections[(sections.index(current_section) + step) % len(sections)]
        self.show_view(first_tab_by_section[new_section])

    def step_page(self, step: int) -> None:
        """Move by `step` pages of the view, wrapping around, and select the new page's first fit."""
        if not self.view_model or len(self.view_model.pages) <= 1:
            return
        pages = self.view_model.pages
        state = self.view_state
        current_index = self.view_model.page_index if state.page_index is None else state.page_index
        page_index = (current_index + step) % len(pages)
        fit_number = next(iter(pages[page_index].fit_numbers), state.fit_number)
        self._navigate_to(
            replace(state, page_index=page_index, fit_number=fit_number, detail_page=None, is_detail_unrelated=False)
        )

    def step_row(self, step: int) -> None:
        """Move by `step` rows within the current table. If a row's detail page is open, open the new row's instead."""
        if row := self.current_row:
            new_index = min(max(row.row_index + step, 0), len(row.table_lines.frame) - 1)
            offset = new_index - row.row_index
            if offset and self.view_state.detail_page:
                self._open_sibling_row(row, offset)
            elif offset:
                self.page_view.action_move_cursor(offset)
        self._request_update()

    def open_detail(self, target: Page | ViewLink, is_unrelated: bool = True) -> None:
        """Show `target` over the view until `go_back` is called. `is_unrelated` is false for a table row's page."""
        self._opened_row = self.current_row
        self._back_stack.append((self.view_state, self.page_view.cursor_position))
        if isinstance(target, Page):
            state = replace(self.view_state.without_filters(), detail_page=target, is_detail_unrelated=is_unrelated)
        else:
            state = self.view_state.with_view(target.view)
        self._set_view_state(state, CursorPosition())

    def go_back(self) -> bool:
        """Clear the filter, or else reset the chart, or else close the detail page. Return False if none applies."""
        state = self.view_state
        if state.filter_text:
            self.update_view_state(filter_text="")
        elif state.chart_cursor is not None or state.hidden_series or any(state.axis_limits):
            self.update_view_state(chart_cursor=None, hidden_series=frozenset(), axis_limits=(None, None))
        elif self._back_stack:
            self._set_view_state(*self._back_stack.pop())
        else:
            return False
        return True

    def on_page_view_detail_requested(self, event: PageView.DetailRequested) -> None:
        self.open_detail(event.target, self.view_state.is_detail_unrelated)

    def on_page_view_horizontal_move(self, event: PageView.HorizontalMove) -> None:
        self.move_chart_cursor(event.step)

    def on_page_view_layout_invalidated(self) -> None:
        self._request_update()

    def _get_view_options(self) -> list[Option]:
        """Return the displayed view's options, or none while a detail page covers it."""
        if not (self.view_model and self.view_model.view) or self.view_state.detail_page:
            return []
        return list(self.view_model.view.get_options().values())

    def _open_sibling_row(self, row: RowRef, offset: int) -> None:
        """Replace the detail page of `row` with that of the row `offset` rows below it."""
        open_cell = row.table_lines.table.open_cell
        row_index = row.row_index + offset
        page = open_cell(row_index, "") if open_cell else None
        if not isinstance(page, Page):
            return
        parent_state, cursor = self._back_stack.pop()
        cursor = replace(cursor, line_index=cursor.line_index + offset, scroll_y=max(cursor.scroll_y + offset, 0))
        self._back_stack.append((parent_state, cursor))
        self._opened_row = replace(row, row_index=row_index)
        self.update_view_state(detail_page=page)

    def _navigate_to(self, view_state: ViewState) -> None:
        """Show `view_state`, and clear the back stack."""
        self._back_stack.clear()
        self._set_view_state(view_state, CursorPosition())

    def _set_view_state(self, view_state: ViewState, cursor: CursorPosition | None) -> None:
        """Request an update to `view_state`. If `cursor` is None, keep the cursor and the scroll position."""
        self.view_state = view_state
        if cursor:
            self.page_view.skipped_column_count = 0
            self._pending_cursor = cursor
        self._request_update()

    # Rendering

    def _request_update(self) -> None:
        self._needs_update = True
        if not self.is_busy:
            self.is_busy = True
            self._update_start_time = time.monotonic()
            self.run_worker(self._process_updates())
            self.set_timer(_SLOW_UPDATE_SECONDS + 0.05, self._report_slow_update)

    def _report_slow_update(self) -> None:
        if self.is_update_slow:
            self.post_message(self.Updated())

    async def _process_updates(self) -> None:
        """Render until the display is current. Requests that arrive during a render are coalesced into one."""
        while self._needs_update:
            self._needs_update = False
            source_loader = self._source_loader
            cursor = self._pending_cursor
            self._pending_cursor = None
            result = await self.worker.submit(self._build_render_job())
            if source_loader is self._source_loader:
                self._loaded_source = self._loaded_source or result.view_model.source
                self._draw_result(result, cursor)
                self.run_worker(self._prepare_page(result.view_model.page))
        self.is_busy = False
        now = time.monotonic()
        self._cooldown_end_time = now + min(_COOLDOWN_FACTOR * (now - self._update_start_time), _MAX_COOLDOWN_SECONDS)
        self.post_message(self.Updated())

    async def _prepare_page(self, page: Page) -> None:
        """Run the slow job of a deferred `page` in the background, and then update the display."""
        if await self.page_preparer.prepare(page):
            self._request_update()

    def _build_render_job(self) -> Callable[[], RenderResult]:
        """Return a job for the worker thread that renders a snapshot of the pane's current state."""
        loaded_source = self._loaded_source
        source_loader = self._source_loader
        view_state = self.view_state
        previous_view_model = self.view_model
        width = self.page_view.available_size.width
        height = self.size.height
        skipped_column_count = self.page_view.skipped_column_count
        console = self.app.console
        dismissed_texts = set(self._dismissed_warning_texts)
        welcome_text = self.welcome_text

        def wrap_lines(texts: list[Text]) -> list[Text]:
            return [line for text in texts for line in text.wrap(console, width)]

        def render_view_model(view_model: ViewModel) -> RenderResult:
            warning = _find_visible_warning(view_model, dismissed_texts)
            header_lines = wrap_lines(render_header(view_model, width))
            footer_lines = wrap_lines(render_footer(view_model, warning, welcome_text))
            page_height = height - len(header_lines) - len(footer_lines)
            page_layout = PageLayout(
                view_model.blocks, width, page_height, skipped_column_count, view_model.state.chart_cursor
            )
            return RenderResult(view_model, Text("\n").join(header_lines), Text("\n").join(footer_lines), page_layout)

        def load_and_render() -> RenderResult:
            try:
                view_model = build_view_model(loaded_source or source_loader(), view_state, previous_view_model)
                return render_view_model(self.annotate_view_model(view_model))
            except Exception as error:
                error_blocks = build_error_blocks(error)
                return render_view_model(build_view_model(Page("", lambda: error_blocks), ViewState(), None))

        return load_and_render

    def _draw_result(self, result: RenderResult, cursor: CursorPosition | None) -> None:
        """Display `result`, updating only the widgets whose text has changed."""
        self.view_model = result.view_model
        self.page_view.show_layout(result.page_layout, cursor)
        title = render_border_title(result.view_model)
        if title != self._drawn_title:
            self.border_title = title
            self._drawn_title = title
        _update_static(self._header, result.header, self._drawn_header)
        _update_static(self._footer, result.footer, self._drawn_footer)
        self._drawn_header = result.header
        self._drawn_footer = result.footer


def _update_static(widget: Static, text: Text, previous_text: Text) -> None:
    """Set the text of `widget`, hiding it if `text` is empty. Recompute the layout only if the line count changes."""
    widget.display = bool(text)
    if text != previous_text:
        needs_layout = not previous_text or text.plain.count("\n") != previous_text.plain.count("\n")
        widget.update(text, layout=needs_layout)


def _find_visible_warning(view_model: ViewModel, dismissed_texts: set[str]) -> RunWarning | None:
    """Return the first warning of the page whose text is not in `dismissed_texts`."""
    return next((warning for warning in view_model.page_warnings if warning.text not in dismissed_texts), None)
