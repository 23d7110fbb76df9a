"""The class distribution view."""

from dataclasses import dataclass
from typing import ClassVar

import polars as pl

from workbench.core.display import Page, Table
from workbench.experiments.results.dataset_summary import DatasetSummary
from workbench.reporting.views.base import DataView


@dataclass(frozen=True, kw_only=True)
class ClassCountsView(DataView):
    """The class distribution: the number of positive and negative rows for each class."""

    name: ClassVar[str] = "class_counts"
    title: ClassVar[str] = "Classes"
    synonyms: ClassVar[tuple[str, ...]] = (
        "class distribution",
        "class histogram",
        "class imbalance",
        "label frequency",
        "prevalence",
    )
    order: ClassVar[int] = 2
    table_names: ClassVar[tuple[str, ...]] = ("class_counts",)

    def build_pages(self, summary: DatasetSummary) -> list[Page]:
        return [Page(f"{summary.title} · class counts", lambda: [_build_table(summary)])]


def _build_table(summary: DatasetSummary) -> Table:
    labels = summary.dataset.labels
    layout = pl.DataFrame({"class": labels.classes})
    frames = []
    for subset, row_indices in summary.subset_indices.items():
        positive_counts = labels.get_class_counts(row_indices)
        negative_counts = len(row_indices) - positive_counts
        counts = {"positives": positive_counts, "negatives": negative_counts, "total": len(row_indices)}
        frames.append(pl.DataFrame({"class": labels.classes, "part": subset, **counts}))
        headings = ("positives", "negatives") if subset == "all" else (f"{subset} +", f"{subset} −")
        layout = layout.with_columns(pl.Series(headings[0], positive_counts), pl.Series(headings[1], negative_counts))
    if labels.descriptions:
        layout = layout.with_columns(meaning=pl.col("class").replace_strict(labels.descriptions, default=""))
    layout = layout.sort(layout.columns[1], descending=True, maintain_order=True)
    return Table("class_counts", pl.concat(frames), layout=layout)
