"""A scrollable widget that renders a page line by line, so that only the visible lines are formatted."""

from dataclasses import dataclass, replace
from typing import ClassVar

from rich.style import Style
from rich.text import Text
from textual.binding import Binding, BindingType
from textual.geometry import Region, Size
from textual.message import Message
from textual.scroll_view import ScrollView
from textual.strip import Strip

from workbench.core.display import OptionPrompt, Page, ViewLink
from workbench.reporting.render.pages import PageLayout, RowRef

_MAX_STEP = 10**9  # a step that moves the cursor to either end of any page
_MIN_LAYOUT_WIDTH = 24


@dataclass(frozen=True)
class CursorPosition:
    """The line and table column of the cursor, and the first visible line."""

    line_index: int = 0
    column_index: int = 1
    scroll_y: int = 0


class PageView(ScrollView, can_focus=True):
    """A view of a `PageLayout`, with a cursor over the table rows that can be opened."""

    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("j,down", "move_cursor(1)"),
        Binding("k,up", "move_cursor(-1)"),
        Binding("pagedown,space", "scroll_page(1)"),
        Binding("pageup", "scroll_page(-1)"),
        Binding("g,home", f"move_cursor({-_MAX_STEP})"),
        Binding("G,end", f"move_cursor({_MAX_STEP})"),
        Binding("l,right", "move_horizontal(1)"),
        Binding("h,left", "move_horizontal(-1)"),
        Binding("enter", "open_cell"),
    ]

    @dataclass
    class DetailRequested(Message):
        """A request to show the page or view that the selected cell links to."""

        target: Page | ViewLink

    @dataclass
    class PromptRequested(Message):
        """A request to show the option prompt that the selected cell links to."""

        option_prompt: OptionPrompt

    @dataclass
    class HorizontalMove(Message):
        """A left or right key press that no table consumed."""

        step: int

    class LayoutInvalidated(Message):
        """A message that the widget's size or the number of skipped columns changed."""

    def __init__(self) -> None:
        super().__init__(id="page")
        self.page_layout = PageLayout([], 0, 0)
        self.skipped_column_count = 0
        self._cursor_line = 0
        self._cursor_column = 1
        self._cached_style = Style()
        self._line_signatures: dict[int, object] = {}  # of the text last drawn, by screen row

    @property
    def available_size(self) -> Size:
        return Size(max(self.size.width - 1, _MIN_LAYOUT_WIDTH), self.size.height)

    @property
    def cursor_position(self) -> CursorPosition:
        return CursorPosition(self._cursor_line, self._cursor_column, self.scroll_offset.y)

    @property
    def current_row(self) -> RowRef | None:
        """The table row under the cursor, if it can be opened."""
        line = self._get_layout_line(self._cursor_line)
        return line if isinstance(line, RowRef) and line.table_lines.table.open_cell else None

    @property
    def has_hidden_columns(self) -> bool:
        return any(table_lines.hidden_column_count for _, table_lines in self.page_layout.tables)

    def show_layout(self, page_layout: PageLayout, cursor: CursorPosition | None) -> None:
        """Display `page_layout`. If `cursor` is None, keep the cursor on its table row, even if the table has moved."""
        if not cursor:
            table_offset = 0
            for (old_start, _), (new_start, _) in zip(self.page_layout.tables, page_layout.tables, strict=False):
                if old_start <= self._cursor_line:
                    table_offset = new_start - old_start
            cursor = replace(self.cursor_position, line_index=self._cursor_line + table_offset)
        self.page_layout = page_layout
        self.virtual_size = Size(self.available_size.width, len(page_layout))
        self._cursor_column = cursor.column_index
        self._cursor_line = self._find_nearest_row(cursor.line_index, 1)
        self.scroll_to(y=cursor.scroll_y, animate=False, immediate=True)
        # Redraw only the lines that differ, since a live run or a stepped option changes few of them.
        for y in range(self.size.height):
            if self._line_signatures.get(y) != _get_text_signature(self._build_line_text(y)):
                self.refresh_line(self.scroll_offset.y + y)

    def render_lines(self, crop: Region) -> list[Strip]:
        self._cached_style = self.rich_style  # too slow to compute for every line
        return super().render_lines(crop)

    def render_line(self, y: int) -> Strip:
        text = self._build_line_text(y)
        self._line_signatures[y] = _get_text_signature(text)
        strip = Strip(text.render(self.app.console, end="")).apply_style(self._cached_style)
        return strip.crop_extend(0, self.size.width, self._cached_style)

    def action_move_cursor(self, step: int) -> None:
        """Move the cursor by `step` lines, or scroll by `step` lines if there is no further row to move to."""
        scroll_y = self.scroll_offset.y
        previous_line = self._cursor_line
        self._cursor_line = self._find_nearest_row(previous_line + step, step)
        has_moved = self._cursor_line != previous_line
        if not has_moved or abs(step) == _MAX_STEP:
            scroll_y += step
        if has_moved and self.current_row:  # keep the row visible, and below the sticky header
            scroll_y = min(max(scroll_y, self._cursor_line - self.size.height + 1), self._cursor_line - 1)
        self.scroll_to(y=max(scroll_y, 0), animate=False, immediate=True)
        self.refresh_line(previous_line)
        self.refresh_line(self._cursor_line)

    def action_scroll_page(self, step: int) -> None:
        self.action_move_cursor(step * max(self.size.height - 2, 1))

    def action_move_horizontal(self, step: int) -> None:
        """Move the cell cursor or scroll the tables by `step` columns. If neither applies, post `HorizontalMove`."""
        tables = [table_lines for _, table_lines in self.page_layout.tables]
        is_scrolled = any(table_lines.skipped_column_count for table_lines in tables)
        row = self.current_row
        if row and row.table_lines.table.has_cell_links:
            self._cursor_column = min(max(self._cursor_column + step, 1), row.table_lines.frame.width - 1)
            self.refresh_line(self._cursor_line)
            should_scroll = self._cursor_column not in row.table_lines.column_indices
        else:
            should_scroll = self.has_hidden_columns if step > 0 else is_scrolled
            if not (self.has_hidden_columns or is_scrolled):
                self.post_message(self.HorizontalMove(step))
        if should_scroll:
            max_skipped_count = max(table_lines.frame.width for table_lines in tables) - 2
            self.skipped_column_count = min(max(self.skipped_column_count + step, 0), max_skipped_count)
            self.post_message(self.LayoutInvalidated())

    def action_open_cell(self) -> None:
        row = self.current_row
        if not row or not row.table_lines.table.open_cell:
            return
        columns = row.table_lines.frame.columns
        column = columns[min(self._cursor_column, len(columns) - 1)]
        target = row.table_lines.table.open_cell(row.row_index, column)
        if isinstance(target, OptionPrompt):
            self.post_message(self.PromptRequested(target))
        elif target:
            self.post_message(self.DetailRequested(target))

    def on_resize(self) -> None:
        if self.available_size != self.page_layout.size:
            self.post_message(self.LayoutInvalidated())

    def _get_layout_line(self, line_index: int) -> Text | RowRef:
        """Return line `line_index` of the page, or an empty line past its end."""
        return self.page_layout.get_line(line_index) if line_index < len(self.page_layout) else Text()

    def _build_line_text(self, y: int) -> Text:
        """Return the text of screen row `y`."""
        line_index = self.scroll_offset.y + y
        line = self._get_layout_line(line_index)
        if isinstance(line, RowRef):
            is_highlighted = line_index == self._cursor_line and self.has_focus
            line = self._build_row_text(line, y, is_highlighted)
        return self.page_layout.append_inset(line_index, line)

    def _build_row_text(self, row: RowRef, y: int, is_highlighted: bool) -> Text:
        """Return the text of `row`, or the table's sticky header if `y` is the top screen row."""
        table_lines = row.table_lines
        table = table_lines.table
        if y == 0 and table_lines.has_header and row.row_index + 1 < len(table_lines.frame):
            return table_lines.render_header()
        highlighted_column = self._cursor_column if is_highlighted and table.has_cell_links else None
        text = table_lines.render_row(row.row_index, highlighted_column)
        if is_highlighted and table.open_cell and not table.has_cell_links:
            text.stylize("reverse")
        return text

    def _find_nearest_row(self, line_index: int, direction: int) -> int:
        """Return the line of the first openable row from `line_index` in `direction`, or else the last before it."""
        candidates = []
        for first_line, table_lines in self.page_layout.tables:
            if table_lines.table.open_cell:
                last_line = first_line + len(table_lines.frame) - 1
                candidates.append(min(max(line_index, first_line), last_line))
        if not candidates:
            return 0
        candidates.sort(reverse=direction < 0)
        return next((line for line in candidates if (line - line_index) * direction >= 0), candidates[-1])


def _get_text_signature(text: Text) -> object:
    """Return a value that is equal for texts that render identically. `Text.__eq__` ignores the base style."""
    return text.plain, text.style, text.spans
