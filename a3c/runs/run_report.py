"""What `doctor RUN` says of a run, from its record alone."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field

from a3c.runs import formatting, progress
from a3c.runs.diagnosis import RULES, History, faults
from a3c.runs.records import Record
from a3c.runs.verdict import on_progress

_RULE_CODES = {rule.__name__ for rule in RULES}
_ENOUGH_RECORDS = 4
_STALL_SECONDS = 120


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
            self.curve.add(record, self.latest.get("eval", {}).get("best"))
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
        return on_progress(history, self.curve, self.latest)
