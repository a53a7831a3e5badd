"""Running totals in shared memory. Each job adds to a row of its own, which outlives it."""

from collections.abc import Mapping

import torch

from a3c.learning.network import PARTS

PLAYED = (  # what the workers count, and machines tell each other
    *("steps", "rollouts", "games", "score", "score_square", "length"),
    *("rewarded_steps", "changed_steps", "top_action_steps"),
    *("env_seconds", "act_seconds", "learn_seconds", "env_errors"),
)
TOTALS = (
    *PLAYED,
    *("updates", "skipped_updates", "predictions", "predicted_steps", "learner_wait"),
    *("environments_ready", "evaluation_episodes", "evaluation_steps"),
)
PER_UPDATE = (
    *("policy_loss", "value_loss", "entropy", "value_mean", "return_variance", "error_variance"),
    *("clip_fraction", "kl", "reward_scale", "staleness", "policy_lag", "grad_norm"),
    "batch_steps",
    *(f"grad_norm_{part}" for part in PARTS),
)
_COLUMNS = {name: column for column, name in enumerate(TOTALS + PER_UPDATE)}
# The rows after the workers'. The last two are for other machines, and for before a resume.
PREDICTOR_ROW, LEARNER_ROW, EVALUATOR_ROW, _ELSEWHERE_ROW, _EARLIER_ROW = range(-5, 0)


class Counters:
    def __init__(self, workers: int) -> None:
        self._table = torch.zeros(workers + 5, len(_COLUMNS), dtype=torch.float64).share_memory_()

    def add(self, row: int, amounts: Mapping[str, float]) -> None:
        self._table.numpy()[row, [_COLUMNS[name] for name in amounts]] += [*amounts.values()]

    def carry_over(self, **amounts: float) -> None:
        self.add(_EARLIER_ROW, amounts)

    def played_here(self) -> list[float]:
        """By this machine since its launch, in the order of PLAYED."""
        return list(self._table.numpy()[:PREDICTOR_ROW, : len(PLAYED)].sum(0).tolist())

    def set_played_elsewhere(self, amounts: list[float]) -> None:
        self._table.numpy()[_ELSEWHERE_ROW, : len(PLAYED)] = amounts

    def totals(self) -> dict[str, float]:
        return dict(zip(_COLUMNS, self._table.sum(0).tolist(), strict=True))

    @property
    def episode_length(self) -> float | None:
        """The mean of the training episodes that have ended since the launch."""
        columns = [_COLUMNS["length"], _COLUMNS["games"]]
        length, episodes = self._table.numpy()[:_EARLIER_ROW, columns].sum(0).tolist()
        return length / episodes if episodes else None

    @property
    def steps(self) -> int:
        return int(self._table.numpy()[:, _COLUMNS["steps"]].sum())

    @property
    def rollouts(self) -> list[float]:
        """By row."""
        return list(self._table.numpy()[:, _COLUMNS["rollouts"]])

    @property
    def updates(self) -> int:
        return int(self._table.numpy()[:, _COLUMNS["updates"]].sum())
