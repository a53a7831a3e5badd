"""Which processes act and which learn. Each mode is a module that follows `base.Mode`."""

from a3c.modes import ga3c, hogwild
from a3c.modes.base import Mode

MODES: dict[str, Mode] = {"hogwild": hogwild, "ga3c": ga3c}
