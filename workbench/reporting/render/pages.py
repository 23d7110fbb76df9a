"""The layout of a page's blocks as numbered lines, which the app scrolls and the command line prints."""

from bisect import bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate, pairwise

from rich.console import Console
from rich.text import Text

from workbench.core.display import Block, Chart, Note, Table
from workbench.reporting.render.charts import render_chart
from workbench.reporting.render.tables import TableLines
from workbench.reporting.render.text import sanitize_line, sanitize_text

type _Section = list[Text] | TableLines

_NOTE_STYLES = {"hint": "dim", "warning": "color(166)"}
_SUPPORTING_SPAN_STYLE = "bold reverse color(33)"
_OPPOSING_SPAN_STYLE = "underline color(166)"
_MIN_INSET_HEIGHT = 9
_MAX_INSET_HEIGHT = 12
_MIN_INSET_WIDTH = 24
_MIN_WIDTH_BESIDE_INSET = 52
_MIN_PAGE_WIDTH_FOR_INSET = 72
_MIN_SPACIOUS_HEIGHT = 22  # a shorter page with an inset omits some blank lines
_MAX_RESERVED_LINES = 6  # for each table or note that shares a page with a chart
_console = Console()


@dataclass(frozen=True)
class RowRef:
    """A reference to one row of a rendered table."""

    table_lines: TableLines
    row_index: int


class PageLayout:
    """The lines of a page. An inset is a small chart that is drawn to the right of the blocks that follow it."""

    def __init__(
        self, blocks: Sequence[Block], width: int, height: int, skip_count: int = 0, cursor: int | None = None
    ) -> None:
        """Lay out `blocks`, giving charts the part of `height` that is left, and omitting `skipped` table columns."""
        self.size = width, height
        self._sections: list[_Section] = []
        self._inset_lines: dict[int, Text] = {}
        inset_width = max(min(width - _MIN_WIDTH_BESIDE_INSET, width * 2 // 5), _MIN_INSET_WIDTH)
        self._inset_column = width - inset_width

        allows_inset = width >= _MIN_PAGE_WIDTH_FOR_INSET
        if allows_inset:
            blocks = _move_insets_below_wide_tables(blocks, width, self._inset_column - 1)
        else:
            blocks = sorted(blocks, key=is_inset)
        is_compact = height < _MIN_SPACIOUS_HEIGHT and allows_inset and any(map(is_inset, blocks))

        chart_by_section = {}
        previous_block = None
        for block in blocks:
            omits_gap = is_compact and (isinstance(block, Note) or previous_block is blocks[0])
            if previous_block and not omits_gap and _needs_blank_line(previous_block, block):
                self._sections.append([Text()])
            line_index = self._count_lines()
            if not isinstance(block, Chart):
                block_width = self._inset_column - 1 if line_index in self._inset_lines else width
                self._sections += _build_sections(block, block_width, skip_count)
            elif allows_inset and is_inset(block):
                inset_height = min(max(height // 2 + 1, _MIN_INSET_HEIGHT), _MAX_INSET_HEIGHT)
                self._inset_lines = dict(enumerate(render_chart(block, inset_width, inset_height, cursor), line_index))
                continue
            else:
                chart_by_section[len(self._sections)] = block
                self._sections.append([])
            previous_block = block

        reserved_height = sum(min(_count_section_lines(section), _MAX_RESERVED_LINES) for section in self._sections)
        for section_index, chart in chart_by_section.items():
            chart_height = max(height - reserved_height, chart.min_height)
            self._sections[section_index] = render_chart(chart, width, chart_height, cursor)
        inset_end = max(self._inset_lines, default=-1) + 1
        self._sections.append([Text()] * (inset_end - self._count_lines()))
        self._section_starts = [0, *accumulate(map(_count_section_lines, self._sections))]

    def append_inset(self, line_index: int, text: Text) -> Text:
        """Return `text`, followed by the part of the inset that is on line `line_index`, if any."""
        if line_index not in self._inset_lines:
            return text
        return Text.assemble(text, " " * (self._inset_column - text.cell_len), self._inset_lines[line_index])

    def __len__(self) -> int:
        return self._section_starts[-1]

    def get_line(self, line_index: int) -> Text | RowRef:
        """Return the text of line `line_index`, or a reference to it if it is a row of a table."""
        section_index = bisect_right(self._section_starts, line_index) - 1
        section = self._sections[section_index]
        offset = line_index - self._section_starts[section_index]
        return RowRef(section, offset) if isinstance(section, TableLines) else section[offset]

    @property
    def tables(self) -> list[tuple[int, TableLines]]:
        """The line index of each table's first row, and the table."""
        pairs = zip(self._section_starts, self._sections, strict=False)
        return [(start, section) for start, section in pairs if isinstance(section, TableLines)]

    def _count_lines(self) -> int:
        return sum(map(_count_section_lines, self._sections))


def render_blocks(blocks: Sequence[Block], width: int, height: int, max_rows: int) -> Iterator[Text]:
    """Yield the lines of `blocks` for the command line, with at most `max_rows` rows of each table."""
    layout = PageLayout([_use_shell_text(block) for block in blocks], width, height)
    line_index = 0
    while line_index < len(layout):
        line = layout.get_line(line_index)
        if isinstance(line, Text):
            yield layout.append_inset(line_index, line)
            line_index += 1
            continue
        table = line.table_lines
        row_count = len(table.frame)
        for row_index in range(min(row_count, max_rows)):
            yield layout.append_inset(line_index + row_index, table.render_row(row_index))
        omissions = []
        if row_count > max_rows:
            omissions.append(f"{row_count - max_rows:,} more rows")
        if table.hidden_column_count:
            omissions.append(f"{table.hidden_column_count:,} more columns")
        if omissions:
            yield Text(f"… and {' and '.join(omissions)}; --out DIR writes them all", "dim")
        line_index += row_count


def is_inset(block: Block) -> bool:
    return isinstance(block, Chart) and block.is_inset


def _move_insets_below_wide_tables(blocks: Sequence[Block], width: int, width_beside_inset: int) -> list[Block]:
    """Swap each inset with the table that follows it, if that table is wider than `width_beside_inset`."""
    reordered = list(blocks)
    for index, (block, next_block) in enumerate(pairwise(blocks)):
        if not (is_inset(block) and isinstance(next_block, Table)):
            continue
        if TableLines(next_block, width).width > width_beside_inset:
            reordered[index : index + 2] = next_block, block
    return reordered


def _use_shell_text(block: Block) -> Block:
    return replace(block, text=block.cli_text) if isinstance(block, Note) and block.cli_text else block


def _needs_blank_line(previous_block: Block, block: Block) -> bool:
    """Return whether to separate two blocks. A chart's heading does that, and consecutive hints or warnings join."""
    if isinstance(block, Note) and isinstance(previous_block, Note):
        return block.kind == "plain" or block.kind != previous_block.kind
    return not isinstance(block, Chart)


def _count_section_lines(section: _Section) -> int:
    return len(section.frame) if isinstance(section, TableLines) else len(section)


def _style_note(note: Note) -> Text:
    text = Text("! " if note.kind == "warning" else "", _NOTE_STYLES.get(note.kind, ""))
    position = 0
    for start, end, is_supporting in note.highlights:
        text.append(sanitize_text(note.text[position:start]))
        text.append(
            sanitize_text(note.text[start:end]), _SUPPORTING_SPAN_STYLE if is_supporting else _OPPOSING_SPAN_STYLE
        )
        position = end
    return text.append(sanitize_text(note.text[position:].rstrip()))


def _build_sections(block: Table | Note, width: int, skipped_column_count: int) -> list[_Section]:
    if isinstance(block, Note):
        return [list(_style_note(block).wrap(_console, width))]
    table_lines = TableLines(block, width, skipped_column_count)
    header_lines = []
    if block.title:
        header_lines.append(Text(sanitize_line(block.title), "italic"))
    if table_lines.has_header:
        header_lines.append(table_lines.render_header())
    body = table_lines if len(block.display_frame) else [Text("no rows", "dim")]
    return [header_lines, body]
