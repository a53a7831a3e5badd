"""Devices. Without a GPU, torch's meta device stands in for one where it can."""

import re
from dataclasses import replace

import numpy as np
import pytest
import torch
from helpers import MATCH, PONG, collector_for, records_of, settings_for, train, untrained
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

import a3c
from a3c.api.grid import grid
from a3c.api.plan import checked, new_run
from a3c.api.starting_model import Start
from a3c.learning.learner import Learner
from a3c.learning.optimizer import Optimizer, new_moments
from a3c.learning.policy import ModelPolicy
from a3c.models.network import Network
from a3c.modes import hogwild
from a3c.runtime import gpu, machine, torchrun
from a3c.runtime.shared import Shared
from a3c.settings.stored import Stored

needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU")
NETWORKS = pytest.mark.parametrize(
    ("env", "flags"),
    [
        (PONG, {}),
        (PONG, {"encoder": "patches"}),
        (PONG, {"preset": "classic"}),
        (MATCH, {"core": "feedforward"}),
        ("space_envs:Guess-v0", {"env_kwargs": {"seen": "Dict", "done": "Box"}}),
        ("space_envs:Guess-v0", {"env_kwargs": {"done": "MultiDiscrete"}}),
        ("my_code:Forbidding-v0", {}),
        ("my_code:Forbidding-v0", {"algorithm": "sarsa"}),
        (MATCH, {"algorithm": "n-step-q"}),
        (MATCH, {"core": "transformer", "memory_length": 5, "curiosity": 1}),
    ],
    ids=[
        "fast",
        "patches",
        "classic",
        "vector",
        "image",
        "choices",
        "masks",
        "sarsa",
        "q",
        "others",
    ],
)


def test_devices_are_assigned_to_the_workers_round_robin(monkeypatch):
    monkeypatch.setattr(machine, "gpu_count", lambda: 2)
    devices, warning = machine.choose_devices((1, -1), required=True)
    settings = settings_for(workers=3)
    jobs = hogwild.jobs(Shared(settings, untrained(settings)), devices, cores=2)
    assert [job.run.args[2] for job in jobs] == ["cuda:1", "cpu", "cuda:1"] and warning is None
    with pytest.raises(a3c.InputError, match="no GPU 2"):
        machine.choose_devices((0, 2), required=False)


@pytest.mark.parametrize("free", [{"cuda:0": 7.5}, {"cuda:0": 4}, {"cuda:0": 7, "cuda:1": 4}])
def test_a_run_too_large_for_its_gpus_is_refused_with_flags_that_fit(free, monkeypatch):
    monkeypatch.setattr(machine, "gpu_count", lambda: 2)
    monkeypatch.setattr(machine, "usable_memory", lambda: 10**11)
    monkeypatch.setattr(gpu, "probe", lambda device: gpu.Gpu(free[device] * 1e9, 132))
    start = untrained(settings_for(PONG))

    def plan(**flags):
        return checked(settings_for(PONG, gpu_ids=range(len(free)), **flags), Start(start))

    with pytest.raises(a3c.InputError, match=r"GB free.* or --mode ga3c would fit") as refusal:
        plan(workers=16)
    fitting = int(re.search(r"--workers (\d+)", str(refusal.value))[1])
    with pytest.raises(a3c.InputError):
        plan(workers=fitting + 1)
    for flags in [{"workers": fitting}, {"workers": 16, "mode": "ga3c"}]:
        assert plan(**flags).devices == list(free)


@pytest.fixture
def plan_on_gpus(monkeypatch):
    """Plans a run of 16 workers, on a machine with two large GPUs."""
    monkeypatch.setattr(machine, "gpu_count", lambda: 2)
    monkeypatch.setattr(machine, "usable_memory", lambda: 10**12)
    monkeypatch.setattr(machine, "free_shared_memory", lambda: 10**10)
    monkeypatch.setattr(machine, "open_files_allowed", lambda: 10**4)
    monkeypatch.setattr(gpu, "probe", lambda device: gpu.Gpu(10**12, 132))
    monkeypatch.setattr("a3c.api.starting_model.from_scratch", lambda s: Start(untrained(s)))
    typed = {"env": PONG, "workers": 16, "gpu_ids": (0,)}
    return lambda from_file=None, **flags: new_run(typed | flags, from_file).settings


def test_many_atari_workers_on_one_gpu_default_to_ga3c_and_its_recipe(plan_on_gpus):
    found = plan_on_gpus(lr=1e-4, min_batch=320)
    assert found == plan_on_gpus(lr=1e-4, min_batch=320, mode="ga3c") and "lr" in found.typed
    assert plan_on_gpus().lr == plan_on_gpus(mode="ga3c").lr > plan_on_gpus(mode="hogwild").lr


@pytest.mark.parametrize(
    "flags",
    [
        {"mode": "hogwild"},
        {"from_file": Stored({"mode": "hogwild"})},
        {"workers": 2},
        {"workers": 201},
        {"gpu_ids": (-1,)},
        {"gpu_ids": (0, -1)},
        {"gpu_ids": (0, 1)},
        {"preset": "classic"},
        {"distributed_step_size": (16, 32)},
        {"shared_optimizer": False},
        {"env": "CartPole-v1"},
    ],
)
def test_other_runs_keep_hogwild(flags, plan_on_gpus):
    assert plan_on_gpus(**flags).mode == "hogwild"


@pytest.mark.parametrize(
    ("module", "name", "value"),
    [
        (machine, "gpu_count", 0),
        (machine, "free_shared_memory", 64 * 2**20),
        (torchrun, "dist_info", torchrun.DistInfo(machines=2)),
    ],
)
def test_other_machines_keep_hogwild(module, name, value, plan_on_gpus, monkeypatch):
    monkeypatch.setattr(module, name, lambda: value)
    assert plan_on_gpus().mode == "hogwild"


def test_a_sweep_over_workers_has_one_mode(plan_on_gpus):
    cells = grid("a", [PONG], [1], ["workers=8,16"], {"max_steps": 1}, Stored({}))
    assert [plan_on_gpus(**cell.typed).mode for cell in cells] == ["hogwild"] * 2


@pytest.mark.parametrize(("workers", "shared_memory"), [(201, 10**11), (16, 64 * 2**20)])
def test_advice_names_no_mode_that_would_be_refused(
    workers, shared_memory, plan_on_gpus, monkeypatch
):
    monkeypatch.setattr(machine, "usable_memory", lambda: 10**12)
    monkeypatch.setattr(machine, "free_shared_memory", lambda: shared_memory)
    monkeypatch.setattr(gpu, "probe", lambda device: gpu.Gpu(8e9, 132))
    with pytest.raises(a3c.InputError, match=r"free\. --workers \d+ would fit"):
        plan_on_gpus(workers=workers, mode="hogwild")


def test_advice_to_use_fewer_workers_keeps_the_default_mode(plan_on_gpus, monkeypatch):
    monkeypatch.setenv("A3C_START_METHOD", "spawn")
    monkeypatch.setattr(machine, "usable_memory", lambda: 5e9)
    with pytest.raises(a3c.InputError, match=r"--workers \d+ --mode ga3c would fit") as refusal:
        plan_on_gpus()
    fitting = int(re.search(r"--workers (\d+)", str(refusal.value))[1])
    assert plan_on_gpus(workers=fitting, mode="ga3c").workers == fitting


class OnlyMeta(TorchDispatchMode):
    """Meta tensors have no values, so reading one raises, as it would in a CUDA graph."""

    def __torch_dispatch__(self, op, types, args=(), kwargs=None):
        for each in tree_leaves((args, kwargs)):
            if isinstance(each, torch.Tensor) and each.dim() and not each.is_meta:
                raise AssertionError(f"{op} was given a tensor on the {each.device}")
        return op(*args, **kwargs or {})


def learner_for(model, settings):
    """With the model as its own target network, if it needs one."""
    return Learner(model, settings, None if settings.algorithm == "a3c" else model)


def run_on_meta(env, flags, spoil=lambda model: None):
    settings = settings_for(env, envs_per_worker=2, num_steps=4, max_episode_length=3, **flags)
    settings = replace(settings, frame_share=1)  # as on a GPU
    real = untrained(settings).network()
    rollout = collector_for(settings, real).collect()
    model = Network(real.spec, "meta")
    spoil(model)
    learner = learner_for(model, settings)
    optimizer = Optimizer(settings, model, real.weights, new_moments(settings, 0))
    batch = {name: torch.from_numpy(x).to("meta") for name, x in learner.batch(rollout, 0).items()}
    policy = ModelPolicy(model, None)
    step = {name: batch[name][:1] for name in policy.spec.inputs | policy.spec.state}
    with OnlyMeta():
        return [
            *policy.forward(step).values(),
            *learner.backward(batch).values(),
            *optimizer.muon_directions({"momentum": model.gradient}).values(),
        ]


@NETWORKS
def test_the_devices_work_uses_no_tensor_from_elsewhere_and_reads_no_value(env, flags):
    assert all(result.is_meta for result in run_on_meta(env, flags))


def test_a_tensor_left_on_the_cpu_is_caught():
    def spoil(model):
        model.encoder.mean = torch.zeros(model.encoder.mean.shape)

    with pytest.raises(AssertionError, match="tensor on the cpu"):
        run_on_meta(PONG, {}, spoil)


@needs_gpu
@NETWORKS
def test_a_gpu_acts_and_learns_as_the_cpu_does(env, flags, monkeypatch):
    monkeypatch.setattr("a3c.models.encoders.patches.FAST_BFLOAT16", False)
    # The third rollout holds a time limit, and the others go through one graph.
    flags = {"orthogonal_steps": True, "frame_share": 1} | flags
    settings = settings_for(env, num_steps=3, max_episode_length=8, **flags)
    shared = Shared(settings, untrained(settings))
    models = shared.local_model("cuda:0"), shared.local_model()
    collector, learners = (
        collector_for(settings, models[0]),
        [learner_for(m, settings) for m in models],
    )
    optimizers = [
        Optimizer(settings, model, torch.zeros_like(shared.weights), new_moments(settings, size))
        for model, size in zip(models, [len(shared.weights)] * 2, strict=True)
    ]
    rng = np.random.default_rng(0)
    for update in range(4):
        shared.weights += 1e-3 * torch.randn_like(shared.weights)
        for model in models:
            shared.pull(model)
        rollout = collector.collect(**({"epsilon": 0.5} if "algorithm" in flags else {}))
        rollout["reward"][:] = rng.normal(size=rollout["reward"].shape)
        on_gpu, on_cpu = (learner.compute_gradient(rollout, 0) for learner in learners)
        assert abs(on_cpu.get("kl", 0)) < 1e-6
        assert on_gpu == pytest.approx(on_cpu, rel=1e-3, abs=1e-5)
        found, expected = (model.gradient_on_cpu() for model in models)
        assert (found - expected).norm() < 1e-3 * expected.norm()
        for optimizer in optimizers:
            optimizer.step(1e-3, update)
    found, expected = (optimizer.weights for optimizer in optimizers)
    assert (found - expected).norm() < 0.05 * expected.norm()


@needs_gpu
@pytest.mark.parametrize(("mode", "ids"), [("hogwild", [0, -1]), ("ga3c", [0])])
def test_a_gpu_run_learns_and_its_model_plays_anywhere(mode, ids):
    flags = {"mode": mode, "gpu_ids": ids, "require_gpu": True}
    result = train(workers=2, max_steps="400k", target_score=10, **flags)
    assert "cuda:0" in records_of(result.run_dir, event="run_started")[0]["devices"]
    assert not records_of(result.run_dir, event="worker_died")
    for gpu_id in (0, -1):
        assert a3c.evaluate(result.best_model, num_episodes=5, gpu_id=gpu_id).mean > 9
