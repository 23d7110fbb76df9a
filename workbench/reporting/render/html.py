"""A page's blocks as self-contained HTML, with users' text escaped."""

import re
from collections.abc import Iterable
from dataclasses import replace
from html import escape

from workbench.core.display import Block, Chart, Note, Table
from workbench.reporting.render.charts import render_chart
from workbench.reporting.render.figures import Plot, has_matplotlib, render_image
from workbench.reporting.render.markdown import format_cells
from workbench.reporting.render.pages import is_inset
from workbench.reporting.render.text import sanitize_line, sanitize_text

_MAX_ROWS = 200
# No text or background color is set, so that it suits both the light and the dark theme of a notebook.
_STYLE = """
.workbench table { border-collapse: collapse; margin: 1em 0; display: block; overflow-x: auto }
.workbench caption { text-align: left; font-style: italic; white-space: nowrap }
.workbench th, .workbench td { padding: .2em .7em; text-align: left; white-space: pre-wrap }
.workbench th { border-bottom: 1px solid #888 }
.workbench .number { text-align: right; font-variant-numeric: tabular-nums; white-space: nowrap }
.workbench .hint { opacity: .7 }
.workbench .warning { border-left: 3px solid #d78700; padding-left: .6em }
.workbench pre { white-space: pre-wrap; overflow-wrap: anywhere }
.workbench figure { margin: 1em 0 }
.workbench figure pre { white-space: pre; line-height: 1.1 }
.workbench svg { max-width: 100%; height: auto }
.workbench .inset svg { max-width: min(100%, 30em) }
"""


def render_html(blocks: Iterable[Block], title: str = "") -> str:
    """Return `blocks` as an HTML fragment with its own style sheet. Inset charts come last."""
    elements = [render_block(block) for block in sorted(blocks, key=is_inset)]
    if title:
        elements.insert(0, f"<h3>{escape_text(title)}</h3>")
    return wrap_with_style(elements)


def wrap_with_style(elements: Iterable[str]) -> str:
    # The classes stop a notebook from typesetting the text between two dollar signs as mathematics.
    opening_tag = '<div class="workbench tex2jax_ignore mathjax_ignore">'
    return "\n".join([opening_tag, f"<style>{_STYLE}</style>", *elements, "</div>"])


def escape_text(text: str) -> str:
    return escape(sanitize_line(text))


def render_block(block: Block) -> str:
    if isinstance(block, Table):
        return _render_table(block)
    if isinstance(block, Note):
        return _render_note(block)
    if has_matplotlib():
        return render_figure(block)
    chart_text = "\n".join(line.plain.rstrip() for line in render_chart(block, 72, 18))
    return f"<figure><pre>{escape(chart_text)}</pre></figure>"


def render_figure(plot: Plot, title: str = "") -> str:
    """Return `plot` as a `figure` element with inline SVG."""
    document = render_image(plot, title, "svg").decode()
    svg = re.sub(r"<metadata>.*?</metadata>", "", document[document.index("<svg") :], count=1, flags=re.DOTALL)
    attributes = ' class="inset"' if isinstance(plot, Chart) and plot.is_inset else ""
    return f"<figure{attributes}>{svg}</figure>"


def _render_note(note: Note) -> str:
    text = escape(sanitize_text(note.cli_text or note.text).rstrip())
    if note.kind == "verbatim":
        return f"<pre>{text}</pre>"
    return f'<p class="{note.kind}">{text.replace("\n", "<br>")}</p>'


def _render_table(table: Table) -> str:
    header, *rows = format_cells(replace(table, layout=table.display_frame.head(_MAX_ROWS)), escape_text)
    column_attributes = [' class="number"' if dtype.is_numeric() else "" for dtype in table.display_frame.dtypes]

    def render_row(tag: str, row: list[str]) -> str:
        pairs = zip(column_attributes, row, strict=True)
        cells = "".join(f"<{tag}{attributes}>{cell.rstrip()}</{tag}>" for attributes, cell in pairs)
        return f"<tr>{cells}</tr>"

    lines = ["<table>"]
    if table.title:
        lines.append(f"<caption>{escape_text(table.title)}</caption>")
    if any(map(str.strip, header)):
        lines.append(f"<thead>{render_row('th', header)}</thead>")
    lines += ["<tbody>", *(render_row("td", row) for row in rows), "</tbody></table>"]
    omitted_count = len(table.display_frame) - len(rows)
    if omitted_count:
        lines.append(_render_note(Note(f"… and {omitted_count:,} more rows", "hint")))
    return "\n".join(lines)
