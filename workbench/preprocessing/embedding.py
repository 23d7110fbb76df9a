"""Sentence embeddings of text columns."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import ClassVar, Self

from workbench.core.arrays import Matrix
from workbench.core.columns import Column, TextColumn
from workbench.core.estimator import FeatureKind, FeatureList
from workbench.core.options import option
from workbench.core.progress import Progress
from workbench.preprocessing.base import ColumnEncoder, FeatureStep, FitContext
from workbench.preprocessing.text.embedding_cache import compute_cache_key, get_embeddings
from workbench.preprocessing.text.sentence_encoder import SentenceModel


@dataclass(frozen=True, kw_only=True)
class Embedding(FeatureStep):
    """Embeddings from a pretrained sentence encoder, in addition to the n-gram features."""

    name: ClassVar[str] = "embedding"
    order: ClassVar[int] = 12
    embedding: str = option(
        "none",
        "An ONNX sentence encoder: a directory, or a hub name to download, such as `Xenova/all-MiniLM-L6-v2`. "
        "Naive Bayes needs counts, and ignores it.",
        is_path=True,
        advanced=True,
    )
    fitted_model: SentenceModel | None = None  # in a refit, the model of the original fit

    def with_fitted_state(self, encoders: Sequence[ColumnEncoder]) -> Self:
        models = (encoder.model for encoder in encoders if isinstance(encoder, EmbeddingEncoder))
        return replace(self, fitted_model=next(models, None))

    @property
    def cache_key(self) -> str | None:
        return None if self.embedding == "none" else compute_cache_key(self._load_model(Progress()))

    def fit_encoder(self, column: Column, context: FitContext) -> EmbeddingEncoder | None:
        if not isinstance(column, TextColumn) or self.embedding == "none" or context.requirements.term_counts:
            return None
        model = self._load_model(context.progress)
        get_embeddings(column, model, context.progress)  # fills the cache here, with progress and cancellation
        return EmbeddingEncoder(column.name, model)

    def _load_model(self, progress: Progress) -> SentenceModel:
        return self.fitted_model or SentenceModel.from_name(self.embedding, progress)


@dataclass(frozen=True, eq=False)
class EmbeddingEncoder(ColumnEncoder, tag="embedding-encoder"):
    """An encoder of each document as the L2-normalized mean of its token embeddings."""

    column: str
    model: SentenceModel

    @property
    def features(self) -> FeatureList:
        names = (f"{self.column} (embedding {index + 1})" for index in range(self.model.dimension))
        return FeatureList.from_names(names, FeatureKind.EMBEDDING, self.column)

    def transform(self, column: TextColumn) -> Matrix:
        return get_embeddings(column, self.model).astype(float)
