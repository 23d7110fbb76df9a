"""Selection of the files that an export writes."""

import re
from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import polars as pl

from workbench.core.display import Page, Table
from workbench.core.errors import Cancelled, InputError, WorkbenchError, describe_error, format_suggestion
from workbench.experiments.results.dataset_summary import DatasetSummary
from workbench.experiments.results.run import Run
from workbench.reporting.export.report.document import build_report_files
from workbench.reporting.export.safe_write import FileWriters
from workbench.reporting.render.figures import get_plots, write_figure
from workbench.reporting.render.files import write_csv, write_text
from workbench.reporting.render.latex import render_latex
from workbench.reporting.render.markdown import render_markdown
from workbench.reporting.views.base import View
from workbench.reporting.views.registry import build_view_tables, build_views, iter_tables, select_views

_MARKUP_FORMATS = ("md", "tex")
_IMAGE_FORMATS = ("png", "svg", "pdf")
_FORMATS = ("csv", *_MARKUP_FORMATS, *_IMAGE_FORMATS, "report")
# Larger tables are exported only if they are requested by name.
_MAX_DEFAULT_MARKUP_ROWS = 200
_MAX_DEFAULT_MEGABYTES = 50


def build_export_files(
    subject: Run | DatasetSummary | Page,
    table_names: Sequence[str],
    file_format: str,
    options: Mapping[str, object] | None = None,
) -> FileWriters:
    """Return the writers of an export of `table_names`, or of the default tables if it is empty.

    CSV files hold the tidy tables. The other formats hold what the screen shows.
    """
    if file_format not in _FORMATS:
        raise InputError(f"'{file_format}' is not an export format; {format_suggestion(file_format, _FORMATS)}")
    if file_format == "report":
        if table_names or not isinstance(subject, Run):
            raise InputError("a report covers a whole run, and takes no table names")
        return build_report_files(subject)
    if isinstance(subject, Page):
        if file_format == "csv":
            return build_csv_files(dict(iter_tables(subject, table_names)))
        return build_page_files("calculation", [subject], file_format, "")

    files: FileWriters = {}
    if file_format == "csv" and isinstance(subject, Run) and subject.is_reproducible:
        files["experiment.toml"] = partial(write_text, subject.experiment)
    failed_files: FileWriters = {}
    exports_all_images = file_format in _IMAGE_FORMATS and not table_names
    for view in (
        build_views(subject, options).values() if exports_all_images else select_views(subject, table_names, options)
    ):
        try:
            if exports_all_images:
                files |= _build_image_files(subject, view, file_format)
            else:
                files |= _build_view_files(subject, view, table_names, file_format)
        except Exception as error:  # raised after the other views are written
            if isinstance(error, Cancelled) or (isinstance(error, InputError) and not exports_all_images):
                raise
            failed_files[f"{view.name}.{file_format}"] = partial(_raise_export_error, error)
    if not (files or failed_files) and file_format != "csv":
        reasons = "; ".join(describe_omitted_tables(subject, table_names, file_format))
        raise InputError(reasons or f"there is nothing here to write as {file_format}")
    return files | failed_files


def _build_view_files(
    subject: Run | DatasetSummary, view: View[Any], table_names: Sequence[str], file_format: str
) -> FileWriters:
    if not table_names and find_oversized_views(subject, [view]):
        return {}
    if file_format == "csv":
        requested_names = table_names or view.table_names
        return build_csv_files(
            {name: frame for name, frame in build_view_tables(subject, view).items() if name in requested_names}
        )
    max_rows = None if table_names else _MAX_DEFAULT_MARKUP_ROWS
    return build_page_files(view.name, view.build_pages(subject), file_format, subject.synthetic_name, max_rows)


def _build_image_files(subject: Run | DatasetSummary, view: View[Any], file_format: str) -> FileWriters:
    """Return a writer for each plot of `view`. A slow or large view is skipped if its first page has none."""
    pages = view.build_pages(subject) if view.table_names else []
    is_expensive = view.is_opt_in or find_oversized_views(subject, [view])
    if is_expensive and not any(get_plots(page.build_blocks()) for page in pages[:1]):
        return {}
    return build_page_files(view.name, pages, file_format, subject.synthetic_name)


def _raise_export_error(error: Exception, path: Path) -> None:
    raise WorkbenchError(f"{path.name} could not be made ({describe_error(error)})")


def find_oversized_views(subject: Run | DatasetSummary, candidate_views: Iterable[View[Any]]) -> dict[View[Any], float]:
    """Return the estimated size in MB of each of `candidate_views` that is too large to export by default."""
    megabytes_by_view = {view: view.estimate_export_bytes(subject) / 1e6 for view in candidate_views}
    return {view: megabytes for view, megabytes in megabytes_by_view.items() if megabytes > _MAX_DEFAULT_MEGABYTES}


def describe_omitted_tables(
    subject: Run | DatasetSummary,
    table_names: Sequence[str] = (),
    file_format: str = "csv",
    file_names: Iterable[str] = (),
) -> list[str]:
    """Return messages that explain which tables an export omitted, given the `file_names` that it wrote."""
    written_stems = {re.sub(r"(-\d+)?\.\w+$", "", file_name) for file_name in file_names}
    selected_views = select_views(subject, table_names)
    if table_names:
        return _describe_missing_tables(table_names, selected_views, file_format, written_stems)
    if file_format in _MARKUP_FORMATS:
        omitted = [
            view.table_names[0]
            for view in build_views(subject).values()
            if view.table_names and view.name not in written_stems
        ]
        if omitted:
            return [f"left out as charts, or as long or slow unless --tables names them: {', '.join(omitted)}"]
    if file_format != "csv":
        return []
    return [
        f"the tables of {view.title} would take about {megabytes:,.0f} MB; "
        f"ask for them with --tables {view.table_names[0]}"
        for view, megabytes in find_oversized_views(subject, selected_views).items()
    ]


def _describe_missing_tables(
    table_names: Sequence[str], selected_views: Iterable[View[Any]], file_format: str, written_stems: set[str]
) -> list[str]:
    """Return a message for each of `table_names` that has no file among `written_stems`."""
    view_name_by_table = {name: view.name for view in selected_views for name in view.table_names}
    messages = []
    for name in table_names:
        expected_stem = name if file_format == "csv" else view_name_by_table.get(name)
        if expected_stem in written_stems:
            continue
        if file_format == "csv" or name not in view_name_by_table:
            messages.append(f"the table {name} does not apply to this run")
        elif file_format in _IMAGE_FORMATS:
            messages.append(f"the table {name} has no picture; it takes csv, md or tex")
        else:
            messages.append(f"the table {name} is a chart; it takes csv, png, svg or pdf")
    return messages


def build_csv_files(tables: Mapping[str, pl.DataFrame]) -> FileWriters:
    return {f"{name}.csv": partial(write_csv, frame) for name, frame in tables.items()}


def build_page_files(
    stem: str, pages: Iterable[Page], file_format: str, generated_name: str, max_rows: int | None = None
) -> FileWriters:
    """Return a writer of one document with the tables of `pages` of up to `max_rows` rows, or of one image per plot.

    `generated_name` is the dataset's name if its data is generated, which each title then states.
    """
    titled_tables = []
    image_writers = []
    for page in pages:
        title = page.title
        if generated_name and "generated" not in title:
            title += " (generated data)"
        blocks = page.build_blocks()
        if file_format not in _MARKUP_FORMATS:
            image_writers += [partial(write_figure, plot, title) for plot in get_plots(blocks)]
            continue
        tables = [block for block in blocks if isinstance(block, Table)]
        tables = [table for table in tables if max_rows is None or len(table.display_frame) <= max_rows]
        if tables:
            titled_tables.append((title, tables))

    if titled_tables:
        if file_format == "tex":
            document = render_latex(titled_tables)
        else:
            document = "\n".join(render_markdown(title, tables) for title, tables in titled_tables)
        return {f"{stem}.{file_format}": partial(write_text, document)}
    if len(image_writers) == 1:
        return {f"{stem}.{file_format}": image_writers[0]}
    return {f"{stem}-{number}.{file_format}": writer for number, writer in enumerate(image_writers, 1)}
