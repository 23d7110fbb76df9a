"""Counting of word and character n-grams. They are built from integer codes, and each string is joined only once.

A sequence is stored as a row of a CSR matrix whose indices are token codes in order, unsorted and with duplicates.
"""

import re

import numpy as np
import polars as pl
import scipy

from workbench.core.arrays import Array, Matrix, hstack
from workbench.core.errors import InputError
from workbench.core.progress import Progress


def parse_ngram_range(text: str) -> range:
    """Return the n-gram sizes in `text`, such as `2` or `1-3`."""
    match = re.fullmatch(r"([1-9])(?:-([1-9]))?", text)
    sizes = range(int(match[1]), int(match[2] or match[1]) + 1) if match else None
    if not sizes:
        raise InputError(f"'{text}' is not an n-gram size from 1 to 9, or a range such as 1-2")
    return sizes


def build_sequence_matrix(codes: Array, lengths: Array, vocabulary_size: int) -> Matrix:
    """Return `codes` split into sequences of `lengths`, with shape (len(lengths), vocabulary_size)."""
    indptr = np.concatenate([[0], np.cumsum(lengths)]).astype(np.int32)
    data = np.ones(len(codes), np.int8)
    return scipy.sparse.csr_array((data, codes.astype(np.int32), indptr), (len(lengths), vocabulary_size))


def count_ngrams(
    tokens: pl.Series, batches: list[Matrix], ngram_sizes: tuple[int, ...], separator: str, progress: Progress
) -> tuple[pl.Series, list[Matrix]]:
    """Return the n-grams in `batches` of sequences, joined by `separator`, and a count matrix for each batch.

    The sequences hold indices into `tokens`. The n-grams are ordered by size, and then by those indices.
    """
    ngrams = tokens
    ngram_batches = batches
    ngrams_by_size = []
    counts_by_size = []
    for size in range(1, max(ngram_sizes) + 1):
        progress.report_stage("counting n-grams", size / (max(ngram_sizes) + 1))
        if size > 1:
            pair_keys, ngram_batches = _extend_ngrams(ngram_batches, batches, size, progress)
            ngrams = ngrams.gather(pair_keys // len(tokens)) + separator + tokens.gather(pair_keys % len(tokens))
        if size in ngram_sizes:
            ngrams_by_size.append(ngrams)
            counts_by_size.append(progress.map_parallel(_count_codes, ngram_batches))
    return pl.concat(ngrams_by_size), [hstack(list(blocks)) for blocks in zip(*counts_by_size, strict=True)]


def _extend_ngrams(
    prefix_batches: list[Matrix], token_batches: list[Matrix], size: int, progress: Progress
) -> tuple[Array, list[Matrix]]:
    """Extend each (size - 1)-gram in `prefix_batches` by the token that follows it in `token_batches`.

    Return the sorted distinct keys `prefix_code * n_tokens + token_code`, and the sequences of indices into them.
    """

    def extend_batch(batch_index: int) -> tuple[Array, Array, Array]:
        prefixes = prefix_batches[batch_index]
        tokens = token_batches[batch_index]
        lengths = np.maximum(np.diff(prefixes.indptr) - 1, 0)
        positions = np.arange(lengths.sum()) - np.repeat(lengths.cumsum() - lengths, lengths)
        prefix_codes = prefixes.indices[np.repeat(prefixes.indptr[:-1], lengths) + positions].astype(np.int64)
        token_codes = tokens.indices[np.repeat(tokens.indptr[:-1], lengths) + positions + size - 1]
        batch_keys, codes = np.unique(prefix_codes * tokens.shape[1] + token_codes, return_inverse=True)
        return batch_keys, codes.astype(np.int32), lengths

    results = progress.map_parallel(extend_batch, range(len(prefix_batches)))
    key_arrays = [batch_keys for batch_keys, _, _ in results]
    pair_keys = pl.Series(np.concatenate(key_arrays)).sort().unique(maintain_order=True).to_numpy()
    ngram_batches = [
        build_sequence_matrix(np.searchsorted(pair_keys, batch_keys)[codes], lengths, len(pair_keys))
        for batch_keys, codes, lengths in results
    ]
    return pair_keys, ngram_batches


def _count_codes(sequences: Matrix) -> Matrix:
    """Return the number of times that each code occurs in each row of `sequences`."""
    csr_arrays = (sequences.data.astype(np.int32), sequences.indices.copy(), sequences.indptr.copy())
    counts = scipy.sparse.csr_array(csr_arrays, sequences.shape)
    counts.sum_duplicates()
    return counts
