"""Synthetic newswire stories, generated from the templates and word lists in data/stories.toml."""

import tomllib
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
import polars as pl

from workbench.core.arrays import Array
from workbench.core.columns import TextColumn
from workbench.core.dataset import Dataset, Labels, build_row_number_ids
from workbench.core.options import option
from workbench.core.progress import Progress
from workbench.core.system.paths import get_package_data_directory
from workbench.datasets.base import BuiltInReader
from workbench.datasets.builtin.grammar import Grammar

_SECOND_THEME_PROBABILITY = 0.2
# The probability that a sentence is on its story's first theme, its second theme, a random theme or no theme.
# Sentences on a random theme are the label noise that makes the task hard.
_SENTENCE_SOURCE_PROBABILITIES = (0.3, 0.17, 0.08, 0.45)
_LEAD_TEMPLATE_COUNT = 3  # a story opens with one of this many first templates of its theme
_BATCH_SIZE = 5_000


@dataclass(frozen=True, kw_only=True)
class SyntheticNewsCorpus(BuiltInReader):
    """The base class of multilabel corpora of templated stories. Each topic consists of several themes."""

    size: int = option(4_000, "The number of rows to generate.", at_least=20, at_most=2_000_000)

    corpus_name: ClassVar[str]  # its key under [topics] in stories.toml

    def read(self, progress: Progress) -> Dataset:
        definitions = tomllib.loads((get_package_data_directory() / "stories.toml").read_text("utf-8"))
        weights_by_topic = definitions["topics"][self.corpus_name]
        topic_by_theme = {theme: topic for topic, themes in weights_by_topic.items() for theme in themes}
        weights = np.array([weights_by_topic[topic][theme] for theme, topic in topic_by_theme.items()])
        templates_by_theme = [definitions["themes"][theme].splitlines() for theme in (*topic_by_theme, "general")]
        template_counts = np.array([len(templates) for templates in templates_by_theme])
        grammar = Grammar.from_templates(
            [template for templates in templates_by_theme for template in templates],
            _parse_word_lists(definitions["cast"]),
            _parse_word_lists(definitions["words"]),
        )

        rng = np.random.default_rng(0)
        first_themes, second_themes = rng.choice(len(weights), (2, self.size), p=weights / weights.sum())
        has_second_theme = rng.random(self.size) < _SECOND_THEME_PROBABILITY
        themes = np.column_stack([first_themes, np.where(has_second_theme, second_themes, first_themes)])
        batches = []
        for start in range(0, self.size, _BATCH_SIZE):
            progress.report_stage("generating stories", start / self.size)
            batch_themes = themes[start : start + _BATCH_SIZE]
            template_indices, document_indices = _sample_templates(batch_themes, template_counts, rng)
            batches.append(grammar.generate_documents(template_indices, document_indices, rng))
        topic_names = pl.Series(list(topic_by_theme.values()))
        topic_lists = topic_names.gather(themes.ravel()).reshape((self.size, 2)).arr.to_list()
        return Dataset(
            columns=(TextColumn("text", pl.concat(batches)),),
            labels=Labels.from_tag_lists("topics", topic_lists),
            ids=build_row_number_ids(self.size),
            is_test=np.arange(self.size) >= self.size * 3 // 4 if self.has_test_set() else None,
            row_unit="stories",
            is_synthetic=True,
        )


@dataclass(frozen=True, kw_only=True)
class SyntheticReuters(SyntheticNewsCorpus):
    """Synthetic stories with the structure of Reuters-21578."""

    name: ClassVar[str] = "reuters-stories"
    corpus_name: ClassVar[str] = "reuters"

    def has_test_set(self) -> bool:
        return True


@dataclass(frozen=True, kw_only=True)
class SyntheticRcv1(SyntheticNewsCorpus):
    """Synthetic stories with the structure of RCV1."""

    name: ClassVar[str] = "rcv1-stories"
    size: int = option(30_000, "The number of rows to generate.", at_least=20, at_most=2_000_000)
    corpus_name: ClassVar[str] = "rcv1"


def _parse_word_lists(text_by_name: dict[str, str]) -> dict[str, list[str]]:
    return {name: [entry.strip() for entry in text.split(",")] for name, text in text_by_name.items()}


def _sample_templates(themes: Array, template_counts: Array, rng: np.random.Generator) -> tuple[Array, Array]:
    """Return the template index and the document index of each sentence. No document repeats a template.

    `themes` has shape (n_documents, 2). `template_counts` has one entry per theme, and lastly the general templates.
    """
    lengths = 2 + rng.lognormal(1.85, 0.5, len(themes)).astype(int)
    document_indices = np.repeat(np.arange(len(themes)), lengths)
    document_starts = np.cumsum(lengths) - lengths
    sources = rng.choice(len(_SENTENCE_SOURCE_PROBABILITIES), len(document_indices), p=_SENTENCE_SOURCE_PROBABILITIES)
    # Every document has at least one sentence on each of its themes.
    sources[document_starts] = 0
    sources[document_starts + 1] = 1
    general_theme = len(template_counts) - 1
    random_themes = rng.integers(general_theme, size=len(document_indices))
    sentence_themes = np.choose(sources, [*themes[document_indices].T, random_themes, general_theme])

    choice_counts = template_counts[sentence_themes]
    choice_counts[document_starts] = _LEAD_TEMPLATE_COUNT
    theme_offsets = np.cumsum(template_counts) - template_counts
    template_indices = theme_offsets[sentence_themes] + rng.integers(choice_counts)
    sentence_keys = document_indices * template_counts.sum() + template_indices
    first_occurrences = np.sort(np.unique(sentence_keys, return_index=True)[1])
    return template_indices[first_occurrences], document_indices[first_occurrences]
