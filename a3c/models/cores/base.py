"""What every core provides."""

from torch import Tensor, nn

from a3c.models.layers import Tensors


class Core(nn.Module):
    state_shapes: dict[str, tuple[int, ...]]  # for one environment. The state starts as zeros

    def initialise(self) -> None:
        raise NotImplementedError

    def forward(self, x: Tensor, starts: Tensor, state: Tensors) -> tuple[Tensor, Tensors]:
        """From features [T, B, F] to outputs [T, B, H] and the state after each step, each
        [T, B, ...]. The state is reset wherever `starts` [T, B] is true."""
        raise NotImplementedError
