"""Training a sweep's runs one after another. Its only state is their run folders."""

import math
import statistics
from collections.abc import Callable, Sequence

from a3c.api.grid import Cell
from a3c.api.reporting import final_result
from a3c.api.training import run_training
from a3c.envs.ids import atari_id
from a3c.errors import InputError, RunError
from a3c.runs.formatting import clock, figure
from a3c.runs.groups import BUDGETS, Run
from a3c.runs.records import Record
from a3c.settings.files import read_object
from a3c.settings.stored import Stored

_LINE_SECONDS = 9.0  # every other `train` record


class Sweep:
    def __init__(
        self, cells: Sequence[Cell], from_file: Stored, episodes: int, say: Callable[[str], object]
    ) -> None:
        """Each run's best model ends with at least so many fresh `episodes`."""
        self.failures: dict[str, str] = {}  # by run folder
        self._cells, self._from_file, self._episodes, self._say = cells, from_file, episodes, say
        self._seconds = {
            cell.folder.path: s for cell in cells if (s := _finished_in(cell)) is not None
        }

    def run(self) -> bool:
        """False if Ctrl-C stopped it."""
        self._say(f"{len(self._seconds)} of {len(self._cells)} runs are finished.")
        for number, cell in enumerate(self._cells, 1):
            title = f"[{number}/{len(self._cells)}] {cell.settings.env} {cell.folder.path.name}"
            try:
                if trains := cell.folder.path not in self._seconds:
                    if not self._train(cell, title):
                        return False
                    self._seconds[cell.folder.path] = _finished_in(cell) or 0.0
                run = Run(cell.folder, cell.settings.values)
                final = final_result(run, self._episodes, self._say, self._say)
            except (InputError, RunError) as error:
                self.failures[str(cell.folder.path)] = str(error)
                self._say(f"{title}: failed. {error}")
                continue
            if trains:
                result = f"return {figure(final.mean)} after {final.steps:,} steps"
                if final.truncated and atari_id(cell.settings.env):
                    result += f", with {final.truncated} of {final.episodes} episodes unfinished"
                self._say(f"{title}: {result}.{self._time_left()}")
        return True

    def _train(self, cell: Cell, title: str) -> bool:
        self._say(f"{title}: {'continuing' if cell.folder.has_begun else 'starting'}.")
        settings, said_at = cell.settings, 0.0

        def progress(record: Record) -> None:
            nonlocal said_at
            if (
                record["kind"] == "train"
                and record["step"]
                and record["time"] > said_at + _LINE_SECONDS
            ):
                said_at = record["time"]
                by_steps = record["step"] / settings.max_steps if settings.max_steps else 0
                done = min(
                    1, max(by_steps, said_at / settings.max_time if settings.max_time else 0)
                )
                self._say(
                    f"{title}: {done:.0%}, step {record['step']:,}, training return "
                    f"{figure(record['score'])}.{self._time_left(said_at / done, said_at)}"
                )

        # A budget that this command does not give must not be inherited from an earlier one.
        typed = cell.typed | {name: settings.values[name] for name in BUDGETS} | {"quiet": True}
        result = run_training(typed, self._from_file, True, progress, None)
        return result.stop_reason != "SIGINT"

    def _time_left(self, expected: float | None = None, spent: float = 0.0) -> str:
        """The current run is `expected` to take so many seconds, of which it has `spent` some."""
        times = [*self._seconds.values(), *([expected] if expected else [])]
        if not (waiting := len(self._cells) - len(times) - len(self.failures)) > 0 and not expected:
            return ""
        left = (expected or 0) - spent + max(0, waiting) * statistics.fmean(times)
        return f" About {clock(left)} left in all."


def _finished_in(cell: Cell) -> float | None:
    """The seconds that a run took, if it has used the budget that it now has."""
    if not cell.folder.summary.exists():
        return None
    summary, settings = read_object(cell.folder.summary), cell.settings
    before = read_object(cell.folder.settings)
    finished = {
        "max_steps": summary["steps"] >= (settings.max_steps or math.inf),
        "max_time": (before["max_time"] or 0) >= (settings.max_time or math.inf),
        "target_score": before["target_score"] == settings.target_score,
    }
    return float(summary["seconds"]) if finished.get(summary["stop_reason"]) else None
