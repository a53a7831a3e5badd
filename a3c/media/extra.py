"""Importing what only an extra installs."""

import importlib
from typing import Any

from a3c.errors import InputError


def optional(module: str, feature: str, extra: str = "media") -> Any:
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        raise InputError(
            f"{feature} needs {error.name}, which is part of the {extra} extra. In a3c's folder, "
            f'run: pip install ".[{extra}]"'
        ) from None
