"""The parent's loop: keep the clock, record, save, and decide when to stop."""

import time
from contextlib import suppress
from dataclasses import replace
from typing import Any

from a3c.errors import RunError
from a3c.runs import dat
from a3c.runs.checkpoint import Checkpoint
from a3c.runs.folder import RunFolder
from a3c.runs.recorder import Recorder
from a3c.runtime import evaluator
from a3c.runtime.best_model import best_fields
from a3c.runtime.meter import Meter, ModeMetrics
from a3c.runtime.shared import Shared
from a3c.runtime.signals import StopRequest
from a3c.runtime.stopping import save_final_model
from a3c.runtime.supervisor import Message, Supervisor
from a3c.settings.kinds import Interval

_POLL_SECONDS = 0.1
_RECORD_EVERY = 5.0
_SAVE_EVERY = 30.0
_LONGEST_TICK = 5.0  # a longer gap is Ctrl-Z or system sleep, and is not training time
# Seconds for the last evaluation: after Ctrl-C; and after a budget, plus a share of the run's.
_QUICK_FINISH, _FINISH, _FINISH_SHARE, _LONGEST_FINISH = 3.0, 30.0, 0.1, 300.0


class Monitor:
    def __init__(
        self,
        shared: Shared,
        start: Checkpoint,
        folder: RunFolder,
        recorder: Recorder,
        supervisor: Supervisor,
        request: StopRequest,
        mode_metrics: ModeMetrics,
    ) -> None:
        self._shared, self._settings, self._folder = shared, shared.settings, folder
        self._model, self._env = shared.local_model(), start.env
        self._recorder, self._supervisor, self._request = recorder, supervisor, request
        self._meter = Meter(shared, mode_metrics)
        self._saved_at = shared.seconds
        self._kept_at = (shared.counters.steps, shared.seconds)
        self._last_tick = time.monotonic()
        self._since_training: float | None = None  # seconds, which the run's clock leaves out
        self._target_met = False
        self._evaluated_step, self._sampled = start.step, start.sampled  # as last evaluated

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
            self._shut_down(reason)
            self._save_final_model()
        except BaseException as error:
            supervisor.stop(supervisor.unfinished)
            with suppress(RunError):  # the first error is the one to tell
                self._save_last()
                if self._shared.counters.updates:
                    self._save_final_model()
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
        if self._recorder.stop_requested:
            return "callback"
        if self._supervisor.unfinished.isdisjoint(range(settings.workers)):
            return "max_steps"  # workers end by themselves when the steps are taken
        if settings.max_time and time.monotonic() - launched >= settings.max_time:
            return "max_time"
        return None

    def _poll(self) -> None:
        messages = self._supervisor.poll(_POLL_SECONDS)
        if self._request.signal:  # a signal to the whole group kills the jobs too, as expected
            messages = [message for message in messages if message.get("event") != "worker_died"]
        self._take(messages)
        if self._supervisor.failure and not self._request.signal:
            raise RunError(self._supervisor.failure)

    def _take(self, messages: list[Message]) -> None:
        now = time.monotonic()
        if self._since_training is None:
            self._shared.seconds += min(now - self._last_tick, _LONGEST_TICK)
        else:
            self._since_training += min(now - self._last_tick, _LONGEST_TICK)
        self._last_tick = now
        for message in messages:
            if message["kind"] == "frame_stats":
                self._env = replace(self._env, frame_stats=message["stats"])
            elif message["kind"] == "episodes":
                self._recorder.episodes.add(message["step"], message["time"], message["episodes"])
            else:
                self.record(**message)
            self._target_met |= message.get("event") == "target_confirmed"
            if message["kind"] == "eval":
                self._evaluated_step, self._sampled = message["step"], message["best_sampled"]

    def _do_what_is_due(self) -> None:
        shared = self._shared
        if shared.seconds >= self._meter.read_at + _RECORD_EVERY:
            self._record_training()
        if shared.seconds >= self._saved_at + _SAVE_EVERY:
            self._save_and_log_weights()
        if self._settings.keep_every:
            every = Interval.of(self._settings.keep_every)
            now = shared.counters.steps, shared.seconds
            if every.periods(*now) > every.periods(*self._kept_at):
                self._kept_at, snapshot = now, shared.snapshot(self._model, self._env)
                dat.save(self._with_action_mode(snapshot), self._folder.snapshot(snapshot.step))

    def _record_training(self) -> None:
        episodes = self._recorder.episodes
        episodes.flush(self._shared.seconds)
        self.record(**self._meter.read(), **episodes.means())
        if missing := episodes.missing_keys():
            message = f"No episode's last info has had {', '.join(map(repr, missing))} so far."
            self.record("warning", code="info_key_missing", message=message)

    def _shut_down(self, reason: str) -> None:
        supervisor, shared = self._supervisor, self._shared
        # The workers stop first, so that the last save is of weights that no longer change.
        self._take(supervisor.stop(supervisor.unfinished - {evaluator.NAME}))
        self._since_training = 0.0
        if self._meter.has_new_steps:
            self._record_training()
        self._save_and_log_weights()
        best = self._best()
        unscored = not (best and best.evaluation and best.evaluation.interval)
        if reason in ("max_steps", "max_time", "callback") and not self._recorder.callback_error:
            if shared.counters.steps > shared.first_step or unscored:
                limit = min(_FINISH + _FINISH_SHARE * shared.seconds, _LONGEST_FINISH)
                self._evaluate_last(evaluator.FINISH, limit)
        elif reason == "SIGINT" and shared.counters.updates:
            self._evaluate_last(evaluator.FINISH_IF_QUICK, _QUICK_FINISH)
        self._take(supervisor.stop(supervisor.unfinished))
        self._save_last()

    def _evaluate_last(self, order: str, seconds: float) -> None:
        """Until the evaluator has ended, the time is up, or a new signal comes."""
        shared, signal = self._shared, self._request.signal
        before, told = shared.counters.totals(), 0
        self._supervisor.tell(evaluator.NAME, order)
        while self._supervisor.unfinished and self._request.signal == signal:
            if (waited := self._since_training or 0) > seconds:
                return
            if waited // _RECORD_EVERY > told:
                told, totals = told + 1, shared.counters.totals()
                episodes, steps = (
                    int(totals[name] - before[name])
                    for name in ("evaluation_episodes", "evaluation_steps")
                )
                progress = {"episodes": episodes, "episode_steps": steps}
                left = round(seconds - waited)
                self.record("event", event="final_evaluation", seconds_left=left, **progress)
            self._poll()

    def _with_action_mode(self, snapshot: Checkpoint) -> Checkpoint:
        """Weights that were not evaluated play as the best model does, unless the user chose."""
        return replace(snapshot, sampled=self._sampled) if snapshot.sampled is None else snapshot

    def _save_last(self) -> None:
        self._recorder.episodes.flush()  # so that a resumed run has every episode up to its save
        snapshot = self._shared.full_snapshot(self._model, self._env)
        dat.save(self._with_action_mode(snapshot), self._folder.last)
        self._saved_at = self._shared.seconds

    def _save_and_log_weights(self) -> None:
        self._save_last()
        if self._settings.tensorboard_logger:
            self._recorder.board.histograms(self._model, self._shared.counters.steps)

    def _save_final_model(self) -> None:
        warnings = save_final_model(
            self._shared.snapshot(self._model, self._env),
            self._folder,
            self._settings,
            # A confirmed target is of the best model, whatever training has done since.
            self._shared.counters.steps if self._target_met else self._evaluated_step,
            self._meter.training_return,
            trained=self._shared.counters.updates > 0,
        )
        for code, message in warnings.items():
            self.record("warning", code=code, message=message)

    def _best(self) -> Checkpoint | None:
        return dat.load(self._folder.best) if self._folder.best.exists() else None

    def _summarise(self, reason: str, **details: str) -> dict[str, Any]:
        best = self._best()
        outcome = best_fields(best) | {"stop_reason": reason}
        summary = {"steps": self._shared.counters.steps, "seconds": self._shared.seconds, **outcome}
        raised = self._recorder.callback_error
        self._folder.write_summary(summary | ({"callback_error": repr(raised)} if raised else {}))
        model = best and str(self._folder.best)
        errors = int(self._shared.counters.totals()["env_errors"])
        self.record(
            "event", event="run_ended", best_model=model, env_errors=errors, **outcome, **details
        )
        return summary
