"""Why a run is not learning. Each rule is a pure function of the records so far.

A live run and `doctor` feed the same records to the same rules, and so reach the same verdicts.
To avoid false alarms, a rule must hold for several records in a row.
"""

import math
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field

from a3c.runs.formatting import figure
from a3c.runs.records import Record

_WINDOW = 12  # `train` records, which come 5 s apart
_ENOUGH_EPISODES = 10


@dataclass
class History:
    """All that the rules may know of a run. It stays the same size however long the run is."""

    start: Record = field(default_factory=dict)  # the latest launch's `run_started` event
    recent: deque[Record] = field(default_factory=lambda: deque(maxlen=_WINDOW))
    rewarded: bool = False
    baseline: float | None = None  # the return of an untrained agent
    peak: Record | None = None  # the `train` record with the highest lower bound on its return

    def add(self, record: Record) -> None:
        if record.get("event") == "run_started":
            self.start = record
            self.recent.clear()
            if self.baseline is None:
                self.baseline = record["untrained_score"]
        elif record["kind"] == "train" and None not in (
            record["grad_norm"],
            record["change_fraction"],
        ):
            # Only a record with both an update and a whole rollout has all that the rules read.
            self.recent.append(record)
            self.rewarded |= bool(record["reward_fraction"])
            if record["games"] >= _ENOUGH_EPISODES and record["score_error"] is not None:
                if self.baseline is None:
                    self.baseline = record["score"]
                if self.peak is None or _at_least(record) > _at_least(self.peak):
                    self.peak = record

    def always(self, records: int, holds: Callable[[Record], bool]) -> bool:
        """Whether there are so many records yet, and something is true of each of the latest."""
        return len(self.recent) >= records and all(map(holds, list(self.recent)[-records:]))

    def kept(self, record: Record) -> float | None:
        """How much of the peak's gain a record still has; None unless that gain is beyond luck."""
        peak, baseline = self.peak, self.baseline
        if peak is None or baseline is None or record["score"] is None:
            return None
        if _at_least(peak) <= baseline + 0.1 * abs(baseline):
            return None
        return float((record["score"] - baseline) / (peak["score"] - baseline))

    @property
    def doing_well(self) -> bool:
        """On a solved task a policy is expected to have low entropy and small gradients."""
        return bool(self.recent) and (self.kept(self.recent[-1]) or 0) > 0.5


def _at_least(record: Record) -> float:
    return float(record["score"] - 4 * record["score_error"])


def no_reward(history: History) -> str | None:
    start, steps = history.start, history.recent[-1]["step"]
    if history.rewarded or history.recent[-1]["time"] < start["time"] + 20:
        return None
    if start.get("curiosity"):  # which is for just such tasks
        return None
    if start["game"]:  # our own Atari code drops no reward
        if steps < 300 * start["workers"] * start["envs_per_worker"]:
            return None  # many games have an introduction with no rewards
        return (
            f"No reward yet after {steps:,} steps. That is normal in a game whose rewards are "
            "sparse, but there is nothing to learn from until the first one. It may take hours; "
            f"{_to_explore(history)}."
        )
    return (
        f"Every reward in {steps:,} steps has been zero, so there is nothing to learn from. Check "
        "that the environment and its wrappers return the reward. If rewards are just rare, add "
        f"some for progress, or start from an easier version of the task; {_to_explore(history)}."
    )


def _to_explore(history: History) -> str:
    if "epsilon" in history.recent[-1]:
        return "a larger --epsilon-steps explores for longer"
    return "--curiosity 1 or a higher --entropy-coef explores more"


def constant_observations(history: History) -> str | None:
    if not history.always(3, lambda record: record["change_fraction"] == 0):
        return None
    return (
        "The observations never change, so the agent has no information. Check that step() "
        "returns the new state; on Atari, check that the crop keeps the playfield."
    )


def weights_not_moving(history: History) -> str | None:
    if not history.always(3, lambda record: record["weight_change"] < 2e-5):
        return None
    if constant_observations(history):  # name the root cause only
        return None
    latest, ends_at = history.recent[-1], history.start["schedule_ends_at"]
    if (ends_at and latest["step"] > 0.8 * ends_at) or (history.doing_well and latest["lr"] > 1e-6):
        return None
    return (
        f"The weights are not moving, and the learning rate in effect is {latest['lr']:.2g}. "
        "Learning rates from 1e-4 to 1e-3 are usual: check --lr and --lr-schedule."
    )


def vanishing_gradients(history: History) -> str | None:
    def vanished(part: str) -> bool:
        return history.always(3, lambda r: r[f"grad_norm_{part}"] <= 1e-5 * r["grad_norm"])

    parts = [k[10:] for k in history.recent[-1] if k.startswith("grad_norm_") and vanished(k[10:])]
    explained = not history.rewarded or constant_observations(history)  # name the root cause only
    if not parts or explained or history.doing_well:
        return None
    critic = " The critic also needs a --value-coef above 0." * ("critic" in parts)
    return (
        f"The gradient has vanished in the {' and the '.join(parts)}, where nothing is being "
        "learned. Units die or saturate when --lr is too high or rewards are huge: lower --lr, "
        f"and keep --reward-scaling on.{critic}"
    )


def policy_collapse(history: History) -> str | None:
    def collapsed(record: Record) -> bool:
        # Noise beyond an action's bounds changes nothing. An epsilon-greedy policy cannot collapse.
        low_entropy = continuous or record.get("entropy", math.inf) < 0.05
        return bool(record["top_action_fraction"] > 0.98 and low_entropy)

    continuous = history.start.get("continuous")
    no_choice = history.start["actions"] == 1 and not continuous
    explained = history.doing_well or constant_observations(history)
    if no_choice or explained or not history.always(4, collapsed):
        return None
    return (
        f"By step {history.recent[-4]['step']:,} the policy had collapsed to one action, and it "
        f"has stopped exploring. Raise --entropy-coef or lower --lr. {_best_model(history)}"
    )


def score_meltdown(history: History) -> str | None:
    def fallen(record: Record) -> bool:
        kept = history.kept(record)
        return kept is not None and kept < 0.15

    if history.peak is None or not history.always(8, fallen):
        return None
    peak, latest = history.peak, history.recent[-1]
    return (
        f"The training return has fallen from {figure(peak['score'])} at step {peak['step']:,} "
        f"to {figure(latest['score'])} at step {latest['step']:,}, and stayed there. Lower --lr, "
        f"or use fewer --workers. {_best_model(history)}"
    )


def _best_model(history: History) -> str:
    return f"The best model so far is safe, as best.dat in {history.start['folder']}."


# A rule's name is the code of its warning.
RULES: tuple[Callable[[History], str | None], ...] = (
    no_reward,
    constant_observations,
    weights_not_moving,
    vanishing_gradients,
    policy_collapse,
    score_meltdown,
)


def faults(history: History) -> dict[str, str]:
    """What is wrong as of the latest record, by code."""
    if not history.recent:
        return {}
    return {rule.__name__: message for rule in RULES if (message := rule(history))}
