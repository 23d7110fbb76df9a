"""Export to a directory that holds earlier exports, whose files must not be mistaken for this run's."""

import re
from collections.abc import Iterable
from pathlib import Path

from workbench.core.display import Page
from workbench.core.errors import format_truncated_list
from workbench.experiments.config.reproduce import FORMATTER_BY_FILE_NAME
from workbench.experiments.results.dataset_summary import DatasetSummary
from workbench.experiments.results.run import Run
from workbench.reporting.export.manifest import Manifest
from workbench.reporting.export.safe_write import (
    ExportResult,
    FileWriters,
    create_backup_directory,
    iter_input_paths,
    write_files,
)
from workbench.reporting.views import get_view_registry


def write_export(
    output_directory: Path, files: FileWriters, subject: Run | DatasetSummary | Page, is_full_export: bool
) -> ExportResult:
    """Write `files` to `output_directory`. If they are all of a run's tables, move other runs' exports to a backup."""
    inputs = list(iter_input_paths(subject))
    if not isinstance(subject, Run):
        return write_files(output_directory, files, inputs)
    origin = f"{subject.id or subject.title} {len(subject.finished)}"
    result = write_files(output_directory, files, inputs, origin)

    manifest = Manifest(output_directory)
    input_paths = {path.resolve() for path in inputs}
    other_exports = manifest.list_other_exports(origin) if is_full_export else []
    stale_names = [
        name for name in other_exports if name not in files and (output_directory / name).resolve() not in input_paths
    ]
    if stale_names:
        backup_directory = result.backup_directory or create_backup_directory(output_directory)
        for name in stale_names:
            (output_directory / name).rename(backup_directory / name)
        result.notes += (f"moved {format_truncated_list(stale_names, 8)}, of another run, to {backup_directory}",)

    similar_names = _find_export_like_names(path.name for path in output_directory.iterdir() if path.name not in files)
    unrelated_names = [name for name in similar_names if manifest.get_origin(name) != origin]
    if unrelated_names:
        result.notes += (
            f"{output_directory} also holds {format_truncated_list(unrelated_names, 8)}, which may not be of this run",
        )
    return result


def _find_export_like_names(names: Iterable[str]) -> list[str]:
    stems = {
        name
        for view_class in get_view_registry().values()
        if view_class.source_type is Run
        for name in (view_class.name, *view_class.table_names)
    }
    pattern = re.compile(rf"(report-figure|{'|'.join(stems)})(-\d+)?\.(csv|md|tex|png|svg|pdf|html)")
    return sorted(name for name in names if name in FORMATTER_BY_FILE_NAME or pattern.fullmatch(name))
