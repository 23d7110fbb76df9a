"""Tests of tokenization, and of word and character n-grams."""

from collections import Counter

import numpy as np
import polars as pl
import pytest
from sklearn.feature_extraction.text import CountVectorizer
from tables import save_csv

import workbench
from workbench.core.columns import TextColumn, Tokenizer
from workbench.core.errors import InputError
from workbench.core.progress import Progress
from workbench.experiments.config.config import Config
from workbench.experiments.config.toml_io import load_toml
from workbench.preprocessing.text import counting
from workbench.preprocessing.text.tokenization import locate_words
from workbench.preprocessing.tfidf import TfidfEncoder
from workbench.reporting.views.explanation import explain_prediction


def make_column(*documents):
    return TextColumn("text", pl.Series(documents))


def convert_to_dicts(terms, counts):
    """Return the nonzero entries of each row of the sparse `counts`, keyed by `terms`."""
    return [{term: count for term, count in zip(terms, row, strict=True) if count} for row in counts.toarray()]


def count_document_terms(documents, tokenizer):
    term_counts = counting.count_terms(make_column(*documents), tokenizer, Progress())
    return convert_to_dicts(term_counts.terms, term_counts.counts)


@pytest.mark.parametrize(
    ("document", "expected_text"),
    [
        ("It ISN'T, can’t 'tis", "it isn not can not tis"),
        ("E404 at 3.5% of $1,000.", "e404 at 3.5 % of $ 1,000"),
        ("Why?! ok👍❤️🇫🇷 :-( :D", "why ? ! ok 👍 ❤ 🇫🇷 :-( :d"),
        ("很好吃iPhoneです。", "很 好 吃 iphone で す"),
        ("ไม่ดี हिन्दी 한국어", "ไ ม่ ดี हिन्दी 한국어"),
        (". ,", ""),
    ],
)
def test_tokenizer_retains_numbers_symbols_and_unspaced_scripts(document, expected_text):
    tokenizer = Tokenizer(token_type="all")
    expected_tokens = expected_text.split()
    assert [word for _, _, word in locate_words(document, tokenizer, False)] == expected_tokens
    assert count_document_terms([document], tokenizer) == [Counter(expected_tokens)]


@pytest.mark.parametrize(("analyzer", "min_size", "max_size"), [("word", 1, 2), ("word", 2, 4), ("char_wb", 2, 3)])
def test_ngram_counts_match_scikit_learn(analyzer, min_size, max_size, monkeypatch):
    monkeypatch.setattr(counting, "_BATCH_BYTES", 200)
    monkeypatch.setattr(counting, "_MIN_PARALLEL_BYTES", 200)
    rng = np.random.default_rng(0)
    words = ["oil", "Oil,", "oil-price", "fell\n", "x\ty", "été", "--"]
    documents = ["", *(" ".join(rng.choice(words, index % 9)) for index in range(60)), "oil " * 300]
    is_character_level = analyzer == "char_wb"
    token_pattern = None if is_character_level else r"\w+"
    vectorizer = CountVectorizer(analyzer=analyzer, ngram_range=(min_size, max_size), token_pattern=token_pattern)
    expected_counts = vectorizer.fit_transform(documents)
    expected_terms = [f"[{name}]" if is_character_level else name for name in vectorizer.get_feature_names_out()]
    tokenizer = Tokenizer(
        token_type="spaced" if is_character_level else "all",
        ngram_sizes=tuple(range(min_size, max_size + 1)),
        is_character_level=is_character_level,
    )
    assert count_document_terms(documents, tokenizer) == convert_to_dicts(expected_terms, expected_counts)


def test_ngram_vocabulary_requires_two_training_documents():
    training_column = make_column("not good", "not good now")
    encoder = TfidfEncoder.fit(training_column, Tokenizer(ngram_sizes=(1, 2)), 1, False, Progress())
    assert encoder.vocabulary == ("good", "not", "now", "not good")
    X = encoder.transform(make_column("so not good", "good not", ""))
    assert X.toarray().tolist() == [[1, 1, 0, 1], [1, 1, 0, 0], [0, 0, 0, 0]]


@pytest.mark.parametrize(
    "tokenizer",
    [Tokenizer(ngram_sizes=(1, 2)), Tokenizer(token_type="spaced", ngram_sizes=(2, 3), is_character_level=True)],
)
def test_blank_documents_have_no_ngrams(tokenizer):
    assert count_document_terms(["", " "], tokenizer) == [{}, {}]


def fit_pipeline(data, overrides):
    run = workbench.run(data=data, set={"data.text": "text", "split.kind": "holdout", **overrides})
    return run.fits[0].evaluation.pipeline


@pytest.mark.parametrize(
    ("prefix", "overrides", "has_char_ngrams"),
    [
        ("so", {}, True),
        ("so " * 300, {}, False),
        ("so " * 300, {"features.chars": "3"}, True),
        ("so", {"model.name": "naive-bayes"}, False),
        ("so", {"features.chars": "none"}, False),
    ],
    ids=range(5),
)
def test_char_ngrams_default_to_short_documents(prefix, overrides, has_char_ngrams):
    texts = [f"{prefix} {index} {word}" for index, word in enumerate(["fine", "poor"] * 20)]
    pipeline = fit_pipeline(save_csv(text=texts, y=["good", "bad"] * 20), overrides)
    assert ("[ fi]" in pipeline.encoder.features.names) == has_char_ngrams


@pytest.mark.parametrize("ngram_range", ["0", "3-2", "1-", "none", "1-99"])
def test_invalid_ngram_range_is_rejected(ngram_range):
    with pytest.raises(InputError, match="such as 1-2"):
        Config.resolve({"data.source": "iris", "features.ngrams": ngram_range})


def test_explanation_highlights_unseen_word_by_char_ngrams_of_its_column():
    data = save_csv(
        text=["so wonderful", "so terrible"] * 20, title=["a b", "a b", "c d", "c d"] * 10, y=["p", "n"] * 20
    )
    pipeline = fit_pipeline(data, {"data.text": "text;title"})
    texts = {"text": "zzz wonderfull wonderful terri", "title": "wonderful"}
    row = pipeline.encoder.transform(pipeline.encoder.parse_input(pl.DataFrame([texts])))
    text_note, title_note, *_ = explain_prediction(pipeline, row, texts, list)
    assert text_note.highlights == [(4, 14, True), (15, 24, True), (25, 30, False)]
    assert title_note.highlights == []


def test_course_datasets_default_to_handout_text_options(tmp_path):
    configs = [Config.resolve({"data.source": source}) for source in ("reuters", "reuters-demo", "rcv1-demo")]
    configs.append(load_toml("reuters-roc").get_configs()[0])
    configs.append(Config.resolve({"data.source": str(tmp_path), "data.format": "reuters"}))
    for config in configs:
        values = [config.values[f"features.{key}"] for key in ("tokens", "ngrams", "chars", "stopwords", "stem")]
        assert values == ["letters", "1", "none", "english", True]
