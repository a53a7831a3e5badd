"""`doctor`."""

from pathlib import Path
from typing import Any

import click

from a3c.cli.options import CONTEXT, Command, flags
from a3c.errors import InputError
from a3c.settings import OPTIONS, parse
from a3c.settings.kinds import PATH

# The settings of training that bear on what the check finds.
_SETTINGS = (
    *("env", "env_kwargs", "env_config", "skip_rate", "max_episode_length", "seed", "workers"),
    *("envs_per_worker", "gpu_ids", "preset", "core", "hidden_size", "num_steps", "passes"),
    *("wrapper", "encoder", "encoder_kwargs", "memory_length", "algorithm", "curiosity"),
    *("minibatches", "mirror"),
)


@click.command(cls=Command, context_settings=CONTEXT)
@click.argument("run", required=False)
@flags({name: OPTIONS[name] for name in _SETTINGS}, {})
def doctor(run: str | None, **typed: Any) -> None:
    """Say why a run is not learning, or check an environment before training.

    RUN is a run's folder, or logs/<Env> for the latest run there. Without it, this checks the
    machine and --env, and measures steps per second. With --gpu-ids it times each mode at a few
    sizes, and prints the fastest command.
    """
    if parse(typed) and run:
        raise InputError("Give either a RUN to diagnose, or --env and its flags to check.")

    from a3c.api.doctor import check_environment, check_run

    path = run and Path(PATH.read(run, "RUN"))
    for line in check_run(path) if path else check_environment(typed):
        click.echo(line)
