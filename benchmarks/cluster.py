"""Steps to a score, speed and traffic of several torchrun nodes on this computer. Linux only.

    python benchmarks/cluster.py --nodes 2 --score 18 --seeds 1,2,3 --target-score 19 --max-time 15m

Each node has a network namespace of its own and one core, which nodes share if there are too few.
Other flags go to the trainers. Models are scored as in time_to_score.py, which gives the run
to compare with.
"""

import json
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path

import click
import lan
import options
import psutil
from time_to_score import times_to
from trial import Trial, ceiling, keep_best_models, trainer_flags


def run(
    count: int, delay: float, env: str, seed: int, flags: Sequence[str], root: Path
) -> tuple[Trial, float]:
    """Gives also the bytes a second that the last node sent."""
    words, folder = trainer_flags(env, seed, flags, root)
    cores, before = psutil.Process().cpu_affinity(), ceiling(env)
    with lan.nodes(count, root / f"nodes-{seed}", delay) as nodes:
        launched = time.time()
        agents = [node.torchrun(words, core=cores[node.rank % len(cores)]) for node in nodes]
        keep_best_models(agents[0], folder)
        if any(agent.wait() for agent in agents):
            raise click.ClickException("\n".join(node.output() for node in nodes))
        sent = nodes[-1].bytes_sent()
    trial = Trial(env, seed, folder, launched, [c for c in (before, ceiling(env)) if c])
    return trial, sent / json.loads(folder.summary.read_bytes())["seconds"]


@click.command(context_settings={"ignore_unknown_options": True}, help=__doc__)
@click.option("--nodes", type=click.IntRange(2, 250), default=2, show_default=True)
@click.option(
    "--delay-ms", type=click.FloatRange(0, 1000), default=0, help="Of each link, each way."
)
@options.env
@click.option("--score", type=float, required=True)
@options.seeds
@options.keep
@options.flags
def main(
    nodes: int,
    delay_ms: float,
    env: str,
    score: float,
    seeds: list[int],
    keep: Path | None,
    flags: tuple[str, ...],
) -> None:
    options.require_limit(flags)
    if reason := lan.why_not():
        raise click.ClickException(reason)
    with tempfile.TemporaryDirectory() as scratch:
        root = (keep or Path(scratch)).absolute()
        runs = [run(nodes, delay_ms / 1000, env, seed, flags, root) for seed in seeds]
        results = times_to(score, [trial for trial, _ in runs])
        for (_, traffic), result in zip(runs, results, strict=True):
            click.echo(json.dumps({**result, "sent_mb_per_second": round(traffic / 1e6, 1)}))


if __name__ == "__main__":
    main()
