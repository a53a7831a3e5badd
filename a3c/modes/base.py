"""What every mode provides."""

from typing import NamedTuple, Protocol

from a3c.errors import InputError
from a3c.runs.records import Record
from a3c.runtime.job import Job
from a3c.runtime.shared import Shared
from a3c.settings import Settings


class Process(NamedTuple):
    """What one of a mode's processes holds, to check that a run fits the machine."""

    device: str | None  # of its model, if it has one
    envs: int = 0
    rollout_steps: int = 0  # in its own memory
    shared_steps: int = 0  # of rollouts in shared memory
    shared_states: int = 0  # copies of one environment's recurrent state, likewise
    learns: bool = False
    open_files: int = 3  # in the parent


class Mode(Protocol):
    CENTRAL: bool  # see presets.Context

    def jobs(self, shared: Shared, devices: list[str], cores: int) -> list[Job]: ...

    def processes(self, settings: Settings, devices: list[str]) -> list[Process]: ...

    def check(self, settings: Settings) -> dict[str, str]:
        """Refuse settings that cannot work. Return warnings, by code."""

    def metrics(self, new: dict[str, float], settings: Settings) -> Record: ...

    def worker_counts(self, cores: int, on_gpu: bool) -> list[int]:
        """Those that `doctor` should time."""


def check_minibatches(settings: Settings, envs: int) -> None:
    """The batch of an update holds so many `envs`."""
    if settings.minibatches > envs:
        raise InputError(
            f"A minibatch holds whole environments, and --minibatches {settings.minibatches} is "
            f"more than the {envs} in a batch. Lower it, or raise --envs-per-worker."
        )
