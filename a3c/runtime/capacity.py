"""Will this run fit? Asked before anything is allocated."""

import itertools
import math
from dataclasses import replace

import numpy as np
import torch

from a3c.errors import InputError
from a3c.learning.network import ActorCritic, Architecture
from a3c.learning.optimizer import new_moments
from a3c.runtime import machine
from a3c.runtime.launch import start_method
from a3c.settings import Settings

_MB = 10**6
_PROCESS = {"forkserver": 50 * _MB, "spawn": 230 * _MB}
_OTHERS = 400 * _MB  # the parent and the evaluator
_EMULATOR = 2 * _MB
# What one step of a rollout holds while it is replayed, apart from the core's share.
_ATARI_STEP = {"fast": 300_000, "classic": 2_500_000}
# A CUDA context, with cuBLAS and cuDNN in it. Most of it grows with the size of the GPU.
_CONTEXT, _CONTEXT_PER_MULTIPROCESSOR = 420 * _MB, 4_500_000


def worker_bytes(settings: Settings, architecture: Architecture) -> int:
    """A rough figure for the memory that one more worker takes."""
    atari = len(architecture.observation_shape) > 1
    playing = _PROCESS[start_method()] + (settings.envs_per_worker * _EMULATOR if atari else 0)
    if settings.mode == "ga3c":
        return playing + 2 * _rollout_bytes(settings, architecture)  # its own, and its slot
    return playing + _learning_bytes(settings, architecture)


def shared_bytes(settings: Settings, architecture: Architecture) -> int:
    moments = len(new_moments(settings, 0)) if settings.shared_optimizer else 0
    slots = settings.workers if settings.mode == "ga3c" else 0
    model = (1 + moments) * _weight_bytes(architecture)
    return model + slots * _rollout_bytes(settings, architecture) + _MB


def check(settings: Settings, architecture: Architecture) -> None:
    shared, free = shared_bytes(settings, architecture), machine.free_shared_memory()
    if free is not None and shared > free:
        raise InputError(
            f"This run needs {size(shared)} of shared memory, and /dev/shm has "
            f"{size(free)} free. In Docker, add --shm-size={max(256, 2 * shared // _MB)}m."
        )
    if (fitting := workers_that_fit(settings, architecture)) < settings.workers:
        needed = _fixed_bytes(settings, architecture)
        needed += settings.workers * worker_bytes(settings, architecture)
        cure = f"--workers {fitting} would fit"
        if fitting < 1:
            cure = _smaller(settings)
        raise InputError(
            f"--workers {settings.workers} needs about {size(needed)} of memory, and "
            f"{size(machine.usable_memory())} is available. {cure}."
        )


def workers_that_fit(settings: Settings, architecture: Architecture) -> int:
    spare = machine.usable_memory() - _fixed_bytes(settings, architecture)
    return spare // worker_bytes(settings, architecture)


def check_gpus(settings: Settings, architecture: Architecture, devices: list[str]) -> None:
    """Every process on a GPU has a context of its own there."""
    for device in sorted(set(devices) - {"cpu"}):
        gpu = machine.gpu_state(device)
        context = _CONTEXT + gpu.multiprocessors * _CONTEXT_PER_MULTIPROCESSOR
        learning = context + _learning_bytes(settings, architecture)
        evaluator = context * (devices[-1] == device)
        as_ga3c = evaluator + context * (devices[0] == device) + learning * (devices[-1] == device)
        dealt = (devices[k % len(devices)] == device for k in range(settings.workers))
        with_workers = [evaluator + learning * count for count in itertools.accumulate(dealt)]
        needed = as_ga3c if settings.mode == "ga3c" else with_workers[-1]
        if needed <= gpu.free:
            continue
        cure = f"{_smaller(settings)}, or use the CPU"
        if settings.mode != "ga3c" and (fitting := sum(n <= gpu.free for n in with_workers)):
            cure = f"--workers {fitting} would fit"
            cure += ", or any number with --mode ga3c" if as_ga3c <= gpu.free else ""
        raise InputError(
            f"This run needs about {size(needed)} on {device}, which has {size(gpu.free)} free. "
            f"{cure}."
        )


def size(count: int) -> str:
    return f"{count / 1e9:,.1f} GB" if count >= 1e9 else f"{count / _MB:,.0f} MB"


def _smaller(settings: Settings) -> str:
    batch = "--min-batch, " if settings.mode == "ga3c" else ""
    return f"Lower {batch}--envs-per-worker, --num-steps or --hidden-size"


def _fixed_bytes(settings: Settings, architecture: Architecture) -> int:
    fixed = _OTHERS + shared_bytes(replace(settings, mode="hogwild"), architecture)
    if settings.mode == "ga3c":
        fixed += 2 * _PROCESS[start_method()] + _learning_bytes(settings, architecture)
    return fixed


def _learning_bytes(settings: Settings, architecture: Architecture) -> int:
    """A local model, and the replay of one batch."""
    shape = architecture.observation_shape
    step = _ATARI_STEP[settings.preset] if len(shape) > 1 else 24 * math.prod(shape) + 4000
    step += 100 * settings.hidden_size
    copies = 4 + (0 if settings.shared_optimizer else len(new_moments(settings, 0)))
    copies += 2 if settings.orthogonal_steps else 0
    batch = settings.rollouts_per_update * _rollout_steps(settings)
    return copies * _weight_bytes(architecture) + batch * step


def _rollout_bytes(settings: Settings, architecture: Architecture) -> int:
    item = np.dtype(architecture.observation_type).itemsize
    return _rollout_steps(settings) * (2 * item * math.prod(architecture.observation_shape) + 32)


def _rollout_steps(settings: Settings) -> int:
    return (max(settings.rollout_lengths) + 1) * settings.envs_per_worker


def _weight_bytes(architecture: Architecture) -> int:
    with torch.device("meta"):
        return ActorCritic(architecture, "meta").weights.nbytes
