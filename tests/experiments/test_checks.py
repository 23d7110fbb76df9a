"""Experiment checks: their evaluation, their invalidation by key changes, and the grading of submitted files."""

import json
import random
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from sklearn.datasets import dump_svmlight_file
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.preprocessing import normalize

import workbench
from workbench.core.display import Note
from workbench.reporting.experiment_validation import apply_view_changes
from workbench.reporting.views.expectations import describe_check_failures, summarize_run_checks

WORDS_BY_TOPIC = {"oil": "barrel crude pipeline", "grain": "wheat harvest bushel", "trade": "tariff deficit export"}
COMMON_WORDS = "market price week report"
STEMS = sorted([*" ".join(WORDS_BY_TOPIC.values()).replace("pipeline", "pipelin").split(), *COMMON_WORDS.split()])

RECIPE = """
title = "News"
data = { source = "train.csv", test = "test.csv", label = "topic", text = "text", positive = ["oil", "grain"] }
features = { tokens = "letters", ngrams = "1", chars = "none", stopwords = "english", stem = true, min_df = 2 }
model = { name = "logistic", C = [0.1, 1] }

[[check]]
auc = 1
within = 0.01
hint = "Rank by the score."

[[check]]
n_train = 60
n_test = 30
n_features = 13

[[check]]
table = "dictionary"
n_rows = 13
hint = "Stop, then stem."

[[check]]
table = "class_counts"
row = { class = "oil", part = "train" }
positives = 30
hint = "Oil is +1."
"""


@pytest.fixture
def news_data(write_file):
    """Write the training set, the test set and the recipe. Return the two frames by name."""
    rng = random.Random(1)
    frames = {}
    for subset, repeat_count in (("train", 10), ("test", 5)):
        topics = ["oil", "oil", "oil", "grain", "trade", "trade"] * repeat_count
        texts = [
            " ".join(["the", *rng.choices(WORDS_BY_TOPIC[topic].split(), k=4), *rng.choices(COMMON_WORDS.split(), k=3)])
            for topic in topics
        ]
        texts[0] += " zebra"
        frames[subset] = pl.DataFrame({"text": texts, "topic": topics})
        write_file(f"{subset}.csv", frames[subset].write_csv())
    write_file("news.toml", RECIPE)
    return frames


def write_submission(news_data, *, stop_words="english", min_df=2, unit_norm=True, refit_idf=False, sign=1):
    """Write svmlight files for the class oil, with reversed feature indices and neutral names. Return the names."""
    vectorizer = CountVectorizer(stop_words=stop_words, min_df=min_df).fit(news_data["train"]["text"])
    counts = {subset: vectorizer.transform(frame["text"]).toarray()[:, ::-1] for subset, frame in news_data.items()}
    for name, (subset, term_counts) in zip("ab", counts.items(), strict=True):
        idf_counts = term_counts if refit_idf else counts["train"]
        tf = np.where(term_counts, 1 + np.log(np.maximum(term_counts, 1)), 0)
        idf = np.log(len(idf_counts) / np.maximum((idf_counts > 0).sum(axis=0), 1))
        X = tf * idf
        y = np.where(news_data[subset]["topic"] == "oil", sign, -sign)
        dump_svmlight_file((normalize(X) if unit_norm else X).round(4), y, name, zero_based=False)
    return "a", "b"


def get_note_text(page):
    return " ".join(block.text for block in page.build_blocks() if isinstance(block, Note))


def get_check_results(source):
    return dict(workbench.table(source, "checks").select("check", "result").rows())


def test_dataset_checks_come_first_and_persist_without_source_file(news_data):
    run = workbench.run("news.toml")
    stages = workbench.table(run, "checks")["stage"].to_list()
    assert stages == ["data", "data", "data", "dictionary", "features", "scores"]
    Path("train.csv").unlink()
    assert summarize_run_checks(workbench.open_run()) == "All 6 checks pass."


def test_checks_table_displays_failures_first(news_data):
    table = workbench.check("news.toml", *write_submission(news_data, min_df=1)).build_blocks()[-1]
    displayed_results = table.display_frame["result"].to_list()
    assert table.frame["result"][0] == "pass" and displayed_results[0] == "fail"
    assert displayed_results == sorted(displayed_results, key=["fail", "pass", "not run"].index)


def test_only_first_failed_check_shows_hint(news_data, write_file, run_cli):
    result = run_cli(
        "run", write_file("news.toml", RECIPE.replace("n_rows = 13", "n_rows = 9").replace("auc = 1", "auc = 0"))
    )
    assert result.exit_code == 1
    assert "the dictionary: 13 stems, not 9." in result.stdout
    assert "Hint: Stop, then stem." in result.stdout and "Rank by" not in result.stdout


@pytest.mark.parametrize(
    ("check", "result"),
    [
        ('table = "zipf"\nrow.rank = 1\nword = "the"', "pass"),
        ('table = "zipf"\nrow.rank = 1\nword = "oil"', "fail"),
        ('table = "dictionary"\nrow.stem = "the"\nn_rows = 0', "pass"),
        ('table = "dictionary"\nrow.stem = "the"\ncount = 0', "fail"),
        ('table = "dictionary"\nrow.steam = "the"\nn_rows = 0', "fail"),
        ('table = "overview"\nrow.fact = "class column"\nvalue = "topic"', "pass"),
    ],
)
def test_check_supports_text_values_and_zero_row_count(news_data, write_file, check, result):
    run = workbench.run(write_file("one.toml", f"{RECIPE.partition('[[check]]')[0]}[[check]]\n{check}"))
    assert workbench.table(run, "checks")["result"].to_list() == [result]


def test_invalidated_check_stays_not_run_after_save_and_rerun(news_data, run_cli):
    summary = "5 of 6 checks pass; 1 was not run, since model.C changed."
    result = run_cli("run", "news.toml", "--set", "model.C=7", "--out", "out")
    assert (result.exit_code, summary in result.stdout) == (0, True)
    assert pl.read_csv("out/checks.csv").select("result", "reason").row(-1) == ("not run", "model.C changed")
    assert (
        summarize_run_checks(workbench.open_run())
        == summarize_run_checks(workbench.run("out/experiment.toml"))
        == summary
    )


def test_invalidated_check_names_key_that_it_depends_on(news_data):
    checks = workbench.configure("news.toml", set={"model.C": 7, "features.min_df": 1}).checks
    assert {check.column: check.not_run.removesuffix(" changed") for check in checks} == {
        "auc": "model.C", "n_features": "features.min_df", "n_rows": "features.min_df",
        "n_train": "", "n_test": "", "positives": "",
    }  # fmt: skip


def test_view_key_invalidates_only_checks_of_its_tables():
    run = workbench.run("lung-diagnosis")
    assert summarize_run_checks(apply_view_changes(run, {"view.show": "roc"})).startswith("All ")
    updated_run = apply_view_changes(run, {"view.input": "No, No, No"})
    assert summarize_run_checks(updated_run).endswith("not run, since view.input changed.")
    assert not describe_check_failures(updated_run)
    assert summarize_run_checks(workbench.run(data="lung")) == ""


@pytest.mark.parametrize(
    "text",
    [
        "\n".join(STEMS),
        "\r\n".join(["Word", *STEMS]),
        "\n".join(f"{index} {stem}" for index, stem in enumerate(STEMS)),
        "\n".join(f"{stem}: {index}" for index, stem in enumerate(STEMS)),
        "\n".join(f"   {index}\t{stem}\t0.5" for index, stem in enumerate(STEMS)),
        "\n".join([",0", *(f"{index},{stem}" for index, stem in enumerate(STEMS))]),
        "\n".join(["My stems", "root;seen", *(f'"{stem}";{index}' for index, stem in enumerate(STEMS))]),
        ", ".join(STEMS),
        json.dumps(dict.fromkeys(STEMS, 1), indent=1),
    ],
)
def test_grading_reads_word_list_formats(news_data, write_file, text):
    page = workbench.check("news.toml", write_file("submission", text))
    assert get_note_text(page).startswith("3 of 7 checks pass; 4 were not run")


@pytest.mark.parametrize(
    ("words", "details"),
    [
        ([*STEMS, "the"], "14 stems, not 13; yours has 1 from the stop list ('the')."),
        ([*STEMS, "zebra"], "14 stems, not 13; yours has 1 in under 2 training rows ('zebra')."),
        (
            [stem.replace("pipelin", "pipeline") for stem in STEMS],
            "yours has 1 not stemmed ('pipeline'), and lacks 1 ('pipelin').",
        ),
    ],
)
def test_grading_explains_vocabulary_mismatch(news_data, write_file, run_cli, words, details):
    assert f"{details} Hint: Stop, then stem." in get_note_text(
        workbench.check("news.toml", write_file("submission", "\n".join(words)))
    )
    assert run_cli("check", "news.toml", "submission").exit_code == 1


def test_grading_detects_file_types_and_passes_correct_files(news_data, write_file, run_cli):
    scores = write_file(
        "c", "\n".join(map(str, np.where(news_data["test"]["topic"] == "oil", 2, -2) + np.arange(30) / 99))
    )
    page = workbench.check("news.toml", *write_submission(news_data), scores)
    assert get_note_text(page) == "All 10 checks pass."
    file_types = [description.partition(" of oil")[0] for description in workbench.table(page, "files")["taken as"]]
    assert file_types == ["the training set", "the test set", "predictions"]
    assert run_cli("check", "news.toml", "a", "b", "c").exit_code == 0
    assert not workbench.history()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"min_df": 1}, "the dictionary: 14 stems, not 13"),
        ({"unit_norm": False}, "the features: mean length (train) is"),
        ({"refit_idf": True}, "rows that differ (test)"),
    ],
)
def test_grading_names_first_failing_stage(news_data, options, message):
    assert message in get_note_text(workbench.check("news.toml", *write_submission(news_data, **options)))


def test_grading_reports_flipped_labels_in_data_stage(news_data, write_file):
    write_file(
        "news.toml", RECIPE.replace('class = "oil"', 'class = "grain"').replace("positives = 30", "positives = 10")
    )
    write_file("grain.svm", "".join(f"{-1 if topic == 'grain' else 1} 1:1\n" for topic in news_data["train"]["topic"]))
    text = get_note_text(workbench.check("news.toml", "grain.svm"))
    assert "the data: positives (grain, train) is 50, not 10" in text and "the wrong way round" in text


def test_grading_requires_positive_class_for_ambiguous_predictions(news_data, write_file):
    write_file("scores", "0.5\n" * 29 + "0.25\n")
    with pytest.raises(workbench.InputError, match=r"--set data\.positive="):
        workbench.check("news.toml", "scores")
    write_file("labels", "\n".join(str(int(topic == "oil")) for topic in news_data["test"]["topic"]))
    assert get_check_results(workbench.check("news.toml", "labels", set={"data.positive": "oil"}))["auc"] == "not run"


def test_grading_reports_prediction_count_in_data_stage(news_data, write_file):
    assert "the data: 20 test rows, not 30" in get_note_text(
        workbench.check("news.toml", write_file("truncated", "0.5\n" * 20))
    )


def test_import_predictions_evaluates_recipe_checks(news_data, write_file):
    scores = write_file(
        "c", "\n".join(map(str, np.where(news_data["test"]["topic"] == "oil", -2, 2) + np.arange(30) / 99))
    )
    workbench.import_predictions(scores, "news.toml", set={"data.positive": "oil", "model.C": 1})
    result_by_check = get_check_results(workbench.open_run())
    assert (result_by_check["n_test"], result_by_check["n_features"], result_by_check["auc"]) == (
        "pass",
        "not run",
        "fail",
    )


@pytest.mark.parametrize("name", ["missing", ".", "empty", "news.toml"])
def test_grading_rejects_unrecognized_file(news_data, write_file, run_cli, name):
    write_file("empty", "")
    assert run_cli("check", "news.toml", name).exit_code == 2
