"""The application class, which binds keys and widget messages to commands."""

from functools import partial
from typing import ClassVar

from textual import events
from textual.binding import Binding, BindingType
from textual.widgets import OptionList

from workbench.experiments.results.dataset_summary import DatasetSummary
from workbench.tui.actions import ACTIONS, KEY_ALIASES
from workbench.tui.base_app import BaseApp
from workbench.tui.commands.decision_rule import get_rule_actions
from workbench.tui.commands.edit import edit_field, prompt_for_label_column, resolve_option_prompt
from workbench.tui.commands.review_labels import annotate_decisions, get_review_actions, resume_review
from workbench.tui.commands.view import edit_view_option
from workbench.tui.status import get_key_hints, render_hint_line, render_key_line
from workbench.tui.widgets.page_view import PageView


def _build_action_bindings() -> list[Binding]:
    """Return a binding for the key of each action in `ACTIONS`, and for each alias."""
    index_by_key = {action.key: index for index, action in enumerate(ACTIONS)}
    index_by_key |= {alias: index_by_key[key] for alias, key in KEY_ALIASES.items()}
    # In a binding, a comma separates several keys.
    return [Binding(key.replace(",", "comma"), f"run_key_command({index})") for key, index in index_by_key.items()]


class WorkbenchApp(BaseApp):
    """The complete app: `BaseApp` with its key bindings and status lines."""

    BINDINGS: ClassVar[list[BindingType]] = [
        *_build_action_bindings(),
        Binding("escape", "go_back"),
        Binding("tab", "cycle_pane(1)"),
        Binding("shift+tab", "cycle_pane(-1)"),
        Binding("ctrl+c", "quit", priority=True),
    ]

    def on_mount(self) -> None:
        self.results.annotate_view_model = partial(annotate_decisions, self)

    def action_run_key_command(self, action_index: int) -> None:
        self.run_command(ACTIONS[action_index].command)

    def on_option_list_option_selected(self, event: OptionList.OptionSelected) -> None:
        if event.option_list is self.browser and self.browser.is_on_parent_item:
            self.browser.action_toggle_children()
        elif event.option_list is self.browser:
            self.focus_pane("page" if self.workspace.current_run else "form")
        elif field := self.form.current_field:
            self.run_command(partial(edit_field, field=field))
        else:
            self.form.toggle_advanced_fields()

    def on_page_view_prompt_requested(self, event: PageView.PromptRequested) -> None:
        self.run_command(partial(resolve_option_prompt, option_prompt=event.option_prompt))

    def on_results_pane_updated(self) -> None:
        self.run_command(resume_review)
        summary = self.results.data_source
        if not isinstance(summary, DatasetSummary) or not summary.dataset.label_candidates:
            return
        if summary.title not in self.workspace.prompted_dataset_titles:
            self.workspace.prompted_dataset_titles.add(summary.title)
            self.run_command(partial(prompt_for_label_column, dataset=summary.dataset))

    def on_key(self, event: events.Key) -> None:
        """Clear the status message, and handle the keys that belong to the current view."""
        if self._status_message and not self.prompt.display:
            self.show_message("")
        has_open_dialog = len(self.screen_stack) > 1
        if has_open_dialog or not event.character:
            return
        if option := self.results.options_by_key.get(event.character):
            self.run_command(partial(edit_view_option, option=option))
        view_actions = get_review_actions(self.results.view_model) | get_rule_actions(self.results.view_model)
        if action := view_actions.get(event.character):
            self.run_command(action.command)

    def _update_status_lines(self) -> None:
        hint_text = self._status_message or render_hint_line(self)
        key_text = render_key_line(get_key_hints(self), self.size.width)
        for widget, text in ((self._hint_line, hint_text), (self._key_line, key_text)):
            if widget.content != text:
                widget.update(text, layout=False)
