"""Whether a run will fit the machine's memory, GPUs, shared memory and open files."""

import bisect
from collections import Counter
from collections.abc import Callable
from typing import Any, NamedTuple

import torch

from a3c.errors import InputError
from a3c.learning.objectives import objective_for
from a3c.learning.optimizer import new_moments
from a3c.learning.rollout import RolloutSpec, zeros
from a3c.models.network import Network
from a3c.models.normalisation import no_moments
from a3c.modes import MODES
from a3c.modes.base import Process
from a3c.runtime import gpu, machine
from a3c.runtime.launch import start_method
from a3c.settings import Settings

# What does not depend on the network, in bytes.
_MB = 10**6
_PROCESS = {"forkserver": 50 * _MB, "spawn": 230 * _MB}
_PARENT, _EMULATOR, _CUDA_LIBRARIES = 350 * _MB, 2 * _MB, 800 * _MB
_CUDA_CONTEXT, _CUDA_CONTEXT_PER_MULTIPROCESSOR = 420 * _MB, 4_500_000  # on the GPU
_PARENT_FILES = 40
_STATE_COPIES = 6  # of the recurrent state, in acting and learning together
_SMALLER = (
    "Lower --envs-per-worker, --num-steps, --min-batch, --hidden-size or a transformer's "
    "--memory-length"
)


class Needs(NamedTuple):
    memory: Counter[str]  # bytes, by device
    shared: int
    largest_process: int
    files: int


class Capacity:
    def __init__(self, model: Network, devices: list[str]) -> None:
        self._model, self._devices = model, devices
        self._gpus = {device: gpu.probe(device) for device in sorted(set(devices) - {"cpu"})}
        spec = RolloutSpec.of(model)
        longer, shorter = (sum(x.nbytes for x in spec.new_rollout(t, 1).values()) for t in (2, 1))
        self._rollout_step = longer - shorter
        self._state = sum(array.nbytes for array in zeros(spec.state, 1).values())
        # The backward pass needs about as much again as the forward pass saves for it.
        two, three, four = (2 * _saved_bytes(model, spec, steps) for steps in (2, 3, 4))
        self._unrolled_step = three - two
        # With attention, part of that grows with the square of the rollout's length.
        self._unrolled_pair = max(0, four - 2 * three + two) // 2

    def needs(self, settings: Settings) -> Needs:
        processes = MODES[settings.mode].processes(settings, self._devices)
        observations, weights = self._model.spec.observations, self._model.weights.nbytes
        moments = len(new_moments(settings, 0))
        targets = objective_for(self._model.spec).has_target_network
        shared = weights * (2 + targets + moments * settings.shared_optimizer) + _MB
        shared += (settings.workers + 2) * no_moments(observations).nbytes
        shared += self._rollout_step * sum(each.shared_steps for each in processes)
        shared += self._state * sum(each.shared_states for each in processes)
        copies = (
            4
            + 2 * (settings.orthogonal_steps + targets)
            + moments * (not settings.shared_optimizer)
        )
        length = max(settings.distributed_step_size or [settings.num_steps])
        unrolled_step = self._unrolled_step + length * self._unrolled_pair
        memory, largest = Counter(cpu=_PARENT + shared), 0
        for each in [*processes, Process(self._devices[-1])]:  # the last is the evaluator
            learning = each.learns * (copies * weights + each.rollout_steps * unrolled_step)
            # Standardising and counting a rollout make temporary copies of it.
            collecting = 2 * each.rollout_steps * self._rollout_step
            collecting += each.envs * (_EMULATOR * observations.atari + _STATE_COPIES * self._state)
            memory["cpu"] += _PROCESS[start_method()] + collecting
            memory[each.device or "cpu"] += learning
            if card := self._gpus.get(each.device or ""):
                context = _CUDA_CONTEXT + card.multiprocessors * _CUDA_CONTEXT_PER_MULTIPROCESSOR
                memory.update({"cpu": _CUDA_LIBRARIES, str(each.device): context})
            largest = max(largest, shared + learning + collecting)
        return Needs(memory, shared, largest, _PARENT_FILES + sum(p.open_files for p in processes))

    def shortfall(self, settings: Settings) -> str | None:
        free = {"cpu": machine.usable_memory()} | {k: card.free for k, card in self._gpus.items()}
        for device, needed in self.needs(settings).memory.items():
            if needed > free[device]:
                where = "of memory" if device == "cpu" else f"on {device}"
                return f"needs about {size(needed)} {where}, and there is {size(free[device])} free"
        return None

    def fits_shared_memory(self, settings: Settings) -> bool:
        free = machine.free_shared_memory()
        return free is None or self.needs(settings).shared <= free

    def most_workers(self, limit: int, settings_with: Callable[[dict[str, Any]], Settings]) -> int:
        """`settings_with` gives the run's settings under other flags, whose defaults follow."""

        def too_many(count: int) -> bool:
            return bool(self.shortfall(settings_with({"workers": count})))

        return bisect.bisect_left(range(1, limit + 1), True, key=too_many)

    def check(
        self, settings: Settings, settings_with: Callable[[dict[str, Any]], Settings]
    ) -> None:
        needs = self.needs(settings)
        if not self.fits_shared_memory(settings):
            free = machine.free_shared_memory() or 0
            raise InputError(
                f"This run needs {size(needs.shared)} of shared memory, and /dev/shm has "
                f"{size(free)} free. In Docker, add --shm-size={256 + 2 * needs.shared // _MB}m."
            )
        if problem := self.shortfall(settings):
            count = self.most_workers(settings.workers - 1, settings_with)
            # A default of GA3C does not hold for fewer workers.
            mode = "" if settings.mode == Settings.mode else f" --mode {settings.mode}"
            fits = [f"--workers {count}{mode}"] if count else []
            fits += [f"--mode {m}" for m in MODES if self._can_run(settings_with({"mode": m}))]
            advice = f"{' or '.join(fits)} would fit" if fits else _SMALLER
            raise InputError(f"This run {problem}. {advice}.")
        if needs.largest_process > (spare := machine.spare_address_space()):
            raise InputError(
                f"A worker needs about {size(needs.largest_process)} more of address space, and "
                f"`ulimit -v` leaves it {size(max(0, int(spare)))}. {_SMALLER}, or raise it."
            )
        if needs.files > (limit := machine.open_files_allowed()):
            raise InputError(
                f"--workers {settings.workers} needs about {needs.files} open files, and the limit "
                f"is {limit}. Raise it with `ulimit -n {2 * needs.files}`."
            )

    def _can_run(self, settings: Settings) -> bool:
        try:
            MODES[settings.mode].check(settings)
        except InputError:
            return False
        return self.fits_shared_memory(settings) and not self.shortfall(settings)


def size(count: int) -> str:
    return f"{count / 1e9:,.1f} GB" if count >= 1e9 else f"{count / _MB:,.0f} MB"


def _saved_bytes(model: Network, spec: RolloutSpec, steps: int) -> int:
    """What autograd saves for the backward pass of so many steps of one environment."""
    sizes: list[int] = []
    with (
        torch.enable_grad(),
        torch.autograd.graph.saved_tensors_hooks(lambda x: sizes.append(x.nbytes), lambda x: x),
    ):
        model({name: torch.from_numpy(x) for name, x in spec.new_rollout(steps - 1, 1).items()})
    return sum(sizes)
