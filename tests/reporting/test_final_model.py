"""Try and Features display the model that `predict` uses."""

import numpy as np
import polars as pl
import pytest

import workbench
from workbench.core.errors import WorkbenchError
from workbench.reporting.views.model import final_model
from workbench.reporting.views.model.interactive_prediction import InteractivePredictionView

NEW_ROW = pl.DataFrame({"age": [70], "dose": [3]})
TYPED_ROW = "age=70, dose=3"


def make_data():
    rng = np.random.default_rng(0)
    age = rng.integers(20, 80, 120)
    labels = np.where(age + rng.normal(0, 10, 120) > 50, "yes", "no")
    return pl.DataFrame({"age": age, "dose": rng.integers(1, 9, 120), "label": labels})


def get_note_texts(run, typed_row=TYPED_ROW):
    (page,) = InteractivePredictionView(input=typed_row).build_pages(run)
    return [block.text for block in page.build_blocks() if hasattr(block, "text")]


def test_try_posterior_equals_prediction_after_cross_validation():
    run = workbench.run(data=make_data())
    posterior = workbench.table(run, "posterior", input=TYPED_ROW).filter(pl.col("class") == "yes")["posterior"]
    assert posterior.to_list() == pytest.approx(workbench.predict(run, NEW_ROW).table["p_yes"].to_list())


def test_features_equal_those_of_fit_on_all_rows():
    data = make_data()
    cross_validated = workbench.table(workbench.run(data=data, set={"model.C": 1}), "features")
    unsplit = workbench.table(workbench.run(data=data, set={"model.C": 1, "split.kind": "none"}), "features")
    assert cross_validated["weight"].to_list() == pytest.approx(unsplit["weight"].to_list(), abs=1e-3)


@pytest.mark.parametrize("model", ["logistic", "random-forest"])
def test_try_lists_reasons(model):
    run = workbench.run(data=make_data(), model=model)
    assert any(text.startswith("Reasons: age = 70") for text in get_note_texts(run))


def test_try_names_rejected_row():
    run = workbench.run(data=make_data(), set={"decision.max_error": 0.1})
    assert any(text.startswith("→ rejected") for text in get_note_texts(run, "age=50, dose=3"))


def test_try_falls_back_on_fold_if_refit_fails(monkeypatch):
    def raise_error(*_):
        raise WorkbenchError("out of memory")

    monkeypatch.setattr(final_model, "refit_on_all_rows", raise_error)
    note_texts = get_note_texts(workbench.run(data=make_data()))
    assert note_texts[0] == "This is the model of fold 1, since the refit failed: out of memory"


def test_regions_table_has_no_class_for_rejected_points():
    run = workbench.run(data=make_data(), set={"decision.max_error": 0.1, "split.kind": "holdout"})
    assert workbench.table(run, "regions")["predicted"].has_nulls()


def test_try_without_input_does_not_refit(monkeypatch):
    monkeypatch.setattr(final_model, "refit_on_all_rows", lambda *_: pytest.fail("unexpected refit"))
    assert get_note_texts(workbench.run(data=make_data()), None) == ["Press i, or set view.input, to give: age, dose."]
