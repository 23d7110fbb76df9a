"""Detection of near-duplicates: rows that are much closer to each other than to their other neighbors.

Rows are reduced by random projection. Candidate neighbors come from sorting by SimHash (Charikar 2002).
"""

from functools import lru_cache

import numpy as np
import polars as pl
import scipy

from workbench.core.arrays import Array, is_sparse, normalize_rows
from workbench.core.columns import CategoricalColumn, Column, DatetimeColumn, TextColumn
from workbench.core.dataset import Dataset
from workbench.core.system.lazy_import import import_library

_PROJECTION_DIMENSION = 96
_HASH_COUNT = 24
_TERM_BUCKET_COUNT = 2**15
_SPARSE_COLUMN_WEIGHT = 4
# Near-duplicates are closer than `_MAX_DISTANCE_RATIO` times the distance to the neighbor of `_REFERENCE_RANK`.
_MAX_DISTANCE_RATIO = 0.5
_REFERENCE_RANK = 10
_TOKEN_PATTERN = r"[\p{Han}\p{Hiragana}\p{Thai}]|[\w--\p{Han}]+"  # in scripts without spaces, each character


@lru_cache(maxsize=2)
def find_near_duplicates(dataset: Dataset) -> Array:
    """Return a cluster id for each row of `dataset`, which its duplicates and near-duplicates share."""
    rng = np.random.default_rng(0)
    unique_indices, inverse_indices = np.unique(dataset.first_duplicate_indices, return_inverse=True)
    unique_count = len(unique_indices)
    if unique_count <= _REFERENCE_RANK:
        return inverse_indices
    points = sum(_project_column(column, rng) for column in dataset.take_columns(unique_indices))
    neighbor_indices, distances = _find_candidate_neighbors(np.asarray(points, np.float32), rng)
    reference_distances = np.nan_to_num(np.sort(distances, axis=1)[:, _REFERENCE_RANK - 1], posinf=0)
    radii = _MAX_DISTANCE_RATIO * reference_distances
    row_indices, positions = np.nonzero(distances < np.minimum(radii[:, None], radii[neighbor_indices]))
    component_ids = find_connected_components(row_indices, neighbor_indices[row_indices, positions], unique_count)
    return np.asarray(component_ids[inverse_indices])


def find_connected_components(source_nodes: Array, target_nodes: Array, node_count: int) -> Array:
    """Return each node's component id in the undirected graph with edges from `source_nodes` to `target_nodes`."""
    edge_weights = np.ones(len(source_nodes))
    adjacency = scipy.sparse.coo_array((edge_weights, (source_nodes, target_nodes)), (node_count, node_count))
    _, component_ids = import_library("scipy.sparse.csgraph").connected_components(adjacency, directed=False)
    return np.asarray(component_ids)


def _find_candidate_neighbors(points: Array, rng: np.random.Generator) -> tuple[Array, Array]:
    """Return the indices and distances of approximate nearest neighbors, each of shape (n_points, n_candidates).

    A repeated candidate has infinite distance.
    """
    centered_points = points - points.mean(axis=0)
    candidates = []
    for _ in range(_HASH_COUNT):
        hyperplanes = rng.normal(size=(_PROJECTION_DIMENSION, 32)).astype(np.float32)
        hashes = np.packbits(centered_points @ hyperplanes > 0, axis=1).view(">u4")[:, 0]
        order = np.argsort(hashes, kind="stable").astype(np.int32)
        ranks = np.argsort(order)
        candidates += [np.roll(order, shift)[ranks] for shift in (1, -1)]
    neighbor_indices = np.sort(np.column_stack(candidates), axis=1)
    distances = np.column_stack([np.linalg.norm(points - points[indices], axis=1) for indices in neighbor_indices.T])
    distances[:, 1:][neighbor_indices[:, 1:] == neighbor_indices[:, :-1]] = np.inf
    return neighbor_indices, distances


def _project_column(column: Column, rng: np.random.Generator) -> Array:
    """Return a random projection of `column`, of shape (n_samples, `_PROJECTION_DIMENSION`).

    A numeric or categorical column has a weight of about 1. Text and sparse blocks have `_SPARSE_COLUMN_WEIGHT`.
    """

    def draw_projection_matrix(n_features: int) -> Array:
        return rng.standard_normal((n_features, _PROJECTION_DIMENSION), np.float32)

    if isinstance(column, CategoricalColumn):
        return np.asarray(draw_projection_matrix(len(column.categories) + 1)[column.codes])
    if isinstance(column, TextColumn):
        values = _compute_idf_matrix(column.documents)
    elif isinstance(column, DatetimeColumn):
        values = column.seconds[:, None]
    else:
        values = column.values
    features = _SPARSE_COLUMN_WEIGHT * normalize_rows(values) if is_sparse(values) else _standardize_columns(values)
    return np.asarray(features @ draw_projection_matrix(values.shape[1]))


def _standardize_columns(values: Array) -> Array:
    """Return `values` with zero mean and unit variance in each column. Missing and infinite values become 0."""
    is_finite = np.isfinite(values)
    filled_values = np.where(is_finite, values, 0)
    means = filled_values.sum(axis=0) / np.maximum(is_finite.sum(axis=0), 1)
    centered_values = np.where(is_finite, filled_values - means, 0)
    return np.asarray(centered_values / np.maximum(centered_values.std(axis=0), 1e-300))


def _compute_idf_matrix(documents: pl.Series) -> scipy.sparse.csr_array:
    """Return the IDF of each term in each of `documents`, of shape (n_documents, `_TERM_BUCKET_COUNT`)."""
    tokens = documents.fill_null("").str.to_lowercase().str.extract_all(_TOKEN_PATTERN)
    row_terms = tokens.to_frame("term").with_row_index("row").explode("term").drop_nulls().unique()
    # Buckets come from ranks, because polars does not guarantee stable hashes across releases.
    buckets = (row_terms["term"].rank("dense") % _TERM_BUCKET_COUNT).to_numpy().astype(np.int64)
    idf = np.log((len(documents) + 1) / np.bincount(buckets)[buckets])
    return scipy.sparse.csr_array((idf, (row_terms["row"].to_numpy(), buckets)), (len(documents), _TERM_BUCKET_COUNT))
