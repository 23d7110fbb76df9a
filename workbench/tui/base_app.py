"""The base class of the app, which owns the panes, the prompt and the worker threads that commands use."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, Literal, NamedTuple

from rich.text import Text
from textual import events
from textual.app import App, ComposeResult
from textual.containers import Horizontal, Vertical
from textual.filter import LineFilter
from textual.screen import Screen
from textual.widgets import Static

from workbench import api
from workbench.core.errors import InputError
from workbench.core.progress import Progress
from workbench.core.system.preferences import Preferences
from workbench.core.system.threads import get_default_job_count
from workbench.experiments.storage.run_directory import RunDirectory
from workbench.reporting.render.glyphs import get_translation_table
from workbench.reporting.render.text import sanitize_line
from workbench.tui.appearance import ERROR_STYLE, TEXTUAL_THEME_NAMES, GlyphFilter
from workbench.tui.key_queue import dispatch_keys
from workbench.tui.redraw_throttle import RedrawThrottle
from workbench.tui.session_state import StartLocation, load_session, save_session
from workbench.tui.view_model import DatasetMetadata, ViewState, format_error
from workbench.tui.widgets.browser import MORE_ITEM_KEY, Browser
from workbench.tui.widgets.form import Form
from workbench.tui.widgets.prompt import Prompt
from workbench.tui.widgets.results import ResultsPane
from workbench.tui.worker import Worker
from workbench.tui.workspace import Workspace

# What happens to active runs on exit: they are cancelled, resumed in a new process, or finished in this process.
ExitMode = Literal["cancel", "detach", "finish"]

type Command = Callable[[BaseApp], Awaitable[None] | None]

_MIN_WIDTH = 60
_MIN_HEIGHT = 16
_POLL_INTERVAL_SECONDS = 0.15
_PANE_IDS = ("browser", "form", "page")
_WELCOME_TEXT = """r runs the model; A finds the best one.
o opens your file; Q answers a handout.
? lists the keys; : searches everything."""


class Action(NamedTuple):
    """A key, its description and the command that it runs."""

    key: str
    help: str
    command: Command
    synonyms: tuple[str, ...] = ()  # additional search terms for the palette


class MainScreen(Screen[None], inherit_bindings=False):
    """The screen with the three panes. It has no Tab binding, since Textual's would skip a hidden pane."""

    HORIZONTAL_BREAKPOINTS = [(0, "-narrow"), (110, "-wide")]  # noqa: RUF012


class BaseApp(App[ExitMode]):
    """The app's widgets and state, and the methods through which commands change them."""

    CSS_PATH = "app.tcss"
    ENABLE_COMMAND_PALETTE = False

    def __init__(self, source: str | None = None, preferences: Preferences | None = None) -> None:
        """Open the dataset, file or recipe `source`, or restore the previous session if it is None."""
        super().__init__()
        self.animation_level = "none"
        self.workspace = Workspace()
        if source:
            self._start_location = StartLocation(*self.workspace.add_source(source))
        else:
            self._start_location = load_session(self.workspace)
        self._initial_view_name = self._start_location.view_name

        self.browser = Browser()
        self.form = Form()
        self.results: ResultsPane = ResultsPane()
        self.results.welcome_text = "" if api.history() else _WELCOME_TEXT
        self.prompt = Prompt()
        self._hint_line = Static(id="hint")
        self._key_line = Static(id="keys")

        self.experiment_worker = Worker("experiments", niceness=10)
        self.background_worker = Worker("background")
        self.key_queue: asyncio.Queue[events.Event] = asyncio.Queue()
        self.export_directory = "results"
        self._background_progress: Progress | None = None
        self._status_message = Text()
        self._dataset_metadata = DatasetMetadata()
        self._redraw_throttle = RedrawThrottle()
        self.apply_preferences(preferences or Preferences.load())

    def get_default_screen(self) -> Screen[None]:
        return MainScreen()

    def compose(self) -> ComposeResult:
        with Horizontal(id="panes"):
            with Vertical(id="left"):
                yield self.browser
                yield self.form
            yield self.results
        yield self._hint_line
        yield self.prompt
        yield self._key_line
        size_warning = f"This terminal is too small: the minimum is {_MIN_WIDTH} by {_MIN_HEIGHT}. q quits."
        yield Static(size_warning, id="size-warning")

    def on_mount(self) -> None:
        self._poll_timer = self.set_interval(_POLL_INTERVAL_SECONDS, self._poll_jobs, pause=True)
        self.open_list(self._start_location.list_name, self._start_location.item_key)
        self.run_worker(dispatch_keys(self, self.key_queue, super().on_event))

    async def on_event(self, event: events.Event) -> None:
        if isinstance(event, events.Key | events.Paste) and not event.is_forwarded:
            self._redraw_throttle.record_key_press()
            self.key_queue.put_nowait(event)
        else:
            await super().on_event(event)

    def apply_preferences(self, preferences: Preferences) -> None:
        """Use the theme and the character set of `preferences`."""
        self.preferences = preferences
        self._glyph_filter = GlyphFilter(get_translation_table(preferences.drawing))
        # The default accent of the light theme has too little contrast to indicate the focus.
        light_theme = replace(
            self.available_themes["textual-light"], accent="#AF5F00", background="#FFFFFF", surface="#EEEEEE"
        )
        self.register_theme(light_theme)
        self.theme = TEXTUAL_THEME_NAMES[preferences.theme]
        if self.is_running:
            self.refresh_css(animate=False)

    def get_line_filters(self) -> Sequence[LineFilter]:
        line_filters = list(super().get_line_filters())
        if self._glyph_filter.enabled:
            line_filters.append(self._glyph_filter)
        return line_filters

    def save_session(self) -> None:
        save_session(self.workspace, self.results.view_state.view_name)

    async def action_quit(self) -> None:
        self.exit("cancel")

    def stop_workers(self, exit_mode: ExitMode = "cancel") -> None:
        """Cancel all jobs and stop the worker threads. If `exit_mode` is `finish`, active runs complete first."""
        jobs = [self._background_progress, self.results.loading_progress]
        if exit_mode != "finish":
            jobs += [execution.progress for execution in self.workspace.run_list.active_executions]
        for progress in jobs:
            if progress:
                progress.cancel_event.set()
        self.experiment_worker.close(timeout=None)
        self.background_worker.close(timeout=2)
        self.results.page_preparer.close()
        self.results.worker.close(timeout=0.2)

    # Services for commands

    def run_command(self, command: Command) -> None:
        """Run `command` in a Textual worker, and show any exception on the status line."""

        async def run_and_report_errors() -> None:
            try:
                if awaitable := command(self):
                    await awaitable
            except Exception as error:
                self.show_error(error)

        self.run_worker(run_and_report_errors())

    async def prompt_for_text(self, label: str, initial_text: str = "", hint: str = "", **options: Any) -> str | None:
        """Return the text that the user enters, or None if cancelled. `options` are passed to `Prompt.read_text`."""
        self.show_message(hint, "dim")
        text = await self.prompt.read_text(label, initial_text, **options)
        self.show_message("")
        return text

    async def run_in_background[T](self, stage: str, job: Callable[[Progress], T]) -> T:
        """Return the result of `job`, run on its own thread so that it does not queue behind experiments."""
        progress = Progress(get_default_job_count(), stage=stage)
        self._background_progress = progress
        self._poll_timer.resume()
        try:
            return await self.background_worker.submit(partial(job, progress))
        finally:
            if self._background_progress is progress:
                self._background_progress = None

    def get_displayed_run(self) -> api.Run:
        """Return the run in the Results pane. Raise InputError if it shows no run."""
        run = self.results.data_source
        if not isinstance(run, api.Run):
            raise InputError("this command needs a run: press r, or select one in the Runs list")
        return run

    def get_external_run(self) -> api.Run | None:
        """Return the displayed run if another process is executing it."""
        run = self.results.data_source
        is_stored_run = isinstance(self.workspace.current_run, RunDirectory)
        if is_stored_run and isinstance(run, api.Run) and run.status == "running":
            return run
        return None

    def get_active_jobs(self) -> list[Progress]:
        """Return the progress of the active runs, the background job and the Results pane's loading."""
        jobs = [execution.progress for execution in self.workspace.run_list.active_executions]
        if self._background_progress:
            jobs.append(self._background_progress)
        if self.results.is_busy and self.results.loading_progress.stage:
            jobs.append(self.results.loading_progress)
        return jobs

    def show_message(self, message: str, style: str = "") -> None:
        """Show `message` on the status line until the next key press."""
        self._status_message = Text(sanitize_line(message), style)
        self._update_status_lines()

    def show_error(self, error: Exception) -> None:
        self.show_message(format_error(error), ERROR_STYLE)

    # Selection and editing

    def open_list(self, list_name: str, item_key: str | None = None) -> None:
        """Clear the filter, select `item_key` in the list `list_name`, and focus the Data pane."""
        self.browser.filter_text = ""
        self.switch_list(list_name, item_key)
        self.focus_pane("browser")

    def switch_list(self, list_name: str, item_key: str | None = None) -> None:
        """Reload the list `list_name` and select `item_key` in it, or else its previous selection."""
        filter_text = self.browser.filter_text if list_name == self.browser.list_name else ""
        self.browser.set_items(list_name, self.workspace.build_items(list_name, filter_text))
        self.browser.select_item(list_name, item_key)

    def reload_list(self) -> None:
        list_name = self.browser.list_name
        self.browser.set_items(list_name, self.workspace.build_items(list_name, self.browser.filter_text))

    def show_selection(self, view_name: str = "") -> None:
        """Show the workspace's selection in the form and the Results pane. `view_name` is the view to open."""
        self._update_form()
        if self.workspace.should_keep_view:
            view_name = self.results.view_state.view_name
        self.results.load_source(self.workspace.build_source_loader(), ViewState(view_name))
        self._poll_timer.resume()

    def apply_edit(self, key: str, text: str) -> None:
        """Set the form's field `key` to `text`, and reload the dataset's views if they depend on it."""
        self.workspace.apply_edit(key, text)
        self._update_form()
        if not self.workspace.current_run and not key.startswith("model."):
            self.show_selection()

    def on_browser_list_changed(self, event: Browser.ListChanged) -> None:
        self.switch_list(event.list_name)

    def on_browser_selection_changed(self, event: Browser.SelectionChanged) -> None:
        if event.item and event.item.key == MORE_ITEM_KEY:
            return
        self.workspace.select_item(event.item)
        self._dataset_metadata = DatasetMetadata(self._dataset_metadata.has_text)
        self.show_selection(self._initial_view_name)
        self._initial_view_name = ""

    def on_form_field_edited(self, event: Form.FieldEdited) -> None:
        self.apply_edit(event.key, event.text)

    def on_results_pane_updated(self) -> None:
        if self.results.view_model and not self.results.is_busy:
            metadata = self.results.view_model.get_dataset_metadata(self._dataset_metadata)
            if metadata != self._dataset_metadata:
                self._dataset_metadata = metadata
                self._update_form()
        item = self.browser.current_item
        if self.get_external_run():
            self._poll_timer.resume()
        elif item and item.is_running and not self.workspace.run_list.active_executions:
            self.reload_list()  # the external run has ended
        self._update_status_lines()

    def _update_form(self) -> None:
        self.form.dataset_choices = self._dataset_metadata.choices
        self.form.set_fields(self.workspace.build_fields(self._dataset_metadata), self.workspace.validation_error)
        self.form.border_subtitle = "changed: r reruns" if self.workspace.is_run_outdated else None

    # Focus

    def focus_pane(self, pane_id: str) -> None:
        main_screen = self.screen_stack[0]
        main_screen.query_one("#panes").set_class(pane_id == "page", "results-focused")
        main_screen.set_focus(main_screen.query_one(f"#{pane_id}"))

    def action_cycle_pane(self, step: int) -> None:
        focused_id = self.focused.id if self.focused else None
        index = _PANE_IDS.index(focused_id) + step if focused_id in _PANE_IDS else 0
        self.focus_pane(_PANE_IDS[index % len(_PANE_IDS)])

    def action_go_back(self) -> None:
        if self.browser.has_focus and self.browser.filter_text:
            self.open_list(self.browser.list_name)
        elif not self.results.go_back():
            self.focus_pane("form" if self.results.page_view.has_focus else "browser")

    # Status lines

    def on_descendant_focus(self) -> None:
        self._update_status_lines()

    def on_option_list_option_highlighted(self) -> None:
        self._update_status_lines()

    def on_resize(self, event: events.Resize) -> None:
        is_too_small = event.size.width < _MIN_WIDTH or event.size.height < _MIN_HEIGHT
        self.screen_stack[0].set_class(is_too_small, "too-small")
        self.call_after_refresh(self._update_status_lines)

    def _poll_jobs(self) -> None:
        """Redraw a live run and the progress line. Pause the timer when no job is active."""
        is_local_run = self.workspace.current_run in self.workspace.run_list.active_executions
        is_live = is_local_run or self.get_external_run() is not None
        if is_live and self.results.can_reload and self._redraw_throttle.try_acquire():
            self.results.reload_source()
        if not (is_live or self.get_active_jobs() or self.results.is_busy):
            self._poll_timer.pause()
        self._update_status_lines()

    def _update_status_lines(self) -> None:
        raise NotImplementedError
