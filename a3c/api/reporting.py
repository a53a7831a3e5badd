"""`report`: the final returns of finished runs, as rows of plain values."""

import math
import re
import statistics
import time
import warnings
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

from a3c.api.evaluation import EvalSession
from a3c.api.naming import import_named, with_names
from a3c.envs.atari.scores import reference_scores
from a3c.envs.config import EnvConfig
from a3c.envs.ids import atari_id
from a3c.errors import InputError, RunError
from a3c.runs.files import replace_json
from a3c.runs.folder import RunFolder
from a3c.runs.formatting import count
from a3c.runs.groups import BUDGETS, Group, Paths, Run, by_env, find_runs, grouped, value_text
from a3c.runs.selection import half_interval
from a3c.settings import parse
from a3c.settings.files import read_object
from a3c.settings.kinds import whole

Row = dict[str, Any]
Say = Callable[[str], object]
USUAL_EPISODES = 30
_SEED = 1_000_003  # of the episodes played here, which `eval` is unlikely to have seen
_EVALUATION_FORMAT = 1
_LINE_SECONDS = 10.0  # at least, between lines of progress


class Final(NamedTuple):
    """How a finished run's best model scores on episodes that played no part in choosing it."""

    steps: int
    seconds: float
    mean: float
    episodes: int
    truncated: int
    success_rate: float | None


def report(
    runs: Paths, *, num_episodes: int | None = None, encoder: Any = None, wrapper: Any = None
) -> list[Row]:
    """A row for each environment and configuration. If there are Atari games, rows across those
    games follow, for these runs and for published agents. A run that is left out gets a warning.
    `encoder` and `wrapper` name your own code, for runs that have to be played."""
    import_named(parse(with_names({"encoder": encoder, "wrapper": wrapper})))
    return rows_for(find_runs(runs), num_episodes, lambda text: warnings.warn(text, stacklevel=4))


def rows_for(
    runs: Sequence[Run], num_episodes: int | None, warn: Say, progress: Say = lambda _: None
) -> list[Row]:
    least = num_episodes and whole(1, 10**6).read(num_episodes, "--num-episodes")
    finals = {}
    for run in runs:
        try:
            finals[run.folder.path] = final = final_result(run, least, warn, progress)
        except (InputError, RunError) as error:
            warn(f"{run.folder.path} is left out. {error}")
            continue
        if final.truncated and _is_atari(run):
            warn(
                f"{run.folder.path}: {final.truncated} of {count(final.episodes, 'episode')} did "
                "not finish, and count with the return that they had. An agent that stalls a game "
                "which it would lose can score well that way."
            )
    if not (runs := [run for run in runs if run.folder.path in finals]):
        raise InputError("None of these runs has a final result yet.")

    def results(group: Sequence[Run]) -> list[Final]:
        return [finals[run.folder.path] for run in group]

    rows = []
    for env, each in by_env(runs).items():
        for group in grouped(each):
            seeds = [run.settings.get("seed") for run in group.runs]
            if len(set(seeds)) < len(seeds):
                warn(f"Some runs of {env} ({_name(group.runs)}) share a seed. Each counts.")
            rows.append(_row(env, group, results(group.runs)))
    return rows + list(_atari_rows(runs, results))


def final_result(run: Run, least_episodes: int | None, warn: Say, progress: Say) -> Final:
    """It plays episodes only if the run has too few that can be used."""
    folder = run.folder
    if not folder.summary.exists():
        raise InputError("It is still going, or was killed.")
    summary = read_object(folder.summary)
    try:
        reason, steps, seconds = (summary[key] for key in ("stop_reason", "steps", "seconds"))
    except KeyError as error:
        raise InputError(f"Its summary.json has no {error}.") from None
    max_steps = run.settings.get("max_steps") or math.inf
    unfinished = any(map(run.settings.get, BUDGETS)) and steps < max_steps
    if (
        reason == "failed"
        or "callback_error" in summary
        or (reason.startswith("SIG") and unfinished)
    ):
        raise InputError(f"It stopped ({reason}) before its budget. Continue it with --resume.")
    if reason == "callback" and unfinished:
        warn(f"{folder.path} counts, though its callback stopped it early, at step {steps:,}.")

    # A score of format 1 has no count of episodes. It is the highest of many, and so is not used.
    # Nor is an Atari score with truncated episodes: the evaluator ends them sooner than `eval`.
    found, episodes, truncated = [], summary.get("best_episodes"), summary.get("best_truncated", 0)
    if episodes and not (truncated and _is_atari(run)):
        score, success_rate = summary["best_score"], summary.get("best_success_rate")
        found.append(Final(steps, seconds, score, episodes, truncated, success_rate))
    stored = read_object(folder.evaluation) if folder.evaluation.exists() else {}
    if stored.get("run_steps") == steps:
        found.append(_played(stored, seconds))
    if max((each.episodes for each in found), default=0) < (least_episodes or 1):
        try:
            stored = _play(folder, steps, least_episodes or USUAL_EPISODES, progress)
            found.append(_played(stored, seconds))
        except InputError as error:
            if not found:
                raise
            warn(f"{folder.path} keeps the episodes that it has. {error}")
    return max(found, key=lambda each: each.episodes)


def _play(folder: RunFolder, steps: int, episodes: int, progress: Say) -> Row:
    flags = {"num_episodes": episodes, "seed": _SEED}
    session = EvalSession(folder.best, flags, command=["report", "-ne", str(episodes)])
    playing, said_at = session.play(), time.monotonic()
    progress(f"Playing {count(episodes, 'episode')} with {folder.best}.")
    for ended, _ in enumerate(playing, 1):
        if time.monotonic() > said_at + _LINE_SECONDS:
            said_at = time.monotonic()
            progress(f"Played {ended} of {episodes}.")
    stored = session.report().plain() | {"run_steps": steps, "format_version": _EVALUATION_FORMAT}
    replace_json(folder.evaluation, stored)
    return stored


def _played(stored: Row, seconds: float) -> Final:
    counts = len(stored["scores"]), stored["truncated"]
    return Final(stored["run_steps"], seconds, stored["mean"], *counts, stored["success_rate"])


def _is_atari(run: Run) -> bool:
    return bool(atari_id(run.settings.get("env", "")))


def _row(env: str, group: Group, finals: list[Final]) -> Row:
    returns, settings = [final.mean for final in finals], group.runs[0].settings
    mean, half = statistics.fmean(returns), half_interval(returns)
    rates = [final.success_rate for final in finals]
    reference = (
        None if settings.get("wrapper") else reference_scores(env, settings.get("env_kwargs"))
    )
    return {
        "env": env,
        "name": _name(group.runs),
        "configuration": _configuration(group),
        "seeds": len(finals),
        "steps": round(statistics.fmean(final.steps for final in finals)),
        "seconds": round(statistics.fmean(final.seconds for final in finals), 1),
        "episodes": min(final.episodes for final in finals),
        "unfinished": sum(final.truncated for final in finals) if atari_id(env) else None,
        "return": mean,
        "return_low": None if half is None else mean - half,
        "return_high": None if half is None else mean + half,
        "success_rate": statistics.fmean(r or 0 for r in rates) if set(rates) != {None} else None,
        "human_normalized": reference and reference.normalise(mean),
    }


def _atari_rows(
    runs: Sequence[Run], results: Callable[[Sequence[Run]], list[Final]]
) -> Iterator[Row]:
    """Ids of different kinds, such as ALE/Pong-v5 and BoxingNoFrameskip-v4, are kept apart."""
    games = []
    for run in runs:
        env, kwargs = run.settings.get("env", ""), run.settings.get("env_kwargs", {})
        atari = EnvConfig(env, kwargs).atari
        if atari and reference_scores(env, kwargs) and not run.settings.get("wrapper"):
            own = {
                "ids": env.replace(atari.game, "*"),
                "sticky": bool(atari.sticky),
                "env": atari.rom,
            }
            games.append(run._replace(settings={"ids": own["ids"]} | run.settings | own))
    if not games:
        return
    from a3c.runs.aggregates import aggregates, published_rows  # scipy takes a second to import

    published = {}
    for group in grouped(games, ignoring=["env"]):
        scores = {rom: [f.mean for f in results(each)] for rom, each in by_env(group.runs).items()}
        steps = round(statistics.fmean(final.steps for final in results(group.runs)))
        yield {
            "env": "Atari",
            "name": "a3c",
            "configuration": _configuration(group),
            "games": len(scores),
            "seeds": min(map(len, scores.values())),
            "steps": steps,
            "sticky_actions": group.runs[0].settings["sticky"],
            **aggregates(scores),
        }
        for row in published_rows(sorted(scores), steps):
            published[row["name"], row["steps"], frozenset(scores)] = {"env": "Atari"} | row
    yield from published.values()


def _name(runs: Sequence[Run]) -> str:
    """What the runs' folders are called, apart from their seeds."""
    names = list(dict.fromkeys(re.sub(r"-seed\d+$", "", run.folder.path.name) for run in runs))
    more = f" and {count(len(names) - 3, 'other')}" if len(names) > 3 else ""
    return ", ".join(names[:3]) + more


def _configuration(group: Group) -> str:
    return " ".join(f"{name}={value_text(value)}" for name, value in group.differences.items())
