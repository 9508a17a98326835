"""Frozen settings that check themselves against their own annotations."""

import dataclasses
import numbers
import types
import typing
from collections.abc import Mapping
from typing import Annotated, Any, ClassVar, Literal, Self, dataclass_transform

from foresight_isaac.core.errors import InputError, unknown


@dataclasses.dataclass(frozen=True)
class Within:
    """Inclusive bounds on a number, or on the length of a list."""

    low: float
    high: float


Coordinate = Annotated[float, Within(-1e5, 1e5)]
Weight = Annotated[float, Within(0, 1e6)]
Positive = Annotated[float, Within(1e-4, 1e4)]
Gap = Annotated[float, Within(0, 10)]
Vector3 = tuple[Coordinate, Coordinate, Coordinate]

_HINTS: dict[type, dict[str, Any]] = {}


class SettingError(InputError):
    """A problem with the value at a dotted key."""

    def __init__(self, key: str, problem: str) -> None:
        super().__init__(f"{key}: {problem}" if key else problem)
        self.key, self.problem = key, problem


@dataclass_transform(frozen_default=True, kw_only_default=True)
class Settings:
    """Subclasses become frozen, keyword-only dataclasses that are validated on creation."""

    __dataclass_fields__: ClassVar[dict[str, Any]]

    def __init_subclass__(cls) -> None:
        dataclasses.dataclass(frozen=True, kw_only=True)(cls)

    def __post_init__(self) -> None:
        for name, hint in _hints(type(self)).items():
            object.__setattr__(self, name, _convert(hint, getattr(self, name), name))
        self.check()

    def check(self) -> None:
        """Raise `SettingError` where fields contradict each other."""

    @classmethod
    def from_table(cls, table: Mapping[str, Any]) -> Self:
        """Build from a TOML or JSON table, refusing unknown and missing keys."""
        fields = dataclasses.fields(cls)
        for key in table:
            if key not in _hints(cls):
                raise SettingError("", unknown("key", key, _hints(cls)))
        for field in fields:
            if field.name not in table and field.default is dataclasses.MISSING:
                wanted = _describe(_hints(cls)[field.name])
                raise SettingError(field.name, f"missing; expected {wanted}")
        return cls(**table)


def _hints(cls: type) -> dict[str, Any]:
    if cls not in _HINTS:
        hints = typing.get_type_hints(cls, include_extras=True)
        _HINTS[cls] = {field.name: hints[field.name] for field in dataclasses.fields(cls)}
    return _HINTS[cls]


def _unwrap(hint: Any) -> tuple[Any, Any, tuple[Any, ...], Within]:
    bounds = Within(-1e300, 1e300)
    if typing.get_origin(hint) is Annotated:
        hint, bounds = typing.get_args(hint)
    origin = typing.get_origin(hint)
    return (
        hint,
        typing.Union if origin is types.UnionType else origin,
        typing.get_args(hint),
        bounds,
    )


def _describe(annotation: Any) -> str:
    hint, origin, args, bounds = _unwrap(annotation)
    if origin is typing.Union:
        return " or ".join(_describe(arg) for arg in args if arg is not types.NoneType)
    if origin is Literal:
        return "one of " + ", ".join(args)
    span = f"from {bounds.low:g} to {bounds.high:g}" if bounds.high < 1e300 else ""
    if origin is tuple:
        if args[-1] is ...:
            return f"a list with a length {span}" if span else "a list"
        return f"a list of {len(args)} numbers"
    names = {float: f"a finite number {span}", int: f"a whole number {span}"}
    return (names | {bool: "true or false", str: "text"}).get(hint, "a table").strip()


def _convert(annotation: Any, value: Any, key: str) -> Any:
    hint, origin, args, bounds = _unwrap(annotation)
    if origin is typing.Union:
        return _convert_either(annotation, value, key)
    if origin is Literal:
        if value not in args:
            raise SettingError(key, unknown("name", value, args))
        return value
    if origin is tuple:
        items = value.tolist() if hasattr(value, "tolist") else value
        if isinstance(items, list | tuple) and bounds.low <= len(items) <= bounds.high:
            hints = args[:1] * len(items) if args[-1] is ... else args
            if len(hints) == len(items):
                pairs = enumerate(zip(hints, items, strict=True))
                return tuple(_convert(kind, item, f"{key}[{i}]") for i, (kind, item) in pairs)
    elif hint in (int, float):
        kind = numbers.Integral if hint is int else numbers.Real
        is_number = isinstance(value, kind) and not isinstance(value, bool)
        if is_number and bounds.low <= value <= bounds.high:
            return hint(value)
    elif isinstance(value, hint):
        return value
    elif issubclass(hint, Settings) and isinstance(value, Mapping):
        try:
            return hint.from_table(value)
        except SettingError as error:
            raise SettingError(f"{key}.{error.key}".rstrip("."), error.problem) from None
    raise _mismatch(annotation, value, key)


def _convert_either(union: Any, value: Any, key: str) -> Any:
    for option in typing.get_args(union):
        try:
            return _convert(option, value, key)
        except SettingError as error:
            if (
                error.key != key
            ):  # The outer shape fitted, so the inner complaint is the useful one.
                raise
    raise _mismatch(union, value, key)


def _mismatch(annotation: Any, value: Any, key: str) -> SettingError:
    shown = repr(value)
    shown = shown if len(shown) < 60 else shown[:57] + "..."
    return SettingError(key, f"expected {_describe(annotation)}, got {shown}")
