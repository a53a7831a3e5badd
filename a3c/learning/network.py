"""The actor-critic: an encoder, a core and two heads, with all weights in one flat tensor."""

from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from a3c.envs.actions import Actions
from a3c.envs.observations import Observations
from a3c.learning.cores import FeedForwardCore, LSTMCore, State
from a3c.learning.distributions import distribution_for
from a3c.learning.encoders import CENTRING, ClassicEncoder, Encoder, PatchEncoder
from a3c.learning.general import GeneralEncoder
from a3c.learning.layers import Linear, orthogonal

PARTS = ("encoder", "core", "actor", "critic")


@dataclass(frozen=True)
class Architecture:
    preset: str
    observations: Observations
    actions: Actions
    core: str
    hidden_size: int

    @property
    def observation_type(self) -> str:
        return "uint8" if self.preset == "fast" and self.observations.atari else "float32"


class Output(NamedTuple):
    logits: Tensor  # [T, B, ...], or for continuous actions what gives their means and spreads
    values: Tensor  # [T, B]
    states: list[State]  # after each of the T steps


class ActorCritic(nn.Module):
    def __init__(self, architecture: Architecture, device: torch.device | str = "cpu") -> None:
        """The weights mean nothing until they are initialised or copied in."""
        super().__init__()
        self.architecture = architecture
        self.device = torch.device(device)
        self.classic = architecture.preset == "classic"
        self.encoder = _encoder(architecture)
        width, size = self.encoder.width, architecture.hidden_size
        self.core = (
            LSTMCore(width, size, classic=self.classic)
            if architecture.core == "lstm"
            else FeedForwardCore(width, size)
        )
        # In `fast` the heads see the features too, so reflexes need not pass through memory.
        seen, centring = (size, 0.0) if self.classic else (width + size, CENTRING)
        self.distribution = distribution_for(architecture.actions)
        self.actor = Linear(seen, self.distribution.outputs, centring=centring)
        self.critic = Linear(seen, 1, centring=centring)
        self.to(self.device, memory_format=torch.channels_last)  # type: ignore[call-overload]

        # Every parameter is a view of `weights` and its gradient one of `gradient`, so a pull, a
        # norm or an optimizer step is one call. Never call zero_grad(), which would cut that tie.
        count = sum(parameter.numel() for parameter in self.parameters())
        self.weights = torch.empty(count, device=self.device)
        self.gradient = torch.zeros(count, device=self.device)
        weights, gradients = self.unflatten(self.weights), self.unflatten(self.gradient)
        for name, parameter in self.named_parameters():
            parameter.data = weights[name].copy_(parameter.data)
            parameter.grad = gradients[name]
        # A GPU copies to and from pinned memory directly, and need not be waited for.
        self._pinned = torch.empty(2, count, pin_memory=True) if self.weights.is_cuda else None

    def copy_weights(self, flat: Tensor) -> None:
        source = flat if self._pinned is None else self._pinned[0].copy_(flat)
        self.weights.copy_(source, non_blocking=True)

    def gradient_on_cpu(self) -> Tensor:
        return self.gradient if self._pinned is None else self._pinned[1].copy_(self.gradient)

    @torch.no_grad()
    def initialise(self) -> None:
        self.encoder.initialise()
        self.core.initialise()
        for head, classic_norm in [(self.actor, 0.01), (self.critic, 1.0)]:
            if self.classic:
                head.weight.copy_(classic_norm * F.normalize(torch.randn_like(head.weight), dim=0))
            else:
                orthogonal(head.weight, 0.01)

    def forward(
        self, observations: Tensor, previous_actions: Tensor, starts: Tensor, state: State
    ) -> Output:
        """Run T steps of B environments. The state is cleared wherever `starts` is true."""
        steps, batch = starts.shape
        features = self.encoder(observations.flatten(0, 1), previous_actions.flatten(0, 1))
        memory, states = self.core(features.view(steps, batch, -1), starts, state)
        seen = memory.flatten(0, 1)
        if not self.classic:
            seen = torch.cat([features, seen], dim=1)
        logits, values = self.actor(seen), self.critic(seen)
        return Output(logits.view(steps, batch, -1), values.view(steps, batch), states)

    def unflatten(self, flat: Tensor) -> dict[str, Tensor]:
        """Views of a tensor that is laid out like `weights`, by parameter name."""
        named = dict(self.named_parameters())
        pieces = flat.split([parameter.numel() for parameter in named.values()])
        return {
            name: piece.as_strided(parameter.shape, parameter.stride())
            for (name, parameter), piece in zip(named.items(), pieces, strict=True)
        }

    def hidden_matrices(self, flat: Tensor) -> list[Tensor]:
        """Views of such a tensor, one for the weight of each linear layer but the heads."""
        views = self.unflatten(flat)
        return [
            views[f"{name}.weight"]
            for name, layer in self.named_modules()
            if isinstance(layer, Linear) and layer not in (self.actor, self.critic)
        ]

    def part_sizes(self) -> list[int]:
        """How `weights` divides among PARTS."""
        return [sum(p.numel() for p in self.get_submodule(part).parameters()) for part in PARTS]


def _encoder(architecture: Architecture) -> Encoder:
    if not architecture.observations.atari:
        return GeneralEncoder(architecture.observations)
    if architecture.preset == "classic":
        return ClassicEncoder()
    return PatchEncoder(architecture.actions.outputs)
