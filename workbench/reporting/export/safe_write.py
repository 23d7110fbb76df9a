"""Atomic writing of exported files. Every file that is written for the user goes through `write_files`."""

import os
import shutil
import tempfile
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, suppress
from itertools import count, product
from pathlib import Path
from typing import TYPE_CHECKING

from workbench.core.display import Page
from workbench.core.errors import InputError, WorkbenchError, format_truncated_list
from workbench.core.system.staging import remove_abandoned_exports, stage_file
from workbench.core.system.temporary import remove_abandoned_files
from workbench.reporting.export.manifest import Manifest, hash_file

if TYPE_CHECKING:
    from workbench.experiments.results.dataset_summary import DatasetSummary
    from workbench.experiments.results.run import Run

type FileWriters = dict[str, Callable[[Path], None]]  # file name -> function that writes that file to a path


class ExportResult(list[Path]):
    """The paths that an export wrote, with notes about other files in the output directory."""

    notes: tuple[str, ...] = ()
    backup_directory: Path | None = None


def write_files(output_directory: Path, files: FileWriters, inputs: Iterable[Path], origin: str = "") -> ExportResult:
    """Write `files` to `output_directory`, and record them as exported from the run `origin`.

    All are written under temporary names first, so a failure never mixes two exports in one directory.
    Content that workbench did not write is copied to a backup directory before it is replaced.
    """
    existing_paths = [output_directory / name for name in files if (output_directory / name).exists()]
    check_overwritable(existing_paths, list(inputs))
    output_directory.mkdir(parents=True, exist_ok=True)
    remove_abandoned_exports()
    remove_abandoned_files(output_directory)
    staged_paths: dict[str, Path] = {}
    with ExitStack() as stack:
        try:
            for name, write in files.items():
                path = output_directory / name
                mode = 0o600 if path.exists() else 0o666
                temporary_path = stack.enter_context(stage_file(_get_staging_directory(path), path.suffix, mode))
                write(temporary_path)
                staged_paths[name] = temporary_path
        except WorkbenchError:
            if not existing_paths:  # nothing can be mixed up, so the files before the failed one are kept
                _install_files(output_directory, staged_paths, origin)
            raise
        return _install_files(output_directory, staged_paths, origin)


def create_backup_directory(output_directory: Path) -> Path:
    """Create and return the first of `earlier-1`, `earlier-2`, ... that `output_directory` lacks."""
    paths = (output_directory / f"earlier-{number}" for number in count(1))
    while True:
        path = next(paths)
        with suppress(FileExistsError):
            path.mkdir()
            return path


def iter_input_paths(subject: Run | DatasetSummary | Page) -> Iterator[Path]:
    """Yield the files and document directories that `subject` was computed from."""
    # Imported here, so that predicting with a model file does not load every model.
    from workbench.experiments.config.config import Config
    from workbench.experiments.config.keys import get_key_options
    from workbench.experiments.results.dataset_summary import DatasetSummary

    if isinstance(subject, Page):
        return
    if isinstance(subject, DatasetSummary):
        all_values = [subject.params]
    else:
        all_values = subject.all_params
        if subject.file:
            yield Path(subject.file)

    path_keys = {"model.file", *(key for key, option in get_key_options().items() if option.is_path)}
    paths = set()
    reader_options = set()
    for values in all_values:
        paths |= {Path(str(values[key])) for key in path_keys if values.get(key)}
        data_keys = [key for key in values if key.startswith("data.") and key != "data.positive"]
        reader_options.add(tuple((key, values[key]) for key in data_keys))
    yield from filter(Path.is_file, paths)
    for options in reader_options:
        with suppress(InputError, OSError):  # the source may have been deleted
            yield from Config.resolve({**dict(options), "split.kind": "none"}).data.get_paths()


def check_overwritable(existing_paths: Sequence[Path], inputs: Sequence[Path]) -> None:
    """Raise InputError if a path in `existing_paths` is one of `inputs`, a directory or read-only."""
    for path, source in product(existing_paths, filter(Path.exists, inputs)):
        if path.samefile(source) or path.resolve().is_relative_to(source.resolve()):
            raise InputError(f"that would overwrite {path}, which is an input; choose another name or directory")
    for path in existing_paths:
        if path.is_dir() or not os.access(path, os.W_OK):
            raise InputError(f"{path} is {'a directory' if path.is_dir() else 'read-only'}, so nothing was written")


def _get_staging_directory(path: Path) -> Path:
    """Return the directory of the file that `path` resolves to, where a rename is atomic."""
    return Path(tempfile.gettempdir()) if _is_stream(path) else path.resolve().parent


def _install_files(output_directory: Path, staged_paths: Mapping[str, Path], origin: str) -> ExportResult:
    """Rename each temporary file in `staged_paths` to its name in `output_directory`, after any backups."""
    manifest = Manifest(output_directory)
    result = ExportResult(output_directory / name for name in staged_paths)
    hashes = {name: hash_file(staged_paths[name]) for name in staged_paths if not _is_stream(output_directory / name)}
    user_files = [name for name in hashes if _has_user_content(output_directory / name, hashes[name], manifest)]
    if user_files:
        backup_directory = create_backup_directory(output_directory)
        for name in user_files:
            shutil.copy2(output_directory / name, backup_directory / name)
        names = format_truncated_list(user_files, 8)
        result.notes = (f"replaced {names}, which may have held your own work; a copy is in {backup_directory}",)
        result.backup_directory = backup_directory
    for path, temporary_path in zip(result, staged_paths.values(), strict=True):
        if _is_stream(path):
            with temporary_path.open("rb") as staged_file, path.open("wb") as stream:
                shutil.copyfileobj(staged_file, stream)
            continue
        if path.exists():
            shutil.copymode(path, temporary_path)
        temporary_path.replace(path.resolve())
    if hashes:
        manifest.record_files(hashes.items(), origin)
    return result


def _has_user_content(path: Path, new_hash: str, manifest: Manifest) -> bool:
    """Return whether replacing `path` with content of `new_hash` would lose what workbench did not write."""
    if not path.exists() or path.stat().st_size == 0:
        return False
    return manifest.get_origin(path.name) is None and hash_file(path) != new_hash


def _is_stream(path: Path) -> bool:
    """Return whether `path` is a special file, such as /dev/stdout, which must not be replaced."""
    return path.exists() and not path.is_file()
