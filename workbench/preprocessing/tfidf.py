"""Bag-of-words features of text columns, as TF-IDF weights or term counts."""

import unicodedata
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import ClassVar, Self

import numpy as np
import polars as pl
import scipy

from workbench.core.arrays import (
    Array,
    Matrix,
    iter_row_batches,
    normalize_rows,
    replace_sparse_data,
    to_csr,
    vstack_batches,
)
from workbench.core.columns import Column, NumericBlock, TextColumn, Tokenizer
from workbench.core.errors import InputError
from workbench.core.estimator import FeatureKind, FeatureList
from workbench.core.options import option
from workbench.core.pipeline import InputSpec
from workbench.core.progress import Progress
from workbench.datasets.files import read_text
from workbench.preprocessing.base import ColumnEncoder, FeatureStep, FitContext
from workbench.preprocessing.text.count_cache import get_term_counts
from workbench.preprocessing.text.ngrams import parse_ngram_range
from workbench.preprocessing.text.stemming import stem_words
from workbench.preprocessing.text.tokenization import locate_words

type TermSpan = tuple[int, int, str]  # the start and end offsets in a document, and the term


def build_ngram_range_parser(*keywords: str) -> Callable[[str], str]:
    """Return an option parser that accepts an n-gram range or any of `keywords`."""

    def validate_range(text: str) -> str:
        if text not in keywords:
            parse_ngram_range(text)
        return text

    return validate_range


@dataclass(frozen=True, kw_only=True)
class NgramStep(FeatureStep):
    """The base class of steps that count n-grams in text."""

    min_df: int = option(
        1, "Minimum document frequency of a term in training; at least 2 for terms other than single words.", at_least=1
    )

    def fit_tfidf(self, column: TextColumn, tokenizer: Tokenizer, context: FitContext) -> TfidfEncoder:
        use_tfidf = not context.requirements.term_counts
        return TfidfEncoder.fit(column, tokenizer, self.min_df, use_tfidf, context.progress)


@dataclass(frozen=True, kw_only=True)
class WordNgrams(NgramStep):
    """Word n-gram features."""

    name: ClassVar[str] = "words"
    order: ClassVar[int] = 10
    tokens: str = option(
        "all",
        "Tokenization: `letters` only, or `all`, which adds digits, codes, emoji and scripts without spaces.",
        choices=("all", "letters"),
        advanced=True,
    )
    ngrams: str = option(
        "1-2", "Word n-gram range, such as `1` or `1-2`.", parser=build_ngram_range_parser(), advanced=True
    )
    stopwords: str = option(
        "none", "Stop words to remove: `none`, `english` (scikit-learn's list), or a file.", is_path=True, advanced=True
    )
    stem: bool = option(False, "Reduce words to their Porter stems.", advanced=True)
    fitted_tokenizer: Tokenizer | None = None  # in a refit, the tokenizer of the original fit

    def with_fitted_state(self, encoders: Sequence[ColumnEncoder]) -> Self:
        tokenizers = (encoder.tokenizer for encoder in encoders if isinstance(encoder, TfidfEncoder))
        return replace(self, fitted_tokenizer=next(tokenizers, None))

    @property
    def cache_key(self) -> Tokenizer:
        return self.tokenizer

    def fit_encoder(self, column: Column, context: FitContext) -> TfidfEncoder | None:
        return self.fit_tfidf(column, self.tokenizer, context) if isinstance(column, TextColumn) else None

    @property
    def tokenizer(self) -> Tokenizer:
        if self.fitted_tokenizer:
            return self.fitted_tokenizer
        return Tokenizer(self._load_stop_words(), self.stem, self.tokens, tuple(parse_ngram_range(self.ngrams)))

    @property
    def unigram_tokenizer(self) -> Tokenizer:
        return replace(self.tokenizer, ngram_sizes=(1,))

    def _load_stop_words(self) -> tuple[str, ...] | None:
        """Return the sorted stop words that `stopwords` names, or None for the built-in English list."""
        if self.stopwords == "english":
            return None
        if self.stopwords == "none":
            return ()
        path = Path(self.stopwords).expanduser()
        if not path.is_file():
            raise InputError(f"'{path}' is not `english`, `none` or a file of words", "features.stopwords")
        text = unicodedata.normalize("NFC", read_text(path, Progress()).lower())
        return tuple(sorted(set(text.replace(",", " ").split())))


@dataclass(frozen=True, eq=False)
class TfidfEncoder(ColumnEncoder, tag="word-encoder"):
    """An encoder of documents as L2-normalized weights (1 + ln tf) · ln(N / df), or without `use_tfidf` as counts."""

    column: str
    tokenizer: Tokenizer
    is_stemmed: bool
    vocabulary: tuple[str, ...]
    idf: Array
    use_tfidf: bool

    @classmethod
    def fit(
        cls, column: TextColumn, tokenizer: Tokenizer, min_df: int, use_tfidf: bool, progress: Progress
    ) -> TfidfEncoder:
        """Return an encoder whose vocabulary is the terms in at least `min_df` documents of `column`."""
        term_counts = get_term_counts(column, tokenizer, progress)
        document_frequencies = np.zeros(len(term_counts.terms), int)
        np.add.at(document_frequencies, term_counts.counts.indices, 1)  # bincount would copy the indices as int64
        # Most n-grams occur in only one document, where they are expensive and do not generalize.
        is_ngram = tokenizer.is_character_level or term_counts.terms.str.contains(" ", literal=True).to_numpy()
        selected_indices = np.flatnonzero(document_frequencies >= np.where(is_ngram, max(min_df, 2), min_df))
        vocabulary = tuple(term_counts.terms.gather(selected_indices).to_list())
        idf = np.log(term_counts.counts.shape[0] / document_frequencies[selected_indices])
        return cls(column.name, tokenizer, column.is_stemmed, vocabulary, idf, use_tfidf)

    @property
    def features(self) -> FeatureList:
        return FeatureList.from_names(self.vocabulary, FeatureKind.TERM, self.column)

    @property
    def inputs(self) -> dict[str, InputSpec]:
        return {self.column: InputSpec("text", locate_tokens=self._locate_tokens)}

    def _locate_tokens(self, document: str) -> list[tuple[int, int, str, str | None]]:
        """Return `(start, end, word, stem)` for each token of `document`. The stem of a stop word is None."""
        spans = locate_words(document, self.tokenizer, self.is_stemmed)
        stems = stem_words([word for _, _, word in spans], Tokenizer() if self.is_stemmed else self.tokenizer)
        return [(*span, stem) for span, stem in zip(spans, stems, strict=True)]

    def locate_terms(self, document: str) -> list[tuple[int, int, str]]:
        """Return `(start, end, term)` for each n-gram in `document`."""
        stem_spans = [(start, end, stem) for start, end, _, stem in self._locate_tokens(document) if stem]
        if self.tokenizer.is_character_level:
            return _locate_char_ngrams(stem_spans, self.tokenizer.ngram_sizes)
        return _locate_word_ngrams(stem_spans, self.tokenizer.ngram_sizes)

    def parse_input(self, frame: pl.DataFrame, sparse_block: NumericBlock | None = None) -> TextColumn:
        return TextColumn(self.column, frame[self.column].fill_null(""), self.is_stemmed)

    def transform(self, column: TextColumn) -> Matrix:
        term_counts = get_term_counts(column, self.tokenizer)
        vocabulary_indices = self._find_vocabulary_indices(term_counts.terms)
        counts = term_counts.counts
        has_same_vocabulary = len(vocabulary_indices) == len(self.vocabulary) and (vocabulary_indices >= 0).all()
        if not has_same_vocabulary or not self.idf.all():
            batches = (
                self._apply_tfidf(self._project_to_vocabulary(batch, vocabulary_indices))
                for batch in iter_row_batches(counts, 5_000)
            )
            return vstack_batches(batches, counts.nnz, len(self.vocabulary), float)
        # No entry is dropped, so the result can share the index arrays of `counts`.
        weights = np.empty(counts.nnz)
        offset = 0
        for batch in iter_row_batches(counts):
            weights[offset : offset + batch.nnz] = self._apply_tfidf(batch).data
            offset += batch.nnz
        return replace_sparse_data(counts, weights)

    def _apply_tfidf(self, counts: Matrix) -> Matrix:
        if not self.use_tfidf:
            return counts
        unnormalized_weights = (1 + np.log(counts.data, dtype=float)) * self.idf[counts.indices]
        weights = normalize_rows(replace_sparse_data(counts, unnormalized_weights))
        if not self.idf.all():
            weights.eliminate_zeros()  # a term that is in every training document has an idf of 0
        return weights

    def get_privacy_notice(self) -> str:
        return f"It lists the words of '{self.column}' in training, with any names and numbers among them."

    def has_known_values(self, column: TextColumn) -> Array:
        return self.count_known_terms(column) > 0

    def count_known_terms(self, column: TextColumn) -> Array:
        """Return the number of distinct vocabulary terms in each document of `column`."""
        term_counts = get_term_counts(column, self.tokenizer)
        is_known = self._find_vocabulary_indices(term_counts.terms) >= 0
        counts = term_counts.counts
        return np.asarray(replace_sparse_data(counts, is_known[counts.indices]).sum(axis=1))

    def count_terms(self, column: TextColumn) -> Matrix:
        """Return the term counts of `column`, with shape (n_samples, len(vocabulary))."""
        term_counts = get_term_counts(column, self.tokenizer)
        return self._project_to_vocabulary(term_counts.counts, self._find_vocabulary_indices(term_counts.terms))

    def _find_vocabulary_indices(self, terms: pl.Series) -> Array:
        """Return the index in `vocabulary` of each of `terms`, or -1 if it is out of vocabulary."""
        matches = terms.to_frame("term").join(self._vocabulary_frame, "term", "left", maintain_order="left")
        return matches["index"].cast(pl.Int32).fill_null(-1).to_numpy()

    def _project_to_vocabulary(self, counts: Matrix, vocabulary_indices: Array) -> Matrix:
        """Return `counts` with each column moved to its entry in `vocabulary_indices`, or dropped if that is -1.

        Both vocabularies have the same order, so the indices stay sorted.
        """
        is_known = vocabulary_indices >= 0
        known_counts = counts[:, np.flatnonzero(is_known)]
        csr_arrays = (known_counts.data, vocabulary_indices[is_known][known_counts.indices], known_counts.indptr)
        return to_csr(scipy.sparse.csr_array(csr_arrays, shape=(counts.shape[0], len(self.vocabulary))))

    @cached_property
    def _vocabulary_frame(self) -> pl.DataFrame:
        return pl.DataFrame({"term": self.vocabulary}, {"term": pl.String}).with_row_index("index")


def _locate_word_ngrams(stem_spans: list[TermSpan], ngram_sizes: Sequence[int]) -> list[TermSpan]:
    """Return the span of each n-gram of consecutive `stem_spans`."""
    ngram_spans = []
    for size in ngram_sizes:
        for offset in range(len(stem_spans) + 1 - size):
            starts, ends, stems = zip(*stem_spans[offset : offset + size], strict=True)
            ngram_spans.append((starts[0], ends[-1], " ".join(stems)))
    return ngram_spans


def _locate_char_ngrams(word_spans: list[TermSpan], ngram_sizes: Sequence[int]) -> list[TermSpan]:
    """Return the span of each character n-gram in `word_spans`, clipped to its word."""
    ngram_spans = []
    for word_start, word_end, word in word_spans:
        padded_word = f" {word} "
        for size in ngram_sizes:
            for offset in range(len(padded_word) + 1 - size):
                start = min(word_start + max(offset - 1, 0), word_end - 1)
                end = min(word_start + offset + size - 1, word_end)
                ngram_spans.append((start, end, f"[{padded_word[offset : offset + size]}]"))
    return ngram_spans
