"""What the commands do, as functions."""

from a3c.api.evaluation import evaluate, load
from a3c.api.training import train

__all__ = ["evaluate", "load", "train"]
