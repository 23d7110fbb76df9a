"""The output types of views, which the app, the command line and the exports all render."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

import polars as pl

from workbench.core.arrays import Array
from workbench.core.display_names import format_repr, get_display_heading


@dataclass(frozen=True, eq=False)
class Table:
    """A long-format table with its display settings.

    It is exported as `name`.csv unless `name` is empty. A null in `frame` is an undefined value.
    """

    name: str
    frame: pl.DataFrame
    title: str = ""
    layout: pl.DataFrame | None = None  # the same values arranged for display, if that differs from `frame`
    # Called with a displayed row index and column name when the user opens that cell.
    open_cell: Callable[[int, str], Page | ViewLink | OptionPrompt | None] | None = None
    has_cell_links: bool = False  # whether the result of `open_cell` depends on the column
    is_row_aligned: bool = False  # whether `layout` has the rows of `frame`, in the same order
    is_raw_data: bool = False  # whether the numbers are source data, which is displayed without rounding
    null_text: str = "undefined"  # displayed for a null number
    decimals: int = 4
    key_column_count: int = 1  # the leading columns that identify a row, and stay visible during scrolling
    narrow_columns: tuple[str, ...] = ()  # truncated to a fifth of the available width
    build_heatmap: Callable[[], Heatmap] | None = None  # for exports

    @property
    def display_frame(self) -> pl.DataFrame:
        return self.frame if self.layout is None else self.layout

    def get_column_heading(self, column: str) -> str:
        """Return the heading to display for `column`. A name from the user's data is unchanged."""
        is_user_name = self.has_cell_links or (self.is_raw_data and column != "p_predicted")
        return column if is_user_name else get_display_heading(column)


@dataclass(frozen=True, eq=False)
class Series:
    """One data series of a chart."""

    label: str
    x: Array
    y: Array
    style: Literal["line", "curve", "dashed", "points", "area"] = "line"  # a curve is a line without markers
    y_error: Array | None = None  # the half-width of each point's error bar
    color_index: int | None = None  # an index into the palette, so that related series can share a color

    @property
    def name(self) -> str:
        """The label without the statistics that follow its tab character."""
        return self.label.partition("\t")[0]


@dataclass(frozen=True)
class Axis:
    """The label, scale and ticks of a chart axis."""

    label: str
    is_log_scale: bool = False
    limits: tuple[float, float] | None = None
    categories: tuple[str, ...] = ()  # tick labels for the positions 0, 1, 2…
    has_integer_ticks: bool = False


@dataclass(frozen=True, eq=False)
class Chart:
    """A two-dimensional plot of data series."""

    series: Sequence[Series]
    x: Axis
    y: Axis
    build_table: Callable[[], Table] | None  # called only for export, since the table can be much larger than the plot
    title: str = ""
    is_inset: bool = False  # whether it is drawn small, beside the following blocks
    min_height: int = 11  # in lines; a page with less space scrolls


@dataclass(frozen=True, eq=False)
class Heatmap:
    """A matrix of counts, shaded by row-normalized value. The categories of `x` and `y` label its columns and rows."""

    counts: Array
    x: Axis
    y: Axis
    title: str = ""


@dataclass(frozen=True)
class Note:
    """A paragraph of text on a page."""

    text: str
    kind: Literal["plain", "hint", "warning", "verbatim"] = "plain"
    highlights: Sequence[tuple[int, int, bool]] = ()  # sorted (start, end, supports the prediction) spans of `text`
    cli_text: str = ""  # replaces `text` outside the app, where key bindings do not apply
    python_text: str = ""  # replaces `cli_text` in a notebook
    adoptable_options: Mapping[str, str] = field(default_factory=dict)  # the experiment keys that the app's `a` sets


Block = Table | Chart | Note


@dataclass(frozen=True, eq=False)
class Page:
    """One screen of a view. Its blocks are built on demand, so a view can have thousands of pages."""

    title: str
    build_blocks: Callable[[], Sequence[Block]]
    fit_numbers: tuple[int, ...] = ()  # the fits that the page displays

    def __repr__(self) -> str:
        return format_repr("Page", self.title)


@dataclass(frozen=True)
class ViewLink:
    """A link to another view of the same fit."""

    view: str


@dataclass(frozen=True)
class OptionPrompt:
    """A prompt whose answers each set experiment options.

    If `answers` is empty, `question` is the option key to edit. If `question` is empty, the only answer is applied
    immediately.
    """

    question: str
    answers: Mapping[str, Mapping[str, str]] = field(default_factory=dict)


def build_property_table(name: str, properties: dict[str, str], title: str = "") -> Table:
    """Return a two-column table of the names and values in `properties`, displayed without headings."""
    frame = pl.DataFrame({"fact": list(properties), "value": list(properties.values())})
    return Table(name, frame, title, frame.rename({"fact": "", "value": " "}))


def build_grid_frame(
    corner_heading: str, row_names: Sequence[str], column_names: Sequence[str], values: pl.Series
) -> pl.DataFrame:
    """Reshape the row-major `values` into a frame whose first column, `corner_heading`, contains `row_names`."""
    while corner_heading in column_names:
        corner_heading += " "
    columns = {name: values.gather_every(len(column_names), index) for index, name in enumerate(column_names)}
    return pl.DataFrame({corner_heading: pl.Series(row_names, dtype=pl.String), **columns})
