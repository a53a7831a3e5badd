"""A trained network as a plain torch module, for batches of the environment's observations."""

from typing import Any, NamedTuple

import cv2
import numpy as np
import torch
from torch import Tensor, distributions, nn

from a3c.envs.observations import Part
from a3c.errors import InputError
from a3c.learning.objectives import objective_for
from a3c.models.layers import Tensors
from a3c.models.network import Network


class PolicyOutput(NamedTuple):
    distribution: distributions.Distribution  # over the network's actions: see ActionSpec
    value: Tensor  # [N], in transformed and scaled rewards
    state: Tensors  # for the next step


class PolicyModule(nn.Module):
    def __init__(self, network: Network) -> None:
        super().__init__()
        self.network, self._objective = network, objective_for(network.spec)
        self.eval()

    def forward(
        self,
        observations: Any,
        state: Tensors | None = None,
        previous_action: Tensor | None = None,
        action_mask: Tensor | None = None,
    ) -> PolicyOutput:
        """One step. `observations` is a tensor [N, ...], or a dict or tuple of them. With no state,
        the episodes begin. Only the Atari encoders of `fast` use the previous action."""
        parts = [
            torch.as_tensor(part.of(observations)) for part in self.network.spec.observations.parts
        ]
        for part, x in zip(self.network.spec.observations.parts, parts, strict=True):
            if not x.dim() or x.shape[1:] != part.shape:
                raise InputError(
                    f"The module takes a batch {['N', *part.shape]}, not {[*x.shape]}."
                )
        policy, value, state = self.step(parts, state, previous_action, action_mask)
        return PolicyOutput(self._distribution(policy), value, state)

    def step(
        self,
        parts: list[Tensor],
        state: Tensors | None,
        previous_action: Tensor | None,
        mask: Tensor | None,
    ) -> tuple[Tensor, Tensor, Tensors]:
        """The distribution's parameters, the value and the new state, as tensors alone."""
        spec, batch = self.network.spec.observations, parts[0].shape[0]
        pieces = [_packed(part, x) for part, x in zip(spec.parts, parts, strict=True)]
        packed = pieces[0] if spec.atari else torch.cat([x.reshape(batch, -1) for x in pieces], 1)
        shapes = self.network.core.state_shapes
        inputs = {name: packed.new_zeros(batch, *shape) for name, shape in shapes.items()} | (
            state or {}
        )
        inputs["observation"] = packed
        inputs["episode_start"] = packed.new_zeros(batch, dtype=torch.bool)
        inputs["previous_action"] = (
            packed.new_zeros(batch, dtype=torch.long)
            if previous_action is None
            else previous_action
        )
        if mask is not None:
            inputs["action_mask"] = torch.as_tensor(mask).bool()
        heads, states = self.network(inputs := {name: x[None] for name, x in inputs.items()})
        policy, value = self._objective.policy(heads, inputs), self._objective.value(heads, inputs)
        return policy[0], value[0], {name: after[0] for name, after in states.items()}

    def _distribution(self, policy: Tensor) -> distributions.Distribution:
        actions = self.network.spec.actions
        if actions.continuous:
            mean, log_std = policy.chunk(2, 1)
            return distributions.Independent(distributions.Normal(mean, log_std.exp()), 1)
        if actions.kind == "Discrete":
            return distributions.Categorical(logits=policy)
        most = max(actions.counts)
        parts = [
            nn.functional.pad(x, (0, most - x.shape[1]), value=-1e9)
            for x in policy.split(actions.counts, 1)
        ]
        return distributions.Independent(distributions.Categorical(logits=torch.stack(parts, 1)), 1)


def _packed(part: Part, x: Tensor) -> Tensor:
    """As Part.pack, for a batch and in torch."""
    if part.kind == "choices":
        columns = x.reshape(x.shape[0], len(part.ranges))
        hot = [
            columns[:, k, None] == torch.arange(a, a + n) for k, (a, n) in enumerate(part.ranges)
        ]
        return torch.cat(hot, 1).float()
    if part.kind != "image":
        return x.float()
    image = x.float().permute(0, 2, 3, 1) if part.channels_first else x.float()
    image = image.reshape(x.shape[0], *part.image_shape)
    for axis, (old, new) in enumerate(
        zip(part.image_shape[:2], part.packed_shape, strict=False), 1
    ):
        if new < old:  # resizing is linear, so resizing the identity gives its matrix
            matrix = cv2.resize(
                np.eye(old, dtype=np.float32), (new, old), interpolation=cv2.INTER_AREA
            )
            image = (image.movedim(axis, -1) @ torch.from_numpy(matrix)).movedim(-1, axis)
    return image
