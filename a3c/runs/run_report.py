"""What `doctor RUN` says of a run, from its record alone."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field

from a3c.runs import formatting, progress
from a3c.runs.diagnosis import RULES, History, faults
from a3c.runs.records import Record

_RULE_CODES = {rule.__name__ for rule in RULES}
_ENOUGH_RECORDS = 4
_STALL_SECONDS = 120
# Until so many steps, a return that has not risen says nothing.
_PATIENCE, _PATIENCE_ON_ATARI = 200_000, 400_000
_SOLVED_SUCCESS_RATE = 0.95


@dataclass
class RunReport:
    history: History = field(default_factory=History)
    curve: progress.Curve = field(default_factory=progress.Curve)
    latest: dict[str, Record] = field(default_factory=dict)  # by kind, or by name of event
    found: dict[str, tuple[int, str]] = field(default_factory=dict)  # step and message, by code
    deaths: Counter[str] = field(default_factory=Counter)

    @classmethod
    def of(cls, records: Iterable[Record]) -> "RunReport":
        report = cls()
        for record in records:
            report._add(record)
        return report

    def _add(self, record: Record) -> None:
        self.history.add(record)
        name = record.get("event") or record["kind"]
        self.latest[name] = record
        if name == "train":
            self.curve.add(record)
            for code, message in faults(self.history).items():
                self.found.setdefault(code, (record["step"], message))
        elif name == "warning" and record["code"] not in _RULE_CODES:
            self.found.setdefault(record["code"], (record["step"], record["message"]))
        elif name == "worker_died":
            self.deaths[formatting.job_name(record["worker"])] += 1
        elif name == "run_started":
            self.latest.pop("run_ended", None)
            self.found.pop("budget_spent", None)  # each launch has its own budget

    def lines(self) -> list[str]:
        start, latest = self.history.start, self.latest
        lines = [formatting.environment_line(start)]
        if "train" in latest:
            lines.append(formatting.train_line(latest["train"]))
        if "eval" in latest:
            lines.append(formatting.eval_line(latest["eval"]))
        if reference := formatting.reference_line(start):
            lines.append(f"Reference: {reference}")
        if "run_ended" in latest:
            lines.append(f"It ended: {latest['run_ended']['stop_reason']}.")
        else:
            lines.append("The record has no end: the run is still going, or it was killed.")
            lines.append("If its log has stopped growing, continue it with --resume.")
        if self.deaths:
            lines.append(
                f"{formatting.count(self.deaths.total(), 'death')} among {', '.join(self.deaths)}. "
                f"The last one {latest['worker_died']['cause']}."
            )
        now = faults(self.history)
        for code, (step, message) in self.found.items():
            past = ", since cleared" if code in _RULE_CODES and code not in now else ""
            lines.append(f"WARNING ({code}) at step {step:,}{past}: {message}")
        return [*lines, f"Verdict: {self._verdict()}"]

    def _verdict(self) -> str:
        history, ended, train = self.history, self.latest.get("run_ended"), self.latest.get("train")
        if ended and ended["stop_reason"] == "failed":
            return f"the run failed. {ended['error']}"
        active = history.recent[-1] if history.recent else history.start
        if train and (idle := train["time"] - active["time"]) > _STALL_SECONDS:
            return (
                f"stalled: no update in the last {formatting.clock(idle)}. See log.txt for stacks."
            )
        wrong = list(faults(history))
        if train and train["skipped_updates"]:
            wrong.append("non_finite")
        if wrong:
            return f"not learning as it should, because of {' and '.join(wrong)}. See above."
        if ended and ended["stop_reason"] == "target_score":
            return "healthy, and it has met its target."
        if not train or max(len(history.recent), len(self.curve.records)) < _ENOUGH_RECORDS:
            return "too early to tell: that takes half a minute of training."
        if history.start.get("curiosity") and not history.rewarded:
            return (
                "exploring by curiosity, with no reward so far. If random play should have found "
                "one, check that the environment and its wrappers return it."
            )
        return self._progress(train["step"], ended)

    def _progress(self, steps: int, ended: Record | None) -> str:
        """The verdict on a run in which nothing is broken."""
        start, baseline, quarters = self.history.start, self.history.baseline, self.curve.quarters()
        if len(quarters) < 2 or baseline is None:
            return "too early to tell: too few episodes have ended."
        before, now = (formatting.figure(quarter.score) for quarter in quarters[-2:])
        rising = progress.is_rising(quarters, baseline)
        learning_rate = self.latest["train"]["lr"]
        fall = progress.fall_from_best(quarters, baseline, self._evaluation, learning_rate)
        if fall and not rising:
            return fall
        if evidence := self._evidence_of_a_solved_task():
            return f"healthy, and the task is solved: {evidence}."
        if rising and quarters[-1].score <= baseline:
            return (
                f"too early to tell: the training return has risen from {before} to {now}, but an "
                f"untrained agent has {formatting.figure(baseline)}."
            )
        if rising:
            text = f"healthy, keep waiting. The training return has risen from {before} to {now}"
            text += " in the last quarter of the run."
            if ended:
                budget = " and a larger --max-steps" if ended["stop_reason"] == "max_steps" else ""
                text += f" Continue it with --resume{budget}."
            return text
        text = (
            f"the training return is {now}, which is not clearly higher than before step "
            f"{progress.plateau_start(quarters, baseline):,}. An untrained agent has "
            f"{formatting.figure(baseline)}."
        )
        if steps < (patience := _PATIENCE_ON_ATARI if start["game"] else _PATIENCE):
            return f"too early to tell: {text} Look again after {patience:,} steps."
        advice = progress.advice_for_a_plateau(quarters, start)
        return f"a plateau: {text} If that return is too low for your task: {advice}"

    @property
    def _evaluation(self) -> Record | None:
        return self.latest.get("eval")

    def _evidence_of_a_solved_task(self) -> str | None:
        evaluation, threshold = self._evaluation or {}, self.history.start.get("reward_threshold")
        if (rate := evaluation.get("best_success_rate") or 0) >= _SOLVED_SUCCESS_RATE:
            return f"the best model succeeds in {rate:.0%} of its episodes"
        best = evaluation.get("best")
        if best is not None and threshold is not None and best >= threshold:
            return (
                f"the best model scores {formatting.figure(best)}, and the environment's "
                f"reward_threshold is {threshold:g}"
            )
        return None
