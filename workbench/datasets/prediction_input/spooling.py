"""Spooling of standard input and other pipes to a file, since the readers need random access and a file extension."""

from collections.abc import Mapping
from pathlib import Path
from typing import IO

from workbench.core.pipeline import InputSpec
from workbench.core.progress import Progress
from workbench.datasets.files import read_head
from workbench.datasets.readers.csv_dialect import find_delimiter_by_header, is_delimited

_STEM = "stdin"
_BUFFER_SIZE = 1 << 20
_COMPRESSION_SUFFIXES = {
    b"\x1f\x8b": ".gz",
    b"BZh91AY&SY": ".bz2",
    b"\xfd7zXZ\0": ".xz",
    b"\x28\xb5\x2f\xfd": ".zst",
}


def spool_stream(stream: IO[bytes], directory: Path, inputs: Mapping[str, InputSpec], progress: Progress) -> Path:
    """Copy `stream` to a file in `directory`, and return its path, whose extension names the detected format.

    `inputs` are the model's input columns.
    """
    chunk = stream.read(_BUFFER_SIZE)
    compression_suffix = next(
        (suffix for magic, suffix in _COMPRESSION_SUFFIXES.items() if chunk.startswith(magic)), ""
    )
    path = directory / f"{_STEM}{compression_suffix}"
    with path.open("wb") as file:
        while chunk:
            file.write(chunk)
            progress.report_stage(f"reading the input: {file.tell() / 1e6:,.0f} MB")
            chunk = stream.read(_BUFFER_SIZE)
    return path.rename(directory / f"{_STEM}{_detect_format_suffix(path, inputs)}{compression_suffix}")


def _detect_format_suffix(path: Path, inputs: Mapping[str, InputSpec]) -> str:
    """Return the extension for the content of `path`, or "" to leave the detection to the readers."""
    head = read_head(path)
    if head.startswith("PAR1\x15"):
        return ".parquet"
    if head.lstrip().startswith('{"') or head.lstrip().startswith('{ "'):
        return ".jsonl"
    if head.lstrip().startswith("[") and head.lstrip("[ \t\r\n").startswith("{"):
        return ".json"
    if find_delimiter_by_header(path, inputs):
        return ".csv"
    is_single_text = [input_spec.kind for input_spec in inputs.values()] == ["text"]
    # A table whose text column was renamed must be an error, and not one document per line.
    return ".txt" if is_single_text and not is_delimited(head.encode("latin-1").decode(errors="ignore")) else ""
