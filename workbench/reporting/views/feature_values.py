"""The source values from which a row's features were computed."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from workbench.core.arrays import Array, Matrix, is_sparse, to_dense
from workbench.core.columns import Column, NumericBlock, TextColumn
from workbench.core.estimator import FeatureKind, FeatureList
from workbench.models.trees.tree import FittedTree
from workbench.preprocessing.base import BlockTransformer, ColumnEncoder
from workbench.preprocessing.column_transformer import ColumnTransformer
from workbench.preprocessing.missing_indicator import MissingIndicator
from workbench.preprocessing.polynomial import PolynomialFeatures
from workbench.preprocessing.scaling import BlockScaler
from workbench.preprocessing.target_encoder import TargetEncoder
from workbench.preprocessing.tfidf import TfidfEncoder
from workbench.reporting.views.number_format import MISSING, format_number

# A feature's name, and whether it is a text term, since a term and a column can have the same name.
type _FeatureKey = tuple[str, bool]


@dataclass(frozen=True)
class FeatureValue:
    """The source of one feature: `text` to display, and `number` unless it is a category code or is missing."""

    text: str = ""
    number: float | None = None


def get_feature_values(
    encoder: ColumnTransformer, columns: Sequence[Column], indices: Sequence[int]
) -> list[FeatureValue]:
    """Return the source value in the one-row `columns` for each of `encoder.features` at `indices`."""
    blocks = _get_untransformed_blocks(encoder)
    values: dict[_FeatureKey, FeatureValue] = {}
    for column_encoder, column_index, block in zip(encoder.encoders, encoder.column_indices, blocks, strict=True):
        block_values = _get_block_values(column_encoder, columns[column_index])
        values.update(zip(_get_keys(block), block_values, strict=True))
    for transformer in encoder.transformers:
        transformed_blocks = transformer.get_features_out(blocks)
        derived_values = list(_derive_values(transformer, blocks, values))
        if derived_values:
            values.update(zip(_get_keys(transformed_blocks[-1]), derived_values, strict=True))
        blocks = transformed_blocks
    keys = _get_keys(encoder.features)
    return [values.get(keys[index], FeatureValue()) for index in indices]


def unscale_tree(
    model: FittedTree, encoder: ColumnTransformer, row: Matrix, columns: Sequence[Column]
) -> tuple[FittedTree, Array]:
    """Return `model` and the encoded `row` with thresholds and values in the units of the one-row `columns`."""
    scaling = _get_scaling(encoder, columns)
    offsets, scales = np.array([scaling.get(key, (0.0, 1.0)) for key in _get_keys(encoder.features)]).T
    split_features = model.tree.split_features
    thresholds = model.tree.thresholds * scales[split_features] + offsets[split_features]
    return replace(model, tree=replace(model.tree, thresholds=thresholds)), to_dense(row) * scales + offsets


def _get_scaling(encoder: ColumnTransformer, columns: Sequence[Column]) -> dict[_FeatureKey, tuple[float, float]]:
    """Return the offset and the scale of each feature that `encoder` standardizes."""
    blocks = _get_untransformed_blocks(encoder)
    matrices = [
        column_encoder.transform(columns[column_index])
        for column_encoder, column_index in zip(encoder.encoders, encoder.column_indices, strict=True)
    ]
    scaling: dict[_FeatureKey, tuple[float, float]] = {}
    for transformer in encoder.transformers:
        if isinstance(transformer, BlockScaler):
            for block, matrix, scaler in zip(blocks, matrices, transformer.scalers, strict=True):
                if scaler:
                    offsets = np.zeros(len(block)) if is_sparse(matrix) else scaler.means  # sparse is not centered
                    scaling.update(zip(_get_keys(block), zip(offsets, scaler.scales, strict=True), strict=True))
        blocks = transformer.get_features_out(blocks)
        matrices = transformer.transform(matrices)
    return scaling


def _get_untransformed_blocks(encoder: ColumnTransformer) -> list[FeatureList]:
    return replace(encoder, transformers=()).feature_blocks


def _get_keys(features: FeatureList) -> list[_FeatureKey]:
    is_term = (features.kinds == FeatureKind.TERM).tolist()
    return list(zip(features.names, is_term, strict=True))


def _get_block_values(encoder: ColumnEncoder, column: Column) -> list[FeatureValue]:
    """Return one value for each feature that `encoder` makes from the one-row `column`."""
    features = encoder.features
    if isinstance(column, TextColumn):
        if not isinstance(encoder, TfidfEncoder):
            return [FeatureValue()] * len(features)
        counts = Counter(term for _, _, term in encoder.locate_terms(column.documents[0] or ""))
        return [FeatureValue(f"{counts[term]}×", counts[term]) for term in features.names]
    encoded = to_dense(encoder.transform(column))[0].tolist()
    if isinstance(column, NumericBlock):
        values = _describe_numbers(column)
        if isinstance(encoder, MissingIndicator):
            return [
                FeatureValue(values[index].text, flag)
                for index, flag in zip(encoder.column_indices, encoded, strict=True)
            ]
        return values
    raw_value = column.to_series()[0]
    if raw_value is None:
        return [FeatureValue(MISSING)] * len(features)
    return [
        FeatureValue(raw_value, None if kind == FeatureKind.ORDINAL else number)
        for kind, number in zip(features.kinds, encoded, strict=True)
    ]


def _describe_numbers(column: NumericBlock) -> list[FeatureValue]:
    """Return the value of each column in the one-row block `column`."""
    numbers = to_dense(column.values)[0]
    values = [FeatureValue("0", 0.0)] * len(numbers)
    indices = np.flatnonzero(numbers).tolist() if is_sparse(column.values) else range(len(numbers))
    for index in indices:
        number = float(numbers[index])
        values[index] = FeatureValue(format_number(column, index, number), None if np.isnan(number) else number)
    return values


def _derive_values(
    transformer: BlockTransformer, blocks: list[FeatureList], values: dict[_FeatureKey, FeatureValue]
) -> Iterator[FeatureValue]:
    """Yield a value for each feature that `transformer` appends to `blocks`."""
    if isinstance(transformer, PolynomialFeatures):
        factors = [values.get(key, FeatureValue()) for key in _get_keys(FeatureList.concatenate(blocks))]
        for left_index, right_index in zip(transformer.left_indices, transformer.right_indices, strict=True):
            left = factors[left_index]
            right = factors[right_index]
            product = None if left.number is None or right.number is None else left.number * right.number
            yield FeatureValue(f"{left.text} × {right.text}", product)
    if isinstance(transformer, TargetEncoder):
        for table in transformer.tables:
            sources = [values[column.name, False] for column in table.columns]
            value = FeatureValue(" & ".join(source.text for source in sources))
            yield from [value] * (1 + len(transformer.classes))
