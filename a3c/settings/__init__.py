"""What a user can set, and what each preset decides for them. Imports nothing heavy."""

from a3c.settings.fields import OPTIONS, Settings, flag, parse
from a3c.settings.presets import Recipe, recipe_for, resolve

__all__ = ["OPTIONS", "Recipe", "Settings", "flag", "parse", "recipe_for", "resolve"]
