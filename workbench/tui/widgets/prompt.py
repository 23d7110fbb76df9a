"""The single-line text prompt at the bottom of the screen."""

import asyncio
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal
from textual.suggester import Suggester, SuggestFromList
from textual.widgets import Input, Label

from workbench.reporting.render.text import sanitize_line, to_rich_text


class PathSuggester(Suggester):
    """A suggester that completes file system paths."""

    def __init__(self) -> None:
        super().__init__(use_cache=False, case_sensitive=True)

    async def get_suggestion(self, value: str) -> str | None:
        directory, separator, name_prefix = value.rpartition("/")
        try:
            paths = sorted(Path(directory + separator).expanduser().iterdir())
        except OSError, RuntimeError, ValueError:
            return None
        for path in paths:
            is_hidden = path.name.startswith(".") and not name_prefix
            is_printable = sanitize_line(path.name) == path.name
            if path.name.startswith(name_prefix) and is_printable and not is_hidden:
                return directory + separator + path.name + ("/" if path.is_dir() else "")
        return None


class Prompt(Horizontal):
    """A label and a text input, which are displayed only while `read_text` waits."""

    BINDINGS: ClassVar[list[BindingType]] = [Binding("escape", "cancel_input"), Binding("tab", "accept_suggestion")]

    def __init__(self) -> None:
        super().__init__()
        self._label = Label()
        self._input = Input(compact=True)
        self._input.cursor_blink = False  # blinking writes kilobytes per second to the terminal
        self._pending_result: asyncio.Future[str | None] | None = None
        self._change_callback: Callable[[str], None] | None = None

    def compose(self) -> ComposeResult:
        yield self._label
        yield self._input

    async def read_text(
        self,
        label: str,
        initial_text: str = "",
        *,
        choices: Iterable[str] = (),
        is_path: bool = False,
        on_change: Callable[[str], None] | None = None,
    ) -> str | None:
        """Return the submitted text, or None if the prompt is cancelled.

        Completions come from the file system if `is_path` is set, or else from `choices`.
        `on_change` is called with the text after each edit.
        """
        self._set_result(None)
        previous_focus = self.screen.focused
        result: asyncio.Future[str | None] = asyncio.get_running_loop().create_future()
        self._pending_result = result
        self._label.update(to_rich_text(f"{label}: ", "bold"))
        if is_path:
            self._input.suggester = PathSuggester()
        else:
            self._input.suggester = SuggestFromList([sanitize_line(choice) for choice in choices])
        with self._input.prevent(Input.Changed):
            self._input.value = sanitize_line(initial_text)
        self._change_callback = on_change
        self.display = True
        self.screen.set_focus(self._input)
        self._input.select_all()
        try:
            return await result
        finally:
            if self._pending_result is result and self.is_attached:
                self.display = False
                self.screen.set_focus(previous_focus)

    def on_input_changed(self, event: Input.Changed) -> None:
        if self._change_callback:
            self._change_callback(event.value)

    def on_input_submitted(self, event: Input.Submitted) -> None:
        self._set_result(event.value)

    def on_input_blurred(self) -> None:
        if self.app.app_focus and not self._input.has_focus:
            self._set_result(None)

    def action_cancel_input(self) -> None:
        self._set_result(None)

    def action_accept_suggestion(self) -> None:
        self._input.action_end()
        self._input.action_cursor_right()

    def _set_result(self, text: str | None) -> None:
        """Make the pending call of `read_text`, if there is one, return `text`."""
        self._change_callback = None
        if self._pending_result and not self._pending_result.done():
            self._pending_result.set_result(text)
