"""Detection of the delimiter and quoting of delimited text, and its division into records."""

import io
import re
from collections import Counter
from collections.abc import Callable, Collection, Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path

import polars as pl

from workbench.core.errors import InputError
from workbench.datasets.files import get_format_suffix, read_head
from workbench.datasets.schema.number_syntax import is_numeric_string
from workbench.datasets.schema.raw_table import DELIMITERS

SAMPLE_BYTES = 1 << 16
SAMPLE_CELLS = 40_000
_MAX_SAMPLE_BYTES = 1 << 21
_MIN_SAMPLE_LINES = 6
_MAX_SAMPLE_LINES = 50
_MAX_RECORD_BYTES = 1 << 26  # in a streamed file, a quote that spans more is assumed to be unclosed
_TSV_CELL = r' *(?:"(?:[^"]|"")*" *|[^" \t][^\t]*)?'
_DELIMITER_PRIORITY = ("tab", "semicolon", "comma", "bar", "space")
_QUOTED_TEXT = '(?:[^"]++|"")*+'
_R_LITERAL = r"\b(?:NA|NaN|Inf|TRUE|FALSE)\b|[0-9][eE][-+]?[0-9]"


def find_delimiter_by_header(path: Path, names: Collection[str]) -> str | None:
    """Return the name of the delimiter that splits the first line of `path` into a superset of `names`, or None."""
    header = read_head(path).partition("\n")[0].encode("latin-1").decode(errors="ignore").casefold()
    required_names = set(map(str.casefold, names))
    suffix_default = "tab" if get_format_suffix(path) in (".tsv", ".tab") else "comma"
    for delimiter_name in (suffix_default, "tab", "semicolon", "comma", "bar"):
        if {cell.strip(' "\r') for cell in header.split(DELIMITERS[delimiter_name])} >= required_names:
            return delimiter_name
    return None


def detect_delimiter(content: bytes, suffix: str) -> str:
    """Return the name of the most plausible delimiter of `content`, which comes from a file with `suffix`."""
    raw_lines = islice(io.BytesIO(content[:_MAX_SAMPLE_BYTES]), _MAX_SAMPLE_LINES)
    lines = [line.decode(errors="ignore") for line in raw_lines]
    # The sample has several whole lines even if they are long, or one document's spaces would look like delimiters.
    sample = "".join(lines[: max(_MIN_SAMPLE_LINES, content.count(b"\n", 0, SAMPLE_BYTES))])
    if suffix in (".tsv", ".tab") and "\t" in sample:
        return "tab"
    first_line = sample.lstrip("\n").partition("\n")[0]
    first_line_names = [name for name in _DELIMITER_PRIORITY if DELIMITERS[name] in first_line]
    candidates = [name for name in first_line_names if _has_consistent_field_count(content, DELIMITERS[name])]
    if candidates in ([], ["space"]):  # the first line may be a title
        other_names = [name for name in _DELIMITER_PRIORITY if name not in (*first_line_names, "space")]
        other_candidates = [name for name in other_names if _has_consistent_field_count(content, DELIMITERS[name])]
        candidates = other_candidates + candidates
    if len(candidates) == 1:
        return candidates[0]
    candidates = candidates or _find_fallback_delimiters(sample)
    return max(candidates, key=lambda name: _score_delimiter(sample, DELIMITERS[name]))


def is_delimited(text: str) -> bool:
    """Return whether a delimiter other than the space splits most lines of `text` into equally many fields."""
    return any(_has_consistent_field_count(text.encode(), DELIMITERS[name]) for name in _DELIMITER_PRIORITY[:-1])


def _find_fallback_delimiters(sample: str) -> list[str]:
    """Return the candidate delimiters of a `sample` that is too short or irregular for a consistent field count."""
    lines = [line for line in _mask_quoted_cells(sample).split("\n") if line.strip()]
    candidates = []
    for name in _DELIMITER_PRIORITY[:-1]:
        has_delimiter = [DELIMITERS[name] in line for line in lines]
        if any(has_delimiter[:1]) or sum(has_delimiter) > len(lines) / 2:
            candidates.append(name)
    tokens = " ".join(lines).split()
    has_numeric_tokens = len(tokens) > len(lines) and sum(map(is_numeric_string, tokens)) > len(tokens) / 3
    if has_numeric_tokens or re.match(f'"{_QUOTED_TEXT}" +[^\\s,;|]', sample):
        candidates.append("space")
    return candidates or ["comma"]


def _mask_quoted_cells(text: str) -> str:
    return re.sub(f'"{_QUOTED_TEXT}"', "x", text)


def _score_delimiter(sample: str, delimiter: str) -> float:
    """Return a score from 0 to 1 for `delimiter`. A wrong one leaves the true delimiter in the cells of `sample`."""
    cells = re.split(f"[{delimiter}\n]", _mask_quoted_cells(sample[:SAMPLE_BYTES]))
    scores = []
    for cell in filter(None, map(str.strip, cells)):
        if is_numeric_string(cell) or not re.search(r"[\t;,| ]", cell):
            scores.append(1.0)
        elif re.search(r"[\t;|]|,\S", cell):
            scores.append(0.0)
        else:
            scores.append(0.5 if delimiter != " " else 0.0)
    return sum(scores) / max(len(scores), 1)


def _has_consistent_field_count(content: bytes, delimiter: str) -> bool:
    """Return whether `delimiter` splits over 70% of the first records of `content` into equally many fields (2+)."""
    sample = content[: content.find(b"\n", _MAX_SAMPLE_BYTES) + 1 or None]
    record_counts: Counter[int] = Counter()  # by field count
    with suppress(InputError):
        records = iter_records(normalize_quoting(sample, delimiter), 0, delimiter, "")
        for _, row in islice(records, _MAX_SAMPLE_LINES):
            record_counts[len(row)] += bool(row)
            if record_counts[len(row)] >= max(_MIN_SAMPLE_LINES, SAMPLE_CELLS / (len(row) or 1)):
                break
    threshold = max(1, 0.7 * record_counts.total())
    return any(field_count > 1 and record_count > threshold for field_count, record_count in record_counts.items())


def normalize_quoting(content: bytes, delimiter: str) -> bytes:
    """Return `content` with its stray quotes escaped, if it is TSV and has any."""
    if delimiter == "\t" and has_stray_quotes(lambda: iter([content])):
        return escape_stray_quotes(content)
    return content


def has_r_quoting(content: bytes) -> bool:
    """Return whether `content` quotes its header and every string, as R does, so that an unquoted NA is missing."""
    if not content.startswith(b'"'):
        return False
    sample = content[:SAMPLE_BYTES].decode(errors="ignore")
    unquoted_text = re.sub(f'"{_QUOTED_TEXT}(?:"|\\Z)|{_R_LITERAL}', "", sample)
    if len(content) > SAMPLE_BYTES:
        unquoted_text = unquoted_text.rpartition("\n")[0]  # the sample may end inside a literal
    return not re.search(r"[^\W\d]", unquoted_text)


def clear_unquoted_na(content: bytes, delimiter: str) -> bytes:
    """Return `content` with each unquoted NA cell replaced by an empty cell."""
    if b"NA" not in content:
        return content
    pattern = f'("{_QUOTED_TEXT}")|(?<![^{delimiter}\\n])NA(?![^{delimiter}\\n])'
    return re.sub(pattern.encode(), lambda match: match[1] or b'""', content)


def has_stray_quotes(iter_chunks: Callable[[], Iterator[bytes]]) -> bool:
    """Return whether the TSV text from `iter_chunks` has unbalanced quotes that are literal text.

    Many TSV files do not use quoting. A real multiline cell would start or end on a line with too few fields, so
    the quotes are literal if every line with an unbalanced quote has the full number of tabs.
    """
    if not any(b'"' in chunk for chunk in iter_chunks()):
        return False
    has_malformed_line = False
    line_counts: Counter[int] = Counter()  # by tab count
    unbalanced_tab_counts = set()
    for chunk in iter_chunks():
        lines = pl.Series([chunk]).cast(pl.String).str.split("\n").explode()
        lines = lines.filter(lines != "")
        is_malformed = ~lines.str.contains(f"^{_TSV_CELL}(?:\t{_TSV_CELL})*$")
        has_odd_quote_count = lines.str.count_matches('"', literal=True) % 2 == 1
        tab_counts = lines.str.count_matches("\t", literal=True)
        has_malformed_line |= is_malformed.any()
        line_counts.update(tab_counts.filter(tab_counts > 0).to_list())
        unbalanced_tab_counts |= set(tab_counts.filter(is_malformed | has_odd_quote_count).unique())
    if not has_malformed_line or not line_counts:
        return False
    first_tab_count = next(iter(line_counts))
    modal_tab_count = max(line_counts, key=lambda tab_count: (line_counts[tab_count], tab_count))
    return unbalanced_tab_counts == {max(first_tab_count, modal_tab_count)}


def escape_stray_quotes(content: bytes) -> bytes:
    """Return the TSV `content` with valid quoting for each cell that starts with an unbalanced quote."""

    def quote_cell(match: re.Match[bytes]) -> bytes:
        cell = match[0]
        return cell if re.fullmatch(_TSV_CELL.encode(), cell) else b'"%b"' % cell.replace(b'"', b'""')

    return re.sub(rb'(?<![^\t\n]) *"[^\t\n]*', quote_cell, content)


def align_chunks_to_records(chunks: Iterator[bytes], delimiter: str) -> Iterator[bytes]:
    """Yield the content of `chunks`, which hold whole lines, split again so that none ends inside a quoted cell."""
    unquoted_text = f"[^\\n{delimiter}]*+"
    field = f'(?: *+"{_QUOTED_TEXT}"{unquoted_text}|(?! *"){unquoted_text})'
    complete_records = re.compile(f'(?:[^"\\n]*+\\n|{field}(?:[{delimiter}]{field})*+\\n)*+'.encode())
    buffer = b""
    for chunk in chunks:
        is_within_limit = len(buffer) < _MAX_RECORD_BYTES
        buffer += chunk
        match = complete_records.match(buffer) if is_within_limit and b'"' in buffer else None
        end = match.end() if match else len(buffer)
        if end:
            yield buffer[:end]
            buffer = buffer[end:]
    if buffer:
        yield buffer


def iter_records(
    content: bytes, offset: int, delimiter: str, file_name: str, line_offset: int = 0
) -> Iterator[tuple[int, list[str]]]:
    """Yield the offset and the fields of each record of `content`, starting at `offset`.

    `file_name` and `line_offset`, the number of lines in the file before `content`, are for error messages.
    """
    # The csv module cannot read a long cell without a change to its process-wide field size limit.
    delimiter_pattern = " +" if delimiter == " " else f"[{delimiter}] *"
    padding = "" if delimiter == " " else " *+"
    cell = f'(?:"{_QUOTED_TEXT}"{padding}|(?![" ])[^{delimiter}\\n]*+)'
    record_pattern = re.compile(f" *+{cell}(?:{delimiter_pattern}{cell})*+ *+(?:\\n|\\Z)".encode())
    cell_pattern = re.compile(f'[{delimiter}] *+(?:"({_QUOTED_TEXT})"|([^{delimiter}]*+))')
    while offset < len(content):
        end = content.find(b"\n", offset) + 1 or len(content)
        if content.find(b'"', offset, end) >= 0:
            match = record_pattern.match(content, offset)
            if match is None:
                line = format_line_number(content, offset, line_offset)
                problem = f"{line} of {file_name} has a quote that is not closed, or text right after one"
                raise InputError(f'{problem}; inside a quoted cell, write a quote as ""', "data.source")
            end = match.end()
        record = content[offset:end].decode().removesuffix("\n")
        if delimiter == " ":
            record = record.strip()
        if '"' in record or record.startswith(" ") or f"{delimiter} " in record:
            cells = cell_pattern.findall(delimiter + record)
            yield offset, [unquoted or quoted.replace('""', '"') for quoted, unquoted in cells]
        else:
            yield offset, record.split(delimiter) if record else []
        offset = end


def format_line_number(content: bytes, offset: int, line_offset: int) -> str:
    """Return "line N" for `offset` in `content`, which follows `line_offset` earlier lines of the file."""
    line_number = line_offset + content.count(b"\n", 0, offset) + 1
    return f"line {line_number:,}"
