"""Replacements of braille and box-drawing characters, of equal width, for terminals that lack them."""

import os
import unicodedata
from functools import cache

_BRAILLE_START = 0x2800
# The bits of a braille code point that lie in each quadrant, and in each row, of its cell.
_QUADRANT_MASKS = (0x03, 0x18, 0x44, 0xA0)
_ROW_MASKS = (0x09, 0x12, 0x24, 0xC0)
_QUADRANT_BLOCKS = " ▘▝▀▖▌▞▛▗▚▐▜▄▙▟█"
_ASCII_SYMBOLS = dict(
    zip(
        "●▲■◆▼○△□◇×★▸▾…·±−–≤≥→←↑↓‹›░▒²₂½‖ηλγεσθχΓΠΣ�",
        "o^#+vOA@%x*>v~.~--<>><^v<>.%22h|nlgeotXGPS?",  # σ is not s, since formulas have both
        strict=True,
    )
) | {"🔎": "> ", "\N{COMBINING MACRON}": ""}


def get_translation_table(charset: str) -> dict[int, str]:
    """Return the `str.translate` table for `charset`: braille, blocks, ascii, or auto to follow the locale."""
    if charset == "auto":
        charset = "braille" if _is_unicode_locale() else "ascii"
    return _build_translation_table(charset)


def _is_unicode_locale() -> bool:
    character_type = os.environ.get("LC_CTYPE")
    if character_type == "C.UTF-8":  # Python sets this under LANG=C, whatever the terminal supports
        character_type = None
    locale_name = os.environ.get("LC_ALL") or character_type or os.environ.get("LANG")
    return not locale_name or "utf" in locale_name.lower()


@cache
def _build_translation_table(charset: str) -> dict[int, str]:
    if charset == "braille":
        return {}
    if charset == "blocks":
        return {_BRAILLE_START + dots: _convert_braille_to_block(dots) for dots in range(256)}
    return (
        {_BRAILLE_START + dots: _convert_braille_to_ascii(dots) for dots in range(256)}
        | {code_point: _convert_box_to_ascii(chr(code_point)) for code_point in range(0x2500, 0x2580)}
        | dict.fromkeys(range(0x2580, 0x25A0), "#")
        | dict(zip(map(ord, "▁▂▃▅▆▇"), "_.,=+*", strict=True))  # the lower blocks of a sparkline
        | {ord(symbol): replacement for symbol, replacement in _ASCII_SYMBOLS.items()}
    )


def _convert_braille_to_block(dots: int) -> str:
    return _QUADRANT_BLOCKS[sum(1 << bit for bit, mask in enumerate(_QUADRANT_MASKS) if dots & mask)]


def _convert_braille_to_ascii(dots: int) -> str:
    rows = [row for row, mask in enumerate(_ROW_MASKS) if dots & mask]
    if not rows:
        return " "
    if rows[-1] - rows[0] > 1:
        return ":"
    if rows[0] == 0:
        return "'"
    return "." if rows[-1] == 3 else "-"


def _convert_box_to_ascii(character: str) -> str:
    name = unicodedata.name(character)
    if " AND " in name:
        return "+"
    if "HORIZONTAL" not in name:
        return "|"
    return "=" if "HEAVY" in name else "-"
