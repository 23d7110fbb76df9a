"""Decompression and decoding of data files, within the size limit."""

import bz2
import gzip
import io
import lzma
import zipfile
import zlib
from collections.abc import Callable, Iterator
from compression import zstd
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Any

from workbench.core.errors import Cancelled, InputError
from workbench.core.progress import Progress
from workbench.core.system.limits import CHUNK_SIZE_LIMIT, FILE_SIZE_LIMIT

_BUFFER_SIZE = 1 << 22
_HEAD_SIZE = 4096
_SAMPLE_SIZE = 16 * _BUFFER_SIZE  # decompressed bytes from which the total size is extrapolated
_MAX_TYPICAL_RATIO = 20  # a file with a higher compression ratio is measured before its content is retained
_READ_ERRORS = (EOFError, OSError, RuntimeError, lzma.LZMAError, zipfile.BadZipFile, zlib.error, zstd.ZstdError)


class _ShortReadFile(io.RawIOBase):
    """A file that returns at most 0.1% of its size per read, so that its position tracks a decompressor's progress."""

    def __init__(self, file: IO[bytes], file_size: int) -> None:
        self._file = file
        self._max_read_size = max(file_size // 1_000, 16)

    def read(self, size: int = -1) -> bytes:
        return self._file.read(min(size, self._max_read_size))


def _open_zip_member(file: IO[bytes]) -> IO[bytes]:
    """Open the single member of the zip archive `file`. Raise InputError if it has several or none."""
    archive = zipfile.ZipFile(file)
    names = [name for name in archive.namelist() if not name.endswith("/") and not name.startswith("__MACOSX")]
    if len(names) != 1:
        raise InputError(f"{file.name} contains {len(names)} files; extract it, and open one file or the directory")
    member = archive.getinfo(names[0])
    if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):  # zipfile cannot bound such a read
        FILE_SIZE_LIMIT.enforce(member.file_size / 1e6, f"{Path(file.name).name} decompresses to", "data.source")
    return archive.open(member)


_DECOMPRESSORS: dict[str, Any] = {
    ".gz": gzip.open,
    ".bz2": bz2.open,
    ".xz": lzma.open,
    ".zst": zstd.open,
    ".zip": _open_zip_member,
}


def get_format_suffix(path: Path) -> str:
    """Return the lowercase suffix of `path` without any compression suffix: `.csv` for `data.csv.gz`."""
    if path.suffix.lower() in _DECOMPRESSORS:
        path = path.with_suffix("")
    return path.suffix.lower()


@contextmanager
def _open_decompressed(path: Path) -> Iterator[tuple[IO[bytes], IO[bytes]]]:
    """Yield `(raw_file, decompressed_file)` for `path`. Read errors become InputError."""
    suffix = path.suffix.lower()
    with path.open("rb") as raw_file:
        try:
            source = _ShortReadFile(raw_file, path.stat().st_size) if suffix in (".bz2", ".xz", ".zst") else raw_file
            yield raw_file, _DECOMPRESSORS[suffix](source) if suffix in _DECOMPRESSORS else raw_file
        except _READ_ERRORS as error:
            raise InputError(f"{path.name} is corrupt or truncated: {error}", "data.source") from error


def read_head(path: Path) -> str:
    """Return the start of `path` as Latin-1, for format detection, or "" if it is not a file.

    Byte order marks and NUL bytes are removed, so that ASCII text is readable in any Unicode encoding.
    """
    if not path.is_file():
        return ""
    with _open_decompressed(path) as (_, file):
        head = file.read(_HEAD_SIZE)
    return head.removeprefix(b"\xef\xbb\xbf").lstrip(b"\xff\xfe").replace(b"\0", b"").decode("latin-1")


def read_bytes(path: Path, progress: Progress) -> bytes:
    """Return the decompressed content of `path`. Raise InputError if it exceeds the size limit."""
    file_size = path.stat().st_size
    FILE_SIZE_LIMIT.enforce(file_size / 1e6, f"{path.name} is", "data.source")
    if path.suffix.lower() not in _DECOMPRESSORS:
        progress.report_stage(f"reading {path.name}")
        with _open_decompressed(path) as (raw_file, _):
            return raw_file.read()
    max_retained_size = max(_SAMPLE_SIZE, _MAX_TYPICAL_RATIO * file_size)
    chunks = []
    total_size = 0
    for chunk in _decompress_chunks(path, progress):
        total_size += len(chunk)
        chunks.append(chunk)
        if total_size > max_retained_size:
            chunks.clear()
    if total_size > max_retained_size:
        chunks = list(_decompress_chunks(path, progress))
    return b"".join(chunks)


def _decompress_chunks(path: Path, progress: Progress) -> Iterator[bytes]:
    """Yield the content of `path`, and raise InputError as soon as its estimated size exceeds the limit."""
    file_size = path.stat().st_size
    total_size = 0
    with _open_decompressed(path) as (raw_file, file):
        if path.suffix.lower() == ".zip":
            declared_size = sum(member.file_size for member in zipfile.ZipFile(raw_file).infolist())
            FILE_SIZE_LIMIT.enforce(declared_size / 1e6, f"{path.name} decompresses to", "data.source")
        while chunk := file.read(_BUFFER_SIZE):
            progress.report_stage(f"decompressing {path.name}", raw_file.tell() / file_size)
            total_size += len(chunk)
            estimated_size = total_size * file_size / raw_file.tell() if total_size > _SAMPLE_SIZE else total_size
            lower_bound = max(total_size, estimated_size * 0.8)
            FILE_SIZE_LIMIT.enforce(lower_bound / 1e6, f"{path.name} decompresses to about", "data.source")
            yield chunk


def _detect_encoding(content: bytes) -> str:
    """Return the encoding of `content`. chardet names none for text with many control characters; assume UTF-8."""
    if content.isascii() and b"\0" not in content and b"\x1b" not in content:  # as UTF-16 and ISO 2022 would have
        return "utf-8"
    import chardet

    result = chardet.detect(content, max_bytes=len(content) + 1, encoding_era=chardet.EncodingEra.MODERN_WEB)
    return result["encoding"] or "utf-8"


@contextmanager
def _decode_stream(file: IO[bytes], encoding: str, path: Path) -> Iterator[IO[str]]:
    """Yield `file` as text with Unix line endings. A decoding error becomes an InputError that names `path`."""
    try:
        with io.TextIOWrapper(file, encoding) as text_file:
            yield text_file
    except UnicodeError:
        raise InputError(f"{path.name} is not text in a single encoding; save it again as UTF-8") from None


def read_text(path: Path, progress: Progress) -> str:
    """Return the decompressed and decoded content of `path`, with Unix line endings."""
    content = read_bytes(path, progress)
    with _decode_stream(io.BytesIO(content), _detect_encoding(content), path) as text_file:
        return text_file.read()


def get_chunk_size() -> int:
    """Return the number of bytes in a chunk of a streamed file."""
    return max(int(CHUNK_SIZE_LIMIT.value * 1e6), 1)


def has_multiple_chunks(path: Path) -> bool:
    """Return whether `path` is a file whose decompressed content is larger than one chunk."""
    if not path.is_file():
        return False
    with _open_decompressed(path) as (_, file):
        return len(file.read(get_chunk_size() + 1)) > get_chunk_size()


def _iter_byte_chunks(file: IO[bytes], path: Path, progress: Progress) -> Iterator[bytes]:
    """Yield `file` in chunks of whole lines. A very long line prevents streaming, so the size limit then applies."""
    is_size_checked = False
    while chunk := file.read(get_chunk_size()):
        line_end = file.readline(_BUFFER_SIZE)
        if len(line_end) == _BUFFER_SIZE and b"\r" not in line_end and not is_size_checked:
            for _ in _decompress_chunks(path, progress):
                pass
            is_size_checked = True
        yield chunk + line_end


def open_text_chunks(path: Path, progress: Progress) -> Callable[[], Iterator[str]]:
    """Return a function that iterates over the text of `path` in chunks of whole lines, from the start on each call."""
    with _open_decompressed(path) as (_, file):
        byte_chunks = _iter_byte_chunks(file, path, progress)
        first_chunk = next(byte_chunks, b"")
        # The first chunk holds any byte order mark, but may be ASCII in a file that is not.
        sample = first_chunk + next((chunk for chunk in byte_chunks if not chunk.isascii()), b"")
    if b"\0" in sample:  # a chunk of UTF-16 or UTF-32 may end inside a code unit
        sample = sample[: len(sample) // 4 * 4]
    encoding = _detect_encoding(sample)

    def iter_text_chunks() -> Iterator[str]:
        with _open_decompressed(path) as (raw_file, file), _decode_stream(file, encoding, path) as text_file:
            while chunk := text_file.read(get_chunk_size()) + text_file.readline():
                progress.report_stage(f"reading {path.name}", raw_file.tell() / path.stat().st_size)
                yield chunk

    return iter_text_chunks


def iter_chunk_slices(text: str, boundary: str) -> Iterator[slice]:
    """Yield slices of `text` that can be parsed independently. Each split follows the first character of `boundary`."""
    start = 0
    while start < len(text):
        end = text.find(boundary, start + _BUFFER_SIZE) + 1 or len(text)
        yield slice(start, end)
        start = end


@contextmanager
def translate_read_errors(format_name: str, path: Path) -> Iterator[None]:
    """Convert a library's failure to read `path` as `format_name` into an InputError.

    Libraries raise many exception types on a corrupt file, including Rust panics, which derive from BaseException.
    """
    try:
        yield
    except InputError, Cancelled, MemoryError, KeyboardInterrupt, SystemExit:
        raise
    except BaseException as error:
        details = format_name
        with suppress(TypeError, ValueError):  # liac-arff fails to format a message that contains a %
            details += f": {error}"
        raise InputError(f"{path.name} cannot be read as {details.splitlines()[0][:300]}", "data.source") from error
