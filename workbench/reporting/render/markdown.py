"""Tables and notes as Markdown, with users' text escaped."""

import re
from collections.abc import Callable, Sequence

from workbench.core.display import Note, Table
from workbench.reporting.render.tables import get_cell_formatter
from workbench.reporting.render.text import sanitize_line, sanitize_text


def render_markdown(title: str, tables: Sequence[Table]) -> str:
    return "\n\n".join([f"**{escape_text(title)}**", *map(render_block, tables)]) + "\n"


def escape_text(text: str) -> str:
    escaped = re.sub(r"[\\`*_\[\]<>|&~#$!]", r"\\\g<0>", sanitize_line(text))
    return mark_indentation(escaped).replace("\0", "&nbsp;&nbsp;")


def render_block(block: Table | Note) -> str:
    if isinstance(block, Note):
        return _render_note(block)
    header, *rows = format_cells(block, escape_text)
    alignments = ["---:" if dtype.is_numeric() else "---" for dtype in block.display_frame.dtypes]
    table_text = "\n".join(f"| {' | '.join(row)} |" for row in (header, alignments, *rows))
    return f"{_render_paragraph(block.title)}\n\n{table_text}" if block.title else table_text


def _render_note(note: Note) -> str:
    text = note.cli_text or note.text
    if note.kind == "verbatim":
        longest_backtick_run = max(map(len, re.findall("`+", text)), default=0)
        fence = "`" * max(3, longest_backtick_run + 1)
        return f"{fence}\n{sanitize_text(text).rstrip()}\n{fence}"
    prefix = "> " if note.kind == "warning" else ""
    return prefix + _render_paragraph(text)


def _render_paragraph(text: str) -> str:
    """Escape `text`, including a leading number or sign that would start a list."""
    return re.sub(r"^(\d+(?=[.)]( |$))|(?=[-+]))", r"\1\\", escape_text(text))


def mark_indentation(text: str) -> str:
    """Strip `text`, but keep the indentation of a tree's branch as one null character per space."""
    return re.sub(r"^[ │]*(?=[├└])", lambda match: match[0].replace(" ", "\0"), text).strip()


def format_cells(table: Table, escape: Callable[[str], str]) -> list[list[str]]:
    """Return the header and the rows of `table`, formatted as on the screen and passed through `escape`."""
    columns = []
    for heading, column in zip(_get_headings(table), table.display_frame, strict=True):
        format_cell = get_cell_formatter(column, table)
        columns.append([escape(heading), *(escape(format_cell(value)) for value in column)])
    return [list(row) for row in zip(*columns, strict=True)]


def _get_headings(table: Table) -> list[str]:
    """Return the column headings of `table`, with defaults for those that the screen leaves blank."""
    first_default = next((name for name in ("fact", "check") if name in table.frame.columns), "measure")
    other_default = "evidence" if first_default == "check" else "value"
    headings = []
    for index, name in enumerate(table.display_frame.columns):
        if name.strip() or not table.name:
            headings.append(table.get_column_heading(name))
        else:
            headings.append(other_default if index else first_default)
    return headings
