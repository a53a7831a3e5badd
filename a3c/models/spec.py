"""A network as plain data, which is saved with its weights."""

from dataclasses import dataclass
from typing import Any

from a3c.envs.actions import ActionSpec
from a3c.envs.observations import ObservationSpec


@dataclass(frozen=True)
class ModelSpec:
    observations: ObservationSpec
    actions: ActionSpec
    encoder: str  # a name in ENCODERS, or the module:Class of the user's own
    encoder_kwargs: dict[str, Any]
    core: str  # a name in CORES
    core_kwargs: dict[str, Any]
    hidden_size: int
    skip_connection: bool  # the heads see the encoder's features as well as the core's output
    state_independent_std: bool  # of continuous actions
    separate_critic: bool  # the critic has an encoder of its own
    algorithm: str  # a name in OBJECTIVES, which says what the heads mean
    curiosity: bool  # it also has the networks that measure an observation's novelty
    heads: dict[str, int]  # the number of outputs of each

    @property
    def has_own_encoder(self) -> bool:
        return ":" in self.encoder
