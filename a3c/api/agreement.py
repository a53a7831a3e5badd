"""Before several machines start: all check that they mean one run, and rank 0 sends its plan."""

import inspect
import sys
import tempfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict, replace
from importlib import metadata
from pathlib import Path
from typing import Any

import torch.distributed as dist

from a3c.api.matching import check_fit
from a3c.api.plan import Plan, varied
from a3c.envs.ids import canonical
from a3c.envs.task import Task
from a3c.errors import InputError, RunError
from a3c.modes import cluster
from a3c.runs import checkpoint
from a3c.runtime.torchrun import Place
from a3c.settings import Settings, flag, resolve
from a3c.version import __version__

# What each machine chooses for itself.
_OWN = (
    *("mode", "workers", "envs_per_worker", "min_batch", "gpu_ids", "require_gpu"),
    *("env_config", "log_dir", "save_model_dir", "load_model_dir"),
)


def agree(place: Place, given: dict[str, Any], prepare: Callable[[], Plan]) -> Plan:
    """Only rank 0 calls `prepare`, and so only it needs the run's files. Whatever is wrong on one
    machine is raised on all."""
    with cluster.meeting(place) as launch, tempfile.TemporaryDirectory() as scratch:
        file, plan = Path(scratch, "machine 0's model"), None
        offer: list[Any] = [None] * 3
        with _shared_errors():
            facts = _facts(given)
        _compare(facts)
        with _shared_errors():
            if place.rank == 0:
                plan = prepare()
                checkpoint.save(plan.start, file)
                # These defaults follow --workers, which may differ.
                chosen = {"lr": plan.settings.lr, "num_steps": plan.settings.num_steps}
                offer = [plan.given | chosen, file.read_bytes(), plan.slowest_call]
        dist.broadcast_object_list(offer)
        settled, content, slowest_call = offer
        with _shared_errors():
            if plan is None:
                file.write_bytes(content)
                start = checkpoint.load(file)
                own = {name: given[name] for name in _OWN if name in given}
                common = {name: value for name, value in settled.items() if name not in _OWN}
                plan = varied(start, common | own)
                check_fit(start, Path(file.name), plan.settings.hang_timeout)
        _compare(_environment(plan.settings.env))
    plan.launch, plan.slowest_call = launch, slowest_call
    return plan


def _facts(given: dict[str, Any]) -> dict[str, Any]:
    """Defaults are filled in as for one and the same machine."""
    versions = {name: metadata.version(name) for name in ("torch", "gymnasium", "ale-py")}
    facts: dict[str, Any] = {
        f"the version of {name}": version.partition("+")[0]
        for name, version in ({"a3c": __version__} | versions).items()
    }
    common = {name: value for name, value in given.items() if name not in _OWN}
    common["env"] = env = canonical(given.get("env", Settings.env))
    settings = resolve(common, atari=bool(Task(env).rules), cores=2)
    facts |= {flag(name): value for name, value in asdict(settings).items()}
    crop = Task.of(replace(settings, env_config=given.get("env_config"))).crop
    return facts | {"the crop": crop and list(crop)}


def _environment(env_id: str) -> dict[str, Any]:
    """An old copy of the user's own module is easily left on one machine."""
    module, facts = env_id.rpartition(":")[0], {}
    with suppress(KeyError, OSError, TypeError):
        source = inspect.getsource(sys.modules[module])
        facts[f"the checksum of the module {module}"] = f"{zlib.crc32(source.encode()):08x}"
    return facts


def _compare(ours: dict[str, Any]) -> None:
    first, *others = _from_all(ours)
    for rank, other in enumerate(others, 1):
        if names := [name for name in first | other if first.get(name) != other.get(name)]:
            found = "; ".join(f"{n} is {first.get(n)} and {other.get(n)}" for n in names[:4])
            raise InputError(f"Machines 0 and {rank} disagree: {found}. Make them the same.")


def _from_all(ours: Any) -> list[Any]:
    found: list[Any] = [None] * dist.get_world_size()
    dist.all_gather_object(found, ours)
    return found


@contextmanager
def _shared_errors() -> Iterator[None]:
    ours = None
    try:
        yield
    except (InputError, RunError) as error:
        ours = isinstance(error, InputError), str(error)
    for rank, found in enumerate(_from_all(ours)):
        if found:
            raise (InputError if found[0] else RunError)(f"On machine {rank}: {found[1]}")
