"""Checks that encoders and transformers produce the features that they declare."""

import re
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

from workbench.core.estimator import FeatureKind
from workbench.experiments.storage.validation.arrays import check_array, check_indices, check_sorted
from workbench.preprocessing.imputation import NumericImputer
from workbench.preprocessing.missing_indicator import MissingIndicator

if TYPE_CHECKING:
    from workbench.preprocessing.column_transformer import ColumnTransformer
    from workbench.preprocessing.polynomial import PolynomialFeatures
    from workbench.preprocessing.scaling import BlockScaler
    from workbench.preprocessing.selection import FeatureSelector
    from workbench.preprocessing.target_encoder import TargetEncoder
    from workbench.preprocessing.text.sentence_encoder import SentenceModel
    from workbench.preprocessing.tfidf import TfidfEncoder


def _validate_numeric_imputer(encoder: NumericImputer) -> None:
    shape = (len(encoder.names),)
    check_indices("feature kinds", encoder.kinds, shape, len(FeatureKind))
    if not encoder.is_sparse:
        check_array("fill values", encoder.fill_values, shape)


def _validate_tfidf_encoder(encoder: TfidfEncoder) -> None:
    check_array("idf", encoder.idf, (len(encoder.vocabulary),))


def _validate_sentence_model(model: SentenceModel) -> None:
    if model.revision is not None and not re.fullmatch(r"[0-9a-f]{40,64}", model.revision):
        raise ValueError(f"the encoder's revision {model.revision!r} is not a commit hash")


def _validate_column_transformer(encoder: ColumnTransformer) -> None:
    column_counts: dict[int, int] = {}
    for source_index, column_encoder in zip(encoder.column_indices, encoder.encoders, strict=True):
        if isinstance(column_encoder, NumericImputer):
            column_counts[source_index] = len(column_encoder.names)
        elif isinstance(column_encoder, MissingIndicator):
            shape = (len(column_encoder.names),)
            check_indices(
                "missing-value columns", column_encoder.column_indices, shape, column_counts.get(source_index, 1)
            )

    blocks = [column_encoder.features for column_encoder in encoder.encoders]
    for transformer in encoder.transformers:
        if transformer.tag in _TRANSFORMER_VALIDATORS:
            _TRANSFORMER_VALIDATORS[transformer.tag](transformer, [len(block) for block in blocks])
        blocks = transformer.get_features_out(blocks)


def _validate_block_scaler(transformer: BlockScaler, block_widths: Sequence[int]) -> None:
    for scaler, n_features in zip(transformer.scalers, block_widths, strict=True):
        if scaler:
            check_array("scaler means", scaler.means, (n_features,))
            check_array("scaler scales", scaler.scales, (n_features,))


def _validate_feature_selector(transformer: FeatureSelector, block_widths: Sequence[int]) -> None:
    for indices, n_features in zip(transformer.selected_indices, block_widths, strict=True):
        check_indices("selected features", indices, (None,), n_features)


def _validate_polynomial_features(transformer: PolynomialFeatures, block_widths: Sequence[int]) -> None:
    check_indices("left factors", transformer.left_indices, (None,), sum(block_widths))
    check_indices("right factors", transformer.right_indices, transformer.left_indices.shape, sum(block_widths))


def _validate_target_encoder(transformer: TargetEncoder, block_widths: Sequence[int]) -> None:
    for table in transformer.tables:
        check_indices("target encoding keys", table.keys, (None,), None)
        check_sorted("target encoding keys", table.keys)
        check_array("target encoding values", table.values, (len(table.keys) + 1, len(transformer.classes) + 1))
        for column in table.columns:
            check_sorted("target encoding categories", column.categories)
            if not len(column.categories):
                raise ValueError(f"the target encoding of '{column.name}' has no categories")
            has_block = 0 <= column.block_index < len(block_widths)
            if not (has_block and 0 <= column.column_index < block_widths[column.block_index]):
                raise ValueError(f"the target encoding of '{column.name}' refers to a missing source column")


_TRANSFORMER_VALIDATORS: dict[str | None, Callable[[Any, Sequence[int]], None]] = {
    "scaled": _validate_block_scaler,
    "selected": _validate_feature_selector,
    "products": _validate_polynomial_features,
    "rates": _validate_target_encoder,
}
FEATURE_VALIDATORS: dict[str, Callable[[Any], None]] = {
    "number-encoder": _validate_numeric_imputer,
    "word-encoder": _validate_tfidf_encoder,
    "sentence-model": _validate_sentence_model,
    "feature-encoder": _validate_column_transformer,
}
