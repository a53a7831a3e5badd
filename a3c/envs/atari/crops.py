"""config.json: which rows of each game's screen the agent sees."""

import difflib
from pathlib import Path
from typing import Any, NamedTuple

from a3c.envs.ids import atari_games
from a3c.errors import InputError
from a3c.settings.files import read_object
from a3c.settings.kinds import whole
from a3c.settings.shipped import shipped


class Crop(NamedTuple):
    crop1: int
    crop2: int
    dimension2: int = 80  # only the frames of old models use it

    @property
    def rows(self) -> slice:
        return slice(self.crop1, self.crop2 + 160)


_RANGES = {"crop1": whole(0, 209), "crop2": whole(-159, 160), "dimension2": whole(1, 1000)}


def crop_for(game: str, config: str | None) -> Crop | None:
    """None if the file has neither that game nor a default."""
    crops = read_crops(Path(config) if config else shipped("config.json"))
    return crops.get(_key(game), crops.get("default"))


def read_crops(path: Path) -> dict[str, Crop]:
    crops = {}
    for name, entry in read_object(path).items():
        where = f"{path}, key {name!r:.80}"
        if _key(name) in crops:
            raise InputError(f"{where}: it appears twice.")
        crops[_key(name)] = _crop(entry, where)
    return crops


def config_warnings(game: str, config: str | None) -> list[str]:
    """Ways in which the user's crop may not be the one in effect."""
    if config:
        keys = set(read_crops(Path(config)))
        unknown = keys - {_key(known) for known in atari_games()}
        near = [] if _key(game) in keys else difflib.get_close_matches(_key(game), unknown, 1)
        return [f"{config} has no crop for {game}. Is its key {key!r} a typo?" for key in near]
    try:
        local = read_crops(Path("config.json"))
    except InputError:
        return []  # absent, or some other program's
    if not local or local == read_crops(shipped("config.json")):
        return []
    return ["The config.json in this folder is not used. Add --env-config config.json to use it."]


def _key(name: str) -> str:
    return "".join(letter for letter in name.lower() if letter.isalnum())


def _crop(entry: Any, where: str) -> Crop:
    if not isinstance(entry, dict):
        raise InputError(f'{where}: expected an object such as {{"crop1": 34, "crop2": 34}}.')
    values = {}
    for name, value in entry.items():
        key = _key(name)
        if key not in _RANGES:
            raise InputError(f"{where}: unknown key {name!r:.80}. Use {', '.join(_RANGES)}.")
        if key in values:
            raise InputError(f"{where}: {key} appears twice.")
        values[key] = _RANGES[key].read(value, f"{where}: {key}")
    if missing := sorted({"crop1", "crop2"} - set(values)):
        raise InputError(f"{where}: the crop has no {' and no '.join(missing)}.")
    crop = Crop(**values)
    if crop.rows.start >= crop.rows.stop:
        raise InputError(f"{where}: the crop is empty. It keeps rows crop1 up to crop2 + 160.")
    return crop
