"""An LSTM, with torch's order of gates: input, forget, cell, output."""

from typing import Any

import torch
from torch import Tensor, nn

from a3c.models.cores.base import Core
from a3c.models.layers import Linear, Tensors, orthogonal


class LSTMCore(Core):
    def __init__(
        self, inputs: int, size: int, hidden_bias: bool = False, input_init: str = "orthogonal"
    ) -> None:
        super().__init__()
        self._input_init, self.state_shapes = input_init, {"hidden": (size,), "cell": (size,)}
        self.from_input = Linear(inputs, 4 * size)
        self.from_hidden = Linear(size, 4 * size, bias=hidden_bias)

    def initialise(self) -> None:
        if self._input_init == "xavier":
            nn.init.xavier_uniform_(self.from_input.weight)
        else:
            orthogonal(self.from_input.weight, 1)
        orthogonal(self.from_hidden.weight, 1)
        assert self.from_input.bias is not None
        self.from_input.bias.view(4, -1)[1] = 1  # the forget gate

    def forward(self, x: Tensor, starts: Tensor, state: Tensors) -> tuple[Tensor, Tensors]:
        # Only the recurrent half of the work has to wait for the step before.
        gates = self.from_input(x.flatten(0, 1)).view(*starts.shape, -1)
        if self.from_hidden.bias is not None:
            gates = gates + self.from_hidden.bias
        weight, hidden, cell = self.from_hidden.weight, state["hidden"], state["cell"]
        previous: list[Tensor] = []
        if torch.is_grad_enabled():
            gates = _RecurrentWeightGradient.apply(gates, weight, previous)  # type: ignore[no-untyped-call]
        hiddens, cells = [], []
        for from_input, start in zip(gates.unbind(), starts.unsqueeze(2).unbind(), strict=True):
            hidden, cell = hidden.masked_fill(start, 0), cell.masked_fill(start, 0)
            previous.append(hidden.detach())
            i, f, g, o = torch.addmm(from_input, hidden, weight.detach()).chunk(4, 1)
            cell = torch.addcmul(f.sigmoid() * cell, i.sigmoid(), g.tanh())
            hidden = o.sigmoid() * cell.tanh()
            hiddens.append(hidden)
            cells.append(cell)
        outputs = torch.stack(hiddens)
        return outputs, {"hidden": outputs, "cell": torch.stack(cells)}


class _RecurrentWeightGradient(torch.autograd.Function):
    """The identity on the gates, whose backward pass gives the recurrent weight's gradient in one
    product. Autograd would compute a whole matrix for each step, and add them."""

    @staticmethod
    def forward(ctx: Any, gates: Tensor, weight: Tensor, previous: list[Tensor]) -> Tensor:
        ctx.previous = previous  # the caller appends each step's incoming hidden state
        return gates.view_as(gates)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, Tensor, None]:
        return gradient, torch.cat(ctx.previous).T @ gradient.flatten(0, 1), None
