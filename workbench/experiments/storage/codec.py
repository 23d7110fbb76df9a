"""Serialization of values to npz archives: a JSON tree whose leaves refer to arrays. Loading executes no code."""

import io
import json
import zipfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
import polars as pl
import scipy

from workbench.core.arrays import Array, Matrix, compute_digest, is_sparse
from workbench.core.errors import InputError, describe_error
from workbench.core.serialization import Stored, get_stored_fields
from workbench.core.system.paths import open_private_file
from workbench.experiments.storage.field_names import to_python_names, to_stored_names
from workbench.experiments.storage.migrations import FORMAT_VERSION, Record, migrate_record
from workbench.experiments.storage.validation import validate_stored
from workbench.experiments.storage.validation.arrays import check_csr

_MAX_BUFFERED_BYTES = 4_000_000
_TREE_MEMBER = "tree"


class CorruptFileError(InputError):
    """A stored file that cannot be read."""


class Codec:
    """A serializer for `Stored` objects and the plain values that they contain.

    A shared object is written once, to its own archive, and is referenced by its content hash.
    """

    def __init__(self, shared_directory: Path) -> None:
        """Use `shared_directory` for the archives of shared objects."""
        self._shared_directory = shared_directory
        self._digest_by_object: WeakKeyDictionary[Stored, str] = WeakKeyDictionary()
        self._written_digests: set[str] = set()
        self._shared_records: dict[tuple[str, bool], Record] = {}  # by digest, and by whether arrays were loaded

    def save(self, value: object, path: Path) -> None:
        """Write `value` to the archive at `path`, atomically."""
        _write_archive(self.serialize(value), path)

    def load(self, path: Path, load_arrays: bool = True) -> Any:
        """Return the value in the archive at `path`. If `load_arrays` is false, skip its arrays, which is faster."""
        with _open_archive(path) as members:
            return self.deserialize(members, load_arrays)

    def serialize(self, value: object) -> dict[str, Array]:
        """Return the archive members for `value`: the JSON tree, and each array under its index."""
        arrays: list[Array] = []
        tree = self._encode_object(value, arrays) if isinstance(value, Stored) else self._encode_value(value, arrays)
        json_bytes = json.dumps({"format": FORMAT_VERSION, "value": tree}).encode()
        members = {_TREE_MEMBER: np.frombuffer(json_bytes, np.uint8)}
        return members | {str(index): array for index, array in enumerate(arrays)}

    def deserialize(self, members: Mapping[str, Array], load_arrays: bool = True) -> Any:
        """Return the value in the archive `members`. Its arrays are validated if `load_arrays` is set."""
        return _instantiate_records(self.read_records(members, load_arrays), validate=load_arrays)

    def read_records(self, members: Mapping[str, Array], load_arrays: bool) -> Any:
        """Return the value in `members`, migrated to the current format, with a `Record` for each stored object."""
        document = json.loads(members[_TREE_MEMBER].tobytes())
        if "format" not in document:  # formats 1 and 2 stored the bare tree
            document = {"format": 2, "value": document}
        return self._decode_node(document["value"], members if load_arrays else None, document["format"])

    def _encode_object(self, stored_object: Stored, arrays: list[Array]) -> dict[str, Any]:
        """Return the JSON node with the tag and the fields of `stored_object`. Append its arrays to `arrays`."""
        fields = {name: self._encode_value(value, arrays) for name, value in get_stored_fields(stored_object).items()}
        if not stored_object.tag:
            raise TypeError(f"{type(stored_object).__name__} cannot be stored, since it declares no tag")
        return {"kind": stored_object.tag, "fields": to_stored_names(stored_object.tag, fields)}

    def _encode_value(self, value: Any, arrays: list[Array]) -> Any:
        """Return the JSON node for `value`. Append its arrays to `arrays`, and refer to them by index."""
        if value is None or isinstance(value, str | int | float):
            return value
        if isinstance(value, tuple | list) and {str}.issuperset(map(type, value)):  # fast path for a vocabulary
            return value
        if isinstance(value, tuple | list):
            return [self._encode_value(item, arrays) for item in value]
        if isinstance(value, Mapping):
            return {"mapping": {key: self._encode_value(item, arrays) for key, item in value.items()}}
        if isinstance(value, Stored) and value.is_shared:
            return {"shared": self._store_shared_object(value)}
        if isinstance(value, Stored):
            return self._encode_object(value, arrays)
        if isinstance(value, np.generic):
            return value.item()
        if isinstance(value, np.ndarray):
            arrays.append(value)
            return {"array": len(arrays) - 1}
        if isinstance(value, pl.Series):
            ipc_buffer = value.to_frame().write_ipc(None, compat_level=pl.CompatLevel.oldest())
            return {"arrow": self._encode_value(np.frombuffer(ipc_buffer.getbuffer(), np.uint8), arrays)}
        if is_sparse(value):
            matrix = value.tocsr()
            return {"csr": self._encode_value([(matrix.data, matrix.indices, matrix.indptr), matrix.shape], arrays)}
        raise TypeError(f"{type(value).__name__} cannot be stored; make it a subclass of Stored")

    def _store_shared_object(self, stored_object: Stored) -> str:
        """Write `stored_object` unless an equal one has been written, and return its content hash."""
        if stored_object not in self._digest_by_object:
            members = self.serialize(stored_object)
            digest = compute_digest(*members.values())
            if digest not in self._written_digests:
                self._write_shared_members(digest, members)
                self._written_digests.add(digest)
            self._digest_by_object[stored_object] = digest
        return self._digest_by_object[stored_object]

    def _write_shared_members(self, digest: str, members: Mapping[str, Array]) -> None:
        """Write the archive `members` of the shared object with the content hash `digest`."""
        _write_archive(members, self._shared_directory / f"{digest}.npz")

    def _read_shared_record(self, digest: str, load_arrays: bool) -> Any:
        """Read the record of the shared object with the content hash `digest`."""
        with _open_archive(self._shared_directory / f"{digest}.npz") as members:
            return self.read_records(members, load_arrays)

    def _get_shared_record(self, digest: str, load_arrays: bool) -> Record:
        """Return the record of the shared object `digest`, reading it on first use."""
        cache_key = (digest, load_arrays)
        if cache_key not in self._shared_records:
            self._shared_records[cache_key] = self._read_shared_record(digest, load_arrays)
        return self._shared_records[cache_key]

    def _decode_node(self, node: Any, members: Mapping[str, Array] | None, format_version: int) -> Any:
        """Return the value of the JSON `node`, which has `format_version`. If `members` is None, arrays are skipped."""

        def decode_child(child: Any) -> Any:
            return self._decode_node(child, members, format_version)

        match node:
            case list() if {list, dict}.isdisjoint(map(type, node)):  # fast path for a vocabulary
                return tuple(node)
            case list():
                return tuple(map(decode_child, node))
            case {"mapping": items}:
                return {key: decode_child(item) for key, item in items.items()}
            case {"kind": tag, "fields": fields}:
                return migrate_record(Record(tag, decode_child({"mapping": fields})), format_version)
            case {"csr": arrays_and_shape}:
                return _build_csr(*decode_child(arrays_and_shape)) if members else ()
            case {"shared": digest}:
                return self._get_shared_record(digest, load_arrays=bool(members))
            case dict() if not members:
                return None
            case {"array": index} if members:
                return members[str(index)]
            case {"arrow": ipc_bytes}:
                return _read_series(decode_child(ipc_bytes))
            case dict():
                raise ValueError(f"a JSON node has the unknown keys {list(node)}")
        return node


def is_valid_archive(path: Path) -> bool:
    """Return whether `path` is a zip file whose members match their checksums."""
    try:
        with zipfile.ZipFile(path) as archive:
            return archive.testzip() is None
    except Exception:  # corruption can raise an exception of any type
        return False


@contextmanager
def _open_archive(path: Path) -> Iterator[Mapping[str, Array]]:
    """Yield the arrays of the npz file at `path`, and convert any error in reading them to CorruptFileError."""
    try:
        with path.open("rb") as file:
            yield np.load(file)  # rejects pickles, and verifies each member's CRC
    except CorruptFileError, MemoryError:
        raise
    except Exception as error:  # corruption can raise an exception of any type
        raise CorruptFileError(f"{path.name} is corrupt ({describe_error(error)})") from error


def _write_archive(members: Mapping[str, Array], path: Path) -> None:
    """Write `members` to the npz file at `path`, atomically and with owner-only permissions."""
    total_bytes = sum(member.nbytes for member in members.values())
    with open_private_file(path) as file:
        if total_bytes > _MAX_BUFFERED_BYTES:
            np.savez(file, allow_pickle=False, **members)
        else:  # writing a zip file takes many seeks, and each seek flushes the file's buffer
            buffer = io.BytesIO()
            np.savez(buffer, allow_pickle=False, **members)
            file.write(buffer.getbuffer())


def _build_csr(arrays: tuple[Array, Array, Array], shape: tuple[int, int]) -> Matrix:
    """Validate `arrays`, which are `(data, indices, indptr)`, and return them as a CSR matrix of `shape`."""
    check_csr(*arrays, shape)
    return scipy.sparse.csr_array(arrays, shape)


def _read_series(ipc_bytes: Array) -> pl.Series:
    """Return the only column of the Arrow IPC file `ipc_bytes`."""
    try:
        return pl.read_ipc(io.BytesIO(ipc_bytes.tobytes())).to_series()
    except pl.exceptions.PanicException as error:  # which is not an Exception
        raise ValueError(f"invalid Arrow data: {error}") from error


def _instantiate_records(value: Any, validate: bool) -> Any:
    """Return `value` with each Record replaced by an instance of its class, which is checked if `validate` is set."""
    match value:
        case Record():
            if value.instance is None:
                fields = to_python_names(value.tag, _instantiate_records(value.fields, validate))
                instance = Stored.classes_by_tag[value.tag](**fields)
                if validate:
                    validate_stored(instance)
                value.instance = instance
            return value.instance
        case dict():
            return {key: _instantiate_records(item, validate) for key, item in value.items()}
        case tuple() if value and not isinstance(value[0], str):  # skip a vocabulary, which contains no record
            return tuple(_instantiate_records(item, validate) for item in value)
    return value
