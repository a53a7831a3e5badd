"""Starting a clean process, whatever state the caller's is in."""

import gc
import multiprocessing
import os
import signal
import sys
import types
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from multiprocessing import forkserver, resource_tracker
from multiprocessing.connection import Connection
from multiprocessing.process import BaseProcess
from typing import Any

from a3c.settings.kinds import choice

_PRELOAD = ["torch", "cv2", "gymnasium", "ale_py", "psutil", "filelock"]
_CHILD_ENVIRONMENT = {
    **dict.fromkeys(("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS"), "1"),
    # Left alone, glibc hands each update's large tensors back to the kernel, and then pays a page
    # fault for every 4 kB of the next one's.
    **dict.fromkeys(("MALLOC_TRIM_THRESHOLD_", "MALLOC_MMAP_THRESHOLD_"), str(2**30)),
    # Small blocks held in glibc's caches keep the gaps between freed tensors from merging, and a
    # worker's heap then creeps up.
    "GLIBC_TUNABLES": "glibc.malloc.tcache_count=0:glibc.malloc.mxfast=0",
}


def start_method() -> str:
    """Never fork, which hangs after threads and fails after CUDA. Forkserver has neither, and its
    children share one copy of torch. On macOS forking is unsafe even so, and Windows has none."""
    methods = [name for name in multiprocessing.get_all_start_methods() if name != "fork"]
    default = "forkserver" if sys.platform == "linux" else "spawn"
    name = "A3C_START_METHOD"
    return str(choice(*methods).read(os.environ.get(name, default), name))


def warm_up() -> None:
    """Let the forkserver import torch while this process does the same."""
    if start_method() == "forkserver":
        forkserver.set_forkserver_preload(_PRELOAD)
        with _child_environment(), _ctrl_c_held():
            forkserver.ensure_running()


def start_process(target: Callable[..., None], *args: Any) -> BaseProcess:
    context: Any = multiprocessing.get_context(start_method())
    warm_up()
    variables = {**os.environ, **_CHILD_ENVIRONMENT}
    process: BaseProcess = context.Process(target=_enter, args=(variables, target, *args))
    with _child_environment(), _main_hidden(), _ctrl_c_held():
        process.start()
    return process


def call_elsewhere(function: Callable[..., Any], *args: Any) -> Any:
    """The function's result from a process of its own, or None if that process dies."""
    pipe, far_end = multiprocessing.Pipe()
    with far_end:
        process = start_process(_reply, far_end, function, *args)
    try:
        with pipe:
            return pipe.recv()
    except EOFError:
        return None
    finally:
        process.kill()
        process.join()


def _reply(pipe: Connection, function: Callable[..., Any], *args: Any) -> None:
    pipe.send(function(*args))


def _enter(variables: dict[str, str], target: Callable[..., None], *args: Any) -> None:
    gc.freeze()  # a collection writes to every object, which would unshare the forkserver's pages
    # The forkserver's variables are those of when it started, perhaps many runs ago.
    for name in os.environ.keys() - variables.keys():
        del os.environ[name]
    os.environ.update(variables)
    target(*args)


@contextmanager
def _child_environment() -> Iterator[None]:
    """Libraries read these as they are imported, before any code of ours runs in the child."""
    before = {name: os.environ[name] for name in _CHILD_ENVIRONMENT if name in os.environ}
    os.environ.update(_CHILD_ENVIRONMENT)
    try:
        yield
    finally:
        for name in _CHILD_ENVIRONMENT:
            del os.environ[name]
        os.environ.update(before)


@contextmanager
def _main_hidden() -> Iterator[None]:
    """Or each child would run the caller's script again, unless it had a `__main__` guard."""
    main = sys.modules["__main__"]
    sys.modules["__main__"] = types.ModuleType("__main__")
    try:
        yield
    finally:
        sys.modules["__main__"] = main


@contextmanager
def _ctrl_c_held() -> Iterator[None]:
    """The child inherits the mask, and so cannot be interrupted while it imports torch."""
    if sys.platform == "win32":
        yield
        return
    resource_tracker.ensure_running()  # first, because starting it clears the mask
    before = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)
