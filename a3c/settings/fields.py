"""Every setting of a run, declared once: its default, its range, its short flag and its help."""

import difflib
from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from typing import Any, NamedTuple

from a3c.errors import InputError
from a3c.settings.kinds import (
    BOOL,
    BOOL_OR_PATH,
    CALLS,
    CLASS,
    DURATION,
    ID,
    INTERVAL,
    JSON_OBJECT,
    KEYS,
    NAME,
    PATH,
    Kind,
    choice,
    number,
    whole,
    wholes,
)


class Option(NamedTuple):
    default: Any
    kind: Kind
    short: str | None  # the short flag; None if the setting has no flag at all
    help: str


def _set(default: Any, kind: Kind, short: str | None, text: str) -> Any:
    return field(default=default, metadata={"option": Option(default, kind, short, text)})


# The first setting of each section of --help.
TOPICS = {
    "env": "Environment",
    "mode": "Processes and devices",
    "preset": "Network",
    "algorithm": "Rollouts and loss",
    "optimizer": "Optimizer",
    "max_steps": "Stopping and evaluation",
    "run_name": "Files and output",
}


@dataclass(frozen=True)
class Settings:
    """The defaults here hold unless presets.py derives others, as it does for most runs."""

    env: str = _set(
        "PongNoFrameskip-v4", ID, "-ev", "An Atari id, a Gymnasium id, or module:Id for your own."
    )
    env_kwargs: dict[str, Any] | None = _set(
        None, JSON_OBJECT, "", "Arguments for the environment; saved with the model."
    )
    wrapper: tuple[str, ...] | None = _set(
        None, CALLS, "", "A Gymnasium wrapper, also as 'module:Name(key=value)'. Repeat for more."
    )
    env_config: str | None = _set(
        None, PATH, "-evc", "A file of Atari crops, in place of the project's config.json."
    )
    skip_rate: int = _set(4, whole(1, 100), "", "Frames per step, for NoFrameskip ids.")
    max_episode_length: int | None = _set(
        None, whole(1, 10**9), "-mel", "Truncate episodes at this length, not at the id's limit."
    )
    mirror: bool = _set(False, BOOL, "", "Atari: flip half of the training episodes left to right.")
    life_penalty: float = _set(
        0.0, number(0, 1e9), "", "Atari: points that training subtracts for each lost life."
    )
    seed: int = _set(1, whole(0, 2**32 - 1), "-s", "Seeds the weights, episodes and actions.")
    preprocessing: str = _set(
        "player", choice("player", "pair", "2023"), None, "How Atari frames are made."
    )
    random_start_steps: int = _set(
        60, whole(0, 10**4), None, "Most random steps before an environment's first rollout."
    )

    mode: str = _set(
        "hogwild",
        choice("hogwild", "ga3c"),
        "",
        "In ga3c the workers only step environments; one process acts for all, and one learns.",
    )
    workers: int = _set(2, whole(1, 1024), "-w", "Worker processes.")
    envs_per_worker: int = _set(20, whole(1, 1024), "", "Environments in each worker.")
    gpu_ids: tuple[int, ...] = _set(
        (-1,), wholes(-1, 1023), "-gp", "GPU ids, assigned to workers round-robin; -1 is the CPU."
    )
    require_gpu: bool = _set(False, BOOL, "", "Fail if there is no GPU, rather than use the CPU.")
    hang_timeout: float = _set(
        30.0, DURATION, "", "Restart a worker that takes no step for this many seconds."
    )

    preset: str = _set(
        "fast", choice("fast", "classic"), "", "A set of defaults; classic is plain A3C."
    )
    encoder: str = _set(
        "player_view",
        CLASS,
        "",
        "Your own nn.Module, from observations to features; or patches, for Atari with no view.",
    )
    encoder_kwargs: dict[str, Any] | None = _set(None, JSON_OBJECT, "", "Arguments for --encoder.")
    core: str = _set(
        "lstm", choice("lstm", "feedforward", "transformer"), "", "The layer after the encoder."
    )
    memory_length: int = _set(128, whole(1, 2048), "", "Steps that the transformer attends to.")
    core_kwargs: dict[str, Any] | None = _set(None, JSON_OBJECT, None, "Arguments for the core.")
    hidden_size: int = _set(128, whole(1, 4096), "-hs", "Width of the core.")
    skip_connection: bool = _set(True, BOOL, None, "The heads see the encoder's features too.")
    state_independent_std: bool | None = _set(
        None,
        BOOL,
        None,
        "For continuous actions: the standard deviation is a parameter, the same in every state.",
    )
    head_init: str = _set(
        "orthogonal", choice("orthogonal", "columns"), None, "How the heads are initialised."
    )

    algorithm: str = _set(
        "a3c",
        choice("a3c", "n-step-q", "one-step-q", "sarsa"),
        "",
        "One of the four methods of Mnih et al. (2016). For PPO, use --passes and --minibatches.",
    )
    num_steps: int = _set(16, whole(1, 10_000), "-ns", "Steps per environment in a rollout.")
    distributed_step_size: tuple[int, ...] | None = _set(
        None, wholes(1, 10_000), "-dss", "Rollout lengths, assigned to workers round-robin."
    )
    min_batch: int = _set(640, whole(1, 10**7), "", "In ga3c, the fewest steps in an update.")
    passes: int = _set(1, whole(1, 100), "", "Passes over each rollout: PPO's epochs.")
    minibatches: int = _set(1, whole(1, 1024), "", "Gradient steps in each pass.")
    gamma: float = _set(0.99, number(0, 1), "-g", "Discount factor.")
    tau: float = _set(0.6, number(0, 1), "-t", "Lambda of generalised advantage estimation.")
    critic_tau: float | None = _set(
        0.9,
        number(0, 1),
        "",
        "Lambda of the critic's target. Where it has no default, it is --tau.",
    )
    clip_range: float = _set(0.2, number(0, 1e6), "", "Clip range of PPO's probability ratio.")
    entropy_coef: float = _set(0.04, number(0, 100), "-ec", "Weight of the entropy bonus.")
    entropy_schedule: str = _set(
        "decay",
        choice("decay", "constant"),
        "",
        "decay multiplies that weight by 1 / sqrt(1 + steps / 400k), down to a quarter.",
    )
    value_coef: float = _set(
        2.0, number(0, 100), "-vc", "Weight of the value loss, which is half the squared error."
    )
    value_loss: str = _set("mse", choice("mse", "huber"), "", "Huber is linear past an error of 1.")
    rewards: str = _set(
        "raw",
        choice("root", "clip", "raw"),
        "",
        "Reward transform: the signed square root, clipping to [-1, 1], or none.",
    )
    reward_scaling: bool = _set(
        True, BOOL, "", "Scale rewards by the standard deviation of discounted returns."
    )
    curiosity: float = _set(
        0.0, number(0, 1e6), "", "Weight of an intrinsic reward for novel observations; try 1."
    )
    epsilon_steps: int = _set(
        250_000, whole(1, 10**15), "", "In Q-learning and Sarsa, steps over which epsilon falls."
    )
    target_update: int = _set(
        5_000, whole(1, 10**15), "", "In those, steps between updates of the target network."
    )
    pull_before_learning: bool = _set(
        True, BOOL, None, "Take the gradient at the newest weights, not at those that acted."
    )
    frame_share: float = _set(
        1.0,
        number(0.01, 1),
        None,
        "The share of a rollout's frames that the built-in Atari image layers learn from.",
    )
    normalise_advantages: bool = _set(True, BOOL, None, "Centre and scale the advantages.")
    sum_over_time: bool = _set(False, BOOL, None, "Sum the loss over time, in place of the mean.")

    optimizer: str = _set("Adam", choice("Adam", "RMSprop"), "-o", "The optimizer.")
    amsgrad: bool = _set(False, BOOL, "-a", "Use the AMSGrad form of Adam.")
    orthogonal_steps: bool = _set(True, BOOL, "", "With Adam, use Muon for hidden weight matrices.")
    shared_optimizer: bool = _set(True, BOOL, "-so", "Share the optimizer's moments among workers.")
    lr: float = _set(1.6e-3, number(0, 1), "-l", "Learning rate, before the schedule.")
    lr_schedule: str = _set(
        "decay",
        choice("decay", "constant", "linear", "cosine"),
        "",
        "decay is 1 / sqrt(1 + steps / 400k); linear and cosine reach 0 at --max-steps.",
    )
    warmup_updates: int = _set(100, whole(0, 10**9), "", "Updates of learning rate warm-up.")
    max_grad_norm: float = _set(1.0, number(0, 1e9), "", "Gradient norm clipping; 0 is none.")
    weight_averaging: float = _set(
        0.02,
        number(0, 0.5),
        None,
        "Evaluate an average of recent weights, whose mean age is this share of the run.",
    )
    actor_lr_scale: float = _set(
        1.0,
        number(0, 100),
        None,
        "Under Muon, a factor on the learning rate for the weights of the actor's output layer.",
    )
    adam_beta1: float = _set(0.7, number(0, 0.9999), None, "Momentum of Adam and Muon.")
    adam_eps: float = _set(1e-6, number(1e-12, 1), None, "Adam's epsilon.")
    rmsprop_eps: float = _set(1e-5, number(1e-12, 1), None, "RMSprop's epsilon.")

    max_steps: int | None = _set(
        None, whole(1, 10**15), "", "Stop at this many steps in all, such as 2M."
    )
    max_time: float | None = _set(None, DURATION, "", "Stop this long after launch, such as 10m.")
    target_score: float | None = _set(
        None, number(-1e15, 1e15), "", "Stop once fresh episodes confirm this mean return."
    )
    sample: bool | None = _set(
        None, BOOL, "", "Evaluate only with sampled actions. By default greedy ones are tried too."
    )
    eval_every: str | None = _set(
        None,
        INTERVAL,
        "",
        "Time or steps between evaluations. By default the evaluator uses about 10% of the CPU.",
    )

    run_name: str | None = _set(None, NAME, "", "The run's folder; by default its date and seed.")
    log_dir: str = _set("logs", PATH, "-lg", "Folder for text logs and run folders.")
    save_model_dir: str = _set("trained_models", PATH, "-smd", "Folder for your best models.")
    save_max: bool = _set(True, BOOL, "-sm", "Keep the best model there; False keeps the latest.")
    keep_every: str | None = _set(None, INTERVAL, "", "Time or steps between numbered snapshots.")
    load: bool | str = _set(
        False,
        BOOL_OR_PATH,
        "-ld",
        "Start a new run from that model or run folder, or from <Env>.dat.",
    )
    load_model_dir: str = _set("trained_models", PATH, "-lmd", "Where a bare --load looks.")
    frames: str | None = _set(
        None,
        choice("2017", "2018", "2023"),
        "",
        "For a file of rl_a3c_pytorch, that year's preprocessing. By default all three are tried.",
    )
    log_info: tuple[str, ...] | None = _set(
        None, KEYS, "", "Keys of an episode's last info to record. is_success needs no flag."
    )
    tensorboard_logger: bool = _set(False, BOOL, "-tl", "Add weight histograms to TensorBoard.")
    quiet: bool = _set(False, BOOL, "", "Print only warnings and errors. The logs stay complete.")

    # Names of settings: defaults that followed from other settings, and flags of this launch.
    derived: frozenset[str] = field(default=frozenset(), compare=False)
    typed: frozenset[str] = field(default=frozenset(), compare=False)

    def __post_init__(self) -> None:
        if self.lr_schedule in ("linear", "cosine") and self.max_steps is None:
            raise InputError(f"--lr-schedule {self.lr_schedule} needs --max-steps to end at.")
        if self.amsgrad and self.optimizer != "Adam":
            raise InputError("--amsgrad is a form of Adam: drop it, or --optimizer RMSprop.")
        if self.curiosity and self.algorithm != "a3c":
            raise InputError(
                f"--curiosity adds to the actor's advantage, and {self.algorithm} has no actor. "
                "Drop --curiosity, or start a new run with --algorithm a3c."
            )

    @property
    def values(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in OPTIONS}

    @property
    def schedule_ends_at(self) -> int | None:
        """The step at which the learning rate reaches 0, if it ever does."""
        return self.max_steps if self.lr_schedule in ("linear", "cosine") else None


OPTIONS: dict[str, Option] = {f.name: f.metadata["option"] for f in fields(Settings) if f.metadata}


# What Stable-Baselines3 calls some of them, for error messages.
SB3_NAMES = {
    **{"learning_rate": "lr", "total_timesteps": "max_steps", "n_steps": "num_steps"},
    **{"n_envs": "envs_per_worker", "n_epochs": "passes", "gae_lambda": "tau"},
    **{"ent_coef": "entropy_coef", "vf_coef": "value_coef", "device": "gpu_ids"},
    **{"policy_kwargs": "encoder", "wrapper_kwargs": "wrapper", "deterministic": "sample"},
    **{"target_update_interval": "target_update", "exploration_fraction": "epsilon_steps"},
}


def flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def sample_setting(greedy: bool, sample: str | bool | None) -> str | bool | None:
    """The setting `sample`, from the two flags."""
    if greedy and sample and BOOL.read(sample, "--sample"):
        raise InputError("Choose one of --greedy and --sample.")
    return False if greedy else sample


def parse(given: Mapping[str, Any], options: Mapping[str, Option] = OPTIONS) -> dict[str, Any]:
    """Check and convert settings by name. None means that one was not given."""
    for name in given:
        if name not in options:
            near = (
                [SB3_NAMES[name]]
                if name in SB3_NAMES
                else difflib.get_close_matches(name, options, 1)
            )
            hint = "".join(f" Did you mean {each}?" for each in near)
            raise InputError(f"There is no setting called {name!r:.80}.{hint}")
    return {
        name: options[name].kind.read(value, flag(name))
        for name, value in given.items()
        if value is not None
    }
