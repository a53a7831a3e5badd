"""`eval`."""

import json
import time
from contextlib import closing
from typing import Any

import click

from a3c.cli.options import CONTEXT, Command, flags
from a3c.errors import InputError
from a3c.settings import Settings, parse
from a3c.settings.evaluation import EVAL_OPTIONS


@click.command(cls=Command, context_settings=CONTEXT)
@click.argument("model", required=False)
@flags({name: option for name, option in EVAL_OPTIONS.items() if name != "sample"})
@click.option("--greedy", is_flag=True, help="Take the likeliest action. This is the default.")
@click.option("--sample", is_flag=True, help="Sample actions from the policy.")
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object on standard output.")
def evaluate(model: str | None, greedy: bool, as_json: bool, **typed: Any) -> None:
    """Play whole games with a saved model.

    MODEL is a .dat file, or a run's folder for its best.dat. Without it, the model is
    trained_models/<Env>.dat, or the shipped one if you have none.
    """
    parse(typed, EVAL_OPTIONS)  # refuse a bad value now, and not after torch has loaded
    if greedy and typed["sample"]:
        raise InputError("Choose one of --greedy and --sample.")

    from a3c.api.evaluation import Match
    from a3c.runs.prose import count

    def say(text: str) -> None:
        click.echo(text, err=as_json)

    match = Match(model, typed | {"log_dir": typed["log_dir"] or Settings.log_dir})
    began, games = int(time.time()), match.play()
    for warning in match.warnings:
        click.echo(f"WARNING: {warning}", err=True)
    style, cap = "sampled" if typed["sample"] else "greedy", match.task.episode_cap
    say(f"Playing {match.task.id} with {match.path}: {style}, at most {cap:,} steps a game.")
    if match.task.frames == "old":
        say("The model is in torch's old file format, so it gets the frames of before April 2023.")
    try:
        with closing(games):
            for line in games:
                say(line)
    except KeyboardInterrupt:
        if not match.games:
            say("Interrupted before a game ended, so there is no score.")
            raise
        say("Interrupted. The games that ended first are the shorter ones, so this may be biased.")
    finally:
        for path in (match.video, match.folder):
            if path and path.exists() and path.stat().st_mtime >= began:
                say(f"Wrote {path}")

    report = match.report()
    if as_json:
        click.echo(json.dumps(report.plain()))
        return
    text = f"Mean {report.mean:,.2f}"
    if report.ci95 is not None:
        text += f" +/- {report.ci95:,.2f} (95% interval)"
    text += f" over {count(len(report.scores), 'game')}, {report.truncated} cut off."
    if report.human_normalized is not None and not report.truncated:
        percent = round(100 * report.human_normalized)
        text += f" From random play (0%) to a human's (100%), that is {percent}%."
    say(text)
