"""A terminal workbench for classification experiments. It re-exports the Python interface, `workbench.api`."""

from typing import TYPE_CHECKING, Any

from workbench import api

if TYPE_CHECKING:
    from workbench.api import *  # noqa: F403

__all__ = api.__all__


def __getattr__(name: str) -> Any:
    """Return the public attribute `name` of `workbench.api`, which imports it on first access."""
    return api.__getattr__(name)


def __dir__() -> list[str]:
    """Return the public names, for tab completion."""
    return list(__all__)
