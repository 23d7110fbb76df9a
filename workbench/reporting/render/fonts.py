"""Lookup of installed fonts for characters that matplotlib's default font lacks, such as Chinese."""

from collections.abc import Iterator
from contextlib import suppress
from functools import cache

DEFAULT_FONT = "DejaVu Sans"


def find_font_families(text: str) -> list[str]:
    """Return the default font, followed by the other installed fonts that `text` needs."""
    families = filter(None, map(_find_font_family, text))
    return list(dict.fromkeys([DEFAULT_FONT, *families]))


def replace_missing_glyphs(text: str) -> str:
    """Return `text` with a code point for each character that no font has, since empty boxes are indistinguishable."""
    characters = [character if _find_font_family(character) else f"[U+{ord(character):04X}]" for character in text]
    return "".join(characters).replace("][U+", " U+")


@cache
def _find_font_family(character: str) -> str:
    """Return the name of the first installed font that has `character`, or an empty string."""
    if character.isascii():
        return DEFAULT_FONT
    from matplotlib.ft2font import FT2Font

    for family, font_path in _iter_installed_fonts():
        with suppress(OSError, RuntimeError):  # the font was removed after matplotlib listed it
            if FT2Font(font_path).get_char_index(ord(character)):
                return family
    return ""


def _iter_installed_fonts() -> Iterator[tuple[str, str]]:
    """Yield the family name and path of each regular font, starting with the default."""
    from matplotlib.font_manager import fontManager

    for font in sorted(fontManager.ttflist, key=lambda font: (font.name != DEFAULT_FONT, font.name)):
        is_regular = font.style == font.stretch == "normal" and font.weight in (400, 500, "normal", "regular")
        is_placeholder = "lastresort" in font.name.lower().replace(" ", "")  # every glyph of it is a box
        if is_regular and not is_placeholder:
            yield font.name, font.fname
