"""A cache of sentence embeddings, in memory and on disk, so that each document is embedded once."""

import os
import threading
from contextlib import suppress
from importlib.metadata import version
from itertools import batched

import numpy as np

from workbench.core.arrays import Array, compute_digest
from workbench.core.columns import TextColumn
from workbench.core.progress import Progress
from workbench.core.system.disk_cache import save_cache_entry
from workbench.core.system.lru_cache import acquire_cancellable
from workbench.core.system.paths import get_home_path
from workbench.core.system.threads import get_default_job_count
from workbench.core.system.versions import get_versions
from workbench.preprocessing.text.count_cache import is_disk_cache_enabled
from workbench.preprocessing.text.sentence_encoder import INFERENCE_LIBRARIES, SentenceModel

_embedding_lock = threading.Lock()
_BATCH_SIZE = 200  # documents per progress report


def compute_cache_key(model: SentenceModel) -> str:
    """Return a digest of `model` and of the library versions that its embeddings depend on."""
    return compute_digest(get_versions(), model.fingerprint, [version(name) for name in INFERENCE_LIBRARIES])


def get_embeddings(column: TextColumn, model: SentenceModel, progress: Progress | None = None) -> Array:
    """Return the embeddings of `column`, with shape (n_samples, model.dimension).

    If `progress` is passed and `column` is a subset of rows, its source column is embedded once for all subsets.
    Embedding is stateless, so this leaks nothing between them.
    """
    source_column, row_indices = column.origin or (column, slice(None))
    if progress and model not in source_column.embedding_cache:
        with acquire_cancellable(_embedding_lock, progress):
            if model not in source_column.embedding_cache:
                source_column.embedding_cache[model] = _embed_column(source_column, model, progress)
    if model in source_column.embedding_cache:
        return source_column.embedding_cache[model][row_indices]
    return _embed_column(column, model, Progress(get_default_job_count()))


def _embed_column(column: TextColumn, model: SentenceModel, progress: Progress) -> Array:
    """Return the embeddings of `column`, computing and saving those that the disk cache lacks."""
    runtime = model.load_runtime(progress)
    documents = column.documents.fill_null("").to_list()
    digests = np.array([compute_digest(document.encode()) for document in documents], "S32")
    keys, first_row_indices, key_indices = np.unique(digests, return_index=True, return_inverse=True)
    embeddings = np.full((len(keys), model.dimension), np.nan, np.float32)
    if is_disk_cache_enabled(column):
        _load_cached_embeddings(keys, model, embeddings)
    missing_indices = np.flatnonzero(np.isnan(embeddings[:, 0]))
    completed_count = 0
    try:
        for batch in batched(missing_indices, _BATCH_SIZE, strict=False):
            progress.report_stage(f"embedding {column.name}", completed_count / len(missing_indices))
            batch_documents = (documents[first_row_indices[index]] for index in batch)
            embeddings[list(batch)] = progress.map_parallel(runtime.embed_text, batch_documents)
            completed_count += len(batch)
    finally:  # also after cancellation, so that the next run resumes here
        new_indices = missing_indices[:completed_count]
        if len(new_indices) and is_disk_cache_enabled(column):
            new_keys = keys[new_indices]
            file_name = f"{column.fingerprint}-{compute_cache_key(model)}-{compute_digest(new_keys)}.npz"
            save_cache_entry(get_home_path("cache") / file_name, keys=new_keys, vectors=embeddings[new_indices])
    return np.asarray(embeddings[key_indices])


def _load_cached_embeddings(keys: Array, model: SentenceModel, embeddings: Array) -> None:
    """Fill in the rows of `embeddings` whose `keys` are in any cache file of `model`."""
    for path in get_home_path("cache").glob(f"*-{compute_cache_key(model)}-*.npz"):
        with suppress(Exception), path.open("rb") as file:  # a deleted or corrupt entry is skipped
            archive = np.load(file)
            _, key_indices, archive_indices = np.intersect1d(
                keys, archive["keys"], assume_unique=True, return_indices=True
            )
            if len(key_indices):
                embeddings[key_indices] = archive["vectors"][archive_indices]
                os.utime(path)
