"""Importing the user's modules, and remembering which classes and functions the user has named.

A model file names its encoder and its wrappers, but may come from a stranger. So those are used
only once the user has named them too.
"""

import functools
import importlib
import os
import sys
from typing import Any

import gymnasium as gym

from a3c.envs.boundary import Boundary, guarded
from a3c.errors import InputError
from a3c.settings.calls import GYMNASIUM_WRAPPERS, Call

named: dict[str, Any] = {}  # by module:Name
import_directories: dict[str, str] = {}  # where a module moved to as it was imported


def name_of(value: Any) -> Any:
    """A class or function from Python as module:Name. Anything else is left as it is."""
    if isinstance(value, list | tuple):
        return [name_of(each) for each in value]
    if not callable(value):
        return value
    if isinstance(value, functools.partial):
        return str(Call.of(name_of(value.func))._replace(args=value.args, kwargs=value.keywords))
    if getattr(value, "__name__", "<lambda>") == "<lambda>":
        raise InputError(
            f"{value!r:.80} has no name to save with the model. Give a class, a named function, "
            "or a functools.partial of one."
        )
    named[reference := f"{value.__module__}:{value.__qualname__}"] = value
    return reference


def load(reference: str) -> None:
    """Import something that the user has named."""
    if not is_available(reference):
        module, _, name = reference.partition(":")
        import_module(module)
        try:
            named[reference] = functools.reduce(getattr, name.split("."), sys.modules[module])
        except AttributeError:
            text = f"The module {module} has no {name!r:.80}."
            if module == "__main__":
                text = (
                    f"{name} was defined in the script that began the run. Name it: SCRIPT:{name}"
                )
            raise InputError(text) from None


def is_available(reference: str) -> bool:
    """Gymnasium's own wrappers always are."""
    module, _, name = reference.partition(":")
    if f"{module}.".startswith(f"{GYMNASIUM_WRAPPERS}."):
        found = getattr(sys.modules.get(module), name, None)
        if isinstance(found, type) and issubclass(found, gym.Wrapper):
            named[reference] = found
    return reference in named


def lookup(reference: str, flag: str) -> Any:
    if not is_available(reference):
        raise InputError(
            f"This model needs {reference}, and a file alone never makes a3c import code. If you "
            f"trust it, name it with {flag}, or in Python with {flag[2:]}=."
        )
    return named[reference]


def import_module(module: str) -> None:
    if module.endswith(".py"):
        raise InputError(f"{module!r} is a file's name. Drop the .py, as in an import statement.")
    if not all(part.isidentifier() for part in module.split(".")):
        raise InputError(f"{module!r} is not a module's name. Write it as in an import statement.")
    # An installed command does not look in the working directory by itself.
    if os.getcwd() not in sys.path:
        sys.path.insert(0, os.getcwd())
    with guarded(module), (boundary := Boundary()):
        try:
            importlib.import_module(module)
        except ModuleNotFoundError as error:
            raise InputError(
                f"Cannot import {module}: {error}. Run from the folder that holds it, or install "
                "it."
            ) from None
    if boundary.directory:
        import_directories[module] = boundary.directory
