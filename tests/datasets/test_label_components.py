"""Detection of columns that jointly encode the class, which are ignored when a table is read."""

import numpy as np
import polars as pl
import pytest

import workbench
from workbench.core.columns import Role

ROW_COUNT = 300


def get_ignored_columns(columns):
    pl.DataFrame(columns).write_csv("table.csv")
    schemas = workbench.survey("table.csv").dataset.column_schemas
    return {schema.name: schema.note for schema in schemas if schema.role == Role.IGNORED}


def generate_noise(rng, row_count=ROW_COUNT):
    return {"x": rng.normal(size=row_count), "flag": rng.integers(0, 2, row_count)}


@pytest.mark.parametrize(("first_class", "row_count"), [(0, ROW_COUNT), (1, ROW_COUNT), (0, 5_000)])
def test_one_hot_columns_of_the_class_are_ignored(first_class, row_count):
    rng = np.random.default_rng(0)
    classes = rng.integers(0, 5, row_count)
    one_hot_columns = {f"is_{code}": (classes == code).astype(int) for code in range(first_class, 5)}
    ignored_columns = get_ignored_columns({**generate_noise(rng, row_count), **one_hot_columns, "class": classes})
    assert ignored_columns == dict.fromkeys(one_hot_columns, "a copy of 'class'")


def test_factors_of_the_class_are_ignored():
    rng = np.random.default_rng(0)
    size = rng.choice(["small", "large"], ROW_COUNT)
    soil = rng.choice(["clay", "peat", "sand"], ROW_COUNT)
    columns = {**generate_noise(rng), "size": size, "soil": soil, "class": np.char.add(size, soil)}
    assert set(get_ignored_columns(columns)) == {"size", "soil"}


def test_features_that_determine_the_class_by_a_rule_are_retained():
    rng = np.random.default_rng(0)
    first, second = rng.integers(0, 2, (2, ROW_COUNT))
    assert not get_ignored_columns({**generate_noise(rng), "a": first, "b": second, "class": first + second})


def test_functions_of_the_class_that_do_not_determine_it_are_retained():
    rng = np.random.default_rng(0)
    classes = rng.integers(0, 5, ROW_COUNT)
    traits = {"feathers": classes == 0, "milk": classes == 1}
    assert not get_ignored_columns({**generate_noise(rng), **traits, "class": classes})
