"""Tests that a prediction's explanation displays the values in the source data."""

import numpy as np
import polars as pl
import pytest

import workbench
from workbench.core.display import Table
from workbench.core.display_names import get_display_heading, get_display_name
from workbench.core.estimator import FeatureKind
from workbench.reporting.views.feature_values import get_feature_values
from workbench.reporting.views.prediction_rows import build_prediction_page

ROW_COUNT = 400


def make_patient_data():
    rng = np.random.default_rng(0)
    age = rng.integers(20, 80, ROW_COUNT)
    ward = rng.choice(["east", "north", "west"], ROW_COUNT)
    dose = rng.normal(50, 10, ROW_COUNT).round(1)
    is_ill = (age - 50) / 10 + 2 * (ward == "east") + rng.normal(size=ROW_COUNT) > 0.5
    dose[::4] = np.nan
    columns = {"age": age, "ward": ward, "dose": dose, "label": np.where(is_ill, "yes", "no")}
    return pl.DataFrame(columns, nan_to_null=True)


def explain_rows(run, table_name, row_count=12):
    """Yield the dataset index and the table `table_name` for the first `row_count` test rows of `run`."""
    fit = run.finished[0]
    for index in range(row_count):
        blocks = build_prediction_page(run, fit, index).build_blocks()
        table = next(block for block in blocks if isinstance(block, Table) and block.name == table_name)
        yield int(fit.evaluation.test_set.row_indices[index]), table


@pytest.mark.parametrize(
    ("model", "options"),
    [
        ("logistic", {}),
        ("logistic", {"features.scale": "standard"}),
        ("logistic", {"features.select": 3}),
        ("linear-svm", {"model.calibrate": "sigmoid"}),
        ("naive-bayes", {}),
        ("auto", {"model.seconds": 1}),
    ],
    ids=str,
)
def test_contributions_display_source_values(model, options):
    data = make_patient_data()
    run = workbench.run(data=data, model=model, set={"split.kind": "holdout", **options})
    for row_index, table in explain_rows(run, "contributions"):
        row = data.row(row_index, named=True)
        dose = "missing" if row["dose"] is None else f"{row['dose']:g}"
        expected = {"age": str(row["age"]), "ward": row["ward"], "dose": dose}
        displayed = table.display_frame.filter(pl.col("feature").str.contains("^(age|ward|dose)"))
        assert len(displayed)
        for feature, value in displayed.select("feature", "value").rows():
            assert value == next(text for name, text in expected.items() if feature.startswith(name))
        assert table.frame.filter(feature="age")["value"].to_list() == [row["age"]]


@pytest.mark.parametrize("template", ["{}%", "{} g", "${}.5", "9:{}:05"])
def test_contributions_display_source_units(template, write_file):
    raw_values = [template.format(10 + index % 50) for index in range(100)]
    data = pl.DataFrame({"load": raw_values, "label": ["yes" if index % 50 > 25 else "no" for index in range(100)]})
    run = workbench.run(data=write_file("loads.csv", data.write_csv()), set={"split.kind": "none"})
    for row_index, table in explain_rows(run, "contributions", 2):
        assert table.display_frame.filter(feature="load")["value"].item() == raw_values[row_index]


def test_contributions_display_factors_of_product():
    data = make_patient_data()
    run = workbench.run(data=data, set={"split.kind": "holdout", "features.squares": True})
    for row_index, table in explain_rows(run, "contributions", 2):
        age = data["age"][row_index]
        assert table.frame.filter(feature="age²").select("value", "cell").row(0) == (age**2, f"{age} × {age}")


def test_contributions_display_term_counts():
    data = pl.DataFrame(
        {"text": ["the good good old film", "the bad bad bad old film"] * 10, "label": ["yes", "no"] * 10}
    )
    run = workbench.run(data=data, set={"split.kind": "none", "data.text": "text"})
    first_table, second_table = [table for _, table in explain_rows(run, "contributions", 2)]
    assert first_table.frame.filter(feature="good")["value"].item() == 2
    assert second_table.frame.filter(feature="bad")["value"].item() == 3


def test_feature_values_of_encoded_categories_and_dates_are_source_values():
    rng = np.random.default_rng(0)
    shop_indices = rng.integers(50, size=1_000)
    data = pl.DataFrame({
        "shop": [f"shop {index}" for index in shop_indices],
        "day": np.datetime64("2024-01-01") + rng.integers(60, size=1_000),
        "label": np.where(shop_indices % 2, "yes", "no"),
    })  # fmt: skip
    options = {"split.kind": "holdout", "split.group": "none", "data.categorical": "shop", "model.trees": 2}
    run = workbench.run(data=data, model="gradient-boosting", set=options)
    fit = run.finished[0]
    encoder = fit.evaluation.pipeline.encoder
    columns = run.load_dataset(fit).take_columns(np.array([0]))
    values = get_feature_values(encoder, columns, range(len(encoder.features)))
    assert {FeatureKind.ORDINAL, FeatureKind.TARGET_ENCODED} <= set(encoder.features.kinds)
    assert {value.text for value in values} == {data["shop"][0], str(data["day"][0])}
    assert all(value.number is None for value in values)


def test_interactive_prediction_displays_typed_values():
    run = workbench.run(data=make_patient_data(), set={"split.kind": "holdout"})
    contributions = workbench.table(run, "contributions", input="age=35, ward=east")
    assert contributions.filter(feature="age")["value"].item() == 35


def test_tree_path_has_source_units_when_scaled():
    data = make_patient_data()
    paths = []
    for scale in ("none", "standard"):
        options = {"split.kind": "holdout", "features.scale": scale, "model.depth": 2}
        run = workbench.run(data=data, model="tree", set=options)
        paths.append([table.frame["condition"].to_list() for _, table in explain_rows(run, "path")])
    assert paths[0] == paths[1]


@pytest.mark.parametrize("name", ["log_loss_bits", "log_loss_sum_bits", "bayes_log_loss_bits"])
def test_log_loss_heading_names_unit(name):
    assert get_display_name(name) == get_display_heading(name)
    assert get_display_name(name).endswith("(bits)")


def test_exported_rows_with_percentages_can_be_predicted(write_file, run_cli):
    lines = [f"{index}%,{'yes' if index > 50 else 'no'}" for index in range(100)]
    path = write_file("loads.csv", "\n".join(["load,label", *lines, ",no"]))
    assert run_cli("run", "--data", path).exit_code == 0
    assert run_cli("data", "show", path, "--tables", "rows", "--out", "exported").exit_code == 0
    assert pl.read_csv("exported/rows.csv")["load"].gather([7, 92, 100]).to_list() == ["7%", "92%", None]
    assert run_cli("predict", "last", "exported/rows.csv", "--out", "labels.csv").exit_code == 0
    assert pl.read_csv("labels.csv")["predicted"].gather([7, 92]).to_list() == ["no", "yes"]
