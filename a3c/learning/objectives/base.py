"""What every objective provides."""

from typing import Protocol

from torch import Tensor

from a3c.arrays import Array
from a3c.models.distributions import Rng
from a3c.models.layers import Linear, Tensors
from a3c.settings import Settings


class Objective(Protocol):
    heads: dict[str, int]  # the number of outputs of each
    metrics: tuple[str, ...]  # the names of those that `loss` returns
    # Running values, as they start. `loss` gets them in its batch, and returns their new values
    # with its metrics. They are saved for --resume.
    state: dict[str, float]

    def initialise(self, heads: dict[str, Linear], settings: Settings) -> None: ...

    def policy(self, heads: Tensors, action_mask: Tensor | None) -> Tensor:
        """What `sample` needs, as one tensor [T, B, ...]."""

    def sample(self, policy: Array, rng: Rng) -> tuple[Array, Array]:
        """B actions, which are greedy if there is no `rng`, and their log-probabilities."""

    def loss(
        self, batch: Tensors, heads: Tensors, next_heads: Tensors, settings: Settings
    ) -> tuple[Tensor, Tensors]:
        """The loss and the metrics, as a pure function. `batch` is a rollout. `heads` are the
        outputs at its T steps, and `next_heads` those for the observation after each step."""

    def summarise(self, means: dict[str, float | None]) -> dict[str, float | None]:
        """A record's fields, from the means of the metrics over its updates."""
