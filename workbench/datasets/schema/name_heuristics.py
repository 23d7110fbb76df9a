"""Heuristics that infer a column's content from its name."""

import re
from collections.abc import Sequence
from functools import lru_cache

_ID_WORDS = frozenset({"id", "ids", "uuid", "guid", "rowname", "rownames", "idx", "pid", "uid", "mrn"})
_INDEX_NAMES = (["row", "names"], ["row", "name"], ["unnamed"], ["index", "level"])  # as R and pandas export them
_SERIAL_WORDS = frozenset(
    {"no", "nr", "nbr", "num", "number", "index", "row", "key", "serial", "#", "code", "ref", "record"}
)
_CODE_WORDS = frozenset({"code", "codes", "zip", "zipcode", "postcode", "postal", "fips", "sku", "icd", "plz"})
_DATE_WORDS = frozenset({"date", "dob", "datetime", "timestamp", "birthday", "created", "updated", "datum"})
_MEASUREMENT_WORDS = frozenset(
    {"time", "timestamp", "epoch", "seconds", "year", "age", "price", "amount", "count", "size", "income"}
)
_TEXT_NAMES = ("text", "body", "message", "review", "comment", "document", "sentence", "tweet")
_PROPER_NAME_WORDS = ("name", "surname", "username", "email", "filename")
_SUBJECT_WORDS = frozenset(
    """patient subject subj participant person user customer client speaker author writer student pupil member account
    household respondent employee donor individual animal child driver player volunteer incident session pt
    usubj""".split()  # noqa: SIM905
)
_RECORD_WORDS = frozenset(
    """case row record order tweet post image doc sample encounter visit transaction passenger invoice
    loan""".split()  # noqa: SIM905
)
_CATEGORY_WORDS = frozenset(
    """store shop product item category region type class dept department branch country city state brand model manager
    mgr role resource ad campaign site status group area district zone channel source vendor
    supplier""".split()  # noqa: SIM905
)
_ID_PREFIXES = _SUBJECT_WORDS | _CATEGORY_WORDS | _RECORD_WORDS  # `id` may follow these directly, unlike in `paid`
_ROLE_HINT_WORDS = (
    _ID_WORDS | _SERIAL_WORDS | _CODE_WORDS | _DATE_WORDS | _SUBJECT_WORDS | {*_PROPER_NAME_WORDS, "unnamed"}
)


def has_role_hint(name: str) -> bool:
    """Return whether `name` may indicate that a numeric column holds ids, codes or dates."""
    return _has_role_hint_word(name.rstrip("0123456789"))  # thousands of names often differ only in a numeric suffix


@lru_cache(maxsize=1 << 17)
def _has_role_hint_word(name: str) -> bool:
    return not _ROLE_HINT_WORDS.isdisjoint(split_column_name(name))


def split_column_name(name: str) -> list[str]:
    """Split `name` into lowercase words. Both `PatientID` and `patientid` give `patient` and `id`."""
    words = []
    for word in map(str.lower, re.findall(r"[A-Z]+(?![a-z])|[^\W\d_][^\W\dA-Z_]*|#", name)):
        prefix = word.removesuffix("id")
        if prefix != word and prefix in _ID_PREFIXES:
            words += [prefix, "id"]
        else:
            words.append(word)
    return words


def is_explicit_id_name(name: str) -> bool:
    """Return whether `name` has a word such as `id` or `uuid`, or is the name of an exported index."""
    words = split_column_name(name)
    return not _ID_WORDS.isdisjoint(words) or words in _INDEX_NAMES


def is_id_name(name: str) -> bool:
    """Return whether a column called `name` is an id, provided that its values are unique."""
    words = split_column_name(name)
    last_word = words[-1] if words else ""
    is_proper_name = last_word in _PROPER_NAME_WORDS and not is_category_name(name)
    is_serial_number = last_word in _SERIAL_WORDS and not is_measurement_name(name)  # not a price index
    return is_explicit_id_name(name) or is_proper_name or is_serial_number or bool(get_subject_noun(name))


def get_subject_noun(name: str) -> str | None:
    """Return the subject that `name` identifies, such as `patient`, if several rows may share it; otherwise None."""
    first_word, *other_words = split_column_name(name) or [""]
    if first_word in _SUBJECT_WORDS and set(other_words) <= {*_ID_WORDS, *_SERIAL_WORDS, "name", "str"}:
        return first_word
    return None


def is_person_name(name: str) -> bool:
    return split_column_name(name) in (["name"], ["full", "name"], ["username"], ["email"])


def is_session_name(name: str) -> bool:
    return get_subject_noun(name) in ("session", "incident")


def is_category_name(name: str) -> bool:
    return not _CATEGORY_WORDS.isdisjoint(split_column_name(name))


def is_code_name(name: str) -> bool:
    """Return whether `name` indicates codes or ids, such as `zip`, and not a count of them, such as `code_size`."""
    words = split_column_name(name)
    is_count = words[:1] in (["n"], ["num"], ["number"]) or not {"count", "lines", "size", "length"}.isdisjoint(words)
    return (not _CODE_WORDS.isdisjoint(words) or is_explicit_id_name(name)) and not is_count


def is_date_name(name: str) -> bool:
    """Return whether `name` indicates dates, and not a duration such as `days_since_created`."""
    words = split_column_name(name)
    return not _DATE_WORDS.isdisjoint(words) and "since" not in words


def is_measurement_name(name: str) -> bool:
    return not _MEASUREMENT_WORDS.isdisjoint(split_column_name(name))


def is_text_name(name: str) -> bool:
    return name.lower() in _TEXT_NAMES


def find_label_column(names: Sequence[str]) -> str | None:
    """Return the element of `names` that is a conventional name for the label column, or None if there is none."""
    lowercase_names = [name.lower() for name in names]
    is_y_coordinate = "x" in lowercase_names and lowercase_names[-1] != "y"
    for label_name in ("class", "label", "target", "y", "labels", "tags"):
        if label_name in lowercase_names and not (label_name == "y" and is_y_coordinate):
            return names[lowercase_names.index(label_name)]
    return None
