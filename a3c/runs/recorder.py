"""The one writer of a run's logs: each record goes to metrics.jsonl and to every view of it."""

import json
from collections.abc import Callable
from contextlib import suppress

import numpy as np

from a3c.envs.ids import file_stem
from a3c.errors import InputError
from a3c.runs import records
from a3c.runs.console import Console
from a3c.runs.diagnosis import History, faults
from a3c.runs.episode_log import EpisodeLog
from a3c.runs.folder import RunFolder
from a3c.runs.records import Record
from a3c.runs.tensorboard import Board
from a3c.runs.textlog import TextLog
from a3c.settings import Settings

Callback = Callable[[Record], object]


class Recorder:
    def __init__(
        self, folder: RunFolder, settings: Settings, first_step: int, callback: Callback | None
    ) -> None:
        self.stop_requested = False  # by the callback
        self.callback_error: Exception | None = None
        self._metrics, self._callback = folder.metrics, callback
        self.episodes = EpisodeLog(folder.episodes, settings.log_info or (), first_step)
        stem = file_stem(settings.env)
        log_dir = folder.path.parents[1] if folder.path.parent.name == stem else folder.path.parent
        records.drop_incomplete_line(folder.metrics)
        records.drop_incomplete_line(folder.path / "log.txt")
        self._history = History()
        if folder.metrics.exists():
            # A damaged record only shortens the history that the diagnosis has.
            with suppress(InputError, KeyError, TypeError):
                for record in records.read(folder.metrics):
                    self._history.add(record)
        self._text = TextLog([folder.path / "log.txt", log_dir / f"{stem}_log"])
        self.board = Board(folder.path, first_step)
        self._console = Console(settings.quiet)
        self._warned: set[str] = set()

    def write(self, record: Record) -> None:
        """Each code of warning is given once."""
        if record["kind"] == "warning":
            if record["code"] in self._warned:
                return
            self._warned.add(record["code"])
        record = records.strict(record)
        self._console.write(record)
        records.append(self._metrics, record)
        self._text.write(record)
        self.board.write(record)
        self._call_back(record)
        stamp = {"step": record["step"], "time": record["time"]}
        for code, message in self._diagnose(record).items():
            self.write({"kind": "warning", **stamp, "code": code, "message": message})

    def _call_back(self, record: Record) -> None:
        """An exception stops the run as False does, and is raised once all is saved."""
        if self._callback and not self.callback_error:
            try:
                answer = self._callback(json.loads(json.dumps(record)))
            except Exception as error:
                answer, self.callback_error = False, error
            self.stop_requested |= isinstance(answer, bool | np.bool_) and not answer

    def _diagnose(self, record: Record) -> dict[str, str]:
        try:
            self._history.add(record)
            return faults(self._history) if record["kind"] == "train" else {}
        except Exception as error:  # a fault in the diagnosis must not end the run
            return {
                "diagnosis_failed": f"a3c's check of the run raised {error!r}. Training goes on."
            }

    def close(self) -> None:
        self._console.close()
        self.episodes.flush()
        self.board.close()
