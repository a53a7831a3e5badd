"""The one linear layer that every network here uses."""

import torch
from torch import Tensor, nn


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

    def forward(self, x: Tensor) -> Tensor:
        weight, bias = self.weight, self.bias
        if self.centring and torch.is_grad_enabled():
            shift = (self.centring * x.detach().mean(0)) @ weight
            zero = shift.detach() - shift  # changes the gradient, and not the output
            bias = zero if bias is None else bias + zero  # type: ignore[assignment]
        return x @ weight if bias is None else torch.addmm(bias, x, weight)
