"""The input of the dataset views."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

from workbench.core.arrays import Array
from workbench.core.columns import TextColumn
from workbench.core.dataset import Dataset
from workbench.core.display_names import format_repr
from workbench.core.issues import RunWarning
from workbench.core.options import Value
from workbench.core.progress import Progress
from workbench.core.target import Target
from workbench.experiments.results.data_quality import check_class_imbalance, check_data_quality
from workbench.preprocessing import FeatureConfig
from workbench.preprocessing.tfidf import TfidfEncoder, WordNgrams


@dataclass(frozen=True, eq=False, kw_only=True)
class DatasetSummary:
    """A dataset with the target, split and features that an experiment would use."""

    dataset: Dataset
    target: Target
    subset_indices: Mapping[str, Array]  # the row indices of `train` and `test`, or of `all`
    features: FeatureConfig
    params: Mapping[str, Value]
    view_options: Mapping[str, Value]
    progress: Progress

    def __repr__(self) -> str:
        row_count = f"{len(self.dataset):,} {self.dataset.row_unit}"
        class_count = f"{len(self.dataset.labels.classes):,} classes"
        return format_repr("Survey", self.title, row_count, class_count)

    @property
    def title(self) -> str:
        return self.dataset.title

    @property
    def synthetic_name(self) -> str:
        """The dataset's name if it is synthetic, otherwise the empty string."""
        return self.dataset.name if self.dataset.is_synthetic else ""

    @property
    def train_indices(self) -> Array:
        return next(iter(self.subset_indices.values()))

    @cached_property
    def warnings(self) -> list[RunWarning]:
        return [
            *check_data_quality(self.dataset, self.params),
            *check_class_imbalance({self.target: ()}, self.params, "class_counts"),
        ]

    @cached_property
    def vocabularies(self) -> list[tuple[TextColumn, TfidfEncoder]]:
        """Each text column with a unigram encoder fitted on its training rows. This is slow on first access."""
        options = self.features[WordNgrams]
        vocabularies = []
        for column in self.dataset.text_columns:
            train_column = column.take(self.train_indices)
            encoder = TfidfEncoder.fit(train_column, options.unigram_tokenizer, options.min_df, True, self.progress)
            vocabularies.append((column, encoder))
        return vocabularies
