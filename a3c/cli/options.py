"""Flags, made from the declarations of the settings."""

import re
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import click

from a3c.errors import InputError
from a3c.settings import flag
from a3c.settings.fields import SB3_NAMES, Option
from a3c.settings.kinds import Kind
from a3c.settings.presets import Context, defaults

CONTEXT = {"help_option_names": ["-h", "--help"], "max_content_width": 110}


class Flag(click.Option):
    """Its value is the text that was typed, or None: the settings do the checking."""

    def __init__(self, declarations: list[str], *, kind: Kind, topic: str, **more: Any) -> None:
        bare: dict[str, Any] = {"is_flag": False, "flag_value": "True"} if kind.bare else {}
        if kind.repeats:
            more |= {"multiple": True, "callback": lambda ctx, param, values: values or None}
        super().__init__(declarations, metavar=kind.metavar, **bare, **more)
        self.kind, self.topic = kind, topic


def flags(options: Mapping[str, Option], topics: Mapping[str, str]) -> Callable[[Any], Any]:
    """`topics` names the sections of --help, by their first settings."""

    def decorate(function: Any) -> Any:
        decorators, topic = [], "Options"
        for name, option in options.items():
            topic, text = topics.get(name, topic), option.help + _default(name, option)
            if option.short is not None:
                names = filter(None, (option.short, flag(name), name))
                decorators += [
                    click.option(*names, cls=Flag, kind=option.kind, topic=topic, help=text)
                ]
        for decorator in reversed(decorators):
            function = decorator(function)
        return function

    return decorate


class Command(click.Command):
    """Reads what click does not: `--gpu-ids 0 1`, `--log-info a b`, `eval --render model.dat`,
    and a flag's unambiguous prefix, such as `--worker`."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        kinds = {name: p.kind for p in self.params if isinstance(p, Flag) for name in p.opts}
        many = {name for name, kind in kinds.items() if kind.many and not kind.repeats}
        lists = {name for name, kind in kinds.items() if kind.many and kind.repeats}
        bools = {name for name, kind in kinds.items() if kind.bare}
        takes_model = any(param.name == "model" for param in self.params)
        known = {name for param in self.get_params(ctx) for name in param.opts}
        joined: list[str] = []
        for word in (_completed(word, known) for word in args):
            has_value = len(joined) > 1 and joined[-2] in many
            attached = joined and "=" in joined[-1] and joined[-1].partition("=")[0] in many
            if (has_value or attached) and re.fullmatch(r"-?\d[-\d,]*", word):
                joined[-1] += f" {word}"
            elif joined[-2:-1] and joined[-2] in lists and not word.startswith("-"):
                joined += [word] if takes_model and _names_model(word) else [joined[-2], word]
            elif takes_model and joined and joined[-1] in bools and _names_model(word):
                joined += ["True", word]
            else:
                joined.append(word)
        return super().parse_args(ctx, joined)

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        topics: dict[str | None, str] = {"sample": "Episodes"}  # in eval, where it is a plain flag
        topics |= {param.name: param.topic for param in self.params if isinstance(param, Flag)}
        sections: dict[str, list[tuple[str, str]]] = {}
        for param in self.get_params(ctx):
            if row := param.get_help_record(ctx):
                topic = topics.get("sample" if param.name == "greedy" else param.name, "Other")
                sections.setdefault(topic, []).append(row)
        for topic, rows in sections.items():
            with formatter.section(topic):
                formatter.write_dl(rows)


def _completed(word: str, known: set[str]) -> str:
    name, equals, value = word.partition("=")
    if ours := name.startswith("--") and SB3_NAMES.get(name[2:].replace("-", "_")):
        raise InputError(f"There is no flag {name}. Did you mean {flag(ours)}?")
    matches = [each for each in known if each.startswith(name)]
    return matches[0] + equals + value if name.startswith("--") and len(matches) == 1 else word


def _names_model(word: str) -> bool:
    return word.endswith(".dat") or Path(word).name != word


def _default(name: str, option: Option) -> str:
    if name == "workers":
        return "  [default: one for each usable core]"
    if name == "mode":
        return "  [default: ga3c for Atari with many workers on one GPU, and otherwise hogwild]"
    if option.default is None:
        return ""
    atari, other = (
        defaults({}, Context(each, 2)).get(name, option.default) for each in (True, False)
    )
    if atari != other:
        return f"  [default: {atari} on Atari, {other} elsewhere]"
    return f"  [default: {atari[0] if option.kind.many else atari}]"
