"""One more linear layer, with no recurrent state."""

from torch import Tensor

from a3c.models.cores.base import Core
from a3c.models.layers import RELU_GAIN, Linear, Tensors, orthogonal


class FeedForwardCore(Core):
    def __init__(self, inputs: int, size: int) -> None:
        super().__init__()
        self.layer, self.state_shapes = Linear(inputs, size), {}

    def initialise(self) -> None:
        orthogonal(self.layer.weight, RELU_GAIN)

    def forward(self, x: Tensor, starts: Tensor, state: Tensors) -> tuple[Tensor, Tensors]:
        return self.layer(x.flatten(0, 1)).relu().view(*starts.shape, -1), {}
