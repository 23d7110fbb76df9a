"""Matching of class names that differ in case, whitespace or number format."""

import unicodedata
from collections.abc import Collection, Iterable

from workbench.core.arrays import group_by
from workbench.core.columns import compute_match_key
from workbench.core.errors import InputError, format_suggestion


def match_class_names(names: Iterable[str], classes: Collection[str]) -> dict[str, str]:
    """Return the class that each of `names` denotes: an exact match, or else the only match after normalization.

    A name with no match, or with several, is omitted.
    """
    classes_by_key = group_by(classes, _normalize_class_name)
    class_by_name = {}
    for name in names:
        candidates = classes_by_key.get(_normalize_class_name(name), [])
        if name in candidates:
            class_by_name[name] = name
        elif len(candidates) == 1:
            class_by_name[name] = candidates[0]
    return class_by_name


def resolve_class_name(name: str, classes: Collection[str], option_key: str | None = None) -> str:
    """Return the element of `classes` that `name` denotes. Raise InputError for `option_key` if there is none."""
    if name in classes:
        return name
    class_by_name = match_class_names([name], classes)
    if name not in class_by_name:
        raise InputError(f"there is no class '{name}'; {format_suggestion(name, classes)}", option_key)
    return class_by_name[name]


def _normalize_class_name(name: str) -> float | str:
    words = unicodedata.normalize("NFC", name).split()
    return compute_match_key(" ".join(words).removeprefix("+"))
