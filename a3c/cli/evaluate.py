"""`eval`."""

import json
import time
from contextlib import closing
from typing import TYPE_CHECKING, Any

import click

from a3c.cli.options import CONTEXT, Command, flags, way_of_playing
from a3c.cli.output import prints_to_stderr
from a3c.settings import Settings, parse
from a3c.settings.evaluation import EVAL_OPTIONS

if TYPE_CHECKING:
    from a3c.api.evaluation import Report


@click.command(cls=Command, context_settings=CONTEXT)
@click.argument("model", required=False)
@flags({name: option for name, option in EVAL_OPTIONS.items() if name != "sample"})
@click.option(
    "--greedy", is_flag=True, help="Take the likeliest action, however the model was scored."
)
@click.option("--sample", is_flag=True, help=EVAL_OPTIONS["sample"].help)
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object on standard output.")
def evaluate(model: str | None, greedy: bool, sample: bool, as_json: bool, **typed: Any) -> None:
    """Play whole games with a saved model.

    MODEL is a .dat file, or a run's folder for its best.dat. Without it, the model is
    trained_models/<Env>.dat, or the shipped one if you have none.
    """
    typed["sample"] = way_of_playing(greedy, sample or None)
    parse(typed, EVAL_OPTIONS)  # refuse a bad value now, and not after torch has loaded
    if not as_json:
        click.echo(_summary(_play(model, typed)))
        return
    with prints_to_stderr():
        report = _play(model, typed)
    click.echo(json.dumps(report.plain()))


def _play(model: str | None, typed: dict[str, Any]) -> "Report":
    from a3c.api.evaluation import Match
    from a3c.runs.prose import way

    match = Match(model, typed | {"log_dir": typed["log_dir"] or Settings.log_dir})
    began, games = int(time.time()), match.play()
    for warning in match.warnings:
        click.echo(f"WARNING: {warning}", err=True)
    style, cap = way(match.sampled), match.task.episode_cap
    click.echo(f"Playing {match.task.id} with {match.path}: {style}, at most {cap:,} steps a game.")
    if match.frames_note:
        click.echo(match.frames_note)
    try:
        with closing(games):
            for line in games:
                click.echo(line)
    except KeyboardInterrupt:
        if not match.games:
            click.echo("Interrupted before a game ended, so there is no score.")
            raise
        click.echo(
            "Interrupted. The games that ended first are the shorter ones, so this may be biased."
        )
    finally:
        for path in (match.video, match.folder):
            if path and path.exists() and path.stat().st_mtime >= began:
                click.echo(f"Wrote {path}")
    for warning in match.warnings_after_play():
        click.echo(f"WARNING: {warning}", err=True)
    return match.report()


def _summary(report: "Report") -> str:
    from a3c.runs.prose import count, figure

    text = f"Mean {figure(report.mean, 2)}"
    if report.ci95 is not None:
        text += f" +/- {figure(report.ci95, 2)} (95% interval)"
    text += f" over {count(len(report.scores), 'game')}, {report.truncated} cut off."
    if report.human_normalized is not None and not report.truncated:
        percent = figure(100 * report.human_normalized, 0)
        text += f" From random play (0%) to a human's (100%), that is {percent}%."
    return text
