"""The user's own environment, wrappers and encoder: naming them, and asking for their names."""

import shlex
import sys
from collections.abc import Mapping
from typing import Any

from a3c.envs import user_code
from a3c.envs.functions import id_for
from a3c.errors import InputError
from a3c.runs.checkpoint import Checkpoint
from a3c.settings.calls import GYMNASIUM_WRAPPERS, NO_WRAPPERS, Call
from a3c.settings.fields import sample_setting
from a3c.settings.kinds import BOOL


def with_names(flags: Mapping[str, Any]) -> dict[str, Any]:
    """Flags from Python, with names in place of the classes and functions in them."""
    names = {key: user_code.name_of(flags.get(key)) for key in ("encoder", "wrapper")}
    found = {**flags, **names, "env": id_for(flags.get("env"))}
    greedy = BOOL.read(found.pop("greedy", None) or False, "--greedy")
    return found | {"sample": sample_setting(greedy, found.get("sample"))}


def import_named(flags: Mapping[str, Any]) -> None:
    for wrapper in set(flags.get("wrapper") or ()) - {NO_WRAPPERS}:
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
        typed = shlex.join(word.replace("__main__:", "YOUR_SCRIPT:") for word in words)
        raise InputError(
            f"This model needs {' and '.join(missing)}, and a file alone never makes a3c import "
            "code. If you trust that code, pass it from Python as env=, encoder= or wrapper=, or "
            f"type: {typed}"
        )
