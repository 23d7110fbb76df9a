"""The explanation of one row's prediction."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from workbench.core.arrays import Array, Matrix
from workbench.core.columns import Column
from workbench.core.dataset import Dataset
from workbench.core.display import Block, Note, Table
from workbench.core.errors import InputError
from workbench.core.estimator import Contributions, FeatureKind, FeatureList
from workbench.core.pipeline import REJECTED, Pipeline
from workbench.core.target import decode_labels
from workbench.models.decision_rules.threshold import get_threshold_score
from workbench.models.trees.tree import FittedTree
from workbench.preprocessing.column_transformer import ColumnTransformer
from workbench.reporting.views.feature_values import FeatureValue, get_feature_values, unscale_tree
from workbench.reporting.views.row_tables import build_rows_table

_MAX_CONTRIBUTIONS = 12
_MAX_HIGHLIGHTED_STEMS = 15
_MAX_DISPLAYED_CLASSES = 5


def build_prediction_blocks(pipeline: Pipeline, row: Matrix) -> list[Block]:
    """Return a note with the prediction for the transformed `row`, then a table of class probabilities if any."""
    scores = pipeline.decision_function(row)
    if pipeline.model.is_multilabel:
        column = "posterior" if pipeline.has_probabilities else "score"
        frame = pl.DataFrame({"class": pipeline.classes, column: get_threshold_score(pipeline, scores)[0]})
        predicted_tags = decode_labels(pipeline.classes, pipeline.predict(scores))[0] or "no tag"
        return [Note(f"→ {predicted_tags}"), _build_posterior_table(frame, column)]
    class_index = pipeline.predict(scores)[0]
    if class_index == REJECTED:
        class_index = pipeline.expand_binary_scores(scores)[0].argmax()
        class_name = f"rejected; the likeliest class is {pipeline.classes[class_index]}"
    else:
        class_name = pipeline.classes[class_index]
    if not pipeline.has_probabilities:
        return [Note(f"→ {class_name}, with score {scores[0].max():.4g}")]
    posterior = np.exp(pipeline.compute_log_probabilities(scores))[0]
    message = f"→ {class_name}, with posterior {posterior[class_index]:.4g}"
    if pipeline.is_rebalanced:
        message += "\nThe label and score are the rebalanced model's; the posterior is corrected to the true priors."
    frame = pl.DataFrame({"class": pipeline.classes, "posterior": posterior})
    return [Note(message), _build_posterior_table(frame, "posterior")]


def _build_posterior_table(frame: pl.DataFrame, sort_column: str) -> Table:
    return Table("posterior", frame, layout=frame.sort(sort_column, descending=True).head(_MAX_DISPLAYED_CLASSES))


def explain_prediction(
    pipeline: Pipeline,
    row: Matrix,
    texts: Mapping[str, str],
    load_dataset: Callable[[], Dataset],
    contrast_class: str | None = None,
    *,
    columns: Sequence[Column] = (),
) -> list[Block]:
    """Return the row's `texts` with their most influential words highlighted, then the model's explanation.

    `row` is the transformed row, and `columns` is the same row before transformation, which supplies the displayed
    values. `texts` maps each text column's name to its document. In a multiclass task the predicted class is
    compared with `contrast_class`, or by default with the second-ranked class.
    """
    model = pipeline.model.uncalibrated_model
    explanation = _build_model_explanation(pipeline, row, columns, load_dataset)
    contribution_by_feature: dict[str, float] = {}
    contributions = model.compute_contributions(row)
    if contributions:
        predicted_class = decode_labels(pipeline.classes, pipeline.predict(pipeline.decision_function(row)))[0]
        table, contribution_by_feature = _build_contributions_table(
            pipeline, columns, contributions, predicted_class, contrast_class
        )
        explanation.append(table)
    if explanation and model is not pipeline.model:
        explanation.insert(0, Note("This explains the model's score before calibration.", "hint"))
    notes = [
        _highlight_words(pipeline, name, text, contribution_by_feature, has_prefix=len(texts) > 1)
        for name, text in texts.items()
    ]
    if any(note.highlights for note in notes):
        notes.append(Note("Highlighted words support the predicted class; underlined words oppose it.", "hint"))
    return [*notes, *explanation]


def _build_model_explanation(
    pipeline: Pipeline, row: Matrix, columns: Sequence[Column], load_dataset: Callable[[], Dataset]
) -> list[Block]:
    """Return the model-specific blocks for `row`, such as a decision path or the nearest neighbors."""
    model = pipeline.model.uncalibrated_model
    if isinstance(model, FittedTree) and isinstance(pipeline.encoder, ColumnTransformer) and columns:
        model, row = unscale_tree(model, pipeline.encoder, row, columns)
    blocks = model.explain(row, pipeline.encoder.features, pipeline.seen_classes)
    return [
        _join_neighbor_rows(block, load_dataset) if isinstance(block, Table) and block.name == "neighbours" else block
        for block in blocks
    ]


def _build_contributions_table(
    pipeline: Pipeline,
    columns: Sequence[Column],
    contributions: Contributions,
    predicted_class: str | None,
    contrast_class: str | None,
) -> tuple[Table, dict[str, float]]:
    """Return the contributions table, and each feature's signed contribution toward the predicted class.

    `predicted_class` is None for a rejected row.
    """
    classes = pipeline.seen_classes
    totals = contributions.values.sum(axis=0) + contributions.constant
    names, values = _sum_embedding_dimensions(pipeline.encoder.features, contributions)
    if values.ndim == 1:
        value_columns = {"contribution": values}
        is_positive = totals > 0 if predicted_class is None else predicted_class == classes[1]
        toward_prediction = values if is_positive else -values
        title = f"Contributions to the score; positive values favor {classes[1]}"
    else:
        best_index, contrast_index = np.argsort(-totals, kind="stable")[:2]
        if contrast_class in classes and contrast_class != classes[best_index]:
            contrast_index = classes.index(contrast_class)
        value_columns = {f"to {classes[index]}": values[:, index] for index in (best_index, contrast_index)}
        with np.errstate(invalid="ignore"):
            toward_prediction = values[:, best_index] - values[:, contrast_index]
        value_columns["difference"] = toward_prediction
        title = f"Contributions to the scores; a positive difference favors {classes[best_index]}"

    nonzero_indices = np.flatnonzero(np.any([column[:-1] != 0 for column in value_columns.values()], axis=0))
    feature_indices = nonzero_indices[np.argsort(-np.abs(toward_prediction[nonzero_indices]), kind="stable")].tolist()
    row_order = [*feature_indices, len(names) - 1]  # the constant comes last
    source_values = [FeatureValue()] * len(row_order)
    if isinstance(pipeline.encoder, ColumnTransformer) and columns:
        source_values[:-1] = get_feature_values(pipeline.encoder, columns, feature_indices)
    frame = pl.DataFrame({
        "feature": [names[index] for index in row_order],
        "value": pl.Series([source.number for source in source_values], dtype=pl.Float64),
        "cell": pl.Series([source.text or None for source in source_values], dtype=pl.String),
        **{name: column[row_order] for name, column in value_columns.items()},
    })  # fmt: skip
    table = Table("contributions", frame, title, _build_contributions_layout(frame), null_text="–")
    return table, {names[index]: float(toward_prediction[index]) for index in feature_indices}


def _sum_embedding_dimensions(features: FeatureList, contributions: Contributions) -> tuple[list[str], Array]:
    """Return the names and values of `contributions`, with the constant last.

    Each embedding is summed into its first dimension, since a single dimension is not interpretable.
    """
    names = [*features.names, "(constant)"]
    values = np.concatenate([contributions.values, contributions.constant[None]])
    is_embedding = features.kinds == FeatureKind.EMBEDDING
    for column_index in np.unique(features.groups[is_embedding]):
        first_index, *other_indices = np.flatnonzero(is_embedding & (features.groups == column_index))
        values[first_index] += values[other_indices].sum(axis=0)
        values[other_indices] = 0
        names[first_index] = f"{features.column_by_group[column_index]} (embedding)"
    return names, values


def _build_contributions_layout(frame: pl.DataFrame) -> pl.DataFrame:
    """Return the largest contributions in `frame`, the sum of the remainder, the constant and the total."""
    layout = frame.with_columns(value=pl.col("cell").fill_null("–")).drop("cell")
    sections = [layout[:-1].head(_MAX_CONTRIBUTIONS)]
    remainder = layout[_MAX_CONTRIBUTIONS:-1]
    if len(remainder):
        sections.append(_sum_rows(remainder, f"({len(remainder):,} others)"))
    return pl.concat([*sections, layout[-1:], _sum_rows(layout, "= score")])


def _sum_rows(rows: pl.DataFrame, label: str) -> pl.DataFrame:
    return rows.select(pl.lit(label).alias("feature"), pl.lit("–").alias("value"), pl.nth(range(2, rows.width)).sum())


def _highlight_words(
    pipeline: Pipeline, column_name: str, text: str, contribution_by_feature: Mapping[str, float], has_prefix: bool
) -> Note:
    """Return `text` with its most influential words highlighted.

    Each feature's contribution is divided equally among the characters of its terms, and a word's contribution is
    the sum over its characters. `has_prefix` is true if feature names start with `column_name`.
    """
    text_input = pipeline.encoder.inputs[column_name]
    if not text_input.locate_tokens or not contribution_by_feature:
        return Note(text)
    prefix = f"{column_name}: " if has_prefix else ""
    offsets_by_feature: dict[str, list[int]] = defaultdict(list)
    for locate_terms in text_input.term_locators:
        for start, end, term in locate_terms(text):
            offsets_by_feature[prefix + term] += range(start, end)
    character_contributions = [0.0] * len(text)
    for feature, offsets in offsets_by_feature.items():
        for offset in offsets:
            character_contributions[offset] += contribution_by_feature.get(feature, 0) / len(offsets)
    words = [
        (start, end, stem, sum(character_contributions[start:end]))
        for start, end, _, stem in text_input.locate_tokens(text)
        if stem
    ]
    magnitude_by_stem: dict[str, float] = defaultdict(float)
    for _, _, stem, contribution in words:
        magnitude_by_stem[stem] += abs(contribution)
    top_stems = sorted(magnitude_by_stem, key=lambda stem: -magnitude_by_stem[stem])[:_MAX_HIGHLIGHTED_STEMS]
    spans = [
        (start, end, contribution > 0) for start, end, stem, contribution in words if contribution and stem in top_stems
    ]
    return Note(text, highlights=spans)


def _join_neighbor_rows(neighbors: Table, load_dataset: Callable[[], Dataset]) -> Table:
    """Return `neighbors` with each neighbor's dataset columns, or its row number if the dataset is unavailable."""
    row_indices = neighbors.frame["row"].to_numpy()
    try:
        table = build_rows_table(load_dataset(), row_indices, neighbors.frame.drop("row").get_columns())
    except InputError:
        return replace(neighbors, frame=neighbors.frame.with_columns(pl.col("row") + 1))
    return replace(table, name=neighbors.name, title=neighbors.title)
