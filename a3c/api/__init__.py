"""What the commands do, as functions."""

from a3c.api.evaluation import evaluate, load
from a3c.api.reporting import report
from a3c.api.training import train
from a3c.media.plot import plot

__all__ = ["evaluate", "load", "plot", "report", "train"]
