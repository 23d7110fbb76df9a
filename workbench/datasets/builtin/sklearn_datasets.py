"""The classification datasets that are bundled with scikit-learn."""

from dataclasses import dataclass
from typing import ClassVar

import polars as pl

from workbench.core.columns import CategoricalColumn, NumericBlock
from workbench.core.dataset import Dataset, Labels, build_row_number_ids
from workbench.core.errors import InputError
from workbench.core.progress import Progress
from workbench.core.system.lazy_import import import_library
from workbench.datasets.base import BuiltInReader

_DATASET_NAMES = ("breast_cancer", "digits", "iris", "wine")


@dataclass(frozen=True, kw_only=True)
class SklearnDatasetReader(BuiltInReader):
    """The real datasets that are bundled with scikit-learn."""

    name: ClassVar[str] = "bundled"

    def read(self, progress: Progress) -> Dataset:
        dataset_name = self.source.replace("-", "_")
        if dataset_name not in _DATASET_NAMES:
            raise InputError(f"scikit-learn has no classification dataset called '{self.source}'", "data.format")
        load_dataset = getattr(import_library("sklearn.datasets"), f"load_{dataset_name}")
        bunch = load_dataset()
        labels = pl.Series([str(name) for name in bunch.target_names]).gather(bunch.target)
        return Dataset(
            columns=(NumericBlock(tuple(map(str, bunch.feature_names)), bunch.data),),
            labels=Labels.from_categories(CategoricalColumn.from_series("class", labels)),
            ids=build_row_number_ids(len(labels)),
        )
