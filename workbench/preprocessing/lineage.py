"""The input columns from which each feature is derived."""

import numpy as np
import scipy

from workbench.core.arrays import Matrix, scale_rows, to_csr
from workbench.preprocessing.base import BlockTransformer
from workbench.preprocessing.column_transformer import ColumnTransformer
from workbench.preprocessing.imputation import NumericImputer
from workbench.preprocessing.missing_indicator import MissingIndicator
from workbench.preprocessing.polynomial import PolynomialFeatures
from workbench.preprocessing.scaling import BlockScaler
from workbench.preprocessing.selection import FeatureSelector
from workbench.preprocessing.target_encoder import TargetEncoder


def build_feature_sources(encoder: ColumnTransformer) -> Matrix | None:
    """Return a sparse matrix of shape (n_features, n_inputs) that divides each feature equally among its inputs.

    Return None if `encoder` has a transformer whose sources are unknown.
    """
    index_by_name = {name: index for index, name in enumerate(encoder.inputs)}
    identity = scipy.sparse.eye_array(len(index_by_name), format="csr")
    first_name_by_column: dict[int, str] = {}
    blocks = []
    for column_encoder, column_index in zip(encoder.encoders, encoder.column_indices, strict=True):
        if column_index not in first_name_by_column:
            first_name_by_column[column_index] = next(iter(column_encoder.inputs))
        if isinstance(column_encoder, NumericImputer | MissingIndicator):
            input_indices = np.array([index_by_name[name] for name in column_encoder.names], int)
        else:
            input_indices = np.full(len(column_encoder.features), index_by_name[first_name_by_column[column_index]])
        blocks.append(identity[input_indices])
    for transformer in encoder.transformers:
        transformed_blocks = _transform_sources(transformer, blocks)
        if transformed_blocks is None:
            return None
        blocks = transformed_blocks
    sources = _vstack(blocks)
    return scale_rows(sources, 1 / sources.sum(axis=1))


def _transform_sources(transformer: BlockTransformer, blocks: list[Matrix]) -> list[Matrix] | None:
    """Return the sources of each output block of `transformer`, given the sources of its input `blocks`."""
    match transformer:
        case BlockScaler():
            return blocks
        case FeatureSelector():
            return [block[indices] for block, indices in zip(blocks, transformer.selected_indices, strict=True)]
        case PolynomialFeatures():
            sources = _vstack(blocks)
            return [sources, sources[transformer.left_indices] + sources[transformer.right_indices]]
        case TargetEncoder():
            rows = []
            for table in transformer.tables:
                table_sources = sum(blocks[column.block_index][[column.column_index]] for column in table.columns)
                rows += [table_sources] * table.values.shape[1]
            return [*blocks, _vstack(rows)]
    return None


def _vstack(blocks: list[Matrix]) -> Matrix:
    return to_csr(scipy.sparse.vstack(blocks, format="csr"))
