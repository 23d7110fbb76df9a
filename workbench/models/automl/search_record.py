"""The record of a search, which a saved experiment stores in `model.reached`.

In `72/logistic=5+/network=1x10/extra-trees=0e`, the folds had 72 training rows to draw from. `logistic` was fitted on 5
folds and refitted on all rows, `network` on 1 fold with at most 10 rounds, and `extra-trees` raised an error.
"""

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Self

from workbench.core.errors import InputError

_WORK_PATTERN = re.compile(r"(?P<folds>\d+)(?P<refit>\+?)(?:x(?P<rounds>\d+))?")
_FAILED_WORK = "0e"

# A record without names has a field for each of these members that applies to the data. The orders are a stored format.
_POSITIONAL_MULTILABEL_NAMES = (
    "logistic",
    "logistic-embeddings",
    "boosted-trees",
    "logistic-words",
    "linear-svm",
)
_POSITIONAL_SINGLE_LABEL_NAMES = (
    "logistic",
    "boosted-trees",
    "kernel-ridge-embeddings",
    "nb-logistic",
    "logistic-words",
    "nb-logistic-words",
    "logistic-words-embeddings",
    "network-embeddings",
    "extra-trees",
    "network",
    "kernel-ridge",
    "linear-svm",
    "shallow-boosted-trees",
    "boosted-trees-words",
    "deep-boosted-trees",
)


@dataclass(frozen=True)
class CompletedWork:
    """The fits that were made of one member."""

    n_folds: int = 0
    is_refitted: bool = False
    max_rounds: int | None = None  # set if the deadline interrupted an iterative model
    has_failed: bool = False

    @classmethod
    def parse(cls, text: str) -> Self:
        """Parse a field such as `5+`, `1x10` or `0e`. Raise InputError if it is malformed."""
        if text == _FAILED_WORK:
            return cls(has_failed=True)
        match = _WORK_PATTERN.fullmatch(text)
        if not match:
            raise build_record_error(f"'{text}' is not a fold count")
        max_rounds = int(match["rounds"]) if match["rounds"] else None
        return cls(int(match["folds"]), bool(match["refit"]), max_rounds)

    def __str__(self) -> str:
        if self.has_failed:
            return _FAILED_WORK
        refit_suffix = "+" if self.is_refitted else ""
        rounds_suffix = f"x{self.max_rounds}" if self.max_rounds else ""
        return f"{self.n_folds}{refit_suffix}{rounds_suffix}"


@dataclass(frozen=True)
class SearchRecord:
    """The fits of one search, from which the same ensemble can be fitted again."""

    n_rows: int
    work_by_member: Mapping[str, CompletedWork]  # in blending order, without the members that were not fitted

    @classmethod
    def from_work(cls, n_rows: int, work_by_member: Mapping[str, CompletedWork]) -> Self:
        """Return the record of `work_by_member`, omitting members with no work."""
        return cls(n_rows, {name: work for name, work in work_by_member.items() if work != CompletedWork()})

    @classmethod
    def parse(cls, text: str, member_names: Collection[str], is_multilabel: bool) -> Self:
        """Parse a named or positional record. `member_names` are the members that apply to the data."""
        row_count, *fields = text.split("/")
        if not row_count.isdecimal() or not fields:
            raise build_record_error(f"'{text}' is not a row count followed by members")
        if "=" in text:
            field_by_name = dict(field.partition("=")[::2] for field in fields)
        else:
            all_names = _POSITIONAL_MULTILABEL_NAMES if is_multilabel else _POSITIONAL_SINGLE_LABEL_NAMES
            names = [name for name in all_names if name in member_names]
            if len(fields) != len(names):
                raise build_record_error(f"expected {len(names)} members, got {len(fields)}")
            field_by_name = dict(zip(names, fields, strict=True))
        for name in field_by_name:
            if name not in member_names:
                raise build_record_error(f"it has no member '{name}'")
        work_by_member = {name: CompletedWork.parse(field) for name, field in field_by_name.items()}
        return cls.from_work(int(row_count), work_by_member)

    def __str__(self) -> str:
        fields = [f"{name}={work}" for name, work in self.work_by_member.items()]
        return "/".join([str(self.n_rows), *fields])


def build_record_error(reason: str) -> InputError:
    """Return the error for a `model.reached` value that cannot be replayed because of `reason`."""
    return InputError(f"does not describe a search on this data ({reason}); remove it to search again", "model.reached")
