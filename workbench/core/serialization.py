"""The base class of serializable dataclasses, and traversal of their nested fields."""

import dataclasses
from collections.abc import Callable, Iterator
from typing import Any, ClassVar, Self

UNSTORED = {"stored": False}  # dataclass field metadata that excludes the field from serialization


class Stored:
    """The base class of dataclasses that can be saved in a run directory. Tags and fields are part of the format."""

    classes_by_tag: ClassVar[dict[str, type]] = {}
    tag: ClassVar[str | None] = None  # None for an abstract class, which is never serialized
    is_shared: ClassVar[bool] = False  # whether instances are large and common to many fits, so saved once per run

    def __init_subclass__(cls, tag: str | None = None) -> None:
        cls.tag = tag
        if tag and Stored.classes_by_tag.setdefault(tag, cls) is not cls:
            raise TypeError(f"the tag '{tag}' already belongs to {Stored.classes_by_tag[tag].__name__}")

    def anonymize(self) -> Self:
        """Return this object without references to the training rows or their machine, for a model file."""
        return self

    def get_privacy_notice(self) -> str | None:
        """Return a notice if a model file with this object reveals training data, otherwise None."""
        return None


def get_stored_fields(instance: Any) -> dict[str, Any]:
    """Return the serialized fields of the dataclass `instance`, keyed by Python name."""
    fields = dataclasses.fields(instance)
    return {field.name: getattr(instance, field.name) for field in fields if field.metadata.get("stored", True)}


def iter_stored_objects(root: object) -> Iterator[Stored]:
    """Yield `root` if it is a `Stored` object, then each one that is nested in its fields or tuples."""
    if isinstance(root, Stored):
        yield root
        children = tuple(get_stored_fields(root).values())
    elif isinstance(root, tuple):
        children = root
    else:
        return
    for child in children:
        if isinstance(child, Stored | tuple):
            yield from iter_stored_objects(child)


def map_stored_objects[S: Stored](root: S, transform: Callable[[Any], Stored]) -> S:
    """Return a copy of `root` with `transform` applied bottom-up to each `Stored` object, preserving sharing."""
    results_by_id: dict[int, Stored] = {}

    def map_value(value: Any) -> Any:
        if isinstance(value, tuple):
            return tuple(map(map_value, value))
        if not isinstance(value, Stored):
            return value
        if id(value) not in results_by_id:
            fields = {name: map_value(field) for name, field in get_stored_fields(value).items()}
            results_by_id[id(value)] = transform(dataclasses.replace(value, **fields))  # type: ignore[type-var]
        return results_by_id[id(value)]

    return map_value(root)  # type: ignore[no-any-return]
