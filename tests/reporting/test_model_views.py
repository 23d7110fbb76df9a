"""Tests of the error analysis, decision, comparison and model views."""

import numpy as np
import polars as pl
import pytest
from examples import make_training_set
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn import metrics
from sklearn.calibration import calibration_curve

import workbench
from workbench.core.arrays import to_csr
from workbench.core.display import Note, Table
from workbench.core.estimator import FeatureKind
from workbench.core.progress import Progress
from workbench.models import get_model_registry
from workbench.reporting.render.pages import PageLayout
from workbench.reporting.views import registry

HOLDOUT_OPTIONS = {"split.kind": "holdout", "split.test_size": "50%"}
RESUBSTITUTION_OPTIONS = {"split.kind": "none"}
IRIS_ROW = "5.1, 3.5, 1.4, 0.2"


def run_cancer_holdout(**arguments):
    return workbench.run(data="breast-cancer", set=HOLDOUT_OPTIONS, **arguments)


def build_view_blocks(run, view_name):
    return registry.build_views(run)[view_name].build_pages(run)[0].build_blocks()


def get_tables_by_name(blocks):
    return {block.name: block for block in blocks if isinstance(block, Table)}


def get_operating_point(run, **view_options):
    return workbench.table(run, "threshold", **view_options).row(0, named=True)


def compare_with_majority(logistic_options, majority_options):
    """Return the tables, by name, that compare a logistic run with a majority run on breast-cancer."""
    logistic_run = workbench.run(data="breast-cancer", set=logistic_options)
    majority_run = workbench.run(data="breast-cancer", model="majority", set=majority_options)
    return dict(registry.iter_tables(workbench.compare(logistic_run, majority_run)))


@settings(max_examples=80, deadline=None, derandomize=True, database=None)
@given(
    st.sampled_from(["logistic", "linear-svm", "logistic-gd", "perceptron", "rocchio", "naive-bayes"]),
    st.sampled_from([FeatureKind.NUMERIC, FeatureKind.BINARY, FeatureKind.TERM]),
    st.integers(2, 4),
    st.integers(0, 1000),
    st.booleans(),
)
def test_contributions_sum_to_decision_score(model_name, feature_kind, n_classes, seed, is_sparse):
    X = np.random.default_rng(seed).poisson(0.7, (25, 6)).astype(float)
    X = to_csr(X) if is_sparse else X
    options = {"naive-bayes": {"alpha": seed % 2}, "logistic-gd": {"iterations": 20}}.get(model_name, {})
    training_set = make_training_set(X[:20], np.arange(20) % n_classes, feature_kind)
    fitted_model = get_model_registry()[model_name](**options).fit(training_set, Progress())
    for row_index in range(18, 25):
        contributions = fitted_model.compute_contributions(X[[row_index]])
        total = contributions.values.sum(axis=0) + contributions.constant
        assert total == pytest.approx(fitted_model.decision_function(X[[row_index]])[0])


def test_confusion_cell_opens_rows_and_their_explanations():
    run = workbench.run(data="reuters-demo")
    confusion_table = build_view_blocks(run, "confusion")[0]
    (false_negatives,) = confusion_table.open_cell(1, "not crude").build_blocks()
    assert len(false_negatives.frame) == workbench.table(run, "metrics")["fn"][0] > 0
    assert false_negatives.frame["p_predicted"].is_sorted(descending=True)

    blocks = false_negatives.open_cell(0, "").build_blocks()
    contributions = get_tables_by_name(blocks)["contributions"].frame
    score = workbench.table(run, "predictions").filter(id=false_negatives.frame["id"][0])["score"][0]
    assert contributions["contribution"].sum() == pytest.approx(score)
    document = next(block for block in blocks if isinstance(block, Note) and block.highlights)
    top_stem = contributions["feature"][0]
    supports_negative = contributions["contribution"][0] < 0
    highlight_signs = {
        is_supporting
        for start, end, is_supporting in document.highlights
        if document.text[start:end].lower().startswith(top_stem)
    }
    assert highlight_signs == {supports_negative}


def test_stages_table_shows_preprocessing_of_each_word(write_file):
    text_options = {"features.tokens": "letters", "features.stopwords": "english", "features.stem": True}
    path = write_file("t.csv", "text,y\nprices rising,up\nprices falling,down\n")
    run = workbench.run(data=path, set=RESUBSTITUTION_OPTIONS | text_options)
    stages = workbench.table(run, "stages", input="The Prices, RISES 3x today")
    assert stages.rows() == [
        ("the", None, None, "stop word"),
        ("prices", "price", 0, ""),
        ("rises", "rise", 1, ""),
        ("today", "todai", None, "not in the dictionary"),
    ]


def test_knn_explanation_lists_nearest_neighbors():
    run = workbench.run(data="iris", model="knn", set=RESUBSTITUTION_OPTIONS)
    neighbors = workbench.table(run, "neighbours", input=IRIS_ROW)
    assert (len(neighbors), neighbors["id"][0], neighbors["distance"][0]) == (11, "1", 0)


def test_tree_explanation_ends_at_leaf():
    run = workbench.run(data="iris", model="tree", set=RESUBSTITUTION_OPTIONS)
    decision_path = workbench.table(run, "path", input=IRIS_ROW)
    assert decision_path.select("class", "rows").row(-1) == ("setosa", 50)


@pytest.mark.parametrize("model", ["logistic", "naive-bayes", "rocchio"])
def test_top_features_include_topic_terms(model, course_data):
    top_features = workbench.table(workbench.run(data="reuters", model=model), "features")
    assert {"barrel", "crude", "opec"} & set(top_features.filter(side="for")["feature"])


@pytest.mark.parametrize("model", ["knn", "random-forest"])
def test_permutation_importance_finds_informative_feature(model, write_file):
    X = np.random.default_rng(0).normal(size=(200, 3))
    path = write_file("t.csv", "a,b,c,y\n" + "".join(f"{a},{b},{c},{b > 0}\n" for a, b, c in X))
    table = workbench.table(workbench.run(data=path, model=model), "importance")
    importances = dict(table.group_by("feature").agg(pl.mean("accuracy_lost")).rows())
    assert importances["b"] > 0.3 > 0.06 > max(importances["a"], importances["c"])


def test_threshold_view_matches_sklearn():
    run = run_cancer_holdout(model="naive-bayes")
    y_true = run.fits[0].evaluation.target.codes
    scores = run.fits[0].evaluation.scores
    fit_metrics = workbench.table(run, "metrics").row(0, named=True)
    default_point = get_operating_point(run)
    assert (default_point["tp"], default_point["fp"]) == (fit_metrics["tp"], fit_metrics["fp"])
    assert default_point["chosen_on_test"] is False

    precision, recall, thresholds = metrics.precision_recall_curve(y_true, scores)
    best_f1_point = get_operating_point(run, point="best-f1")
    assert best_f1_point["f1"] == pytest.approx(np.nanmax(2 * precision * recall / (precision + recall)))
    assert best_f1_point["chosen_on_test"]

    break_even_point = get_operating_point(run, point="break-even")
    assert break_even_point["fp"] == break_even_point["fn"]

    costs = [
        ((scores >= threshold) & (y_true == 0)).sum() + 10 * ((scores < threshold) & (y_true == 1)).sum()
        for threshold in thresholds
    ]
    assert get_operating_point(run, point="least-cost", fn_cost=10)["cost"] == min(costs)
    assert get_operating_point(run, threshold=0.9)["tp"] == ((scores >= np.log(9)) & (y_true == 1)).sum()
    assert get_operating_point(run, steps=3)["tp"] < default_point["tp"] <= get_operating_point(run, steps=-3)["tp"]


def test_calibration_view_matches_sklearn():
    run = run_cancer_holdout()
    y_true = run.fits[0].evaluation.target.codes
    probabilities = workbench.table(run, "predictions")["p_malignant"]
    expected_curve = np.array(calibration_curve(y_true, probabilities, n_bins=10, strategy="uniform"))
    curve = workbench.table(run, "calibration").select("observed", "predicted").to_numpy().T
    assert curve == pytest.approx(expected_curve)
    assert workbench.table(run, "brier")["brier"][0] == pytest.approx(metrics.brier_score_loss(y_true, probabilities))


def test_reject_cell_opens_rejected_rows():
    table = get_tables_by_name(build_view_blocks(run_cancer_holdout(), "reject"))["reject_confusion"]
    (rejected_rows,) = table.open_cell(0, "reject").build_blocks()
    assert len(rejected_rows.frame) == table.display_frame["reject"][0] > 0
    assert rejected_rows.frame["p_predicted"].max() < 0.8


def test_topic_averages_match_sklearn(course_data):
    run = workbench.run(data="reuters", model="rocchio", set={"data.positive": "all"})
    y_true = np.column_stack([fit.evaluation.y_true for fit in run.fits])
    y_pred = np.column_stack([fit.evaluation.y_pred for fit in run.fits])
    assert len(workbench.table(run, "topics")) == 90
    expected = [metrics.f1_score(y_true, y_pred, average=average) for average in ("micro", "macro")]
    assert workbench.table(run, "topic_averages")["f1"].to_list() == pytest.approx(expected)


def test_confusion_matrix_of_20_classes_fits_80_columns(write_file):
    rng = np.random.default_rng(0)
    rows = "".join(f"{index % 20 + rng.normal():.3f},a long name {index % 20}\n" for index in range(4000))
    run = workbench.run(data=write_file("t.csv", "x,y\n" + rows), model="naive-bayes")
    blocks = build_view_blocks(run, "confusion")
    assert [renderer.hidden_column_count for _, renderer in PageLayout(blocks, 77, 20).tables] == [0, 0, 0]
    table = get_tables_by_name(blocks)["confusion"]
    assert len(table.open_cell(0, "2").build_blocks()[0].frame) == table.display_frame["2"][0]


def test_comparison_on_holdout_uses_delong_and_mcnemar():
    tables = compare_with_majority(HOLDOUT_OPTIONS, HOLDOUT_OPTIONS)
    assert tables["comparison"]["test"].to_list()[:2] == ["DeLong", "McNemar"]
    assert tables["comparison"]["verdict"][0].startswith("logistic is better in AUC")
    assert tables["differences"].select("key", "a", "b").rows() == [("model.name", "logistic", "majority")]
    assert set(tables["flipped"]["b"]) == {"benign"}


def test_comparison_on_folds_uses_corrected_t_test():
    assert compare_with_majority({}, {})["comparison"]["test"][0] == "corrected t"


def test_comparison_on_different_rows_is_unpaired():
    tables = compare_with_majority({}, {"seed": 2})
    assert tables["comparison"]["p"].count() == 0
    assert "flipped" not in tables
    assert "different rows" in tables["comparison"]["verdict"][0]


def test_comparison_accepts_two_fits_of_one_run(run_cli):
    run_cancer_holdout(sweep={"model.C": [0.001, 0.1, 1]})
    assert "C=1 is better in" in run_cli("runs", "compare", "last:1", "last:3").stdout


def test_comparison_includes_run_on_other_dataset():
    runs = [
        workbench.run(data=data, model=model) for data, model in (("iris", "tree"), ("iris", "knn"), ("wine", "knn"))
    ]
    conclusions = workbench.table(workbench.compare(*runs), "comparison")["verdict"].unique(maintain_order=True)
    assert ["Not paired" in conclusion for conclusion in conclusions] == [False, True]


def test_leaderboard_ranks_compatible_models_and_lists_skipped_ones():
    run = workbench.run(data="wine", model="all", set={"model.trees": 20}, jobs=1)
    leaderboard = workbench.table(run, "leaderboard")
    assert set(leaderboard["model"]) | set(run.skipped) == set(get_model_registry()) - {"auto"}
    assert "true distribution" in workbench.open_run().skipped["bayes-optimal"]
    assert leaderboard["f1"].is_sorted(descending=True)
    assert leaderboard.select("model", "as_good_as_best").row(-1) == ("majority", False)
    assert leaderboard["as_good_as_best"].sum() > 1
    assert leaderboard["model"][0] in registry.build_views(run)["confusion"].build_pages(run)[0].title
    assert len({tuple(fit.evaluation.test_set.row_indices) for fit in run.fits}) == 5


def test_export_escapes_markup_in_class_names(tmp_path):
    class_names = ["$a_1$ & <b>|100%", "_[x]{y}\x1b^"]
    pl.DataFrame({"x": [index % 5 + 0.5 for index in range(20)], "y": class_names * 10}).write_parquet("t.parquet")
    run = workbench.run(data="t.parquet", sweep={"data.positive": ["all"]})
    for file_format in ("md", "tex"):
        workbench.export(run, "out", ["topics"], file_format)
    assert r"\$a\_1\$ \& \<b\>\|100%" in (tmp_path / "out/topics.md").read_text()
    assert r"\$a\_1\$ \& \textless{}b\textgreater{}\textbar{}100\%" in (tmp_path / "out/topics.tex").read_text()
    images = {
        file_format: workbench.export(run, "out", ["roc"], file_format)[0].read_bytes()
        for file_format in ("png", "pdf", "svg")
    }
    assert (images["png"][:4], images["pdf"][:4]) == (b"\x89PNG", b"%PDF")
    assert b"$a_1$ &amp; &lt;b&gt;|100%" in images["svg"]
    assert b"_[x]{y}" in images["svg"]
    assert not any(b"\x1b" in path.read_bytes() for path in (tmp_path / "out").glob("*.[mts]*"))


def test_markdown_export_preserves_tree_indentation():
    run = workbench.run(data="iris", model="tree", set=RESUBSTITUTION_OPTIONS)
    (path,) = workbench.export(run, "out", ["tree"], "md")
    assert "| &nbsp;&nbsp;&nbsp;&nbsp;├ " in path.read_text()


@pytest.mark.parametrize("model", ["linear-svm", "logistic"])
def test_views_support_fold_with_one_training_class(model, write_file):
    path = write_file("t.csv", "x,y\n" + "".join(f"{index}.5,{index == 7}\n" for index in range(30)))
    run = workbench.run(data=path, model=model)
    assert all(page.build_blocks() for view in registry.build_views(run).values() for page in view.build_pages(run))


@pytest.mark.parametrize(
    ("data", "options", "expected"),
    [
        ("breast-cancer", {}, {"threshold", "confusion", "calibration", "reject", "roc"}),
        ("iris", {}, {"confusion", "calibration", "reject", "roc"}),
        ("tags.csv", {"data.label": "tags", "data.label_separator": ";", "data.text": "text"}, {"roc"}),
    ],
    ids=["binary", "multiclass", "multilabel"],
)
def test_available_views_depend_on_task_type(data, options, expected, write_file):
    write_file("tags.csv", "text,tags\n" + "red car,red;car\nblue car,blue;car\nred van,red;van\n" * 10)
    run = workbench.run(data=data, set=RESUBSTITUTION_OPTIONS | options)
    assert registry.build_views(run).keys() & {"threshold", "confusion", "calibration", "reject", "roc"} == expected


def test_threshold_on_rebalanced_folds_uses_corrected_probabilities(write_file):
    noise = np.random.default_rng(0).normal(size=100)
    rows = "".join(f"{value + (index < 7):.3f},{index < 7}\n" for index, value in enumerate(noise))
    run = workbench.run(data=write_file("t.csv", "x,y\n" + rows), set={"features.class_weights": True})
    probabilities = workbench.table(run, "predictions")["p_True"]
    for threshold in np.linspace(0.02, 0.2, 19):
        point = get_operating_point(run, threshold=threshold)
        assert point["tp"] + point["fp"] == (probabilities >= threshold).sum()
