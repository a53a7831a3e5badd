"""`load` and `evaluate`: using a saved model."""

import math
import os
import statistics
import time
import warnings
from collections.abc import Callable, Generator, Iterator
from contextlib import ExitStack
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import torch

from a3c.api.agent import Agent
from a3c.api.matching import adapt, check_fit, skip_warning
from a3c.envs.crops import config_warnings
from a3c.envs.functions import id_for
from a3c.envs.ids import canonical, file_stem
from a3c.envs.scores import reference_scores
from a3c.envs.task import Env, guarded
from a3c.errors import InputError, RunError
from a3c.learning.network import ActorCritic
from a3c.learning.policy import ModelPolicy
from a3c.media.watching import Watched
from a3c.runs import checkpoint, models, prose
from a3c.runs.files import append_text, make_writable_folder, replace_json
from a3c.runs.folder import RunFolder
from a3c.runtime import machine
from a3c.runtime.games import Game, new_seeds, play
from a3c.runtime.streams import Stream
from a3c.settings import Settings, parse
from a3c.settings.evaluation import EVAL_OPTIONS
from a3c.settings.kinds import PATH

Model = str | os.PathLike[str]
_SIDE_BY_SIDE = 8
_SCORES_FORMAT = 1
# Student's t at 97.5% for 1 to 4 degrees of freedom; a series serves beyond.
_T_95 = (12.706, 4.303, 3.182, 2.776)


@dataclass(frozen=True)
class Report:
    env: str
    model: Path
    scores: list[float]
    mean: float
    ci95: float | None  # half the width of the mean's 95% interval; None for a single game
    truncated: int  # how many games the episode cap cut off
    human_normalized: float | None  # 0 is random play and 1 a human's, where those are known

    def plain(self) -> dict[str, Any]:
        return asdict(self) | {"model": str(self.model)}


def load(
    model: Model,
    *,
    env: str | Callable[[], Env] | None = None,
    sample: bool = False,
    seed: int = 1,
) -> Agent:
    """The agent in a .dat file. `env` is needed only where the file cannot say what it plays."""
    match = Match(model, {"env": env, "sample": sample, "seed": seed})
    return Agent(match.policy, match.task)


def evaluate(model: Model | None = None, **flags: Any) -> Report:
    """Play whole games. The arguments are the flags of `eval`, as in `num_episodes=10`."""
    match = Match(model, flags)
    for text in match.warnings:
        warnings.warn(text, stacklevel=2)
    for _ in match.play():
        pass
    return match.report()


class Match:
    """A model, an environment for it, and the games that it has played there."""

    def __init__(self, model: Model | None, flags: dict[str, Any]) -> None:
        env = flags.get("env")
        typed = parse({**flags, "env": id_for(env)}, EVAL_OPTIONS)
        given = {name: typed.get(name, option.default) for name, option in EVAL_OPTIONS.items()}
        env = given["env"] and canonical(given["env"])
        if model is None:
            self.path = models.find(given["load_model_dir"], env or Settings.env)
        else:
            path = Path(PATH.read(model, "MODEL"))
            if not (path.suffix or os.path.exists(path)):
                raise InputError(
                    f"There is no model file or run folder called {path}. "
                    "To name an environment, use --env."
                )
            self.path = RunFolder.at(path).best if path.is_dir() else path
        saved = checkpoint.load(self.path, env, given["env_config"])
        changes = ("env_kwargs", "env_config", "skip_rate", "max_episode_length")
        self.task = adapt(saved.task, env=env, **{name: given[name] for name in changes})
        self.saved = replace(saved, task=self.task)
        self.games: list[Game] = []
        self._given, self._rng = given, Stream.FRESH_GAMES.rng(given["seed"])
        self.video = Path(given["video"]) if given["video"] else None
        self.folder = (
            _monitor_folder(given["log_dir"], self.task.id) if given["new_gym_eval"] else None
        )
        self._watching = bool(self.video or self.folder or given["render"])
        if self.video and "num_episodes" not in typed:
            given["num_episodes"] = 1

        (device,), no_gpu = machine.choose_devices((given["gpu_id"],), required=False)
        self.warnings = [text for text in (no_gpu, *self._surprises(typed)) if text]
        with torch.random.fork_rng(devices=[]):
            local = ActorCritic(saved.model.architecture, device)
        local.load_state_dict(saved.model.state_dict())
        self.policy = ModelPolicy(local, self._rng if given["sample"] else None)

    def play(self) -> Generator[str, None, None]:
        """Check now that the games can be played; then give each one's log line as it ends."""
        given = self._given
        check_fit(self.saved, self.path)
        if log_dir := given["log_dir"]:
            make_writable_folder(Path(log_dir), "--log-dir")
        with guarded(self.task.id), ExitStack() as stack:
            count = 1 if self._watching else min(given["num_episodes"], _SIDE_BY_SIDE)
            envs = [stack.enter_context(self._environment()) for _ in range(count)]
            return self._play(envs, stack.pop_all(), log_dir)

    def _environment(self) -> Env:
        env = self.task.maker(drawn=self._watching)()
        if not self._watching:
            return env
        every, window = self._given["render_freq"], self._given["render"]
        return Watched(env, self.task.id, every, window, self.video, self.folder)

    def _play(
        self, envs: list[Env], opened: ExitStack, log_dir: str | None
    ) -> Generator[str, None, None]:
        with machine.one_thread(), guarded(self.task.id), opened:
            seeds = new_seeds(self._rng, self._given["num_episodes"])
            total, began = 0.0, time.monotonic()
            for game in play(self.policy, envs, seeds):
                if not math.isfinite(game.score):
                    raise RunError(f"{self.task.id} gave a reward that is not finite.")
                self.games.append(game)
                total += game.score
                seconds, mean = time.monotonic() - began, total / len(self.games)
                line = prose.game_line(seconds, game.score, game.length, mean)
                if log_dir:
                    log = Path(log_dir) / f"{file_stem(self.task.id)}_mon_log"
                    append_text(log, prose.log_line(line))
                if self.folder:
                    content = self.report().plain() | {"format_version": _SCORES_FORMAT}
                    replace_json(self.folder / "scores.json", content)
                yield line

    def report(self) -> Report:
        scores = [game.score for game in self.games]
        mean, reference = statistics.fmean(scores), reference_scores(self.task.id)
        return Report(
            env=self.task.id,
            model=self.path,
            scores=scores,
            mean=mean,
            ci95=_half_interval(scores),
            truncated=sum(game.truncated for game in self.games),
            human_normalized=reference.normalise(mean) if reference else None,
        )

    def _surprises(self, typed: dict[str, Any]) -> Iterator[str | None]:
        size, rules = self.saved.model.architecture.hidden_size, self.task.rules
        if typed.get("hidden_size", size) != size:
            yield f"--hidden-size has no effect: the model's own is {size}."
        if "render_freq" in typed and not self._watching:
            yield "--render-freq acts only with --render, --video or --new-gym-eval."
        if "skip_rate" in typed:
            yield skip_warning(self.task)
        if rules and (self.saved.foreign or "env_config" in typed):
            yield from config_warnings(rules.game, typed.get("env_config"))


def _monitor_folder(log_dir: str | None, env_id: str) -> Path:
    parent = Path(log_dir or Settings.log_dir) / f"{file_stem(env_id)}_monitor"
    return parent / f"{time.strftime('%Y%m%d-%H%M%S')}-{os.getpid()}"


def _half_interval(scores: list[float]) -> float | None:
    freedom = len(scores) - 1
    if not freedom:
        return None
    series = 1.96 + 2.372 / freedom + 2.822 / freedom**2 + 2.556 / freedom**3
    t = _T_95[freedom - 1] if freedom <= len(_T_95) else series
    return t * statistics.stdev(scores) / math.sqrt(len(scores))
