"""episodes.csv: a row for each training episode, in the order of their steps."""

import csv
import math
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

from a3c.envs.batch import Finished
from a3c.envs.packed import Logged
from a3c.errors import InputError
from a3c.runs.files import append_text, replace_file
from a3c.runs.records import Record, drop_incomplete_line
from a3c.runs.tables import csv_text, spreadsheet_safe

_OWN_COLUMNS = ("step", "time", "return", "length")
# After each so many rows, only half as many of the episodes get one.
ROWS_PER_HALVING = 100_000
_RECENT = 100  # episodes behind the means in a `train` record
_DELAY = 2.0  # seconds for which rows wait for earlier ones from other workers


class EpisodeLog:
    def __init__(self, path: Path, keys: Sequence[str], first_step: int) -> None:
        """A resumed run goes back to its last save, so the rows after `first_step` are removed."""
        drop_incomplete_line(path)
        header, *earlier = read(path) if path.exists() else [_OWN_COLUMNS]
        self._unseen = set(keys)
        self._columns = list(dict.fromkeys([*header[4:], *map(column_of, ("is_success", *keys))]))
        self._keys = {column_of(key): key for key in ("is_success", *keys)}
        blanks = [""] * (4 + len(self._columns) - len(header))
        rows = [[*row, *blanks] for row in earlier if int(row[0]) <= first_step]
        replace_file(path, csv_text([[*_OWN_COLUMNS, *self._columns], *rows]).encode())
        self._path, self._rows, self._step, self._skipped = path, len(rows), first_step, 0
        self._waiting: list[tuple[float, int, list[Finished]]] = []
        self._recent: deque[Logged] = deque(maxlen=_RECENT)

    def add(self, step: int, time: float, episodes: list[Finished]) -> None:
        """One rollout's episodes, which began at the run's `step`."""
        self._waiting.append((time, step, episodes))
        self._recent.extend(each[3] for each in episodes[-_RECENT:])
        if self._unseen:
            self._unseen.difference_update(*(each[3] for each in episodes))

    def means(self) -> Record:
        return info_means(self._recent)

    def missing_keys(self) -> list[str]:
        """Those of --log-info that no episode has had, once there have been enough to tell."""
        return sorted(self._unseen) if len(self._recent) >= _RECENT / 5 else []

    def flush(self, now: float = math.inf) -> None:
        due = [each for each in self._waiting if each[0] <= now - _DELAY]
        self._waiting = [each for each in self._waiting if each[0] > now - _DELAY]
        if rows := list(self._rows_of(sorted(due, key=lambda each: each[1]))):
            append_text(self._path, csv_text(rows))

    def _rows_of(self, rollouts: list[tuple[float, int, list[Finished]]]) -> Iterator[list[Any]]:
        keys = [self._keys.get(column, "") for column in self._columns]
        blanks = [""] * len(keys)
        for time, first_step, episodes in rollouts:
            seconds = f"{time:.1f}"
            for offset, total, length, logged in episodes:
                self._skipped += 1
                if self._skipped >> self._rows // ROWS_PER_HALVING:
                    self._rows, self._skipped = self._rows + 1, 0
                    self._step = max(self._step, first_step + offset)
                    info = [spreadsheet_safe(logged.get(k, "")) for k in keys] if logged else blanks
                    yield [self._step, seconds, total, length, *info]


def column_of(key: str) -> str:
    return f"info/{key}" if key in _OWN_COLUMNS else str(spreadsheet_safe(key))


def info_means(episodes: Iterable[Logged]) -> dict[str, float]:
    """`success_rate` and `info/KEY`, for the keys that had finite numbers. Many environments set
    `is_success` only on a success, so an episode without it counts as a failure."""
    values: dict[str, list[float]] = {}
    for logged in (episodes := list(episodes)):
        for key, value in logged.items():
            if isinstance(value, float) and math.isfinite(value):
                values.setdefault(key, []).append(value)
    means = (
        {"success_rate": sum(found) / len(episodes)}
        if (found := values.pop("is_success", None))
        else {}
    )
    return means | {f"info/{key}": sum(found) / len(found) for key, found in values.items()}


def read(path: Path) -> list[Sequence[str]]:
    """The header and the rows. An incomplete last line is left out."""
    try:
        lines = path.read_text("utf-8-sig").split("\n")[:-1]
        header, *rows = filter(None, csv.reader(lines))
        if tuple(header[:4]) != _OWN_COLUMNS or not all(row[0].isdigit() for row in rows):
            raise ValueError
    except (OSError, ValueError, csv.Error):
        raise InputError(
            f"{path} is not as a3c wrote it: comma-separated, with the header step,time,return,"
            "length and a whole step in each row. Restore it, or move it away."
        ) from None
    return [header, *rows]
