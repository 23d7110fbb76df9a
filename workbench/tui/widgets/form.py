"""The Model pane: a form with one row for each experiment key, generated from the option declarations."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import ClassVar

from rich.text import Text
from textual.binding import Binding, BindingType
from textual.message import Message

from workbench.core.errors import InputError
from workbench.experiments.config.sweep_syntax import quote_sweep_value
from workbench.reporting.render.text import sanitize_line
from workbench.tui.appearance import ERROR_STYLE
from workbench.tui.form_state import FormField
from workbench.tui.widgets.vi_option_list import ViOptionList

_MAX_LABEL_COLUMN_WIDTH = 15  # a longer label displaces only its own value, so that the other values still fit
_MIN_ERROR_WIDTH = 20
_MAX_ERROR_LINES = 5


class Form(ViOptionList):
    """A list of form fields, with a row that expands and collapses the advanced ones."""

    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("space", "move_horizontal(1)"),
        Binding("backspace,delete", "reset_field"),
    ]

    @dataclass
    class FieldEdited(Message):
        """A message that the field `key` was set to `text`. An empty `text` resets the field."""

        key: str
        text: str

    def __init__(self) -> None:
        super().__init__(id="form")
        self.border_title = "2 Model"
        self.fields: list[FormField] = []
        self.dataset_choices: Mapping[str, tuple[str, ...]] = {}  # column and class names, by key
        self._rows: list[FormField | None] = []  # None for the toggle row
        self._is_expanded = False

    @property
    def current_field(self) -> FormField | None:
        """The highlighted field, or None if the toggle row is highlighted."""
        if not self._rows or self.highlighted is None:
            return None
        return self._rows[self.highlighted]

    def set_fields(self, fields: list[FormField], validation_error: InputError | None = None) -> None:
        """Display `fields`, with `validation_error` (raised once the data was loaded) under its field."""
        previous_field = self.current_field
        was_on_toggle_row = bool(self._rows) and not previous_field
        self.fields = [field.with_error(validation_error) for field in fields]
        self._rows = [field for field in self.fields if field.is_basic or field.error]
        advanced_fields = [field for field in self.fields if not (field.is_basic or field.error)]
        if advanced_fields:
            self._rows.append(None)
        if self._is_expanded:
            self._rows += advanced_fields

        label_width = min(max((len(field.label) for field in self._rows if field), default=0), _MAX_LABEL_COLUMN_WIDTH)
        toggle_text = Text("fewer…" if self._is_expanded else "more…", "dim")
        self.set_options([self._render_field(field, label_width) if field else toggle_text for field in self._rows])
        if previous_field:
            self.highlighted = self._find_row_index(previous_field.key) or 0
        elif was_on_toggle_row and advanced_fields:
            self.highlighted = self._rows.index(None)
        else:
            self.highlighted = 0

    def toggle_advanced_fields(self) -> None:
        self._is_expanded = not self._is_expanded
        self.set_fields(self.fields)

    def highlight_field(self, key: str) -> None:
        """Move the cursor to the field `key`, expanding the form if necessary."""
        if self._find_row_index(key) is None and not self._is_expanded:
            self.toggle_advanced_fields()
        self.highlighted = self._find_row_index(key) or 0

    def get_choices(self, field: FormField) -> tuple[str, ...]:
        """Return the values that `field` can take, or an empty tuple if it takes free text."""
        if choices := self.dataset_choices.get(field.key):
            return choices
        return ("true", "false") if field.option.value_type is bool else field.option.choices

    def action_move_horizontal(self, step: int) -> None:
        """Cycle the highlighted field by `step` choices, or toggle the advanced fields on the toggle row."""
        field = self.current_field
        if not field:
            self.toggle_advanced_fields()
            return
        choices = [quote_sweep_value(choice) for choice in self.get_choices(field)]
        if choices:
            current_text = field.text or field.effective_value
            index = choices.index(current_text) + step if current_text in choices else 0
            self.post_message(self.FieldEdited(field.key, choices[index % len(choices)]))

    def action_reset_field(self) -> None:
        if self.current_field:
            self.post_message(self.FieldEdited(self.current_field.key, ""))

    def on_resize(self) -> None:
        self.set_fields(self.fields)

    def _find_row_index(self, key: str) -> int | None:
        return next((index for index, field in enumerate(self._rows) if field and field.key == key), None)

    def _render_field(self, field: FormField, label_width: int) -> Text:
        """Return the label and value of `field`, followed by its error. A single path is shortened to its name."""
        is_single_path = field.option.is_path and "," not in field.text
        short_text = field.text.rpartition("/")[2] if is_single_path else field.text
        value = sanitize_line(field.effective_value or short_text or field.text)
        line = Text.assemble((f"{field.label:{label_width}}  ", "dim"), (value, "bold" if field.is_edited else ""))
        if not field.error:
            return line
        error_text = Text(sanitize_line(f"! {field.error}"), ERROR_STYLE)
        error_lines = error_text.wrap(self.app.console, max(self.size.width - 2, _MIN_ERROR_WIDTH))
        return Text("\n").join([line, *error_lines[:_MAX_ERROR_LINES]])
