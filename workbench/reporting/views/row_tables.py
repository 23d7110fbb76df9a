"""Tables of a dataset's rows, and the page that displays one row."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np
import polars as pl

from workbench.core.arrays import Array, is_sparse, to_dense
from workbench.core.columns import (
    CategoricalColumn,
    Column,
    DatetimeColumn,
    NumericBlock,
    TextColumn,
    convert_to_series,
)
from workbench.core.dataset import Dataset
from workbench.core.display import Block, Note, Page, Table, build_property_table
from workbench.datasets.schema.units import PERCENT
from workbench.reporting.views.number_format import MISSING, format_number

_MAX_NUMERIC_COLUMNS = 200


def build_rows_frame(
    dataset: Dataset,
    row_indices: Array,
    leading_columns: Sequence[pl.Series] = (),
    max_numeric_columns: int | None = _MAX_NUMERIC_COLUMNS,
    percent_signs: bool = False,
) -> pl.DataFrame:
    """Return the ids of `row_indices`, then `leading_columns`, then the columns of `dataset`, longest text first.

    With `percent_signs`, a column that was parsed from percentages holds strings such as `92%` instead of 0.92.
    """
    columns = [column.take(row_indices) for column in sorted(dataset.columns, key=_estimate_text_size, reverse=True)]
    groups = dataset.groups
    if groups and not any(column.names == groups.names for column in columns):
        columns.append(groups.take(row_indices))
    all_series = [dataset.ids.gather(row_indices).alias("id"), *leading_columns]
    for column in columns:
        all_series += _convert_column(column, max_numeric_columns, percent_signs)
    return pl.DataFrame(list(_deduplicate_names(all_series)))


def _estimate_text_size(column: Column) -> float:
    """Return a positive sort key that grows with the length of a text `column`, or 0 for any other column."""
    return 1 + int(column.documents.head(1_000).str.len_bytes().sum()) if isinstance(column, TextColumn) else 0


def build_rows_table(dataset: Dataset, row_indices: Array, leading_columns: Sequence[pl.Series] = ()) -> Table:
    """Return the table `rows` for the `row_indices` of `dataset`. Its exported form can be read back as new rows."""
    leading_columns = [*leading_columns, dataset.labels.to_series(";").gather(row_indices)]
    frame = build_rows_frame(dataset, row_indices, leading_columns, max_numeric_columns=None, percent_signs=True)
    layout = None
    if frame.width > _MAX_NUMERIC_COLUMNS or any(map(_find_percentage_indices, dataset.columns)):
        layout = build_rows_frame(dataset, row_indices, leading_columns)

    def open_row(index: int, _: str) -> Page:
        row_index = int(row_indices[index])
        return Page(f"{dataset.title} · {dataset.ids[row_index]}", lambda: build_row_blocks(dataset, row_index))

    return Table("rows", frame, layout=layout, is_row_aligned=True, open_cell=open_row, is_raw_data=True, null_text="")


def build_row_blocks(dataset: Dataset, row_index: int) -> list[Block]:
    """Return a table of the label and values of row `row_index`, then a note for each of its texts."""
    labels = dataset.labels
    class_names = [labels.classes[code] for code in labels.indicator_matrix[[row_index]].indices]
    value_by_name = {labels.name: " ".join(class_names) or "none"}
    text_notes = []
    for column in dataset.take_columns(np.array([row_index])):
        if isinstance(column, TextColumn):
            text_notes.append(Note(column.documents[0]))
        elif isinstance(column, CategoricalColumn | DatetimeColumn):
            value_by_name[column.name] = column.to_series()[0] or MISSING
        else:
            values = to_dense(column.values)[0]
            indices = np.flatnonzero(values).tolist() if is_sparse(column.values) else range(len(values))
            for index in indices:
                value_by_name[column.names[index]] = format_number(column, index, values[index])
    return [build_property_table("row", value_by_name), *text_notes]


def _convert_column(column: Column, max_count: int | None, percent_signs: bool) -> list[pl.Series]:
    """Return up to `max_count` Series for `column`. A sparse block is summarized by its non-zero counts."""
    if isinstance(column, NumericBlock) and is_sparse(column.values):
        return [pl.Series("non-zeros", np.diff(column.values.indptr))]
    all_series = convert_to_series(column, max_count)
    if percent_signs and isinstance(column, NumericBlock):
        for index in _find_percentage_indices(column):
            texts = [None if value is None else format_number(column, index, value) for value in all_series[index]]
            all_series[index] = pl.Series(all_series[index].name, texts, pl.String)
    omitted_count = len(column.names) - len(all_series)
    if omitted_count:
        placeholder = pl.repeat(f"{omitted_count:,} more columns", len(all_series[0]), eager=True)
        all_series.append(placeholder.alias("not listed"))
    return all_series


def _find_percentage_indices(column: Column) -> list[int]:
    """Return the indices in `column.names` of the columns that were parsed from percentages."""
    if not isinstance(column, NumericBlock) or not column.parsers:
        return []
    units = [parser.unit for parser in column.parsers.distinct]
    return [index for index, parser_index in enumerate(column.parsers.indices) if units[parser_index] == PERCENT]


def _deduplicate_names(columns: Iterable[pl.Series]) -> Iterator[pl.Series]:
    """Yield `columns`, with underscores appended to any name that was already used."""
    used_names = set()
    for column in columns:
        name = column.name
        while name in used_names:
            name += "_"
        used_names.add(name)
        yield column.alias(name)
