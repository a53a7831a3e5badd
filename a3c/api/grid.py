"""The runs of a sweep: every combination of environments, varied settings and seeds."""

import itertools
import re
import zlib
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from a3c.api.plan import resolve_settings
from a3c.envs.atari.scores import ATARI_5, references
from a3c.envs.ids import atari_games
from a3c.errors import InputError
from a3c.runs.folder import RunFolder
from a3c.runs.groups import BUDGETS, INCIDENTAL, value_text
from a3c.settings import Settings, flag, parse
from a3c.settings.stored import Stored, read_settings

_LONGEST_NAME = 80  # before the seed


class Cell(NamedTuple):
    typed: dict[str, Any]
    settings: Settings
    folder: RunFolder


def grid(
    name: str,
    envs: Sequence[str],
    seeds: Sequence[int],
    vary: Sequence[str],
    typed: dict[str, Any],
    from_file: Stored,
) -> list[Cell]:
    """All runs of the first seed come first. Whatever is wrong with any run is raised now."""
    varied = dict(map(_varied, vary))
    if len(varied) < len(vary) or varied.keys() & typed.keys():
        raise InputError("Give each setting once, either as a flag or in one --vary.")
    if incidental := varied.keys() & {*INCIDENTAL}:
        raise InputError(
            f"{flag(min(incidental))} does not change what is learned, so it cannot vary."
        )
    cells = {}
    for seed, env, values in itertools.product(
        seeds, _expanded(envs), itertools.product(*varied.values())
    ):
        own = dict(zip(varied, values, strict=True))
        flags = typed | own | {"seed": seed, "run_name": f"{_stem(name, own)}-seed{seed}"}
        settings = resolve_settings(flags | ({"env": env} if env else {}), from_file)
        if not (settings.max_steps or settings.max_time):
            raise InputError(
                "A sweep needs --max-steps or --max-time, or its first run may never end."
            )
        folder = RunFolder.named(settings.log_dir, settings.env, flags["run_name"])
        # The mode is named, or else it would differ with the machine and with a varied --workers.
        flags |= {"env": settings.env, "mode": settings.mode}
        cells[folder.path] = Cell(flags, settings, folder)
    begun = next((cell.folder for cell in cells.values() if cell.folder.has_begun), None)
    if begun and "workers" not in {*typed, *varied, *from_file.values}:
        # Its default follows the machine, and a sweep may be continued or shared on another.
        workers = {"workers": read_settings(begun.settings).values["workers"]}
        return grid(name, envs, seeds, vary, typed | workers, from_file)
    for cell in cells.values():
        _refuse_other_settings(cell)
    return list(cells.values())


def share(cells: list[Cell], shard: str | None) -> list[Cell]:
    """Shard N is shard 0, so that a job array may count from 0 or from 1."""
    match = re.fullmatch(r"(\d{1,9})/([1-9]\d{0,8})", shard or "0/1")
    if not match or int(match[1]) > int(match[2]):
        raise InputError(f"--shard must be K/N, such as 2/8, with K at most N, not {shard!r:.80}.")
    return cells[int(match[1]) % int(match[2]) :: int(match[2])]


def _expanded(envs: Sequence[str]) -> list[str | None]:
    sets: dict[str, Mapping[str, Any]] = {"atari5": ATARI_5, "atari57": references()}
    ids = {
        name: [f"ALE/{game}-v5" for game, rom in atari_games().items() if rom in roms]
        for name, roms in sets.items()
    }
    return [each for env in envs for each in ids.get(env.lower(), [env])] or [None]


def _varied(text: str) -> tuple[str, list[Any]]:
    """From `lr=1e-3,3e-4`. A comma inside brackets or quotes belongs to its value."""
    key, equals, rest = text.partition("=")
    if (name := key.strip("-").replace("-", "_")) in ("env", "seed", "run_name") or not equals:
        raise InputError(
            f"--vary takes a setting and its values, as in lr=1e-3,3e-4, not {text!r:.80}. "
            "Environments go in --env, and seeds in --seeds."
        )
    values, depth = [""], 0
    for token in re.findall(r"""(?s)"(?:\\.|[^"\\])*"|'[^']*'|.""", rest):
        depth += (token in ("(", "[", "{")) - (token in (")", "]", "}"))
        if token == "," and not depth:
            values.append("")
        else:
            values[-1] += token
    return name, [parse({name: value.strip()})[name] for value in values]


def _stem(name: str, varied: dict[str, Any]) -> str:
    """If a value does not fit in a folder's name, a checksum keeps the names distinct."""
    text = "-".join([name, *(f"{key}={value_text(value)}" for key, value in varied.items())])
    safe = re.sub(r"[^\w=.+-]+", "_", text)[:_LONGEST_NAME]
    return text if safe == text else f"{safe[: _LONGEST_NAME - 9]}-{zlib.crc32(text.encode()):08x}"


def _refuse_other_settings(cell: Cell) -> None:
    """A run from an earlier, different sweep of this name must not pass for one of this."""
    if not cell.folder.has_begun:
        return
    stored, ours = read_settings(cell.folder.settings), cell.settings
    chosen = stored.chosen.keys() | (ours.values.keys() - ours.derived)
    if ours.state_independent_std is None:  # it follows from the actions, which are not known yet
        chosen.discard("state_independent_std")
    for name in sorted(chosen - {*INCIDENTAL, *BUDGETS}):
        if stored.values.get(name) != ours.values[name] and (name in ours.typed or not ours.load):
            theirs = value_text(stored.values.get(name))
            raise InputError(
                f"The run {cell.folder.path} has {flag(name)} {theirs}, and this sweep has "
                f"{value_text(ours.values[name])}. Choose another --name."
            )
