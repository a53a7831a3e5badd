"""Ship a run's model with its evidence, or make the page of shipped models again.

\b
    python benchmarks/pretrained.py add logs/MsPacman-v0/RUN/best.dat --hardware "2 cores of ..."
    python benchmarks/pretrained.py report

`add` scores the model on fresh games, which played no part in choosing it. `report` rewrites the
tables in docs/pretrained.md, and its picture, from what `add` stored.
"""

import json
import multiprocessing
import re
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from pathlib import Path
from typing import Any

import click
import numpy as np
from curves import Point, read_curve, write_curve
from matplotlib.figure import Figure

import a3c
from a3c.envs.ids import atari_id
from a3c.runs import curves as run_curves
from a3c.runs import dat, models
from a3c.runs.checkpoint import Evaluation
from a3c.runs.folder import RunFolder
from a3c.settings import OPTIONS, Settings

ROOT = Path(__file__).resolve().parents[1]
EVIDENCE, PAGE = ROOT / "benchmarks/results/pretrained", ROOT / "docs/pretrained.md"
GAMES, SEED = 100, 1000
Facts = dict[str, Any]


@click.group(help=__doc__)
def main() -> None:
    pass


@main.command()
@click.argument("model", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.option("--hardware", required=True, help="What the run was trained on.")
def add(model: Path, hardware: str) -> None:
    """MODEL is best.dat or last.dat, in the folder of a run that has ended."""
    folder, saved = RunFolder.at(model), dat.load(model)
    if not folder.summary.exists():
        raise click.UsageError(f"{model} is not in the folder of a run that has ended.")
    settings, summary = (json.loads(p.read_bytes()) for p in (folder.settings, folder.summary))
    if settings["load"]:
        raise click.UsageError("That run began with --load, and so not from scratch.")
    rules, named = saved.env.atari, atari_id(saved.env.id)
    if not (rules and named):
        raise click.UsageError(f"{saved.env.id} is not an Atari game.")
    ids = [saved.env.id] * 2 + [f"ALE/{named.game}-v5"] * 2
    with ProcessPoolExecutor(2, multiprocessing.get_context("spawn")) as pool:
        greedy, sampled, *sticky = pool.map(score, [model] * 4, ids, [False, True] * 2)
    facts = {
        "env": saved.env.id,
        "command": " ".join(["python main.py", *settings["command"][1:]]),
        "seed": settings["seed"],
        "versions": settings["versions"],
        "settings": {name: settings[name] for name in OPTIONS if name in settings},
        "hardware": hardware,
        "run": {name: summary[name] for name in ("steps", "seconds")},
        "model": {"file": model.name, "steps": saved.step, "seconds": saved.seconds},
        "protocol": {"skips": rules.skips, "sticky": rules.sticky, "cap": saved.env.episode_cap},
        "greedy": greedy,
        "sampled": sampled,
        "sticky": {"env": ids[-1], "greedy": sticky[0], "sampled": sticky[1]},
    }
    mean, half, returns = greedy["mean"], greedy["ci95"], tuple(greedy["scores"])
    evaluation = Evaluation(mean, GAMES, greedy["truncated"], (mean - half, mean + half), returns)
    path = models.model_path(models.PRETRAINED, saved.env.id)
    path.parent.mkdir(exist_ok=True)
    dat.save(replace(saved, evaluation=evaluation, sampled=False, progress=None), path)
    write_curve(EVIDENCE / f"{path.stem}.csv", training_curve(folder))
    (EVIDENCE / f"{path.stem}.json").write_text(json.dumps(facts) + "\n", "utf-8")
    click.echo(f"{path}: {interval(greedy)} greedy, {interval(sampled)} sampled")


def score(model: Path, env: str, sample: bool) -> Facts:
    played = a3c.evaluate(model, env=env, num_episodes=GAMES, seed=SEED, sample=sample)
    return {name: getattr(played, name) for name in ("mean", "ci95", "truncated", "scores")}


def training_curve(folder: RunFolder) -> list[Point]:
    curve = run_curves.of_training(folder, "return", None)
    band, (steps, seconds, _) = run_curves.band([curve], by_time=False), curve.T
    assert band is not None
    times = np.interp(band.x, steps, seconds)
    return [Point(t, round(x), y) for t, x, y in zip(times, band.x, band.mean, strict=True)]


@main.command()
def report() -> None:
    """Rewrite the tables and the picture."""
    found = {path: json.loads(path.read_bytes()) for path in sorted(EVIDENCE.glob("*.json"))}
    between = r"(?<=<!-- generated -->\n).*(?=<!-- end -->)"
    page = re.sub(between, lambda _: tables([*found.values()]), PAGE.read_text("utf-8"), flags=re.S)
    PAGE.write_text(page, "utf-8")

    figure = Figure(figsize=(2.6 * len(found), 2.6), layout="constrained")
    panels = figure.subplots(1, len(found), squeeze=False)[0]
    for axes, (path, facts) in zip(panels, found.items(), strict=True):
        _, steps, scores = np.array(read_curve(path.with_suffix(".csv"))).T
        axes.plot(steps / 1e6, scores, linewidth=1)
        greedy = facts["greedy"]
        axes.errorbar(facts["model"]["steps"] / 1e6, greedy["mean"], greedy["ci95"], fmt="o")
        axes.set(xlabel="Millions of steps", xlim=(0, None))
        axes.set_title(facts["env"], fontsize=10)
        axes.grid(alpha=0.3)
    panels[0].set_ylabel("Score")
    figure.savefig(PAGE.with_suffix(".png"), dpi=110)


def tables(found: list[Facts]) -> str:
    results = [
        "| `--env` | Greedy | Sampled | Steps | Minutes | Seed | Hardware |",
        "|---" * 7 + "|",
    ]
    rules = [
        "| `--env` | Frames a step | Sticky actions | Cap, in steps | Truncated: greedy, sampled |",
        "|---" * 5 + "|",
    ]
    sticky = ["| With sticky actions, `--env` | Greedy | Sampled | Truncated |", "|---" * 4 + "|"]
    for facts in found:
        env, model, protocol = f"`{facts['env']}`", facts["model"], facts["protocol"]
        greedy, sampled = facts["greedy"], facts["sampled"]
        cells = [env, interval(greedy), interval(sampled), f"{model['steps'] / 1e6:.1f}M"]
        cells += [f"{model['seconds'] / 60:.0f}", str(facts["seed"]), facts["hardware"]]
        results.append(f"| {' | '.join(cells)} |")
        cells = [env, ", ".join(map(str, protocol["skips"])), f"{protocol['sticky']:.0%}"]
        cells += [f"{protocol['cap']:,}", f"{greedy['truncated']}, {sampled['truncated']}"]
        rules.append(f"| {' | '.join(cells)} |")
        greedy, sampled = facts["sticky"]["greedy"], facts["sticky"]["sampled"]
        cells = [f"`{facts['sticky']['env']}`", interval(greedy), interval(sampled)]
        cells += [f"{greedy['truncated']}, {sampled['truncated']}"]
        sticky.append(f"| {' | '.join(cells)} |")
    commands = ["```sh", *map(command, found), "```"]
    return "\n".join([*results, "", *rules, "", *sticky, "", *commands, ""])


def command(facts: Facts) -> str:
    """The run's own, with its discount factor if that is not the default."""
    gamma = facts["settings"]["gamma"]
    return str(facts["command"]) + ("" if gamma == Settings.gamma else f" --gamma {gamma}")


def interval(played: Facts) -> str:
    digits = 0 if played["mean"] >= 100 else 1
    return f"{played['mean']:,.{digits}f} ± {played['ci95']:.{digits}f}"


if __name__ == "__main__":
    main()
