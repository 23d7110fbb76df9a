"""The registry of in-memory frames. An experiment is plain text, so it refers to a frame by a hash of its content."""

import re
from dataclasses import dataclass
from typing import Any
from weakref import WeakValueDictionary

from workbench.core.errors import InputError


@dataclass(frozen=True, eq=False)
class RegisteredFrame:
    """A frame, array or list of texts that was passed to the Python API."""

    source: str  # its identifier in `data.source` or `data.test`
    table: Any  # a RawTable that includes the labels; `schema` imports this module
    user_data: Any  # a copy of the user's object
    label_values: tuple[Any, ...] = ()  # the distinct labels, if they were passed separately


_frame_registry: WeakValueDictionary[str, RegisteredFrame] = WeakValueDictionary()


def is_frame_source(source: str) -> bool:
    """Return whether `source` identifies an in-memory frame rather than a file."""
    return bool(re.fullmatch(r"frame:[0-9a-f]{32}", source))


def register_frame(fingerprint: str, table: Any, user_data: Any, label_values: tuple[Any, ...] = ()) -> RegisteredFrame:
    """Register a frame under `fingerprint`. It stays registered while a reference to the result exists."""
    source = f"frame:{fingerprint}"
    return _frame_registry.setdefault(source, RegisteredFrame(source, table, user_data, label_values))


def get_registered_frame(source: str, option_key: str = "data.source") -> RegisteredFrame:
    """Return the frame registered as `source`. Raise InputError for `option_key` if this process lacks it."""
    frame = _frame_registry.get(source)
    if frame:
        return frame
    hint = "give `workbench.run` the frame again" if option_key == "data.source" else "set it to the frame again"
    raise InputError(f"this was a frame in Python's memory, and is there no longer; {hint}, or name a file", option_key)
