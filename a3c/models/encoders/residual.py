"""The larger encoders for Atari. Each has all the branches of the next smaller one."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from a3c.models.encoders.player_view import Cells, PlayerViewEncoder, player_position
from a3c.models.layers import CENTRING, RELU_GAIN, Convolution, Linear, orthogonal
from a3c.models.spec import ModelSpec

_CONTRAST = 50.0  # about that of an object against its background
_STRIDE = 8  # of the residual network as a whole


class ColourViewEncoder(PlayerViewEncoder):
    """Twice as wide, and its view of the player has colour."""

    features_dim = 256
    channels = 5


class ResidualEncoder(ColourViewEncoder):
    """It adds a residual network like IMPALA's (Espeholt et al., 2018). Its map of 10x10 features
    is read as the frames are: in cells around the player."""

    def __init__(self, spec: ModelSpec) -> None:
        super().__init__(spec)
        self.residual = nn.Sequential(
            Convolution(self.channels, 16, size=4, stride=2, pad=1),
            nn.ReLU(),
            Convolution(16, 32, size=4, stride=2, pad=1),
            _Block(32),
            _NormalisedReLU(),
            Convolution(32, 64, size=4, stride=2, pad=1),
            _Block(64),
            _Block(64),
            _NormalisedReLU(),
            Convolution(64, 32, size=1, stride=1),
            _NormalisedReLU(),
        )
        self.map_cells = Cells(10, (1, 8))
        inputs = 32 * self.map_cells.count
        self.from_residual = Linear(inputs, self.features_dim, bias=False, centring=CENTRING)

    def initialise(self) -> None:
        super().initialise()
        for layer in self.residual.modules():
            if isinstance(layer, Convolution):
                orthogonal(layer.weight, RELU_GAIN)
        orthogonal(self.from_residual.weight, 1)

    def from_frames(self, observations: Tensor) -> Tensor:
        images = torch.cat([observations[:, :-1] - self.background, observations[:, -1:]], 1)
        features = self.residual(images.div_(_CONTRAST).permute(0, 2, 3, 1).contiguous())
        rows, columns = (each // _STRIDE for each in player_position(observations))
        cells = self.map_cells(features.permute(0, 3, 1, 2), rows, columns)
        from_residual = self.from_residual(F.layer_norm(cells, cells.shape[1:]))
        return super().from_frames(observations).add(from_residual)


class _NormalisedReLU(nn.Module):
    def forward(self, x: Tensor) -> Tensor:
        return F.layer_norm(x, x.shape[1:]).relu()


class _Block(nn.Module):
    def __init__(self, channels: int) -> None:
        super().__init__()
        first, second = (Convolution(channels, channels, size=3, stride=1, pad=1) for _ in range(2))
        self.layers = nn.Sequential(_NormalisedReLU(), first, nn.ReLU(), second)

    def forward(self, x: Tensor) -> Tensor:
        return x.add(self.layers(x), alpha=0.5)
