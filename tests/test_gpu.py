import pytest
import torch
from helpers import PONG, actor_for, records_of, settings_for, train, untrained

import a3c
from a3c.learning.learner import Learner
from a3c.modes import hogwild
from a3c.runtime import machine
from a3c.runtime.shared import Shared

needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU")


def test_devices_are_dealt_to_the_workers_in_turn(monkeypatch):
    monkeypatch.setattr(machine, "gpu_count", lambda: 2)
    devices, warning = machine.choose_devices((1, -1), required=True)
    settings = settings_for(workers=3)
    jobs = hogwild.jobs(Shared(settings, untrained(settings)), devices, cores=2)
    assert [job.run.args[2] for job in jobs] == ["cuda:1", "cpu", "cuda:1"] and warning is None
    with pytest.raises(a3c.InputError, match="no GPU 2"):
        machine.choose_devices((0, 2), required=False)


@needs_gpu
@pytest.mark.parametrize("preset", ["fast", "classic"])
def test_a_gpu_computes_the_same_gradient(preset, monkeypatch):
    monkeypatch.setattr(torch.backends.cudnn, "allow_tf32", False)
    monkeypatch.setattr("a3c.learning.encoders.FAST_BFLOAT16", False)
    settings = settings_for(PONG, preset=preset, max_episode_length=15)
    shared = Shared(settings, untrained(settings))
    on_gpu, on_cpu = shared.local_model("cuda:0"), shared.local_model()
    rollout = actor_for(settings, on_gpu).collect()
    rollout.rewards[3] = 1
    Learner(on_gpu, settings).compute_gradient(rollout, rollout.rewards)
    rollout.state = tuple(part.cpu() for part in rollout.state)
    Learner(on_cpu, settings).compute_gradient(rollout, rollout.rewards)
    assert (on_gpu.gradient.cpu() - on_cpu.gradient).norm() < 1e-2 * on_cpu.gradient.norm()


@needs_gpu
@pytest.mark.parametrize("ids", [[0], [0, -1]])
def test_a3g_learns_and_its_model_plays_anywhere(ids):
    result = train(workers=2, gpu_ids=ids, require_gpu=True, max_steps="200k", target_score=10)
    assert "cuda:0" in records_of(result.run_dir, event="run_started")[0]["devices"]
    for gpu in (0, -1):
        assert a3c.evaluate(result.best_model, num_episodes=5, gpu_id=gpu).mean > 9
