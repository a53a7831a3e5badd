"""The mode of a new run that was given none."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from a3c.api.capacity import Capacity
from a3c.modes import ga3c
from a3c.runs.checkpoint import Checkpoint
from a3c.runtime import machine, torchrun
from a3c.settings import Settings

# Processes take turns on a GPU, which slows A3G. GA3C was faster with this many workers on Atari,
# and has not been timed with fewer.
_FEWEST_GA3C_WORKERS = 14


def with_default_mode(
    settings: Settings, model: Checkpoint, settings_with: Callable[[dict[str, Any]], Settings]
) -> Settings:
    """`settings_with` gives the run's settings under other flags, whose defaults follow."""
    if not (model.env.atari and _ga3c_is_faster(settings)) or _needs_hogwild(settings):
        return settings
    central = replace(settings_with({"mode": "ga3c"}), typed=settings.typed)
    # GA3C passes its rollouts through shared memory, and Docker gives only 64 MB of that.
    return central if Capacity(model.network(), ["cpu"]).fits_shared_memory(central) else settings


def _ga3c_is_faster(settings: Settings) -> bool:
    on_one_gpu = len(settings.gpu_ids) == 1 and machine.uses_gpu(settings.gpu_ids)
    return on_one_gpu and _FEWEST_GA3C_WORKERS <= settings.workers <= ga3c.MOST_WORKERS


def _needs_hogwild(settings: Settings) -> bool:
    return (
        not settings.pull_before_learning  # as in the classic preset
        or not settings.shared_optimizer
        or bool(settings.distributed_step_size)
        or torchrun.dist_info().machines > 1  # all take the learning rate of machine 0's mode
    )
