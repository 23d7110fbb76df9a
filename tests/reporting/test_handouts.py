"""Tests that each recipe displays its handout's answers on the first screen of an 80x24 terminal."""

import re
from pathlib import Path

import numpy as np
import pytest

import workbench
from workbench.reporting.render.pages import render_blocks
from workbench.reporting.views import registry


def build_page_blocks(run, page_index=0, view_name=None, **view_options):
    """Return the blocks of one page of the view `view_name`, which defaults to the initial view of `run`."""
    views = registry.build_views(run, view_options)
    view = views[view_name or registry.get_initial_view_names(run, views)[0]]
    return view.build_pages(run)[page_index].build_blocks()


def render_screen(run, page_index=0, view_name=None, **view_options):
    """Return the text that is visible at 80x24, and assert that it has no raw identifiers or unrounded numbers."""
    blocks = build_page_blocks(run, page_index, view_name, **view_options)
    lines = [line.plain for line in render_blocks(blocks, 76, 17, 99)][:17]
    text = re.sub(" +", " ", "\n".join(lines))
    assert not re.search(r"[a-z]_[a-z]|model\.[a-zC]|\.\d{5}", text)
    return text


def test_reuters_features_shows_feature_and_class_counts(course_data):
    text = render_screen(workbench.run("reuters-features"))
    for line in ("features 8,201", "test non-zeros 44.27", "training negatives 6,726 7,953 9,214 9,170 9,234"):
        assert line in text


def test_reuters_best_c_marks_and_zooms_to_optimum(course_data):
    run = workbench.run("reuters-best-c")
    logistic_text = render_screen(run)
    assert "Best: C = 10, with mean AUC 0.9948" in logistic_text
    assert "trade 0.9884 at C = 10" in logistic_text
    svm_text = render_screen(run, 1)
    assert "Best: C = 1," in svm_text
    assert svm_text.count("★") == 2
    zoomed_chart = build_page_blocks(run, zoomed=True)[0]
    assert zoomed_chart.x.limits == (0.1, 1000)
    assert 0.98 < zoomed_chart.y.limits[0] < 0.9884


def test_loss_view_plots_early_stopped_fit_separately(course_data):
    run = workbench.run("ctr-descent")
    text = render_screen(run)
    assert "0.1877 ended at 1,000 ‖w‖ 0.1334 accuracy 94.6%" in text
    assert "‖w‖ 1.011" in text
    assert "0.2452 stopped at 13" in render_screen(run, 1)
    assert [line.x.max() for line in build_page_blocks(run, 1)[0].series] == [13]


def test_loss_view_plots_different_objectives_separately():
    run = workbench.run(
        data="breast-cancer", set={"split.kind": "holdout"}, sweep={"model.name": ["perceptron", "logistic-gd"]}
    )
    charts = [page.build_blocks()[0] for page in registry.build_views(run)["loss"].build_pages(run)]
    expected = [("mistakes in the epoch", 1), ("loss, in nats", 1)]
    assert [(chart.y.label, len(chart.series)) for chart in charts] == expected


def test_rcv1_rocchio_shows_error_rate_and_confusion_counts(course_data):
    text = render_screen(workbench.run("rcv1-rocchio"))
    assert float(re.search(r"test error ([\d.]+)%", text)[1]) == pytest.approx(20, abs=2.3)
    tp, fp, fn, tn = (float(re.search(rf"{name} – ([\d.]+)", text)[1]) for name in ("TP", "FP", "FN", "TN"))
    assert tp + fp + fn + tn == pytest.approx(500)
    assert f"{(tp + tn) / 500:.1%}" in text


def test_summary_pools_confusion_counts_over_folds():
    text = render_screen(workbench.run(data="breast-cancer"), view_name="summary", figures="tp fp fn tn")
    assert sum(map(int, re.findall(r"[TF][PN] (\d+)", text))) == 569


def test_summary_rejects_unknown_metric():
    run = workbench.run(data="breast-cancer")
    with pytest.raises(workbench.InputError, match="no metric 'acuracy'"):
        registry.build_views(run, {"figures": "acuracy"})


def test_oj_svm_shows_error_rates_and_tuned_c(course_data):
    text = render_screen(workbench.run("oj-svm"))
    assert "test error training error support vectors chosen C" in text
    assert re.search(r"tuned linear [\d.]+% [\d.]+% \d+ [\d.]+", text)


def test_bayes_error_learning_curve_matches_expected_log_loss():
    run = workbench.run("bayes-error", set={"split.repeats": 2, "split.train_size": [100, 12800]})
    naive_bayes_line, *_, bayes_limit_line = build_page_blocks(run, metric="log_loss_sum_bits")[0].series
    assert 14_000 < naive_bayes_line.y[-1] < 14_500
    assert bayes_limit_line.y[0] == pytest.approx(11_689, abs=1)
    assert "★" not in render_screen(run)  # the training size is not a hyperparameter


def test_svm_kernels_plots_rows_support_vectors_and_boundary():
    run = workbench.run("svm-kernels")
    series = build_page_blocks(run, 2)[0].series
    support_counts = run.fits[6].evaluation.pipeline.model.n_support.tolist()
    assert sum(len(line.x) for line in series if line.style == "points") == 200
    assert [len(line.x) for line in series if line.label == "support vector"] == support_counts
    boundary_radius = np.nanmean(np.hypot(series[-1].x, series[-1].y))
    assert boundary_radius == pytest.approx(2.43, abs=0.4)  # the radius of the Bayes decision boundary
    assert len(re.findall("[⠁-⣿]", render_screen(run, 2))) > 20


def test_sweep_view_marks_optimum_of_scoring_metric():
    run = workbench.run(data="iris", set={"metric": "log_loss_bits"}, sweep={"model.C": [0.001, 10]})
    assert "★ Best: C = 10, with log loss (bits)" in render_screen(run, view_name="sweep")
    assert "sweep" in registry.get_initial_view_names(run, registry.build_views(run))
    assert "★" not in render_screen(run, view_name="sweep", metric="weight_norm")


def test_roc_view_shows_full_range_by_default():
    assert build_page_blocks(workbench.run(data="breast-cancer"), view_name="roc")[0].x.limits == (0, 1)


def test_course_page_lists_every_recipe():
    page = (Path(__file__).parents[2] / "docs/course.md").read_text()
    assert [name for name in workbench.recipes() if f"`{name}`" not in page] == []
