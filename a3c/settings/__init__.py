"""What a user can set, and the defaults of each preset. Imports nothing heavy."""

from a3c.settings.fields import OPTIONS, Settings, flag, parse

__all__ = ["OPTIONS", "Settings", "flag", "parse"]
