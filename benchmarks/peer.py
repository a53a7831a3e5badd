"""Another trainer on Pong, from its own package and its own venv, beside the bare emulators.

    python benchmarks/peer.py --python peers/bin/python --threads 2 --envs 8 --curve ppo.csv sb3 ppo

The words after the options name a script in benchmarks/peers/, which prints its steps and its
finished games as lines of JSON. The speed leaves out the first fifth of the time, so that starting
and compiling do not count against a peer. Steps come in bursts between updates, so the speed is the
slope of a fitted line.

The peers keep their batch sizes, so --envs is a multiple of 16 for rlg, and 1, 2, 4 or 8 for sf.
Without --serial, each process of sf has one thread, whatever --threads is.
"""

import json
import statistics
import subprocess
import tempfile
import threading
import time
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import click
import psutil
from curves import Point, write_curve
from trial import ceiling

from a3c.runtime.machine import usable_cores

PONG = "PongNoFrameskip-v4"
GAMES = 10  # in each point of the curve; the last point may have fewer


class Report(NamedTuple):
    seconds: float
    steps: int
    scores: list[float]


def listen(words: list[str], seconds: float) -> list[Report]:
    with tempfile.TemporaryDirectory() as scratch:
        began = time.monotonic()
        with subprocess.Popen(words, cwd=scratch, stdout=subprocess.PIPE, text=True) as peer:
            assert peer.stdout is not None
            timer = threading.Timer(seconds, end, [psutil.Process(peer.pid)])
            timer.start()
            lines = (line for line in peer.stdout if line.startswith('{"steps"'))
            reports = [Report(time.monotonic() - began, **json.loads(line)) for line in lines]
            timer.cancel()
    if time.monotonic() - began < seconds:
        raise click.ClickException("The peer ended early.")
    return reports


def end(peer: psutil.Process) -> None:
    for process in [*peer.children(recursive=True), peer]:
        with suppress(psutil.NoSuchProcess):
            process.kill()


def curve(reports: list[Report]) -> list[Point]:
    games = [(report, score) for report in reports for score in report.scores]
    groups = (games[start : start + GAMES] for start in range(0, len(games), GAMES))
    return [
        Point(group[-1][0].seconds, group[-1][0].steps, statistics.fmean(s for _, s in group))
        for group in groups
    ]


@click.command(help=__doc__)
@click.option("--python", type=click.Path(exists=True, path_type=Path), required=True)
@click.option("--threads", type=click.IntRange(min=1), required=True, help="Of torch.")
@click.option("--envs", type=click.IntRange(min=1), required=True)
@click.option("--serial", is_flag=True, help="Step the environments one after another.")
@click.option("--minutes", type=click.FloatRange(min=0.1), default=4, show_default=True)
@click.option("--curve", "curve_path", type=Path, help="Write the training scores here, as CSV.")
@click.argument("script", type=click.Choice(["sb3", "rlg", "sf"]))
@click.argument("arguments", nargs=-1)
def main(
    python: Path,
    minutes: float,
    curve_path: Path | None,
    script: str,
    arguments: tuple[str, ...],
    **layout: int,
) -> None:
    path = Path(__file__).resolve().with_name("peers") / f"{script}.py"
    layout["cores"] = usable_cores()
    words = [str(python.absolute()), str(path), json.dumps(layout), *arguments]
    before = ceiling(PONG)
    reports = listen(words, 60 * minutes)
    ceilings = [round(each) for each in (before, ceiling(PONG)) if each]
    points, timed = curve(reports), [each for each in reports if each.seconds > 12 * minutes]
    if len(timed) < 2:
        raise click.ClickException("That was too short to tell a speed.")
    if curve_path and points:
        write_curve(curve_path, points)
    seconds, steps, _ = zip(*timed, strict=True)
    speed = statistics.linear_regression(seconds, steps).slope
    result = {"steps": steps[-1], "last_score": round(points[-1].score, 1) if points else None}
    ratio = speed / statistics.fmean(ceilings)
    result |= {"steps_per_second": round(speed), "ratio": round(ratio, 3)}
    click.echo(json.dumps({**result, "bare_emulators": ceilings}))


if __name__ == "__main__":
    main()
