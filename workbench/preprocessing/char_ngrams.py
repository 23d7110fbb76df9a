"""Character n-gram features of text columns."""

from dataclasses import dataclass
from typing import ClassVar

from workbench.core.columns import Column, TextColumn, Tokenizer
from workbench.core.options import option
from workbench.preprocessing.base import FitContext
from workbench.preprocessing.text.ngrams import parse_ngram_range
from workbench.preprocessing.tfidf import NgramStep, TfidfEncoder, build_ngram_range_parser

_AUTO_RANGE = "2-4"
# In longer documents, character n-grams are expensive and add little to the word n-grams.
_MAX_MEAN_DOCUMENT_LENGTH = 500


@dataclass(frozen=True, kw_only=True)
class CharNgrams(NgramStep):
    """Character n-grams within word boundaries, which are robust to misspelling and inflection."""

    name: ClassVar[str] = "characters"
    order: ClassVar[int] = 11
    chars: str = option(
        "auto",
        f"Character n-gram range, or `none`; `auto` is {_AUTO_RANGE} for short documents, if the model benefits.",
        parser=build_ngram_range_parser("auto", "none"),
        advanced=True,
    )

    def fit_encoder(self, column: Column, context: FitContext) -> TfidfEncoder | None:
        if not isinstance(column, TextColumn) or self.chars == "none":
            return None
        if self.chars == "auto" and not (context.requirements.char_ngrams and _is_short_unstemmed_text(column)):
            return None
        ngram_sizes = tuple(parse_ngram_range(_AUTO_RANGE if self.chars == "auto" else self.chars))
        tokenizer = Tokenizer(token_type="spaced", ngram_sizes=ngram_sizes, is_character_level=True)
        return self.fit_tfidf(column, tokenizer, context)


def _is_short_unstemmed_text(column: TextColumn) -> bool:
    return not column.is_stemmed and column.documents.str.len_chars().to_numpy().mean() <= _MAX_MEAN_DOCUMENT_LENGTH
