"""Cores: the layers that carry information from one step to the next."""

from collections.abc import Callable

from a3c.models.cores.base import Core
from a3c.models.cores.feedforward import FeedForwardCore
from a3c.models.cores.lstm import LSTMCore
from a3c.models.cores.transformer import TransformerCore

# Each is made as Core(inputs, hidden_size, **core_kwargs).
CORES: dict[str, Callable[..., Core]] = {
    "lstm": LSTMCore,
    "feedforward": FeedForwardCore,
    "transformer": TransformerCore,
}
