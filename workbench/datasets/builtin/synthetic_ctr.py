"""Synthetic click-through data."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from workbench.core.dataset import Dataset
from workbench.core.options import option
from workbench.core.progress import Progress
from workbench.datasets.base import BuiltInReader
from workbench.datasets.readers.ctr import TRAINING_FILES, build_click_dataset, build_processed_columns

_WORD_COUNT = 50


@dataclass(frozen=True, kw_only=True)
class SyntheticCtr(BuiltInReader):
    """Synthetic clicks with the columns of the processed CTR files."""

    name: ClassVar[str] = "ctr-demo"
    size: int = option(11_000, "The number of rows to generate.", at_least=20, at_most=2_000_000)
    training: str = option(
        "plain", "The synthetic data has only the plain training file.", choices=tuple(TRAINING_FILES), advanced=True
    )

    def has_test_set(self) -> bool:
        return True

    def read(self, progress: Progress) -> Dataset:
        rng = np.random.default_rng(0)
        word_coef = rng.normal(0, 0.3, _WORD_COUNT)
        word_probabilities = 0.5 / np.arange(1, _WORD_COUNT + 1) ** 0.7
        depth = rng.choice([1, 2, 3], self.size, p=[0.3, 0.5, 0.2])
        position = rng.integers(1, depth + 1)
        has_word = rng.random((self.size, _WORD_COUNT)) < word_probabilities
        odds = np.exp(-3 - 0.6 * (position - 1) + (has_word - word_probabilities) @ word_coef)
        gender_and_age = rng.integers(1, (3, 7), (self.size, 2))
        X = np.column_stack([depth, position, gender_and_age, has_word]).astype(float)
        is_clicked = rng.random(self.size) < odds / (1 + odds)
        notes: tuple[str, ...] = ()
        if self.training != "plain":
            notes = ("The synthetic data has no oversampled file, so the plain file was used.",)
        is_test = np.arange(self.size) >= self.size * 10 // 11
        return build_click_dataset(is_clicked, build_processed_columns(X), is_test, notes, is_synthetic=True)
