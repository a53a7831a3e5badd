"""metrics.jsonl: one JSON object a line. Every other view of a run is made from these records."""

import json
import math
import mmap
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from a3c.errors import InputError
from a3c.runs.files import append_text, writing

Record = dict[str, Any]
EPISODES_PER_SCORE = 20  # a `train` record's score is the mean of at least so many episodes


def strict(record: Record) -> Record:
    """JSON has no NaN or infinity, so they become null."""
    return {
        key: None if isinstance(value, float) and not math.isfinite(value) else value
        for key, value in record.items()
    }


def append(path: Path, record: Record) -> None:
    append_text(path, json.dumps(record, allow_nan=False) + "\n")


def read(path: Path) -> Iterator[Record]:
    """One record at a time. An incomplete last line, after a kill or during a write, is skipped."""
    try:
        with path.open("rb") as file:
            for number, line in enumerate(file, 1):
                try:
                    record = json.loads(line)
                    record["kind"], record["step"], record["time"]
                except (ValueError, TypeError, KeyError, RecursionError):
                    if line.strip() and line.endswith(b"\n"):
                        raise InputError(f"{path}, line {number}: not a run's record.") from None
                else:
                    yield record
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None


def drop_incomplete_line(path: Path) -> None:
    if path.exists() and path.stat().st_size:
        with writing(path), path.open("r+b") as file:
            with mmap.mmap(file.fileno(), 0) as content:
                whole = content.rfind(b"\n") + 1
            file.truncate(whole)
