"""`plot`."""

from pathlib import Path
from typing import Any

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
@click.option(
    "--metric",
    default="return",
    show_default=True,
    help="Or length, success_rate, or a key of --log-info.",
)
@click.option(
    "--smooth", metavar="N", help="Episodes in each mean.  [default: a tenth of them, up to 100]"
)
@click.option("--label", "labels", metavar="TEXT", multiple=True, help="Repeat it for each curve.")
@click.option(
    "--band",
    default="ci",
    metavar="ci|range",
    show_default=True,
    help="The 95% interval of the runs' mean, or their range.",
)
@click.option("--health", is_flag=True, help="Add entropy, losses, speed and other metrics.")
def plot(runs: tuple[str, ...], output: str, **options: Any) -> None:
    """Draw the return against steps and time, also while a run is going.

    RUN is a run's folder, or logs/<Env> for all the runs there. Runs that differ only in seed
    make one curve: their mean, in a band.
    """
    from a3c.media.plot import plot

    for row in plot(runs, output, **options).subfigs:
        for text in row.legends[0].texts if row.legends else ():
            click.echo(f"{row.get_suptitle()}: {text.get_text()}")
    click.echo(f"Wrote {Path(PATH.read(output, '--output'))}")
