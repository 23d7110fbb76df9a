import numpy as np
import polars as pl
import pytest
from rich.cells import cell_len

import workbench
from workbench.core.display import Axis, Chart, Series, Table
from workbench.reporting.render.charts import render_chart
from workbench.reporting.render.filtering import filter_and_sort_table
from workbench.reporting.render.geometry import AxisScale, rasterize_line
from workbench.reporting.render.glyphs import get_translation_table
from workbench.reporting.render.pages import render_blocks
from workbench.reporting.render.palette import MARKERS
from workbench.reporting.views.report.card import ReportCardView


@pytest.mark.parametrize("y", [[1, np.nan, 2], [np.inf, 1, -np.inf], [0, 0, 0], [1e300, -1e300, 1], [np.nan] * 3])
@pytest.mark.parametrize("axis", [Axis("y"), Axis("y", is_log_scale=True), Axis("y", limits=(0.9, 1))])
def test_chart_keeps_its_size_for_any_values(y, axis):
    lines = render_chart(Chart([Series("one", np.arange(3), np.array(y, float))], Axis("x"), axis, None), 60, 16)
    assert len(lines) == 16 and max(line.cell_len for line in lines) <= 60


def make_rising_curve(label=""):
    return Series(label, np.linspace(0, 1, 50), np.linspace(0, 1, 50) ** 0.2, "curve")


def render_plain_lines(series, width, height, cursor=None):
    lines = [
        line.plain for line in render_chart(Chart(series, Axis("across"), Axis("up"), None), width, height, cursor)
    ]
    assert len(lines) == height and max(map(cell_len, lines)) <= width
    return lines


def count_plot_rows(lines):
    return sum("│" in line or "┤" in line for line in lines)


def test_inset_chart_uses_two_rows_for_axes():
    lines = render_plain_lines([make_rising_curve()], 30, 8)
    assert (lines[0], count_plot_rows(lines)) == ("↑ up  → across", 6)
    assert lines[1].lstrip().startswith("1┤") and lines[-1].rstrip().endswith(" 1")


@pytest.mark.parametrize("cursor", [None, 35])
def test_legend_takes_no_rows_when_it_fits_in_plot(cursor):
    lines = render_plain_lines([make_rising_curve(f"a long name, number {k}\t0.5") for k in range(6)], 76, 17, cursor)
    assert count_plot_rows(lines) == 14 and sum("a long name" in line for line in lines) == 6


@pytest.mark.parametrize("width", [30, 76, 120])
def test_legend_covers_no_data(width):
    x, y = np.random.default_rng(0).random((2, 12_000))
    lines = render_plain_lines([Series(f"a crowded class {k}", x, y, "points") for k in range(9)], width, 17)
    assert all(any(f"a crowded class {k}" in line for line in lines) for k in range(9))
    assert len({line.count("◇") for line in lines if "│" in line and "class 8" not in line}) == 1


def test_chart_without_series_shows_axes():
    assert count_plot_rows(render_plain_lines([], 40, 10)) == 8


def test_chart_axes_align_with_wide_characters():
    axis = Axis("名前", categories=("東京", "大阪", "a very long name indeed, far too long"))
    lines = render_chart(Chart([Series("点", np.arange(3), np.arange(3), "points")], axis, axis, None), 50, 16)
    assert {line.cell_len for line in lines[1:-1]} == {50} and "東京" in lines[-2].plain


def test_rasterize_line_breaks_at_nan():
    dots = rasterize_line(np.array([[0, 0], [0.2, 0], [np.nan, np.nan], [0.8, 0], [1, 0]]), (50, 50))
    assert len(dots) > 10 and not ((dots[:, 0] > 0.21) & (dots[:, 0] < 0.79)).any()


def test_ascii_translation_keeps_symbols_distinct():
    table = get_translation_table("ascii")
    assert "σ²".translate(table) != "s²".translate(table)
    assert len(set((MARKERS + "★").translate(table))) == len(MARKERS) + 1


def test_rasterize_line_clips_at_plot_border():
    dots = rasterize_line(np.array([[-1e6, 0.5], [1e6, 0.5]]), (10, 10))
    assert dots[[0, -1]] == pytest.approx(np.array([[0, 0.5], [1, 0.5]]), abs=1e-6)


def test_ticks_are_round_numbers():
    assert AxisScale.from_values(Axis(""), np.array([0.013, 0.87])).compute_ticks(5)[1] == ["0.2", "0.4", "0.6", "0.8"]
    assert AxisScale.from_values(Axis("", is_log_scale=True), np.array([0.01, 1e6])).compute_ticks(4)[1] == [
        "0.01",
        "1",
        "100",
        "10000",
        "1e6",
    ]


def test_table_never_shows_small_or_null_values_as_zero():
    table = Table("t", pl.DataFrame({"v": [0.004, 3e-7, None]}))
    assert [line.plain.strip() for line in render_blocks([table], 40, 20, 9)] == [
        "v",
        "0.0040",
        "3.00e-07",
        "undefined",
    ]


def test_filtered_and_sorted_table_opens_original_row():
    table = Table("t", pl.DataFrame({"word": ["Oil", "gas", "soil"], "n": [1, 2, 3]}), open_cell=lambda row, _: row)
    filtered_table = filter_and_sort_table(table, "oil", ("n", True))
    assert (filtered_table.display_frame["word"].to_list(), filtered_table.open_cell(0, "")) == (["soil", "Oil"], 2)


@pytest.mark.parametrize("name", ["renewed for a year", "renewed " * 9 + "again"], ids=["long", "longer than a line"])
def test_report_card_shows_full_baseline_in_80_columns(name):
    run = workbench.run(data={"x": np.arange(40) / 7, "y": [name, name, name, "left"] * 10}, model="naive-bayes")
    (page,) = ReportCardView().build_pages(run)
    lines = [line.plain for line in render_blocks(page.build_blocks(), 78, 19, 20)]
    assert any("always renewed for a year 75.0%" in line or "… 75.0%" in line for line in lines)
    assert any("false positive rate" in line for line in lines)


def test_report_card_shows_full_confusion_table_with_long_class_names():
    names = ["the loan was repaid in full and on time", "the customer defaulted on the loan"]
    run = workbench.run(data={"x": np.arange(40) % 2 + np.arange(40) / 99, "y": names * 20}, model="naive-bayes")
    (page,) = ReportCardView().build_pages(run)
    rows = [
        line.plain.split() for line in render_blocks(page.build_blocks(), 78, 19, 20) if line.plain.startswith("the ")
    ]
    assert sorted([word for word in row if word.isdigit()][:2] for row in rows) == [["0", "20"], ["20", "0"]]


def test_table_truncates_middle_of_long_names_and_keeps_numbers():
    names = [f"the customer repaid the whole of the loan {when}" for when in ("early", "late")]
    table = Table("t", pl.DataFrame({"actual": names, "called": names[::-1], "rows": [12, 34]}))
    _, first, second = (line.plain.split("  ") for line in render_blocks([table], 60, 9, 9))
    assert [first[0][-5:], second[0][-4:], first[-1], second[-1]] == ["early", "late", "12", "34"]


def test_report_card_names_top_feature_with_small_folds():
    rows = np.arange(20)
    data = {
        "tears": np.where(rows % 4, "normal", "reduced"),
        "age": rows * 7 % 5 + 0.5,
        "y": (rows % 4 == 0) | (rows == 7),
    }
    (page,) = ReportCardView().build_pages(workbench.run(data=data))
    assert any(
        line.plain.startswith("For true  tears=reduced") for line in render_blocks(page.build_blocks(), 78, 19, 20)
    )
