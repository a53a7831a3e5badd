"""Flags, made from the declarations of the settings."""

import re
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import click

from a3c.errors import InputError
from a3c.settings import flag
from a3c.settings.fields import Option
from a3c.settings.kinds import BOOL

CONTEXT = {"help_option_names": ["-h", "--help"], "max_content_width": 110}


def flags(options: Mapping[str, Option]) -> Callable[[Any], Any]:
    """Each arrives as the text that was typed, or as None: the settings do the checking."""

    def decorate(function: Any) -> Any:
        for name, option in reversed(list(options.items())):
            bare: dict[str, Any] = {"is_flag": False, "flag_value": "True"}
            function = click.option(
                *filter(None, (option.short, flag(name), name)),
                metavar=option.kind.metavar,
                help=option.help + _default(name, option),
                **(bare if option.kind.bare else {}),
            )(function)
        return function

    return decorate


class Command(click.Command):
    """Reads what click does not: `--gpu-ids 0 1 2`, `eval --render model.dat`, and a flag's
    unambiguous prefix, such as `--worker`."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        many = {name for param in self.params if param.metavar == "N..." for name in param.opts}
        takes_model = any(param.name == "model" for param in self.params)
        bools = {name for param in self.params if param.metavar == "[BOOL]" for name in param.opts}
        joined: list[str] = []
        known = {name for param in self.get_params(ctx) for name in param.opts}
        for word in (_completed(word, known) for word in args):
            has_value = len(joined) > 1 and joined[-2] in many
            attached = joined and "=" in joined[-1] and joined[-1].partition("=")[0] in many
            if (has_value or attached) and re.fullmatch(r"-?\d[-\d,]*", word):
                joined[-1] += f" {word}"
            elif takes_model and joined and joined[-1] in bools and _names_model(word):
                joined += ["True", word]
            else:
                joined.append(word)
        return super().parse_args(ctx, joined)


def way_of_playing(greedy: bool, sample: str | bool | None) -> str | bool | None:
    """The setting `sample`, from the two flags."""
    if greedy and sample and BOOL.read(sample, "--sample"):
        raise InputError("Choose one of --greedy and --sample.")
    return False if greedy else sample


def _completed(word: str, known: set[str]) -> str:
    name, equals, value = word.partition("=")
    matches = [each for each in known if each.startswith(name)]
    return matches[0] + equals + value if name.startswith("--") and len(matches) == 1 else word


def _names_model(word: str) -> bool:
    return word.endswith(".dat") or Path(word).name != word


def _default(name: str, option: Option) -> str:
    if name == "workers":
        return "  [default: one for each usable core]"
    if option.default is None:
        return ""
    value = option.default[0] if option.kind.many else option.default
    return f"  [default: {value}]"
