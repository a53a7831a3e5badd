"""Reading the JSON files that people edit."""

import json
from pathlib import Path
from typing import Any

from a3c.errors import InputError

MAX_JSON_BYTES = 1_000_000


def read_object(path: Path) -> dict[str, Any]:
    """The JSON object in a file, or an error that names the file and what is wrong in it."""
    try:
        with path.open("rb") as file:
            content = file.read(MAX_JSON_BYTES + 1)
        if len(content) > MAX_JSON_BYTES:
            raise ValueError("it is larger than the limit of 1 MB")
        found = json.loads(content, object_pairs_hook=_without_doubles)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None
    except json.JSONDecodeError as error:
        raise InputError(f"{path}, line {error.lineno}: {_explain(error)}.") from None
    except RecursionError:
        raise InputError(f"{path}: it is nested too deeply.") from None
    except UnicodeError:
        raise InputError(f"{path}: it is not UTF-8 or UTF-16 text. Save it as UTF-8.") from None
    except ValueError as error:
        raise InputError(f"{path}: {error}.") from None
    if not isinstance(found, dict):
        raise InputError(f"{path}: it must hold one JSON object, in braces.")
    return found


def _without_doubles(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    seen = set()
    for key, _ in pairs:
        if key in seen:
            raise ValueError(f"the key {key!r:.80} appears twice")
        seen.add(key)
    return dict(pairs)


def _explain(error: json.JSONDecodeError) -> str:
    before, after = error.doc[: error.pos].rstrip(), error.doc[error.pos :]
    if before.endswith(",") and after.startswith(("}", "]")):
        return "JSON allows no trailing comma before this closing bracket"
    return f"not valid JSON ({error.msg})"
