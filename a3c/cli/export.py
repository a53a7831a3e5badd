"""`export`."""

from pathlib import Path
from typing import Any

import click

from a3c.cli.options import CONTEXT, Command, flags
from a3c.settings.evaluation import EVAL_OPTIONS
from a3c.settings.kinds import PATH


@click.command(cls=Command, context_settings=CONTEXT)
@click.argument("model", required=False)
@click.option("-o", "--output", required=True, metavar="FILE", help="The .onnx file to write.")
@click.option("--sample", is_flag=True, help="Sample the action, in place of the likeliest.")
@flags({name: EVAL_OPTIONS[name] for name in ("env", "load_model_dir", "encoder", "frames")}, {})
def export(model: str | None, output: str, sample: bool, **typed: Any) -> None:
    """Write a policy as an ONNX file, which runs without a3c or torch.

    MODEL is found as for `eval`. The file takes observations and a state, and gives actions and the
    next state. The normalisation is inside it.
    """
    path = Path(PATH.read(output, "--output"))
    from a3c.api.evaluation import EvalSession
    from a3c.api.exporting import export

    session = EvalSession(model, typed, needs_env=False, command=["export", "--output", output])
    for line in export(session.saved, path, sample):
        click.echo(line)
    if session.sampled and not sample:
        text = "This model scored best with sampled actions, and the file is greedy. Add --sample."
        click.echo(f"WARNING: {text}", err=True)
    if wrappers := ", ".join(session.env.wrappers):
        click.echo(f"WARNING: The file has no wrappers, so apply {wrappers} yourself.", err=True)
    click.echo(f"Wrote {path}")
