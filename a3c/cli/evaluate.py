"""`eval`."""

import json
import time
from contextlib import closing
from typing import TYPE_CHECKING, Any

import click

from a3c.cli.options import CONTEXT, Command, flags
from a3c.cli.output import prints_to_stderr
from a3c.settings import Settings, parse
from a3c.settings.evaluation import EVAL_OPTIONS, EVAL_TOPICS
from a3c.settings.fields import sample_setting

if TYPE_CHECKING:
    from a3c.api.evaluation import Report


@click.command(cls=Command, context_settings=CONTEXT)
@click.argument("model", required=False)
@flags({name: option for name, option in EVAL_OPTIONS.items() if name != "sample"}, EVAL_TOPICS)
@click.option(
    "--greedy", is_flag=True, help="Take the likeliest action, however the model was scored."
)
@click.option("--sample", is_flag=True, help=EVAL_OPTIONS["sample"].help)
@click.option("--quiet", is_flag=True, help="Print no line for each episode.")
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object on standard output.")
def evaluate(
    model: str | None, greedy: bool, sample: bool, as_json: bool, quiet: bool, **typed: Any
) -> None:
    """Play whole episodes with a saved model.

    MODEL is a .dat file, or a run's folder for its best.dat. Without it, the model is
    trained_models/<Env>.dat, or the shipped one if you have none.
    """
    typed["sample"] = sample_setting(greedy, sample or None)
    parse(typed, EVAL_OPTIONS)  # refuse a bad value now, and not after torch has loaded
    if not as_json:
        click.echo(_summary(_play(model, typed, quiet)))
        return
    with prints_to_stderr():
        report = _play(model, typed, quiet)
    click.echo(json.dumps(report.plain()))


def _play(model: str | None, typed: dict[str, Any], quiet: bool) -> "Report":
    from a3c.api.evaluation import EvalSession
    from a3c.runs.formatting import action_mode

    session = EvalSession(model, typed | {"log_dir": typed["log_dir"] or Settings.log_dir})
    began, episodes = int(time.time()), session.play()
    for warning in session.warnings:
        click.echo(f"WARNING: {warning}", err=True)
    style, cap = action_mode(session.sampled), session.env.episode_cap
    click.echo(
        f"Playing {session.env.id} with {session.path}: {style}, at most {cap:,} steps each."
    )
    if session.frames_note:
        click.echo(session.frames_note)
    try:
        with closing(episodes):
            for line in episodes:
                if not quiet:
                    click.echo(line)
    except KeyboardInterrupt:
        if not session.episodes:
            click.echo("Interrupted before an episode ended, so there is no score.")
            raise
        click.echo("Interrupted. Shorter episodes end first, so this may be biased.")
    finally:
        for path in (session.video, session.folder):
            if path and path.exists() and path.stat().st_mtime >= began:
                click.echo(f"Wrote {path}")
    for warning in session.warnings_after_play():
        click.echo(f"WARNING: {warning}", err=True)
    return session.report()


def _summary(report: "Report") -> str:
    from a3c.runs.formatting import count, figure

    text = f"Mean {figure(report.mean, 2)}"
    if report.ci95 is not None:
        text += f" +/- {figure(report.ci95, 2)} (95% interval)"
    text += f" over {count(len(report.scores), 'episode')}, {report.truncated} truncated."
    if report.success_rate is not None:
        text += f" Success rate {report.success_rate:.1%}."
    text += "".join(f" Mean {key!r}: {figure(value)}." for key, value in report.info.items())
    if report.human_normalized is not None and not report.truncated:
        percent = figure(100 * report.human_normalized, 0)
        text += f" From random play (0%) to a human's (100%), that is {percent}%."
    return text
