"""Validation of XGBoost's serialized models."""

import numpy as np
import pytest
import xgboost

from workbench.core.errors import InputError
from workbench.core.ubjson import parse_ubjson
from workbench.models.trees.booster_format import validate_booster_bytes

FEATURE_TYPES = ["c", "q"]
INTEGER_ARRAYS = [
    "left_children",
    "right_children",
    "parents",
    "split_indices",
    "categories",
    "categories_nodes",
    "categories_segments",
    "categories_sizes",
]


@pytest.fixture(scope="module")
def model_bytes():
    """Return the bytes of a three-class model with categorical and numeric splits."""
    rng = np.random.default_rng(0)
    X = np.column_stack([rng.integers(0, 9, 200), rng.normal(size=200)])
    y = (X[:, 0] + (X[:, 1] > 1)) % 3
    matrix = xgboost.DMatrix(X, y, feature_types=FEATURE_TYPES, enable_categorical=True)
    parameters = {"objective": "multi:softprob", "num_class": 3, "base_score": 0, "max_depth": 2}
    return bytes(xgboost.train(parameters, matrix, 1).save_raw("ubj"))


def validate_model_bytes(model_bytes, feature_types=FEATURE_TYPES, n_outputs=3):
    validate_booster_bytes(np.frombuffer(model_bytes, np.uint8), feature_types, n_outputs)


def test_validator_accepts_a_model_only_for_its_features_and_outputs(model_bytes):
    validate_model_bytes(model_bytes)
    with pytest.raises(InputError, match="feature_types"):
        validate_model_bytes(model_bytes, feature_types=["c"])
    with pytest.raises(InputError, match="corrupt"):
        validate_model_bytes(model_bytes, n_outputs=4)


@pytest.mark.parametrize("value", [2**30, -7])
@pytest.mark.parametrize("key", INTEGER_ARRAYS)
def test_validator_rejects_an_index_out_of_range(model_bytes, key, value):
    array = parse_ubjson(model_bytes)["learner"]["gradient_booster"]["model"]["trees"][0][key]
    offset = model_bytes.index(f"{key}[$".encode()) + len(f"{key}[$l#L") + 8
    encoded = value.to_bytes(array.itemsize, signed=True)
    with pytest.raises(InputError, match="corrupt"):
        validate_model_bytes(model_bytes[:offset] + encoded + model_bytes[offset + len(encoded) :])


def test_validator_rejects_every_truncation(model_bytes):
    for length in range(0, len(model_bytes), 7):
        with pytest.raises(InputError, match="corrupt"):
            validate_model_bytes(model_bytes[:length])


def test_xgboost_predicts_from_every_corrupted_model_that_the_validator_accepts(model_bytes):
    X = np.array([[1, -2], [5, 2], [np.nan, np.nan]])
    rejected_count = 0
    for offset in range(len(model_bytes)):
        corrupted = bytearray(model_bytes)
        corrupted[offset] ^= 1 << offset % 8
        try:
            validate_model_bytes(bytes(corrupted))
        except InputError:
            rejected_count += 1
        else:
            assert xgboost.Booster(model_file=corrupted).inplace_predict(X).shape == (3, 3)
    assert 0 < rejected_count < len(model_bytes)
