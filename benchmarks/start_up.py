"""Seconds from launch until `--help` has answered, and until the first update has been made.

    python benchmarks/start_up.py --repeats 5

Other flags go to the trainer. The first update shows as the first snapshot of `--keep-every 1`.
"""

import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import click
from trial import command


def help_seconds() -> float:
    began = time.monotonic()
    subprocess.run([sys.executable, "-m", "a3c", "--help"], check=True, stdout=subprocess.DEVNULL)
    return time.monotonic() - began


def first_update_seconds(env: str, flags: tuple[str, ...]) -> float:
    with tempfile.TemporaryDirectory() as scratch:
        words, folder = command(env, 1, ["--keep-every", "1", *flags], Path(scratch))
        began = time.monotonic()
        with subprocess.Popen(words, stdout=subprocess.DEVNULL) as trainer:
            while not any(folder.snapshot(0).parent.glob("*.dat")):
                if trainer.poll() is not None:
                    raise click.ClickException("The run ended early.")
                time.sleep(0.02)
            seconds = time.monotonic() - began
            trainer.terminate()
    return seconds


@click.command(context_settings={"ignore_unknown_options": True}, help=__doc__)
@click.option("--env", default="PongNoFrameskip-v4", show_default=True)
@click.option("--repeats", type=click.IntRange(min=1), default=5, show_default=True)
@click.argument("flags", nargs=-1, type=click.UNPROCESSED)
def main(env: str, repeats: int, flags: tuple[str, ...]) -> None:
    for _ in range(repeats):
        seconds = {"help": help_seconds(), "first_update": first_update_seconds(env, flags)}
        click.echo(json.dumps({name: round(each, 2) for name, each in seconds.items()}))


if __name__ == "__main__":
    main()
