"""The evaluator's job: copy the weights, play that frozen copy, and save it if it is the best."""

import math
import statistics
import time
from contextlib import suppress
from dataclasses import replace

from a3c.learning.policy import ModelPolicy
from a3c.runs import checkpoint, models
from a3c.runs.checkpoint import Checkpoint, Evaluation
from a3c.runs.folder import RunFolder
from a3c.runtime.games import Game, new_seeds, play
from a3c.runtime.job import Link, Stopped
from a3c.runtime.shared import Shared
from a3c.runtime.streams import Stream
from a3c.settings.kinds import Rhythm

NAME = "evaluator"
FINISH = "finish"  # the order to evaluate the final weights, and then end
GAMES = 5
TARGET_GAMES = 10
MOST_GAMES = 15
_SHORTEST_REST = 2.0
# A greedy Atari agent can stand still until the episode cap, half an hour of game time away.
_ATARI_PATIENCE = 2500


def run(shared: Shared, folder: RunFolder, device: str, cores: int, link: Link) -> None:
    evaluator = _Evaluator(shared, folder, device, link)
    share = min(1.0, cores / 10)  # of one core
    every = Rhythm.of(shared.settings.eval_every) if shared.settings.eval_every else None
    step, seconds, rested_at = shared.counters.steps, shared.seconds, 0.0
    with suppress(Stopped):
        while True:
            evaluator.heed()
            now = shared.counters.steps, shared.seconds
            if every:
                due = every.beats(*now) > every.beats(step, seconds)
            else:
                due = time.monotonic() >= rested_at
            if not (due and now[0] > step):
                time.sleep(0.05)
                continue
            (step, seconds), began, work = now, time.monotonic(), time.process_time()
            evaluator.evaluate()
            rested_at = began + max((time.process_time() - work) / share, _SHORTEST_REST)
    if link.order == FINISH:
        evaluator.order = FINISH
        with suppress(Stopped):
            evaluator.evaluate()
    for env in evaluator.envs:
        env.close()


class _Evaluator:
    def __init__(self, shared: Shared, folder: RunFolder, device: str, link: Link) -> None:
        self._shared, self._folder, self._link = shared, folder, link
        self.order: str | None = None  # the one that we are carrying out
        self._rng = rng = shared.rng(Stream.EVALUATOR, link.life)
        self._task, make = shared.environment()
        self._policy = ModelPolicy(
            shared.local_model(device), rng if shared.settings.sample else None
        )
        self.envs = []
        for _ in range(GAMES):
            self.envs.append(make())
            link.beat()
        best = checkpoint.load(folder.best).evaluation if folder.best.exists() else None
        self._best = best.score if best else -math.inf

    def heed(self) -> None:
        self._link.beat()
        if self._link.order != self.order:
            raise Stopped

    def evaluate(self) -> None:
        snapshot = self._shared.snapshot(self._policy.model, self._task)
        games = self._play(GAMES)
        while self._needs_more(games):
            games += self._play(GAMES)
        mean, truncated = _mean(games), sum(game.truncated for game in games)
        if not math.isfinite(mean):
            message = "An evaluation game's score was not finite. Check the environment's rewards."
            self._link.send("warning", code="non_finite", message=message)
            return
        self._save(replace(snapshot, evaluation=Evaluation(mean, len(games), truncated)), mean)
        if self._task.stats.count:
            self._link.send("frame_stats", stats=self._task.stats)
        self._link.send(
            "eval",
            step=snapshot.step,
            mean=mean,
            best=self._best,
            scores=[game.score for game in games],
            lengths=[game.length for game in games],
            truncated=truncated,
        )

    def _needs_more(self, games: list[Game]) -> bool:
        mean, target = _mean(games), self._shared.settings.target_score
        if target is not None and mean >= target:
            return len(games) < TARGET_GAMES
        if len(games) >= MOST_GAMES or not mean > self._best:
            return False
        # A lead that may be luck would set a bar that better models then fail to clear.
        standard_error = statistics.stdev(game.score for game in games) / math.sqrt(len(games))
        return mean - self._best < 2 * standard_error

    def _play(self, games: int) -> list[Game]:
        patience = _ATARI_PATIENCE if self._task.rules else None
        return list(play(self._policy, self.envs, new_seeds(self._rng, games), patience, self.heed))

    def _save(self, scored: Checkpoint, score: float) -> None:
        settings, improved = self._shared.settings, score > self._best
        if improved:
            checkpoint.save(scored, self._folder.best)
            self._best = score
        if improved or not settings.save_max:
            note = models.offer(scored, settings.save_model_dir, best_only=settings.save_max)
            if note:
                self._link.send("warning", code="model_kept", message=note)


def _mean(games: list[Game]) -> float:
    scores = [game.score for game in games]
    return statistics.fmean(scores) if all(map(math.isfinite, scores)) else math.nan
