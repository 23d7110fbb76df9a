"""The view of a dataset's rows."""

from dataclasses import dataclass
from functools import partial
from typing import ClassVar

import numpy as np
import polars as pl

from workbench.core.class_names import resolve_class_name
from workbench.core.display import Block, Page
from workbench.core.options import option
from workbench.experiments.results.dataset_summary import DatasetSummary
from workbench.reporting.views.base import DataView
from workbench.reporting.views.row_tables import build_rows_table


@dataclass(frozen=True, kw_only=True)
class RowsView(DataView):
    """The dataset's rows or documents."""

    name: ClassVar[str] = "rows"
    title: ClassVar[str] = "Rows"
    synonyms: ClassVar[tuple[str, ...]] = ("samples", "records", "documents", "raw data")
    order: ClassVar[int] = 3
    table_names: ClassVar[tuple[str, ...]] = ("rows",)
    is_opt_in: ClassVar[bool] = True

    topic: str | None = option(None, "Only the rows in this class or topic; `not NAME` for the others.", key="t")

    def build_pages(self, summary: DatasetSummary) -> list[Page]:
        title = f"{summary.title} · {self.topic}" if self.topic else summary.title
        return [Page(title, partial(self._build_blocks, summary))]

    def _build_blocks(self, summary: DatasetSummary) -> list[Block]:
        dataset = summary.dataset
        row_indices = np.arange(len(dataset))
        if self.topic:
            is_negated = self.topic.startswith("not ") and self.topic not in dataset.labels.classes
            requested_name = self.topic.removeprefix("not ").strip() if is_negated else self.topic
            class_name = resolve_class_name(requested_name, dataset.labels.classes, "view.topic")
            row_indices = row_indices[dataset.labels.get_class_mask(class_name) != is_negated]
        if "all" in summary.subset_indices:
            return [build_rows_table(dataset, row_indices)]
        subset_column = pl.repeat("", len(dataset), eager=True).alias("part")
        for subset, subset_indices in summary.subset_indices.items():
            subset_column.scatter(subset_indices, subset)
        return [build_rows_table(dataset, row_indices, [subset_column.gather(row_indices)])]
