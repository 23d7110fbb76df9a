"""Matching of the entries of a corrections file to the rows of a source that may have changed."""

from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property

import polars as pl

from workbench.core.arrays import group_by
from workbench.core.columns import Role, compute_match_key
from workbench.core.dataset import Dataset
from workbench.core.errors import InputError, format_truncated_list
from workbench.datasets.row_digests import RowDigests
from workbench.datasets.schema.raw_table import normalize_whitespace

DIGEST_COLUMN = "row_digest"

type Entry = Mapping[str, str]  # a line of a corrections file, by column name


class RowMatcher:
    """A lookup of the row of `dataset` for an entry: by its digest if it has one, and otherwise by its id."""

    def __init__(self, dataset: Dataset) -> None:
        self.dataset = dataset
        self.ids = dataset.ids.str.strip_chars()

    @cached_property
    def digests(self) -> RowDigests:
        return RowDigests(self.dataset)

    @cached_property
    def has_row_numbers(self) -> bool:
        """Whether the ids are positions in the source, which has no id column."""
        has_id_column = any(reading.role == Role.ID for reading in self.dataset.column_schemas)
        return not has_id_column and self._id_steps is not None and bool((self._id_steps > 0).all())

    @cached_property
    def has_positional_ids(self) -> bool:
        """Whether the ids are row numbers or a counter, either of which may change when rows move."""
        return self.has_row_numbers or (self._id_steps is not None and self._id_steps.median() == 1)

    def match_entries(self, entries: Sequence[Entry]) -> list[int | InputError]:
        """Return for each of `entries` its row index, or an error if it does not match exactly one row."""
        rows_by_id = self._find_ids(entry["id"] for entry in entries)
        checked_ids = {entry["id"] for entry in entries if entry.get(DIGEST_COLUMN)}
        checked_rows = [row for row_id in checked_ids for row in rows_by_id[row_id]]
        digest_by_row = dict(zip(checked_rows, self.digests.compute_digests(checked_rows), strict=True))
        matches: list[int | InputError] = []
        for entry in entries:
            try:
                matches.append(self._match_entry(entry, rows_by_id[entry["id"]], digest_by_row))
            except InputError as error:
                matches.append(error)
        return matches

    def find_row(self, row_id: str) -> int:
        """Return the index of the row with `row_id`. Raise InputError unless there is exactly one."""
        return self._get_single_row(row_id, self._find_ids([row_id])[row_id])

    def _match_entry(self, entry: Entry, id_rows: list[int], digest_by_row: Mapping[int, str]) -> int:
        """Return the row index for `entry`, whose id occurs at `id_rows`. Raise InputError unless one row matches."""
        row_id = entry["id"]
        digest = entry.get(DIGEST_COLUMN, "").strip()
        tokens = self.digests.get_comparable_tokens(digest) if digest else set()
        if digest and not tokens and self.has_positional_ids:
            raise InputError(
                f"the columns of {self.dataset.name} differ too much from those reviewed to verify id '{row_id}'; "
                f"restore them, or delete the column {DIGEST_COLUMN} if no row has moved"
            )
        if not tokens:
            return self._get_single_row(row_id, id_rows)
        if not self.has_positional_ids:
            self._get_single_row(row_id, id_rows)
        matching_rows = [row for row in id_rows if tokens <= set(digest_by_row[row].split("-"))]
        if self.has_positional_ids and not self._filter_by_label(matching_rows, entry):
            candidates = self.digests.find_rows(tokens)
            matching_rows = self._filter_by_label(candidates, entry) or matching_rows or candidates
        if not matching_rows:
            raise InputError(
                f"the row reviewed as id '{row_id}' was edited or removed in {self.dataset.name}; "
                f"delete that line, or empty its {DIGEST_COLUMN} to apply it to the row that has that id now"
            )
        if len(matching_rows) > 1:
            matching_ids = format_truncated_list(self.ids.gather(matching_rows), 3)
            raise InputError(
                f"the row reviewed as id '{row_id}' has moved, and {len(matching_rows)} rows of {self.dataset.name} "
                f"match its {DIGEST_COLUMN} (ids {matching_ids}); set its id to one of them"
            )
        return matching_rows[0]

    def _filter_by_label(self, row_indices: list[int], entry: Entry) -> list[int]:
        """Return those of `row_indices` whose label is the original or the new label of `entry`."""
        if not entry["was"]:
            return row_indices
        expected_labels = [normalize_label(label) for label in (entry["was"], entry["label"]) if label]
        return [row for row in row_indices if normalize_label(self._labels[row]) in expected_labels]

    def _find_ids(self, row_ids: Iterable[str]) -> dict[str, list[int]]:
        """Return the indices of the rows that have each of `row_ids`."""
        requested_ids = set(row_ids)
        row_indices = self.ids.is_in(list(requested_ids)).arg_true().to_list()
        rows_by_id = dict(group_by(row_indices, lambda row: self.ids[row]))
        for row_id in requested_ids - rows_by_id.keys():  # a spreadsheet saves 007 as 7
            rows_by_id[row_id] = self._rows_by_normalized_id.get(compute_match_key(row_id), [])
        return rows_by_id

    def _get_single_row(self, row_id: str, row_indices: list[int]) -> int:
        source_name = self.dataset.name
        if not row_id:
            raise InputError("a line has no id")
        if not row_indices:
            examples = format_truncated_list(self.ids.head(3))
            raise InputError(f"{source_name} has no row with the id '{row_id}'; its ids are like {examples}")
        if len(row_indices) > 1:
            problem = f"{len(row_indices)} rows of {source_name} have the id '{row_id}'"
            raise InputError(f"{problem}, so it names none of them; give each row an id of its own")
        return row_indices[0]

    @cached_property
    def _rows_by_normalized_id(self) -> Mapping[float | str, list[int]]:
        normalized_ids = [compute_match_key(row_id) for row_id in self.ids]
        return group_by(range(len(normalized_ids)), normalized_ids.__getitem__)

    @cached_property
    def _labels(self) -> pl.Series:
        return self.dataset.labels.format_for_corrections()

    @cached_property
    def _id_steps(self) -> pl.Series | None:
        """The differences between consecutive ids, or None unless all ids are integers."""
        numbers = self.ids.cast(pl.Int64, strict=False)
        return None if numbers.has_nulls() else numbers.diff().drop_nulls()


def normalize_label(text: str) -> set[float | str]:
    """Return the tags in `text`, in a form that is equal for different spellings of one label."""
    return {compute_match_key(normalize_whitespace(tag)) for tag in text.split(";") if tag.strip()}
