"""A parser for the subset of Universal Binary JSON (https://ubjson.org) that XGBoost writes."""

import struct
from typing import Any

import numpy as np

_NUMBER_FORMATS = {b"i": ">b", b"U": ">B", b"I": ">h", b"l": ">i", b"L": ">q", b"d": ">f", b"D": ">d"}
_CONSTANTS = {b"Z": None, b"T": True, b"F": False}


def parse_ubjson(content: bytes) -> Any:
    """Parse `content`, returning typed arrays as NumPy arrays. Raise ValueError if it is malformed."""
    parser = _UbjsonParser(content)
    try:
        value = parser.read_value()
    except RecursionError:
        raise ValueError("containers are nested too deeply") from None
    if parser.offset != len(content):
        raise ValueError(f"unexpected data at byte {parser.offset}")
    return value


class _UbjsonParser:
    """A recursive-descent parser over `content`."""

    def __init__(self, content: bytes) -> None:
        self.content = content
        self.offset = 0

    def read_value(self) -> Any:
        marker = self._read_bytes(1)
        if marker == b"[":
            return self._read_array()
        if marker == b"{":
            return self._read_object()
        if marker == b"S":
            return self._read_string()
        if marker in _CONSTANTS:
            return _CONSTANTS[marker]
        number_format = self._get_number_format(marker)
        return struct.unpack(number_format, self._read_bytes(struct.calcsize(number_format)))[0]

    def _read_array(self) -> Any:
        if self._accept_marker(b"#"):
            return [self.read_value() for _ in range(self._read_length())]
        self._expect_marker(b"$")
        dtype = np.dtype(self._get_number_format(self._read_bytes(1)))
        self._expect_marker(b"#")
        return np.frombuffer(self._read_bytes(self._read_length() * dtype.itemsize), dtype)

    def _read_object(self) -> dict[str, Any]:
        items = {}
        while not self._accept_marker(b"}"):
            key = self._read_string()
            if key in items:  # another parser might keep the other value
                raise ValueError(f"duplicate key {key!r}")
            items[key] = self.read_value()
        return items

    def _read_string(self) -> str:
        return self._read_bytes(self._read_length()).decode()

    def _read_length(self) -> int:
        self._expect_marker(b"L")
        return int.from_bytes(self._read_bytes(8))

    def _read_bytes(self, count: int) -> bytes:
        start = self.offset
        if start + count > len(self.content):
            raise ValueError(f"{count} bytes are expected at byte {start} of {len(self.content)}")
        self.offset += count
        return self.content[start : self.offset]

    def _accept_marker(self, marker: bytes) -> bool:
        """Consume `marker` if it is next, and return whether it was."""
        is_next = self.content.startswith(marker, self.offset)
        self.offset += is_next
        return is_next

    def _expect_marker(self, marker: bytes) -> None:
        if not self._accept_marker(marker):
            raise ValueError(f"marker {marker!r} is expected at byte {self.offset}")

    def _get_number_format(self, marker: bytes) -> str:
        if marker not in _NUMBER_FORMATS:
            raise ValueError(f"unknown marker {marker!r} at byte {self.offset - 1}")
        return _NUMBER_FORMATS[marker]
