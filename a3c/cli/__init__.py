"""The command line. It imports torch only once a command has work to do."""

import sys

import click

from a3c.cli.doctor import doctor
from a3c.cli.evaluate import evaluate
from a3c.cli.export import export
from a3c.cli.plot import plot
from a3c.cli.report import report
from a3c.cli.sweep import sweep
from a3c.cli.train import train
from a3c.errors import InputError, RunError

COMMANDS = {
    "train": train,
    "eval": evaluate,
    "doctor": doctor,
    "plot": plot,
    "sweep": sweep,
    "report": report,
    "export": export,
}


def main(args: list[str] | None = None) -> None:
    args = sys.argv[1:] if args is None else args
    command, name = COMMANDS["train"], "a3c"
    if args and args[0] in COMMANDS:
        command, name, args = COMMANDS[args[0]], f"a3c {args[0]}", args[1:]
    try:
        if command is train and args and not args[0].startswith("-"):
            raise InputError(
                f"There is no command {args[0]!r}, only {', '.join(COMMANDS)}. "
                "To name an environment, use --env."
            )
        command.main(args, name, standalone_mode=False)
    except click.UsageError as error:
        _fail(f"{error.format_message()} See `{name} --help`.", 2)
    except InputError as error:
        _fail(str(error), 2)
    except RunError as error:
        _fail(str(error), 1)
    except click.Abort:  # Ctrl-C, before there was anything to save
        sys.exit(130)


def _fail(message: str, status: int) -> None:
    click.echo(f"Error: {message.rstrip()}", err=True)
    sys.exit(status)
