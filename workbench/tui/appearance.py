"""Color themes, and glyph substitution for terminals that lack some characters."""

from rich.segment import Segment
from textual.color import Color
from textual.filter import LineFilter

TEXTUAL_THEME_NAMES = {"dark": "textual-dark", "light": "textual-light", "terminal": "ansi-dark"}
ERROR_STYLE = "color(167)"


class GlyphFilter(LineFilter):
    """A line filter that replaces characters according to a `str.translate` table."""

    def __init__(self, translation_table: dict[int, str]) -> None:
        super().__init__(enabled=bool(translation_table))
        self._translation_table = translation_table

    def apply(self, segments: list[Segment], background: Color) -> list[Segment]:
        return [segment._replace(text=segment.text.translate(self._translation_table)) for segment in segments]
