"""Preferences and app state that persist between launches. They are not essential, so I/O errors are ignored."""

import json
import os
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, ClassVar

from workbench.core.errors import InputError
from workbench.core.options import Component, option
from workbench.core.system.paths import get_home_path, write_private_text


@dataclass(frozen=True, kw_only=True)
class Preferences(Component):
    """The user's preferences for the app."""

    name: ClassVar[str] = "settings"

    theme: str = option(
        "dark", "The color theme; `terminal` uses the terminal's colors.", choices=("dark", "light", "terminal")
    )
    drawing: str = option(
        "auto",
        "The character set of charts; `auto` is braille, or ASCII under LANG=C.",
        choices=("auto", "braille", "blocks", "ascii"),
    )
    mouse: bool = option(True, "Whether the app captures the mouse; applies from the next launch.")
    cluster: str | None = option(None, "A Dask scheduler's address, for the app's runs.")

    @classmethod
    def load(cls) -> Preferences:
        """Load the saved preferences. Environment variables such as WORKBENCH_THEME take precedence."""
        values: dict[str, Any] = {}
        with suppress(InputError):
            values = cls.from_options("", load_state(cls.name)).get_option_values()
        for name in cls.get_options():
            override = os.environ.get(f"WORKBENCH_{name.upper()}")
            if override:
                values[name] = override
        return cls.from_options("", values)


def load_state(name: str) -> dict[str, Any]:
    """Return the values saved as `name`, or an empty dict if the file is missing or invalid."""
    with suppress(OSError, ValueError, TypeError):
        return dict(json.loads(get_home_path(f"{name}.json").read_bytes()))
    return {}


def save_state(name: str, values: dict[str, Any]) -> None:
    """Save `values` as the JSON file `name` in the home directory."""
    with suppress(OSError):
        write_private_text(json.dumps(values), get_home_path(f"{name}.json"))
