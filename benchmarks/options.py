"""The options that the timed benchmarks share, checked before any training starts."""

import re
from collections.abc import Sequence
from pathlib import Path

import click


def has_limit(flags: Sequence[str]) -> bool:
    return bool(_names(flags) & {"--max-time", "--max-steps"})


def require_limit(flags: Sequence[str]) -> None:
    if not has_limit(flags):
        raise click.UsageError("Give --max-time or --max-steps, or a run may never end.")


def _names(flags: Sequence[str]) -> set[str]:
    return {flag.partition("=")[0] for flag in flags}


def _seeds(context: click.Context, option: click.Parameter, text: str) -> list[int]:
    if not re.fullmatch(r"\d+(,\d+)*", text):
        raise click.BadParameter("give whole numbers, as in 1,2,3.")
    return list(dict.fromkeys(map(int, text.split(","))))


def _flags(context: click.Context, option: click.Parameter, flags: Sequence[str]) -> Sequence[str]:
    if _names(flags) & {"--seed", "-s"}:
        raise click.UsageError("Use --seeds here, so that each result bears its own seed.")
    return flags


env = click.option("--env", default="PongNoFrameskip-v4", show_default=True)
seeds = click.option(
    "--seeds", default="1", show_default=True, callback=_seeds, help="Separated by commas."
)
keep = click.option("--keep", type=Path, help="Keep the runs in this folder.")
flags = click.argument("flags", nargs=-1, type=click.UNPROCESSED, callback=_flags)
