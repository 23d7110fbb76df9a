"""The rank-frequency plot of a text column."""

from dataclasses import dataclass
from functools import partial
from typing import ClassVar

import numpy as np
import polars as pl

from workbench.core.columns import Tokenizer
from workbench.core.display import Axis, Block, Chart, Note, Page, Series, Table
from workbench.core.options import option
from workbench.experiments.results.dataset_summary import DatasetSummary
from workbench.preprocessing.text.count_cache import get_term_counts
from workbench.preprocessing.tfidf import WordNgrams
from workbench.reporting.views.base import DataView


@dataclass(frozen=True, kw_only=True)
class ZipfView(DataView):
    """Each training word's frequency against its rank; Zipf's law is a straight line of slope −1."""

    name: ClassVar[str] = "zipf"
    title: ClassVar[str] = "Zipf"
    synonyms: ClassVar[tuple[str, ...]] = ("word frequency", "term frequency", "power law")
    order: ClassVar[int] = 4
    table_names: ClassVar[tuple[str, ...]] = ("zipf",)

    count: str = option("words", "Count words, or stems without stop words.", choices=("words", "stems"), key="W")

    def is_applicable(self, summary: DatasetSummary) -> bool:
        return bool(summary.dataset.text_columns)

    def build_pages(self, summary: DatasetSummary) -> list[Page]:
        return [
            Page(f"{summary.title} · {self.count} of {text.name}", partial(self._build_blocks, summary, text_index))
            for text_index, text in enumerate(summary.dataset.text_columns)
        ]

    def _build_blocks(self, summary: DatasetSummary, text_index: int) -> list[Block]:
        word_options = summary.features[WordNgrams]
        tokenizer = (
            word_options.unigram_tokenizer if self.count == "stems" else Tokenizer(token_type=word_options.tokens)
        )
        train_text = summary.dataset.text_columns[text_index].take(summary.train_indices)
        term_counts = get_term_counts(train_text, tokenizer, summary.progress)
        frame = pl.DataFrame({"word": term_counts.terms, "count": term_counts.counts.sum(axis=0).astype(int)})
        frame = frame.filter(pl.col("count") > 0).sort("count", descending=True, maintain_order=True)
        table = Table("zipf", frame.with_row_index("rank", offset=1))
        if len(frame) < 2:
            return [Note("There are too few words for a curve."), table]
        ranks = np.arange(1, len(frame) + 1)
        frequencies = frame["count"].to_numpy()
        # Weight each decade of ranks equally, or the long tail of rare words would dominate the regression.
        slope, intercept = np.polyfit(np.log(ranks), np.log(frequencies), 1, w=ranks**-0.5)
        endpoints = ranks[[0, -1]]
        series = [
            Series(f"{len(frame):,} {self.count}", ranks, frequencies, "curve"),
            Series(f"slope {slope:.2f}", endpoints, np.exp(intercept) * endpoints**slope, "dashed"),
        ]
        return [Chart(series, Axis("rank", is_log_scale=True), Axis("count", is_log_scale=True), lambda: table), table]
