"""Digests that identify a row by its feature values, wherever the row is in the source.

Columns are assigned to buckets by name. A digest has one `key + hash` token per bucket: the key identifies the
bucket's columns, and the hash their values. Only tokens with equal keys are compared, so a digest stays usable when
some columns are added, dropped or read as another type. Corrections files store digests: the encoding must not change.
"""

import base64
import hashlib
import re
import zlib
from collections import defaultdict
from collections.abc import Callable, Mapping
from functools import partial

import numpy as np

from workbench.core.arrays import Array, group_by, is_sparse, to_csr
from workbench.core.columns import CategoricalColumn, Column, DatetimeColumn, NumericBlock, TextColumn
from workbench.core.dataset import Dataset
from workbench.core.errors import InputError

type ValueGetter = Callable[[Array], list[object]]  # from row indices to one column's values

_BUCKET_NAMES = "abcdefgh"
_KEY_LENGTH = 4
_HASH_LENGTH = 7
_TOKEN = re.compile(rf"[a-z2-7]{{{_KEY_LENGTH + _HASH_LENGTH}}}")


class RowDigests:
    """The digests of the rows of `dataset`, with an index for finding rows by digest."""

    def __init__(self, dataset: Dataset) -> None:
        self._row_count = len(dataset)
        self._rows_by_token: dict[str, Mapping[str, list[int]]] = {}
        buckets: dict[str, dict[str, ValueGetter]] = defaultdict(dict)
        for column in dataset.columns:
            for name, get_values in _list_value_getters(column).items():
                bucket_name = _BUCKET_NAMES[zlib.crc32(name.encode()) % len(_BUCKET_NAMES)]
                buckets[bucket_name][name] = get_values
        self._getters_by_key: dict[str, list[ValueGetter]] = {}
        for bucket_name, getters in sorted(buckets.items()):
            names = sorted(getters)
            key = bucket_name + _hash_value(names, _KEY_LENGTH - 1)
            self._getters_by_key[key] = [getters[name] for name in names]

    def compute_digests(self, row_indices: list[int]) -> list[str]:
        """Return the digest of each row in `row_indices`."""
        tokens = [self._compute_tokens(key, np.array(row_indices, int)) for key in self._getters_by_key]
        return ["-".join(bucket[index] for bucket in tokens) for index in range(len(row_indices))]

    def get_comparable_tokens(self, digest: str) -> set[str]:
        """Return the tokens of `digest` whose columns this dataset has. Raise InputError if it is malformed."""
        tokens = digest.split("-")
        if not all(_TOKEN.fullmatch(token) for token in tokens):
            raise InputError(f"'{digest}' is not a row_digest; restore it or empty it")
        return {token for token in tokens if token[:_KEY_LENGTH] in self._getters_by_key}

    def find_rows(self, tokens: set[str]) -> list[int]:
        """Return the indices of the rows that have all of `tokens`, which must be comparable and not empty."""
        row_indices = min((self._get_token_index(token[:_KEY_LENGTH]).get(token, []) for token in tokens), key=len)
        digests = self.compute_digests(row_indices)
        return [index for index, digest in zip(row_indices, digests, strict=True) if tokens <= set(digest.split("-"))]

    def _get_token_index(self, key: str) -> Mapping[str, list[int]]:
        if key not in self._rows_by_token:
            tokens = self._compute_tokens(key, np.arange(self._row_count))
            self._rows_by_token[key] = group_by(range(self._row_count), tokens.__getitem__)
        return self._rows_by_token[key]

    def _compute_tokens(self, key: str, row_indices: Array) -> list[str]:
        columns = [get_values(row_indices) for get_values in self._getters_by_key[key]]
        return [key + _hash_value(values, _HASH_LENGTH) for values in zip(*columns, strict=True)]


def _list_value_getters(column: Column) -> dict[str, ValueGetter]:
    """Return a getter for each feature in `column`, keyed by the feature's type and name."""
    match column:
        case TextColumn():
            return {f"text:{column.name}": lambda indices: column.documents.gather(indices).to_list()}
        case CategoricalColumn():
            return {f"category:{column.name}": lambda indices: column.take(indices).to_series().to_list()}
        case DatetimeColumn():
            return {f"date:{column.name}": partial(_get_numbers, column.seconds)}
        case NumericBlock() if is_sparse(column.values):
            return {"sparse": partial(_get_sparse_rows, column)}
        case NumericBlock():
            names = enumerate(column.names)
            return {f"number:{name}": partial(_get_numbers, column.values[:, index]) for index, name in names}


def _get_numbers(values: Array, row_indices: Array) -> list[object]:
    return list((values[row_indices].astype(float) + 0.0).tolist())  # the sum turns -0.0 into 0.0


def _get_sparse_rows(column: NumericBlock, row_indices: Array) -> list[object]:
    """Return each row's non-zero `(name, value)` pairs, which do not depend on the width of the matrix."""
    matrix = to_csr(column.values[row_indices])
    rows: list[object] = []
    for start, end in zip(matrix.indptr[:-1], matrix.indptr[1:], strict=True):
        entries = zip(matrix.indices[start:end].tolist(), matrix.data[start:end].tolist(), strict=True)
        rows.append(sorted((column.names[index], float(value)) for index, value in entries if value))
    return rows


def _hash_value(value: object, length: int) -> str:
    sha256 = hashlib.sha256(ascii(value).encode()).digest()
    return base64.b32encode(sha256[:5]).decode().lower()[:length]
