"""Splitters, which divide a dataset's rows into training and test sets."""

from collections.abc import Mapping
from functools import cache

from workbench.core.options import Value, discover_components
from workbench.model_selection.base import Splitter


@cache
def get_splitter_registry() -> Mapping[str, type[Splitter]]:
    """Return the splitter classes, keyed by their value of split.kind."""
    return discover_components(__name__, Splitter)


def build_splitter(option_values: Mapping[str, Value]) -> Splitter:
    """Build the splitter that the `split.` keys of `option_values` describe."""
    split_options = {
        key.removeprefix("split."): value for key, value in option_values.items() if key.startswith("split.")
    }
    splitter_class = get_splitter_registry()[str(split_options["kind"])]
    return splitter_class.from_options("split", split_options)
