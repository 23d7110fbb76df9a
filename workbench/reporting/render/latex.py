"""Tables as LaTeX that needs no package, fits the page and compiles for any text."""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from itertools import batched, groupby, pairwise
from math import ceil

from workbench.core.display import Table
from workbench.reporting.render.markdown import format_cells, mark_indentation
from workbench.reporting.render.text import sanitize_line

_GREEK_COMMANDS = """alpha beta gamma delta varepsilon zeta eta theta iota kappa lambda mu nu xi pi rho varsigma
sigma tau upsilon varphi chi psi omega Gamma Delta Theta Lambda Xi Pi Sigma Upsilon Phi Psi Omega"""
_SYMBOL_COMMANDS = """pm leq geq rightarrow leftarrow uparrow downarrow times div cdot approx neq infty in
surd star bullet |"""
_MATH_COMMANDS = dict(
    zip(
        "αβγδεζηθικλμνξπρςστυφχψωΓΔΘΛΞΠΣΥΦΨΩ±≤≥→←↑↓×÷·≈≠∞∈√★●‖",
        f"{_GREEK_COMMANDS} {_SYMBOL_COMMANDS}".split(),
        strict=True,
    )
)
_LETTER_COMMANDS = dict(zip("ßæÆœŒøØłŁı§£", "ss ae AE oe OE o O l L i S pounds".split(), strict=True))  # noqa: SIM905
_COMBINING_MARKS = "\u0300\u0301\u0302\u0303\u0304\u0306\u0307\u0308\u030a\u030b\u030c\u0323\u0327"
_ACCENT_COMMANDS = dict(zip(_COMBINING_MARKS, "`'^~=u.\"rHvdc", strict=True))
_LATEX_BY_CHARACTER = {
    **{character: "\\" + character for character in "&%$#_{}"},
    **{character: rf"\ensuremath{{\{name}}}" for character, name in _MATH_COMMANDS.items()},
    **{character: rf"{{\{name}}}" for character, name in _LETTER_COMMANDS.items()},
    **{character: rf"\ensuremath{{^{power}}}" for power, character in enumerate("⁰¹²³⁴⁵⁶⁷⁸⁹")},
    **{character: rf"\ensuremath{{_{index}}}" for index, character in enumerate("₀₁₂₃₄₅₆₇₈₉")},
    **dict(zip("οΑΒΕΖΗΙΚΜΝΟΡΤΧ", "oABEZHIKMNOPTX", strict=True)),
    **{"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "|": r"\textbar{}"},
    **{"<": r"\textless{}", ">": r"\textgreater{}", "[": "{[}", "]": "{]}", "*": "{*}", "`": r"\textasciigrave{}"},
    **{'"': r"\texttt{\char34}", "‘": "{`}", "’": "{'}", "“": "{``}", "”": "{''}", "…": r"\ldots{}"},
    **{"−": r"\ensuremath{-}", "–": "{--}", "—": "{---}", "°": r"\ensuremath{^\circ}", "µ": r"\ensuremath{\mu}"},
    **{"€": r"\texteuro{}", "½": "1/2", "├": "+", "└": "+", "│": r"\textbar{}", "�": "?", "\0": "~~", "\xa0": "~"},
}  # fmt: skip
_OTHER_SCRIPT_MACRO = r"""% XeLaTeX and LuaLaTeX typeset other scripts, given a font; pdfLaTeX shows their code points.
\providecommand{\otherscript}[2]{\ifdefined\Umathchar#1\else#2\fi}"""
# Sizes on a page of the article class, in characters and lines.
_PAGE_WIDTH = 76
_PAGE_HEIGHT = 42
_COLUMN_GAP = 3
_MAX_COLUMN_WIDTH = 36
_MAX_CELL_LENGTH = 400
_MAX_PENDING_FLOATS = 16  # LaTeX fails if more floats wait for a position


def render_latex(pages: Sequence[tuple[str, Sequence[Table]]]) -> str:
    """Return a `table` environment for each table of each `(title, tables)` in `pages`."""
    floats = [part for title, tables in pages for table in tables for part in _render_floats(title, table)]
    batches = ["\n\n".join(batch) for batch in batched(floats, _MAX_PENDING_FLOATS, strict=False)]
    text = "\n\n\\clearpage\n\n".join(batches) + "\n"
    return f"{_OTHER_SCRIPT_MACRO}\n\n{text}" if r"\otherscript" in text else text


def _render_floats(title: str, table: Table) -> Iterator[str]:
    """Yield `table` in parts that fit a page, each with the header and the key columns."""
    header, *rows = format_cells(table, _normalize_cell)
    widths = [max(map(_measure_width, column)) for column in zip(header, *rows, strict=True)]
    specifiers = [
        _get_column_specifier(width, dtype.is_numeric())
        for width, dtype in zip(widths, table.display_frame.dtypes, strict=True)
    ]
    caption = _escape_text(_normalize_cell(": ".join(filter(None, (title, table.title)))))
    caption_suffix = ""
    padded_widths = [min(width, _MAX_COLUMN_WIDTH) + _COLUMN_GAP for width in widths]
    for column_indices in _paginate_columns(padded_widths, table.key_column_count):
        page_header, *body = ([row[index] for index in column_indices] for row in (header, *rows))
        header_lines = [r"\hline", _render_row(page_header)] if any(page_header) else []
        for page_rows in _paginate_rows(body):
            lines = [
                r"\begin{table}[htbp]",
                r"\centering\small",
                rf"\caption{{{caption}{caption_suffix}}}",
                rf"\begin{{tabular}}{{{''.join(specifiers[index] for index in column_indices)}}}",
                *header_lines,
                r"\hline",
                *map(_render_row, page_rows),
                r"\hline",
                r"\end{tabular}",
                r"\end{table}",
            ]
            yield "\n".join(lines)
            caption_suffix = " (continued)"


def _get_column_specifier(width: int, is_numeric: bool) -> str:
    if width > _MAX_COLUMN_WIDTH:
        return rf"p{{{_MAX_COLUMN_WIDTH / 2:g}em}}"
    return "r" if is_numeric else "l"


def _paginate_columns(widths: Sequence[int], key_count: int) -> list[list[int]]:
    """Return the column indices of each page. The first `key_count` columns repeat if they take at most half of it."""
    if sum(widths[:key_count]) > _PAGE_WIDTH // 2:
        key_count = 1
    key_indices = range(min(key_count, len(widths)))
    pages = _partition_by_size(widths[key_count:], _PAGE_WIDTH - sum(widths[:key_count]))
    return [[*key_indices, *(key_count + index for index in page)] for page in pages]


def _paginate_rows(rows: Sequence[list[str]]) -> list[list[list[str]]]:
    heights = [ceil(max(1, *map(_measure_width, row)) / _MAX_COLUMN_WIDTH) for row in rows]
    return [[rows[index] for index in page] for page in _partition_by_size(heights, _PAGE_HEIGHT)]


def _partition_by_size(sizes: Sequence[int], capacity: int) -> list[list[int]]:
    """Return the indices of `sizes` in consecutive groups whose sizes sum to at most `capacity`."""
    groups: list[list[int]] = [[]]
    group_size = 0
    for index, size in enumerate(sizes):
        if groups[-1] and group_size + size > capacity:
            groups.append([])
            group_size = 0
        groups[-1].append(index)
        group_size += size
    return groups


def _normalize_cell(text: str) -> str:
    text = unicodedata.normalize("NFC", mark_indentation(sanitize_line(text)))
    return text if len(text) <= _MAX_CELL_LENGTH else text[: _MAX_CELL_LENGTH - 1] + "…"


def _measure_width(text: str) -> int:
    return sum(1 if _is_supported(character) else len("U+0000 ") for character in text)


def _render_row(row: Sequence[str]) -> str:
    return " & ".join(map(_escape_text, row)) + r" \\"


def _escape_text(text: str) -> str:
    text = re.sub(r"(?<![\w-])-(?=\d)", "−", text)  # the sign of a negative number
    parts = []
    for is_supported, group in groupby(text, _is_supported):
        characters = "".join(group)
        if not is_supported:
            code_points = " ".join(f"U+{ord(character):04X}" for character in characters)
            parts.append(rf"\otherscript{{{characters}}}{{[{code_points}]}}")
            continue
        for character, next_character in pairwise(characters + " "):
            parts.append(_convert_to_latex(character))
            if character == next_character and character in "-'":  # the pair would form a ligature
                parts.append("{}")
    return "".join(parts)


def _is_supported(character: str) -> bool:
    return bool(_convert_to_latex(character))


def _convert_to_latex(character: str) -> str:
    """Return the LaTeX source of `character`, or an empty string if the standard fonts lack it."""
    if character in _LATEX_BY_CHARACTER or character.isascii():
        return _LATEX_BY_CHARACTER.get(character, character)
    decomposed = unicodedata.normalize("NFD", character)
    letter = decomposed[0]
    accent = decomposed[1:]
    if letter.isascii() and letter.isalpha() and accent in _ACCENT_COMMANDS:
        return rf"\{_ACCENT_COMMANDS[accent]}{{{letter}}}"
    return ""
