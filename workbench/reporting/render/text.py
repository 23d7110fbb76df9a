"""Sanitization of users' text. All of it passes through this module before it reaches a terminal."""

import re

from rich.text import Text

# Control characters, bidirectional overrides and surrogates.
_UNSAFE_CHARACTERS = re.compile("[\x00-\x09\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def sanitize_text(text: str) -> str:
    """Return `text` with every control character other than a line feed replaced."""
    return _UNSAFE_CHARACTERS.sub("�", text.replace("\r\n", "\n").replace("\t", " "))


def sanitize_line(text: str) -> str:
    return sanitize_text(re.sub(r"\s*[\r\n]\s*", " ", text))


def to_rich_text(text: str, style: str = "") -> Text:
    """Return the sanitized `text` as a Rich `Text`, which is never parsed as markup."""
    return Text(sanitize_text(text), style)
