"""Reading a settings.json, or part of one, and laying changes over it."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

from a3c.errors import InputError
from a3c.settings.fields import parse
from a3c.settings.files import read_object
from a3c.settings.kinds import JSON_OBJECT, whole
from a3c.settings.presets import DERIVED, DERIVED_FROM, resolve
from a3c.version import __version__

FORMAT_VERSION = 2  # of a run's folder as a whole; settings.json and summary.json carry it


class Stored(NamedTuple):
    values: dict[str, Any]
    derived: frozenset[str] = (
        frozenset()
    )  # defaults that followed other settings: nobody chose them

    @property
    def chosen(self) -> dict[str, Any]:
        return {name: value for name, value in self.values.items() if name not in self.derived}

    def changed_by(self, typed: Mapping[str, Any]) -> "Stored":
        """The derived values stay as they are until something that they follow is changed. They
        are then left out, to be derived again."""
        if any(typed[name] != self.values.get(name) for name in DERIVED_FROM & typed.keys()):
            return Stored({**self.chosen, **typed})
        return Stored({**self.values, **typed}, self.derived - typed.keys())


def read_settings(path: Path) -> Stored:
    found = read_object(path)
    given = {key.lower().replace("-", "_"): value for key, value in found.items()}
    try:
        if len(given) < len(found):
            raise InputError("a setting appears twice, spelt in two ways.")
        version = whole(1, 10**6).read(
            given.pop("format_version", FORMAT_VERSION), "format_version"
        )
        if version > FORMAT_VERSION:
            raise InputError(
                f"it is in format {version}, and a3c {__version__} reads up to {FORMAT_VERSION}. "
                "Upgrade a3c."
            )
        derived, inputs = (
            parse(JSON_OBJECT.read(given.pop(key, {}), key)) for key in ("derived", "derived_from")
        )
        values = parse({key: given[key] for key in given if key not in ("versions", "command")})
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    if version == 1:
        return _from_format_1(values)
    # The file may have been edited: a value that differs from what was derived has been chosen.
    unedited = frozenset(name for name in derived if derived[name] == values.get(name))
    edited = {
        name: values[name] for name in inputs.keys() & values.keys() if values[name] != inputs[name]
    }
    return Stored(values | {name: inputs[name] for name in edited}, unedited & DERIVED).changed_by(
        edited
    )


def _from_format_1(values: dict[str, Any]) -> Stored:
    """It does not say what was chosen, so whatever equals its default counts as not chosen."""
    values = {name: value for name, value in values.items() if (name, value) != ("sample", False)}
    inputs = {name: values[name] for name in DERIVED_FROM & values.keys()}
    # Only the defaults outside Atari leave the rewards raw.
    defaults = resolve(inputs, atari=values.get("rewards") != "raw", cores=2)
    same = (name for name in DERIVED & values.keys() if values[name] == getattr(defaults, name))
    return Stored(values, frozenset(same) - DERIVED_FROM)
