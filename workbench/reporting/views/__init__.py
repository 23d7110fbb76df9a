"""Views of a dataset or a run, one per module. Each is available in the app, on the command line and in exports."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from typing import Any, ClassVar

from workbench.core.errors import InputError, format_suggestion
from workbench.core.options import Component, discover_components, option, split_words
from workbench.reporting.views.base import View


@cache
def get_view_registry() -> Mapping[str, type[View[Any]]]:
    """Return every view class by name, in display order."""
    view_classes = discover_components(__name__, View)
    return dict(sorted(view_classes.items(), key=lambda item: item[1].order))


def _parse_view_names(text: str) -> str:
    names = split_words(text)
    for name in names:
        if name not in get_view_registry():
            raise InputError(f"there is no view '{name}'; {format_suggestion(name, get_view_registry())}")
    return " ".join(names)


@dataclass(frozen=True, kw_only=True)
class ViewSelection(Component):
    """The declaration of `view.show`."""

    name: ClassVar[str] = "shown"
    show: str | None = option(
        None, "The views to print, and the one that the app opens.", parser=_parse_view_names, many=True
    )


def get_view_components() -> list[type[Component]]:
    """Return the components that declare the `view.` keys."""
    return [ViewSelection, *get_view_registry().values()]
