"""Writers of CSV and text files."""

from pathlib import Path

import polars as pl

from workbench.datasets.readers.csv_injection import escape_formulas


def write_csv(
    frame: pl.DataFrame, path: Path, overwrite: bool = True, separator: str = ",", verbatim: bool = False
) -> None:
    """Write `frame` to `path`, or append its rows unless `overwrite`. Escape spreadsheet formulas unless `verbatim`."""
    if not verbatim:
        frame = pl.DataFrame([escape_formulas(column) if column.dtype == pl.String else column for column in frame])
        frame.columns = escape_formulas(pl.Series(frame.columns, dtype=pl.String)).to_list()
    with path.open("wb" if overwrite else "ab") as file:
        frame.write_csv(file, include_header=overwrite, separator=separator)


def write_text(text: str, path: Path) -> None:
    path.write_text(text, encoding="utf-8")
