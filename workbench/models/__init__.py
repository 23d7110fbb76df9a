"""Classification models, which are discovered from the modules of this package."""

from collections.abc import Mapping
from functools import cache

from workbench.core.options import discover_components
from workbench.models.base import Model


@cache
def get_model_registry() -> Mapping[str, type[Model]]:
    """Return the model classes by name."""
    return discover_components(__name__, Model, exclude="solvers")  # importing the solvers would load Numba
