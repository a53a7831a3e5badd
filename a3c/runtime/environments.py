"""A job's copies of the environment: opening them, reporting their exceptions, and closing them."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager

from a3c.envs.boundary import EnvError
from a3c.envs.packed import PackedEnv
from a3c.errors import RunError
from a3c.runtime.counters import Counters
from a3c.runtime.job import Link


@contextmanager
def opened(
    make: Callable[[], PackedEnv],
    count: int,
    counters: Counters,
    row: int,
    link: Link,
    on_open: Callable[[], object],
) -> Iterator[list[PackedEnv]]:
    """Every copy is closed, however the job ends. `row` is the job's own in the counters."""
    told = False

    def report(error: EnvError) -> None:
        nonlocal told
        counters.add(row, {"env_errors": 1})
        link.heartbeat()
        if not told:
            told = True
            message = (
                f"The environment raised {error}. That episode was dropped. Further exceptions are "
                "only counted, as env_errors, unless they keep coming."
            )
            link.send("warning", code="env_error", message=message)

    with ExitStack() as stack:
        envs: list[PackedEnv] = []
        while len(envs) < count:
            try:
                envs.append(stack.enter_context(make()))
            except EnvError as error:
                if not envs:
                    raise
                raise RunError(too_many_copies(len(envs), error)) from None
            stack.callback(link.heartbeat)  # before each close(), which may be slow too
            envs[-1].on_error = report
            on_open()
        yield envs


def too_many_copies(fitting: int, error: EnvError) -> str:
    return (
        f"Making copy {fitting + 1} of the environment in one process raised {error}. If a process "
        f"can hold only {fitting}, give --envs-per-worker {fitting}."
    )
