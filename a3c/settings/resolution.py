"""Resolving a run's settings. Typed flags override stored values, which override the defaults."""

from collections.abc import Callable, Mapping
from typing import Any

from a3c.settings.fields import Settings
from a3c.settings.presets import DERIVED, DERIVED_FROM, Context, defaults
from a3c.settings.stored import Stored

ContextOf = Callable[[Mapping[str, Any]], Context]


def resolve(typed: Mapping[str, Any], stored: Stored, context_of: ContextOf) -> Settings:
    """A stored default is kept until something that it follows from is changed."""
    if (derived := stored.derived) is None:  # format 1, where the preset implied the encoder
        values = stored.values | {**typed}
        if values.get("env") == stored.values.get("env"):
            stored = stored._replace(values={"state_independent_std": False} | stored.values)
        if values.get("preset") != "classic" and context_of(values).atari:
            stored = stored._replace(values={"encoder": "patches"} | stored.values)
        derived = _equal_to_defaults(stored, context_of)
    changed = any(typed[name] != stored.values.get(name) for name in DERIVED_FROM & typed.keys())
    given = {k: v for k, v in stored.values.items() if not (changed and k in derived)} | {**typed}
    return Settings(
        **defaults(given, context_of(given)) | given,
        derived=derived - typed.keys() | DERIVED - given.keys(),
        typed=frozenset(typed),
    )


def _equal_to_defaults(stored: Stored, context_of: ContextOf) -> frozenset[str]:
    """Where a file does not say which values were chosen, those that equal a default were not."""
    inputs = {name: value for name, value in stored.values.items() if name in DERIVED_FROM}
    inputs.setdefault("state_independent_std", False)  # which selects the defaults of format 1
    usual = Settings(**defaults(inputs, context_of(inputs))).values
    return frozenset(k for k in DERIVED - DERIVED_FROM if stored.values.get(k) == usual[k])
