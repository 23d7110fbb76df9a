"""The diagram of cross-validation splits."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
import polars as pl

from workbench.core.display import Block, Note, Page, Table
from workbench.experiments.results.fit import FitResult
from workbench.experiments.results.run import Run
from workbench.reporting.views.base import RunView
from workbench.reporting.views.pages import build_config_pages

_GLYPHS = " ░█"  # for unused, training and test rows


@dataclass(frozen=True, kw_only=True)
class FoldsView(RunView):
    """The training and test rows of each cross-validation fold."""

    name: ClassVar[str] = "folds"
    title: ClassVar[str] = "Folds"
    synonyms: ClassVar[tuple[str, ...]] = ("cross-validation", "train-test split")
    section: ClassVar[str] = "Scores"
    order: ClassVar[int] = 19
    table_names: ClassVar[tuple[str, ...]] = ("folds",)

    def supports_fit(self, fit: FitResult) -> bool:
        return fit.evaluation.test_set.split_diagram is not None

    def has_tab(self, run: Run) -> bool:
        return any(fit.evaluation.test_set.cluster_ids is not None for fit in run.finished)

    def build_pages(self, run: Run) -> list[Page]:
        return build_config_pages(self.select_fits(run), _build_blocks)


def _build_blocks(fits: Sequence[FitResult]) -> list[Block]:
    records = [
        {
            "fit": fit.number,
            "repeat": fit.repeat,
            "fold": fit.fold,
            "n_train": fit.evaluation.n_train,
            "n_test": len(fit.evaluation.scores),
            "rows": "".join(_GLYPHS[code] for code in np.asarray(fit.evaluation.test_set.split_diagram)),
        }
        for fit in fits
    ]
    frame = pl.DataFrame(records)
    layout = frame.select("fold", "rows", train="n_train", test="n_test")
    sort_column = fits[0].split.time or fits[0].split.group
    row_order = "the file" if sort_column in (None, "none") else f"'{sort_column}'"
    legend = Note(f"Evenly spaced rows, in the order of {row_order}: ░ trained on, █ tested on.", "hint")
    return [Table("folds", frame.drop("rows"), layout=layout), legend]
