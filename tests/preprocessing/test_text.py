"""Tests of stemming, TF-IDF weights and the term count cache."""

import math
from unittest.mock import Mock

import numpy as np
import polars as pl
import pytest

from workbench.core.columns import TextColumn, Tokenizer
from workbench.core.progress import Progress
from workbench.preprocessing.text import count_cache
from workbench.preprocessing.text.count_cache import load_or_count_terms
from workbench.preprocessing.text.counting import count_terms
from workbench.preprocessing.text.stemming import _load_english_stop_words, stem_words
from workbench.preprocessing.tfidf import TfidfEncoder


def make_column(*documents):
    return TextColumn("text", pl.Series(documents))


@pytest.mark.parametrize(
    ("document", "expected_terms"),
    [
        ("It's U.S.-made", ("it", "made", "s", "u")),
        ("3rd B52 a1b snake_case 42", ("case", "snake")),
        ("Cafe\u0301 CAFÉ\tcafé", ("café",)),
        ("हिन्दी Москва", ("москва", "हिन्दी")),
        ("", ()),
    ],
)
def test_letter_tokenizer_drops_tokens_with_digits(document, expected_terms):
    assert tuple(count_terms(make_column(document), Tokenizer(), Progress()).terms) == expected_terms


def test_stop_words_are_removed_before_stemming():
    term_counts = count_terms(make_column("the classified was classifies"), Tokenizer(None, stem=True), Progress())
    assert tuple(term_counts.terms) == ("classifi",)
    assert term_counts.counts.toarray().tolist() == [[2]]


def test_english_stop_words_match_scikit_learn():
    from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS

    assert _load_english_stop_words() == ENGLISH_STOP_WORDS


def test_stem_words_matches_nltk():
    from nltk.stem.porter import PorterStemmer

    words = ["ponies", "is", "possibly", "apologies", "cafés", "1980s", "3.5", ":-d", "?", "москва", "好", "हिन्दी", ""]
    stemmer = PorterStemmer(PorterStemmer.MARTIN_EXTENSIONS)
    assert stem_words(words, Tokenizer(stem=True)) == [stemmer.stem(word) for word in words]


def test_tfidf_matches_definition_and_ignores_unseen_terms():
    encoder = TfidfEncoder.fit(make_column("a a b", "a c", "b d", "b"), Tokenizer(), 2, True, Progress())
    weight_a = (1 + math.log(2)) * math.log(4 / 2)
    weight_b = math.log(4 / 3)
    norm = math.hypot(weight_a, weight_b)
    X = encoder.transform(make_column("a b a zebra", "zebra")).toarray()
    assert X[0] == pytest.approx([weight_a / norm, weight_b / norm])
    assert X[1].tolist() == [0, 0]


def test_count_cache_is_keyed_by_documents_and_tokenizer(monkeypatch):
    count_terms_spy = Mock(wraps=count_terms)
    monkeypatch.setattr(count_cache, "count_terms", count_terms_spy)

    def get_terms(document, stop_words=()):
        return tuple(load_or_count_terms(make_column(document), Tokenizer(stop_words), Progress()).terms)

    assert get_terms("a b") == get_terms("a b") == ("a", "b")
    assert count_terms_spy.call_count == 1
    assert get_terms("a c") == ("a", "c")
    assert get_terms("a b", stop_words=("a",)) == ("b",)


def test_count_cache_rebuilds_corrupt_entry(home):
    column = make_column("a b b")
    load_or_count_terms(column, Tokenizer(), Progress())
    (path,) = (home / "cache").iterdir()
    path.write_bytes(path.read_bytes()[:-40])
    assert load_or_count_terms(column, Tokenizer(), Progress()).counts.toarray().tolist() == [[1, 2]]


def test_large_term_counts_do_not_overflow():
    documents = ["oil price", "oil " * 300 + "tanker", "grain " * 70_000 + "price"]
    term_counts = count_terms(make_column(*documents), Tokenizer(), Progress())
    assert term_counts.counts.toarray().max(axis=1).tolist() == [1, 300, 70_000]
    encoder = TfidfEncoder.fit(make_column(*documents), Tokenizer(), 1, True, Progress())
    oil_weight, tanker_weight = encoder.transform(make_column(*documents)).toarray()[1, [1, 3]]
    assert oil_weight / tanker_weight == pytest.approx((1 + np.log(300)) * np.log(3 / 2) / np.log(3), rel=1e-12)
