"""`sweep`."""

from dataclasses import replace
from typing import Any

import click

from a3c.cli.options import CONTEXT, Command, flags
from a3c.cli.report import output_option, output_path, show, warn
from a3c.errors import InputError, RunError
from a3c.runtime import launch
from a3c.settings import OPTIONS, parse
from a3c.settings.fields import TOPICS, Option, sample_setting
from a3c.settings.kinds import KEYS, NAME, Kind, whole, wholes

_OWN = {
    "name": Option(None, NAME, "", "Begins the name of each run's folder. Required."),
    "env": Option(None, replace(KEYS, metavar="ID..."), "-ev", "Ids, or atari5 or atari57."),
    "seeds": Option((1,), wholes(0, 2**32 - 1), "", "A run is trained for each."),
    "vary": Option(
        None,
        replace(KEYS, metavar="SETTING=A,B"),
        "",
        "Train with each value. Repeat it for a grid.",
    ),
    "shard": Option(
        None, Kind("K/N", "K/N", str), "", "Train only share K of N, as in a job array."
    ),
    "num_episodes": Option(
        30, whole(1, 10**6), "-ne", "Fewest fresh episodes in each run's result."
    ),
}
_TRAINING = {
    k: option for k, option in OPTIONS.items() if k not in ("env", "seed", "run_name", "quiet")
}
_TOPICS = {"name": "Sweep", "env_kwargs": TOPICS["env"], "log_dir": TOPICS["run_name"]} | {
    k: v for k, v in TOPICS.items() if k != "env"
}


@click.command(cls=Command, context_settings=CONTEXT)
@flags(_OWN | _TRAINING, _TOPICS)
@click.option("--greedy", is_flag=True, help="Evaluate only with the likeliest actions.")
@click.option("--settings", metavar="PATH", help="Start from a settings.json. Typed flags win.")
@output_option
def sweep(greedy: bool, settings: str | None, output: str | None, **typed: Any) -> None:
    """Train every combination of environments, settings and seeds, and then report on them.

    \b
      a3c sweep --name lr --env CartPole-v1 --seeds 1 2 3 --vary lr=1e-3,3e-4 --max-steps 100k

    The runs go one after another, into ordinary run folders. The same command continues a sweep
    that was stopped, and tries its failed runs again.
    """
    own = {name: option.default for name, option in _OWN.items()}
    own |= parse({name: typed.pop(name) for name in _OWN}, _OWN)
    if not own["name"]:
        raise InputError("A sweep needs a --name, by which the same command continues it.")
    typed = parse(typed | {"sample": sample_setting(greedy, typed["sample"])})
    path = output_path(output)
    launch.warm_up()
    from a3c.api.grid import grid, share
    from a3c.api.reporting import rows_for
    from a3c.api.sweeping import Sweep
    from a3c.api.training import settings_file
    from a3c.runs.groups import find_runs

    from_file = settings_file(settings)
    cells = grid(own["name"], own["env"] or (), own["seeds"], own["vary"] or (), typed, from_file)
    ours = Sweep(share(cells, own["shard"]), from_file, own["num_episodes"], click.echo)
    if not ours.run():
        click.echo("Saved and stopped. The same command continues the sweep.")
        return
    ended = [cell.folder.path for cell in cells if cell.folder.summary.exists()]
    if ended := [each for each in ended if str(each) not in ours.failures]:
        show(rows_for(find_runs(ended), None, warn), path)
    if ours.failures:
        raise RunError(
            f"These runs failed, and the same command tries them again: {', '.join(ours.failures)}"
        )
