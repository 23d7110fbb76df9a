"""Grading of a student's word list against the recipe's dictionary."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import polars as pl

from workbench.core.columns import Tokenizer
from workbench.core.errors import InputError
from workbench.core.expectations import ROW_COUNT_COLUMN, Check
from workbench.experiments.results.dataset_summary import DatasetSummary
from workbench.preprocessing.text.count_cache import get_term_counts
from workbench.preprocessing.text.stemming import stem_words
from workbench.preprocessing.tfidf import WordNgrams
from workbench.reporting.course.grading.reference import GradedFile, ReferenceSolution, is_metric_check
from workbench.reporting.views.expectations import measure_check


def grade_dictionary(path: Path, word_list: pl.DataFrame, reference: ReferenceSolution) -> GradedFile:
    summary = reference.summary
    if not summary.vocabularies:
        raise InputError(f"{path.name} is a list of words, but {summary.title} has no text")
    submitted_stems = word_list["stem"].to_list()
    expected_stems = [stem for _, encoder in summary.vocabularies for stem in encoder.vocabulary]
    details = _describe_differences(submitted_stems, expected_stems, summary)

    def evaluate_check(check: Check) -> Check | None:
        if is_metric_check(check, "n_features") and reference.has_only_stem_features:
            return replace(check, actual=len(submitted_stems), details=details)
        if check.table != "dictionary":
            return None
        missing_columns = {check.column, *check.row} - {ROW_COUNT_COLUMN, *word_list.columns}
        if missing_columns:
            return replace(check, not_run=f"the list has no column '{min(missing_columns)}'")
        return replace(measure_check(check, [word_list]), details=details)

    checks = reference.evaluate_checks(reference.experiment.get_configs(), evaluate_check)
    # A list of the expected length may still hold other words. They get the tolerance of the length check.
    length_checks = [
        check for check in checks.values() if check.column in (ROW_COUNT_COLUMN, "n_features") and not check.row
    ]
    extra_count = len(set(submitted_stems) - set(expected_stems))
    missing_count = len(set(expected_stems) - set(submitted_stems))
    content_check = Check(
        table="dictionary",
        column="stems_that_differ",
        expected=0,
        within=max((check.within for check in length_checks), default=0),
        hint=next((check.hint for check in length_checks if check.hint), ""),
        actual=max(extra_count, missing_count),
        details=details,
    )
    return GradedFile(path, f"a dictionary of {len(submitted_stems):,} words", checks, [content_check])


def _describe_differences(
    submitted_stems: Sequence[str], expected_stems: Sequence[str], summary: DatasetSummary
) -> str:
    """Describe the words that only one list has, grouped by their likely cause, with the most frequent as examples."""
    extra_words = sorted(set(submitted_stems) - set(expected_stems))
    missing_words = sorted(set(expected_stems) - set(submitted_stems))
    repeated_words = [word for word, count in Counter(submitted_stems).items() if count > 1]
    if not (extra_words or missing_words or repeated_words):
        return ""
    word_options = summary.features[WordNgrams]
    tokenizer = word_options.unigram_tokenizer
    stem_counts = _count_training_terms(summary, tokenizer)
    unfiltered_counts = _count_training_terms(summary, replace(tokenizer, stop_words=()))
    word_counts = _count_training_terms(summary, Tokenizer(token_type=word_options.tokens)) | unfiltered_counts

    def infer_cause(word: str, stem: str | None) -> str:
        if word != word.lower():
            return "with capitals"
        if stem is None or unfiltered_counts.get(word, 0) > 2 * stem_counts.get(word, 0):
            return "from the stop list"
        if word in stem_counts:
            return f"in under {word_options.min_df} training {summary.dataset.row_unit}"
        return "not stemmed" if stem in stem_counts else "not in the training text"

    words_by_cause = {"repeated": repeated_words} if repeated_words else {}
    for word, stem in zip(extra_words, stem_words(extra_words, tokenizer), strict=True):
        words_by_cause.setdefault(infer_cause(word, stem), []).append(word)
    main_causes = sorted(words_by_cause.items(), key=lambda item: -len(item[1]))[:3]
    clauses = []
    if main_causes:
        phrases = [f"{len(words):,} {cause} ({_format_examples(words, word_counts)})" for cause, words in main_causes]
        clauses.append(f"has {', '.join(phrases)}")
    if missing_words:
        clauses.append(f"lacks {len(missing_words):,} ({_format_examples(missing_words, stem_counts)})")
    return "yours " + ", and ".join(clauses)


def _count_training_terms(summary: DatasetSummary, tokenizer: Tokenizer) -> dict[str, int]:
    """Return the count of each term that `tokenizer` finds in the training rows of the first text column."""
    text_column = summary.dataset.text_columns[0].take(summary.train_indices)
    term_counts = get_term_counts(text_column, tokenizer, summary.progress)
    totals = term_counts.counts.sum(axis=0)
    return {term: int(total) for term, total in zip(term_counts.terms, totals, strict=True) if total}


def _format_examples(words: Sequence[str], counts: Mapping[str, int]) -> str:
    most_frequent = sorted(words, key=lambda word: -counts.get(word.lower(), 0))[:3]
    ellipsis = "…" if len(words) > 3 else ""
    return ", ".join(f"'{word}'" for word in most_frequent) + ellipsis
