"""Will this run fit? Asked before anything is allocated."""

import math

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


def worker_bytes(settings: Settings, architecture: Architecture) -> int:
    """A rough figure for one worker's private memory."""
    shape = architecture.observation_shape
    atari = len(shape) > 1
    step = _ATARI_STEP[settings.preset] if atari else 24 * math.prod(shape) + 4000
    step += 100 * settings.hidden_size
    longest = max(settings.distributed_step_size or [settings.num_steps])
    copies = 4 + (0 if settings.shared_optimizer else len(new_moments(settings, 0)))
    copies += 2 if settings.orthogonal_steps else 0
    per_env = (longest + 1) * step + (_EMULATOR if atari else 0)
    model = copies * _weight_bytes(architecture)
    return _PROCESS[start_method()] + model + settings.envs_per_worker * per_env


def shared_bytes(settings: Settings, architecture: Architecture) -> int:
    moments = len(new_moments(settings, 0)) if settings.shared_optimizer else 0
    return (1 + moments) * _weight_bytes(architecture) + _MB


def check(settings: Settings, architecture: Architecture) -> None:
    shared, free = shared_bytes(settings, architecture), machine.free_shared_memory()
    if free is not None and shared > free:
        raise InputError(
            f"The model and its optimizer need {size(shared)} of shared memory, and /dev/shm has "
            f"{size(free)} free. In Docker, add --shm-size={max(256, 2 * shared // _MB)}m."
        )
    if (fitting := workers_that_fit(settings, architecture)) < settings.workers:
        needed = shared + _OTHERS + settings.workers * worker_bytes(settings, architecture)
        cure = f"--workers {fitting} would fit"
        if fitting < 1:
            cure = "Lower --envs-per-worker, --num-steps or --hidden-size"
        raise InputError(
            f"--workers {settings.workers} needs about {size(needed)} of memory, and "
            f"{size(machine.usable_memory())} is available. {cure}."
        )


def workers_that_fit(settings: Settings, architecture: Architecture) -> int:
    spare = machine.usable_memory() - shared_bytes(settings, architecture) - _OTHERS
    return spare // worker_bytes(settings, architecture)


def size(count: int) -> str:
    return f"{count / 1e9:,.1f} GB" if count >= 1e9 else f"{count / _MB:,.0f} MB"


def _weight_bytes(architecture: Architecture) -> int:
    with torch.device("meta"):
        return ActorCritic(architecture, "meta").weights.nbytes
