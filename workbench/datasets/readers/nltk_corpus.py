"""The reader for NLTK's categorized corpora."""

import copy
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
import polars as pl

from workbench.core.columns import TextColumn
from workbench.core.dataset import Dataset, Labels
from workbench.core.errors import InputError
from workbench.core.progress import Progress
from workbench.core.system.lazy_import import import_library
from workbench.datasets.base import Reader

_search_path_lock = threading.RLock()


@dataclass(frozen=True, kw_only=True)
class NltkCorpusReader(Reader):
    """One of NLTK's categorized corpora, named as in `nltk:reuters`, or by its directory in nltk_data."""

    name: ClassVar[str] = "nltk"

    @classmethod
    def can_read(cls, path: Path) -> bool:
        return path.parent.name == "corpora" and ((path / "cats.txt").is_file() or path.suffix == ".zip")

    @property
    def corpus_name(self) -> str:
        return Path(self.source.removeprefix("nltk:")).stem

    @property
    def title(self) -> str:
        return f"nltk:{self.corpus_name}"

    def get_paths(self) -> list[Path]:
        with self._open_corpus() as corpus:
            root = corpus.root
        return [Path(root.zipfile.filename if hasattr(root, "zipfile") else root.path)]

    def has_test_set(self) -> bool:
        with self._open_corpus() as corpus:
            return len({file_id.startswith("test/") for file_id in corpus.fileids()}) == 2

    def read(self, progress: Progress) -> Dataset:
        with self._open_corpus() as corpus:
            return self._read_corpus(corpus, progress)

    def _read_corpus(self, corpus: Any, progress: Progress) -> Dataset:
        file_ids = corpus.fileids()
        is_plain_text = type(corpus).__name__.endswith("PlaintextCorpusReader")
        documents = []
        for index, file_id in enumerate(file_ids):
            progress.report_stage(f"reading {self.title}", index / len(file_ids))
            documents.append(corpus.raw(file_id) if is_plain_text else " ".join(corpus.words(file_id)))
        category_lists = pl.Series([corpus.categories(file_id) for file_id in file_ids])
        return Dataset(
            columns=(TextColumn("text", pl.Series(documents)),),
            labels=Labels.from_tag_lists("categories", category_lists),
            ids=pl.Series(file_ids),
            is_test=np.array([file_id.startswith("test/") for file_id in file_ids]) if self.has_test_set() else None,
            row_unit="documents",
        )

    @contextmanager
    def _open_corpus(self) -> Iterator[Any]:
        """Yield NLTK's reader for the corpus.

        NLTK refuses to read outside its data directories, and has no per-reader way to allow another one. So for a
        source that is a path, its data directory is added to `nltk.data.path` until exit.
        """
        if self.source.startswith("nltk:"):
            yield self._load_corpus()
            return
        search_path = import_library("nltk").data.path
        data_directory = str(self.path.absolute().parent.parent)
        with _search_path_lock:
            search_path.insert(0, data_directory)
            try:
                yield self._load_corpus()
            finally:
                search_path.remove(data_directory)

    def _load_corpus(self) -> Any:
        # Loading binds a lazy loader to one directory, so a copy is loaded instead of the one in nltk.corpus.
        corpus: Any = copy.copy(getattr(import_library("nltk").corpus, self.corpus_name, None))
        try:
            if hasattr(corpus, "categories"):
                return corpus
        except LookupError:
            hint = f"run `python -m nltk.downloader {self.corpus_name}`, or set NLTK_DATA"
            raise InputError(f"NLTK's {self.corpus_name} is not installed; {hint}", "data.source") from None
        raise InputError(f"NLTK has no categorized corpus called '{self.corpus_name}'", "data.source")
