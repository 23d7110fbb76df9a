"""Vectorized expansion of sentence templates, whose `{slots}` are filled recursively from word lists."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl

from workbench.core.arrays import Array

_SLOT_PATTERN = re.compile(r"(\{[^}]+\})")
_RANGE_PATTERN = re.compile(r"\{(\d+)-(\d+)\}")
_ARTICLE_CORRECTIONS = {f"{article} {vowel}": f"{article}n {vowel}" for article in (" a", "A") for vowel in "aeio"}
_QUANTILE_COUNT = 4096  # each slot's distribution is tabulated, so that sampling is one uniform draw and a lookup


@dataclass(frozen=True)
class Grammar:
    """A context-free grammar. A phrase, which is a template or a word list's entry, is a sequence of symbols.

    A symbol is a slot or literal text. Slots have the lowest codes, and entity slots the lowest among those.
    """

    symbols: pl.Series  # all symbols, followed by their capitalized forms
    phrase_symbols: Array  # the symbol codes of all phrases, concatenated
    phrase_offsets: Array  # the start of each phrase in `phrase_symbols`
    phrase_by_quantile: Array  # (n_slots, _QUANTILE_COUNT)
    entity_slot_count: int  # an entity slot has the same value throughout a document

    @classmethod
    def from_templates(
        cls, templates: Sequence[str], entity_lists: Mapping[str, list[str]], word_lists: Mapping[str, list[str]]
    ) -> Self:
        """Compile `templates`, whose slots name one of `entity_lists` or `word_lists`, or a range such as `{2-9}`."""
        entries_by_slot = {f"{{{name}}}": entries for name, entries in {**entity_lists, **word_lists}.items()}
        all_text = " ".join([*templates, *map(" ".join, entries_by_slot.values())])
        for match in _RANGE_PATTERN.finditer(all_text):
            entries_by_slot[match[0]] = [str(number) for number in range(int(match[1]), int(match[2]) + 1)]

        phrases = [f"{template}. " for template in templates]
        phrase_by_quantile = []
        for entries in entries_by_slot.values():
            quantiles = np.arange(_QUANTILE_COUNT) / _QUANTILE_COUNT
            phrase_by_quantile.append(len(phrases) + compute_zipf_ranks(len(entries), quantiles))
            phrases += entries

        code_by_symbol = {slot: code for code, slot in enumerate(entries_by_slot)}
        encoded_phrases = []
        for phrase in phrases:
            symbols = filter(None, _SLOT_PATTERN.split(phrase))
            encoded_phrases.append([code_by_symbol.setdefault(symbol, len(code_by_symbol)) for symbol in symbols])
        capitalized_symbols = [symbol[0].upper() + symbol[1:] for symbol in code_by_symbol]
        return cls(
            symbols=pl.Series([*code_by_symbol, *capitalized_symbols]),
            phrase_symbols=np.concatenate(encoded_phrases),
            phrase_offsets=np.cumsum([0, *map(len, encoded_phrases)]),
            phrase_by_quantile=np.array(phrase_by_quantile),
            entity_slot_count=len(entity_lists),
        )

    def generate_documents(
        self, template_indices: Array, document_indices: Array, rng: np.random.Generator
    ) -> pl.Series:
        """Return the text of each document.

        Sentence i expands template `template_indices[i]`, and belongs to `document_indices[i]`, which is ascending.
        """
        shape = (document_indices[-1] + 1, self.entity_slot_count)
        entity_quantiles = rng.integers(_QUANTILE_COUNT, size=shape, dtype=np.int16)
        codes, sentence_indices = self._expand_phrases(template_indices, entity_quantiles[document_indices], rng)
        sentence_starts = np.flatnonzero(np.diff(sentence_indices, prepend=-1))
        codes[sentence_starts] += len(self.symbols) // 2  # selects the capitalized form
        documents = join_by_document(self.symbols.gather(codes), document_indices[sentence_indices], "")
        return documents.str.strip_chars_end().str.replace_many(_ARTICLE_CORRECTIONS)

    def _expand_phrases(self, phrases: Array, entity_quantiles: Array, rng: np.random.Generator) -> tuple[Array, Array]:
        """Return the symbol codes of `phrases` with all slots filled, and the index in `phrases` of each symbol."""
        lengths = np.diff(self.phrase_offsets)[phrases]
        parent_indices = np.repeat(np.arange(len(phrases)), lengths)
        offset_shifts = self.phrase_offsets[phrases] - np.cumsum(lengths) + lengths
        codes = self.phrase_symbols[np.arange(len(parent_indices)) + offset_shifts[parent_indices]]
        is_slot = codes < len(self.phrase_by_quantile)
        if not is_slot.any():
            return codes, parent_indices

        slots = codes[is_slot]
        entity_quantiles = entity_quantiles[parent_indices[is_slot]]
        quantiles = rng.integers(_QUANTILE_COUNT, size=len(slots))
        entity_indices = np.flatnonzero(slots < self.entity_slot_count)
        quantiles[entity_indices] = entity_quantiles[entity_indices, slots[entity_indices]]
        slot_phrases = self.phrase_by_quantile[slots, quantiles]
        expanded_codes, slot_indices = self._expand_phrases(slot_phrases, entity_quantiles, rng)

        expanded_lengths = np.ones(len(codes), dtype=int)
        expanded_lengths[is_slot] = np.bincount(slot_indices)
        codes = np.repeat(codes, expanded_lengths)
        codes[np.repeat(is_slot, expanded_lengths)] = expanded_codes
        return codes, np.repeat(parent_indices, expanded_lengths)


def compute_zipf_ranks(rank_count: int, quantiles: Array) -> Array:
    """Return the zero-based rank at each of `quantiles`, where the probability of a rank is about 1 / rank."""
    return np.asarray((rank_count + 1.0) ** quantiles - 1, dtype=int)


def join_by_document(strings: pl.Series, document_indices: Array, separator: str) -> pl.Series:
    """Return `strings` joined by `separator` within each value of the ascending `document_indices`."""
    frame = pl.DataFrame({"document": document_indices, "text": strings}).set_sorted("document")
    return frame.group_by("document", maintain_order=True).agg("text")["text"].list.join(separator)
