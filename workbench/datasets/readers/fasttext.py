"""The reader for fastText training files."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

import polars as pl

from workbench.core.columns import Role
from workbench.core.progress import Progress
from workbench.datasets.files import get_format_suffix, read_head, read_text
from workbench.datasets.schema.raw_table import RawTable
from workbench.datasets.schema.reader import TableReader

_LABEL_PATTERN = r"(?:^|\s)__label__\S+"


@dataclass(frozen=True, kw_only=True)
class FastTextReader(TableReader):
    """One document per line, whose labels are the words that start with __label__."""

    name: ClassVar[str] = "fasttext"

    @classmethod
    def can_read(cls, path: Path) -> bool:
        if get_format_suffix(path) in (".csv", ".tsv", ".json", ".jsonl"):
            return False
        has_label = [bool(re.search(_LABEL_PATTERN, line)) for line in read_head(path).split("\n") if line.strip()]
        return any(has_label[:1]) or sum(has_label) > len(has_label) / 2

    def read_table(self, path: Path, progress: Progress) -> RawTable:
        lines = pl.Series([read_text(path, progress)]).str.split("\n").explode().str.strip_chars()
        lines = lines.filter(lines != "")
        label_name = pl.element().str.strip_chars().str.strip_prefix("__label__")
        labels = lines.str.extract_all(_LABEL_PATTERN).list.eval(label_name)
        if (labels.list.len() <= 1).all():
            labels = labels.list.first()
        documents = lines.str.replace_all(_LABEL_PATTERN, "").str.strip_chars()
        return RawTable(pl.DataFrame({"text": documents, "label": labels}), {"text": Role.TEXT, "label": Role.CLASS})
