"""Learning from the frame features that acting recorded.

The layers above those features learn from every step. The image layers, which cost far more, are
run again on a sample of the frames only. It is drawn in proportion to the norm of each frame's
gradient, and weighted by the inverse of that chance (Katharopoulos and Fleuret, 2018).
"""

import math

import torch
from torch import Tensor

from a3c.models.encoders.base import FrameEncoder
from a3c.models.layers import Tensors, weighted_centring


class FrameSampler:
    def __init__(self, encoder: FrameEncoder, share: float) -> None:
        self._encoder, self._share = encoder, share

    def recorded_features(self, batch: Tensors) -> Tensor:
        """[(T + 1) * B, features]. Nobody has acted on the last step, so it has none recorded."""
        with torch.no_grad():
            last = self._encoder.from_frames(batch["observation"][-1])
        self._features = torch.cat([batch["frame_features"].flatten(0, 1), last]).requires_grad_()
        return self._features

    def backward(self, batch: Tensors) -> None:
        """Carry the gradient of those features on, into the encoder's first stage."""
        assert self._features.grad is not None
        gradients = self._features.grad[: batch["reward"].numel()]
        chosen, weights = sample(gradients.norm(dim=1), math.ceil(self._share * len(gradients)))
        frames = batch["observation"].flatten(0, 1).index_select(0, chosen)
        with weighted_centring(self._encoder, weights):
            features = self._encoder.from_frames(frames)
        # As a sum, because passing backward() a gradient makes torch import SymPy.
        (features * gradients[chosen] * weights[:, None]).sum().backward()


def sample(sizes: Tensor, count: int) -> tuple[Tensor, Tensor]:
    """So many indices, and for each 1 over the number of times that it is expected to be drawn."""
    expected = sizes + 1e-20
    for _ in range(4):  # drawing an index twice is a waste, so its excess goes to the others
        expected = (expected * (count / expected.sum())).clamp(max=1)
    expected *= count / expected.sum()
    # Systematic sampling: evenly spaced points, at one random offset.
    points = torch.arange(count, device=sizes.device) + torch.rand((), device=sizes.device)
    chosen = torch.searchsorted(expected.cumsum(0), points).clamp(max=len(sizes) - 1)
    return chosen, 1 / expected[chosen]
