"""Tests of ordinal encoding and target encoding."""

import numpy as np
import pytest
from tables import save_csv

import workbench
from workbench.core.arrays import to_dense
from workbench.core.columns import CategoricalColumn, DatetimeColumn, NumericBlock
from workbench.core.estimator import FeatureKind, InputRequirements
from workbench.core.target import Target
from workbench.preprocessing import FeatureConfig
from workbench.preprocessing.base import FitContext
from workbench.preprocessing.column_transformer import fit_column_transformer

ROW_INDICES = np.arange(2_000)
CODES = ROW_INDICES // 40
TWO_FOLDS = [(ROW_INDICES[::2], ROW_INDICES[1::2]), (ROW_INDICES[1::2], ROW_INDICES[::2])]
SHOP_COLUMN = CategoricalColumn("shop", tuple(map(str, range(51))), CODES)


def fit_transform(columns, y, folds=TWO_FOLDS, sample_weight=None, scale="auto", one_hot=True):
    """Return a transformer fitted on `columns` and `y`, and the training features by name."""
    requirements = InputRequirements(ordinal=True, target_encoding=True, one_hot=one_hot)
    target = Target(tuple("abc"[: y.max() + 1]), y)
    context = FitContext(requirements, target=target, sample_weight=sample_weight, get_inner_folds=lambda: folds)
    encoder, X = fit_column_transformer(columns, FeatureConfig.from_options("features", {"scale": scale}), context)
    return encoder, dict(zip(encoder.features.names, to_dense(X).T, strict=True))


@pytest.mark.parametrize("one_hot", [False, True])
def test_ordinal_codes_are_not_scaled(one_hot):
    ward_column = CategoricalColumn("ward", ("e", "n", "w"), ROW_INDICES % 3)
    day_column = DatetimeColumn("day", ROW_INDICES % 28 * 86_400.0)
    encoder, features = fit_transform([ward_column, day_column], ROW_INDICES % 2, scale="standard", one_hot=one_hot)
    assert features["ward"].tolist() == (ROW_INDICES % 3).tolist()
    assert features["day weekday"].tolist() == ((ROW_INDICES + 3) % 7).tolist()
    assert (encoder.features.kinds == FeatureKind.ONE_HOT).sum() == 10 * one_hot


def test_target_encoding_is_out_of_fold_only_for_training_rows():
    encoder, features = fit_transform([SHOP_COLUMN], CODES % 2)
    assert features["shop: rate of b"] == pytest.approx((CODES % 2 - 0.5) * 20 / 23)
    assert set(features["shop: count"]) == {39}
    X_new = to_dense(encoder.transform([CategoricalColumn("shop", SHOP_COLUMN.categories, np.array([1, 50]))]))
    assert X_new[:, -3:] == pytest.approx(np.array([[1, 40, 0.5 * 40 / 43], [-1, 0, 0]]))


def test_target_encoding_excludes_own_and_future_labels():
    y = CODES % 2
    y_flipped = np.where(ROW_INDICES < 1_010, y, 1 - y)
    time_folds = [(ROW_INDICES[:1_010], ROW_INDICES[1_010:])]
    _, features = fit_transform([SHOP_COLUMN], y, time_folds)
    _, flipped_features = fit_transform([SHOP_COLUMN], y_flipped, time_folds)
    assert features["shop: rate of b"].tolist() == flipped_features["shop: rate of b"].tolist()
    assert np.flatnonzero(features["shop: rate of b"]).tolist() == list(range(1_010, 1_040))


def test_target_encoding_uses_sample_weight():
    y = ROW_INDICES // 2 % 2
    _, features = fit_transform([SHOP_COLUMN], y, sample_weight=(y == CODES % 2).astype(float))
    assert features["shop: rate of b"] == pytest.approx((CODES % 2 - 0.5) * 20 / 23)


def test_target_encoding_selects_integer_columns_that_act_as_categories():
    rng = np.random.default_rng(0)
    codes, noise = rng.integers(100, size=(2, 2_000))
    y = rng.integers(3, size=100)[codes]
    X = np.column_stack([codes, codes + 7, noise, (rng.normal(y, 1) * 15).round(), codes + 0.5]).astype(float)
    _, features = fit_transform([NumericBlock(("code", "shifted", "noise", "size", "fraction"), X)], y)
    assert {name.split(":")[0] for name in features if ":" in name} == {"code", "shifted", "code & shifted"}
    assert np.argmax([features[f"code: rate of {name}"] for name in "abc"], axis=0).tolist() == y.tolist()


def test_target_encoding_is_independent_of_test_rows_and_is_stored():
    rng = np.random.default_rng(0)
    label_by_shop = rng.integers(2, size=300)
    shops = rng.integers(200, size=1_500)
    train_path = save_csv("train.csv", shop=shops, x=rng.random(1_500), y=label_by_shop[shops])
    scores = []
    for row_count, is_flipped in ((100, False), (300, True)):
        y = label_by_shop[:row_count] ^ is_flipped
        test_path = save_csv(f"{row_count}.csv", shop=ROW_INDICES[:row_count], x=np.full(row_count, 0.5), y=y)
        run = workbench.run(data=train_path, model="gradient-boosting", set={"data.test": test_path})
        scores.append(run.fits[0].evaluation.scores)
    assert scores[0].tolist() == scores[1][:100].tolist()
    assert np.mean((scores[0] > 0) == label_by_shop[:100]) > 0.97
    assert workbench.predict("last", test_path).table["score"].to_numpy() == pytest.approx(scores[1])


@pytest.mark.parametrize(
    ("overrides", "expected"),
    [({"data.positive": "all"}, [["rate of a"], ["rate of b"], ["rate of c"]]), ({}, [[]])],
    ids=["one-vs-rest", "multilabel"],
)
def test_target_encoding_follows_each_fits_target(overrides, expected):
    labels = np.array(["a", "a;b", "b;c"])[CODES % 3]
    data = save_csv(shop=[f"s{code}" for code in CODES], x=ROW_INDICES / 7, y=labels)
    options = {"split.kind": "holdout", "split.group": "none", "model.trees": 2, "data.label_separator": ";"}
    fits = workbench.run(data=data, model="gradient-boosting", set=options | overrides).fits
    names_by_fit = [fit.evaluation.pipeline.encoder.features.names for fit in fits]
    assert [[name.removeprefix("shop: ") for name in names if "rate" in name] for names in names_by_fit] == expected
