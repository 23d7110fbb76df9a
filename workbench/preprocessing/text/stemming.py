"""Stop word removal and Porter stemming.

NLTK and scikit-learn give the same results, but take over a second to import.
"""

import sqlite3
import tomllib
from collections.abc import Sequence
from contextlib import closing
from functools import cache

from workbench.core.columns import Tokenizer
from workbench.core.system.paths import get_package_data_directory


def stem_words(words: Sequence[str], tokenizer: Tokenizer) -> list[str | None]:
    """Return the stem of each of the lowercase `words`, or None for a stop word of `tokenizer`."""
    stop_words = _load_english_stop_words() if tokenizer.stop_words is None else frozenset(tokenizer.stop_words)
    stem_by_word = {}
    if tokenizer.stem:
        # SQLite's tokenizer would split decimal numbers and emoticons.
        stem_by_word = _compute_porter_stems([word for word in words if word.isalnum()])
    return [None if word in stop_words else stem_by_word.get(word, word) for word in words]


def _compute_porter_stems(words: Sequence[str]) -> dict[str, str]:
    """Return the stem of each of `words`, by indexing them as one document with SQLite's FTS5 Porter tokenizer."""
    with closing(sqlite3.connect(":memory:")) as connection:
        connection.text_factory = lambda stem: stem.decode(errors="replace")  # SQLite stems bytes, not characters
        connection.execute(
            "create virtual table words using fts5(word, tokenize='porter ascii', content='', columnsize=0)"
        )
        connection.execute("create virtual table stems using fts5vocab(words, instance)")
        connection.execute("insert into words(rowid, word) values (1, ?)", [" ".join(words)])
        return {words[index]: stem for index, stem in connection.execute("select offset, term from stems")}


@cache
def _load_english_stop_words() -> frozenset[str]:
    stop_lists = tomllib.loads((get_package_data_directory() / "stopwords.toml").read_text("utf-8"))
    return frozenset(stop_lists["english"].split())
