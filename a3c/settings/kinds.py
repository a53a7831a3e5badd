"""Kinds of value. Each reads what people type, and what Python or JSON hands over."""

import json
import math
import os
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple

from a3c.errors import InputError
from a3c.settings.calls import NO_WRAPPERS, Call

_MULTIPLES = {"k": 1e3, "m": 1e6, "b": 1e9, "g": 1e9}
_SECONDS = {"s": 1, "m": 60, "min": 60, "h": 3600, "d": 86400}
_TRUTHS = {"true": True, "yes": True, "on": True, "1": True}
_TRUTHS |= {"false": False, "no": False, "off": False, "0": False}


@dataclass(frozen=True)
class Kind:
    metavar: str
    expected: str
    convert: Callable[[Any], Any]
    many: bool = False  # several values may follow the flag
    bare: bool = False  # the flag may stand with no value, which means True
    repeats: bool = False  # the flag may be given several times

    def read(self, value: Any, name: str) -> Any:
        try:
            return self.convert(value)
        except InputError as error:
            raise InputError(f"{name} {error}") from None
        except (ValueError, TypeError, LookupError, OverflowError, RuntimeError):
            raise InputError(f"{name} must be {self.expected}, not {value!r:.80}.") from None


class Interval(NamedTuple):
    """Every so many seconds, or every so many steps."""

    amount: float
    in_seconds: bool

    @classmethod
    def of(cls, text: str) -> "Interval":
        # Case matters here alone: 10m is ten minutes and 10M is ten million steps.
        if text.endswith(tuple(_SECONDS)):
            return cls(_seconds(text), True)
        return cls(_within(_whole(text), 1, 1e15), False)

    def periods(self, step: int, seconds: float) -> int:
        """How many whole periods have passed."""
        return int((seconds if self.in_seconds else step) // self.amount)


def whole(low: int, high: int) -> Kind:
    expected = f"a whole number from {low:,} to {high:,}"
    return Kind("N", expected, lambda value: _within(_whole(value), low, high))


def number(low: float, high: float) -> Kind:
    expected = f"a number from {low:g} to {high:g}"
    return Kind("X", expected, lambda value: _within(float(str(value)), low, high))


def choice(*names: str) -> Kind:
    spellings = {name.lower(): name for name in names}
    return Kind(
        "|".join(names), " or ".join(names), lambda value: spellings[str(value).strip().lower()]
    )


def wholes(low: int, high: int) -> Kind:
    def convert(value: Any) -> tuple[int, ...]:
        parts = value if isinstance(value, Iterable) and not isinstance(value, str) else [value]
        words = " ".join(map(str, parts)).replace(",", " ").split()
        _within(len(words), 1, 1024)
        return tuple(_within(_whole(word), low, high) for word in words)

    return Kind("N...", f"whole numbers from {low:,} to {high:,}", convert, many=True)


def _within(value: Any, low: float, high: float) -> Any:
    if not low <= value <= high:  # NaN fails both comparisons
        raise ValueError
    return value


def _with_unit(value: Any, units: dict[str, Any]) -> float:
    text = str(value).strip().lower()
    unit = next((unit for unit in units if text.endswith(unit)), "")
    return float(text.removesuffix(unit)) * float(units.get(unit, 1))


def _whole(value: Any) -> int:
    amount = _with_unit(re.sub(r",(?=\d{3}\b)", "", str(value)), _MULTIPLES)
    if not math.isclose(amount, round(amount), rel_tol=1e-15):
        raise ValueError
    return round(amount)


def _seconds(value: Any) -> float:
    return float(_within(_with_unit(value, _SECONDS), 0.001, 1e10))


def _interval(value: Any) -> str:
    Interval.of(str(value))
    return str(value)


def _text(value: Any) -> str:
    if not isinstance(value, str) or not value.strip() or "\0" in value:
        raise ValueError
    return value


def _name(value: Any) -> str:
    name = _text(str(value))
    if name.startswith(".") or re.search(r'[\\/:*?"<>|\x00-\x1f]', name) or len(name) > 100:
        raise ValueError
    return name


def _json_object(value: Any) -> dict[str, Any]:
    found = json.loads(value) if isinstance(value, str) else value
    if not isinstance(found, dict):
        raise ValueError
    return dict(json.loads(json.dumps(found, allow_nan=False, default=_refuse_object)))


def _refuse_object(value: object) -> None:
    plain = "Convert it with .tolist(), or" if hasattr(value, "tolist") else "Instead,"
    raise InputError(
        f"is saved as JSON, which cannot hold the {type(value).__name__} in it. {plain} give a "
        "function that makes the environment: a3c.train(lambda: gym.make(id, name=value)). For an "
        "encoder, set the value in a subclass."
    )


def _bool_or_path(value: Any) -> Any:
    return _TRUTHS[str(value).lower()] if str(value).lower() in _TRUTHS else PATH.convert(value)


def _calls(value: Any) -> tuple[str, ...]:
    texts = [value] if isinstance(value, str) else [*value] or [NO_WRAPPERS]
    return tuple(NO_WRAPPERS if _text(x).lower() == NO_WRAPPERS else str(Call.of(x)) for x in texts)


def _class_name(value: Any) -> str:
    if "(" in (name := _text(value).strip()):
        raise InputError("takes a name alone. Give its arguments as JSON, in --encoder-kwargs.")
    return name


def _words(value: Any) -> tuple[str, ...]:
    return tuple(dict.fromkeys(map(_text, [value] if isinstance(value, str) else value)))


BOOL = Kind("[BOOL]", "True or False", lambda value: _TRUTHS[str(value).lower()], bare=True)
ID = Kind("ID", "an environment id such as PongNoFrameskip-v4", lambda value: _text(value).strip())
NAME = Kind("NAME", 'up to 100 characters, with no leading dot and none of \\/:*?"<>|', _name)
PATH = Kind("PATH", "a path", lambda value: os.path.expanduser(_text(os.fspath(value))))
DURATION = Kind("TIME", "a time such as 90s, 10m or 2h", _seconds)
INTERVAL = Kind("TIME|STEPS", "a time such as 30s or 10m, or steps such as 100k or 1M", _interval)
JSON_OBJECT = Kind("JSON", 'a JSON object such as {"size": 5}', _json_object)
BOOL_OR_PATH = Kind("[PATH]", "a path, True or False", _bool_or_path, bare=True)
CLASS = Kind("module:Class", "a name such as my_module:MyEncoder", _class_name)
CALLS = Kind(
    "module:Name", "like module:Name(key=value), with literals as values", _calls, repeats=True
)
KEYS = Kind("KEY...", "one or more names", _words, many=True, repeats=True)
