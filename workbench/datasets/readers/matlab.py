"""The reader for MATLAB files."""

import io
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
import polars as pl
import scipy

from workbench.core.arrays import Matrix, is_sparse, to_csr, to_dense
from workbench.core.columns import NumericBlock
from workbench.core.dataset import Dataset, build_row_number_ids
from workbench.core.errors import InputError, format_truncated_list
from workbench.core.options import option
from workbench.core.progress import Progress
from workbench.core.system.lazy_import import import_library
from workbench.core.system.limits import FEATURE_LIMIT, check_dense_size
from workbench.datasets.base import Reader
from workbench.datasets.files import get_format_suffix, read_bytes, translate_read_errors
from workbench.datasets.schema.label_parsing import read_classes

type Variables = Mapping[str, Any]

_FEATURE_NAMES = ("x", "data", "features", "fea")
_LABEL_NAMES = ("y", "labels", "label", "gnd")
_TRAIN_TEST_NAMES = (("xtrain", "ytrain"), ("xtest", "ytest"))
_H5PY_REQUIRED_MESSAGE = (
    "is a MATLAB 7.3 file, which needs h5py. On Python 3.15, pip install h5py once it has a build for that version; "
    "until then use Python 3.14, or save the file with -v7"
)


@dataclass(frozen=True, kw_only=True)
class MatlabReader(Reader):
    """A MATLAB file of any version, with X and Y, or xtrain, ytrain, xtest and ytest, or one matrix of both."""

    name: ClassVar[str] = "matlab"
    label: str | None = option(None, "The variable that holds the labels, or the number of the matrix's label column.")
    matrix: str | None = option(None, "The variable that holds the features.", advanced=True)

    @classmethod
    def can_read(cls, path: Path) -> bool:
        return get_format_suffix(path) == ".mat"

    def has_test_set(self) -> bool:
        variables = _load_variables(self.path, Progress())
        return not self._find_combined_matrix(variables) and len(self._find_variable_pairs(variables)) == 2

    def read(self, progress: Progress) -> Dataset:
        variables = _load_variables(self.path, progress)
        combined_name = self._find_combined_matrix(variables)
        if combined_name:
            variables, label_name = self._extract_label_column(variables, combined_name)
            name_pairs = [(combined_name, label_name)]
        else:
            name_pairs = self._find_variable_pairs(variables)
        matrix_names, label_names = zip(*name_pairs, strict=True)

        label_blocks = [_convert_to_strings(variables[name]) for name in label_names]
        blocks = [
            _convert_feature_matrix(name, variables[name], len(label_block))
            for name, label_block in zip(matrix_names, label_blocks, strict=True)
        ]
        if len({block.shape[1] for block in blocks}) > 1:
            raise InputError(f"{' and '.join(matrix_names)} differ in their number of columns", "data.source")
        X = to_csr(scipy.sparse.vstack(list(map(to_csr, blocks)))) if any(map(is_sparse, blocks)) else np.vstack(blocks)
        n_samples, n_features = X.shape
        feature_names = _convert_to_strings(variables["vocab"]).to_list() if "vocab" in variables else []
        if len(set(feature_names)) != n_features:
            feature_names = [f"x{index + 1}" for index in range(n_features)]
        labels, row_indices, notes = read_classes(pl.concat(label_blocks).alias(label_names[0]))

        used_names = [name for pair in name_pairs for name in pair]
        metadata = {"variables": ", ".join(used_names)}
        unused_names = [name for name in variables if name not in (*used_names, "vocab")]
        if unused_names:
            metadata["unused variables"] = format_truncated_list(unused_names, 12)
        return Dataset(
            columns=(NumericBlock(tuple(feature_names), X[row_indices]),),
            labels=labels,
            ids=build_row_number_ids(n_samples).gather(row_indices),
            is_test=row_indices >= len(label_blocks[0]) if len(name_pairs) == 2 else None,
            metadata=metadata,
            notes=notes,
        )

    def read_feature_matrix(self, n_features: int, progress: Progress) -> Matrix:
        """Return unlabeled rows for prediction: the variable `matrix`, or the only one with `n_features` columns."""
        variables = _load_variables(self.path, progress)
        candidates = [
            name for name, value in variables.items() if _is_numeric_matrix(value) and value.shape[1] == n_features
        ]
        selected_names = [name for name in candidates if name == self.matrix] if self.matrix else candidates
        if len(selected_names) != 1:
            problem = f"name a matrix of {n_features:,} columns in {self.path.name}"
            raise InputError(f"{problem}; it has {format_truncated_list(candidates) or 'none'}", "data.matrix")
        (name,) = selected_names
        return _convert_feature_matrix(name, variables[name], variables[name].shape[0])

    def _find_combined_matrix(self, variables: Variables) -> str | None:
        """Return the name of the matrix that holds both features and labels, or None.

        There is one if `label` is a column number, or if no other of `variables` could hold the labels.
        """
        matrix_names = [name for name, value in variables.items() if _is_numeric_matrix(value) and min(value.shape) > 1]
        selected_names = [name for name in matrix_names if self.matrix in (None, name)]
        if (self.label or "").isdecimal():
            if len(selected_names) != 1:
                choices = format_truncated_list(matrix_names) or "none"
                raise InputError(f"name one of the matrices in {self.path.name}: {choices}", "data.matrix")
            return selected_names[0]
        if self.label or len(selected_names) != 1:
            return None
        (matrix_name,) = selected_names
        for name, value in variables.items():
            has_matching_length = max(value.shape, default=0) in variables[matrix_name].shape
            if name not in (matrix_name, "vocab") and (name.lower() in _LABEL_NAMES or has_matching_length):
                return None
        return matrix_name

    def _extract_label_column(self, variables: Variables, matrix_name: str) -> tuple[dict[str, Any], str]:
        """Return `variables` with the label column of `matrix_name` moved to a new variable, and that one's name."""
        matrix = variables[matrix_name]
        if is_sparse(matrix):
            matrix = to_csr(matrix)
        column_count = matrix.shape[1]
        column_number = int(self.label or column_count)
        if not 1 <= column_number <= column_count:
            raise InputError(f"{matrix_name} has columns 1 to {column_count:,}", "data.label")
        label_name = f"column{column_number}"
        feature_indices = np.delete(np.arange(column_count), column_number - 1)
        new_variables = {matrix_name: matrix[:, feature_indices], label_name: matrix[:, [column_number - 1]]}
        return {**variables, **new_variables}, label_name

    def _find_variable_pairs(self, variables: Variables) -> list[tuple[str, str]]:
        """Return the names of the feature and label `variables`: one pair, or two for a training and a test set."""
        name_by_key = {name.lower().replace("_", ""): name for name in variables}
        has_train_test_names = all(key in name_by_key for pair in _TRAIN_TEST_NAMES for key in pair)
        if has_train_test_names and not (self.matrix or self.label):
            return [(name_by_key[matrix_key], name_by_key[label_key]) for matrix_key, label_key in _TRAIN_TEST_NAMES]
        matrix_name = self.matrix or next((name_by_key[key] for key in _FEATURE_NAMES if key in name_by_key), "")
        label_name = self.label or next((name_by_key[key] for key in _LABEL_NAMES if key in name_by_key), "")
        for option_key, name in (("data.matrix", matrix_name), ("data.label", label_name)):
            if name not in variables:
                choices = format_truncated_list(variables, 12)
                raise InputError(f"name one of the variables in {self.path.name}: {choices}", option_key)
        return [(matrix_name, label_name)]


def _load_variables(path: Path, progress: Progress) -> dict[str, Any]:
    """Return the variables in the MATLAB file at `path`, by name."""
    content = read_bytes(path, progress)
    with translate_read_errors("MATLAB", path):
        if b"\x89HDF" in (content[:4], content[512:516]):
            try:
                import h5py
            except ImportError:
                raise InputError(f"{path.name} {_H5PY_REQUIRED_MESSAGE}", "data.source") from None
            with h5py.File(io.BytesIO(content)) as file:
                return {name: _read_hdf5_node(file, node) for name, node in file.items() if not name.startswith("#")}
        variables = import_library("scipy.io").loadmat(io.BytesIO(content), spmatrix=False)
        return {name: value for name, value in variables.items() if not name.startswith("__")}


def _read_hdf5_node(file: Any, node: Any) -> Any:
    """Return the MATLAB 7.3 variable at `node` of `file` as an array, which is empty for an unsupported type.

    The format stores arrays transposed, sparse matrices as groups, and cell arrays as references.
    """
    if "MATLAB_sparse" in node.attrs and "data" in node:
        shape = (int(node.attrs["MATLAB_sparse"]), len(node["jc"]) - 1)
        return scipy.sparse.csc_array((node["data"][()], node["ir"][()], node["jc"][()]), shape)
    if not hasattr(node, "shape"):
        return np.empty(0)  # a struct
    check_dense_size(node.size, 1, node.name, "data.source")
    values = node[()].T
    if node.attrs.get("MATLAB_class") == b"char":
        if values.ndim != 2:  # an empty string stores only its size
            return np.array([""])
        return np.array(["".join(map(chr, row)) for row in values])
    if node.dtype != object:
        return values
    elements = [_read_hdf5_node(file, file[reference]) for reference in values.ravel()]
    if all(element.shape in ((1,), (1, 1)) for element in elements):
        return np.array([element.item() for element in elements])
    return np.empty(0)


def _convert_to_strings(value: Any) -> pl.Series:
    """Return `value`, a numeric vector, a cell array of strings or a one-hot matrix, as one string per row."""
    array = to_dense(value)
    if array.ndim == 2 and min(array.shape) > 1:
        if not (np.isin(array, (0, 1)).all() and (array.sum(axis=1) == 1).all()):
            raise InputError("the labels must be a vector, or a one-hot matrix with a column per class", "data.label")
        array = array.argmax(axis=1) + 1
    return pl.Series(["".join(map(str, np.ravel(element))) for element in array.ravel()], dtype=pl.String)


def _is_numeric_matrix(value: Any) -> bool:
    return value.ndim == 2 and value.dtype.kind in "biuf"


def _convert_feature_matrix(name: str, value: Any, n_samples: int) -> Matrix:
    """Return the variable `name`, whose content is `value`, as floats with `n_samples` rows, transposed if needed."""
    if not _is_numeric_matrix(value) or n_samples not in value.shape:
        message = f"{name} is not a numeric matrix with a row for each of the {n_samples:,} labels"
        raise InputError(message, "data.matrix")
    X = (value if value.shape[0] == n_samples else value.T).astype(float)
    FEATURE_LIMIT.enforce(X.shape[1], f"{name} has", "data.source")
    # NaN is a missing value in a dense matrix, but a sparse matrix cannot have missing values.
    has_invalid_values = np.isinf(X).any() if isinstance(X, np.ndarray) else not np.isfinite(X.data).all()
    if has_invalid_values:
        raise InputError(f"{name} holds values that are not finite", "data.matrix")
    return X
