"""The view of a model's largest coefficients."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np
import polars as pl

from workbench.core.arrays import Array
from workbench.core.display import Block, Page, Table
from workbench.core.options import option
from workbench.experiments.results.fit import FitResult
from workbench.experiments.results.run import Run
from workbench.reporting.views.base import RunView
from workbench.reporting.views.model.final_model import FinalModel, build_final_model_pages
from workbench.reporting.views.pages import prepend_fit_column

_SCHEMA = {"class": str, "side": str, "rank": int, "feature": str, "weight": float}


@dataclass(frozen=True, kw_only=True)
class TopFeaturesView(RunView):
    """The largest positive and negative coefficients for each class; for naive Bayes, log-likelihood ratios."""

    name: ClassVar[str] = "features"
    title: ClassVar[str] = "Features"
    synonyms: ClassVar[tuple[str, ...]] = ("coefficients", "weights", "feature importance", "log odds")
    section: ClassVar[str] = "Model"
    order: ClassVar[int] = 40
    table_names: ClassVar[tuple[str, ...]] = ("features",)

    top: int = option(15, "The number of features to list for each sign.", at_least=1, step=5)

    def supports_fit(self, fit: FitResult) -> bool:
        return has_weights(fit)

    def build_pages(self, run: Run) -> list[Page]:
        return build_final_model_pages(run, self.select_fits(run), self._build_blocks)

    def _build_blocks(self, fit: FitResult, final_model: FinalModel) -> list[Block]:
        pipeline = final_model.pipeline
        names = pipeline.encoder.features.names
        coef = pipeline.model.uncalibrated_model.get_feature_importances(len(names))
        assert coef is not None
        classes = pipeline.seen_classes[1:] if coef.ndim == 1 else pipeline.seen_classes
        rows = [
            (class_name, side, rank, names[index], class_coef[index])
            for class_name, class_coef in zip(classes, coef.reshape(len(names), -1).T, strict=True)
            for side, sign in (("for", 1), ("against", -1))
            for rank, index in enumerate(self._find_top_indices(sign * class_coef).tolist(), 1)
        ]
        frame = pl.DataFrame(rows, _SCHEMA, orient="row")
        positive = _select_side(frame, "for", "+")
        negative = _select_side(frame, "against", "−")
        layout = positive.join(negative, ["class", "rank"], "full", coalesce=True)
        layout = layout.sort(pl.col("class").cast(pl.Enum(classes)), "rank").drop("rank")
        return [Table("features", prepend_fit_column(frame, fit), layout=layout, null_text="")]

    def _find_top_indices(self, values: Array) -> Array:
        """Return the indices of the `top` largest positive `values`, in descending order."""
        indices = np.argsort(-values, kind="stable")[: self.top]
        return indices[values[indices] > 0]


def _select_side(frame: pl.DataFrame, side: str, weight_heading: str) -> pl.DataFrame:
    columns = [pl.col("feature").alias(side), pl.col("weight").alias(weight_heading)]
    return frame.filter(side=side).select("class", "rank", *columns)


def has_weights(fit: FitResult) -> bool:
    """Return whether the model of `fit` has a weight for each feature."""
    return fit.evaluation.pipeline.model.implements_method("get_feature_importances")
