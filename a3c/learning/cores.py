"""Cores: what carries information from one step to the next.

A core takes features [T, B, F], `starts` [T, B], which is true where an episode begins, and the
state before the first step. It returns outputs [T, B, H] and the state after each step.
"""

import torch
from torch import Tensor, nn

from a3c.learning.layers import Linear, orthogonal

State = tuple[Tensor, ...]  # each is [B, ...]; only the core knows what they mean


class LSTMCore(nn.Module):
    """An LSTM with torch's order of gates: input, forget, cell, output."""

    def __init__(self, inputs: int, size: int, *, classic: bool) -> None:
        super().__init__()
        self.size, self.classic = size, classic
        self.from_input = Linear(inputs, 4 * size)
        self.from_hidden = Linear(size, 4 * size, bias=classic)  # old files have both biases

    def initialise(self) -> None:
        if self.classic:
            nn.init.xavier_uniform_(self.from_input.weight)
        else:
            orthogonal(self.from_input.weight, 1)
        orthogonal(self.from_hidden.weight, 1)
        assert self.from_input.bias is not None
        self.from_input.bias[self.size : 2 * self.size] = 1  # remember, at first

    def initial_state(self, batch: int) -> State:
        return tuple(self.from_input.weight.new_zeros(batch, self.size) for _ in range(2))

    def forward(self, features: Tensor, starts: Tensor, state: State) -> tuple[Tensor, list[State]]:
        # Only the recurrent half of the work has to wait for the step before.
        inputs = self.from_input(features.flatten(0, 1)).view(*starts.shape, -1)
        if self.from_hidden.bias is not None:
            inputs = inputs + self.from_hidden.bias
        weight, (hidden, cell) = self.from_hidden.weight, state
        carried: list[Tensor] = []
        states: list[State] = []
        for from_input, start in zip(inputs.unbind(), starts.unsqueeze(2).unbind(), strict=True):
            hidden, cell = hidden.masked_fill(start, 0), cell.masked_fill(start, 0)
            carried.append(hidden.detach())
            write, keep, new, read = torch.addmm(from_input, hidden, weight.detach()).chunk(4, 1)
            cell = torch.addcmul(keep.sigmoid() * cell, write.sigmoid(), new.tanh())
            hidden = read.sigmoid() * cell.tanh()
            states.append((hidden, cell))

        def add_weight_gradient(gates: Tensor) -> None:
            """In one product. Autograd would write a whole matrix for each step, and add them."""
            assert weight.grad is not None
            weight.grad.addmm_(torch.cat(carried).T, gates.flatten(0, 1))

        if inputs.requires_grad:
            inputs.register_hook(add_weight_gradient)  # the inputs' gradient is the gates'
        return torch.stack([hidden for hidden, _ in states]), states


class FeedForwardCore(nn.Module):
    """One more layer, and no memory."""

    def __init__(self, inputs: int, size: int) -> None:
        super().__init__()
        self.layer = Linear(inputs, size)

    def initialise(self) -> None:
        orthogonal(self.layer.weight, 2**0.5)

    def initial_state(self, batch: int) -> State:
        return ()

    def forward(self, features: Tensor, starts: Tensor, state: State) -> tuple[Tensor, list[State]]:
        outputs = self.layer(features.flatten(0, 1)).relu().view(*starts.shape, -1)
        return outputs, [state] * len(outputs)
