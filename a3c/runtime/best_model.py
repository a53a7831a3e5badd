"""Keeping a run's best model: snapshots are compared with it on episodes, scored, and saved."""

import math
import time
from collections import deque
from dataclasses import replace
from typing import Any

from a3c.runs import dat, models, selection
from a3c.runs.checkpoint import Checkpoint, Evaluation
from a3c.runs.episode_log import info_means
from a3c.runs.folder import RunFolder
from a3c.runs.selection import Candidate, HasTime
from a3c.runtime.episodes import Episode
from a3c.runtime.eval_envs import EvalEnvs
from a3c.runtime.job import Link
from a3c.runtime.shared import Shared

# The best model's score gains episodes at each evaluation until it has so many.
_ENOUGH_TO_REPORT = 30


class Contender:
    """A model that plays either greedily or by sampling, with the episodes that it has played."""

    def __init__(self, saved: Checkpoint, envs: EvalEnvs, own: bool = True) -> None:
        self.saved, self._envs, self._own = saved, envs, own
        self.episodes: list[Episode] = []  # the latest only
        earlier = saved.evaluation.selection_returns if saved.evaluation else ()
        self.candidate = Candidate(self.play, list(earlier))

    def play(self, count: int) -> list[float]:
        new = self._envs.play(self.saved, count, self._own)
        self.episodes = [*self.episodes, *new][-selection.MOST_EPISODES :]
        return [episode.total_reward for episode in new]


class BestModel:
    def __init__(self, shared: Shared, folder: RunFolder, envs: EvalEnvs, link: Link) -> None:
        self._shared, self._settings, self._folder = shared, shared.settings, folder
        self._envs, self._link, self._model = envs, link, shared.local_model()
        self._best: Contender | None = None
        self._published: Contender | None = None  # another run's model, in --save-model-dir
        self._beaten: set[str] = set()  # fingerprints
        self._all_returns: deque[float] = deque(maxlen=2000)  # returns
        self._attempts = 0  # to confirm the target
        self._totals = shared.counters.totals()
        self._training_return: float | None = None
        if folder.best.exists():
            # The user may have named the same classes in another module for this launch.
            best = dat.load(folder.best)
            env = replace(best.env, wrappers=envs.factory.config.wrappers)
            self._best = Contender(self._as_played(replace(best, spec=shared.spec, env=env)), envs)

    def evaluate(self, budget: float) -> None:
        """Evaluate the current weights. The comparison, and the score after it, may each take
        `budget` seconds for episodes beyond the fewest."""
        has_time, incumbents = _timer(budget), [self._best] if self._best else []
        current = self._candidates(has_time)
        lowest_return = min(self._all_returns, default=math.inf)
        winner = _best_of([*incumbents, *current], has_time, lowest_return)
        latest = winner if winner in current else _best_of(current, lambda: False)
        compared = list(latest.episodes)
        self._all_returns.extend(r for each in current for r in each.candidate.returns)

        self._score(winner, _timer(budget))
        dat.save(winner.saved, self._folder.best)
        if winner in current:
            self._beaten.update(incumbent.saved.fingerprint for incumbent in incumbents)
            self._best = winner
        self._report(latest, compared, winner.saved)
        if self._shared.counters.updates:
            self._publish(winner if self._settings.save_max else latest, budget)

    def meets(self, target: float, budget: float) -> bool:
        incumbent = self._best
        if not incumbent or selection.mean(incumbent.candidate.returns) < target:
            return False
        self._attempts, incumbent.episodes = self._attempts + 1, []
        if met := selection.confirms(incumbent.candidate, target, self._attempts, _timer(budget)):
            returns = [episode.total_reward for episode in incumbent.episodes]
            evidence = {"target": target, "episodes": len(returns), "mean": selection.mean(returns)}
            self._link.send("event", event="target_confirmed", **evidence)
        return met

    def _candidates(self, has_time: HasTime) -> list[Contender]:
        """The current weights as greedy play, and as sampled play if that may be better. Greedy is
        last, so that it wins a tie."""
        snapshot = self._shared.snapshot(self._model, self._envs.factory.config)

        def contender(sampled: bool) -> Contender:
            return Contender(replace(snapshot, sampled=sampled), self._envs)

        if self._settings.sample is not None:
            return [contender(self._settings.sample)]
        (greedy := contender(False)).candidate.play_more()
        # Training episodes are sampled, so their returns show when sampling cannot win.
        training = self._recent_training_return()
        if training is None:
            promising = any(episode.truncated for episode in greedy.episodes)
        else:
            promising = training > selection.mean(greedy.candidate.returns)
        if has_time() or promising:
            return [contender(True), greedy]
        return [greedy]

    def _recent_training_return(self) -> float | None:
        totals = self._shared.counters.totals()
        if episodes := totals["episodes"] - self._totals["episodes"]:
            self._training_return = (totals["return"] - self._totals["return"]) / episodes
            self._totals = totals
        return self._training_return

    def _score(self, contender: Contender, has_time: HasTime) -> None:
        before, compared = contender.saved.evaluation, contender.candidate.returns
        returns, truncated = (list(before.returns), before.truncated) if before else ([], 0)
        success_rate = before.success_rate if before and returns else None
        if not returns or (len(returns) < _ENOUGH_TO_REPORT and has_time()):
            contender.episodes = []
            earlier, returns = (
                len(returns),
                selection.fresh_returns(contender.play, has_time, returns),
            )
            rate = info_means(each.logged for each in contender.episodes).get("success_rate")
            if (rate, success_rate) != (None, None):
                successes = (success_rate or 0) * earlier + (rate or 0) * (len(returns) - earlier)
                success_rate = successes / len(returns)
            truncated += sum(episode.truncated for episode in contender.episodes)
        score, low, high = selection.estimate(returns, compared, self._all_returns)
        evaluation = Evaluation(
            score,
            len(returns),
            truncated,
            (low, high),
            tuple(returns),
            tuple(compared),
            success_rate,
        )
        env = replace(contender.saved.env, frame_stats=self._envs.factory.config.frame_stats)
        contender.saved = replace(
            contender.saved, env=env, evaluation=evaluation, provisional=False
        )

    def _report(self, latest: Contender, episodes: list[Episode], best: Checkpoint) -> None:
        self._link.send("frame_stats", stats=self._envs.factory.config.frame_stats)
        scores, fields = [episode.total_reward for episode in episodes], best_fields(best)
        self._link.send(
            "eval",
            step=latest.saved.step,
            mean=selection.mean(scores),
            sampled=latest.saved.sampled,
            scores=scores,
            lengths=[episode.length for episode in episodes],
            truncated=sum(episode.truncated for episode in episodes),
            **info_means(episode.logged for episode in episodes),
            best=fields.pop("best_score"),
            **fields,
        )

    def _publish(self, ours: Contender, budget: float) -> None:
        """Put a model into --save-model-dir, unless a better one is there."""
        folder, best_only = self._settings.save_model_dir, self._settings.save_max
        action_mode_is_fixed = self._settings.sample is not None
        if ours.saved.evaluation is None:
            self._score(ours, _timer(budget))
        self._beaten.add(ours.saved.fingerprint)  # a copy of ours takes our latest score
        there = (
            models.load_incumbent(ours.saved, folder, action_mode_is_fixed) if best_only else None
        )
        if there and there.fingerprint not in self._beaten:
            if not (self._published and self._published.saved.fingerprint == there.fingerprint):
                self._published = Contender(self._as_played(there), self._envs, own=False)
            if _best_of([self._published, ours], _timer(budget)) is not ours:
                return
            self._beaten.add(there.fingerprint)
        note = models.offer(
            ours.saved,
            folder,
            best_only=best_only,
            beaten=self._beaten,
            action_mode_is_fixed=action_mode_is_fixed,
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
            longest_episode=saved.longest_episode or int(self._shared.longest_episodes.max()),
        )


def best_fields(best: Checkpoint | None) -> dict[str, Any]:
    """A best model's score, as records, summary.json and the result of `train` have it."""
    evaluation = best.evaluation if best else None
    return {
        "best_score": evaluation and evaluation.score,
        "best_interval": evaluation and evaluation.interval,
        "best_episodes": evaluation and evaluation.episodes,
        "best_truncated": evaluation and evaluation.truncated,
        "best_success_rate": evaluation and evaluation.success_rate,
        "best_sampled": best and best.sampled,
        "best_step": best and best.step,
    }


def _best_of(
    contenders: list[Contender], has_time: HasTime, lowest_return: float = math.inf
) -> Contender:
    candidates = [contender.candidate for contender in contenders]
    return contenders[candidates.index(selection.best_of(candidates, has_time, lowest_return))]


def _timer(seconds: float) -> HasTime:
    """Counts this process's CPU time, so that a busy machine makes decisions no worse. Time spent
    waiting, as for a simulator in another process, counts for a quarter."""
    wall, cpu = time.monotonic(), time.process_time()
    return lambda: max(time.process_time() - cpu, (time.monotonic() - wall) / 4) < seconds
