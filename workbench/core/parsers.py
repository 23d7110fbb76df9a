"""The parsing parameters of a column, which are fitted on the training rows and stored with the model."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

from workbench.core.serialization import Stored


@dataclass(frozen=True)
class NumberParser(Stored, tag="number-parser"):
    """The format of a numeric column. The defaults describe a column whose format is unknown."""

    decimal_separator: str | None = None
    unit: str | None = None  # "" for plain numbers; None accepts percent and currency signs
    minutes_first: bool = False  # whether 12:30 is minutes and seconds rather than hours and minutes
    is_binary: bool = False  # whether training held only 0 and 1, so that boolean words are values
    is_small: bool = False  # whether all training values were far below 1,000
    missing_words: tuple[str, ...] = ()  # in lower case
    missing_codes: tuple[float, ...] = ()
    has_fractions: bool = False  # whether the first training rows used `decimal_separator`
    has_thousands_separator: bool = False  # whether training grouped digits with a point or a comma
    code_limits: tuple[float, ...] = ()  # in new rows, a conventional code at or beyond either limit is missing


@dataclass(frozen=True)
class BlockParsers(Stored, tag="block-parsers"):
    """One parser for each column of a numeric block. Equal parsers are stored once, since blocks can be wide."""

    distinct: tuple[NumberParser, ...]
    indices: tuple[int, ...]  # into `distinct`, one for each column

    @classmethod
    def from_parsers(cls, parsers: Sequence[NumberParser]) -> Self:
        """Deduplicate `parsers`, which has one element for each column."""
        index_by_parser = {parser: index for index, parser in enumerate(dict.fromkeys(parsers))}
        return cls(tuple(index_by_parser), tuple(index_by_parser[parser] for parser in parsers))


@dataclass(frozen=True)
class DateParser(Stored, tag="date-parser"):
    """The format of a date column."""

    day_first: bool | None = None  # None if no training cell had the form 01/02/2024
    time_zone: str | None = None  # an IANA name or an offset such as +09:00; None keeps each cell's local time
    number_magnitude: float | None = None  # the order of magnitude of dates that were written as numbers
