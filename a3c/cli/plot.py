"""`plot`."""

from pathlib import Path

import click

from a3c.cli.options import CONTEXT
from a3c.settings.kinds import PATH


@click.command(context_settings=CONTEXT)
@click.argument("runs", nargs=-1, required=True, metavar="RUN...")
@click.option("-o", "--output", required=True, metavar="FILE", help="A .png, .svg or .pdf file.")
@click.option(
    "--score",
    type=click.Choice(["train", "eval"], case_sensitive=False),
    default="train",
    show_default=True,
    help="Plot the returns of training episodes, or of evaluations.",
)
@click.option("--health", is_flag=True, help="Add entropy, losses, speed and the like.")
def plot(runs: tuple[str, ...], output: str, score: str, health: bool) -> None:
    """Draw the return against steps and time, also while a run is going.

    RUN is a run's folder, or logs/<Env> for all the runs there. Runs that differ only in seed
    make one curve: their mean, in a band from the lowest to the highest.
    """
    from a3c.media.plot import plot

    paths, file = [Path(PATH.read(run, "RUN")) for run in runs], Path(PATH.read(output, "--output"))
    for label in plot(paths, file, evaluation=score == "eval", health=health):
        click.echo(label)
    click.echo(f"Wrote {file}")
