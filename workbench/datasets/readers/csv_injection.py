"""Protection against CSV injection: text that a spreadsheet would evaluate gets a leading apostrophe on export."""

import polars as pl

_FORMULA_PATTERN = r"^'*(\s*[=+\-@]|[\t\r])"  # also matches escaped text, so that escaping is reversible
_NUMBER_PATTERN = r"^'*[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?%?$"


def escape_formulas(strings: pl.Series) -> pl.Series:
    """Return `strings` with an apostrophe before each one that looks like a formula."""
    formulas = _find_formulas(strings)
    return strings.replace(formulas, "'" + formulas) if len(formulas) else strings


def unescape_formulas(strings: pl.Series) -> pl.Series:
    """Return `strings` without the apostrophes that `escape_formulas` adds."""
    escaped_formulas = _find_formulas(strings.filter(strings.str.starts_with("'")))
    return strings.replace(escaped_formulas, escaped_formulas.str.slice(1)) if len(escaped_formulas) else strings


def unescape_frame(frame: pl.DataFrame) -> pl.DataFrame:
    """Return `frame` without the apostrophes that escape formulas in its strings."""
    has_apostrophes = frame.select(pl.col(pl.String).str.starts_with("'").any())
    escaped_names = {column.name for column in has_apostrophes if column.item()}
    if not escaped_names:
        return frame
    return pl.DataFrame([unescape_formulas(column) if column.name in escaped_names else column for column in frame])


def _find_formulas(strings: pl.Series) -> pl.Series:
    """Return the distinct `strings` that start like a formula and are not numbers."""
    candidates = strings.filter(strings.str.contains(_FORMULA_PATTERN))
    if candidates.is_empty():
        return candidates
    return candidates.filter(~candidates.str.contains(_NUMBER_PATTERN)).unique()
