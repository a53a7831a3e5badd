"""Checking that a GPU works, and how much of its memory is free."""

from typing import NamedTuple

import torch

from a3c.errors import InputError
from a3c.runtime.launch import call_elsewhere
from a3c.runtime.machine import TORCH_ADVICE


class Gpu(NamedTuple):
    free: int  # bytes
    multiprocessors: int


def probe(device: str) -> Gpu:
    """From another process, since asking opens a context that lasts as long as its process."""
    found = call_elsewhere(_probe, device)
    if not isinstance(found, Gpu):
        raise InputError(f"{device} cannot be used: {found or 'opening it killed the process'}.")
    return found


def _probe(device: str) -> Gpu | str:
    try:
        free, _ = torch.cuda.mem_get_info(device)
        # A build of torch with no code for this card opens it, and fails only at its first kernel.
        torch.ones(1, device=device).add(1).item()
    except RuntimeError as error:
        cause = str(error).partition("\n")[0]
        return cause if "out of memory" in cause else f"{cause}. {TORCH_ADVICE}"
    return Gpu(free, torch.cuda.get_device_properties(device).multi_processor_count)
