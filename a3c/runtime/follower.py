"""The parent's loop on a machine other than rank 0, which keeps no files and decides nothing."""

import sys
import time
from typing import Any

from a3c.errors import RunError
from a3c.runs import formatting
from a3c.runtime.shared import Shared
from a3c.runtime.signals import StopRequest
from a3c.runtime.supervisor import Supervisor

_POLL_SECONDS = 0.1


def follow(
    shared: Shared, supervisor: Supervisor, request: StopRequest, last: str
) -> dict[str, Any]:
    """Keep the jobs going until the one named `last` ends. Returns the summary."""
    began = time.monotonic()
    try:
        while last in supervisor.unfinished and not (supervisor.failure or request.signal):
            for text in filter(None, map(formatting.notice, supervisor.poll(_POLL_SECONDS))):
                print(text, file=sys.stderr)
    finally:
        supervisor.stop(supervisor.unfinished)
    if supervisor.failure and not request.signal:
        raise RunError(supervisor.failure)
    return {
        "steps": shared.counters.steps,
        "seconds": shared.seconds + time.monotonic() - began,
        "stop_reason": request.signal.name if request.signal else "rank_0",
    }
