"""The base class of the Data and Model panes."""

from typing import ClassVar

from textual.binding import Binding, BindingType
from textual.widgets import OptionList


class ViOptionList(OptionList):
    """An option list with vi key bindings. Subclasses implement `action_move_horizontal` for left and right."""

    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("j", "cursor_down"),
        Binding("k", "cursor_up"),
        Binding("g", "first"),
        Binding("G", "last"),
        Binding("l,right", "move_horizontal(1)"),
        Binding("h,left", "move_horizontal(-1)"),
        Binding("pagedown", "scroll_page(1)"),
        Binding("pageup", "scroll_page(-1)"),
    ]

    def action_scroll_page(self, step: int) -> None:
        """Move the cursor by `step` screens. Textual's own paging fails on a list that has no layout yet."""
        if self.highlighted is not None:
            target_index = self.highlighted + step * self.size.height
            self.highlighted = min(max(target_index, 0), self.option_count - 1)
