"""Tokenization by regular expressions."""

import polars as pl

from workbench.core.columns import Tokenizer

_UNSPACED_SCRIPTS = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Tibetan}\p{Yi}"
_TOKEN_ALTERNATIVES = (
    r"\p{N}+(?:[.,]\p{N}+)+",  # 3.5 and 1,000
    rf"[\p{{L}}\p{{N}}--{_UNSPACED_SCRIPTS}][\p{{L}}\p{{M}}\p{{N}}--{_UNSPACED_SCRIPTS}]*",
    r"\p{L}\p{M}*",  # in a script without spaces each character is a token, and n-grams approximate the words
    r"['’][tT]\b",
    r"[:;]['-]?(?:[()]|[dDpP]\b)|<3\b",  # emoticons
    r"\p{Regional_Indicator}{2}",  # flag emoji
    r"[\p{S}\p{Emoji}?!¿¡？！؟…%@]",
)
# Matches a word or any other character with the whitespace before it, so that the matches concatenate to the text.
WORD_WITH_SEPARATOR_PATTERN = rf"\s*(?:(?:{'|'.join(_TOKEN_ALTERNATIVES)})(?:['’]\p{{Latin}}+)?|\S)"
_PATTERN_BY_TOKEN_TYPE = {
    "letters": r"[\p{L}\p{M}\p{N}]+",  # digits are matched so that a token which contains one can be dropped
    "all": "|".join(_TOKEN_ALTERNATIVES),
    "spaced": r"\S+",
}


def tokenize_documents(documents: pl.Expr, tokenizer: Tokenizer) -> pl.Expr:
    """Return an expression with a list of lowercase tokens for each of `documents`."""
    pattern = _PATTERN_BY_TOKEN_TYPE[tokenizer.token_type]
    tokens = documents.str.to_lowercase().str.normalize("NFC").str.extract_all(pattern)
    if tokenizer.token_type == "letters":
        return tokens.list.filter(~pl.element().str.contains(r"\p{N}"))
    if tokenizer.token_type == "all":
        return tokens.list.eval(pl.element().replace(["'t", "’t"], "not"))
    return tokens


def locate_words(document: str, tokenizer: Tokenizer, is_stemmed: bool) -> list[tuple[int, int, str]]:
    """Return `(start, end, word)` for each token of `document`. If `is_stemmed`, it is only split on whitespace."""
    pattern = _PATTERN_BY_TOKEN_TYPE["spaced" if is_stemmed else tokenizer.token_type]
    raw_tokens = pl.Series([document]).str.extract_all(pattern)[0]
    words = raw_tokens
    if not is_stemmed:
        words = pl.select(tokenize_documents(pl.lit(raw_tokens), tokenizer).list.first()).to_series()
    spans = []
    end = 0
    for raw_token, word in zip(raw_tokens, words, strict=True):
        start = document.index(raw_token, end)
        end = start + len(raw_token)
        if word:
            spans.append((start, end, word))
    return spans
