"""--mode ga3c, on the CPU."""

from pathlib import Path
from types import SimpleNamespace

import numpy as np
from helpers import (
    MATCH,
    collector_for,
    settings_for,
    untrained,
)

from a3c.learning.rollout import RolloutSpec, copy_rollout
from a3c.modes import ga3c
from a3c.modes.slots import connect


def test_a_new_client_waits_past_the_answer_to_its_predecessors_question():
    server, [[client]] = connect(1, 1, {"x": np.zeros(1)}, {"y": np.zeros(1)})
    link = SimpleNamespace(order=None, heartbeat=lambda: None)

    def serve(slots, numbers, questions):
        server.slots.view("response")["y"][slots] = 10 * questions
        server.release(slots, numbers)

    def take():
        slots, numbers = server.waiting(link)
        return slots, numbers, server.slots.view("request")["x"][slots]

    client.request["x"][:] = 1
    client.post()
    old = take()
    client.request["x"][:] = 2  # the actor has died, and its successor asks
    client.post()
    serve(*old)
    beats = iter([lambda: None, lambda: serve(*take())])
    client.wait(SimpleNamespace(order=None, heartbeat=lambda: next(beats)()))
    assert client.response["y"] == 20


def test_rollouts_are_joined_whole():
    settings = settings_for(envs_per_worker=2, num_steps=6, max_episode_length=4)
    model = untrained(settings).network()
    parts = []
    for seed in (1, 2):
        collector = collector_for(settings, model, seed)
        collector.collect()
        parts.append(collector.collect(version=seed))
        parts[-1]["final_observation"][~parts[-1]["truncated"]] = 0
    batch = RolloutSpec.of(model).new_rollout(6, 4)
    for index, part in enumerate(parts):
        copy_rollout(part, batch, first=2 * index)
    for name, joined in batch.items():
        np.testing.assert_array_equal(joined, np.concatenate([part[name] for part in parts], 1))
    assert batch["truncated"].any() and batch["version"].tolist() == [[1, 1, 2, 2]]


def test_a_batch_is_padded_to_one_of_a_few_sizes_with_its_own_slots_first():
    padded = [ga3c._padded(np.arange(count)) for count in range(1, 401)]
    assert len({len(each) for each in padded}) <= 31
    for count, each in enumerate(padded, 1):
        assert list(each[:count]) == list(range(count)) and len(each) <= 1.25 * count


def test_too_few_open_files_is_said_before_anything_starts(cli, monkeypatch):
    monkeypatch.setattr("a3c.runtime.machine.open_files_allowed", lambda: 64)
    status, _, err = cli("--env", MATCH, "--mode", "ga3c", "--workers", 8)
    assert status == 2 and "ulimit -n" in err and not Path("logs").exists()
