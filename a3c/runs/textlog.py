"""The text log, for `tail -f`: each evaluation's first episodes, and every notice."""

from pathlib import Path

from a3c.runs import formatting
from a3c.runs.files import append_text
from a3c.runs.records import Record

_MOST_LINES = 15  # for one evaluation, which plays hundreds of episodes where they are cheap


class TextLog:
    def __init__(self, paths: list[Path]) -> None:
        self._paths = paths
        self._episodes, self._total = 0, 0.0

    def write(self, record: Record) -> None:
        lines = (formatting.notice(record) or "").splitlines()
        if record["kind"] == "eval":
            for score, length in zip(
                record["scores"][:_MOST_LINES], record["lengths"], strict=False
            ):
                self._episodes += 1
                self._total += score
                line = formatting.episode_line(
                    record["time"], score, length, self._total / self._episodes
                )
                lines.append(f"{line}, step {record['step']}")
        if lines:
            text = "".join(map(formatting.log_line, lines))
            for path in self._paths:
                append_text(path, text)
