"""Option declarations and component discovery. Forms, flags, TOML files and the docs all read these declarations."""

import dataclasses
import math
import pkgutil
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cache
from importlib import import_module
from types import ModuleType
from typing import Any, ClassVar, Self, get_args, get_type_hints

from workbench.core.errors import InputError, format_suggestion

Value = bool | int | float | str | None
_BOOLEAN_BY_TEXT = dict.fromkeys(("true", "yes", "on", "1"), True) | dict.fromkeys(("false", "no", "off", "0"), False)


@dataclass(frozen=True, kw_only=True)
class Option:
    """The type, default, help text and constraints of one option."""

    name: str
    value_type: type
    default: Value
    help: str
    choices: tuple[str, ...] = ()
    words: tuple[str, ...] = ()  # keywords that a numeric or Boolean option also accepts, such as `auto`
    at_least: float | None = None
    above: float | None = None
    at_most: float | None = None
    parser: Callable[[str], Value] | None = None
    is_path: bool = False
    many: bool = False  # whether one value is a list of names, so that a list is not a sweep
    advanced: bool = False  # whether it is listed after the common options
    log_axis: bool = False  # whether a sweep over it is plotted on a logarithmic axis
    key: str = ""  # for a view's option: the key binding that changes it in the app
    resets: tuple[str, ...] = ()  # for a view's option: the options that are reset when it changes
    step: float = 0  # for a view's option: the increment of the + and - keys

    def parse(self, raw_value: object) -> Value:
        """Return the typed value of `raw_value`, or the default if it is empty. Raise InputError if it is invalid."""
        text = format_value(raw_value).strip()
        if not text:
            return self.default
        if self.parser:
            return self.parser(text)
        if self.value_type is bool and text not in self.words:
            if text.lower() not in _BOOLEAN_BY_TEXT:
                raise InputError(f"'{text}' is not true or false")
            return _BOOLEAN_BY_TEXT[text.lower()]
        if self.value_type in (int, float) and text not in self.words:
            return self._parse_bounded_number(text)
        if self.choices and text not in self.choices:
            raise InputError(f"'{text}' is unknown; {format_suggestion(text, self.choices)}")
        return text

    def _parse_bounded_number(self, text: str) -> int | float:
        number = parse_number(text)
        if self.value_type is int and not number.is_integer():
            raise InputError(f"must be an integer, not {text}")
        if (
            (self.at_least is not None and number < self.at_least)
            or (self.above is not None and number <= self.above)
            or (self.at_most is not None and number > self.at_most)
        ):
            raise InputError(f"must be {self.bounds_text}, not {text}")
        return int(number) if self.value_type is int else number

    def get_next_choice(self, current_choice: str) -> str | None:
        """Return the choice after `current_choice` in cyclic order, or None if the option has no fixed choices."""
        choices = ("true", "false") if self.value_type is bool else self.choices
        if not choices:
            return None
        return choices[(choices.index(current_choice) + 1) % len(choices)]

    @property
    def bounds_text(self) -> str:
        """The valid range as text, such as `at least 0 and at most 1`."""
        bounds = {"at least": self.at_least, "above": self.above, "at most": self.at_most}
        conditions = [f"{relation} {format_value(bound)}" for relation, bound in bounds.items() if bound is not None]
        return " and ".join(conditions)


def option(default: Value, help: str, **option_fields: Any) -> Any:
    """Declare a dataclass field of a `Component` as an option. `option_fields` are the other fields of `Option`."""
    return dataclasses.field(default=default, metadata={"help": help, **option_fields})


def parse_number(text: str) -> float:
    """Parse `text` as a finite float. Raise InputError otherwise."""
    try:
        number = float(text)
    except ValueError:
        hint = "; to try several values, sweep it" if "," in text or ".." in text else ""
        raise InputError(f"'{text}' is not a number{hint}") from None
    if not math.isfinite(number):
        raise InputError(f"'{text}' is not a finite number")
    return number


def parse_numbers(text: str) -> list[float]:
    """Parse `text` as non-negative numbers or fractions such as 1/3, separated by spaces or commas."""
    numbers = []
    for token in text.replace(",", " ").split() or [text]:
        numerator_text, slash, denominator_text = token.partition("/")
        denominator = parse_number(denominator_text) if slash else 1
        numerator = parse_number(numerator_text)
        if numerator < 0 or denominator <= 0:
            raise InputError(f"'{token}' is not a valid count or probability; it must be finite and at least 0")
        numbers.append(numerator / denominator)
    return numbers


def split_names(text: str) -> list[str]:
    """Split `text` into names at semicolons, or at commas if it has no semicolon."""
    separator = ";" if ";" in text else ","
    return [name.strip() for name in text.split(separator) if name.strip()]


def join_names(names: Iterable[object]) -> str:
    """Join `names` into text that `split_names` parses, even if the only name contains a comma."""
    text = ";".join(map(str, names))
    return text + ";" if "," in text and ";" not in text else text


def split_words(text: str) -> list[str]:
    """Split `text` at whitespace, commas and semicolons."""
    return re.findall(r"[^\s,;]+", text)


def format_value(value: object) -> str:
    """Return `value` in the syntax that `Option.parse` accepts."""
    if value is None:
        return ""
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, float):
        return repr(float(value)).removesuffix(".0")
    return str(value)


@dataclass(frozen=True, kw_only=True)
class Component:
    """The base class of readers, splitters, models and views: a frozen dataclass whose fields are its options."""

    name: ClassVar[str]

    @classmethod
    def get_options(cls) -> Mapping[str, Option]:
        """Return the declared options by name."""
        return _collect_options(cls)  # type: ignore[arg-type]

    @classmethod
    def get_summary(cls) -> str:
        """Return the first line of the class docstring, which is the component's help text."""
        return (cls.__doc__ or "").splitlines()[0]

    @classmethod
    def from_options(cls, section: str, raw_values: Mapping[str, object]) -> Self:
        """Build an instance by parsing `raw_values`, ignoring keys that are not options of this class.

        An InputError has the key `section.option`.
        """
        values = {}
        for name, declaration in cls.get_options().items():
            if name in raw_values:
                try:
                    values[name] = declaration.parse(raw_values[name])
                except InputError as error:
                    raise InputError(error.message, f"{section}.{name}".lstrip(".")) from None
        return cls(**values)

    def get_option_values(self) -> dict[str, Value]:
        """Return the value of each option by name."""
        return {name: getattr(self, name) for name in self.get_options()}


@cache
def _collect_options(component_class: type) -> dict[str, Option]:
    type_hints = get_type_hints(component_class)
    options = {}
    for field in dataclasses.fields(component_class):
        if "help" in field.metadata:
            union_members = get_args(type_hints[field.name])
            options[field.name] = Option(
                name=field.name,
                value_type=union_members[0] if union_members else type_hints[field.name],
                default=field.default,  # type: ignore[arg-type]
                **field.metadata,
            )
    return options


def _import_modules(package: str, exclude: str) -> Iterator[ModuleType]:
    """Import and yield every module below `package`, except those in the subpackage named `exclude`."""
    for module_info in pkgutil.iter_modules(import_module(package).__path__):
        if module_info.name != exclude:
            module_name = f"{package}.{module_info.name}"
            yield import_module(module_name)
            if module_info.ispkg:
                yield from _import_modules(module_name, exclude)


@cache
def discover_components[C: Component](package: str, base_class: type[C], exclude: str = "") -> dict[str, type[C]]:
    """Return the subclasses of `base_class` in `package` that define `name`, keyed and sorted by it.

    A new component therefore needs only a new module. The subpackage named `exclude` is not imported.
    """
    modules = list(_import_modules(package, exclude))
    classes_by_name = {
        member.name: member
        for module in modules
        for member in vars(module).values()
        if isinstance(member, type) and issubclass(member, base_class) and "name" in vars(member)
    }
    return dict(sorted(classes_by_name.items()))
