"""Reading a settings.json, or part of one."""

from pathlib import Path
from typing import Any, NamedTuple

from a3c.errors import InputError
from a3c.settings.fields import parse
from a3c.settings.files import read_object
from a3c.settings.kinds import JSON_OBJECT, whole
from a3c.settings.presets import DERIVED
from a3c.version import __version__

FORMAT_VERSION = 2  # of a run's folder as a whole; settings.json and summary.json carry it


class Stored(NamedTuple):
    values: dict[str, Any]
    derived: frozenset[str] | None = frozenset()  # as in Settings; format 1 does not record it

    @property
    def chosen(self) -> dict[str, Any]:
        return {k: v for k, v in self.values.items() if k not in (self.derived or ())}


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
    if version == 1:  # there, False was the default of `sample`
        return Stored({k: v for k, v in values.items() if (k, v) != ("sample", False)}, None)
    # The file may have been edited. A value that differs from the derived one has been chosen, and
    # the others are derived again if a setting that they follow from has changed.
    stored = Stored(values, frozenset(k for k in DERIVED if derived.get(k, ...) == values.get(k)))
    edited = any(values.get(name, value) != value for name, value in inputs.items())
    return Stored(stored.chosen) if edited else stored
