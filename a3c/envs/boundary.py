"""Calls into an environment's own code, which may raise, hang or change the working directory."""

import os
import sys
import threading
import time
import traceback
from collections.abc import Iterator
from contextlib import contextmanager

import gymnasium as gym

from a3c.errors import InputError, RunError


class EnvError(Exception):
    """An environment's own code raised the exception that is this one's `__cause__`."""

    def stack(self) -> str:
        return "".join(traceback.format_exception(self.__cause__))


class Boundary:
    """Put `with boundary:` around each call of one environment.

    An exception comes out as an EnvError. If the environment changes the working directory, it
    gets that directory back during its later calls, and the rest of the process never sees it.
    """

    def __init__(self, directory: str | None = None) -> None:
        self.directory = directory  # None until the environment has changed it
        self.slowest_call = 0.0  # in seconds

    def __enter__(self) -> None:
        self._home, self._began = os.getcwd(), time.monotonic()
        if self.directory and os.path.isdir(self.directory):
            os.chdir(self.directory)

    def __exit__(self, kind: object, error: BaseException | None, stack: object) -> None:
        self.slowest_call = max(self.slowest_call, time.monotonic() - self._began)
        try:
            directory = os.getcwd()
        except FileNotFoundError:  # it has deleted its scratch folder
            directory = ""
        self.directory = directory if directory != self._home else None
        if self.directory is not None:
            os.chdir(self._home)
        if isinstance(error, Exception) and not isinstance(error, InputError | EnvError):
            place = traceback.extract_tb(error.__traceback__)[-1]
            summary = f"{type(error).__name__}: {error!s:.300}"
            raise EnvError(f"{summary} ({place.filename}, line {place.lineno})") from error


@contextmanager
def guarded(env_id: str, timeout: float | None = None) -> Iterator[None]:
    """Turn an exception into a RunError that says whose code raised it. No supervisor watches
    this process, so after `timeout` seconds also say where the environment is."""
    caller = threading.get_ident()

    def report() -> None:
        stack = "".join(traceback.format_stack(sys._current_frames()[caller], limit=8))
        print(f"WARNING: {env_id} is slow to start, or hangs. It is at:\n{stack}", file=sys.stderr)

    timer = threading.Timer(timeout or 0, report)
    if timeout:
        timer.start()
    try:
        yield
    except (InputError, RunError):
        raise
    except EnvError as error:
        if isinstance(cause := error.__cause__, gym.error.DependencyNotInstalled):
            raise InputError(f"{env_id} needs a package that is missing: {cause}") from None
        raise RunError(f"The environment {env_id} raised:\n{error.stack()}") from cause
    except Exception as error:
        text = f"a3c or torch raised this, and not the environment:\n{traceback.format_exc()}"
        raise RunError(text) from error
    finally:
        timer.cancel()
