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


class FrameEncoder(Encoder):
    """An encoder in two stages, of which the first does nearly all the work. Acting records the
    first stage's output, so that learning need not compute all of it again."""

    def forward(self, observations: Tensor, previous_actions: Tensor) -> Tensor:
        return self.second_stage(self.from_frames(observations), previous_actions)

    def from_frames(self, observations: Tensor) -> Tensor:
        """The first stage, from N observations to their frame features: [N, features_dim]."""
        raise NotImplementedError

    def second_stage(self, frame_features: Tensor, previous_actions: Tensor) -> Tensor:
        raise NotImplementedError
