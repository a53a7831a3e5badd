"""The layers of our networks. Each keeps its weight as one matrix, inputs by outputs."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch
from torch import Tensor, nn
from torch.nn import functional as F

Tensors = dict[str, Tensor]

CENTRING = 0.9
RELU_GAIN = 2**0.5


class Linear(nn.Module):
    """x @ weight + bias, for x of shape [N, inputs].

    The weight is stored inputs first, which is much faster for the small batches of acting.

    With `centring` c, the weight's gradient is (x - c mean(x))' g in place of x' g. Features
    after a ReLU share one large direction, which would otherwise take up most of each update.
    """

    def __init__(
        self, inputs: int, outputs: int, *, bias: bool = True, centring: float = 0.0
    ) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.empty(inputs, outputs))
        self.bias = nn.Parameter(torch.zeros(outputs)) if bias else None
        self.centring = centring
        self.row_shares: Tensor | None = None  # in that mean, if they are not all equal

    def forward(self, x: Tensor) -> Tensor:
        weight, bias = self.weight, self.bias
        if self.centring and torch.is_grad_enabled():
            mean = x.mean(0) if self.row_shares is None else self.row_shares @ x
            shift = (self.centring * mean.detach()) @ weight
            zero = shift.detach() - shift  # changes the gradient, and not the output
            bias = zero if bias is None else bias + zero  # type: ignore[assignment]
        return x @ weight if bias is None else torch.addmm(bias, x, weight)


class Convolution(Linear):
    """A linear layer on each square window of images [N, height, width, channels]."""

    def __init__(self, inputs: int, outputs: int, *, size: int, stride: int, pad: int = 0) -> None:
        super().__init__(size * size * inputs, outputs)
        self.size, self.stride, self.pad = size, stride, pad

    def forward(self, x: Tensor) -> Tensor:
        kernels = self.weight.view(self.size, self.size, x.shape[3], -1).permute(3, 2, 0, 1)
        y = F.conv2d(x.permute(0, 3, 1, 2), kernels, self.bias, self.stride, self.pad)
        return y.permute(0, 2, 3, 1)


class GaussianHead(Linear):
    """Means from a linear layer, and then as many outputs that do not depend on the input."""

    _START = -0.8  # which the Gaussian makes a standard deviation of 0.4

    def __init__(self, inputs: int, outputs: int, *, centring: float) -> None:
        super().__init__(inputs, outputs // 2, centring=centring)
        self.raw_std = nn.Parameter(torch.full([outputs // 2], self._START))

    def forward(self, x: Tensor) -> Tensor:
        mean = super().forward(x)
        return torch.cat([mean, self.raw_std.expand_as(mean)], 1)


@contextmanager
def weighted_centring(module: nn.Module, weights: Tensor) -> Iterator[None]:
    """For a batch that is a weighted sample of a larger one, whose mean the layers need."""
    layers = [layer for layer in module.modules() if isinstance(layer, Linear)]
    for layer in layers:
        layer.row_shares = weights / weights.sum()
    try:
        yield
    finally:
        for layer in layers:
            layer.row_shares = None


def orthogonal(weight: Tensor, gain: float) -> None:
    """Orthogonal initial values, whatever the weight's layout in memory."""
    weight.copy_(nn.init.orthogonal_(torch.empty(weight.shape), gain))
