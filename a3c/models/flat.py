"""A module whose parameters are all views of one tensor, and their gradients of another.

Copying the weights, taking a norm or stepping the optimizer is then one call.
"""

import torch
from torch import Tensor, nn

from a3c.errors import InputError


class FlatModule(nn.Module):
    def flatten_parameters(self, device: torch.device | str) -> None:
        """Call it once all layers exist. Never call zero_grad(), which would discard the views."""
        self.device = torch.device(device)
        self.to(self.device)
        for name, parameter in self.named_parameters():
            if parameter.dtype != torch.float32:
                raise InputError(f"The parameter {name} is {parameter.dtype}. Make it float32.")
        count = sum(parameter.numel() for parameter in self.parameters())
        self.weights = torch.empty(count, device=self.device)
        self.gradient = torch.zeros(count, device=self.device)
        weights, gradients = self.unflatten(self.weights), self.unflatten(self.gradient)
        for name, parameter in self.named_parameters():
            parameter.data = weights[name].copy_(parameter.data)
            parameter.grad = gradients[name]
        # A GPU copies to and from pinned memory directly, and asynchronously.
        self._pinned = torch.empty(2, count, pin_memory=True) if self.weights.is_cuda else None

    def copy_weights(self, flat: Tensor) -> None:
        source = flat if self._pinned is None else self._pinned[0].copy_(flat)
        self.weights.copy_(source, non_blocking=True)

    def gradient_on_cpu(self) -> Tensor:
        return self.gradient if self._pinned is None else self._pinned[1].copy_(self.gradient)

    def unflatten(self, flat: Tensor) -> dict[str, Tensor]:
        """Views of a tensor that is laid out like `weights`, by parameter name."""
        named = dict(self.named_parameters())
        pieces = flat.split([parameter.numel() for parameter in named.values()])
        return {
            name: piece.as_strided(parameter.shape, parameter.stride())
            for (name, parameter), piece in zip(named.items(), pieces, strict=True)
        }

    def part_sizes(self) -> dict[str, int]:
        """How `weights` divides among the child modules."""
        return {k: sum(p.numel() for p in part.parameters()) for k, part in self.named_children()}
