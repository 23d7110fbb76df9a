"""The storage of label review decisions in a corrections file, independent of any widget."""

import os
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

import polars as pl

from workbench import api
from workbench.core.dataset import NO_TAGS, Dataset, format_tags
from workbench.core.errors import InputError
from workbench.core.options import Value
from workbench.core.system.atomic_update import update_file
from workbench.core.system.temporary import create_process_token, get_local_pid, has_exited
from workbench.datasets.corrections import CORRECTION_COLUMNS, CORRECTIONS_KEY, read_corrections
from workbench.datasets.files import get_format_suffix
from workbench.datasets.readers.csv_injection import escape_formulas
from workbench.datasets.row_matching import DIGEST_COLUMN, Entry, RowMatcher
from workbench.reporting.export.safe_write import check_overwritable, iter_input_paths

SESSION_COLUMN = "review_session"
_DECISION_COLUMNS = ("label", DIGEST_COLUMN, SESSION_COLUMN)


@dataclass
class UndoStep:
    """A saved `entry`, and the entry of the same row that it replaced."""

    entry: Entry
    previous_entry: Entry | None = None


class ReviewSession:
    """One app's session on the corrections file at `path`, which other apps and editors may change meanwhile."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._session_token = create_process_token()
        self._undo_steps: list[UndoStep] = []
        self._matcher: RowMatcher | None = None
        self._initial_decisions: set[tuple[str, ...]] = set()
        with suppress(InputError, OSError):  # the next read reports it
            self._initial_decisions = {_get_decision_key(entry) for entry in self.read_entries().to_dicts()}

    def read_entries(self) -> pl.DataFrame:
        """Return the rows of the corrections file, or an empty frame if it does not exist."""
        if self.path.exists():
            return read_corrections(self.path)
        return pl.DataFrame(schema=dict.fromkeys(CORRECTION_COLUMNS, str))

    def select_dataset(self, dataset: Dataset) -> RowMatcher:
        """Interpret the row ids of later calls as those of `dataset`, and return its matcher."""
        if not self._matcher or self._matcher.dataset is not dataset:
            self._matcher = RowMatcher(dataset)
        return self._matcher

    def record_decision(self, run: api.Run, dataset: Dataset, row_id: str, label: str) -> None:
        """Save `label` for the row of `dataset` whose id is `row_id`. An empty `label` drops the row."""
        matcher = self.select_dataset(dataset)
        row_index = matcher.find_row(row_id.strip())
        row_id = matcher.ids[row_index]
        (digest,) = matcher.digests.compute_digests([row_index])
        new_entry = {
            "id": row_id,
            "label": label,
            "was": _get_original_label(dataset, row_index),
            DIGEST_COLUMN: digest,
            SESSION_COLUMN: self._session_token,
        }
        step = UndoStep(new_entry)

        def apply_decision(entries: list[Entry]) -> list[Entry]:
            pairs = list(zip(entries, self._resolve_ids(entries), strict=True))
            step.previous_entry = next((entry for entry, entry_id in pairs if entry_id == row_id), None)
            other_entries = [entry for entry, entry_id in pairs if entry_id != row_id]
            return [*other_entries, {**(step.previous_entry or {}), **step.entry}]

        self._update_entries(run, apply_decision)
        self._undo_steps.append(step)

    def undo_decision(self, run: api.Run, current_row_id: str | None) -> str:
        """Undo this session's last decision, or else an earlier session's on `current_row_id`. Return the row's id."""
        step = self._undo_steps[-1] if self._undo_steps else UndoStep(self._find_earlier_decision(current_row_id))
        row_id = self._resolve_ids([step.entry])[0] or step.entry["id"]
        decision_key = _get_decision_key(step.entry)
        was_replaced = False

        def revert_decision(entries: list[Entry]) -> list[Entry]:
            nonlocal was_replaced
            matching_entries = [entry for entry in entries if _get_decision_key(entry) == decision_key]
            was_replaced = not matching_entries
            other_entries = [entry for entry in entries if _get_decision_key(entry) != decision_key]
            if was_replaced or not step.previous_entry:
                return other_entries
            restored_values = {name: step.previous_entry.get(name, "") for name in step.entry}
            return [*other_entries, {**matching_entries[0], **restored_values}]

        self._update_entries(run, revert_decision)
        del self._undo_steps[-1:]
        if was_replaced:
            raise InputError(f"the decision on {row_id} has since been changed elsewhere, so it was not undone")
        return row_id

    def describe_decisions(self) -> dict[str, str]:
        """Return a description of each decision in the file, by row id."""
        entries = self.read_entries().to_dicts()
        return {
            row_id: describe_decision(entry["label"], entry["was"])
            for row_id, entry in zip(self._resolve_ids(entries), entries, strict=True)
            if row_id
        }

    def _find_earlier_decision(self, row_id: str | None) -> Entry:
        """Return the entry for `row_id`. Raise InputError if there is none, or if it may be another reviewer's."""
        entries = self.read_entries().to_dicts()
        entry = dict(zip(self._resolve_ids(entries), entries, strict=True)).get(row_id)
        if not row_id or not entry:
            raise InputError("there is nothing to undo; on a marked row, U reverts its decision")
        session = entry.get(SESSION_COLUMN, "")
        is_session_undoable = not session or get_local_pid(session) == os.getpid() or has_exited(session)
        if not is_session_undoable or _get_decision_key(entry) not in self._initial_decisions:
            raise InputError(f"the decision on {row_id} was made in another app; Y, K, O or E replaces it")
        return entry

    def _resolve_ids(self, entries: Sequence[Entry]) -> list[str | None]:
        """Return the id that each entry's row has in the selected dataset, or None if the row is not there."""
        matcher = self._matcher
        if not matcher:
            return [entry["id"] for entry in entries]
        corrections = matcher.dataset.corrections
        dropped_ids: set[str] = set()
        if corrections:
            dropped_ids.update(corrections.ids.filter(corrections.new_labels == "").str.strip_chars())
        row_ids: list[str | None] = []
        for entry, match in zip(entries, matcher.match_entries(entries), strict=True):
            if not entry["label"] and entry["id"] in dropped_ids:  # it must not match a duplicate of its row
                row_ids.append(None)
            elif isinstance(match, InputError):
                row_ids.append(None if matcher.has_positional_ids else entry["id"])
            else:
                row_ids.append(matcher.ids[match])
        return row_ids

    def _update_entries(self, run: api.Run, update: Callable[[list[Entry]], list[Entry]]) -> None:
        """Replace the file's entries with `update(entries)`, atomically with respect to other apps."""
        if self.path.exists():
            check_overwritable([self.path], _get_protected_paths(run))

        def build_content() -> bytes:
            table = self.read_entries()
            column_names = dict.fromkeys([*table.columns, DIGEST_COLUMN, SESSION_COLUMN], pl.String)
            return _encode_csv(pl.DataFrame(update(list(table.to_dicts())), schema=column_names))

        update_file(self.path, build_content)


def describe_decision(label: str, original_label: str) -> str:
    """Return `dropped`, `kept` or `changed to LABEL` for a decision that replaces `original_label` with `label`."""
    if not label:
        return "dropped"
    return "kept" if label == original_label else f"changed to {label}"


def get_current_label(dataset: Dataset, row_id: str) -> str:
    """Return the label of row `row_id` in `dataset`, formatted as in a corrections file."""
    row_index = RowMatcher(dataset).find_row(row_id.strip())
    return str(dataset.labels.format_for_corrections()[row_index])


def resolve_suggested_label(
    dataset: Dataset, positive_class: str | None, current_label: str, suggested_label: str
) -> str:
    """Return the label that results from accepting `suggested_label`.

    If `positive_class` is set, the suggestion is one-vs-rest, so it may name no class of `dataset`.
    """
    labels = dataset.labels
    if not positive_class or (suggested_label in labels.classes and not labels.is_multilabel):
        return suggested_label or NO_TAGS
    if labels.is_multilabel:
        other_tags = set(current_label.split(";")) - {positive_class}
        return format_tags(other_tags | {suggested_label}, labels.classes)
    if current_label != positive_class:
        return current_label
    raise InputError(f"'{suggested_label}' is not a class; press E to select one")


def get_default_corrections_path(params: Mapping[str, Value], dataset: Dataset) -> Path:
    """Return `NAME-corrections.csv` in the source's directory if it is writable, or else in the working directory.

    A number is appended if an unrelated file has that name.
    """
    source_name = str(params["data.source"])
    source_path = Path(source_name)
    is_user_file = source_name not in api.catalog() and source_path.exists()
    if is_user_file and os.access(source_path.resolve().parent, os.W_OK):
        directory = source_path.resolve().parent
    else:
        directory = Path.cwd()
    file_name = source_path.name.replace(":", "-")
    is_compressed = get_format_suffix(source_path) != source_path.suffix.lower()
    if is_compressed:
        file_name = file_name.removesuffix(source_path.suffix)
    stem = Path(file_name).stem

    path = directory / f"{stem}-corrections.csv"
    number = 1
    while path.exists(follow_symlinks=False) and not _is_corrections_file(path, dataset):
        number += 1
        path = directory / f"{stem}-corrections-{number}.csv"
    return path


def _is_corrections_file(path: Path, dataset: Dataset) -> bool:
    """Return whether `path` is a corrections file whose labels are classes of `dataset`."""
    with suppress(InputError, OSError):
        entries = read_corrections(path)
        valid_labels = {*dataset.labels.classes, ""}
        if dataset.corrections:
            valid_labels.update(dataset.corrections.original_labels)
        has_corrections_layout = (
            entries.width == len(CORRECTION_COLUMNS) or DIGEST_COLUMN in entries or (entries["was"] != "").any()
        )
        file_labels = [*entries["label"], *entries["was"]]
        return has_corrections_layout and all(
            label in valid_labels or set(label.split(";")) <= valid_labels for label in file_labels
        )
    return False


def _get_original_label(dataset: Dataset, row_index: int) -> str:
    """Return the label of row `row_index` in the source of `dataset`, before any corrections."""
    if corrections := dataset.corrections:
        correction_index = corrections.ids.index_of(dataset.ids[row_index])
        if correction_index is not None:
            return str(corrections.original_labels[correction_index])
    return str(dataset.labels.format_for_corrections()[row_index])


def _get_decision_key(entry: Entry) -> tuple[str, ...]:
    """Return the values that identify the decision in `entry`, which exclude the columns that the user added."""
    return entry["id"], *(entry.get(name, "") for name in _DECISION_COLUMNS)


def _encode_csv(table: pl.DataFrame) -> bytes:
    """Return `table` as CSV, with spreadsheet formulas escaped."""
    escaped_table = pl.DataFrame([escape_formulas(column).replace("", None) for column in table])
    escaped_table.columns = escape_formulas(pl.Series(escaped_table.columns)).to_list()
    text = escaped_table.write_csv()
    return text.encode("ascii" if text.isascii() else "utf-8-sig")  # Excel detects UTF-8 only by its byte order mark


def _get_protected_paths(run: api.Run) -> list[Path]:
    """Return the input files of `run`, except its corrections file."""
    fits = tuple(replace(fit, params={**fit.params, CORRECTIONS_KEY: None}) for fit in run.fits[:1])
    return list(iter_input_paths(replace(run, fits=fits)))
