"""Importing what only the `media` extra installs."""

import importlib
from typing import Any

from a3c.errors import InputError


def optional(module: str, feature: str) -> Any:
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        raise InputError(
            f"{feature} needs {error.name}, which is part of the media extra. In a3c's folder, "
            'run: pip install ".[media]"'
        ) from None
