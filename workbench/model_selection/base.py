"""The base class of splitters, with its input and output types."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np

from workbench.core.arrays import Array
from workbench.core.columns import SECONDS_PER_DAY, CategoricalColumn
from workbench.core.errors import InputError
from workbench.core.options import Component, discover_components, format_value, option, parse_number

NEAR_DUPLICATES = "near"  # a value of split.group_copies
SECONDS_PER_UNIT = {
    "s": 1,
    "min": 60,
    "h": 3_600,
    "d": SECONDS_PER_DAY,
    "w": 7 * SECONDS_PER_DAY,
    "mo": 31 * SECONDS_PER_DAY,
    "y": 366 * SECONDS_PER_DAY,
}


@dataclass(frozen=True, eq=False)
class SplitInput:
    """The rows to split and their metadata. The other arrays cover the full dataset, and `row_indices` indexes them."""

    row_indices: Array
    classes: tuple[str, ...]
    strata: Array
    is_test: Array | None = None
    groups: Array | None = None  # rows with the same value must be on the same side of a split
    times: Array | None = None
    gap: int | float = 0  # between training and test rows: a row count (int), or a duration in `times` (float)
    folds: CategoricalColumn | None = None


@dataclass(frozen=True, eq=False)
class TrainTestIndices:
    """The training and test row indices of one split."""

    train: Array
    test: Array
    repeat: int = 1
    fold: int = 1
    notes: tuple[str, ...] = ()


def parse_size(text: str) -> int | str:
    """Parse `text` as a row count, or as a percentage such as `80%`, which is returned as a string."""
    number = parse_number(text.removesuffix("%"))
    if text.endswith("%") and 0 < number <= 100:
        return f"{format_value(number)}%"
    if text.endswith("%") or number < 1 or not number.is_integer():
        raise InputError(f"'{text}' is neither a row count, such as 500, nor a percentage, such as 80%")
    return int(number)


def resolve_row_count(size: int | str, total_count: int) -> int:
    """Return the row count for `size`, a result of `parse_size`. A percentage is of `total_count`, and at least 1."""
    if isinstance(size, int):
        return size
    return max(1, round(total_count * float(size.removesuffix("%")) / 100))


def _parse_pattern(text: str) -> str:
    try:
        return re.compile(text).pattern
    except re.error as error:
        raise InputError(f"'{text}' is not a valid regular expression: {error}") from None


def _parse_gap(text: str) -> int | str:
    unit_pattern = "|".join(SECONDS_PER_UNIT)
    if not re.fullmatch(rf"\d+|\d+(\.\d+)? ?({unit_pattern})", text):
        units = ", ".join(SECONDS_PER_UNIT)
        raise InputError(f"'{text}' is neither a row count nor a duration in {units}, such as 7d")
    return int(text) if text.isdecimal() else text.replace(" ", "")


@dataclass(frozen=True, kw_only=True)
class Splitter(Component):
    """The base class of train/test splitters. A subclass implements `split_rows`."""

    train_size: int | str | None = option(
        None,
        "Subsample the training set to this many rows, or this percentage (80%).",
        parser=parse_size,
        log_axis=True,
    )
    group: str | None = option(
        None, "A group column: equal values stay on one side; by default a subject id, unless `none`."
    )
    time: str | None = option(
        None,
        "A time column, or `year;month;day` columns, to train on the past; "
        "by default one in which the class is autocorrelated, unless `none`.",
    )
    group_pattern: str | None = option(
        None,
        "A regular expression that extracts the group from the group column.",
        parser=_parse_pattern,
        advanced=True,
    )
    gap: int | str | None = option(
        None,
        "A row count, or a duration such as 7d, to skip between training and test rows.",
        parser=_parse_gap,
        advanced=True,
    )
    repeats: int = option(1, "Repeat the split this many times, with different shuffles.", at_least=1, advanced=True)
    stratify: bool = option(True, "Stratify: keep the class proportions equal in every subset.", advanced=True)
    shrink: bool = option(False, "If the data is too small for a size, reduce the size and warn.", advanced=True)
    group_copies: bool | str | None = option(
        None,
        "Keep duplicate rows on one side; `near` adds near-duplicates. By default, unless they could occur by chance.",
        words=(NEAR_DUPLICATES,),
        advanced=True,
    )

    implied_by_keys: ClassVar[tuple[str, ...]] = ()  # option keys that select this splitter if split.kind is unset
    selects_test_rows: ClassVar[bool] = True  # False if the test rows are predefined
    is_out_of_sample: ClassVar[bool] = True  # False if the test rows are the training rows

    def __post_init__(self) -> None:
        if self.gap and self.time in (None, "none"):
            raise InputError("requires split.time", "split.gap")
        if self.group_pattern and self.group in (None, "none"):
            raise InputError("requires split.group", "split.group_pattern")
        if self.time and self.repeats > 1 and self.train_size is None:
            raise InputError(f"must be 1, not {self.repeats}: a time-series split is deterministic", "split.repeats")

    @property
    def is_random(self) -> bool:
        """Whether the test rows are selected at random."""
        return self.selects_test_rows and not self.time

    @property
    def is_resampled(self) -> bool:
        """Whether the splits have different test rows, so that no single fit represents a config."""
        return self.is_random and self.repeats > 1

    @property
    def test_set_description(self) -> str:
        """A short phrase for display that describes the test rows, such as `5 folds`."""
        return self.name

    def build_inner_splitter(self, fold_count: int, holdout_size: int | str | None = None) -> Splitter:
        """Return the splitter that divides a training set again, for tuning and calibration.

        It is a holdout if `holdout_size` is set, and otherwise k-fold. It respects groups and times, because those are
        in the `SplitInput`.
        """
        registry: Mapping[str, type[Splitter]] = discover_components(__package__, Splitter)
        if holdout_size:
            return registry["holdout"].from_options("tune", {"test_size": holdout_size})
        return registry["kfold"].from_options("tune", {"folds": fold_count})

    def split_rows(self, split_input: SplitInput, rng: np.random.Generator) -> Iterator[TrainTestIndices]:
        """Yield the splits of one repeat. The rows of a group in `split_input` must be on the same side."""
        raise NotImplementedError

    def generate_splits(self, split_input: SplitInput, seed: int) -> list[TrainTestIndices]:
        """Return the splits of all repeats, with `train_size` applied and the indices sorted."""
        splits = []
        for repeat in range(1, self.repeats + 1):
            for split in self.split_rows(split_input, np.random.default_rng([seed, repeat])):
                split = self._apply_train_size(split, split_input, np.random.default_rng([seed, repeat, split.fold]))
                splits.append(replace(split, train=np.sort(split.train), test=np.sort(split.test), repeat=repeat))
        return splits

    def shuffle_rows(self, row_indices: Array, split_input: SplitInput, rng: np.random.Generator) -> Array:
        """Return `row_indices` in random order. If `stratify` is set, every prefix is approximately stratified."""
        row_indices = rng.permutation(row_indices)
        if not self.stratify:
            return row_indices
        strata = split_input.strata[row_indices]
        stratum_sizes = np.bincount(strata)
        stratum_order = np.argsort(strata.astype(np.min_scalar_type(len(stratum_sizes))), kind="stable")
        ranks = np.empty(len(row_indices))
        ranks[stratum_order] = np.arange(len(row_indices))
        ranks -= (np.cumsum(stratum_sizes) - stratum_sizes)[strata]
        quantiles = (ranks + 0.5) / stratum_sizes[strata]  # each row's position within its stratum
        return np.asarray(row_indices[np.argsort(quantiles, kind="stable")])

    def _apply_train_size(
        self, split: TrainTestIndices, split_input: SplitInput, rng: np.random.Generator
    ) -> TrainTestIndices:
        """Subsample `split.train` to `train_size` rows, stratified if `stratify` is set."""
        if self.train_size is None:
            return split
        available_count = len(split.train)
        requested_count = resolve_row_count(self.train_size, available_count)
        if requested_count <= available_count:
            return replace(split, train=self.shuffle_rows(split.train, split_input, rng)[:requested_count])
        if not self.shrink:
            message = f"only {available_count:,} training rows are available, not {requested_count:,}"
            raise InputError(message, "split.train_size")
        note = f"The data is too small to train on {requested_count:,} rows; {available_count:,} were used."
        return replace(split, notes=(*split.notes, note))
