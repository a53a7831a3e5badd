"""A Hogwild A3C trainer. The names in `__all__` are the whole of its public Python interface."""

import importlib
from typing import TYPE_CHECKING, Any

from a3c.errors import InputError, RunError
from a3c.version import __version__

if TYPE_CHECKING:
    from a3c.api import evaluate, load, plot, report, train

__all__ = ["InputError", "RunError", "__version__", "evaluate", "load", "plot", "report", "train"]


def __getattr__(name: str) -> Any:
    # torch takes seconds to import, and `--help` should not wait for it.
    if name in __all__:
        return getattr(importlib.import_module("a3c.api"), name)
    raise AttributeError(f"module 'a3c' has no attribute {name!r}")
