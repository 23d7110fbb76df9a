"""Modal dialogs: single-key choices, help and search."""

from collections.abc import Mapping, Sequence
from typing import ClassVar, NamedTuple

from rich.table import Table
from rich.text import Text
from textual import events
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Vertical, VerticalScroll
from textual.screen import ModalScreen
from textual.widgets import Input, Static

from workbench.reporting.render.text import sanitize_line, to_rich_text

_VISIBLE_MATCH_COUNT = 12  # the height of #matches in app.tcss
_MAX_NAME_WIDTH = 32


def _build_key_table(descriptions: Mapping[str, str]) -> Table:
    """Return a two-column table of keys and their `descriptions`."""
    table = Table.grid(padding=(0, 2))
    table.add_column(style="bold", no_wrap=True)
    for key, description in descriptions.items():
        table.add_row(to_rich_text(key), to_rich_text(description))
    return table


class ChoiceDialog(ModalScreen[str | None]):
    """A question that is answered with one key. The result is that key, the first key on Enter, or None on Esc."""

    def __init__(self, question: str, answers: Mapping[str, str], escape_label: str = "cancel") -> None:
        super().__init__()
        self._question = question
        self._answers = answers
        self._escape_label = escape_label

    def compose(self) -> ComposeResult:
        with VerticalScroll(classes="dialog"):
            yield Static(to_rich_text(self._question + "\n"))
            yield Static(_build_key_table({**self._answers, "Esc": self._escape_label}))

    def on_key(self, event: events.Key) -> None:
        answer_key = next(iter(self._answers), "") if event.key == "enter" else event.character
        is_answer = answer_key in self._answers
        if is_answer or event.key in ("escape", "enter"):
            event.stop()
            if self.is_active:
                self.dismiss(answer_key if is_answer else None)


class HelpScreen(ModalScreen[None]):
    """A scrollable list of sections, each with a heading and a table of descriptions."""

    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("escape,q,question_mark,enter", "dismiss"),
        Binding("j", "scroll_lines(1)"),
        Binding("k", "scroll_lines(-1)"),
    ]

    def __init__(self, sections: Mapping[str, Mapping[str, str]]) -> None:
        super().__init__()
        self._sections = sections

    def compose(self) -> ComposeResult:
        with VerticalScroll(classes="dialog") as container:
            container.border_subtitle = "j k scroll · Esc close"
            for index, (heading, descriptions) in enumerate(self._sections.items()):
                separator = Text("\n" if index else "")
                yield Static(separator + to_rich_text(heading, "underline"))
                yield Static(_build_key_table(descriptions))

    def action_scroll_lines(self, line_count: int) -> None:
        self.query_one(VerticalScroll).scroll_relative(y=line_count, animate=False)


class SearchEntry(NamedTuple):
    """A row of a search dialog. Its `synonyms` are matched but not displayed."""

    name: str
    detail: str
    synonyms: tuple[str, ...] = ()
    is_available: bool = True  # an unavailable entry is dimmed, and ranked after equally good matches


def rank_entries(entries: Sequence[SearchEntry], query: str) -> list[int]:
    """Return the indices of the `entries` that contain every word of `query`, best match first.

    An exact name ranks first, then a match in the name or the synonyms, then a match in the detail.
    """
    query_words = query.casefold().split()

    def contains_query(*texts: str) -> bool:
        searched_text = " ".join(texts).casefold()
        return all(word in searched_text for word in query_words)

    def get_sort_key(index: int) -> tuple[bool, ...]:
        entry = entries[index]
        return (
            entry.name != query,
            not contains_query(entry.name, *entry.synonyms),
            not entry.is_available,
            not contains_query(entry.name),
        )

    matches = [
        index for index, entry in enumerate(entries) if contains_query(entry.name, entry.detail, *entry.synonyms)
    ]
    return sorted(matches, key=get_sort_key)


class SearchDialog(ModalScreen[int | str | None]):
    """An incremental search. The result is the selected entry's index, the query if nothing matches, or None on Esc.

    It filters synchronously. Textual's own palette searches in the background, so it can miss an immediate Enter.
    """

    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("escape", "dismiss"),
        Binding("down,tab,ctrl+n", "move_cursor(1)"),
        Binding("up,shift+tab,ctrl+p", "move_cursor(-1)"),
    ]

    def __init__(self, placeholder: str, entries: Sequence[SearchEntry], initial_index: int = 0) -> None:
        super().__init__()
        self._placeholder = placeholder
        self._entries = entries
        self._match_indices = rank_entries(entries, "")
        self._cursor_index = initial_index  # in `_match_indices`
        self._match_list = Static(id="matches")
        self._detail_text = Static(id="detail")

    def compose(self) -> ComposeResult:
        query_input = Input(placeholder=self._placeholder, compact=True)
        query_input.cursor_blink = False
        with Vertical(classes="dialog") as container:
            container.border_subtitle = "↓ ↑ move · Enter go · Esc close"
            yield query_input
            yield self._match_list
            yield self._detail_text
        self._draw_matches()

    def update_entries(self, entries: Sequence[SearchEntry]) -> None:
        """Replace the entries with `entries`, which must have the same names in the same order."""
        self._entries = entries
        self._draw_matches()

    def on_input_changed(self, event: Input.Changed) -> None:
        self._match_indices = rank_entries(self._entries, event.value)
        self._cursor_index = 0
        self._draw_matches()

    def on_input_submitted(self, event: Input.Submitted) -> None:
        if self.is_active:
            self.dismiss(self._match_indices[self._cursor_index] if self._match_indices else event.value)

    def action_move_cursor(self, step: int) -> None:
        self._cursor_index = (self._cursor_index + step) % max(len(self._match_indices), 1)
        self._draw_matches()

    def _draw_matches(self) -> None:
        """Draw the matches around the cursor, and the full text of the highlighted one."""
        first_row = max(self._cursor_index - _VISIBLE_MATCH_COUNT + 1, 0)
        visible_indices = self._match_indices[first_row : first_row + _VISIBLE_MATCH_COUNT]
        name_width = min(max((len(entry.name) for entry in self._entries), default=0), _MAX_NAME_WIDTH)
        lines = []
        detail = ""
        for row, entry_index in enumerate(visible_indices, first_row):
            entry = self._entries[entry_index]
            name_style = "" if entry.is_available else "dim"
            if row == self._cursor_index:
                name_style = "reverse"
                detail = f"{entry.name}: {entry.detail}"
            name = sanitize_line(entry.name).ljust(name_width)
            lines.append(Text.assemble((name, name_style), "  ", (sanitize_line(entry.detail), "dim")))
        self._match_list.update(Text("\n").join(lines) or Text("no match", "dim"), layout=False)
        self._detail_text.update(to_rich_text(detail), layout=False)
