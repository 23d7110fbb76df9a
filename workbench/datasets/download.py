"""Downloads of catalog datasets.

Files go to a hidden staging directory, which is moved into place only after validation. Until then it retains the
completed files, so that a retry downloads only the remainder.
"""

import shutil
import tarfile
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from workbench.core.errors import InputError, WorkbenchError
from workbench.core.progress import Progress
from workbench.core.system.paths import get_home_path
from workbench.datasets.catalog import CatalogEntry, Download

_TIMEOUT_SECONDS = 15
_MAX_RETRIES = 2


def download_dataset(entry: CatalogEntry, count_rows: Callable[[Path], int], progress: Progress) -> Path:
    """Download `entry`, validate its size with `count_rows`, and return its directory."""
    if not entry.downloads:
        raise InputError(f"{entry.name} has no download: {entry.install_hint}")
    target_directory = get_home_path("downloads") / entry.name
    staging_directory = target_directory.with_name(f".{entry.name}")
    staging_directory.mkdir(parents=True, exist_ok=True)
    try:
        for download in entry.downloads:
            error_message = _download_file(download, staging_directory, progress)
            if error_message and not download.is_optional:
                hint = f"try again, which keeps the completed files, or {entry.install_hint}"
                raise WorkbenchError(f"could not download {download.file_name} ({error_message}); {hint}")
        _validate_row_count(entry, staging_directory, count_rows)
        if target_directory.exists():
            shutil.copytree(staging_directory, target_directory, dirs_exist_ok=True, copy_function=shutil.move)
        else:
            staging_directory.rename(target_directory)
    finally:
        with suppress(OSError):  # a non-empty directory is retained
            staging_directory.rmdir()
    return target_directory


def _validate_row_count(entry: CatalogEntry, directory: Path, count_rows: Callable[[Path], int]) -> None:
    """Raise WorkbenchError unless the files in `directory` can be read and have `entry.row_count` rows."""
    if not entry.row_count:
        return
    try:
        row_count = count_rows(directory / entry.source_file)
        if row_count != entry.row_count:
            raise WorkbenchError(f"the download of {entry.name} has {row_count:,} rows; expected {entry.row_count:,}")
    except WorkbenchError:
        for download in entry.downloads:
            if not download.sha256:  # an unverified file may be the cause, and would fail every retry
                (directory / download.file_name).unlink(missing_ok=True)
        raise


def _download_file(download: Download, directory: Path, progress: Progress) -> str | None:
    """Save `download` in `directory` from its first working URL. Return the errors if all URLs fail, else None."""
    import pooch

    file_name = download.file_name

    def disable_content_decoding(response: Any, **_: object) -> None:
        # Some servers declare a .gz file's own compression as its Content-Encoding, which requests would decode.
        if file_name.endswith(".gz"):
            response.raw.headers.discard("Content-Encoding")

    def run_downloader(*arguments: object) -> None:
        progress.report_stage(f"downloading {file_name}")
        downloader = pooch.HTTPDownloader(
            progressbar=_ProgressBarAdapter(file_name, progress),
            timeout=_TIMEOUT_SECONDS,
            headers={"Accept-Encoding": "identity"},
            hooks={"response": disable_content_decoding},
        )
        downloader(*arguments)

    pooch.get_logger().setLevel("ERROR")
    error_messages = []
    for url in download.urls:
        fetcher = pooch.Pooch(
            directory, "", {file_name: download.sha256}, {file_name: url}, retry_if_failed=_MAX_RETRIES
        )
        try:
            path = Path(fetcher.fetch(file_name, downloader=run_downloader))
        except OSError as error:  # the base class of every exception in requests
            error_messages.append(f"{_describe_request_error(error)} from {url}")
        except ValueError:
            error_messages.append(f"the file at {url} has the wrong checksum")
        else:
            if download.is_archive:
                _extract_archive(path)
            return None
    return "; ".join(error_messages)


def _describe_request_error(error: OSError) -> str:
    response = getattr(error, "response", None)
    if response is not None:
        return f"HTTP {response.status_code} {response.reason}"
    return error.strerror or type(error).__name__


def _extract_archive(archive_path: Path) -> None:
    """Replace the tar archive at `archive_path` by its regular files, using base names to prevent path traversal."""
    with tarfile.open(archive_path) as archive:
        for member in archive:
            member_file = archive.extractfile(member) if member.isfile() else None
            if member_file:
                with (archive_path.parent / Path(member.name).name).open("wb") as output_file:
                    shutil.copyfileobj(member_file, output_file)
    archive_path.unlink()


@dataclass
class _ProgressBarAdapter:
    """An adapter from the progress bar interface that pooch calls to `Progress`."""

    file_name: str
    progress: Progress
    total: int = 0  # in bytes; set by pooch
    received_bytes: int = 0

    def update(self, byte_count: int) -> None:
        self.received_bytes += byte_count
        fraction_done = min(self.received_bytes / self.total, 1) if self.total else None
        self.progress.report_stage(f"downloading {self.file_name}", fraction_done)

    def reset(self) -> None:
        self.received_bytes = 0

    def close(self) -> None:
        self.reset()
