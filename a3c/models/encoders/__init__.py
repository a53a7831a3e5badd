"""Encoders: the layers that turn observations into features."""

from collections.abc import Callable

from a3c.models.encoders.base import Encoder
from a3c.models.encoders.classic import ClassicEncoder
from a3c.models.encoders.custom import CustomEncoder
from a3c.models.encoders.mixed import MixedEncoder
from a3c.models.encoders.patches import PatchEncoder
from a3c.models.encoders.player_view import PlayerViewEncoder
from a3c.models.spec import ModelSpec

ENCODERS: dict[str, Callable[[ModelSpec], Encoder]] = {
    "player_view": PlayerViewEncoder,
    "patches": PatchEncoder,
    "classic": ClassicEncoder,
    "mixed": MixedEncoder,
}


def make_encoder(spec: ModelSpec) -> Encoder:
    return CustomEncoder(spec) if spec.has_own_encoder else ENCODERS[spec.encoder](spec)
