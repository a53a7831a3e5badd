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
from a3c.api.inspection import independent_copies
from a3c.api.matching import adapt, check_fit, check_spaces, skip_warning
from a3c.api.old_frames import with_its_frames
from a3c.envs.boundary import EnvError, guarded
from a3c.envs.crops import config_warnings
from a3c.envs.functions import id_for
from a3c.envs.ids import canonical, file_stem
from a3c.envs.scores import reference_scores
from a3c.envs.task import Env
from a3c.errors import InputError, RunError
from a3c.learning.network import ActorCritic
from a3c.learning.policy import ModelPolicy
from a3c.media.watching import Watched
from a3c.runs import checkpoint, models, prose
from a3c.runs.files import append_text, make_writable_folder, replace_json
from a3c.runs.folder import RunFolder
from a3c.runs.selection import half_interval
from a3c.runtime import gpu_memory, machine
from a3c.runtime.episodes import Episode, Patience, new_seeds, play
from a3c.runtime.streams import Stream, global_generators
from a3c.settings import Settings, parse
from a3c.settings.evaluation import EVAL_OPTIONS
from a3c.settings.kinds import PATH

Model = str | os.PathLike[str]
_SIDE_BY_SIDE = 8
_SCORES_FORMAT = 1


@dataclass(frozen=True)
class Report:
    env: str
    model: Path
    scores: list[float]
    mean: float
    ci95: float | None  # half the width of the mean's 95% interval; None for a single game
    truncated: int  # how many episodes reached the episode cap, or stalled
    human_normalized: float | None  # 0 is random play and 1 a human's, where those are known
    sampled: bool  # or greedy

    def plain(self) -> dict[str, Any]:
        return asdict(self) | {"model": str(self.model)}


def load(
    model: Model,
    *,
    env: str | Callable[[], Env] | None = None,
    sample: bool | None = None,
    seed: int = 1,
    frames: int | None = None,
) -> Agent:
    """The agent in a .dat file. `env` is needed only where the file cannot say what it plays.
    It plays greedily or samples as it did when it was scored, unless `sample` says which."""
    match = Match(model, {"env": env, "sample": sample, "seed": seed, "frames": frames})
    if match.frames_note:
        warnings.warn(match.frames_note, stacklevel=2)
    return Agent(match.policy, match.task)


def evaluate(model: Model | None = None, **flags: Any) -> Report:
    """Play whole games. The arguments are the flags of `eval`, as in `num_episodes=10`."""
    match = Match(model, flags)
    for text in filter(None, [*match.warnings, match.frames_note]):
        warnings.warn(text, stacklevel=2)
    for _ in match.play():
        pass
    for text in match.warnings_after_play():
        warnings.warn(text, stacklevel=2)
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
        saved = replace(saved, task=adapt(saved.task, env=env, **{k: given[k] for k in changes}))
        if saved.foreign:
            check_fit(saved, self.path)
        self.task, self.frames_note = with_its_frames(saved, given["frames"])
        self.saved = replace(saved, task=self.task)
        self.sampled = bool(saved.sampled if given["sample"] is None else given["sample"])
        self.games: list[Episode] = []
        self._errors: list[EnvError] = []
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
        if device != "cpu":
            gpu_memory.look_at(device)  # which refuses a card that this torch cannot use
        with torch.random.fork_rng(devices=[]):
            local = ActorCritic(saved.model.architecture, device)
        local.load_state_dict(saved.model.state_dict())
        self.policy = ModelPolicy(local, self._rng if self.sampled else None)

    def play(self) -> Generator[str, None, None]:
        """Check now that the games can be played; then give each one's log line as it ends."""
        given = self._given
        count = 1 if self._watching else min(given["num_episodes"], _SIDE_BY_SIDE)
        with guarded(self.task.id, Settings.hang_timeout), ExitStack() as stack:
            stack.enter_context(global_generators(given["seed"]))
            make = self.task.maker(drawn=self._watching)
            copies = independent_copies(make, min(count, self.task.most_copies or count), stack)
            check_spaces(self.saved, self.path, copies[0])
            if log_dir := given["log_dir"]:
                make_writable_folder(Path(log_dir), "--log-dir")
            for env in copies:
                env.on_error = self._errors.append
            envs: list[Env] = [*copies]
            if self._watching:
                every, window = given["render_freq"], given["render"]
                watched = Watched(envs[0], self.task.id, every, window, self.video, self.folder)
                envs = [stack.enter_context(watched)]
            return self._play(envs, stack.pop_all(), log_dir)

    def _play(
        self, envs: list[Env], opened: ExitStack, log_dir: str | None
    ) -> Generator[str, None, None]:
        # Published Atari scores are of games that are played to the cap.
        length = None if self.task.rules else self.saved.episode_length
        patience = Patience.after_training(length, self.task.time_limit is not None)
        with machine.one_thread(), guarded(self.task.id), opened:
            seeds = new_seeds(self._rng, self._given["num_episodes"])
            total, began = 0.0, time.monotonic()
            for game in play(self.policy, envs, seeds, patience):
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
        mean, reference = statistics.fmean(scores), reference_scores(self.task.id, self.task.kwargs)
        return Report(
            env=self.task.id,
            model=self.path,
            scores=scores,
            mean=mean,
            ci95=half_interval(scores),
            truncated=sum(game.truncated for game in self.games),
            human_normalized=reference.normalise(mean) if reference else None,
            sampled=self.sampled,
        )

    def warnings_after_play(self) -> Iterator[str]:
        if self._errors:
            dropped = prose.count(len(self._errors), "episode")
            yield f"The environment raised {self._errors[0]}. In all, {dropped} had to be replaced."
        if stalled := sum(game.stalled for game in self.games):
            other = "" if self.sampled else " Try --sample."
            yield f"{prose.count(stalled, 'episode')} stalled, and ended early.{other}"
        cap = None if self.task.time_limit else self.task.fallback_cap
        if any(game.truncated and game.length == cap for game in self.games):
            yield self.task.cap_warning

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
