"""Before several machines start: all check that they mean one run, and rank 0 sends its plan."""

import inspect
import sys
import tempfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from importlib import metadata
from pathlib import Path
from typing import Any

import torch.distributed as dist

from a3c.api.matching import check_fit
from a3c.api.plan import Plan, checked, resolve_settings
from a3c.api.starting_model import Start
from a3c.envs.config import EnvConfig
from a3c.errors import InputError, RunError
from a3c.modes import cluster
from a3c.runs import dat
from a3c.runtime.torchrun import DistInfo
from a3c.settings import Settings, flag
from a3c.settings.stored import Stored
from a3c.version import __version__

# What each machine chooses for itself.
_OWN = (
    *("mode", "workers", "envs_per_worker", "min_batch", "gpu_ids", "require_gpu"),
    *("env_config", "log_dir", "save_model_dir", "load_model_dir", "quiet"),
)


def handshake(
    info: DistInfo, own_settings: Callable[[], Settings], prepare: Callable[[], Plan]
) -> Plan:
    """Only rank 0 calls `prepare`, and so only it needs the run's files. Whatever is wrong on one
    machine is raised on all."""
    with cluster.joined_group(info) as launch, tempfile.TemporaryDirectory() as scratch:
        file, plan = Path(scratch, "machine 0's model"), None
        offer: list[Any] = [None] * 3
        with _shared_errors():
            facts = _facts(ours := own_settings())
        _compare(facts)
        with _shared_errors():
            if info.rank == 0:
                plan = prepare()
                dat.save(plan.start.checkpoint, file)
                offer = [plan.settings, file.read_bytes(), plan.start.slowest_call]
        dist.broadcast_object_list(offer)
        settings, content, slowest_call = offer
        with _shared_errors():
            if plan is None:
                file.write_bytes(content)
                start = dat.load(file)
                # Machine 0's defaults for these two hold everywhere, whatever --workers is.
                common = {"lr": settings.lr, "num_steps": settings.num_steps} | _common(settings)
                own = {k: ours.values[k] for k in _OWN if k not in ours.derived}
                plan = checked(
                    resolve_settings({}, Stored(common | own), start), Start(start, slowest_call)
                )
                check_fit(start, Path(file.name), plan.settings.hang_timeout)
        _compare(_user_code(plan.settings))
    plan.launch = launch
    return plan


def _common(settings: Settings) -> dict[str, Any]:
    return {k: v for k, v in settings.values.items() if k not in (*_OWN, *settings.derived)}


def _facts(ours: Settings) -> dict[str, Any]:
    """Defaults are filled in as for one and the same machine."""
    versions = {name: metadata.version(name) for name in ("torch", "gymnasium", "ale-py")}
    facts: dict[str, Any] = {
        f"the version of {name}": version.partition("+")[0]
        for name, version in ({"a3c": __version__} | versions).items()
    }
    settings = resolve_settings(_common(ours) | {"workers": 2})
    facts |= {flag(name): value for name, value in settings.values.items()}
    crop = EnvConfig.of(ours).crop
    return facts | {"the crop": crop and list(crop)}


def _user_code(settings: Settings) -> dict[str, Any]:
    """An old copy of the user's own module is easily left on one machine."""
    facts = {}
    for name in (settings.env, settings.encoder, *(settings.wrapper or ())):
        with suppress(KeyError, OSError, TypeError):
            source = inspect.getsource(sys.modules[module := name.partition(":")[0]])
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
