"""The reader for RCV1, in the token files of Lewis et al. (LYRL2004) or in LIBSVM's single-file text format."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import ClassVar

import numpy as np
import polars as pl

from workbench.core.columns import TextColumn
from workbench.core.dataset import Dataset, Labels
from workbench.core.errors import InputError, format_truncated_list
from workbench.core.options import Value, option
from workbench.core.progress import Progress
from workbench.datasets.base import HANDOUT_TEXT_DEFAULTS, Reader
from workbench.datasets.catalog import catalog
from workbench.datasets.files import iter_chunk_slices, read_head, read_text

_TOKEN_FORMAT = re.compile(r"\s*\.I\s+\S+\s+\.W")
_LINE_FORMAT = re.compile(r"\d+\t[CEGM][A-Z0-9]+( [CEGM][A-Z0-9]+)* ?\t")  # LIBSVM's, which includes the topics


@dataclass(frozen=True, kw_only=True)
class Rcv1Reader(Reader):
    """An RCV1 token file, or a directory of them, with their topics."""

    name: ClassVar[str] = "rcv1"
    defaults: ClassVar[Mapping[str, Value]] = HANDOUT_TEXT_DEFAULTS
    topics: str | None = option(
        None, "The topics file; by default, one in the token files' directory.", is_path=True, advanced=True
    )

    @classmethod
    def can_read(cls, path: Path) -> bool:
        if path.is_dir():
            return any(map(_is_document_file, [*path.glob("*token*"), *path.glob("rcv1*")]))
        return _is_document_file(path)

    def get_paths(self) -> list[Path]:
        document_paths = self._find_document_files()
        has_inline_topics = not self.topics and any(_LINE_FORMAT.match(read_head(path)) for path in document_paths)
        topic_paths = [] if has_inline_topics else self._find_topic_files()
        return [*document_paths, *topic_paths, *self._find_hierarchy_files()]

    def has_test_set(self) -> bool:
        return len({_is_test_file(path) for path in self._find_document_files()}) == 2

    def read(self, progress: Progress) -> Dataset:
        paths = self._find_document_files()
        if not paths:
            raise InputError(f"{self.path} contains no RCV1 token files", "data.source")
        frames = [_read_documents(path, progress).with_columns(is_test=_is_test_file(path)) for path in paths]
        documents = pl.concat(frames, how="diagonal", rechunk=False)
        duplicate_ids = documents["id"].filter(documents["id"].is_duplicated())
        if len(duplicate_ids):
            raise InputError(f"story {duplicate_ids[0]} occurs twice; remove any duplicate files", "data.source")
        if "topics" not in documents.columns or self.topics:
            topics = self._read_topics(progress)
            documents = documents.drop("topics", strict=False).join(topics, "id", "left", maintain_order="left")

        notes = []
        unlabeled_count = documents["topics"].null_count()
        if unlabeled_count == len(documents):
            raise InputError("the topics file lists none of these stories", "data.topics")
        if unlabeled_count:
            documents = documents.drop_nulls("topics")
            notes.append(f"{unlabeled_count:,} stories are not in the topics file, and are dropped.")
        entry = catalog().get(self.source)
        if entry and entry.row_count and len(documents) < entry.row_count:
            file_counts = (f"{path.name} has {len(frame):,}" for path, frame in zip(paths, frames, strict=True))
            summary = f"This is only part of {entry.name}, {len(documents):,} of its {entry.size}"
            notes.append(f"{summary}: {format_truncated_list(file_counts)}.")

        labels = Labels.from_tag_lists("topics", documents["topics"])
        return Dataset(
            columns=(TextColumn("text", documents["text"], is_stemmed=True),),
            labels=replace(labels, descriptions=self._read_topic_descriptions(progress)),
            ids=documents["id"],
            is_test=documents["is_test"].to_numpy() if self.has_test_set() else None,
            row_unit="stories",
            metadata={"text": "already stemmed, without stop words"},
            notes=tuple(notes),
        )

    def _glob_directory(self, *patterns: str) -> list[Path]:
        """Return the files that match `patterns` in the source directory, or in the source file's directory."""
        directory = self.path if self.path.is_dir() else self.path.parent
        return [path for pattern in patterns for path in sorted(directory.glob(pattern))]

    def _find_document_files(self) -> list[Path]:
        """Return the files of documents, with the training files first."""
        paths = filter(_is_document_file, self._glob_directory("*")) if self.path.is_dir() else [self.path]
        return sorted(paths, key=_is_test_file)

    def _find_topic_files(self) -> list[Path]:
        return [Path(self.topics)] if self.topics else self._glob_directory("*topics*qrels*", "*tpcs*", "*qrels*")[:1]

    def _find_hierarchy_files(self) -> list[Path]:
        return self._glob_directory("*topics.hier*")[:1]

    def _read_topics(self, progress: Progress) -> pl.DataFrame:
        """Return the list of topics for each id, from lines of `TOPIC id 1` (qrels) or of `TOPIC id id …`."""
        paths = self._find_topic_files()
        if not paths:
            raise InputError("found no *tpcs* or *.qrels file beside the tokens; name the topics file", "data.topics")
        lines = pl.Series([read_text(paths[0], progress)]).str.split("\n").explode().str.extract_all(r"\S+")
        lines = lines.filter(lines.list.len() > 1)
        assignments = pl.DataFrame({"topics": lines.list.first(), "id": lines.list.slice(1)})
        is_qrels = (lines.list.len() == 3).all() and lines.list.last().is_in(["0", "1"]).all()
        if is_qrels:
            assignments = assignments.filter(lines.list.last() == "1").with_columns(pl.col("id").list.head(1))
        return assignments.explode("id").group_by("id").agg("topics")

    def _read_topic_descriptions(self, progress: Progress) -> dict[str, str]:
        text = "".join(read_text(path, progress) for path in self._find_hierarchy_files())
        return dict(re.findall(r"child: (\S+)\s+child-description: (.*\S)", text))


def _is_test_file(path: Path) -> bool:
    return "test" in path.name


def _is_document_file(path: Path) -> bool:
    head = read_head(path)
    return bool(_TOKEN_FORMAT.match(head) or _LINE_FORMAT.match(head))


def _read_documents(path: Path, progress: Progress) -> pl.DataFrame:
    """Return the `id` and `text` of each document in `path`, and its `topics` if the format includes them."""
    text = read_text(path, progress).lstrip()
    if text.startswith(".I"):
        parse_chunk = _parse_token_format
        boundary = "\n.I "
        expected_format = "`.I id`, `.W` and its stems"
    else:
        parse_chunk = _parse_line_format
        boundary = "\n"
        expected_format = "id, topics and stems, separated by tabs"
    frames = progress.map_parallel(lambda span: parse_chunk(text[span]), iter_chunk_slices(text, boundary))
    documents = pl.concat(frames, rechunk=False)
    if documents["text"].has_nulls():
        document_number = int(np.flatnonzero(documents["text"].is_null())[0]) + 1
        raise InputError(f"story {document_number:,} of {path.name} is not {expected_format}", "data.source")
    return documents


def _parse_token_format(text: str) -> pl.DataFrame:
    records = pl.Series([text[2:]]).str.split("\n.I ").explode()
    fields = records.str.splitn("\n.W", 2).struct.rename_fields(["id", "text"])
    return fields.struct.unnest().select(pl.all().str.strip_chars())


def _parse_line_format(text: str) -> pl.DataFrame:
    lines = pl.Series([text]).str.split("\n").explode()
    lines = lines.filter(lines.str.strip_chars() != "")
    fields = lines.str.splitn("\t", 3).struct.rename_fields(["id", "topics", "text"])
    return fields.struct.unnest().with_columns(pl.col("topics").str.extract_all(r"\S+"))
