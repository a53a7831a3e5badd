"""The time from launch until the run's own best.dat averages a score over fresh episodes.

    python benchmarks/time_to_score.py --score 18 --seeds 1,2,3 --target-score 19 --max-time 15m

Other flags go to the trainer, and say when it stops. Each version of best.dat is kept, and these
are played afterwards, earliest first. Those from before the evaluator saw half the gain are passed
over, and so is one whose first 4 episodes average below the score; that can only make the time
longer. If none is good enough, the last is reported.
"""

import functools
import itertools
import json
import multiprocessing
import tempfile
from collections.abc import Sequence
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import click
import options
from curves import write_curve
from trial import Trial

import a3c
from a3c.runs import dat, records
from a3c.runtime.machine import usable_cores

GAMES, FIRST_GAMES = 30, 4


def times_to(score: float, trials: Sequence[Trial], games: int = GAMES) -> list[dict[str, object]]:
    """Call it once all the runs are over, since it takes the cores."""
    workers = min(len(trials), usable_cores())
    with ProcessPoolExecutor(workers, multiprocessing.get_context("spawn")) as pool:
        times = pool.map(functools.partial(first_to_reach, score=score, games=games), trials)
        rows = zip(trials, times, strict=True)
        return [{"seed": trial.seed, **time, **trial.speed()} for trial, time in rows]


def last_poor_step(trial: Trial, score: float) -> int:
    scored = [each for each in records.read(trial.folder.metrics) if each["kind"] == "eval"]
    poor = itertools.takewhile(lambda each: 2 * each["mean"] < scored[0]["mean"] + score, scored)
    return max((each["step"] for each in poor), default=0)


def first_to_reach(trial: Trial, score: float, games: int) -> dict[str, object]:
    def mean(model: Path, games: int, *, seed: int = 1, sample: bool = False) -> float:
        return a3c.evaluate(model, env=trial.env, num_episodes=games, seed=seed, sample=sample).mean

    models, poor = trial.best_models(), last_poor_step(trial, score)
    # best.dat is written again as its model plays more episodes, so the first of each step counts.
    by_step = {dat.load(path).step: path for path in reversed(models)}
    for model in (by_step[step] for step in sorted(by_step) if step > poor):
        # The first games have a seed of their own, so that luck there does not count again.
        if mean(model, FIRST_GAMES, seed=2) >= score and (greedy := mean(model, games)) >= score:
            break
    else:
        model = by_step[max(by_step)]
        greedy = mean(model, games)
    return {
        "reached": greedy >= score,
        "seconds_from_launch": round(model.stat().st_mtime - trial.launched, 1),
        "steps": dat.load(model).step,
        "greedy": round(greedy, 2),
        "sampled": round(mean(model, games, sample=True), 2),
    }


@click.command(context_settings={"ignore_unknown_options": True}, help=__doc__)
@options.env
@click.option("--score", type=float, required=True)
@click.option("--games", type=click.IntRange(min=1), default=GAMES, show_default=True)
@options.seeds
@options.keep
@click.option("--curves", type=Path, help="Write each seed's training scores into this folder.")
@options.flags
def main(
    env: str,
    score: float,
    games: int,
    seeds: list[int],
    keep: Path | None,
    curves: Path | None,
    flags: tuple[str, ...],
) -> None:
    options.require_limit(flags)
    with tempfile.TemporaryDirectory() as scratch:
        trials = [Trial.run(env, seed, flags, keep or Path(scratch)) for seed in seeds]
        for trial, result in zip(trials, times_to(score, trials, games), strict=True):
            if curves:
                write_curve(curves / f"a3c-seed-{trial.seed}.csv", trial.curve())
            click.echo(json.dumps(result))


if __name__ == "__main__":
    main()
