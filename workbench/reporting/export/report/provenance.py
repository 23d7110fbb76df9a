"""The provenance of a run: the hashes of its source files and the versions of its software."""

import hashlib
import json
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import polars as pl

from workbench.core.display import Block, Note, Table
from workbench.core.errors import InputError
from workbench.core.progress import Progress
from workbench.core.system.paths import get_home_path
from workbench.core.system.threads import get_default_job_count
from workbench.datasets.corrections import apply_label_corrections
from workbench.datasets.frame_registry import is_frame_source
from workbench.experiments.config.config import build_reader
from workbench.experiments.results.fit import FitResult
from workbench.experiments.results.run import Run


def load_versions(run: Run) -> dict[str, str]:
    """Return the software versions that `run` recorded, which may differ from the installed ones."""
    with suppress(OSError, ValueError, KeyError):
        header = json.loads((get_home_path("runs") / run.id / "run.json").read_bytes())
        return dict(header["versions"])
    return {}


def describe_sources(run: Run) -> Iterator[Block]:
    """Yield the fingerprint of each dataset of `run`, and the SHA-256 of each of its files."""
    fit_by_dataset = {(fit.dataset_name, fit.fingerprint): fit for fit in run.finished}
    for fit in fit_by_dataset.values():
        yield Note(
            f"{fit.dataset_title} has the fingerprint {fit.fingerprint}, a digest of its rows as they were read."
        )
        if any(is_frame_source(str(fit.params.get(key))) for key in ("data.source", "data.test")):
            yield Note("Rows were given in Python, so no file is hashed.", "hint")
            continue
        try:
            paths = _verify_source_files(fit)
            rows = [(path.name + ("/" if path.is_dir() else ""), _hash_path(path)) for path in paths]
        except InputError, OSError:
            yield Note("Its source has changed or gone since the run, so no file's hash is given.", "warning")
            continue
        if rows:
            yield Table("", pl.DataFrame(rows, ["file", "SHA-256"], orient="row"))
        else:
            yield Note("It comes from no file.", "hint")


def _verify_source_files(fit: FitResult) -> list[Path]:
    """Return the paths that `fit` was read from, or raise InputError if reading them again gives other rows."""
    reader = build_reader(fit.params)
    correction_paths = [Path(reader.corrections)] if reader.corrections else []
    paths = [*reader.get_paths(), *correction_paths]
    if not paths:
        return []
    dataset = replace(reader, positive=None, corrections=None).read(Progress(get_default_job_count()))
    for path in correction_paths:
        dataset = apply_label_corrections(dataset, path)
    if dataset.fingerprint != fit.fingerprint:
        raise InputError(f"{fit.dataset_name} has changed")
    return paths


def _hash_path(path: Path) -> str:
    """Return the SHA-256 of a file, or of the `sha256sum` output for a directory's files in order of path."""
    if not path.is_dir():
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    names = sorted(child.relative_to(path).as_posix() for child in path.rglob("*") if child.is_file())
    listing = "".join(f"{_hash_path(path / name)}  {name}\n" for name in names)
    return hashlib.sha256(listing.encode(errors="surrogateescape")).hexdigest()
