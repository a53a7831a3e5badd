"""The default command."""

import os
import sys
import threading
from typing import Any

import click

from a3c.cli.options import CONTEXT, Command, flags
from a3c.runtime import launch
from a3c.settings import OPTIONS, parse
from a3c.settings.fields import TOPICS, sample_setting
from a3c.version import __version__

_LATEST = "\0"  # what a bare --resume stands for: no path can be this


@click.command(cls=Command, context_settings=CONTEXT)
@flags(OPTIONS, TOPICS)
@click.option(
    "--resume",
    metavar="[RUN]",
    is_flag=False,
    flag_value=_LATEST,
    help="Continue that run, or the one of --run-name, or the latest for --env.",
)
@click.option("--greedy", is_flag=True, help="Evaluate only with the likeliest actions.")
@click.option("--settings", metavar="PATH", help="Start from a settings.json. Typed flags win.")
@click.version_option(__version__, prog_name="a3c")
def train(resume: str | None, settings: str | None, greedy: bool, **typed: Any) -> None:
    """Train an A3C agent until Ctrl-C or a budget.

    The defaults shown are those of the fast preset with two workers. Some follow --workers, and a
    run's settings.json has its own.

    \b
    Other commands, each with its own --help:
      eval    Play episodes with a saved model, and watch them.
      doctor  Check an environment before training, or say why a run is not learning.
      plot    Draw learning curves.
      sweep   Train several seeds, environments and settings.
      report  Tabulate final returns, with intervals over seeds.
      export  Write a policy as an ONNX file.
    """
    typed["sample"] = sample_setting(greedy, typed["sample"])
    quiet = parse(typed).get("quiet")  # refuse a bad value now, and not after torch has loaded
    if not quiet and "torch" not in sys.modules:
        # From a thread, because a blocked pipe must not stop the run.
        line = b"Starting: loading torch, and then trying the environment.\n"
        threading.Thread(target=os.write, args=(1, line), daemon=True).start()
    launch.warm_up()

    from a3c import api

    api.train(settings=settings, resume=resume == _LATEST or resume or False, **typed)
