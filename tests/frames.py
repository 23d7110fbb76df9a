"""Small in-memory datasets for the tests of the Python API."""

import numpy as np
import polars as pl

FAST_SETTINGS = {"split.kind": "holdout", "model.C": 1}
TEXTS = [
    f"{adjective} {noun} {adverb}"
    for adjective in ("great", "awful")
    for noun in ("film", "plot", "cast", "song")
    for adverb in ("today", "again", "indeed", "overall", "really")
]
SENTIMENT_LABELS = ["good"] * 20 + ["bad"] * 20


def make_customer_frame(row_count=120, seed=0):
    """Return a frame of `row_count` customers with mixed column types. `churn` depends on `spend` and `plan`."""
    rng = np.random.default_rng(seed)
    spend = rng.normal(50, 10, row_count).round(2)
    plan = rng.choice(["basic", "plus", "pro"], row_count)
    has_churned = (spend - 50) / 5 + 2 * (plan == "basic") + rng.normal(size=row_count) > 0.7
    ages = rng.integers(18, 70, row_count)
    return pl.DataFrame(
        {
            "customer_id": [f"c{seed}-{index}" for index in range(row_count)],
            "churn": np.where(has_churned, "yes", "no"),
            "spend": spend,
            "age": [None if index % 11 == 0 else int(age) for index, age in enumerate(ages)],
            "zip_code": rng.choice([10115, 20095, 80331], row_count),
            "plan": plan,
            "member": rng.random(row_count) < 0.5,
        }
    )


def convert_to_pandas(frame):
    """Return the polars `frame` as a pandas DataFrame."""
    import pandas as pd

    return pd.DataFrame(frame.to_dict(as_series=False))
