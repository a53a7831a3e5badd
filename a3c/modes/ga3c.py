"""GA3C (Babaeizadeh et al., 2017), with memory: the workers are actors that hold no model.

One predictor answers all the actors that are waiting in one batch, and one learner learns from
their rollouts. So a GPU has two busy processes to serve, and not one for each core.
"""

import functools
import math
import time
from collections.abc import Callable, Sequence

import numpy as np

from a3c.arrays import Array
from a3c.learning.network import ActorCritic
from a3c.learning.policy import Decision, Memory, ModelPolicy
from a3c.learning.rollout import Rollout
from a3c.modes.slots import Client, Server, connect
from a3c.modes.updater import Updater
from a3c.modes.worker import Worker
from a3c.runtime.counters import LEARNER_ROW, PREDICTOR_ROW
from a3c.runtime.job import Job, Link
from a3c.runtime.shared import Shared
from a3c.runtime.streams import Stream


def jobs(shared: Shared, devices: list[str], cores: int) -> list[Job]:
    workers, envs = shared.settings.workers, shared.settings.envs_per_worker
    shares = 1 if envs % 2 else 2  # so that an actor has work while it waits for actions
    r = _blank(shared, envs // shares)
    question = [r.observations[0], r.previous_actions[0], r.starts[0], *r.state]
    answer = [r.actions[0], r.log_probs[0], *r.state]
    predictor, asking = connect(workers, shares, question, answer)
    learner, handing_in = connect(workers, 1, _blank(shared, envs).arrays(), [])
    return [
        Job("predictor", functools.partial(predict, shared, devices[0], predictor)),
        Job("learner", functools.partial(learn, shared, devices[-1], learner)),
        *(
            Job(k, functools.partial(act, shared, k, cores, asking[k], handing_in[k][0]))
            for k in range(workers)
        ),
    ]


def act(
    shared: Shared, index: int, cores: int, predictor: Sequence[Client], learner: Client, link: Link
) -> None:
    worker = Worker(shared, index, link, shared.settings.workers + 2, cores)
    with worker.rollouts(*(RemotePolicy(client, link) for client in predictor)) as rollouts:
        for rollout in rollouts:
            # With one slot, an actor is at most a rollout ahead. That bounds the policy's lag.
            learner.wait(link)
            Rollout.of_arrays(learner.question).copy_from(rollout)
            learner.post()


class RemotePolicy:
    """The state lies in the slot beside the observations, so it outlives the predictor."""

    def __init__(self, predictor: Client, link: Link) -> None:
        self._predictor, self._link = predictor, link

    def initial_state(self, batch: int) -> Memory:
        return tuple(np.zeros_like(part) for part in self._predictor.answer[2:])

    def ask(
        self,
        observations: Array,
        previous_actions: Array,
        starts: Array,
        state: Memory,
    ) -> Callable[[], Decision]:
        question = (observations, previous_actions, starts, *state)
        for slot, array in zip(self._predictor.question, question, strict=True):
            slot[...] = array
        self._predictor.post()
        return self._answer

    def _answer(self) -> Decision:
        self._predictor.wait(self._link)
        actions, log_probs, *after = (array.copy() for array in self._predictor.answer)
        return actions, log_probs, tuple(after)


def predict(shared: Shared, device: str, server: Server, link: Link) -> None:
    model, version = shared.local_model(device), -1
    rng = shared.rng(Stream.PREDICTOR, link.life)
    policy = ModelPolicy(model, rng)
    while True:
        slots, numbers = server.waiting(link)
        if version != shared.counters.updates:
            version = shared.pull(model)
        observations, previous_actions, starts, *state = _joined(server.questions, _padded(slots))
        actions, log_probs, after = policy.act(observations, previous_actions, starts, tuple(state))
        for column, array in zip(server.answers, (actions, log_probs, *after), strict=True):
            column[slots] = array.reshape(-1, *column.shape[1:])[: len(slots)]
        server.release(slots, numbers)
        served = len(slots) * server.answers[0].shape[1]
        shared.counters.add(PREDICTOR_ROW, {"predictions": 1, "predicted_steps": served})


def learn(shared: Shared, device: str, server: Server, link: Link) -> None:
    envs, count = shared.settings.envs_per_worker, shared.settings.rollouts_per_update
    model, batch = shared.local_model(device), _blank(shared, count * envs)
    updater = Updater(shared, LEARNER_ROW, model)
    slots = [
        Rollout.of_arrays([column[actor] for column in server.questions])
        for actor in range(shared.settings.workers)
    ]
    while True:
        players: list[int] = []
        while len(players) < count:
            began = time.perf_counter()
            actors, numbers = server.waiting(link)
            shared.counters.add(LEARNER_ROW, {"learner_wait": time.perf_counter() - began})
            oldest = np.argmin([slots[actor].versions[0] for actor in actors], keepdims=True)
            (actor,) = actors[oldest]
            if updater.accepts(slots[actor], link):
                batch.copy_from(slots[actor], first=len(players) * envs)
                players.append(int(actor))
            server.release(actors[oldest], numbers[oldest])
        updater.learn(batch, players, link)


def _padded(slots: Array) -> Array:
    """Each size of batch takes a CUDA graph, so there are just four sizes in each doubling."""
    unit = 1 << max(0, len(slots).bit_length() - 3)
    return np.resize(slots, math.ceil(len(slots) / unit) * unit)


def _joined(columns: Sequence[Array], slots: Array) -> list[Array]:
    """From [all slots, B, ...] to [these slots x B, ...]."""
    return [column[slots].reshape(-1, *column.shape[2:]) for column in columns]


def _blank(shared: Shared, envs: int) -> Rollout:
    architecture = shared.architecture
    state = ModelPolicy(ActorCritic(architecture), None).initial_state(envs)
    observations = np.zeros((envs, *architecture.observations.shape), architecture.observation_type)
    return Rollout.starting_with(
        observations, architecture.actions, shared.settings.num_steps, state
    )
