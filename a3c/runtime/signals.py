"""Turning Ctrl-C, SIGTERM and SIGHUP into a request to save and stop."""

import os
import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from signal import Signals


@dataclass
class StopRequest:
    signal: Signals | None = None


@contextmanager
def stop_requests() -> Iterator[StopRequest]:
    request = StopRequest()

    def handle(number: int, frame: object) -> None:
        if number == signal.SIGINT and request.signal:
            # The second Ctrl-C. Files are replaced whole and the jobs follow us, so just leave.
            if os.isatty(1):
                os.write(1, b"\x1b[?25h\n")  # the live display hides the cursor
            os._exit(128 + signal.SIGINT)
        request.signal = request.signal or signal.Signals(number)

    numbers = [signal.SIGINT, signal.SIGTERM]
    if hasattr(signal, "SIGHUP") and signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # nohup
        numbers.append(signal.SIGHUP)
    if threading.current_thread() is not threading.main_thread():
        numbers = []  # only the main thread may set handlers
    before = {number: signal.signal(number, handle) for number in numbers}
    try:
        yield request
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
