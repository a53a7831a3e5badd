"""The parent's loop: keep the clock, record, save, and decide when to stop."""

import time
from contextlib import suppress
from dataclasses import replace
from typing import Any

from a3c.errors import RunError
from a3c.runs import checkpoint, models
from a3c.runs.checkpoint import Checkpoint
from a3c.runs.folder import RunFolder
from a3c.runs.recorder import Recorder
from a3c.runtime import evaluator
from a3c.runtime.meter import Meter
from a3c.runtime.shared import Shared
from a3c.runtime.signals import StopRequest
from a3c.runtime.supervisor import Message, Supervisor
from a3c.settings.kinds import Rhythm

_POLL_SECONDS = 0.1
_RECORD_EVERY = 5.0
_SAVE_EVERY = 30.0
_LONGEST_TICK = 5.0  # a longer gap is Ctrl-Z or a closed lid, and is not training time


class Monitor:
    def __init__(
        self,
        shared: Shared,
        start: Checkpoint,
        folder: RunFolder,
        recorder: Recorder,
        supervisor: Supervisor,
        request: StopRequest,
    ) -> None:
        self._shared, self._settings, self._folder = shared, shared.settings, folder
        self._model, self._task = start.model, start.task
        self._recorder, self._supervisor, self._request = recorder, supervisor, request
        self._meter = Meter(shared)
        self._saved_at = shared.seconds
        self._kept_at = (shared.counters.steps, shared.seconds)
        self._last_tick = time.monotonic()
        self._target_met = False

    def record(self, kind: str, **fields: Any) -> None:
        stamp = {"step": self._shared.counters.steps, "time": round(self._shared.seconds, 3)}
        self._recorder.write({"kind": kind, **stamp, **fields})

    def run(self, launched: float) -> dict[str, Any]:
        """Train until there is a reason to stop. Returns the summary."""
        supervisor = self._supervisor
        try:
            while not (reason := self._stop_reason(launched)):
                self._poll()
                self._do_what_is_due()
            # Playing the same weights again would only give luck another go at the best score.
            fresh = self._shared.counters.steps > self._shared.first_step or not self._best()
            self._wind_down(evaluate=fresh and reason in ("max_steps", "max_time"))
            self._leave_a_model()
        except BaseException as error:
            supervisor.stop(supervisor.unfinished, grace=0)
            with suppress(RunError):  # the first error is the one to tell
                self._save_last()
            with suppress(RunError):
                self._summarise("failed", error=str(error) or repr(error))
            raise
        return self._summarise(self._request.signal.name if self._request.signal else reason)

    def _stop_reason(self, launched: float) -> str | None:
        settings = self._settings
        if self._request.signal:
            return self._request.signal.name
        if self._target_met:
            return "target_score"
        if self._supervisor.unfinished.isdisjoint(range(settings.workers)):
            return "max_steps"  # workers end by themselves when the steps are taken
        if settings.max_time and time.monotonic() - launched >= settings.max_time:
            return "max_time"
        return None

    def _poll(self) -> None:
        news = self._supervisor.poll(_POLL_SECONDS)
        if self._request.signal:  # a signal to the whole group kills the jobs too: no news, that
            news = [message for message in news if message.get("event") != "worker_died"]
        self._take(news)
        if self._supervisor.failure and not self._request.signal:
            raise RunError(self._supervisor.failure)

    def _take(self, news: list[Message]) -> None:
        now = time.monotonic()
        self._shared.seconds += min(now - self._last_tick, _LONGEST_TICK)
        self._last_tick = now
        target = self._settings.target_score
        for message in news:
            if message["kind"] == "frame_stats":
                self._task = replace(self._task, stats=message["stats"])
                continue
            self.record(**message)
            if target is not None and len(message.get("scores", ())) >= evaluator.TARGET_GAMES:
                self._target_met |= message["mean"] >= target

    def _do_what_is_due(self) -> None:
        shared = self._shared
        if shared.seconds >= self._meter.read_at + _RECORD_EVERY:
            self.record(**self._meter.read())
        if shared.seconds >= self._saved_at + _SAVE_EVERY:
            self._save_and_chart()
        if self._settings.keep_every:
            every, now = (
                Rhythm.of(self._settings.keep_every),
                (shared.counters.steps, shared.seconds),
            )
            if every.beats(*now) > every.beats(*self._kept_at):
                self._kept_at, snapshot = now, shared.snapshot(self._model, self._task)
                checkpoint.save(snapshot, self._folder.snapshot(snapshot.step))

    def _wind_down(self, *, evaluate: bool) -> None:
        supervisor = self._supervisor
        staying = {evaluator.NAME} if evaluate else set()
        # The workers stop first, so that the last save is of weights that are at rest.
        self._take(supervisor.stop(supervisor.unfinished - staying))
        if self._meter.has_news:
            self.record(**self._meter.read())
        self._save_and_chart()
        if evaluate:
            supervisor.tell(evaluator.NAME, evaluator.FINISH)
            while supervisor.unfinished and not self._request.signal:
                self._poll()
            self._take(supervisor.stop(supervisor.unfinished))
            self._save_last()

    def _save_last(self) -> None:
        checkpoint.save(self._shared.full_snapshot(self._model, self._task), self._folder.last)
        self._saved_at = self._shared.seconds

    def _save_and_chart(self) -> None:
        self._save_last()
        if self._settings.tensorboard_logger:
            self._recorder.board.histograms(self._model, self._shared.counters.steps)

    def _leave_a_model(self) -> None:
        """Even if we were stopped before the first evaluation, or between its two saves."""
        best = self._best()
        if best is None or best.evaluation is None:
            best = replace(self._shared.snapshot(self._model, self._task), stand_in=True)
            checkpoint.save(best, self._folder.best)
        elif not self._settings.save_max:
            return
        if note := models.offer(best, self._settings.save_model_dir, best_only=True):
            self.record("warning", code="model_kept", message=note)

    def _best(self) -> Checkpoint | None:
        return checkpoint.load(self._folder.best) if self._folder.best.exists() else None

    def _summarise(self, reason: str, **details: str) -> dict[str, Any]:
        best = self._best()
        score = best.evaluation.score if best and best.evaluation else None
        outcome = {"best_score": score, "stop_reason": reason}
        summary = {"steps": self._shared.counters.steps, "seconds": self._shared.seconds, **outcome}
        self._folder.write_summary(summary)
        model = best and str(self._folder.best)
        self.record("event", event="run_ended", best_model=model, **outcome, **details)
        return summary
