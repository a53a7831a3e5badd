"""Drawing learning curves."""

import io
import math
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from a3c.arrays import Array
from a3c.envs.atari.scores import reference_scores
from a3c.errors import InputError
from a3c.media.extra import optional
from a3c.runs import curves
from a3c.runs.files import make_writable_folder, replace_file
from a3c.runs.groups import BUDGETS, Group, Paths, by_env, find_runs, grouped, value_text
from a3c.settings import flag
from a3c.settings.kinds import PATH, choice, whole

_FORMATS = (".png", ".svg", ".pdf")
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
_IN_Q_LEARNING = {"entropy": ("q_mean", "Mean Q-value"), "kl": ("epsilon", "Epsilon")}
_LOGARITHMIC = ("value_loss", "grad_norm", "prediction_error")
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


class _Options(NamedTuple):
    metric: str
    score: str
    smooth: int | None
    band: str
    health: bool


def plot(
    runs: Paths,
    output: str | os.PathLike[str] | None = None,
    *,
    metric: str = "return",
    score: str = "train",
    smooth: int | None = None,
    labels: Sequence[str] | None = None,
    band: str = "ci",
    health: bool = False,
) -> Any:
    """A matplotlib figure of the runs' learning curves. The arguments are the flags of `plot`."""
    options = _Options(
        metric,
        choice("train", "eval").read(score, "--score"),
        smooth and whole(1, 10**9).read(smooth, "--smooth"),
        choice("ci", "range").read(band, "--band"),
        health,
    )
    path = Path(PATH.read(output, "--output")) if output else None
    if path and (path.suffix.lower() not in _FORMATS or path.is_dir()):
        raise InputError(f"--output must name a .png, .svg or .pdf file, not {path}.")
    matplotlib = optional("matplotlib", "plot")
    rows = {env: grouped(each, BUDGETS) for env, each in by_env(find_runs(runs)).items()}
    names = _names([group for groups in rows.values() for group in groups], labels)

    with matplotlib.rc_context(_STYLE):
        heights = [2.9 + 0.17 * len(groups) + 3.0 * health for groups in rows.values()]
        size = (9 if health else 7, sum(heights))
        figure = optional("matplotlib.figure", "plot").Figure(size, layout="constrained")
        parts = figure.subfigures(len(rows), squeeze=False, height_ratios=heights)[:, 0]
        drawn = [
            _draw_env(part, env, groups, names, options)
            for part, (env, groups) in zip(parts, rows.items(), strict=True)
        ]
        if not any(drawn) and metric != "return":
            raise InputError(
                f"These runs have no {metric!r} in their {score} episodes. --metric takes return, "
                "length, success_rate, or a key that training's --log-info recorded."
            )
        if not (health or any(drawn)):
            source, other = ("evaluation", "train") if score == "eval" else ("training", "eval")
            raise InputError(
                f"There is no return to draw yet: no {source} episode has ended. "
                f"Try again later, or with --score {other}."
            )
        if path:
            make_writable_folder(path.parent, "--output")
            figure.savefig(content := io.BytesIO(), format=path.suffix[1:].lower(), dpi=200)
            replace_file(path, content.getvalue())
    return figure


def _flags(group: Group) -> str:
    return " ".join(f"{flag(k)} {value_text(v)}" for k, v in group.differences.items()) or "A3C"


def _names(groups: list[Group], labels: Sequence[str] | None) -> dict[str, str]:
    """The legend's text for each configuration, by its flags."""
    names = list(dict.fromkeys(map(_flags, groups)))
    labels = [labels] if isinstance(labels, str) else labels
    if labels and len(labels) != len(names):
        raise InputError(f"Give one --label for each of these, in this order: {'; '.join(names)}.")
    return dict(zip(names, labels or names, strict=True))


def _draw_env(
    figure: Any, env: str, groups: list[Group], names: dict[str, str], options: _Options
) -> bool:
    """False if there was nothing to draw."""
    metric, score, smooth, band, health = options
    read = curves.of_evaluations if score == "eval" else curves.of_training
    main = [[read(run.folder, metric, smooth) for run in group.runs] for group in groups]
    figure.suptitle(env)
    grid = (
        figure.add_gridspec(3, 4, height_ratios=[2, 1, 1]) if health else figure.add_gridspec(1, 4)
    )
    by_steps = figure.add_subplot(grid[0, :2])
    by_time = figure.add_subplot(grid[0, 2:], sharey=by_steps)
    lines = _draw(by_steps, main, band, by_time=False)
    _draw(by_time, main, band, by_time=True)
    source = "Evaluation" if score == "eval" else "Training"
    by_steps.set_ylabel(f"{source} {'success rate' if metric == 'success_rate' else metric}")
    by_time.tick_params(labelleft=False)
    settings = [group.runs[0].settings for group in groups]
    reference = reference_scores(
        env, {k: v for s in settings for k, v in s.get("env_kwargs", {}).items()}
    )
    if reference and metric == "return" and not any(each.get("wrapper") for each in settings):
        _draw_references([by_steps, by_time], reference._asdict())
    legend = [names[_flags(g)] + f" ({len(g.runs)} runs)" * (len(g.runs) > 1) for g in groups]
    if legend != ["A3C"]:
        figure.legend(lines, legend, loc="outside lower center")
    if health:
        _draw_health(figure, grid, groups)
    return any(len(curve) for group in main for curve in group)


def _draw_health(figure: Any, grid: Any, groups: list[Group]) -> None:
    panels = dict(_HEALTH)
    if all(g.runs[0].settings.get("algorithm", "a3c") != "a3c" for g in groups):
        panels = dict(_IN_Q_LEARNING.get(each[0], each) for each in _HEALTH.items())
    if any(g.runs[0].settings.get("curiosity") for g in groups):
        del panels["staleness"]
        panels["prediction_error"] = "Prediction error"
    found = [
        [curves.from_records(run.folder, "train", [*panels]) for run in g.runs] for g in groups
    ]
    for index, (field, title) in enumerate(panels.items()):
        axes = figure.add_subplot(grid[1 + index // 4, index % 4])
        _draw(
            axes,
            [[run[field] for run in group] for group in found],
            "range",
            by_time=False,
            ticks=3,
        )
        axes.set_title(title, fontsize=9)
        if field in _LOGARITHMIC and axes.dataLim.y1 > 100 * axes.dataLim.y0 > 0:
            axes.set_yscale("log")
            axes.yaxis.set_minor_formatter("")
        axes.yaxis.set_major_formatter(lambda y, _: f"{y:,.0f}" if abs(y) >= 1000 else f"{y:.4g}")


def _draw(
    axes: Any, groups: list[list[Array]], kind: str, *, by_time: bool, ticks: int = 5
) -> list[Any]:
    bands = [curves.band(group, by_time=by_time, kind=kind) for group in groups]
    end = max((x.max(initial=0) for band in bands if band for x, _ in band.tails), default=0)
    unit, name = _time_unit(end) if by_time else (1, "Steps")
    lines = []
    for index, band in enumerate(bands):
        dashes, colour = divmod(index, len(_COLOURS))
        style = {"color": _COLOURS[colour], "linestyle": _DASHES[dashes % len(_DASHES)]}
        x, mean = (band.x / unit, band.mean) if band else (np.empty(0), np.empty(0))
        lines += axes.plot(x, mean, linewidth=1.3, marker="o" if len(x) == 1 else "", **style)
        if band:
            limits = axes.dataLim.frozen()  # a wide interval would flatten the curves
            axes.fill_between(x, band.low, band.high, alpha=0.18, linewidth=0, **style)
            if kind == "ci":
                axes.dataLim.set(limits)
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
