"""Term counting.

Documents are first split on whitespace. Tokenization and stemming then run once per distinct whitespace token.
Sequences are stored as the `ngrams` module describes.
"""

import math
from collections.abc import Iterator

import numpy as np
import polars as pl
import scipy

from workbench.core.arrays import Array, Matrix, iter_row_batches, replace_sparse_data, to_csr, vstack_batches
from workbench.core.columns import TermCounts, TextColumn, Tokenizer
from workbench.core.progress import Progress
from workbench.preprocessing.text.ngrams import build_sequence_matrix, count_ngrams
from workbench.preprocessing.text.stemming import stem_words
from workbench.preprocessing.text.tokenization import tokenize_documents

_BATCH_BYTES = 4_000_000
_MIN_PARALLEL_BYTES = 100_000
_STEMMING_BATCH_SIZE = 20_000


def count_terms(column: TextColumn, tokenizer: Tokenizer, progress: Progress) -> TermCounts:
    """Return the document-term matrix of `column`.

    Terms are ordered by n-gram size and then sorted, so any two vocabularies order their common terms equally.
    """
    whitespace_tokens, batches = _split_on_whitespace(column.documents, progress)
    stems, token_stems = _stem_whitespace_tokens(whitespace_tokens, column.is_stemmed, tokenizer, progress)
    if tokenizer.is_character_level:
        terms, stem_ngram_counts = _count_char_ngrams(stems, tokenizer.ngram_sizes, progress)
        token_term_counts = to_csr(token_stems @ stem_ngram_counts)
        return TermCounts(terms, _sum_token_counts(batches, token_term_counts, progress))
    if tokenizer.ngram_sizes == (1,):
        return TermCounts(stems, _sum_token_counts(batches, token_stems, progress))
    batches = progress.map_parallel(lambda batch: _expand_to_stems(batch, token_stems), batches)
    terms, batches = count_ngrams(stems, batches, tokenizer.ngram_sizes, " ", progress)
    nonzero_count = sum(batch.nnz for batch in batches)
    return TermCounts(terms, vstack_batches(map(_downcast_counts, batches), nonzero_count, len(terms), np.uint8))


def _sum_token_counts(batches: list[Matrix], token_term_counts: Matrix, progress: Progress) -> Matrix:
    """Return the document-term matrix for `batches` of token sequences. `batches` is emptied, to release memory.

    `token_term_counts` has shape (n_tokens, n_terms).
    """
    token_count, term_count = token_term_counts.shape
    # The product accumulates in this dtype.
    token_term_counts = replace_sparse_data(token_term_counts, token_term_counts.data.astype(np.int32))
    terms_per_token = np.diff(token_term_counts.indptr)
    max_nonzero_count = sum(int(terms_per_token[batch.indices].sum()) for batch in batches)

    def count_batch(batch: Matrix) -> Matrix:
        batch.resize(batch.shape[0], token_count)
        counts = _downcast_counts(batch @ token_term_counts)
        return counts.tocsc().tocsr()  # sorts the indices, twice as fast as `sort_indices`

    def iter_batch_counts() -> Iterator[Matrix]:
        while batches:
            progress.report_stage("counting stems")
            parallel_batches = batches[: progress.jobs]
            del batches[: progress.jobs]
            yield from progress.map_parallel(count_batch, parallel_batches)

    return vstack_batches(iter_batch_counts(), max_nonzero_count, term_count, np.uint8)


def _split_on_whitespace(documents: pl.Series, progress: Progress) -> tuple[pl.Series, list[Matrix]]:
    """Return the distinct whitespace tokens of `documents`, and batches of documents as sequences of their codes."""
    token_categories = pl.Categories.random()
    empty_series = pl.Series(dtype=pl.Categorical(token_categories))  # polars frees categories that no series uses
    cumulative_bytes = np.cumsum(documents.str.len_bytes().to_numpy(), dtype=np.int64)
    total_bytes = int(cumulative_bytes.max(initial=0)) + 1
    batch_count = 1
    if total_bytes > _MIN_PARALLEL_BYTES:
        batch_count = progress.jobs * math.ceil(total_bytes / _BATCH_BYTES / progress.jobs)
    batch_starts = np.unique(cumulative_bytes * batch_count // total_bytes, return_index=True)[1]
    boundaries = np.append(batch_starts, len(documents))

    def split_batch(batch_index: int) -> Matrix:
        progress.report_stage("splitting words", batch_index / len(boundaries))
        start = int(boundaries[batch_index])
        batch = documents.slice(start, int(boundaries[batch_index + 1]) - start)
        token_lists = batch.str.replace_all("\n", " ", literal=True).str.split(" ")
        codes = token_lists.explode().cast(empty_series.dtype).to_physical().to_numpy()
        return build_sequence_matrix(codes, token_lists.list.len().to_numpy(), int(codes.max()) + 1)

    batches = progress.map_parallel(split_batch, range(len(boundaries) - 1))
    return token_categories.to_series(), batches


def _stem_whitespace_tokens(
    whitespace_tokens: pl.Series, is_stemmed: bool, tokenizer: Tokenizer, progress: Progress
) -> tuple[pl.Series, Matrix]:
    """Return the distinct stems, and each of `whitespace_tokens` as a sequence of their codes."""
    words = pl.DataFrame({"word": whitespace_tokens}).with_row_index("token_index")
    if is_stemmed:
        stems = words.filter(pl.col("word") != "").rename({"word": "stem"})
    else:
        words = words.with_columns(tokenize_documents(pl.col("word"), tokenizer)).explode("word").drop_nulls()
        stem_table = _build_stem_table(words["word"].unique(), tokenizer, progress)
        stems = words.join(stem_table, on="word", maintain_order="left")
    stems = stems.drop_nulls()
    stems_per_token = np.bincount(stems["token_index"].to_numpy(), minlength=len(whitespace_tokens))
    return _encode_sequences(stems["stem"], stems_per_token)


def _count_char_ngrams(words: pl.Series, ngram_sizes: tuple[int, ...], progress: Progress) -> tuple[pl.Series, Matrix]:
    """Return the character n-grams of `words`, and their counts with shape (n_words, n_ngrams).

    Each word is padded with a space at both ends. The n-grams are bracketed, to distinguish them from words.
    """
    character_lists = (" " + words + " ").str.split("")
    lengths = character_lists.list.len().to_numpy()
    characters, sequences = _encode_sequences(character_lists.explode().drop_nulls(), lengths)
    ngrams, batches = count_ngrams(characters, list(iter_row_batches(sequences)), ngram_sizes, "", progress)
    return "[" + ngrams + "]", scipy.sparse.vstack(batches, format="csr")


def _encode_sequences(tokens: pl.Series, lengths: Array) -> tuple[pl.Series, Matrix]:
    """Return the sorted distinct `tokens`, and their codes split into sequences of `lengths`."""
    vocabulary = tokens.unique().sort()
    codes = tokens.cast(pl.Enum(vocabulary)).to_physical().to_numpy()
    return vocabulary, build_sequence_matrix(codes, lengths, len(vocabulary))


def _expand_to_stems(token_sequences: Matrix, token_stems: Matrix) -> Matrix:
    """Return `token_sequences` with each whitespace token replaced by its sequence in `token_stems`."""
    stems = token_stems[token_sequences.indices]
    lengths = np.diff(stems.indptr[token_sequences.indptr])
    return build_sequence_matrix(stems.indices, lengths, stems.shape[1])


def _downcast_counts(counts: Matrix) -> Matrix:
    """Return `counts` in the smallest integer dtype that holds them."""
    return replace_sparse_data(counts, counts.data.astype(np.min_scalar_type(counts.data.max(initial=0))))


def _build_stem_table(words: pl.Series, tokenizer: Tokenizer, progress: Progress) -> pl.DataFrame:
    """Return a frame of `words` and their stems, which are null for stop words."""
    stems: list[str | None] = []
    for start in range(0, len(words), _STEMMING_BATCH_SIZE):
        progress.report_stage("stemming", start / len(words))
        stems += stem_words(words.slice(start, _STEMMING_BATCH_SIZE).to_list(), tokenizer)
    return pl.DataFrame({"word": words, "stem": pl.Series(stems, dtype=pl.String)})
