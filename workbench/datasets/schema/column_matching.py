"""Case-insensitive lookup of columns by name."""

import polars as pl

from workbench.core.errors import InputError, format_suggestion, format_truncated_list


def find_column(name: str, column_names: list[str], option_key: str) -> str:
    """Return the element of `column_names` that equals `name`, or else the only one that does when case is ignored."""
    if name in column_names:
        return name
    matches = [column_name for column_name in column_names if column_name.casefold() == name.strip().casefold()]
    if len(matches) != 1:
        raise InputError(f"there is no column '{name}'; {format_suggestion(name, column_names)}", option_key)
    return matches[0]


def select_matching_columns(
    frame: pl.DataFrame, names: list[str], source_title: str, option_key: str | None
) -> pl.DataFrame:
    """Return the columns of `frame` that match `names` in any order or case, renamed to `names`.

    Raise InputError, naming `source_title`, if any is missing.
    """
    column_by_key = {name.casefold(): name for name in frame.columns} | {name: name for name in frame.columns}
    column_by_name = {name: column_by_key.get(name) or column_by_key.get(name.casefold()) for name in names}
    missing_names = [name for name, column in column_by_name.items() if column is None]
    if missing_names:
        problem = f"{source_title} lacks the columns {format_truncated_list(missing_names)}"
        matched_columns = set(column_by_name.values())
        # A renamed column is among the unmatched columns, so they are listed first.
        columns = sorted(frame.columns, key=lambda name: name in matched_columns)
        raise InputError(f"{problem}; it has {format_truncated_list(columns)}", option_key)
    return pl.DataFrame([frame[str(column)].alias(name) for name, column in column_by_name.items()])
