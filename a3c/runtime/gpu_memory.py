"""Will this run fit in its GPUs? Every process on a GPU has a CUDA context of its own there."""

from collections.abc import Callable
from typing import Any, NamedTuple

import torch

from a3c.errors import InputError
from a3c.learning.network import Architecture
from a3c.runtime.capacity import learning_bytes, size, smaller
from a3c.runtime.launch import call_elsewhere
from a3c.runtime.machine import TORCH_CURE
from a3c.settings import Settings
from a3c.settings.fields import MOST_ACTORS

# A context, with cuBLAS and cuDNN in it. Most of it grows with the size of the GPU.
_CONTEXT, _CONTEXT_PER_MULTIPROCESSOR = 420_000_000, 4_500_000


class Gpu(NamedTuple):
    free: int  # bytes
    multiprocessors: int


def check(
    settings_with: Callable[[dict[str, Any]], Settings], shape: Architecture, devices: list[str]
) -> None:
    """`settings_with` gives the run's settings under other flags, whose defaults follow them."""
    gpus = {device: look_at(device) for device in sorted(set(devices) - {"cpu"})}

    def shortfall(**flags: Any) -> str | None:
        for device, gpu in gpus.items():
            if (needed := _needed(settings_with(flags), shape, devices, device, gpu)) > gpu.free:
                return f"needs about {size(needed)} on {device}, which has {size(gpu.free)} free"
        return None

    if not (problem := shortfall()):
        return
    settings = settings_with({})
    fewer = (count for count in range(settings.workers - 1, 0, -1) if not shortfall(workers=count))
    cures = [f"--workers {count}"] if (count := next(fewer, 0)) else []
    if not shortfall(mode="ga3c", workers=min(settings.workers, MOST_ACTORS)):
        cures.append("--mode ga3c")
    cure = f"{' or '.join(cures)} would fit" if cures else f"{smaller(settings)}, or use the CPU"
    raise InputError(f"This run {problem}. {cure}.")


def look_at(device: str) -> Gpu:
    """From another process, since asking opens a context that lasts as long as its process."""
    found = call_elsewhere(_look_at, device)
    if not isinstance(found, Gpu):
        raise InputError(f"{device} cannot be used: {found or 'opening it killed the process'}.")
    return found


def _look_at(device: str) -> Gpu | str:
    try:
        free, _ = torch.cuda.mem_get_info(device)
        # A build of torch with no code for this card opens it, and fails only at its first kernel.
        torch.ones(1, device=device).add(1).item()
    except RuntimeError as error:
        cause = str(error).partition("\n")[0]
        return cause if "out of memory" in cause else f"{cause}. {TORCH_CURE}"
    return Gpu(free, torch.cuda.get_device_properties(device).multi_processor_count)


def _needed(
    settings: Settings, shape: Architecture, devices: list[str], device: str, gpu: Gpu
) -> int:
    acting = [devices[-1]]  # the evaluator
    learning = [devices[k % len(devices)] for k in range(settings.workers)]
    if settings.mode == "ga3c":
        acting, learning = [*acting, devices[0]], [devices[-1]]
    context = _CONTEXT + gpu.multiprocessors * _CONTEXT_PER_MULTIPROCESSOR
    contexts = (acting + learning).count(device) * context
    return contexts + learning.count(device) * learning_bytes(settings, shape)
