"""The Data pane, which lists datasets, recipes, runs and calculators."""

from dataclasses import dataclass
from itertools import groupby
from typing import ClassVar

from rich.cells import set_cell_size
from rich.text import Text
from textual.binding import Binding, BindingType
from textual.message import Message
from textual.widgets.option_list import Option

from workbench.reporting.render.text import sanitize_line
from workbench.tui.widgets.vi_option_list import ViOptionList

LIST_NAMES = ("Data", "Recipes", "Runs", "Calc")
MORE_ITEM_KEY = "more…"  # the key of a parent item that is not itself a dataset


@dataclass(frozen=True)
class BrowserItem:
    """One row of a list in the Data pane."""

    list_name: str
    key: str
    name: str
    detail: str = ""  # displayed after the name
    is_dimmed: bool = False
    description: str = ""  # displayed on the hint line
    is_running: bool = False
    parent_key: str | None = None  # the item under which it is collapsed
    heading: str = ""  # of its section of the list

    def matches_filter(self, filter_text: str) -> bool:
        """Return whether the name, detail and description contain every word of `filter_text`."""
        searched_text = f"{self.name} {self.detail} {self.description}".casefold()
        return all(word in searched_text for word in filter_text.casefold().split())


class Browser(ViOptionList):
    """A list widget that shows one of several named lists, each with its own selection and collapsible items."""

    BINDINGS: ClassVar[list[BindingType]] = [Binding("space", "toggle_children")]

    @dataclass
    class SelectionChanged(Message):
        """A message that `item` was selected. It is None if the list is empty."""

        item: BrowserItem | None

    @dataclass
    class ListChanged(Message):
        """A request to switch to the list `list_name`."""

        list_name: str

    def __init__(self) -> None:
        super().__init__(id="browser")
        self.list_name = LIST_NAMES[0]
        self.filter_text = ""
        self._items_by_list: dict[str, list[BrowserItem]] = {name: [] for name in LIST_NAMES}
        self._selected_key_by_list: dict[str, str] = {}
        self._expanded_keys: set[str | None] = {None}  # None is the parent key of top-level items
        self._rows: list[BrowserItem | None] = []  # None for a heading

    @property
    def current_item(self) -> BrowserItem | None:
        """The selected item of the current list, which defaults to its first item."""
        items = self._items_by_list[self.list_name]
        selected_key = self._selected_key_by_list.get(self.list_name)
        first_item = items[0] if items else None
        return next((item for item in items if item.key == selected_key), first_item)

    @property
    def is_on_parent_item(self) -> bool:
        """Whether the selected item has children."""
        current_item = self.current_item
        if not current_item:
            return False
        return any(item.parent_key == current_item.key for item in self._items_by_list[self.list_name])

    def set_items(self, list_name: str, items: list[BrowserItem]) -> None:
        if items != self._items_by_list[list_name]:
            self._items_by_list[list_name] = items
            if list_name == self.list_name:
                self._rebuild_rows()

    def set_selected_key(self, list_name: str, item_key: str) -> None:
        """Select `item_key` in the list `list_name` from the next time that the list is drawn."""
        self._selected_key_by_list[list_name] = item_key

    def select_item(self, list_name: str, item_key: str | None = None) -> None:
        """Call `show_list`, and post `SelectionChanged`."""
        self.show_list(list_name, item_key)
        self.post_message(self.SelectionChanged(self.current_item))

    def show_list(self, list_name: str, item_key: str | None) -> None:
        """Display the list `list_name` with the cursor on `item_key`, or on its previous selection if that is None."""
        if list_name != self.list_name or item_key is not None:
            self.filter_text = ""
        self.list_name = list_name
        if item_key is not None:
            self.set_selected_key(list_name, item_key)
        self._rebuild_rows()

    def action_move_horizontal(self, step: int) -> None:
        index = (LIST_NAMES.index(self.list_name) + step) % len(LIST_NAMES)
        self.post_message(self.ListChanged(LIST_NAMES[index]))

    def action_toggle_children(self) -> None:
        """Expand or collapse the selected item. On a child item, collapse and select its parent."""
        item = self.current_item
        if not item or not (self.is_on_parent_item or item.parent_key):
            return
        parent_key = item.parent_key or item.key
        self.set_selected_key(self.list_name, parent_key)
        self._expanded_keys ^= {parent_key}
        self._rebuild_rows()
        if item.parent_key:
            self.post_message(self.SelectionChanged(self.current_item))

    def on_option_list_option_highlighted(self, event: ViOptionList.OptionHighlighted) -> None:
        if not self._rows or self.highlighted is None:
            return
        item = self._rows[self.highlighted]
        if item and item != self.current_item:
            self.set_selected_key(self.list_name, item.key)
            self.post_message(self.SelectionChanged(self.current_item))

    def _rebuild_rows(self) -> None:
        """Rebuild the border titles and the rows from the current list."""
        tabs = [Text(name, "bold underline" if name == self.list_name else "dim") for name in LIST_NAMES]
        self.border_title = Text("1 ") + Text(" ").join(tabs)
        self.border_subtitle = Text(sanitize_line(f"/{self.filter_text}")) if self.filter_text else None

        items = self._items_by_list[self.list_name]
        current_item = self.current_item
        if current_item:
            self._expanded_keys.add(current_item.parent_key)
        visible_items = [item for item in items if item.parent_key in self._expanded_keys or self.filter_text]
        parent_keys = {item.parent_key for item in items}
        name_width = max((len(item.name) for item in visible_items if item.detail and not item.parent_key), default=0)
        self._rows = []
        options = []
        for heading, section_items in groupby(visible_items, lambda item: item.heading):
            if heading:
                self._rows.append(None)
                options.append(Option(Text(heading, "underline"), disabled=True))
            for item in section_items:
                self._rows.append(item)
                options.append(Option(_render_item(item, self._get_expansion_marker(item, parent_keys), name_width)))
        if not options:
            options.append(Option(Text("no match" if self.filter_text else "no runs yet: r starts one"), disabled=True))
        self.set_options(options)
        self.highlighted = self._rows.index(current_item) if current_item else None

    def _get_expansion_marker(self, item: BrowserItem, parent_keys: set[str | None]) -> str:
        """Return the prefix that shows whether `item` is expanded. A flat list has no prefixes."""
        if len(parent_keys) < 2:
            return ""
        if item.key not in parent_keys:
            return "  "
        return "▾ " if item.key in self._expanded_keys else "▸ "


def _render_item(item: BrowserItem, marker: str, name_width: int) -> Text:
    indent = " " if item.parent_key or item.heading else ""
    name = indent + sanitize_line(item.name)
    if len(name) < name_width:
        name = set_cell_size(name, name_width)
    name_style = "dim" if item.is_dimmed else ""
    return Text.assemble((marker, "dim"), (name, name_style), " ", (sanitize_line(item.detail), "dim"))
