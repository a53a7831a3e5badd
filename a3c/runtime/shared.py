"""Everything that the processes of one run have in common."""

from collections.abc import Callable
from dataclasses import replace

import cloudpickle
import numpy as np
import torch

from a3c.envs import registry
from a3c.envs.boundary import Boundary
from a3c.envs.packed import Packed
from a3c.envs.task import Task, pickled
from a3c.learning.network import ActorCritic
from a3c.learning.normalisation import Standardiser, no_moments, pooled
from a3c.learning.optimizer import learning_rate, new_moments
from a3c.learning.returns import RewardScaler
from a3c.runs.checkpoint import Checkpoint, Progress
from a3c.runtime import torchrun
from a3c.runtime.counters import Counters
from a3c.runtime.streams import Stream, seed_global_generators
from a3c.settings import Settings


class Shared:
    """The tensors lie in shared memory, and nothing locks them: that is Hogwild."""

    def __init__(self, settings: Settings, start: Checkpoint) -> None:
        model = start.model
        self.settings, self.architecture = settings, model.architecture
        self.first_step, self.place = start.step, torchrun.place()
        self.weights = model.weights.clone().share_memory_()
        moments = new_moments(settings, len(self.weights)) if settings.shared_optimizer else {}
        self.moments = {name: moment.share_memory_() for name, moment in moments.items()}
        row = torch.tensor(start.return_moments or RewardScaler.NO_MOMENTS, dtype=torch.float64)
        # A row for each worker, and a last one for all other machines.
        rows = [row / settings.workers / self.place.machines] * settings.workers
        self.return_moments = torch.stack([*rows, row - sum(rows)]).share_memory_()
        # A row for each worker, one for all other machines, and a last one for before the launch.
        earlier = start.observation_moments
        earlier = no_moments(self.architecture.observations) if earlier is None else earlier
        self.observation_moments = torch.zeros(
            settings.workers + 2, len(earlier), dtype=torch.float64
        ).share_memory_()
        self.observation_moments[-1] = torch.from_numpy(earlier)
        self.machine_steps = torch.zeros(self.place.machines, dtype=torch.float64).share_memory_()
        self.counters = Counters(settings.workers)
        self._seconds = torch.tensor(start.seconds, dtype=torch.float64).share_memory_()
        self._atari, self._episode_length = (
            self.architecture.observations.atari,
            start.episode_length,
        )
        # Elsewhere the buffers standardise observations, which the workers do as they collect them.
        self._buffers = {
            name: value.numpy() for name, value in model.named_buffers() if self._atari
        }
        # Whether the environment, or else a3c, sets the limit on an episode's steps.
        self.has_time_limit = start.task.time_limit is not None
        self._environment = pickled((start.task, start.task.maker()))
        self._registry = {} if start.task.rules else registry.pack()
        if start.progress:
            self._restore(start, start.progress)

    @property
    def seconds(self) -> float:
        """The run's clock, which the parent keeps."""
        return float(self._seconds)

    @seconds.setter
    def seconds(self, value: float) -> None:
        self._seconds.fill_(value)

    def rng(self, stream: Stream, *identity: int) -> np.random.Generator:
        """No resumed run and no other machine plays the same games again."""
        return stream.rng(self.settings.seed, *identity, self.first_step, self.place.rank)

    def learning_rate(self) -> float:
        counters = self.counters
        return learning_rate(self.settings, counters.steps, counters.updates, self.place.machines)

    def seed_process(self, *identity: int) -> None:
        seed_global_generators(self.rng(Stream.GLOBAL_GENERATORS, *identity))

    def environment(self) -> tuple[Task, Callable[[], Packed]]:
        """This process's own copy of the task, and the function that makes its environment."""
        with Boundary():  # this imports the environment's module
            task, make = cloudpickle.loads(self._environment)
            registry.unpack(self._registry)
        return task, make

    def standardiser(self, worker: int) -> Standardiser | None:
        if self._atari:
            return None
        return Standardiser(
            self.observation_moments.numpy(), worker, self.architecture.observations
        )

    def local_model(self, device: str = "cpu") -> ActorCritic:
        if device != "cpu":
            torch.cuda.set_device(device)  # or this process would take memory on GPU 0 as well
        model = ActorCritic(self.architecture, device)
        for name, values in self._buffers.items():
            model.get_buffer(name).copy_(torch.from_numpy(values))
        self.pull(model)
        return model

    def pull(self, model: ActorCritic) -> int:
        """Copy the weights into a local model. Returns how many updates they have had."""
        updates = self.counters.updates
        model.copy_weights(self.weights)
        return updates

    def snapshot(self, model: ActorCritic, task: Task) -> Checkpoint:
        """`model` becomes the current policy, for raw observations."""
        self.pull(model)
        moments = None if self._atari else pooled(self.observation_moments.numpy())
        if moments is not None:
            model.encoder.standardise_by(moments)
        return Checkpoint(
            model,
            task,
            self.counters.steps,
            self.seconds,
            return_moments=tuple(self.return_moments.sum(0).tolist()),
            sampled=self.settings.sample,
            observation_moments=moments,
            episode_length=self.counters.episode_length or self._episode_length,
        )

    def full_snapshot(self, model: ActorCritic, task: Task) -> Checkpoint:
        progress = Progress(
            updates=self.counters.updates,
            games=int(self.counters.totals()["games"]),
            moments={name: model.unflatten(flat.clone()) for name, flat in self.moments.items()},
        )
        return replace(self.snapshot(model, task), progress=progress)

    def _restore(self, start: Checkpoint, progress: Progress) -> None:
        self.counters.carry_over(steps=start.step, updates=progress.updates, games=progress.games)
        for kind in self.moments.keys() & progress.moments.keys():
            for name, view in start.model.unflatten(self.moments[kind]).items():
                view.copy_(progress.moments[kind][name])
