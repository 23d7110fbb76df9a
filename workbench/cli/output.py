"""Terminal output: results on standard output, and progress and messages on standard error."""

import os
import sys
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from rich.console import Console
from rich.text import Text

from workbench.core.display import Block
from workbench.core.progress import COMPILING_MESSAGE, Progress, compiling_event
from workbench.core.system.preferences import Preferences
from workbench.core.system.threads import get_default_job_count
from workbench.reporting.export.safe_write import ExportResult
from workbench.reporting.render.glyphs import get_translation_table
from workbench.reporting.render.pages import render_blocks
from workbench.reporting.render.text import sanitize_line

DEFAULT_MAX_ROWS = 120
_CHART_HEIGHT = 22
_PIPED_WIDTH = 120
_BAR_WIDTH = 20
_DEFAULT_TERMINAL_WIDTH = 80
_PROGRESS_INTERVAL_SECONDS = 0.2


def print_message(message: str) -> None:
    """Print `message` to standard error as one line."""
    print(sanitize_line(message), file=sys.stderr)


def print_blocks(blocks: Sequence[Block], title: str = "", max_rows: int = DEFAULT_MAX_ROWS) -> None:
    """Print `blocks` under `title`, truncating each table to `max_rows` rows."""
    console = Console(width=None if sys.stdout.isatty() else _PIPED_WIDTH)
    lines = [Text(sanitize_line(title), "bold underline")] if title else []
    lines += render_blocks(blocks, console.width, _CHART_HEIGHT, max_rows)
    translation_table = get_translation_table(Preferences.load().drawing)
    for line in lines:
        line.plain = line.plain.translate(translation_table)
        line.rstrip()
    console.print(Text("\n").join([*lines, Text()]), soft_wrap=True)


def print_rows(rows: Sequence[Sequence[str]]) -> None:
    """Print `rows` in aligned columns. Nothing is truncated, so the output can be searched with grep."""
    column_widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        line = "  ".join(map(str.ljust, row, column_widths, strict=True))
        print(sanitize_line(line.rstrip()))


def print_written_paths(paths: Sequence[Path]) -> None:
    """Print the names of the exported `paths`, and the export's warnings."""
    if paths:
        file_names = ", ".join(path.name for path in paths)
        print_message(f"wrote {file_names} to {paths[0].parent}")
    if isinstance(paths, ExportResult):
        for note in paths.notes:
            print_message(f"warning: {note}")


@contextmanager
def display_progress(progress: Progress | None = None) -> Iterator[Progress]:
    """Yield `progress`, or a new Progress, and display it on one line if standard error is a terminal."""
    progress = progress or Progress(get_default_job_count())
    stop_event = threading.Event()
    thread = threading.Thread(target=_poll_progress, args=(progress, stop_event), daemon=True)
    thread.start()
    try:
        yield progress
    finally:
        stop_event.set()
        thread.join()


def _poll_progress(progress: Progress, stop_event: threading.Event) -> None:
    """Redraw the line for `progress` periodically until `stop_event` is set."""
    has_reported_compilation = False
    with suppress(OSError):  # the terminal may hang up
        while not stop_event.wait(_PROGRESS_INTERVAL_SECONDS):
            if compiling_event.is_set() and not has_reported_compilation:
                _write_progress_line("")
                print_message(COMPILING_MESSAGE)
                has_reported_compilation = True
            _write_progress_line(_format_progress(progress))
        _write_progress_line("")


def _format_progress(progress: Progress) -> str:
    """Return the stage of `progress`, after a bar and a percentage if the completed fraction is known."""
    stage = sanitize_line(progress.stage)
    fraction_done = progress.fraction_done
    if fraction_done is None:
        return stage
    bar = "#" * round(min(fraction_done, 1) * _BAR_WIDTH)
    return f"[{bar:-<{_BAR_WIDTH}}] {fraction_done:4.0%} {stage}"


def _write_progress_line(line: str) -> None:
    """Overwrite the current line of standard error with `line`, cropped so that it cannot wrap, if it is a terminal."""
    if sys.stderr.isatty():
        text = Text(line)
        text.truncate((os.get_terminal_size(sys.stderr.fileno()).columns or _DEFAULT_TERMINAL_WIDTH) - 1)
        print(f"\r{text.plain}\x1b[K", end="", file=sys.stderr, flush=True)
