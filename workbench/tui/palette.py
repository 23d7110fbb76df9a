"""The command palette, which `:` opens: a search over views, commands, settings, datasets, recipes and runs."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple

from workbench import api
from workbench.core.arrays import group_by
from workbench.core.errors import InputError, format_truncated_list
from workbench.experiments.config.keys import get_components_by_section, get_key_options, get_key_section, join_key
from workbench.reporting.course.calculators import get_calculator_registry
from workbench.reporting.views import get_view_registry
from workbench.reporting.views.base import View
from workbench.tui.base_app import Action, BaseApp, Command
from workbench.tui.commands.edit import edit_field
from workbench.tui.option_labels import OPTION_SYNONYMS, get_option_label
from workbench.tui.widgets.dialogs import SearchDialog, SearchEntry


class PaletteItem(NamedTuple):
    """A search entry and the command that selecting it runs."""

    entry: SearchEntry
    command: Command


async def open_palette(app: BaseApp, actions: Sequence[Action]) -> None:
    """Show the palette and run the command of the selected item."""
    items = [
        *_iter_view_items(app),
        *_iter_action_items(actions),
        *_iter_browser_items(),
        *_iter_setting_items(app),
    ]
    dialog = SearchDialog("Search commands, views, settings, data, recipes and runs", [item.entry for item in items])
    index = await app.push_screen_wait(dialog)
    if isinstance(index, int):
        app.run_command(items[index].command)


def _iter_view_items(app: BaseApp) -> Iterator[PaletteItem]:
    """Yield an item for every view. The command of a view that does not apply raises InputError."""
    available_views = app.results.view_model.views if app.results.view_model else {}
    tab_names = app.results.view_model.tab_names if app.results.view_model else ()
    for modes in group_by(get_view_registry().values(), lambda mode: (mode.source_type, mode.title)).values():
        view_class = next((mode for mode in modes if mode.name in tab_names), modes[0])
        name = view_class.name
        is_available = name in available_views
        synonyms = tuple(synonym for mode in modes for synonym in mode.synonyms)
        entry = SearchEntry(f"View: {view_class.title}", view_class.get_summary(), synonyms, is_available)
        command = partial(_open_view, name) if is_available else partial(_raise_view_unavailable, view_class)
        yield PaletteItem(entry, command)


def _iter_action_items(actions: Sequence[Action]) -> Iterator[PaletteItem]:
    for action in actions:
        yield PaletteItem(SearchEntry(action.help, f"key {action.key}", action.synonyms), action.command)


def _iter_browser_items() -> Iterator[PaletteItem]:
    """Yield an item for every dataset, recipe, calculator and stored run."""
    for name, catalog_entry in api.catalog().items():
        yield PaletteItem(SearchEntry(f"Data: {name}", catalog_entry.title), partial(_open_item, "Data", name))
    for name, title in api.recipes().items():
        yield PaletteItem(SearchEntry(f"Recipe: {name}", title), partial(_open_item, "Recipes", name))
    for name, calculator_class in get_calculator_registry().items():
        entry = SearchEntry(f"Calculator: {name}", calculator_class.get_summary())
        yield PaletteItem(entry, partial(_open_item, "Calc", name))
    for run in api.history():
        entry = SearchEntry(f"Run: {run.name or run.title}", f"{run.start_time_text} {run.status}")
        yield PaletteItem(entry, partial(_open_item, "Runs", run.id))


def _iter_setting_items(app: BaseApp) -> Iterator[PaletteItem]:
    """Yield an item for every experiment key and every field of the form."""
    form_options = {field.key: field.option for field in app.form.fields}
    experiment_options = {key: option for key, option in get_key_options().items() if get_key_section(key) != "view"}
    for key, option in (experiment_options | form_options).items():
        entry = SearchEntry(
            f"Setting: {get_option_label(key, option)}",
            f"{key}: {option.help}",
            OPTION_SYNONYMS.get(key, ()),
            is_available=key in form_options,
        )
        yield PaletteItem(entry, partial(_edit_setting, key))


def _open_view(view_name: str, app: BaseApp) -> None:
    app.results.show_view(view_name)
    app.focus_pane("page")


def _raise_view_unavailable(view_class: type[View[Any]], app: BaseApp) -> None:
    """Raise an InputError that names the data source that `view_class` requires."""
    if isinstance(app.results.data_source, view_class.source_type):
        reason = "does not apply to these results"
    elif view_class.source_type is api.Run:
        reason = "needs a run; r starts one"
    else:
        reason = "needs a dataset; select one in the Data pane"
    raise InputError(f"the {view_class.title} view {reason}")


def _open_item(list_name: str, item_key: str, app: BaseApp) -> None:
    app.open_list(list_name, item_key)


async def _edit_setting(key: str, app: BaseApp) -> None:
    """Edit the form's field for `key`. Raise InputError if the form has no such field."""
    field = next((field for field in app.form.fields if field.key == key), None)
    if field is None:
        raise InputError(f"{key} {_describe_applicability(key)}")
    app.form.highlight_field(key)
    app.focus_pane("form")
    await edit_field(app, field)


def _describe_applicability(key: str) -> str:
    """Return a phrase that names the models, readers or splits that declare `key`."""
    section = get_key_section(key)
    declaring_components = list(get_components_by_section()[section])
    component_names = [
        component.name
        for component in declaring_components
        if any(join_key(section, name) == key for name in component.get_options())
    ]
    if 0 < len(component_names) < len(declaring_components):
        return f"is an option of {format_truncated_list(component_names)} only"
    return "does not apply here"
