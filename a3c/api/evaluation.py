"""`load` and `evaluate`: using a saved model."""

import math
import os
import statistics
import time
import warnings
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

from a3c.api.agent import Agent
from a3c.api.inspection import independent_copies
from a3c.api.matching import adapt, check_fit, check_spaces, model_file, skip_warning
from a3c.api.naming import import_named, require_named, with_names
from a3c.api.old_frames import with_its_frames
from a3c.envs.atari.crops import config_warnings
from a3c.envs.boundary import EnvError, guarded
from a3c.envs.gym_env import Env
from a3c.envs.ids import canonical, file_stem
from a3c.errors import RunError
from a3c.learning.policy import ModelPolicy
from a3c.media.watching import Rendering
from a3c.runs import dat, formatting, models
from a3c.runs.episode_log import info_means
from a3c.runs.files import append_text, make_writable_folder, replace_json
from a3c.runs.selection import half_interval
from a3c.runtime import gpu, machine
from a3c.runtime.episodes import Episode, StallLimits, new_seeds, play
from a3c.runtime.seeding import SeedStream, global_generators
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
    ci95: float | None  # half the width of the mean's 95% interval; None for a single episode
    truncated: int  # how many episodes reached the time limit, or stalled
    human_normalized: float | None  # 0 is random play and 1 a human's, where those are known
    sampled: bool  # or greedy
    success_rate: float | None  # if the environment reports `is_success`
    info: dict[str, float]  # the means of the keys of --log-info

    def plain(self) -> dict[str, Any]:
        return asdict(self) | {"model": str(self.model)}


def load(
    model: Model,
    *,
    env: str | Callable[[], Env] | None = None,
    encoder: str | type | None = None,
    wrapper: Any = None,
    sample: bool | None = None,
    seed: int = 1,
    frames: int | None = None,
) -> Agent:
    """The agent in a .dat file. `env`, `encoder` and `wrapper` are needed only for your own code.
    It plays greedily or samples as it did when it was scored, unless `sample` says which."""
    code = {"env": env, "encoder": encoder, "wrapper": wrapper}
    session = EvalSession(model, code | {"sample": sample, "seed": seed, "frames": frames}, False)
    if session.frames_note:
        warnings.warn(session.frames_note, stacklevel=2)
    return Agent(session.policy, session.saved, session.rng, knows_wrappers=bool(wrapper))


def evaluate(model: Model | None = None, **flags: Any) -> Report:
    """Play whole episodes. The arguments are the flags of `eval`, as in `num_episodes=10`."""
    session = EvalSession(model, flags)
    for text in filter(None, [*session.warnings, session.frames_note]):
        warnings.warn(text, stacklevel=2)
    for _ in session.play():
        pass
    for text in session.warnings_after_play():
        warnings.warn(text, stacklevel=2)
    return session.report()


class EvalSession:
    """A model, an environment for it, and the episodes that it has played there."""

    def __init__(
        self,
        model: Model | None,
        flags: dict[str, Any],
        needs_env: bool = True,
        command: Sequence[str] = ("eval",),
    ) -> None:
        import_named(typed := parse(with_names(flags), EVAL_OPTIONS))
        given = {name: typed.get(name, option.default) for name, option in EVAL_OPTIONS.items()}
        env = given["env"] and canonical(given["env"])
        if model is None:
            self.path = models.find(given["load_model_dir"], env or Settings.env)
        else:
            self.path = model_file(Path(PATH.read(model, "MODEL")))
        saved = dat.load(self.path, env, given["env_config"])
        saved = adapt(saved, given | {"env": env})
        require_named(saved, ["a3c", *command, str(self.path)], needs_env)
        if saved.legacy:
            check_fit(saved, self.path)
        self.env, self.frames_note = with_its_frames(saved, given["frames"])
        self.saved = replace(saved, env=self.env)
        self.sampled = bool(saved.sampled if given["sample"] is None else given["sample"])
        self.episodes: list[Episode] = []
        self._errors: list[EnvError] = []
        self._given, self.rng = given, SeedStream.EVAL_COMMAND.rng(given["seed"])
        self.video = Path(given["video"]) if given["video"] else None
        self.folder = (
            _monitor_folder(given["log_dir"], self.env.id) if given["new_gym_eval"] else None
        )
        self._watching = bool(self.video or self.folder or given["render"])
        if self.video and "num_episodes" not in typed:
            given["num_episodes"] = 1

        (device,), no_gpu = machine.choose_devices((given["gpu_id"],), required=False)
        self.warnings = [text for text in (no_gpu, *self._ignored_flags(typed)) if text]
        if device != "cpu":
            gpu.probe(device)  # which refuses a card that this torch cannot use
        self.policy = ModelPolicy(saved.network(device), self.rng if self.sampled else None)

    def play(self) -> Generator[str, None, None]:
        """Check now that the episodes can be played; then give each one's log line as it ends."""
        given = self._given
        count = 1 if self._watching else min(given["num_episodes"], _SIDE_BY_SIDE)
        with guarded(self.env.id, Settings.hang_timeout), ExitStack() as stack:
            stack.enter_context(global_generators(given["seed"]))
            make = self.saved.env_factory(render=self._watching)
            copies = independent_copies(make, min(count, self.env.max_copies or count), stack)
            check_spaces(self.saved, self.path, copies[0])
            if log_dir := given["log_dir"]:
                make_writable_folder(Path(log_dir), "--log-dir")
            for env in copies:
                env.on_error = self._errors.append
            envs: list[Env] = [*copies]
            if self._watching:
                every, window = given["render_freq"], given["render"]
                watched = Rendering(envs[0], self.env.id, every, window, self.video, self.folder)
                envs = [stack.enter_context(watched)]
            return self._play(envs, stack.pop_all(), log_dir)

    def _play(
        self, envs: list[Env], opened: ExitStack, log_dir: str | None
    ) -> Generator[str, None, None]:
        # Published Atari scores are of games that are played to the time limit.
        # With other arguments or another limit, training's episodes say nothing of these ones.
        changed = self._given["env_kwargs"] or self._given["max_episode_length"]
        length = None if self.env.atari or changed else self.saved.longest_episode
        limits = StallLimits.after_training(length, self.env.time_limit is not None)
        with machine.one_thread(), guarded(self.env.id), opened:
            seeds = new_seeds(self.rng, self._given["num_episodes"])
            total, began = 0.0, time.monotonic()
            for episode in play(self.policy, envs, seeds, limits):
                if not math.isfinite(episode.total_reward):
                    raise RunError(f"{self.env.id} gave a reward that is not finite.")
                self.episodes.append(episode)
                total += episode.total_reward
                seconds, mean = time.monotonic() - began, total / len(self.episodes)
                line = formatting.episode_line(seconds, episode.total_reward, episode.length, mean)
                if log_dir:
                    log = Path(log_dir) / f"{file_stem(self.env.id)}_mon_log"
                    append_text(log, formatting.log_line(line))
                if self.folder:
                    content = self.report().plain() | {"format_version": _SCORES_FORMAT}
                    replace_json(self.folder / "scores.json", content)
                yield line

    def report(self) -> Report:
        scores = [episode.total_reward for episode in self.episodes]
        mean, reference = statistics.fmean(scores), self.env.reference_scores
        means = info_means(episode.logged for episode in self.episodes)
        return Report(
            env=self.env.id,
            model=self.path,
            scores=scores,
            mean=mean,
            ci95=half_interval(scores),
            truncated=sum(episode.truncated for episode in self.episodes),
            human_normalized=reference.normalise(mean) if reference else None,
            sampled=self.sampled,
            success_rate=means.pop("success_rate", None),
            info={name.removeprefix("info/"): value for name, value in means.items()},
        )

    def warnings_after_play(self) -> Iterator[str]:
        if self._errors:
            dropped = formatting.count(len(self._errors), "episode")
            yield f"The environment raised {self._errors[0]}. In all, {dropped} had to be replaced."
        if stalled := sum(episode.stalled for episode in self.episodes):
            other = "" if self.sampled else " Try --sample."
            yield (
                f"{formatting.count(stalled, 'episode')} stalled with no reward, and ended early."
                f"{other} With --max-episode-length, every episode is played up to that length."
            )
        cap = None if self.env.time_limit else self.env.fallback_cap
        if any(episode.truncated and episode.length == cap for episode in self.episodes):
            yield self.env.cap_warning

    def _ignored_flags(self, typed: dict[str, Any]) -> Iterator[str | None]:
        size, atari = self.saved.spec.hidden_size, self.env.atari
        if typed.get("hidden_size", size) != size:
            yield f"--hidden-size has no effect: the model's own is {size}."
        if "render_freq" in typed and not self._watching:
            yield "--render-freq acts only with --render, --video or --new-gym-eval."
        if "skip_rate" in typed:
            yield skip_warning(self.env)
        if atari and (self.saved.legacy or "env_config" in typed):
            yield from config_warnings(atari.game, typed.get("env_config"))


def _monitor_folder(log_dir: str | None, env_id: str) -> Path:
    parent = Path(log_dir or Settings.log_dir) / f"{file_stem(env_id)}_monitor"
    return parent / f"{time.strftime('%Y%m%d-%H%M%S')}-{os.getpid()}"
