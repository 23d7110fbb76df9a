"""The description of a fit's preprocessing, for the report's methods section."""

from collections.abc import Iterator

import numpy as np

from workbench.core.estimator import FeatureKind
from workbench.experiments.results.fit import FitResult
from workbench.preprocessing.categorical_encoder import CategoricalEncoder
from workbench.preprocessing.column_transformer import ColumnTransformer
from workbench.preprocessing.datetime_encoder import DatetimeEncoder
from workbench.preprocessing.embedding import EmbeddingEncoder
from workbench.preprocessing.imputation import NumericImputer
from workbench.preprocessing.missing_indicator import MissingIndicator
from workbench.preprocessing.polynomial import PolynomialFeatures
from workbench.preprocessing.scaling import BlockScaler
from workbench.preprocessing.selection import FeatureSelector
from workbench.preprocessing.target_encoder import TargetEncoder
from workbench.preprocessing.tfidf import TfidfEncoder
from workbench.reporting.formatting import format_list, format_quantity


def describe_preprocessing(fit: FitResult) -> Iterator[str]:
    """Yield a sentence on how the features of `fit` were computed, unless the run does not record that."""
    encoder = fit.evaluation.pipeline.encoder
    if not isinstance(encoder, ColumnTransformer):
        return
    descriptions = [_describe_step(step, fit) for step in (*encoder.encoders, *encoder.transformers)]
    steps = dict.fromkeys(filter(None, descriptions))
    scope = " in the first split" if fit.split.is_resampled else ""
    details = f": {format_list(steps, len(steps), '; ')}" if steps else ""
    feature_count = format_quantity(len(encoder.features), "feature")
    yield f"The model used {feature_count}{scope}, with preprocessing fitted on the training part only{details}."


def _describe_step(step: object, fit: FitResult) -> str:
    """Return a phrase for the fitted transformer `step`, or an empty string if it has no effect."""
    match step:
        case TfidfEncoder():
            return _describe_terms(step, fit)
        case EmbeddingEncoder():
            return f"sentence embeddings by {fit.params.get('features.embedding')}"
        case NumericImputer() if not step.is_sparse and not np.isnan(step.fill_values).all():
            exception = " (the mode in a 0/1 column)" if (step.kinds == FeatureKind.BINARY).any() else ""
            return f"mean imputation of missing numbers{exception}"
        case MissingIndicator():
            return "missing-value indicators"
        case CategoricalEncoder() if step.is_one_hot or step.is_ordinal:
            encodings = [
                name for name, is_used in (("one-hot", step.is_one_hot), ("ordinal", step.is_ordinal)) if is_used
            ]
            return f"{format_list(encodings)} encoding of categories"
        case DatetimeEncoder():
            return "calendar features of dates"
        case TargetEncoder():
            return "out-of-fold target encoding"
        case BlockScaler() if any(step.scalers):
            return "numbers standardised"
        case PolynomialFeatures():
            return format_list(name for name in ("squares", "interactions") if fit.params.get(f"features.{name}"))
        case FeatureSelector():
            return "feature selection by χ²"
    return ""


def _describe_terms(encoder: TfidfEncoder, fit: FitResult) -> str:
    tokenizer = encoder.tokenizer
    ngram_range = "-".join(dict.fromkeys([str(tokenizer.ngram_sizes[0]), str(tokenizer.ngram_sizes[-1])]))
    if tokenizer.is_character_level:
        terms = f"character {ngram_range}-grams"
    else:
        terms = "words" if ngram_range == "1" else f"word {ngram_range}-grams"
    min_df = int(str(fit.params.get("features.min_df", 1)))
    conditions = {
        "letters only": tokenizer.token_type == "letters",
        "stop words dropped": tokenizer.stop_words != (),
        "Porter stems": tokenizer.stem,
        f"found in at least {min_df} documents": min_df > 1,
    }
    details = ", ".join(phrase for phrase, applies in conditions.items() if applies)
    description = f"{'tf-idf weights' if encoder.use_tfidf else 'counts'} of {terms}"
    return f"{description} ({details})" if details else description
