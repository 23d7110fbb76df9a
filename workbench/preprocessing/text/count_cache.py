"""A cache of term counts, in memory and on disk, keyed by the documents and the tokenizer."""

import io
import os
import threading
from contextlib import suppress
from weakref import WeakSet

import numpy as np
import polars as pl
import scipy

from workbench.core.arrays import compute_digest
from workbench.core.columns import TermCounts, TextColumn, Tokenizer
from workbench.core.progress import Progress
from workbench.core.system.disk_cache import save_cache_entry
from workbench.core.system.lru_cache import acquire_cancellable
from workbench.core.system.paths import get_home_path
from workbench.core.system.versions import get_versions
from workbench.preprocessing.text.counting import count_terms

_counting_lock = threading.Lock()
_uncached_columns: WeakSet[TextColumn] = WeakSet()


def disable_disk_cache(column: TextColumn) -> TextColumn:
    """Exclude the term counts and embeddings of `column` from the disk cache, and return `column`."""
    _uncached_columns.add(column)
    return column


def is_disk_cache_enabled(column: TextColumn) -> bool:
    source_column = column.origin[0] if column.origin else column
    return source_column not in _uncached_columns


def get_term_counts(column: TextColumn, tokenizer: Tokenizer, progress: Progress | None = None) -> TermCounts:
    """Return the counts of the terms that `tokenizer` finds in `column`.

    If `progress` is passed and `column` is a subset of rows, its source column is counted once for all subsets.
    Counting is stateless, so this leaks nothing between them.
    """
    if tokenizer in column.count_cache:
        return column.count_cache[tokenizer]
    source_column, row_indices = column.origin or (column, None)
    if progress and tokenizer not in source_column.count_cache:
        with acquire_cancellable(_counting_lock, progress):
            if tokenizer not in source_column.count_cache:
                source_column.count_cache[tokenizer] = load_or_count_terms(source_column, tokenizer, progress)
    term_counts = source_column.count_cache.get(tokenizer)
    if not term_counts:
        return count_terms(column, tokenizer, Progress())
    if row_indices is not None:
        term_counts = TermCounts(term_counts.terms, term_counts.counts[row_indices])
    column.count_cache[tokenizer] = term_counts
    return term_counts


def load_or_count_terms(column: TextColumn, tokenizer: Tokenizer, progress: Progress) -> TermCounts:
    """Return the term counts of `column` from the disk cache, or else compute and save them."""
    if not is_disk_cache_enabled(column):
        return count_terms(column, tokenizer, progress)
    path = get_home_path("cache") / f"{column.fingerprint}-{compute_digest(get_versions(), tokenizer)}.npz"
    with suppress(Exception), path.open("rb") as file:  # a missing or corrupt entry is rebuilt
        archive = np.load(file)
        terms = pl.read_ipc(io.BytesIO(archive["terms"])).to_series()
        csr_arrays = (archive["data"], archive["indices"], archive["indptr"])
        counts = scipy.sparse.csr_array(csr_arrays, (len(column.documents), len(terms)))
        os.utime(path)
        return TermCounts(terms, counts)
    term_counts = count_terms(column, tokenizer, progress)
    counts = term_counts.counts
    serialized_terms = np.frombuffer(term_counts.terms.to_frame().write_ipc(None).getbuffer(), np.uint8)
    save_cache_entry(path, terms=serialized_terms, data=counts.data, indices=counts.indices, indptr=counts.indptr)
    return term_counts
