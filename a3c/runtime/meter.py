"""From the shared counters to `train` records."""

import math
from collections import deque
from collections.abc import Callable

from a3c.learning.objectives import objective_for
from a3c.runs.records import EPISODES_PER_SCORE, Record
from a3c.runtime.shared import Shared
from a3c.settings import Settings

# From what the counters have gained since the last record to a mode's own fields.
ModeMetrics = Callable[[dict[str, float], Settings], Record]


class Meter:
    def __init__(self, shared: Shared, mode_metrics: ModeMetrics) -> None:
        self._shared, self._mode_metrics = shared, mode_metrics
        self._before, self.read_at = shared.counters.totals(), shared.seconds
        self._weights = shared.weights.clone()
        self._machine_steps = shared.machine_steps.clone()
        self._recent: deque[dict[str, float]] = deque()

    @property
    def has_new_steps(self) -> bool:
        return self._shared.counters.steps > self._before["steps"]

    @property
    def training_return(self) -> tuple[float, float] | None:
        """As of the last reading: the recent episodes' mean, and its standard error."""
        recent = self._recent_episodes({"episodes": 0})
        return None if recent["score_error"] is None else (recent["score"], recent["score_error"])

    def read(self) -> Record:
        """What has happened since the last reading. A mean of nothing is None."""
        shared = self._shared
        totals, now, weights = shared.counters.totals(), shared.seconds, shared.weights.clone()
        new = {name: totals[name] - self._before[name] for name in totals}
        steps, updates = int(totals["steps"]), int(totals["updates"])
        means = {name: ratio(new[name], new["updates"]) for name in shared.counters.per_update}
        busy = new["env_seconds"] + new["act_seconds"] + new["learn_seconds"]
        record = {
            "kind": "train",
            "step": steps,
            "steps_per_second": ratio(new["steps"], now - self.read_at) or 0.0,
            "updates": updates,
            "skipped_updates": int(new["skipped_updates"]),
            "games": int(totals["episodes"]),
            "env_errors": int(totals["env_errors"]),
            **self._recent_episodes(new),
            "lr": shared.learning_rate(),
            **objective_for(shared.spec).summarise(means),
            **self._mode_metrics(new, shared.settings),
            "weight_change": ((weights - self._weights).norm() / weights.norm()).item(),
            "reward_fraction": ratio(new["rewarded_steps"], new["steps"]),
            "change_fraction": ratio(new["changed_steps"], new["steps"]),
            "top_action_fraction": ratio(new["top_action_steps"], new["steps"]),
            **{f"{p}_share": ratio(new[f"{p}_seconds"], busy) for p in ("env", "act", "learn")},
        }
        if not totals["rollouts"]:
            wanted = shared.settings.workers * shared.settings.envs_per_worker
            record["environments"] = wanted
            record["environments_ready"] = min(wanted, int(totals["environments_ready"]))
        if shared.dist_info.machines > 1:
            before, self._machine_steps = self._machine_steps, shared.machine_steps.clone()
            taken = (self._machine_steps - before).tolist()
            record["machine_speeds"] = [round(ratio(n, now - self.read_at) or 0) for n in taken]
        self._before, self.read_at, self._weights = totals, now, weights
        return record

    def _recent_episodes(self, new: dict[str, float]) -> Record:
        if new["episodes"]:
            self._recent.append(new)
        while sum(period["episodes"] for period in list(self._recent)[1:]) >= EPISODES_PER_SCORE:
            self._recent.popleft()
        episodes, total, square, length = (
            sum(period[name] for period in self._recent)
            for name in ("episodes", "return", "return_square", "length")
        )
        error = None
        if episodes > 1:
            error = math.sqrt(max(square - total * total / episodes, 0) / (episodes - 1) / episodes)
        mean_length = ratio(length, episodes)
        return {
            "score": ratio(total, episodes),
            "score_error": error,
            "episode_length": mean_length,
        }


def ratio(amount: float | None, whole: float | None) -> float | None:
    return amount / whole if amount is not None and whole else None
