"""Progress on the screen: a live panel on a terminal, plain lines anywhere else.

All output goes through one thread, so that a blocked pipe stalls that thread and not the run.
"""

import queue
import sys
import threading
from contextlib import nullcontext, suppress
from typing import TextIO

from rich.console import Console as RichConsole
from rich.live import Live
from rich.panel import Panel
from rich.table import Table
from rich.text import Text

from a3c.runs import formatting
from a3c.runs.records import Record

_PLAIN_LINE_SECONDS = 9.0  # every other `train` record


class Console:
    def __init__(self, quiet: bool) -> None:
        self._quiet = quiet
        self._out, self._err = _private(sys.stdout), _private(sys.stderr)
        self._terminal = RichConsole(file=self._out, force_jupyter=False)
        self._live = self._out.isatty() and not (quiet or self._terminal.is_dumb_terminal)
        self._latest: dict[str, Record] = {}
        self._last_line = -_PLAIN_LINE_SECONDS
        self._queue: queue.Queue[Record | None] = queue.Queue(maxsize=1000)
        self._thread = threading.Thread(target=self._show_all, daemon=True)
        self._thread.start()

    def write(self, record: Record | None) -> None:
        with suppress(queue.Full):  # nobody is reading, and the logs have it all
            self._queue.put_nowait(record)

    def close(self) -> None:
        self.write(None)
        self._thread.join(timeout=2)

    def _show_all(self) -> None:
        live = Live(
            console=self._terminal, auto_refresh=False, redirect_stdout=False, redirect_stderr=False
        )
        with suppress(OSError), live if self._live else nullcontext():  # a closed pipe, say
            while (record := self._queue.get()) is not None:
                self._latest[record.get("event") or record["kind"]] = record
                self._show(record)
                if self._live and "run_started" in self._latest:
                    live.update(self._panel(), refresh=True)

    def _show(self, record: Record) -> None:
        text = formatting.notice(record)
        if not self._live and record["kind"] == "eval":
            text = formatting.eval_line(record)
        due = record["time"] >= self._last_line + _PLAIN_LINE_SECONDS or formatting.starting(record)
        if not self._live and record["kind"] == "train" and due:
            text, self._last_line = formatting.train_line(record), record["time"]
        warning = bool(text and text.startswith("WARNING"))
        if text is None or (self._quiet and not warning):
            return
        stream = self._err if warning else self._out
        if self._live and stream.isatty():
            self._terminal.print(Text(text, "bold yellow" if warning else ""), soft_wrap=True)
        else:
            print(text, file=stream, flush=True)

    def _panel(self) -> Panel:
        start, train, last = (self._latest.get(key) for key in ("run_started", "train", "eval"))
        assert start is not None
        rows = {"Steps": "starting the workers", "Evaluation": "no episodes finished yet"}
        if train and (text := formatting.starting(train)):
            rows["Steps"] = text
        elif train:
            rows["Steps"] = (
                f"{train['step']:,} in {formatting.clock(train['time'])}, "
                f"{train['steps_per_second']:,.0f} a second{formatting.by_machine(train)}"
            )
            rows["Training return"] = (
                f"{formatting.figure(train['score'])} (recent episodes, sampled actions)"
            )
            rows |= {k[0].upper() + k[1:]: v for k, v in formatting.policy_figures(train).items()}
            rows["Learning rate"] = f"{train['lr']:.2g}"
            if train.get("success_rate") is not None:
                rows["Success rate"] = f"{train['success_rate']:.1%} (recent training episodes)"
        if last:
            rows["Evaluation"] = f"{formatting.figure(last['mean'])} at step {last['step']:,}"
            rows["Best score"] = formatting.best_text(last, last["best"])
        if line := formatting.reference_line(start):
            rows["Reference"] = line
        table = Table.grid(padding=(0, 2))
        for name, value in rows.items():
            table.add_row(Text(name, "bold"), Text(value))
        return Panel(table, title=Text(start["env"]), subtitle="Ctrl-C saves and stops")


def _private(stream: TextIO) -> TextIO:
    """Our own buffer on the same file. Starting a process and exiting both flush sys.stdout, and
    would wait for ever on its lock if our thread were stuck inside it."""
    if stream not in (sys.__stdout__, sys.__stderr__):
        return stream  # a notebook's, or a test's
    stream.flush()
    return open(stream.fileno(), "w", encoding=stream.encoding, errors="replace", closefd=False)
