"""`report`."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import click

from a3c.cli.options import CONTEXT
from a3c.settings import parse
from a3c.settings.kinds import PATH

output_option = click.option(
    "--output", metavar="FILE", help="Also write the table into this .csv, .md or .tex file."
)


@click.command(context_settings=CONTEXT)
@click.argument("runs", nargs=-1, required=True, metavar="RUN...")
@output_option
@click.option(
    "-ne", "--num-episodes", metavar="N", help="Play so many for each run that has fewer."
)
@click.option(
    "--env", metavar="ID", multiple=True, help="Your own module:Id, if it must be played."
)
@click.option("--wrapper", metavar="module:Name", multiple=True, help="Likewise your own wrapper.")
@click.option("--encoder", metavar="module:Class", multiple=True, help="Likewise your own encoder.")
def report(runs: tuple[str, ...], output: str | None, num_episodes: Any, **code: Any) -> None:
    """Tabulate the final returns of finished runs, with intervals over seeds.

    RUN is a run's folder, or logs/<Env> or logs for all the runs there. Atari games also get their
    median, interquartile mean and Atari-5, beside published agents.
    """
    path = output_path(output)
    from a3c.api.naming import import_named
    from a3c.api.reporting import rows_for
    from a3c.envs.ids import canonical
    from a3c.runs.groups import find_runs

    for env in code["env"]:
        canonical(env)  # which imports its module
    for encoder in code["encoder"] or [None]:
        import_named(parse({"encoder": encoder, "wrapper": code["wrapper"]}))
    show(rows_for(find_runs(runs), num_episodes, warn, _progress), path)


def _progress(text: str) -> None:
    click.echo(text, err=True)


def warn(text: str) -> None:
    click.echo(f"WARNING: {text}", err=True)


def output_path(output: str | None) -> Path | None:
    from a3c.runs.report_text import check_output

    if path := Path(PATH.read(output, "--output")) if output else None:
        check_output(path)
    return path


def show(rows: Sequence[dict[str, Any]], path: Path | None) -> None:
    from a3c.runs.files import make_writable_folder, replace_file
    from a3c.runs.report_text import report_text

    click.echo(report_text(rows), nl=False)
    if path:
        make_writable_folder(path.parent, "--output")
        replace_file(path, report_text(rows, path.suffix.lower()).encode(errors="backslashreplace"))
        click.echo(f"Wrote {path}")
