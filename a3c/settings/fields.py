"""Every setting of a run, declared once: its default, its range, its short flag and its help."""

import difflib
import math
from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from typing import Any, NamedTuple

from a3c.errors import InputError
from a3c.settings.kinds import (
    BOOL,
    DURATION,
    ID,
    JSON_OBJECT,
    NAME,
    PATH,
    RHYTHM,
    Kind,
    choice,
    number,
    whole,
    wholes,
)

# The predictor needs an open file for each actor, and a forkserver passes on only about 250.
MOST_ACTORS = 200


class Option(NamedTuple):
    default: Any
    kind: Kind
    short: str
    help: str


def _set(default: Any, kind: Kind, short: str, text: str) -> Any:
    return field(default=default, metadata={"option": Option(default, kind, short, text)})


@dataclass(frozen=True)
class Settings:
    """The defaults here are those of `fast` on Atari with two workers; see presets.py."""

    # What to play
    env: str = _set(
        "PongNoFrameskip-v4", ID, "-ev", "An Atari id, a Gymnasium id, or module:Id for your own."
    )
    env_kwargs: dict[str, Any] | None = _set(
        None, JSON_OBJECT, "", "Arguments for the environment; saved with the model."
    )
    env_config: str | None = _set(
        None, PATH, "-evc", "A file of Atari crops, in place of the project's config.json."
    )
    skip_rate: int = _set(4, whole(1, 100), "", "Frames per step, for NoFrameskip ids.")
    max_episode_length: int | None = _set(
        None, whole(1, 10**9), "-mel", "Steps after which a game is cut off, if not the id's own."
    )
    seed: int = _set(1, whole(0, 2**32 - 1), "-s", "Seeds the weights, games and actions.")

    # Who plays it
    mode: str = _set(
        "hogwild",
        choice("hogwild", "ga3c"),
        "",
        "In ga3c the workers only play; one process predicts for them all, and one learns.",
    )
    workers: int = _set(2, whole(1, 1024), "-w", "Worker processes.")
    envs_per_worker: int = _set(
        20, whole(1, 1024), "", "Environments that a worker steps together."
    )
    gpu_ids: tuple[int, ...] = _set(
        (-1,), wholes(-1, 1023), "-gp", "GPUs for the models, dealt in turn; -1 is the CPU."
    )
    require_gpu: bool = _set(False, BOOL, "", "Fail if there is no GPU, rather than use the CPU.")
    hang_timeout: float = _set(
        30.0, DURATION, "", "Restart a worker that takes no step for this long."
    )

    # The network
    preset: str = _set(
        "fast", choice("fast", "classic"), "", "The recipe; classic is rl_a3c_pytorch's agent."
    )
    core: str = _set("lstm", choice("lstm", "feedforward"), "", "The layer after the encoder.")
    hidden_size: int = _set(128, whole(1, 4096), "-hs", "Width of the core.")

    # The loss
    num_steps: int = _set(32, whole(1, 10_000), "-ns", "Steps in a rollout.")
    distributed_step_size: tuple[int, ...] | None = _set(
        None, wholes(1, 10_000), "-dss", "Rollout lengths dealt to the workers in turn."
    )
    min_batch: int = _set(
        640, whole(1, 10**7), "", "In ga3c, the steps that the learner gathers for an update."
    )
    passes: int = _set(1, whole(1, 100), "", "Gradient passes over each rollout.")
    gamma: float = _set(0.99, number(0, 1), "-g", "Discount of future rewards.")
    tau: float = _set(0.95, number(0, 1), "-t", "Lambda of generalised advantage estimation.")
    entropy_coef: float = _set(0.01, number(0, 100), "-ec", "Weight of the entropy bonus.")
    value_coef: float = _set(
        2.0, number(0, 100), "-vc", "Weight of the value loss, which is half the squared error."
    )
    value_loss: str = _set("mse", choice("mse", "huber"), "", "Huber is linear past an error of 1.")
    rewards: str = _set(
        "root",
        choice("root", "clip", "raw"),
        "",
        "Take rewards' signed square roots, clip them to [-1, 1], or leave them.",
    )
    reward_scaling: bool = _set(True, BOOL, "", "Scale rewards by the spread of returns.")

    # The optimizer
    optimizer: str = _set("Adam", choice("Adam", "RMSprop"), "-o", "The update rule.")
    amsgrad: bool = _set(False, BOOL, "-a", "Use the AMSGrad form of Adam.")
    orthogonal_steps: bool = _set(
        True, BOOL, "", "With Adam, move hidden matrices along their orthogonalised momentum."
    )
    shared_optimizer: bool = _set(True, BOOL, "-so", "Share the optimizer's moments among workers.")
    lr: float = _set(1.2e-3, number(0, 1), "-l", "Learning rate, before the schedule.")
    lr_schedule: str = _set(
        "decay",
        choice("decay", "constant", "linear", "cosine"),
        "",
        "decay is 1 / sqrt(1 + steps / 400k); linear and cosine reach 0 at --max-steps.",
    )

    # When to stop and to evaluate
    max_steps: int | None = _set(
        None, whole(1, 10**15), "", "Stop at this many steps, such as 2M, from the run's start."
    )
    max_time: float | None = _set(None, DURATION, "", "Stop this long after launch, such as 10m.")
    target_score: float | None = _set(
        None, number(-1e15, 1e15), "", "Stop once fresh episodes confirm this mean return."
    )
    sample: bool | None = _set(
        None, BOOL, "", "Evaluate only with sampled actions, not in whichever way scores better."
    )
    eval_every: str | None = _set(
        None, RHYTHM, "", "Evaluate at this rhythm, not as a tenth of the machine allows."
    )
    keep_every: str | None = _set(None, RHYTHM, "", "Keep a numbered snapshot at this rhythm.")

    # Files
    run_name: str | None = _set(None, NAME, "", "Name of the run's folder, if not date and seed.")
    log_dir: str = _set("logs", PATH, "-lg", "Folder for text logs and run folders.")
    save_model_dir: str = _set("trained_models", PATH, "-smd", "Folder for your best models.")
    save_max: bool = _set(True, BOOL, "-sm", "Keep the best model there; False keeps the latest.")
    load: bool = _set(False, BOOL, "-ld", "Start from <Env>.dat in --load-model-dir, as a new run.")
    load_model_dir: str = _set("trained_models", PATH, "-lmd", "Folder that --load reads.")
    frames: str | None = _set(
        None,
        choice("2017", "2018", "2023"),
        "",
        "For a file of rl_a3c_pytorch: its frames of that year, not those that score best.",
    )
    tensorboard_logger: bool = _set(False, BOOL, "-tl", "Add weight histograms to TensorBoard.")

    def __post_init__(self) -> None:
        if self.lr_schedule in ("linear", "cosine") and self.max_steps is None:
            raise InputError(f"--lr-schedule {self.lr_schedule} needs --max-steps to end at.")
        if self.mode == "ga3c" and self.workers > MOST_ACTORS:
            raise InputError(
                f"--mode ga3c takes at most {MOST_ACTORS} workers. Raise --envs-per-worker."
            )
        if self.amsgrad and self.optimizer != "Adam":
            raise InputError("--amsgrad is a form of Adam: drop it, or --optimizer RMSprop.")

    @property
    def schedule_ends_at(self) -> int | None:
        """The step at which the learning rate reaches 0, if it ever does."""
        return self.max_steps if self.lr_schedule in ("linear", "cosine") else None

    @property
    def rollout_lengths(self) -> tuple[int, ...]:
        """GA3C joins rollouts into one batch, so there they all have one length."""
        return (self.mode == "hogwild" and self.distributed_step_size) or (self.num_steps,)

    def rollout_length(self, worker: int) -> int:
        return self.rollout_lengths[worker % len(self.rollout_lengths)]

    @property
    def rollouts_per_update(self) -> int:
        steps = self.num_steps * self.envs_per_worker
        return math.ceil(self.min_batch / steps) if self.mode == "ga3c" else 1

    @property
    def learners(self) -> int:
        """How many processes push gradients."""
        return 1 if self.mode == "ga3c" else self.workers


OPTIONS: dict[str, Option] = {entry.name: entry.metadata["option"] for entry in fields(Settings)}


def flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def parse(given: Mapping[str, Any], options: Mapping[str, Option] = OPTIONS) -> dict[str, Any]:
    """Check and convert settings by name. None means that one was not given."""
    for name in given:
        if name not in options:
            hint = "".join(
                f" Did you mean {near}?" for near in difflib.get_close_matches(name, options, 1)
            )
            raise InputError(f"There is no setting called {name!r:.80}.{hint}")
    return {
        name: options[name].kind.read(value, flag(name))
        for name, value in given.items()
        if value is not None
    }
