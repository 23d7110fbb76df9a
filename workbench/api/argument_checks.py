"""Checks that report a wrong call of an API function as InputError, rather than as a TypeError from deeper code."""

import inspect
import os
import reprlib
from annotationlib import Format
from collections.abc import Callable, Iterable, Mapping
from functools import wraps
from numbers import Integral
from pathlib import Path
from types import UnionType

from workbench.core.errors import InputError, format_suggestion
from workbench.core.options import split_names


def check_signature[**P, R](function: Callable[P, R]) -> Callable[P, R]:
    """Decorate `function` so that a missing, surplus or misspelled argument raises InputError."""

    @wraps(function)
    def call_function(*args: P.args, **kwargs: P.kwargs) -> R:
        signature = inspect.signature(function, annotation_format=Format.FORWARDREF)  # `Classifier` is not imported
        try:
            signature.bind(*args, **kwargs)
        except TypeError as error:
            message = f"{function.__name__}(): {error}"
            unknown_names = [name for name in kwargs if name not in signature.parameters]
            if unknown_names and "unexpected" in str(error):
                message += f"; {format_suggestion(unknown_names[0], signature.parameters)}"
            raise InputError(message) from None
        return function(*args, **kwargs)

    return call_function


def check_type(name: str, value: object, expected_type: type | UnionType, description: str) -> None:
    """Raise InputError unless the argument `name` is an `expected_type`, which the message calls `description`."""
    if not isinstance(value, expected_type):
        raise InputError(f"`{name}` must be {description}; got {type(value).__name__} {reprlib.repr(value)}")


def check_fit_number(fit: object) -> None:
    """Raise InputError unless the argument `fit` is an integer or None."""
    check_type("fit", fit, Integral | None, "an integer")


def to_path(name: str, value: str | os.PathLike[str]) -> Path:
    """Return the argument `name` as a path, with `~` expanded."""
    check_type(name, value, str | os.PathLike, "a path")
    return Path(value).expanduser()


def to_names(name: str, value: Iterable[str] | str) -> list[str]:
    """Return the argument `name`, a list of names or a string that joins them, as a list."""
    if isinstance(value, str):
        return split_names(value)
    check_type(name, value, Iterable, "a list of names")
    names = list(value)
    for item in names:
        check_type(name, item, str, "a list of names")
    return names


def to_dict[T](name: str, value: Mapping[str, T] | None) -> dict[str, T]:
    """Return a copy of the argument `name`, a mapping with string keys; or an empty dict if it is None."""
    if value is None:
        return {}
    check_type(name, value, Mapping, "a dict")
    for key in value:
        check_type(name, key, str, "a dict with string keys")
    return dict(value)
