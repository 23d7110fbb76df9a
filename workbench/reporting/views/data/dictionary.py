"""The vocabulary view."""

from dataclasses import dataclass
from functools import partial
from typing import ClassVar

import numpy as np
import polars as pl

from workbench.core.display import Block, Note, Page, Table
from workbench.experiments.results.dataset_summary import DatasetSummary
from workbench.reporting.views.base import DataView
from workbench.reporting.views.row_tables import build_rows_table

_SUBSET_LABELS = {"all": "all", "train": "training", "test": "test"}


@dataclass(frozen=True, kw_only=True)
class DictionaryView(DataView):
    """The training vocabulary: each stem's count, document frequency and IDF; Enter lists its documents."""

    name: ClassVar[str] = "dictionary"
    title: ClassVar[str] = "Dictionary"
    synonyms: ClassVar[tuple[str, ...]] = ("vocabulary", "terms", "document frequency", "IDF")
    order: ClassVar[int] = 5
    table_names: ClassVar[tuple[str, ...]] = ("dictionary",)

    def is_applicable(self, summary: DatasetSummary) -> bool:
        return bool(summary.dataset.text_columns)

    def build_pages(self, summary: DatasetSummary) -> list[Page]:
        return [
            Page(f"{summary.title} · stems of {text.name}", partial(_build_blocks, summary, text_index))
            for text_index, text in enumerate(summary.dataset.text_columns)
        ]


def _build_blocks(summary: DatasetSummary, text_index: int) -> list[Block]:
    text, encoder = summary.vocabularies[text_index]
    term_counts = encoder.count_terms(text)
    train_counts = term_counts[summary.train_indices]
    frame = pl.DataFrame({
        "stem": pl.Series(encoder.vocabulary, dtype=pl.String),
        "count": train_counts.sum(axis=0, dtype=np.int64),
        "documents": np.bincount(train_counts.indices, minlength=len(encoder.vocabulary)),
        "idf": encoder.idf,
    })  # fmt: skip

    def build_document_list(term_index: int) -> list[Block]:
        occurrences = train_counts[:, [term_index]].tocoo()
        count_column = pl.Series("count", occurrences.data, pl.Int64)
        return [build_rows_table(summary.dataset, summary.train_indices[occurrences.row], [count_column])]

    def open_term(term_index: int, _: str) -> Page:
        title = f"{summary.title} · training {summary.dataset.row_unit} with '{encoder.vocabulary[term_index]}'"
        return Page(title, partial(build_document_list, term_index))

    nonzero_counts = np.diff(term_counts.indptr)
    means = [
        f"{nonzero_counts[row_indices].mean():.2f} in {_SUBSET_LABELS[subset]}"
        for subset, row_indices in summary.subset_indices.items()
    ]
    return [
        Note(f"{len(frame):,} stems. Mean non-zeros in a row: {', '.join(means)}."),
        Table("dictionary", frame.with_row_index("index", offset=1), open_cell=open_term, decimals=2),
    ]
