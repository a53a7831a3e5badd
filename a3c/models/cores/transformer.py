"""A gated transformer over the last steps of the episode: GTrXL (Parisotto et al., 2020).

Each layer remembers its own inputs, and no gradient reaches those from before the rollout. So with
two layers the output depends on up to twice `memory_length` steps.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from a3c.models.cores.base import Core
from a3c.models.layers import RELU_GAIN, Linear, Tensors, orthogonal

_LAYERS, _HEADS = 2, 4
_GATE_BIAS = 2.0  # so that a layer starts out close to the identity


class TransformerCore(Core):
    def __init__(self, inputs: int, size: int, memory_length: int) -> None:
        super().__init__()
        self._length = memory_length
        # `age` is the number of steps in the memory that belong to this episode.
        self.state_shapes = {f"memory_{k}": (memory_length, size) for k in range(_LAYERS)}
        self.state_shapes["age"] = (1,)
        self.from_input = Linear(inputs, size)
        self.layers = nn.ModuleList(_Layer(size, memory_length) for _ in range(_LAYERS))

    def initialise(self) -> None:
        for name, layer in self.named_modules():
            if isinstance(layer, Linear):
                orthogonal(layer.weight, RELU_GAIN if name.endswith("expand") else 1)

    def forward(self, x: Tensor, starts: Tensor, state: Tensors) -> tuple[Tensor, Tensors]:
        steps, age, ages = len(starts), state["age"], []
        for start in starts.unbind():
            age = age.masked_fill(start[:, None], 0) + 1
            ages.append(age)
            age = age.clamp(max=self._length)
        # The keys are the memory and then the rollout. This is each one's distance from each step.
        positions = torch.arange(self._length + steps, device=x.device)
        distances = positions[self._length :, None] - positions  # [T, keys]
        hidden = (distances < 0) | (distances >= torch.stack(ages, 1))  # [B, T, keys]

        x, states = self.from_input(x.transpose(0, 1).flatten(0, 1)), {}
        for k, layer in enumerate(self.layers):
            x, keys = layer(x, state[f"memory_{k}"], distances.clamp(0, self._length), hidden)
            # The memory after each step is a window on the keys, so it takes no space of its own.
            windows = keys[:, 1:].unfold(1, self._length, 1).mT if steps > 1 else keys[:, None, 1:]
            states[f"memory_{k}"] = windows.transpose(0, 1)
        states["age"] = torch.stack(ages).clamp(max=self._length)
        return x.view(-1, steps, x.shape[1]).transpose(0, 1), states


class _Layer(nn.Module):
    """Attention and then two dense layers, each with normalisation before it and a gate after.

    The normalised inputs serve as keys and values for all heads. The usual key and value matrices
    are part of `query` and `output`, so that a step need not project its whole memory again.
    """

    def __init__(self, size: int, memory_length: int) -> None:
        super().__init__()
        self.query, self.output = Linear(size, _HEADS * size), Linear(_HEADS * size, size)
        self.positions = nn.Parameter(torch.zeros(memory_length + 1, size))  # by distance
        self.expand, self.contract = Linear(size, 2 * size), Linear(2 * size, size)
        self.attention_gate, self.dense_gate = _Gate(size), _Gate(size)

    def forward(
        self, x: Tensor, memory: Tensor, distances: Tensor, hidden: Tensor
    ) -> tuple[Tensor, Tensor]:
        """`x` is [B * T, H]. Returns the outputs, and the keys [B, memory_length + T, H]."""
        steps, size = len(distances), x.shape[1]
        normalised = F.layer_norm(x, [size])
        # A NaN in the memory would spoil later episodes too, since 0 times NaN is NaN.
        keys = torch.cat([memory, normalised.nan_to_num().view(-1, steps, size)], 1)
        queries = self.query(normalised).view(-1, steps, _HEADS, size) * size**-0.5
        scores = queries.flatten(1, 2).bmm(keys.mT).unflatten(1, (steps, _HEADS))
        # Relative positions, as in Shaw et al. (2018).
        by_distance = queries @ self.positions.T
        scores = scores + by_distance.gather(3, distances[:, None].expand_as(scores))
        weights = scores.masked_fill(hidden[:, :, None], -torch.inf).softmax(3)
        attended = weights.flatten(1, 2).bmm(keys).view(-1, _HEADS * size)
        x = self.attention_gate(x, self.output(attended).relu())
        dense = self.contract(self.expand(F.layer_norm(x, [size])).relu())
        return self.dense_gate(x, dense.relu()), keys


class _Gate(nn.Module):
    """A GRU's update of the stream x by a sublayer's output y, in place of x + y."""

    def __init__(self, size: int) -> None:
        super().__init__()
        self.from_stream = Linear(size, 2 * size, bias=False)
        self.from_update = Linear(size, 3 * size)
        self.from_reset = Linear(size, size, bias=False)

    def forward(self, x: Tensor, y: Tensor) -> Tensor:
        gates, candidate = self.from_update(y).split(2 * x.shape[1], 1)
        reset, update = (gates + self.from_stream(x)).chunk(2, 1)
        candidate = (candidate + self.from_reset(reset.sigmoid() * x)).tanh()
        return x.lerp(candidate, (update - _GATE_BIAS).sigmoid())
