"""The dataset overview."""

from dataclasses import dataclass, replace
from functools import partial
from typing import ClassVar

import numpy as np
import polars as pl

from workbench.core.columns import Role
from workbench.core.display import Block, Note, OptionPrompt, Page, Table, build_property_table
from workbench.core.errors import format_truncated_list
from workbench.datasets.catalog import catalog
from workbench.experiments.config.column_roles import build_role_change
from workbench.experiments.results.dataset_summary import DatasetSummary
from workbench.model_selection.duplicates import count_duplicate_rows
from workbench.reporting.views.base import DataView

_KEY_BY_PROPERTY = {"class column": "data.label", "positive class": "data.positive"}
_KEY_BY_ROLE_CHOICE = {
    "as numbers": "data.numeric",
    "as categories": "data.categorical",
    "as free text": "data.text",
    "leave it out": "data.ignore",
    "as the class column": "data.label",
    "as dates": "data.dates",
    "as groups, which stay on one side of a split": "split.group",
    "as times: train on the past": "split.time",
    "as row weights": "data.weight",
}


@dataclass(frozen=True, kw_only=True)
class OverviewView(DataView):
    """The dataset's size, classes and inferred column roles; Enter changes the selected one."""

    name: ClassVar[str] = "overview"
    title: ClassVar[str] = "Overview"
    synonyms: ClassVar[tuple[str, ...]] = ("schema", "column types", "missing values", "duplicates", "data summary")
    order: ClassVar[int] = 1
    table_names: ClassVar[tuple[str, ...]] = ("overview", "columns")

    def build_pages(self, summary: DatasetSummary) -> list[Page]:
        title = f"{summary.title} · {len(summary.dataset):,} {summary.dataset.row_unit}"
        return [Page(title, partial(_build_blocks, summary))]


def _build_blocks(summary: DatasetSummary) -> list[Block]:
    catalog_entry = catalog().get(summary.dataset.name)
    properties = _collect_properties(summary)

    def edit_property(index: int, _: str) -> OptionPrompt | None:
        name = list(properties)[index]
        key = _KEY_BY_PROPERTY.get(name, f"data.{name}")
        return OptionPrompt(key) if key in summary.params else None

    blocks: list[Block] = []
    if catalog_entry:
        blocks.append(Note(catalog_entry.title))
    if summary.dataset.column_schemas:
        blocks.append(_build_columns_table(summary))
    blocks.append(replace(build_property_table("overview", properties), open_cell=edit_property))
    if catalog_entry and catalog_entry.credit:
        terms = f" Terms: {catalog_entry.terms}." if catalog_entry.terms else ""
        blocks.append(Note(f"From {catalog_entry.credit}.{terms}", "hint"))
    return blocks


def _collect_properties(summary: DatasetSummary) -> dict[str, str]:
    """Return the rows of the `overview` table, as formatted values by property name."""
    dataset = summary.dataset
    labels = dataset.labels
    row_counts = {subset: f"{len(row_indices):,}" for subset, row_indices in summary.subset_indices.items()}
    properties = {
        dataset.row_unit: _join_subset_values(row_counts),
        "topics"
        if labels.is_multilabel
        else "classes": f"{len(labels.classes)}: {format_truncated_list(labels.classes)}",
    }
    properties["class column"] = labels.name
    properties["positive class"] = summary.target.positive_class or "none; a choice among all"
    properties["columns"] = f"{sum(len(column.names) for column in dataset.columns):,}"
    for text, encoder in summary.vocabularies:
        suffix = f" of {text.name}" if len(summary.vocabularies) > 1 else ""
        nonzero_counts = encoder.count_known_terms(text)
        means = {
            subset: f"{nonzero_counts[row_indices].mean():.2f}"
            for subset, row_indices in summary.subset_indices.items()
        }
        properties[f"dictionary{suffix}"] = f"{len(encoder.vocabulary):,} stems"
        properties[f"mean non-zeros{suffix}"] = _join_subset_values(means)
    duplicate_count = count_duplicate_rows(dataset)
    if duplicate_count:
        properties["repeats"] = f"{duplicate_count:,} {dataset.row_unit}"
        if "test" in summary.subset_indices:
            is_duplicate = np.isin(
                dataset.first_duplicate_indices[summary.subset_indices["test"]],
                dataset.first_duplicate_indices[summary.train_indices],
            )
            properties["repeats"] += f"; {is_duplicate.sum():,} test rows duplicate a training row"
    if dataset.true_distribution:
        bayes_error = dataset.true_distribution.compute_bayes_error()
        bayes_log_loss = dataset.true_distribution.compute_bayes_log_loss()
        properties["Bayes error"] = f"{bayes_error:.4f} ({bayes_log_loss:.4f} bits)"
    return properties | dict(dataset.metadata)


def _build_columns_table(summary: DatasetSummary) -> Table:
    rows = [(schema.name, schema.role, schema.missing_count, schema.note) for schema in summary.dataset.column_schemas]
    frame = pl.DataFrame(rows, ["column", "type", "missing", "remark"], orient="row")
    missing_text = pl.when(pl.col("missing") > 0).then(pl.format("{} missing", "missing"))
    reason = pl.concat_str(missing_text, pl.col("remark").replace("", None), separator="; ", ignore_nulls=True)
    label_row = pl.DataFrame(
        {"column": [summary.dataset.labels.name], "role": [str(Role.CLASS)], "why": ["to be predicted"]}
    )
    other_rows = frame.filter(pl.col("type") != Role.CLASS).select("column", role="type", why=reason)
    layout = pl.concat([label_row, other_rows])

    def edit_role(index: int, _: str) -> OptionPrompt:
        if index == 0:
            return OptionPrompt("data.label")
        name = layout["column"][index]
        choices = {choice: build_role_change(summary.params, name, key) for choice, key in _KEY_BY_ROLE_CHOICE.items()}
        return OptionPrompt(f"Read '{name}'", choices)

    return Table("columns", frame, layout=layout, open_cell=edit_role)


def _join_subset_values(value_by_subset: dict[str, str]) -> str:
    """Return a phrase such as `80 train, 20 test`, or the single value of a dataset without a predefined split."""
    return value_by_subset.get("all") or ", ".join(f"{value} {subset}" for subset, value in value_by_subset.items())
