"""Training speed beside the bare emulators, and where the workers' time goes.

\b
    python benchmarks/speed.py --max-time 60s
    python benchmarks/speed.py --seeds 1,2,3 --env MsPacman-v0 --workers 16

Other flags go to the trainer. Run it on an idle machine: the emulators are timed before and after
each run, because a machine's speed drifts.
"""

import json
import statistics
import tempfile
from pathlib import Path

import click
import options
from trial import Trial


def describe(trial: Trial) -> dict[str, object]:
    result = trial.speed()
    if readings := [each for each in trial.readings() if each["env_share"] is not None]:
        for phase in ("env_share", "act_share", "learn_share"):
            result[phase] = round(statistics.fmean(each[phase] for each in readings), 3)
    return result


@click.command(context_settings={"ignore_unknown_options": True}, help=__doc__)
@options.env
@options.seeds
@options.keep
@options.flags
def main(env: str, seeds: list[int], keep: Path | None, flags: tuple[str, ...]) -> None:
    if not options.has_limit(flags):
        flags += ("--max-time", "60s")
    with tempfile.TemporaryDirectory() as scratch:
        for seed in seeds:
            trial = Trial.run(env, seed, flags, keep or Path(scratch))
            click.echo(json.dumps({"seed": seed, **describe(trial)}))


if __name__ == "__main__":
    main()
