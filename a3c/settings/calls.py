"""Reading `module:Name(key=value)`, the way in which a wrapper is named."""

import ast
import re
from collections.abc import Iterable
from typing import Any, NamedTuple

GYMNASIUM_WRAPPERS = "gymnasium.wrappers"
NO_WRAPPERS = "none"  # in a list of wrappers, this drops those that the model has


class Call(NamedTuple):
    module: str
    name: str
    args: tuple[Any, ...]
    kwargs: dict[str, Any]

    @classmethod
    def of(cls, text: str) -> "Call":
        """The arguments must be literals, so nothing is run. Raises ValueError."""
        if not (match := re.fullmatch(r"(?:([\w.]+):)?([\w.<>]+)\s*(\(.*\))?", text.strip(), re.S)):
            raise ValueError
        try:
            call = ast.parse(f"f{match[3] or '()'}", mode="eval").body
        except SyntaxError:
            raise ValueError from None
        if not (isinstance(call, ast.Call) and isinstance(call.func, ast.Name)):
            raise ValueError
        kwargs = {each.arg or "**": ast.literal_eval(each.value) for each in call.keywords}
        args = tuple(map(ast.literal_eval, call.args))
        return cls(match[1] or GYMNASIUM_WRAPPERS, match[2], args, kwargs)

    @property
    def reference(self) -> str:
        return f"{self.module}:{self.name}"

    def __str__(self) -> str:
        """The same text however the call was spaced and quoted."""
        words = [*map(repr, self.args), *(f"{key}={x!r}" for key, x in self.kwargs.items())]
        text = self.reference + (f"({', '.join(words)})" if words else "")
        return re.sub(r"(?<=[-=(\[ ])inf(?=[,)\]}])", "1e999", text)  # `inf` is not a literal


def without_modules(wrappers: Iterable[str]) -> list[str]:
    """For comparing them: a class may have moved from the user's script into a module."""
    return [wrapper.partition(":")[2] for wrapper in wrappers]
