"""Feature steps, one per module, that turn columns into a feature matrix. Steps are fitted on training rows only."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from typing import ClassVar, Self

from workbench.core.estimator import InputRequirements
from workbench.core.options import Component, Option, Value, discover_components
from workbench.preprocessing.base import FeatureStep


@cache
def get_step_registry() -> Mapping[str, type[FeatureStep]]:
    """Return the step classes by name, in the order in which they are applied."""
    step_classes = discover_components(__name__, FeatureStep)
    return dict(sorted(step_classes.items(), key=lambda item: item[1].order))


@dataclass(frozen=True, kw_only=True)
class FeatureConfig(Component):
    """The preprocessing steps that turn columns into features."""

    name: ClassVar[str] = "features"
    steps: tuple[FeatureStep, ...]

    @classmethod
    def get_options(cls) -> Mapping[str, Option]:
        return {name: option for step in get_step_registry().values() for name, option in step.get_options().items()}

    @classmethod
    def from_options(cls, section: str, raw_values: Mapping[str, object]) -> Self:
        return cls(steps=tuple(step.from_options(section, raw_values) for step in get_step_registry().values()))

    def get_option_values(self) -> dict[str, Value]:
        return {name: value for step in self.steps for name, value in step.get_option_values().items()}

    def __getitem__[S: FeatureStep](self, step_class: type[S]) -> S:
        return next(step for step in self.steps if isinstance(step, step_class))

    def is_supervised(self, requirements: InputRequirements) -> bool:
        """Return whether any step uses the training labels for a model with `requirements`."""
        return any(step.is_supervised(requirements) for step in self.steps)
