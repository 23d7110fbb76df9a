"""The export command: its dialogs, and the files that it writes."""

from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path

from workbench import api
from workbench.api.run_operations import build_model_export, build_reproduction_files
from workbench.core.display import Page, Table
from workbench.core.errors import InputError, format_truncated_list
from workbench.reporting.export.files import build_csv_files, build_export_files, build_page_files, find_oversized_views
from workbench.reporting.export.safe_write import ExportResult, FileWriters, iter_input_paths, write_files
from workbench.reporting.export.stale_files import write_export
from workbench.reporting.export.svmlight import build_svmlight_files
from workbench.reporting.render.files import write_text
from workbench.reporting.views.pages import get_default_fit_number
from workbench.reporting.views.registry import build_view_tables, merge_tables
from workbench.tui.base_app import BaseApp
from workbench.tui.view_model import ViewModel
from workbench.tui.widgets.dialogs import ChoiceDialog

# The keys of the export dialog.
_VIEW_KEY = "v"
_ALL_VIEWS_KEY = "a"
_REPORT_KEY = "h"
_MODEL_KEY = "o"
_REPRODUCTION_KEY = "r"
_FEATURES_KEY = "f"
_IMAGE_FORMAT_BY_KEY = {"p": "png", "s": "svg", "d": "pdf"}
_PAGE_FORMAT_BY_KEY = {"m": "md", "l": "tex", **_IMAGE_FORMAT_BY_KEY}


async def export_results(app: BaseApp) -> None:
    """Ask what to export and where, and write the files."""
    view_model = app.results.view_model
    is_calculator = app.workspace.calculator_draft is not None
    if not view_model or (is_calculator and not view_model.main_table):
        raise InputError("there is nothing to export yet")
    export_key = await app.push_screen_wait(ChoiceDialog("Export", _get_export_choices(view_model, is_calculator)))
    if not export_key:
        return
    if export_key == _MODEL_KEY:
        await _export_model(app, view_model)
        return
    directory_name = await app.prompt_for_text("Output directory", app.export_directory, is_path=True)
    if not directory_name:
        return
    app.export_directory = directory_name

    source = view_model.source
    if export_key == _FEATURES_KEY:
        job = partial(build_svmlight_files, app.workspace.draft.experiment)
        source, file_writers = await app.run_in_background("exporting", job)
    else:
        file_writers = await app.run_in_background("exporting", lambda _: _build_file_writers(view_model, export_key))
        if not file_writers:
            raise InputError("this view has no table to export")
    output_directory = Path(directory_name).expanduser().resolve()
    is_full_export = export_key in (_ALL_VIEWS_KEY, _REPORT_KEY, _REPRODUCTION_KEY)
    write_job = partial(write_export, output_directory, file_writers, source, is_full_export=is_full_export)
    await _confirm_and_write(app, output_directory, file_writers, write_job)


async def save_files(
    app: BaseApp,
    output_directory: Path,
    file_writers: FileWriters,
    input_paths: Iterable[Path],
    notes: Iterable[str] = (),
) -> None:
    """Write `file_writers` to `output_directory` without overwriting any of `input_paths`, then show `notes`."""
    write_job = partial(write_files, output_directory, file_writers, input_paths)
    await _confirm_and_write(app, output_directory, file_writers, write_job, notes)


def _get_export_choices(view_model: ViewModel, is_calculator: bool) -> dict[str, str]:
    """Return the descriptions of the exports that apply to `view_model`, by dialog key."""
    source = view_model.source
    choices = {}
    if view_model.main_table or view_model.chart or view_model.view:
        title = view_model.view.title if view_model.view else view_model.title
        choices[_VIEW_KEY] = f"this view ({title}), as CSV"
    if view_model.view:
        choices[_ALL_VIEWS_KEY] = f"all views, as CSV{_describe_oversized_views(view_model)}"
    if view_model.main_table:
        choices |= {"m": "this table, as Markdown", "l": "this table, as LaTeX"}
    has_heatmap = any(isinstance(block, Table) and block.build_heatmap for block in view_model.blocks)
    if view_model.chart or has_heatmap:
        block_type = "chart" if view_model.chart else "table"
        for key, image_format in _IMAGE_FORMAT_BY_KEY.items():
            choices[key] = f"this {block_type}, as {image_format.upper()}"
    if isinstance(source, api.Run):
        if source.finished:
            choices[_REPORT_KEY] = "a report, as HTML and Markdown"
        if source.finished and source.is_reproducible:
            choices[_MODEL_KEY] = "the selected fit's model, as one file"
        if source.is_reproducible:
            choices[_REPRODUCTION_KEY] = "the experiment, as TOML, a command and a Python script"
    if not is_calculator:
        choices[_FEATURES_KEY] = "the feature vectors as svmlight files, with their vocabulary"
    return choices


def _describe_oversized_views(view_model: ViewModel) -> str:
    """Return a clause that names the views that an export of all views omits, or an empty string."""
    if isinstance(view_model.source, Page):
        return ""
    oversized_views = find_oversized_views(view_model.source, view_model.views.values())
    if not oversized_views:
        return ""
    return f"; too large unless exported alone: {format_truncated_list(view.title for view in oversized_views)}"


def _build_file_writers(view_model: ViewModel, export_key: str) -> FileWriters:
    """Return the writers of the export that `export_key` selects, by file name."""
    source = view_model.source
    state = view_model.state
    if export_key in _PAGE_FORMAT_BY_KEY:
        synthetic_name = "" if isinstance(source, Page) else source.synthetic_name
        file_stem = view_model.view.name if view_model.view else "calculation"
        page = Page(view_model.title, lambda: view_model.blocks)
        return build_page_files(file_stem, [page], _PAGE_FORMAT_BY_KEY[export_key], synthetic_name)
    if export_key == _REPORT_KEY:
        return build_export_files(source, (), "report")
    if export_key == _ALL_VIEWS_KEY:
        return build_export_files(source, (), "csv", state.options)
    if export_key == _REPRODUCTION_KEY and isinstance(source, api.Run):
        return {name: partial(write_text, text) for name, text in build_reproduction_files(source).items()}
    # A detail page or a filtered table exports only the displayed rows; otherwise all the view's pages are exported.
    if view_model.view and not (state.detail_page or state.filter_text or isinstance(source, Page)):
        return build_csv_files(build_view_tables(source, view_model.view))
    return build_csv_files(merge_tables(source, [view_model.blocks]))


async def _export_model(app: BaseApp, view_model: ViewModel) -> None:
    """Prompt for a path, and write the selected fit's model file to it."""
    run = app.get_displayed_run()
    default_stem = next((fit.dataset_title.partition(".")[0] for fit in run.fits), run.id[-6:])
    file_name = await app.prompt_for_text("Model file", f"{default_stem}.model", is_path=True)
    if not file_name:
        return
    path = Path(file_name).expanduser().resolve()
    if path.is_dir():
        raise InputError(f"{path} is a directory; a model is exported as one file")
    fit_number = view_model.state.fit_number or get_default_fit_number(run)
    job = partial(build_model_export, run, path.name, fit_number)
    file_writers, notes = await app.run_in_background("exporting", job)
    await save_files(app, path.parent, file_writers, iter_input_paths(run), notes)


async def _confirm_and_write(
    app: BaseApp,
    output_directory: Path,
    file_writers: FileWriters,
    write_job: Callable[[], list[Path]],
    notes: Iterable[str] = (),
) -> None:
    """Run `write_job`, after confirmation if it would overwrite a file, and show its result and `notes`."""
    existing_names = [name for name in file_writers if (output_directory / name).exists()]
    if existing_names:
        question = f"{output_directory} already contains {format_truncated_list(existing_names)}."
        dialog = ChoiceDialog(question, {"n": "keep them; export nothing", "y": "overwrite"})
        if await app.push_screen_wait(dialog) != "y":
            return
    written_paths = await app.run_in_background("writing", lambda _: write_job())
    message = f"Wrote {written_paths[0]}"
    if len(file_writers) > 1:
        message += f" and {len(file_writers) - 1} more"
    app.show_message(message)
    all_notes = list(notes)
    if isinstance(written_paths, ExportResult):
        all_notes += written_paths.notes
    if all_notes:  # they need a dialog, being too long for the status line
        await app.push_screen_wait(ChoiceDialog("\n\n".join([message, *all_notes]), {}, escape_label="close"))
        app.show_message(message)
