"""The reader for the SGML files of Reuters-21578."""

import re
import tarfile
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from html import unescape
from pathlib import Path
from typing import ClassVar

import polars as pl

from workbench.core.columns import TextColumn
from workbench.core.dataset import Dataset, Labels
from workbench.core.errors import InputError, format_truncated_list
from workbench.core.options import Value, option
from workbench.core.progress import Progress
from workbench.datasets.base import HANDOUT_TEXT_DEFAULTS, Reader

_SGML_NAME_PATTERN = re.compile(r"(^|/)reut2-\d+\.sgm$")
_ARCHIVE_NAME = "reuters21578.tar.gz"
_SGML_NAMES = [f"reut2-{number:03}.sgm" for number in range(22)]
_MODAPTE_DOCUMENT_COUNT = 12_902
_MODAPTE_PATTERN = r'<REUTERS TOPICS="YES" LEWISSPLIT="(TRAIN|TEST)"'


@dataclass(frozen=True, kw_only=True)
class ReutersReader(Reader):
    """Reuters-21578 with the ModApte split, from its SGML directory or its tar.gz archive."""

    name: ClassVar[str] = "reuters"
    defaults: ClassVar[Mapping[str, Value]] = {
        **HANDOUT_TEXT_DEFAULTS,
        "features.stopwords": "english",
        "features.stem": True,
    }
    fields: str = option(
        "all",
        "The text to use: `all` for a story's title, dateline and body, or only its `body`.",
        choices=("all", "body"),
        advanced=True,
    )

    @classmethod
    def can_read(cls, path: Path) -> bool:
        if path.is_dir():
            return any(path.glob("reut2-*.sgm")) or (path / _ARCHIVE_NAME).exists()
        return path.name.endswith((".tar.gz", ".tgz", ".sgm"))

    def get_paths(self) -> list[Path]:
        path = self.path
        if not path.is_dir():
            return [path]
        sgml_paths = sorted(path.glob("reut2-*.sgm"))
        archive_path = path / _ARCHIVE_NAME
        return [archive_path] if len(sgml_paths) < len(_SGML_NAMES) and archive_path.exists() else sgml_paths

    def has_test_set(self) -> bool:
        return True

    def read(self, progress: Progress) -> Dataset:
        progress.report_stage("reading stories")
        files = list(self._iter_sgml_files())
        frames = progress.map_parallel(lambda file: self._parse_sgml(*file), files)
        if not sum(map(len, frames)):
            raise InputError(f"{self.path} contains no ModApte stories in reut2-NNN.sgm files", "data.source")
        documents = pl.concat(frames).sort("id")
        notes = _check_completeness(len(documents), {Path(file_name).name for file_name, _ in files})
        return Dataset(
            columns=(TextColumn("text", documents["text"]),),
            labels=Labels.from_tag_lists("topics", documents["topics"]),
            ids=documents["id"].cast(pl.String),
            is_test=documents["is_test"].to_numpy(),
            row_unit="stories",
            metadata={
                "split": "part of ModApte" if notes else "ModApte",
                "text": "title, dateline and body" if self.fields == "all" else "body",
            },
            notes=notes,
        )

    def _iter_sgml_files(self) -> Iterator[tuple[str, bytes]]:
        """Yield the name and content of each SGML file, including those in an archive."""
        for path in self.get_paths():
            if path.suffix == ".sgm":
                yield path.name, path.read_bytes()
                continue
            try:
                with tarfile.open(path) as archive:
                    for member in archive:
                        if member.isfile() and _SGML_NAME_PATTERN.search(member.name):
                            yield member.name, archive.extractfile(member).read()  # type: ignore[union-attr]
            except (tarfile.TarError, EOFError) as error:
                raise InputError(f"{path} is not a complete tar archive; download it again", "data.source") from error

    def _parse_sgml(self, file_name: str, content: bytes) -> pl.DataFrame:
        """Return the `id`, `is_test`, `topics` and `text` of each ModApte document in `content`."""
        *records, remainder = content.decode("latin-1").split("</REUTERS>")
        if "<REUTERS" in remainder:
            raise InputError(f"{file_name} ends in the middle of a story; download it again", "data.source")
        record = pl.col("record")
        text_element = _extract_element(record, "TEXT" if self.fields == "all" else "BODY")
        topics_element = record.str.extract("(?s)<TOPICS>(.*?)</TOPICS>").fill_null("")
        modapte_records = pl.DataFrame({"record": records}, {"record": pl.String}).filter(
            record.str.contains(_MODAPTE_PATTERN)
        )
        frame = modapte_records.select(
            id=record.str.extract(r'NEWID="(\d+)"').cast(pl.Int64),
            is_test=record.str.extract(_MODAPTE_PATTERN) == "TEST",
            topics=topics_element.str.replace_all("</?D>", " ").str.extract_all(r"\S+"),
            text=text_element.str.replace_all("<[^>]*>", " "),
        )
        # `unescape` drops the references to control characters (&#2;, &#3;) that enclose each text.
        references = frame["text"].str.extract_all(r"&#?\w+;").explode().drop_nulls().unique()
        replacements = {reference: unescape(reference) for reference in references}
        return frame.with_columns(pl.col("text").str.replace_many(replacements).str.strip_chars())


def _check_completeness(document_count: int, file_names: set[str]) -> tuple[str, ...]:
    """Return a note if `document_count` is less than that of ModApte, naming the files that `file_names` lacks."""
    if document_count >= _MODAPTE_DOCUMENT_COUNT:
        return ()
    missing_names = [name for name in _SGML_NAMES if name not in file_names]
    cause = f"Missing: {format_truncated_list(missing_names)}" if missing_names else "Some of its files are truncated"
    return (f"This is only part of ModApte, {document_count:,} of its {_MODAPTE_DOCUMENT_COUNT:,} stories. {cause}.",)


def _extract_element(sgml: pl.Expr, tag: str) -> pl.Expr:
    """Return the content of the first `tag` element in `sgml`, or "" if it has none."""
    after_start_tag = sgml.str.splitn(f"<{tag}", 2).struct[1].str.splitn(">", 2).struct[1]
    return after_start_tag.str.splitn(f"</{tag}>", 2).struct[0].fill_null("")
