"""GA3C (Babaeizadeh et al., 2017), with recurrent state: the workers hold no model.

One predictor answers all the workers that are waiting in one batch, and one learner learns from
their rollouts. So a GPU has two busy processes to serve, and not one for each core.
"""

import functools
import math
import time
from collections.abc import Callable, Sequence

import numpy as np

from a3c.arrays import Array, Arrays
from a3c.errors import InputError
from a3c.learning.policy import ModelPolicy
from a3c.learning.rollout import copy_rollout, zeros
from a3c.modes.base import Process, check_minibatches
from a3c.modes.slots import Client, Server, connect
from a3c.modes.updater import Updater
from a3c.modes.worker import Worker
from a3c.runs.records import Record
from a3c.runtime.counters import LEARNER_ROW, PREDICTOR_ROW
from a3c.runtime.job import Job, Link
from a3c.runtime.meter import ratio
from a3c.runtime.seeding import SeedStream
from a3c.runtime.shared import Shared
from a3c.settings import Settings

CENTRAL = True
# The predictor needs an open file for each worker, and a forkserver passes on only about 250.
MOST_WORKERS = 200


def act(
    shared: Shared, index: int, cores: int, predictor: Sequence[Client], learner: Client, link: Link
) -> None:
    workers = shared.settings.workers  # which share the cores with the predictor and the learner
    worker = Worker(shared, index, link, cores * workers / (workers + 2))
    with worker.started(
        [RemotePolicy(each, link) for each in predictor], shared.settings.num_steps
    ):
        while worker.running():
            rollout = worker.collect()
            # With one slot, a worker is at most a rollout ahead. That bounds the policy's lag.
            learner.wait(link)
            copy_rollout(rollout, learner.request)
            learner.post()
            worker.count_steps()


class RemotePolicy:
    """The recurrent state is part of each request, so it outlives the predictor."""

    def __init__(self, predictor: Client, link: Link) -> None:
        self._predictor, self._link = predictor, link

    def ask(self, inputs: Arrays) -> Callable[[], Arrays]:
        for name, array in inputs.items():
            self._predictor.request[name][...] = array
        self._predictor.post()
        return self._answer

    def _answer(self) -> Arrays:
        self._predictor.wait(self._link)
        return self._predictor.response


def predict(shared: Shared, device: str, server: Server, link: Link) -> None:
    model, version = shared.local_model(device), -1
    policy = ModelPolicy(model, shared.rng(SeedStream.PREDICTOR, link.restarts))
    requests, responses = server.slots.view("request"), server.slots.view("response")
    while True:
        slots, numbers = server.waiting(link)
        if version != shared.counters.updates:
            version = shared.pull(model)
        rows = _padded(slots)  # and each array goes from [slots, B, ...] to [rows x B, ...]
        inputs = {name: x[rows].reshape(-1, *x.shape[2:]) for name, x in requests.items()}
        for name, array in policy.act(inputs).items():
            column = responses[name]
            column[slots] = array.reshape(-1, *column.shape[1:])[: len(slots)]
        server.release(slots, numbers)
        served = len(slots) * responses["action"].shape[1]
        shared.counters.add(PREDICTOR_ROW, {"predictions": 1, "predicted_steps": served})


def learn(shared: Shared, device: str, server: Server, link: Link) -> None:
    settings, count = shared.settings, _rollouts_per_update(shared.settings)
    joined = shared.rollout_spec.new_rollout(settings.num_steps, count * settings.envs_per_worker)
    updater = Updater(shared, LEARNER_ROW, shared.local_model(device), link)
    requests = server.slots.view("request")
    while True:
        worker_ids: list[int] = []
        while len(worker_ids) < count:
            began = time.perf_counter()
            slots, numbers = server.waiting(link)
            shared.counters.add(LEARNER_ROW, {"learner_wait": time.perf_counter() - began})
            oldest = np.argmin(requests["version"][slots, 0, 0], keepdims=True)
            rollout = {name: x[slots[oldest].item()] for name, x in requests.items()}
            if updater.accepts(rollout):
                copy_rollout(rollout, joined, first=len(worker_ids) * settings.envs_per_worker)
                worker_ids.append(slots[oldest].item())
            server.release(slots[oldest], numbers[oldest])
        for batch in updater.batches(updater.with_scaled_rewards(joined, worker_ids)):
            updater.pull()
            if updater.compute_gradient(batch):
                updater.step()


def jobs(shared: Shared, devices: list[str], cores: int) -> list[Job]:
    settings, spec = shared.settings, shared.rollout_spec
    workers, envs = settings.workers, settings.envs_per_worker
    shares = 1 if envs % 2 else 2  # so that a worker has work while it waits for actions
    step = (zeros(each | spec.state, envs // shares) for each in (spec.inputs, spec.decisions))
    predictor, to_predictor = connect(workers, shares, *step)
    learner, to_learner = connect(workers, 1, spec.new_rollout(settings.num_steps, envs), {})
    return [
        Job("predictor", functools.partial(predict, shared, devices[0], predictor)),
        Job("learner", functools.partial(learn, shared, devices[-1], learner)),
        *(
            Job(k, functools.partial(act, shared, k, cores, to_predictor[k], to_learner[k][0]))
            for k in range(workers)
        ),
    ]


def processes(settings: Settings, devices: list[str]) -> list[Process]:
    steps = (envs := settings.envs_per_worker) * settings.num_steps
    # A state is in the request, the response and the rollout.
    worker = Process(None, envs, steps, shared_steps=steps, shared_states=3 * envs, open_files=7)
    learner = Process(
        devices[-1], rollout_steps=_rollouts_per_update(settings) * steps, learns=True
    )
    return [Process(devices[0]), learner, *[worker] * settings.workers]


def check(settings: Settings) -> dict[str, str]:
    if settings.workers > MOST_WORKERS:
        raise InputError(
            f"--mode ga3c takes at most {MOST_WORKERS} workers. Raise --envs-per-worker."
        )
    check_minibatches(settings, _rollouts_per_update(settings) * settings.envs_per_worker)
    found = {}
    if settings.distributed_step_size:
        found["step_sizes_unused"] = "--mode ga3c ignores --distributed-step-size, for --num-steps."
    if settings.min_batch > (settings.max_steps or math.inf):
        found["min_batch_unmet"] = "--max-steps is below --min-batch, so nothing may be learned."
    return found


def metrics(new: dict[str, float], settings: Settings) -> Record:
    """A worker's acting time is its wait for the predictor, and its learning time for a slot."""
    return {
        "prediction_batch": ratio(new["predicted_steps"], new["predictions"]),
        "prediction_wait": ratio(new["act_seconds"], new["steps"] / settings.envs_per_worker),
        "slot_wait": ratio(new["learn_seconds"], new["rollouts"]),
        "learner_wait": ratio(new["learner_wait"], new["updates"]),
    }


def worker_counts(cores: int, on_gpu: bool) -> list[int]:
    return [cores - 2, cores]  # the predictor and the learner need CPU time too


def _rollouts_per_update(settings: Settings) -> int:
    return math.ceil(settings.min_batch / (settings.num_steps * settings.envs_per_worker))


def _padded(slots: Array) -> Array:
    """Each size of batch takes a CUDA graph, so there are just four sizes in each doubling."""
    unit = 1 << max(0, len(slots).bit_length() - 3)
    return np.resize(slots, math.ceil(len(slots) / unit) * unit)
