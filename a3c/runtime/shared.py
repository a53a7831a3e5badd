"""Everything that the processes of one run have in common."""

import math
from dataclasses import replace

import cloudpickle
import numpy as np
import torch

from a3c.envs import registry, user_code
from a3c.envs.boundary import Boundary
from a3c.envs.config import EnvConfig
from a3c.envs.factory import EnvFactory, pickled
from a3c.learning.learner import metric_names
from a3c.learning.objectives import objective_for
from a3c.learning.optimizer import new_moments
from a3c.learning.returns import RewardScaler
from a3c.learning.rollout import RolloutSpec
from a3c.learning.schedules import learning_rate
from a3c.models.network import Network
from a3c.models.normalisation import Standardiser, no_moments, pooled
from a3c.runs.checkpoint import Checkpoint, Progress, weights_of
from a3c.runtime import torchrun
from a3c.runtime.counters import Counters
from a3c.runtime.seeding import SeedStream, seed_global_generators
from a3c.settings import Settings
from a3c.settings.calls import Call


class Shared:
    """The tensors lie in shared memory, and nothing locks them: that is Hogwild."""

    def __init__(self, settings: Settings, start: Checkpoint) -> None:
        model, workers = start.network(), settings.workers
        self.settings, self.spec, self.rollout_spec = settings, start.spec, RolloutSpec.of(model)
        self.first_step, self.dist_info = start.step, torchrun.dist_info()
        self._earlier_steps = start.earlier_steps
        self.weights = model.weights.clone().share_memory_()
        self.average_weights = self.weights.clone().share_memory_()  # of recent ones
        self._buffers = {name: value.numpy() for name, value in model.named_buffers()}
        moments = new_moments(settings, len(self.weights)) if settings.shared_optimizer else {}
        self.moments = {name: moment.share_memory_() for name, moment in moments.items()}
        objective = objective_for(self.spec)
        self.target_weights = self.weights.clone() if objective.has_target_network else None
        if self.target_weights is not None:
            self.target_weights.share_memory_()
        self._target_copied_at = _shared(start.step)
        state = objective.state
        state |= start.progress.objective_state if start.progress else {}
        self.objective_state = {name: _shared(value) for name, value in state.items()}

        # These have a row for each worker, and then one for all other machines.
        earlier = np.array(start.return_moments or RewardScaler.NO_MOMENTS)
        rows = [earlier / workers / self.dist_info.machines] * workers
        self.return_moments = _shared([*rows, earlier - sum(rows)])
        rows = [no_moments(self.spec.observations)] * (workers + 2)  # the last: before the launch
        if start.observation_moments is not None:
            rows[-1] = start.observation_moments
        self.observation_moments = _shared(rows)

        self.machine_steps = _shared(np.zeros(self.dist_info.machines))
        self.counters = Counters(workers, metric_names(model))
        self._seconds = _shared(start.seconds)
        self.longest_episodes = _shared([start.longest_episode or 0] * workers)  # by worker
        self.time_limit = start.env.time_limit  # if there is none, a3c's own limit applies
        self._env_factory = pickled(start.env_factory())
        self._registry = {} if start.env.atari else registry.pack()
        used = {self.spec.encoder, *(Call.of(text).reference for text in start.env.wrappers)}
        self._user_code = pickled({k: v for k, v in user_code.named.items() if k in used})
        if done := start.progress:
            self.counters.carry_over(steps=start.step, updates=done.updates, episodes=done.episodes)
            for kind in self.moments.keys() & done.moments.keys():
                for name, view in model.unflatten(self.moments[kind]).items():
                    view.copy_(done.moments[kind][name])
            if self.target_weights is not None:
                for name, view in model.unflatten(self.target_weights).items():
                    view.copy_(done.target_weights[name])

    @property
    def seconds(self) -> float:
        """The run's clock, which the parent keeps."""
        return float(self._seconds)

    @seconds.setter
    def seconds(self, value: float) -> None:
        self._seconds.fill_(value)

    def rng(self, stream: SeedStream, *identity: int) -> np.random.Generator:
        """It differs on each machine, and after each resume."""
        return stream.rng(self.settings.seed, *identity, self.first_step, self.dist_info.rank)

    def seed_process(self, *identity: int) -> None:
        seed_global_generators(self.rng(SeedStream.GLOBAL_GENERATORS, *identity))

    @property
    def trained_steps(self) -> int:
        """The run's steps, and those that a loaded model had on this task. Schedules follow it."""
        return self._earlier_steps + self.counters.steps

    def learning_rate(self) -> float:
        steps, updates = self.counters.steps, self.counters.updates
        machines = self.dist_info.machines
        return learning_rate(self.settings, steps, updates, machines, self._earlier_steps)

    def env_factory(self) -> EnvFactory:
        with Boundary():  # this imports the environment's module
            factory: EnvFactory = cloudpickle.loads(self._env_factory)
            registry.unpack(self._registry)
        return factory

    def standardiser(self, worker: int) -> Standardiser | None:
        if not self.spec.observations.standardised:
            return None
        return Standardiser(self.observation_moments.numpy(), worker, self.spec.observations)

    def local_model(self, device: str = "cpu") -> Network:
        """For observations that a standardiser has already processed."""
        if device != "cpu":
            torch.cuda.set_device(device)  # or this process would take memory on GPU 0 as well
        with Boundary():  # this imports the user's own modules
            user_code.named.update(cloudpickle.loads(self._user_code))
        model = Network(self.spec, device)
        for name, values in self._buffers.items():
            model.get_buffer(name).copy_(torch.from_numpy(values))
        model.standardise_by(no_moments(self.spec.observations))
        self.pull(model)
        return model

    def pull(self, model: Network) -> int:
        """Copy the weights into a local model. Returns how many updates they have had."""
        updates = self.counters.updates
        model.copy_weights(self.weights)
        return updates

    def refresh_target(self) -> None:
        """Copy the weights into the target network, once in every --target-update steps."""
        steps, period = self.counters.steps, self.settings.target_update
        if self.target_weights is not None and steps // period > self._target_copied_at // period:
            self._target_copied_at.fill_(steps)
            self.target_weights.copy_(self.weights)

    def snapshot(self, model: Network, env: EnvConfig) -> Checkpoint:
        """The policy to evaluate. `model` is a local one, and is overwritten."""
        model.copy_weights(self.average_weights)
        return self._checkpoint(model, env)

    def _checkpoint(self, model: Network, env: EnvConfig) -> Checkpoint:
        """It takes raw observations."""
        model.standardise_by(moments := pooled(self.observation_moments.numpy()))
        return Checkpoint(
            *(self.spec, weights_of(model), env, self.settings.preset),
            *(self.counters.steps, self._earlier_steps, self.seconds),
            return_moments=tuple(self.return_moments.sum(0).tolist()),
            observation_moments=None if self.spec.observations.atari else moments,
            longest_episode=int(self.longest_episodes.max()) or None,
            sampled=self.settings.sample,
        )

    def full_snapshot(self, model: Network, env: EnvConfig) -> Checkpoint:
        """The newest weights, with all that --resume needs."""
        progress = Progress(
            self.counters.updates,
            int(self.counters.totals()["episodes"]),
            {name: model.unflatten(flat.clone()) for name, flat in self.moments.items()},
            {name: float(x) for name, x in self.objective_state.items() if math.isfinite(x)},
            {} if self.target_weights is None else model.unflatten(self.target_weights.clone()),
        )
        self.pull(model)
        return replace(self._checkpoint(model, env), progress=progress)


def _shared(values: object) -> torch.Tensor:
    tensor: torch.Tensor = torch.tensor(np.array(values, np.float64)).share_memory_()
    return tensor
