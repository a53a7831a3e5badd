"""What an environment id means: Atari's families since 2017, and Gymnasium's registry."""

import difflib
import functools
import importlib
import importlib.util
import re
import sys
from dataclasses import dataclass

import gymnasium as gym
from ale_py import roms
from gymnasium.envs.registration import EnvSpec

from a3c.envs.user_code import import_module
from a3c.errors import InputError

# The emulator has these for two players only, and ends the whole process if asked to load one.
_UNPLAYABLE = {"combat", "joust", "maze_craze", "warlords"}


@dataclass(frozen=True)
class AtariId:
    id: str
    game: str
    rom: str
    skips: tuple[int, ...] | None  # frames per step, drawn at random; None leaves it to us
    sticky: float  # chance that a frame repeats the previous frame's action


@functools.cache
def atari_games() -> dict[str, str]:
    """The name of each playable game, such as MsPacman, and of its ROM."""
    playable = sorted(set(roms.get_all_rom_ids()) - _UNPLAYABLE)
    return {rom.title().replace("_", ""): rom for rom in playable}


@functools.cache
def _atari_ids() -> dict[str, AtariId]:
    found = []
    for game, rom in atari_games().items():
        # With a skip of 4 the lasers of Space Invaders blink in step, and are never seen.
        fixed = (3,) if game == "SpaceInvaders" else (4,)
        found.append(AtariId(f"ALE/{game}-v5", game, rom, (4,), 0.25))
        for family, skips in [("", (2, 3, 4)), ("NoFrameskip", None), ("Deterministic", fixed)]:
            for version, sticky in [("v0", 0.25), ("v3", 0.0), ("v4", 0.0)]:
                found.append(AtariId(f"{game}{family}-{version}", game, rom, skips, sticky))
    return {entry.id.lower(): entry for entry in found}


def atari_id(env_id: str) -> AtariId | None:
    return _atari_ids().get(env_id.lower())


def names_a_function(env_id: str) -> bool:
    """Whether it has the form of the ids that `id_for` makes up."""
    return bool(re.fullmatch(r"\w+\.\w+(\.[0-9a-f]{8})?", env_id))


def canonical(env_id: str) -> str:
    """The proper spelling of an id that the user typed. Imports the module of a `module:Id`."""
    if atari := atari_id(env_id):
        return atari.id
    module, colon, _ = env_id.rpartition(":")
    if colon:
        import_module(module)
    return module + colon + registered(env_id).id


def registered(env_id: str) -> EnvSpec:
    """Gymnasium's entry for an id. Never imports, since the id may come from a stranger's file."""
    module, colon, name = env_id.rpartition(":")
    if colon and module not in sys.modules:
        raise InputError(
            f"This model plays {env_id}, and a file alone never makes a3c import code. "
            f"If you trust the module {module}, name it: a3c eval MODEL --env {env_id}"
        )
    others = {
        known: spec
        for known, spec in gym.registry.items()
        if not str(spec.entry_point).startswith("ale_py")
    }
    matches = [spec for known, spec in others.items() if known.lower() == name.lower()]
    if matches:
        return others.get(name, matches[0])
    if names_a_function(env_id):
        raise InputError(
            f"{env_id!r:.200} is no environment's id. If a Python function made the environment, "
            "hand it over again: a3c.evaluate(model, env=function), or "
            "a3c.train(function, resume=True)."
        )
    advice = _advice(name[:200], [*others], has_module=bool(colon))
    raise InputError(f"There is no playable environment called {env_id!r:.200}. {advice}")


def _advice(name: str, others: list[str], *, has_module: bool) -> str:
    if "-ram" in name.lower() and (pixels := atari_id(re.sub("-ram", "", name, flags=re.I))):
        return (
            "ale-py no longer has RAM ids. To train on RAM, call from Python: "
            f'a3c.train(lambda: gym.make("ale_py:ALE/{pixels.game}-v5", obs_type="ram")). '
            f"For pixels, use {pixels.id}."
        )
    package = re.split(r"\W", name.lower())[0]
    if package and not has_module and importlib.util.find_spec(package):
        return f"If the package {package} registers it, type --env {package}:{name}"
    atari = [entry.id for entry in _atari_ids().values() if not entry.id.endswith("-v3")]
    spellings = {known.lower(): known for known in [*atari, *others]}
    near = difflib.get_close_matches(name.lower(), spellings, n=4, cutoff=0.6)
    closest = f"The closest ids that work: {', '.join(spellings[known] for known in near)}. "
    return (closest if near else "") + (
        "If a package or a file of yours registers it, install that and put its module first, as "
        f"in --env {package if package and not near else 'module'}:{name}"
    )


def file_stem(env_id: str) -> str:
    return env_id.replace("/", "_").replace(":", "_")
