"""Write labelled rows in batches, in the format that a file's extension names."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import polars as pl

from workbench.core.errors import InputError
from workbench.core.system.temporary import create_scratch_directory
from workbench.reporting.render.files import write_csv

type BatchWriter = Callable[[pl.DataFrame, bool], None]  # takes a batch, and whether to discard the earlier ones

_SEPARATORS = {".csv": ",", ".txt": ",", "": ",", ".tsv": "\t"}


def is_delimited_format(file_name: str) -> bool:
    """Return whether labels are written to `file_name` as CSV or TSV."""
    return Path(file_name).suffix.lower() in _SEPARATORS


@contextmanager
def open_label_writer(path: Path, file_name: str, verbatim: bool = False) -> Iterator[BatchWriter]:
    """Yield a function that writes batches to `path`, in the format of the extension of `file_name`.

    In CSV and TSV, spreadsheet formulas are escaped unless `verbatim` is set.
    """
    suffix = Path(file_name).suffix.lower()
    if suffix in _SEPARATORS:
        yield lambda batch, overwrite: write_csv(batch, path, overwrite, _SEPARATORS[suffix], verbatim)
    elif suffix in (".jsonl", ".ndjson"):
        yield partial(_write_json_lines, path)
    elif suffix == ".parquet":
        with create_scratch_directory() as directory:
            part_paths: list[Path] = []
            yield partial(_write_parquet_part, directory, part_paths)
            pl.scan_parquet(part_paths, glob=False).sink_parquet(path)
    else:
        raise InputError(f"cannot write labels as '{suffix}'; end the file name in .csv, .tsv, .jsonl or .parquet")


def write_labels(table: pl.DataFrame, file_name: str, path: Path) -> None:
    """Write all of `table` to `path`, in the format of the extension of `file_name`."""
    with open_label_writer(path, file_name) as write_batch:
        write_batch(table, True)


def _write_json_lines(path: Path, batch: pl.DataFrame, overwrite: bool) -> None:
    with path.open("wb" if overwrite else "ab") as file:
        batch.write_ndjson(file)


def _write_parquet_part(directory: Path, part_paths: list[Path], batch: pl.DataFrame, overwrite: bool) -> None:
    """A Parquet file cannot be appended to, so write `batch` to its own file and add that to `part_paths`."""
    if overwrite:
        part_paths.clear()
    part_paths.append(directory / f"{len(part_paths)}.parquet")
    batch.write_parquet(part_paths[-1])
