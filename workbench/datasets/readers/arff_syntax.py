"""Weka-compatible parsing of ARFF. Syntax that liac-arff does not support is rewritten before it parses the text."""

import re
from collections.abc import Iterable, Iterator
from datetime import datetime
from typing import Any

import polars as pl

from workbench.core.progress import Progress

_QUOTED_STRING = r"""'(?:[^'\\\n]|\\.)*'|"(?:[^"\\\n]|\\.)*\""""
_ATTRIBUTE_PATTERN = re.compile(rf"(?im)^[ \t]*@attribute[ \t]+({_QUOTED_STRING}|[^\s{{]+)[ \t]*(.*)$")
_TOKEN_PATTERN = re.compile(rf"{_QUOTED_STRING}|%.*|[{{}}]|[^\s,{{}}%]+")
_JAVA_FIELD_PATTERN = re.compile(r"'([^']*)'|([A-Za-z])\2*")
# The strptime directive for a field of a Java date pattern: by the whole field, or else by its letter.
_DIRECTIVE_BY_FIELD = {"yy": "%y", "M": "%m", "MM": "%m", "MMM": "%b", "E": "%a", "EE": "%a", "EEE": "%a"}
_DIRECTIVE_BY_LETTER = dict(zip("yMdDEHhmsSazZX", "YBdjAHIMSfpZzz", strict=True))


def parse_arff(text: str, file_name: str, progress: Progress) -> tuple[dict[str, Any], list[Any], dict[int, float]]:
    """Return the attribute types by name, the rows of `text`, and any row weights by row index.

    A type is `NUMERIC`, `STRING` or a list of nominal values. A row is a list, or a dict if the file is sparse.
    """
    import arff

    text = _ATTRIBUTE_PATTERN.sub(_normalize_attribute, text)
    text = re.sub(r"(?im)^[ \t]*@relation\b.*$", "@relation r", text)
    return_type = arff.DENSE if re.search(r"(?m)^[ \t]*[^\s%@{]", text) else arff.LOD
    weight_by_row: dict[int, float] = {}

    def iter_lines() -> Iterator[str]:
        for line_index, line in enumerate(text.split("\n")):
            if line_index % 2_000 == 0:
                progress.report_stage(f"parsing {file_name}")
            yield line.strip()

    try:
        content = arff.load(iter_lines(), return_type=return_type)
    except arff.ArffException:  # normalizing every row is slow, and few files need it
        content = arff.load(_normalize_rows(iter_lines(), weight_by_row), return_type=return_type)
    return dict(content["attributes"]), content["data"], weight_by_row


def _tokenize_line(line: str) -> list[str]:
    """Return the tokens of `line` without any trailing comment. Weka treats commas and whitespace equally."""
    return [token for token in _TOKEN_PATTERN.findall(line) if token[0] != "%"]


def _normalize_attribute(match: re.Match[str]) -> str:
    """Return the `@attribute` line in `match` in a form that liac-arff reads correctly.

    liac-arff rejects dates and trailing comments, and truncates the values of an integer attribute.
    """
    attribute_type = match[2].strip()
    if attribute_type.startswith("{"):
        attribute_type = re.sub(r"\}\s*%[^}]*$", "}", attribute_type)
        if "," not in attribute_type and "%" not in attribute_type:
            attribute_type = "{" + ",".join(_tokenize_line(attribute_type)[1:-1]) + "}"
    else:
        keyword = re.split(r"[\s%\[]", attribute_type)[0].lower()
        attribute_type = {"integer": "numeric", "real": "numeric", "date": "string"}.get(keyword, keyword)
    return f"@attribute {match[1]} {attribute_type}"


def _normalize_rows(lines: Iterable[str], weight_by_row: dict[int, float]) -> Iterator[str]:
    """Yield `lines` with only commas between values, and move the row weights into `weight_by_row`."""
    row_index = 0
    for line in lines:
        tokens = [] if line.startswith("@") else _tokenize_line(line)
        if not tokens:
            yield line
            continue
        if len(tokens) > 3 and tokens[-3::2] == ["{", "}"]:
            weight_by_row[row_index] = float(tokens[-2])
            tokens = tokens[:-3]
        row_index += 1
        if tokens[0] == "{" and tokens[-1] == "}":
            entries = (" ".join(tokens[index : index + 2]) for index in range(1, len(tokens) - 1, 2))
            yield "{" + ",".join(entries) + "}"
        else:
            yield ",".join(tokens)


def find_date_patterns(header: str) -> dict[int, str]:
    """Return the Java date pattern of each date attribute in `header`, by attribute index."""
    pattern_by_index = {}
    for index, (_, attribute_type) in enumerate(_ATTRIBUTE_PATTERN.findall(header)):
        if attribute_type.lower().startswith("date"):
            pattern = " ".join(_tokenize_line(attribute_type)[1:]) or "yyyy-MM-dd'T'HH:mm:ss"
            pattern_by_index[index] = pattern[1:-1].replace("\\", "") if pattern[0] in "'\"" else pattern
    return pattern_by_index


def parse_java_dates(strings: pl.Series, java_pattern: str) -> pl.Series:
    """Return `strings` as naive local datetimes, or unchanged if strptime cannot parse them by `java_pattern`."""
    date_format = _JAVA_FIELD_PATTERN.sub(_translate_java_field, java_pattern)
    try:
        datetime_by_string = {
            string: datetime.strptime(string, date_format).replace(tzinfo=None)
            for string in strings.drop_nulls().unique()
        }
    except ValueError, re.PatternError:
        return strings
    return pl.Series(strings.name, [datetime_by_string.get(string) for string in strings], pl.Datetime)


def _translate_java_field(match: re.Match[str]) -> str:
    """Return the strptime equivalent of `match`, a field or a quoted literal of a Java date pattern."""
    literal, letter = match.groups()
    if letter:
        return _DIRECTIVE_BY_FIELD.get(match[0]) or f"%{_DIRECTIVE_BY_LETTER.get(letter, '?')}"
    return literal or "'"
