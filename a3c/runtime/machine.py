"""What this process may really use of the machine: cores, memory and GPUs."""

import math
import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil
import torch

from a3c.errors import InputError
from a3c.runtime import torchrun

TORCH_ADVICE = "`make setup TORCH=cuda` installs the torch that suits the card and its driver"


def usable_cores(root: Path = Path("/")) -> int:
    """Physical cores within our affinity mask and our cgroup's quota, or our share of them."""
    cores = psutil.cpu_count(logical=False) or psutil.cpu_count() or 1
    if sys.platform != "darwin":
        allowed = psutil.Process().cpu_affinity()
        # Hyper-threads of one core list the same siblings.
        place = "sys/devices/system/cpu/cpu{}/topology/thread_siblings_list"
        cores = min(cores, len({_read(root / place.format(cpu)) or cpu for cpu in allowed}))
    for group in _cgroups(root, "cpu"):
        version1 = f"{_read(group / 'cpu.cfs_quota_us')} {_read(group / 'cpu.cfs_period_us')}"
        words = (_read(group / "cpu.max") or version1).split()
        if len(words) == 2 and words[0].isdigit():
            cores = min(cores, math.ceil(int(words[0]) / int(words[1])))
    return max(1, cores // torchrun.dist_info().local_size)


def usable_memory(root: Path = Path("/")) -> int:
    limits = [psutil.virtual_memory().available]
    for group in _cgroups(root, "memory"):
        limit = _read(group / "memory.max") or _read(group / "memory.limit_in_bytes")
        if limit.isdigit():
            used = _read(group / "memory.current") or _read(group / "memory.usage_in_bytes")
            # The usage includes cached files, which the kernel drops when it needs the room.
            stat = dict(map(str.split, _read(group / "memory.stat").splitlines()))
            names = ("inactive_file", "active_file")
            cached = sum(int(stat.get(f"total_{name}", stat.get(name, 0))) for name in names)
            limits.append(int(limit) - max(0, int(used or 0) - cached))
    return max(0, min(limits))


def spare_address_space() -> float:
    """What `ulimit -v` leaves to a process that has loaded as much as this one."""
    if sys.platform != "linux":
        return math.inf
    limit, _ = (process := psutil.Process()).rlimit(psutil.RLIMIT_AS)
    return math.inf if limit == psutil.RLIM_INFINITY else limit - process.memory_info().vms


def free_shared_memory() -> int | None:
    """None where shared memory has no limit of its own."""
    return shutil.disk_usage("/dev/shm").free if Path("/dev/shm").is_dir() else None


def open_files_allowed() -> float:
    if sys.platform == "win32":
        return math.inf
    import resource

    soft, _ = resource.getrlimit(resource.RLIMIT_NOFILE)
    return math.inf if soft == resource.RLIM_INFINITY else soft


def gpu_count() -> int:
    return torch.cuda.device_count() if torch.cuda.is_available() else 0


def uses_gpu(ids: tuple[int, ...]) -> bool:
    return max(ids) >= 0 and gpu_count() > 0


def choose_devices(ids: tuple[int, ...], *, required: bool) -> tuple[list[str], str | None]:
    """A torch device for each id, and a warning if the CPU has to be used instead."""
    if max(ids) < 0:
        if required:
            raise InputError("--require-gpu needs a GPU to be named, as in --gpu-ids 0.")
        return ["cpu"], None
    if not (present := gpu_count()):
        built = torch.backends.cuda.is_built()
        why = "torch finds no CUDA device" if built else "this build of torch has no CUDA"
        if shutil.which("nvidia-smi"):
            why += f"; {TORCH_ADVICE}"
        if required:
            raise InputError(f"There is no usable GPU: {why}. Drop --require-gpu to use the CPU.")
        return ["cpu"], f"There is no usable GPU ({why}), so this runs on the CPU."
    if max(ids) >= present:
        raise InputError(f"There is no GPU {max(ids)}: this machine's go from 0 to {present - 1}.")
    return ["cpu" if gpu < 0 else f"cuda:{gpu}" for gpu in ids], None


def lower_priority(workers: int, cores: float) -> None:
    """Lower this worker's priority until all those on a core weigh as one ordinary process.
    Otherwise 16 workers on 2 cores would starve the evaluator, and other programs. Call it
    after start-up, which would otherwise take minutes on a busy machine."""
    if workers > cores:
        process = psutil.Process()
        with suppress(psutil.AccessDenied):
            if sys.platform == "win32":
                process.nice(psutil.BELOW_NORMAL_PRIORITY_CLASS)
            else:  # each level of niceness is worth a factor of 1.25
                process.nice(min(19, process.nice() + math.floor(math.log(workers / cores, 1.25))))


@contextmanager
def one_thread() -> Iterator[None]:
    """Our tensors are small, and spare threads would spin on cores that the workers need."""
    before = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(before)


def _cgroups(root: Path, controller: str) -> list[Path]:
    """Our control group and its ancestors, each of which may set a limit."""
    groups = []
    for line in _read(root / "proc/self/cgroup").splitlines():
        _, controllers, path = line.split(":", 2)
        if not controllers or controller in controllers.split(","):
            own = Path(path.lstrip("/"))
            groups += [root / "sys/fs/cgroup" / controllers / part for part in (own, *own.parents)]
    return groups


def _read(path: Path) -> str:
    try:
        return path.read_text().strip()
    except OSError:
        return ""
