"""The user's own environment, wrappers and encoder: naming them, and asking for their names."""

import shlex
import sys
from collections.abc import Mapping
from typing import Any

from a3c.envs import user_code
from a3c.envs.functions import id_for
from a3c.errors import InputError
from a3c.runs.checkpoint import Checkpoint
from a3c.settings.calls import GYMNASIUM_WRAPPERS, Call


def with_names(flags: Mapping[str, Any]) -> dict[str, Any]:
    """Flags from Python, with names in place of the classes and functions in them."""
    names = {key: user_code.name_of(flags.get(key)) for key in ("encoder", "wrapper")}
    return {**flags, **names, "env": id_for(flags.get("env"))}


def import_named(flags: Mapping[str, Any]) -> None:
    for wrapper in flags.get("wrapper") or ():
        user_code.load(Call.of(wrapper).reference)
    if ":" in (flags.get("encoder") or ""):
        user_code.load(flags["encoder"])


def require_named(saved: Checkpoint, command: list[str], needs_env: bool = True) -> None:
    """Refuse a model that needs code which the user has not named, and give the whole command."""
    module, needed = saved.env.id.rpartition(":")[0], []
    if saved.spec.has_own_encoder:
        needed.append(("--encoder", saved.spec.encoder, user_code.is_available(saved.spec.encoder)))
    if needs_env:
        needed += [("--env", saved.env.id, module in sys.modules)] if module else []
        for call in map(Call.of, saved.env.wrappers):
            if not call.module.startswith(GYMNASIUM_WRAPPERS):
                needed.append(("--wrapper", str(call), user_code.is_available(call.reference)))
    if missing := [value for _, value, available in needed if not available]:
        words = [*command, *(word for flag, value, _ in needed for word in (flag, value))]
        raise InputError(
            f"This model needs {' and '.join(missing)}, and a file alone never makes a3c import "
            f"code. If you trust that code, name it (in Python, as arguments): {shlex.join(words)}"
        )
