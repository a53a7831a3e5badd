"""From the shared counters to `train` records."""

import math
from collections import deque

from a3c.runs.records import Record
from a3c.runtime.counters import PER_UPDATE
from a3c.runtime.shared import Shared

_RECENT_GAMES = 20  # the training score is the mean of at least so many of the latest games


class Meter:
    def __init__(self, shared: Shared) -> None:
        self._shared = shared
        self._before, self.read_at = shared.counters.totals(), shared.seconds
        self._weights = shared.weights.clone()
        self._machine_steps = shared.machine_steps.clone()
        self._recent: deque[dict[str, float]] = deque()

    @property
    def has_news(self) -> bool:
        return self._shared.counters.steps > self._before["steps"]

    @property
    def training_return(self) -> tuple[float, float] | None:
        """As of the last reading: the recent episodes' mean, and its standard error."""
        recent = self._recent_games({"games": 0})
        return None if recent["score_error"] is None else (recent["score"], recent["score_error"])

    def read(self) -> Record:
        """What has happened since the last reading. A mean of nothing is None."""
        shared = self._shared
        totals, now, weights = shared.counters.totals(), shared.seconds, shared.weights.clone()
        new = {name: totals[name] - self._before[name] for name in totals}
        steps, updates = int(totals["steps"]), int(totals["updates"])
        means = {name: _ratio(new[name], new["updates"]) for name in PER_UPDATE}
        unexplained = _ratio(means.pop("error_variance"), means.pop("return_variance"))
        busy = new["env_seconds"] + new["act_seconds"] + new["learn_seconds"]
        record = {
            "kind": "train",
            "step": steps,
            "steps_per_second": _ratio(new["steps"], now - self.read_at) or 0.0,
            "updates": updates,
            "skipped_updates": int(new["skipped_updates"]),
            "games": int(totals["games"]),
            "env_errors": int(totals["env_errors"]),
            **self._recent_games(new),
            "lr": shared.learning_rate(),
            **means,
            "explained_variance": None if unexplained is None else 1 - unexplained,
            "weight_change": ((weights - self._weights).norm() / weights.norm()).item(),
            "reward_fraction": _ratio(new["rewarded_steps"], new["steps"]),
            "change_fraction": _ratio(new["changed_steps"], new["steps"]),
            "top_action_fraction": _ratio(new["top_action_steps"], new["steps"]),
            **{f"{p}_share": _ratio(new[f"{p}_seconds"], busy) for p in ("env", "act", "learn")},
        }
        if not totals["rollouts"]:
            wanted = shared.settings.workers * shared.settings.envs_per_worker
            record["environments"] = wanted
            record["environments_ready"] = min(wanted, int(totals["environments_ready"]))
        if shared.settings.mode == "ga3c":
            record |= _queues(new, shared.settings.envs_per_worker)
        if shared.place.machines > 1:
            before, self._machine_steps = self._machine_steps, shared.machine_steps.clone()
            taken = (self._machine_steps - before).tolist()
            record["machine_speeds"] = [round(_ratio(n, now - self.read_at) or 0) for n in taken]
        self._before, self.read_at, self._weights = totals, now, weights
        return record

    def _recent_games(self, new: dict[str, float]) -> Record:
        if new["games"]:
            self._recent.append(new)
        while sum(period["games"] for period in list(self._recent)[1:]) >= _RECENT_GAMES:
            self._recent.popleft()
        games, score, square, length = (
            sum(period[name] for period in self._recent)
            for name in ("games", "score", "score_square", "length")
        )
        error = None
        if games > 1:
            error = math.sqrt(max(square - score * score / games, 0) / (games - 1) / games)
        mean_length = _ratio(length, games)
        return {"score": _ratio(score, games), "score_error": error, "episode_length": mean_length}


def _queues(new: dict[str, float], envs: int) -> Record:
    """An actor's acting is waiting for the predictor, and its learning is waiting for its slot."""
    return {
        "prediction_batch": _ratio(new["predicted_steps"], new["predictions"]),
        "prediction_wait": _ratio(new["act_seconds"], new["steps"] / envs),
        "slot_wait": _ratio(new["learn_seconds"], new["rollouts"]),
        "learner_wait": _ratio(new["learner_wait"], new["updates"]),
    }


def _ratio(amount: float | None, whole: float | None) -> float | None:
    return amount / whole if amount is not None and whole else None
