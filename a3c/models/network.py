"""The network: an encoder, a core, and a linear layer for each head."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from a3c.arrays import Array
from a3c.models.cores import CORES
from a3c.models.encoders import make_encoder
from a3c.models.encoders.base import FrameEncoder
from a3c.models.flat import FlatModule
from a3c.models.layers import CENTRING, GaussianHead, Linear, Tensors
from a3c.models.novelty import Novelty
from a3c.models.spec import ModelSpec

_LARGEST_FOR_MUON = 1024  # of a matrix's shorter side, whose cube is Muon's cost


class Output(NamedTuple):
    heads: Tensors  # each is [T, B, outputs]
    states: Tensors  # the recurrent state after each step: each is [T, B, ...]


class Network(FlatModule):
    def __init__(self, spec: ModelSpec, device: torch.device | str = "cpu") -> None:
        """The weights mean nothing until they are initialised or copied in."""
        super().__init__()
        self.spec = spec
        self.encoder = make_encoder(spec)
        features, size = self.encoder.features_dim, spec.hidden_size
        self.core = CORES[spec.core](features, size, **spec.core_kwargs)
        inputs, centring = (features + size, CENTRING) if spec.skip_connection else (size, 0.0)
        layers = {"actor": GaussianHead} if spec.state_independent_std else {}
        self.heads: dict[str, Linear] = {
            name: layers.get(name, Linear)(inputs, outputs, centring=centring)
            for name, outputs in spec.heads.items()
        }
        for name, head in self.heads.items():
            self.add_module(name, head)
        self.critic_encoder = make_encoder(spec) if spec.separate_critic else None
        self.novelty = Novelty(spec.observations) if spec.curiosity else None
        self.flatten_parameters(device)

    def initialise(self) -> None:
        """Draw the initial weights of all but the heads, which the objective does."""
        self.encoder.initialise()
        self.core.initialise()
        if self.critic_encoder:
            self.critic_encoder.initialise()
        if self.novelty:
            self.novelty.initialise()

    def calibrate(self, observations: Tensor) -> None:
        """Set any fixed normalisation from a sample of random play."""
        self.encoder.calibrate(observations)
        if self.novelty:
            self.novelty.calibrate(observations)

    def standardise_by(self, moments: Array) -> None:
        """Outside Atari, set the normalisation from the observations' running moments."""
        self.encoder.standardise_by(moments)
        if self.critic_encoder:
            self.critic_encoder.standardise_by(moments)

    def forward(
        self, inputs: Tensors, frame_features: Tensor | None = None, *, with_critic: bool = True
    ) -> Output:
        """Run T steps of B environments. `inputs` is named and shaped as a rollout is. With
        `frame_features`, [T * B, features], the encoder's first stage is skipped."""
        steps, batch = (starts := inputs["episode_start"]).shape
        observations = inputs["observation"].flatten(0, 1)
        previous_actions = inputs["previous_action"].flatten(0, 1)
        if isinstance(self.encoder, FrameEncoder) and frame_features is not None:
            features = self.encoder.second_stage(frame_features, previous_actions)
        else:
            features = self.encoder(observations, previous_actions)
        state = {name: inputs[name][0] for name in self.core.state_shapes}
        outputs, states = self.core(features.reshape(steps, batch, -1), starts, state)
        x = outputs = outputs.flatten(0, 1)
        if self.spec.skip_connection:
            x = torch.cat([features, outputs], dim=1)

        head_inputs = {name: x for name in self.heads if with_critic or name != "critic"}
        if self.critic_encoder and with_critic:
            # The critic reads the core's memory, but sends no gradient into the actor's layers.
            own_features = self.critic_encoder(observations, previous_actions)
            head_inputs["critic"] = torch.cat([own_features, outputs.detach()], dim=1)
        heads = {k: self.heads[k](each).view(steps, batch, -1) for k, each in head_inputs.items()}
        return Output(heads, states)

    def hidden_matrices(self, flat: Tensor) -> Tensors:
        """Muon's share of a tensor that is laid out like `weights`, as views: each layer's weight
        of two axes or more, except in embeddings, heads and the predictor of --curiosity."""
        views, matrices = self.unflatten(flat), {}
        for name, layer in self.named_modules():
            view = views.get(f"{name}.weight")
            if view is None or view.dim() < 2 or name.split(".")[0] in (*self.heads, "novelty"):
                continue
            shape = len(view), view[0].numel()
            if min(shape) <= _LARGEST_FOR_MUON and not isinstance(layer, nn.Embedding):
                matrices[name] = view.as_strided(shape, (shape[1], 1))
        return matrices
