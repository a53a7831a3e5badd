"""Drawing learning curves."""

import io
import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from a3c.envs.atari.scores import reference_scores
from a3c.errors import InputError
from a3c.media.extra import optional
from a3c.runs import curves
from a3c.runs.curves import EVALUATION, Group, Run
from a3c.runs.files import make_writable_folder, replace_file

_FORMATS = ("png", "svg", "pdf")
_HEALTH = {
    "entropy": "Entropy",
    "explained_variance": "Explained variance",
    "value_loss": "Value loss",
    "grad_norm": "Gradient norm",
    "lr": "Learning rate",
    "kl": "KL from acting policy",
    "staleness": "Staleness (updates)",
    "steps_per_second": "Steps per second",
}
_LOGARITHMIC = ("value_loss", "grad_norm")
# Okabe and Ito's colours, which colour-blind readers can tell apart.
_COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
_DASHES = ("-", "--", "-.", ":")
_STYLE = {
    "font.size": 9,
    "axes.titlesize": 10,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "grid.alpha": 0.25,
    "grid.linewidth": 0.5,
    "legend.frameon": False,
    "pdf.fonttype": 42,  # journals refuse the default, Type 3
    "svg.fonttype": "none",
    "text.parse_math": False,  # a $ in a label is only a $
    "text.usetex": False,
}


def plot(paths: Sequence[Path], output: Path, *, evaluation: bool, health: bool) -> list[str]:
    """Write the figure, and return the label of each curve."""
    kind = output.suffix.lower().lstrip(".")
    if kind not in _FORMATS or output.is_dir():
        raise InputError(f"--output must name a .png, .svg or .pdf file, not {output}.")
    matplotlib = optional("matplotlib", "plot")
    score = EVALUATION if evaluation else "score"
    runs = [Run.read(folder, [score, *_HEALTH]) for folder in curves.folders(paths)]
    if not (runs := [run for run in runs if health or len(run.series[score])]):
        source, other = ("evaluation", "train") if evaluation else ("training", "eval")
        raise InputError(
            f"There is no return to draw yet: no {source} episode has ended. "
            f"Try again later, or with --score {other}."
        )
    make_writable_folder(output.parent, "--output")

    by_env, picture = curves.groups_by_env(runs), io.BytesIO()
    with matplotlib.rc_context(_STYLE):
        heights = [2.9 + 0.17 * len(groups) + 3.0 * health for groups in by_env.values()]
        size = (9 if health else 7, sum(heights))
        figure = optional("matplotlib.figure", "plot").Figure(size, layout="constrained")
        rows = figure.subfigures(len(by_env), squeeze=False, height_ratios=heights)
        for (row,), (env, groups) in zip(rows, by_env.items(), strict=True):
            _draw_env(row, env, groups, score, health)
        figure.savefig(picture, format=kind, dpi=200)
    replace_file(output, picture.getvalue())
    return [f"{env}: {group.label}" for env, groups in by_env.items() for group in groups]


def _draw_env(figure: Any, env: str, groups: list[Group], score: str, health: bool) -> None:
    figure.suptitle(env)
    grid = (
        figure.add_gridspec(3, 4, height_ratios=[2, 1, 1]) if health else figure.add_gridspec(1, 4)
    )
    by_steps = figure.add_subplot(grid[0, :2])
    by_time = figure.add_subplot(grid[0, 2:], sharey=by_steps)
    lines = _draw(by_steps, groups, score, by_time=False)
    _draw(by_time, groups, score, by_time=True)
    by_steps.set_ylabel("Evaluation return" if score == EVALUATION else "Training return")
    by_time.tick_params(labelleft=False)
    kwargs = {key: None for g in groups for key in g.runs[0].settings.get("env_kwargs", ())}
    wrapped = any(group.runs[0].settings.get("wrapper") for group in groups)
    if not wrapped and (reference := reference_scores(env, kwargs)):
        _draw_references([by_steps, by_time], reference._asdict())
    if len(groups) > 1 or len(groups[0].runs) > 1:
        figure.legend(lines, [group.label for group in groups], loc="outside lower center")
    for index, (metric, title) in enumerate(_HEALTH.items() if health else ()):
        axes = figure.add_subplot(grid[1 + index // 4, index % 4])
        _draw(axes, groups, metric, by_time=False, ticks=3)
        axes.set_title(title, fontsize=9)
        if metric in _LOGARITHMIC and axes.dataLim.y1 > 100 * axes.dataLim.y0 > 0:
            axes.set_yscale("log")
            axes.yaxis.set_major_formatter("{x:g}")
            axes.yaxis.set_minor_formatter("")
        else:
            axes.ticklabel_format(axis="y", style="plain", useOffset=False)


def _draw(
    axes: Any, groups: list[Group], metric: str, *, by_time: bool, ticks: int = 5
) -> list[Any]:
    bands = [group.band(metric, by_time=by_time) for group in groups]
    end = max((x.max(initial=0) for band in bands if band for x, _ in band.tails), default=0)
    unit, name = _time_unit(end) if by_time else (1, "Steps")
    lines = []
    for index, band in enumerate(bands):
        dashes, colour = divmod(index, len(_COLOURS))
        style = {"color": _COLOURS[colour], "linestyle": _DASHES[dashes % len(_DASHES)]}
        x, mean = (band.x / unit, band.mean) if band else (np.empty(0), np.empty(0))
        lines += axes.plot(x, mean, linewidth=1.3, marker="o" if len(x) == 1 else "", **style)
        if band:
            axes.fill_between(x, band.low, band.high, alpha=0.18, linewidth=0, **style)
            for x, y in band.tails:
                axes.plot(x / unit, y, linewidth=0.6, **style)
    axes.set_xlabel(name)
    axes.set_xlim(left=0)
    axes.locator_params(axis="x", nbins=ticks)
    if not by_time:
        axes.xaxis.set_major_formatter(lambda steps, _: _short(steps))
    return lines


def _draw_references(panels: list[Any], scores: dict[str, float]) -> None:
    """A score far beyond the curves would flatten them, so it is named and not drawn."""
    low, high = panels[0].get_ylim()
    reach = 6 * max(high - low, abs(high - scores["random"]))
    for name, score in scores.items():
        text, style = f"{name} ({score:,g})", {"color": "0.35", "fontsize": 8}
        if score > high + reach:
            panels[-1].set_title(f"{text} is off the scale", loc="right", **style)
            continue
        for axes in panels:
            axes.axhline(score, color="0.45", linewidth=0.8, linestyle=(0, (4, 3)), zorder=1.5)
        where = panels[-1].get_yaxis_transform()
        panels[-1].text(1.01, score, text.replace(" ", "\n"), transform=where, va="center", **style)


def _time_unit(seconds: float) -> tuple[int, str]:
    if seconds >= 3 * 3600:
        return 3600, "Hours"
    return (60, "Minutes") if seconds >= 180 else (1, "Seconds")


def _short(steps: float) -> str:
    power = min(3, int(math.log10(max(steps, 1))) // 3)
    return f"{steps / 1000**power:g}{('', 'k', 'M', 'B')[power]}"
