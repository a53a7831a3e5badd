"""Keeping a run's best model: snapshots are compared with it on episodes, scored, and saved."""

import time
from collections import deque
from dataclasses import replace
from typing import Any

from a3c.learning.network import ActorCritic
from a3c.learning.policy import ModelPolicy
from a3c.runs import checkpoint, models, selection
from a3c.runs.checkpoint import Checkpoint, Evaluation
from a3c.runs.folder import RunFolder
from a3c.runs.selection import Candidate, HasTime
from a3c.runtime.episodes import Episode
from a3c.runtime.eval_envs import EvalEnvs
from a3c.runtime.job import Link
from a3c.runtime.shared import Shared

_ENOUGH_TO_REPORT = (
    30  # a best model's score gains episodes at each evaluation until it has so many
)


class Entrant:
    """A model and a way of playing it, greedy or sampled, with what it has played."""

    def __init__(self, saved: Checkpoint, policy: ModelPolicy, envs: EvalEnvs, own: bool) -> None:
        self.saved, self.policy, self._envs, self._own = saved, policy, envs, own
        self.episodes: list[Episode] = []  # the latest only
        earlier = saved.evaluation.selection_returns if saved.evaluation else ()
        self.candidate = Candidate(self.play, list(earlier))

    def play(self, count: int) -> list[float]:
        new = self._envs.play(self.saved, self.policy, count, self._own)
        self.episodes = [*self.episodes, *new][-selection.MOST_EPISODES :]
        return [episode.score for episode in new]


class BestModel:
    def __init__(
        self, shared: Shared, folder: RunFolder, device: str, envs: EvalEnvs, link: Link
    ) -> None:
        self._shared, self._settings, self._folder = shared, shared.settings, folder
        self._device, self._envs, self._link = device, envs, link
        self._policy = ModelPolicy(shared.local_model(device), None)
        self._spare_policy = ModelPolicy(shared.local_model(device), None)
        self._holder: Entrant | None = None
        self._rival: Entrant | None = None  # another run's model, in --save-model-dir
        self._beaten: set[str] = set()  # fingerprints
        self._seen: deque[float] = deque(maxlen=2000)  # returns
        self._attempts = 0  # to confirm the target
        self._totals = shared.counters.totals()
        self._training_return: float | None = None
        if folder.best.exists():
            best = checkpoint.load(folder.best)
            self._spare_policy.model.load_state_dict(best.model.state_dict())
            self._holder = Entrant(self._as_played(best), self._spare_policy, envs, own=True)

    def challenge(self, budget: float) -> None:
        """Evaluate the current weights. The comparison, and the score after it, may each take
        `budget` seconds for episodes beyond the fewest."""
        has_time, holders = _timer(budget), [self._holder] if self._holder else []
        challengers = self._challengers(has_time)
        winner = _best_of([*holders, *challengers], has_time)
        latest = winner if winner in challengers else _best_of(challengers, lambda: False)
        compared = list(latest.episodes)
        self._seen.extend(r for each in challengers for r in each.candidate.returns)

        self._score(winner, _timer(budget))
        checkpoint.save(winner.saved, self._folder.best)
        if winner in challengers:
            self._beaten.update(holder.saved.fingerprint for holder in holders)
            self._holder = winner
            self._policy, self._spare_policy = self._spare_policy, self._policy
        self._report(latest, compared, winner.saved)
        if self._shared.counters.updates:
            self._publish(winner if self._settings.save_max else latest, budget)

    def meets(self, target: float, budget: float) -> bool:
        holder = self._holder
        if not holder or selection.mean(holder.candidate.returns) < target:
            return False
        self._attempts += 1
        return selection.confirms(holder.candidate, target, self._attempts, _timer(budget))

    def _challengers(self, has_time: HasTime) -> list[Entrant]:
        """The current weights in each way of playing that may be the better one. Greedy is last,
        so that it wins a tie."""
        snapshot = self._shared.snapshot(self._policy.model, self._envs.task)

        def entrant(sampled: bool) -> Entrant:
            return Entrant(replace(snapshot, sampled=sampled), self._policy, self._envs, own=True)

        if self._settings.sample is not None:
            return [entrant(self._settings.sample)]
        (greedy := entrant(False)).candidate.play_more()
        # Training episodes are sampled, so they tell for free when sampling is not worth a try.
        training = self._recent_training_return()
        if training is None:
            promising = any(episode.truncated for episode in greedy.episodes)
        else:
            promising = training > selection.mean(greedy.candidate.returns)
        if has_time() or promising:
            return [entrant(True), greedy]
        return [greedy]

    def _recent_training_return(self) -> float | None:
        totals = self._shared.counters.totals()
        if episodes := totals["games"] - self._totals["games"]:
            self._training_return = (totals["score"] - self._totals["score"]) / episodes
            self._totals = totals
        return self._training_return

    def _score(self, entrant: Entrant, has_time: HasTime) -> None:
        before, compared = entrant.saved.evaluation, entrant.candidate.returns
        returns, truncated = (list(before.returns), before.truncated) if before else ([], 0)
        if not returns or (len(returns) < _ENOUGH_TO_REPORT and has_time()):
            entrant.episodes = []
            returns = selection.fresh_returns(entrant.play, has_time, returns)
            truncated += sum(episode.truncated for episode in entrant.episodes)
        score, low, high = selection.estimate(returns, compared, self._seen)
        evaluation = Evaluation(
            score, len(returns), truncated, (low, high), tuple(returns), tuple(compared)
        )
        entrant.saved = replace(entrant.saved, evaluation=evaluation, stand_in=False)

    def _report(self, latest: Entrant, episodes: list[Episode], best: Checkpoint) -> None:
        if self._envs.task.stats.count:
            self._link.send("frame_stats", stats=self._envs.task.stats)
        scores, fields = [episode.score for episode in episodes], best_fields(best)
        self._link.send(
            "eval",
            step=latest.saved.step,
            mean=selection.mean(scores),
            sampled=latest.saved.sampled,
            scores=scores,
            lengths=[episode.length for episode in episodes],
            truncated=sum(episode.truncated for episode in episodes),
            best=fields.pop("best_score"),
            **fields,
        )

    def _publish(self, ours: Entrant, budget: float) -> None:
        """Put a model into --save-model-dir, unless a better one is there."""
        folder, best_only = self._settings.save_model_dir, self._settings.save_max
        way_is_fixed = self._settings.sample is not None
        if ours.saved.evaluation is None:
            self._score(ours, _timer(budget))
        self._beaten.add(ours.saved.fingerprint)  # a copy of ours takes our latest score
        there = models.rival(ours.saved, folder, way_is_fixed) if best_only else None
        if there and there.fingerprint not in self._beaten:
            if not (self._rival and self._rival.saved.fingerprint == there.fingerprint):
                model = ActorCritic(there.model.architecture, self._device)
                model.load_state_dict(there.model.state_dict())
                policy = ModelPolicy(model, None)
                self._rival = Entrant(self._as_played(there), policy, self._envs, own=False)
            if _best_of([self._rival, ours], _timer(budget)) is not ours:
                return
            self._beaten.add(there.fingerprint)
        note = models.offer(
            ours.saved, folder, best_only=best_only, beaten=self._beaten, way_is_fixed=way_is_fixed
        )
        if note:
            self._link.send("warning", code="model_kept", message=note)

    def _as_played(self, saved: Checkpoint) -> Checkpoint:
        """A stored model, without any score that is not of the way in which it will play here."""
        sampled = bool(saved.sampled) if self._settings.sample is None else self._settings.sample
        return replace(
            saved,
            sampled=sampled,
            evaluation=saved.evaluation if saved.sampled == sampled else None,
            episode_length=saved.episode_length or self._shared.counters.episode_length,
        )


def best_fields(best: Checkpoint | None) -> dict[str, Any]:
    """A best model's score, as records, summary.json and the result of `train` have it."""
    evaluation = best.evaluation if best else None
    return {
        "best_score": evaluation and evaluation.score,
        "best_interval": evaluation and evaluation.interval,
        "best_episodes": evaluation and evaluation.episodes,
        "best_sampled": best and best.sampled,
        "best_step": best and best.step,
    }


def _best_of(entrants: list[Entrant], has_time: HasTime) -> Entrant:
    candidates = [entrant.candidate for entrant in entrants]
    return entrants[candidates.index(selection.best_of(candidates, has_time))]


def _timer(seconds: float) -> HasTime:
    """Counts this process's CPU time, so that a busy machine makes decisions no worse. Time spent
    waiting, as for a simulator in another process, counts for a quarter."""
    wall, cpu = time.monotonic(), time.process_time()
    return lambda: max(time.process_time() - cpu, (time.monotonic() - wall) / 4) < seconds
