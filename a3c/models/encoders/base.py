"""What every encoder provides."""

from torch import Tensor, nn

from a3c.arrays import Array
from a3c.errors import InputError
from a3c.models.spec import ModelSpec


class Encoder(nn.Module):
    features_dim: int
    capturable = True  # whether a CUDA graph can record it

    @staticmethod
    def require(suitable: bool, spec: ModelSpec) -> None:
        if not suitable:
            raise InputError(
                f"The encoder {spec.encoder} cannot take {spec.observations}. "
                "Drop --encoder, and the setting preprocessing."
            )

    def initialise(self) -> None:
        """Draw the initial weights, if the constructor has not."""

    def calibrate(self, observations: Tensor) -> None:
        """Set any fixed normalisation from a sample of random play."""

    def standardise_by(self, moments: Array) -> None:
        """Outside Atari, set the normalisation from the observations' running moments."""

    def forward(self, observations: Tensor, previous_actions: Tensor) -> Tensor:
        """From N packed observations, and the action before each, to [N, features_dim]."""
        raise NotImplementedError
