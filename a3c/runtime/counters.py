"""Running totals in shared memory. Each job adds to a row of its own, which outlives it."""

from collections.abc import Mapping, Sequence

import torch

COLLECTED = (  # what the workers count, and machines tell each other
    *("steps", "rollouts", "episodes", "return", "return_square", "length"),
    *("rewarded_steps", "changed_steps", "top_action_steps"),
    *("env_seconds", "act_seconds", "learn_seconds", "env_errors"),
)
_TOTALS = (
    *COLLECTED,
    *("updates", "skipped_updates", "predictions", "predicted_steps", "learner_wait"),
    *("environments_ready", "evaluation_episodes", "evaluation_steps"),
)

# The rows after the workers'. The last two are for other machines, and for before a resume.
PREDICTOR_ROW, LEARNER_ROW, EVALUATOR_ROW, _ELSEWHERE_ROW, _EARLIER_ROW = range(-5, 0)


class Counters:
    def __init__(self, workers: int, metrics: Sequence[str]) -> None:
        self.per_update = (*metrics, "reward_scale", "staleness", "policy_lag", "batch_steps")
        self._columns = {name: column for column, name in enumerate(_TOTALS + self.per_update)}
        shape = workers + 5, len(self._columns)
        self._table = torch.zeros(shape, dtype=torch.float64).share_memory_()

    def add(self, row: int, amounts: Mapping[str, float]) -> None:
        self._table.numpy()[row, [self._columns[name] for name in amounts]] += [*amounts.values()]

    def carry_over(self, **amounts: float) -> None:
        self.add(_EARLIER_ROW, amounts)

    def collected_here(self) -> list[float]:
        """By this machine since its launch, in the order of COLLECTED."""
        return list(self._table.numpy()[:PREDICTOR_ROW, : len(COLLECTED)].sum(0).tolist())

    def set_collected_elsewhere(self, amounts: list[float]) -> None:
        self._table.numpy()[_ELSEWHERE_ROW, : len(COLLECTED)] = amounts

    def totals(self) -> dict[str, float]:
        return dict(zip(self._columns, self._table.sum(0).tolist(), strict=True))

    @property
    def steps(self) -> int:
        return int(self._table.numpy()[:, self._columns["steps"]].sum())

    @property
    def rollouts(self) -> list[float]:
        """By row."""
        return list(self._table.numpy()[:, self._columns["rollouts"]])

    @property
    def updates(self) -> int:
        return int(self._table.numpy()[:, self._columns["updates"]].sum())
