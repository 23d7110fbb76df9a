"""Commands that edit the experiment and the preferences."""

from contextlib import suppress
from string import ascii_lowercase

from workbench import api
from workbench.core.dataset import Dataset
from workbench.core.display import OptionPrompt
from workbench.core.errors import Cancelled
from workbench.core.options import format_value
from workbench.core.progress import Progress
from workbench.core.system.preferences import save_state
from workbench.core.system.threads import get_default_job_count
from workbench.experiments.config.sweep_syntax import quote_sweep_value
from workbench.experiments.runner.model_compatibility import find_incompatible_models, get_model_summaries
from workbench.tui.base_app import BaseApp
from workbench.tui.commands.run import run_experiment
from workbench.tui.form_state import FormField
from workbench.tui.widgets.dialogs import ChoiceDialog, SearchDialog, SearchEntry
from workbench.tui.widgets.form import Form

_ANSWER_KEYS = "123456789" + ascii_lowercase
_MAX_LABEL_CANDIDATES = 8


async def edit_field(app: BaseApp, field: FormField) -> None:
    """Prompt for a new value of `field` and apply it."""
    if field.key == "model.name":
        text = await _prompt_for_model(app, field.text)
    else:
        choices = app.form.get_choices(field)
        if choices:
            hint = f"One of: {', '.join(choices)}"
        elif field.option.value_type in (int, float) and not app.workspace.calculator_draft:
            hint = "A list (0.01, 0.1, 1) or a range (0.01..100 x10) runs a sweep (grid search)."
        else:
            hint = field.option.help
        text = await app.prompt_for_text(field.label, field.text, hint, choices=choices, is_path=field.option.is_path)
    if text is not None and text != field.text:
        app.form.post_message(Form.FieldEdited(field.key, text))


async def _prompt_for_model(app: BaseApp, current_name: str) -> str | None:
    """Return the selected model's name, the typed text (such as a sweep over several names), or None if cancelled.

    The compatibility of each model with the data is checked in the background while the dialog is open.
    """
    summaries = get_model_summaries()
    model_names = list(summaries)
    experiment = app.workspace.draft.experiment
    progress = Progress(get_default_job_count())
    entries = [SearchEntry(name, summary) for name, summary in summaries.items()]
    initial_index = model_names.index(current_name) if current_name in model_names else 0
    dialog = SearchDialog("Select a model", entries, initial_index)

    async def show_compatibility(_app: BaseApp) -> None:
        with suppress(api.WorkbenchError, Cancelled):
            reasons = await app.background_worker.submit(lambda: find_incompatible_models(experiment, progress))
            details = {name: f"Compatible. {summary}" for name, summary in summaries.items()}
            details |= {name: f"Incompatible: {reason}." for name, reason in reasons.items()}
            dialog.update_entries([SearchEntry(name, details[name]) for name in model_names])

    app.run_command(show_compatibility)
    try:
        selection = await app.push_screen_wait(dialog)
    finally:
        progress.cancel_event.set()
    return model_names[selection] if isinstance(selection, int) else selection


async def open_source(app: BaseApp) -> None:
    """Prompt for a path, and select it in the Data pane."""
    source = await app.prompt_for_text("Open", hint="A data file, a directory or an experiment file.", is_path=True)
    if source:
        app.open_list(*app.workspace.add_source(source))


async def show_warnings(app: BaseApp) -> None:
    """List the displayed source's warnings, and apply the suggested options of the one that the user selects."""
    warnings = app.results.view_model.all_warnings if app.results.view_model else []
    if not warnings:
        app.show_message("There are no warnings.")
        return
    answers = {
        f"{warning.text} Set {warning.suggested_options_text}": warning.suggested_options
        for warning in warnings
        if warning.suggested_options
    }
    question = "\n".join(f"! {warning.text}" for warning in warnings if not warning.suggested_options)
    await resolve_option_prompt(app, OptionPrompt(question or "Warnings", answers))


async def resolve_option_prompt(app: BaseApp, option_prompt: OptionPrompt) -> None:
    """Apply the answer to `option_prompt` that the user selects, then rerun or reload the selection."""
    field = next((field for field in app.form.fields if field.key == option_prompt.question), None)
    if field:
        await edit_field(app, field)
        return
    answers = dict(zip(_ANSWER_KEYS, option_prompt.answers, strict=False))
    answer_key: str | None = _ANSWER_KEYS[0]
    if option_prompt.question:
        answer_key = await app.push_screen_wait(ChoiceDialog(option_prompt.question, answers))
    if not answer_key:
        return
    for key, value in option_prompt.answers[answers[answer_key]].items():
        app.workspace.apply_edit(key, value if key.startswith("model.") else quote_sweep_value(value))
    if app.workspace.current_run:
        await run_experiment(app)
    else:
        app.show_selection()


async def edit_preferences(app: BaseApp) -> None:
    """Show the preferences until Esc is pressed. Each key cycles one preference, or prompts for its value."""
    options_by_key = {name[0]: option for name, option in app.preferences.get_options().items()}
    while True:
        values = app.preferences.get_option_values()
        answers = {
            key: f"{option.name}: {format_value(values[option.name]) or 'none'}\n{option.help}"
            for key, option in options_by_key.items()
        }
        answer_key = await app.push_screen_wait(ChoiceDialog("Settings", answers, escape_label="done"))
        if not answer_key:
            return
        option = options_by_key[answer_key]
        current_text = format_value(values[option.name])
        text = option.get_next_choice(current_text) or await app.prompt_for_text(option.name, current_text, option.help)
        if text is not None:
            app.apply_preferences(app.preferences.from_options("", values | {option.name: text}))
            save_state(app.preferences.name, app.preferences.get_option_values())


async def prompt_for_label_column(app: BaseApp, dataset: Dataset) -> None:
    """Ask which column of `dataset` is the target, and set `data.label` to it."""
    column_names = (dataset.labels.name, *dataset.label_candidates[:_MAX_LABEL_CANDIDATES])
    answers = {name: {"data.label": name} for name in column_names}
    await resolve_option_prompt(app, OptionPrompt(f"Which column of {dataset.name} is the target to predict?", answers))
