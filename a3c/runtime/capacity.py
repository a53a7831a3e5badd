"""Will this run fit? Asked before anything is allocated."""

import math

import numpy as np
import torch

from a3c.errors import InputError
from a3c.learning.network import ActorCritic, Architecture
from a3c.learning.normalisation import no_moments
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
_FILES, _FILES_PER_WORKER = 40, {"hogwild": 3, "ga3c": 7}  # in the parent
_CUDA_PROCESS = 800 * _MB  # more, in a process that has loaded CUDA's libraries


def worker_bytes(settings: Settings, architecture: Architecture) -> int:
    """A rough figure for the memory that one more worker takes."""
    atari = architecture.observations.atari
    playing = _PROCESS[start_method()] + (settings.envs_per_worker * _EMULATOR if atari else 0)
    if settings.mode == "ga3c":
        return playing + 2 * _rollout_bytes(settings, architecture)  # its own, and its slot
    return playing + learning_bytes(settings, architecture) + _cuda_bytes(settings)


def shared_bytes(settings: Settings, architecture: Architecture) -> int:
    slots = settings.workers if settings.mode == "ga3c" else 0
    model = _shared_model_bytes(settings, architecture)
    return model + slots * _rollout_bytes(settings, architecture)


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
            cure = smaller(settings)
        raise InputError(
            f"--workers {settings.workers} needs about {size(needed)} of memory, and "
            f"{size(machine.usable_memory())} is available. {cure}."
        )
    needed, spare = _largest_process_bytes(settings, architecture), machine.spare_address_space()
    if needed > spare:
        raise InputError(
            f"A worker needs about {size(needed)} more of address space, and `ulimit -v` leaves it "
            f"{size(max(0, int(spare)))}. {smaller(settings)}, or raise that limit."
        )
    files = _FILES + settings.workers * _FILES_PER_WORKER[settings.mode]
    if files > (limit := machine.open_files_allowed()):
        raise InputError(
            f"--workers {settings.workers} needs about {files} open files, and the limit is "
            f"{limit}. Raise it with `ulimit -n {2 * files}`."
        )


def workers_that_fit(settings: Settings, architecture: Architecture) -> int:
    spare = machine.usable_memory() - _fixed_bytes(settings, architecture)
    return spare // worker_bytes(settings, architecture)


def size(count: int) -> str:
    return f"{count / 1e9:,.1f} GB" if count >= 1e9 else f"{count / _MB:,.0f} MB"


def smaller(settings: Settings) -> str:
    batch = "--min-batch, " if settings.mode == "ga3c" else ""
    return f"Lower {batch}--envs-per-worker, --num-steps or --hidden-size"


def _fixed_bytes(settings: Settings, architecture: Architecture) -> int:
    fixed = _OTHERS + _cuda_bytes(settings) + _shared_model_bytes(settings, architecture)
    if settings.mode == "ga3c":
        fixed += 2 * (_PROCESS[start_method()] + _cuda_bytes(settings))
        fixed += learning_bytes(settings, architecture)
    return fixed


def learning_bytes(settings: Settings, architecture: Architecture) -> int:
    """A local model, and the replay of one batch."""
    seen = architecture.observations
    step = _ATARI_STEP[settings.preset] if seen.atari else 60 * math.prod(seen.shape) + 4000
    step += 100 * settings.hidden_size
    copies = 4 + (0 if settings.shared_optimizer else len(new_moments(settings, 0)))
    copies += 2 if settings.orthogonal_steps else 0
    batch = settings.rollouts_per_update * _rollout_steps(settings)
    return copies * _weight_bytes(architecture) + batch * step


def _largest_process_bytes(settings: Settings, architecture: Architecture) -> int:
    return learning_bytes(settings, architecture) + shared_bytes(settings, architecture)


def _shared_model_bytes(settings: Settings, architecture: Architecture) -> int:
    moments = len(new_moments(settings, 0)) if settings.shared_optimizer else 0
    observation_moments = (settings.workers + 2) * no_moments(architecture.observations).nbytes
    return (1 + moments) * _weight_bytes(architecture) + observation_moments + _MB


def _cuda_bytes(settings: Settings) -> int:
    return _CUDA_PROCESS if machine.uses_gpu(settings.gpu_ids) else 0


def _rollout_bytes(settings: Settings, architecture: Architecture) -> int:
    item = np.dtype(architecture.observation_type).itemsize
    return _rollout_steps(settings) * (2 * item * math.prod(architecture.observations.shape) + 32)


def _rollout_steps(settings: Settings) -> int:
    return (max(settings.rollout_lengths) + 1) * settings.envs_per_worker


def _weight_bytes(architecture: Architecture) -> int:
    with torch.device("meta"):
        return ActorCritic(architecture, "meta").weights.nbytes
