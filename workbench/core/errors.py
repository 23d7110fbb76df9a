"""Exception types, and helpers that format error messages."""

from collections.abc import Iterable, Mapping, Sequence
from difflib import get_close_matches

_MAX_LISTED_CHOICES = 16


class WorkbenchError(Exception):
    """An error with a user-facing message."""


class InputError(WorkbenchError):
    """An error in user input. `key` is the invalid option, so that a form can display the message beside its field."""

    def __init__(
        self,
        message: str,
        key: str | None = None,
        choices: Sequence[str] = (),
        suggested_options: Mapping[str, str] | None = None,
    ) -> None:
        super().__init__(message)
        self.message = message
        self.key = key
        self.choices = choices  # suggested values for `key`
        self.suggested_options = suggested_options or {}  # option values that resolve the error

    def __str__(self) -> str:
        return f"{self.key}: {self.message}" if self.key else self.message


class MissingDataError(InputError):
    """An error for the catalog dataset `name`, whose files are not on this machine."""

    def __init__(self, message: str, name: str) -> None:
        super().__init__(message, "data.source")
        self.name = name


class DriftError(InputError):
    """An error for prediction input in which the model's input `columns` are unusable in almost every row."""

    def __init__(self, summary: str, columns: Sequence[str]) -> None:
        hint = "No predictions were made. Correct the data, or pass --allow-drift (allow_drift=True in Python)."
        super().__init__(f"{summary} {hint}")
        self.args = (summary, columns)  # pickle passes these to the constructor
        self.summary = summary
        self.columns = tuple(columns)


class Cancelled(Exception):
    """The exception that stops a task after cancellation or after its deadline."""


def format_suggestion(invalid_name: str, valid_names: Iterable[str]) -> str:
    """Return a hint that names the closest match to `invalid_name` in `valid_names`, or else lists them."""
    names = list(valid_names)
    name_by_casefold = {name.casefold(): name for name in names}
    matches = get_close_matches(invalid_name.casefold(), name_by_casefold, n=1, cutoff=0.7)
    if matches:
        return f"did you mean {name_by_casefold[matches[0]]}?"
    return f"choose from {format_truncated_list(names, _MAX_LISTED_CHOICES)}"


def format_truncated_list(items: Iterable[object], max_count: int = 5) -> str:
    """Return the first `max_count` of `items` separated by commas, followed by the number omitted."""
    names = [str(item) for item in items]
    text = ", ".join(names[:max_count])
    if len(names) > max_count:
        text += f" and {len(names) - max_count:,} more"
    return text


def describe_error(error: BaseException) -> str:
    """Return a one-line message for `error`."""
    if isinstance(error, WorkbenchError):
        return str(error)
    if isinstance(error, MemoryError):
        details = f" ({error})" if str(error) else ""
        hint = "use fewer jobs (--jobs 1), rows (split.train_size) or features (features.min_df, data.ignore)"
        return f"there is not enough memory{details}; {hint}"
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename}: {error.strerror}" if error.filename else error.strerror
    return " ".join(f"{type(error).__name__}: {error}".split())
