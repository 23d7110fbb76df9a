"""The synthetic corpora of release 0.2.0: pseudowords with Zipfian frequencies, in overlapping topics.

A stored run names its format and regenerates its rows, so these readers must keep their names and their output.
"""

from dataclasses import dataclass
from itertools import islice, product
from typing import ClassVar

import numpy as np
import polars as pl

from workbench.core.arrays import Array
from workbench.core.columns import TextColumn
from workbench.core.dataset import Dataset, Labels, build_row_number_ids
from workbench.core.options import option
from workbench.core.progress import Progress
from workbench.datasets.base import BuiltInReader
from workbench.datasets.builtin.grammar import compute_zipf_ranks, join_by_document

_SYLLABLES = ["".join(pair) for pair in product("bdfgklmnprtvz", "aiou")]
_WORDS_PER_TOPIC = 300
_SECOND_TOPIC_PROBABILITY = 0.2
_BATCH_SIZE = 20_000


@dataclass(frozen=True, kw_only=True)
class PseudowordCorpus(BuiltInReader):
    """The base class of multilabel corpora of pseudowords."""

    size: int = option(4_000, "The number of rows to generate.", at_least=20, at_most=2_000_000)

    topic_weights: ClassVar[dict[str, float]]  # the relative frequency of each topic
    vocabulary_size: ClassVar[int]
    topic_word_fraction: ClassVar[float]  # the fraction of a document's words that depend on its topics
    is_stemmed: ClassVar[bool] = False

    def read(self, progress: Progress) -> Dataset:
        rng = np.random.default_rng(0)
        vocabulary = _generate_pseudowords(self.vocabulary_size)
        # All topics draw their words from one small pool, so they overlap.
        word_pool = np.arange(40, 40 + len(self.topic_weights) * _WORDS_PER_TOPIC // 2)
        topic_words = np.array([rng.choice(word_pool, _WORDS_PER_TOPIC, replace=False) for _ in self.topic_weights])
        weights = np.array(list(self.topic_weights.values()))
        first_topics, second_topics = rng.choice(len(weights), (2, self.size), p=weights / weights.sum())
        has_second_topic = rng.random(self.size) < _SECOND_TOPIC_PROBABILITY
        topics = np.column_stack([first_topics, np.where(has_second_topic, second_topics, first_topics)])
        batches = []
        for start in range(0, self.size, _BATCH_SIZE):
            progress.report_stage("generating stories", start / self.size)
            batches.append(self._generate_documents(topics[start : start + _BATCH_SIZE], vocabulary, topic_words, rng))
        topic_lists = pl.Series(list(self.topic_weights)).gather(topics.ravel()).reshape((self.size, 2)).arr.to_list()
        return Dataset(
            columns=(TextColumn("text", pl.concat(batches), self.is_stemmed),),
            labels=Labels.from_tag_lists("topics", topic_lists),
            ids=build_row_number_ids(self.size),
            is_test=np.arange(self.size) >= self.size * 3 // 4 if self.has_test_set() else None,
            row_unit="stories",
            is_synthetic=True,
        )

    def _generate_documents(
        self, topics: Array, vocabulary: pl.Series, topic_words: Array, rng: np.random.Generator
    ) -> pl.Series:
        """Return one document per row of `topics`. `topic_words` holds each topic's indices into `vocabulary`."""
        lengths = 10 + rng.lognormal(4.2, 0.6, len(topics)).astype(int)
        document_indices = np.repeat(np.arange(len(topics)), lengths)
        word_indices = compute_zipf_ranks(len(vocabulary), rng.random(len(document_indices)))
        topic_positions = np.flatnonzero(rng.random(len(document_indices)) < self.topic_word_fraction)
        word_topics = topics[document_indices[topic_positions], rng.integers(2, size=len(topic_positions))]
        ranks = compute_zipf_ranks(_WORDS_PER_TOPIC, rng.random(len(topic_positions)))
        word_indices[topic_positions] = topic_words[word_topics, ranks]
        return join_by_document(vocabulary.gather(word_indices), document_indices, " ")


@dataclass(frozen=True, kw_only=True)
class PseudowordReuters(PseudowordCorpus):
    """Pseudowords with the structure of Reuters-21578, for runs stored by 0.2.0."""

    name: ClassVar[str] = "reuters-demo"
    topic_weights: ClassVar[dict[str, float]] = {
        "earn": 30, "acq": 17, "money-fx": 6, "grain": 5, "crude": 5, "trade": 4, "interest": 4, "ship": 2,
    }  # fmt: skip
    vocabulary_size: ClassVar[int] = 15_000
    topic_word_fraction: ClassVar[float] = 0.16

    def has_test_set(self) -> bool:
        return True


@dataclass(frozen=True, kw_only=True)
class PseudowordRcv1(PseudowordCorpus):
    """Pseudowords with the structure of RCV1, for runs stored by 0.2.0."""

    name: ClassVar[str] = "rcv1-demo"
    size: int = option(30_000, "The number of rows to generate.", at_least=20, at_most=2_000_000)
    topic_weights: ClassVar[dict[str, float]] = {"CCAT": 40, "GCAT": 27, "MCAT": 21, "ECAT": 12}
    vocabulary_size: ClassVar[int] = 50_000
    topic_word_fraction: ClassVar[float] = 0.12
    is_stemmed: ClassVar[bool] = True


def _generate_pseudowords(count: int) -> pl.Series:
    """Return `count` pseudowords, shortest first, since frequent words are short in natural language."""
    words = ("".join(syllables) + "k" for length in (1, 2, 3) for syllables in product(_SYLLABLES, repeat=length))
    return pl.Series(list(islice(words, count)))
