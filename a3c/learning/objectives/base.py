"""What every objective provides."""

from typing import ClassVar

from torch import Tensor
from torch.nn import functional as F

from a3c.arrays import Array, Arrays
from a3c.models.distributions import Rng
from a3c.models.layers import Linear, Tensors
from a3c.settings import Settings


class Objective:
    heads: dict[str, int]  # the number of outputs of each
    metrics: tuple[str, ...]  # the names of those that `loss` returns
    # Running values, as they start. `loss` gets them in its batch, and returns their new values
    # with its metrics. They are saved for --resume.
    state: dict[str, float]
    exploration_inputs: ClassVar[tuple[str, ...]] = ()  # the names of what `exploration` returns
    # If so, `next_heads` also has the target network's, each as "target_" and its name.
    has_target_network: ClassVar[bool] = False

    def initialise(self, heads: dict[str, Linear], settings: Settings) -> None:
        raise NotImplementedError

    def exploration(self, settings: Settings, steps: int, env_ids: Array) -> Arrays:
        """More inputs for `policy` in training: a number for each of those environments."""
        return {}

    def policy(self, heads: Tensors, inputs: Tensors) -> Tensor:
        """What `sample` needs, as one tensor [T, B, ...]. `inputs` may hold an `action_mask`."""
        raise NotImplementedError

    def value(self, heads: Tensors, inputs: Tensors) -> Tensor:
        """The estimate of the discounted return, [T, B]."""
        raise NotImplementedError

    def sample(self, policy: Array, rng: Rng) -> tuple[Array, Array]:
        """B actions, which are greedy if there is no `rng`, and their log-probabilities."""
        raise NotImplementedError

    def loss(
        self, batch: Tensors, heads: Tensors, next_heads: Tensors, settings: Settings
    ) -> tuple[Tensor, Tensors]:
        """The loss and the metrics, as a pure function. `batch` is a rollout. `heads` are the
        outputs at its T steps, and `next_heads` those for the observation after each step."""
        raise NotImplementedError

    def summarise(self, means: dict[str, float | None]) -> dict[str, float | None]:
        """A record's fields, from the means of the metrics over its updates."""
        error, total = means.pop("error_variance"), means.pop("return_variance")
        explained = 1 - error / total if total and error is not None else None
        return means | {"explained_variance": explained}


def value_loss(values: Tensor, returns: Tensor, settings: Settings) -> tuple[Tensor, Tensors]:
    """Half the mean squared error, or Huber's loss; and the metrics that `summarise` needs."""
    if settings.value_loss == "huber":
        loss = F.huber_loss(values, returns)
    else:
        loss = 0.5 * F.mse_loss(values, returns)
    return loss, {
        "value_loss": loss,
        "return_variance": returns.var(correction=0),
        "error_variance": (returns - values).var(correction=0),
    }
