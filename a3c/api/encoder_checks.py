"""Refusing an encoder of the user's that would train wrongly and give no sign of it."""

import torch
from torch import Tensor, nn

from a3c.errors import InputError
from a3c.models.network import Network

_RULE = (
    "a3c acts on small batches and learns on large ones, in several processes, so an encoder must "
    "give the same features for an observation every time."
)


def check_encoder(model: Network, observations: Tensor) -> None:
    """`observations` are a sample of the environment's."""
    name, module = f"--encoder {model.spec.encoder}", model.encoder.get_submodule("module")
    for label, layer in module.named_modules():
        if layer.training and (advice := _advice_for(layer)):
            raise InputError(
                f"{name} has the layer {label!r}, a {type(layer).__name__}. {_RULE} {advice}, or "
                "freeze it by calling its .eval() in your constructor."
            )
    before = {label: buffer.clone() for label, buffer in module.named_buffers()}
    batch = torch.cat([observations[:8], torch.zeros_like(observations[:1])])
    first, beside_another = (_features(model, each) for each in (batch, observations[[0, 0, 0]]))
    for label, buffer in module.named_buffers():
        if not torch.equal(buffer, before.get(label, buffer + 1)):
            raise InputError(f"{name} changes its buffer {label!r} in forward(). {_RULE}")
    if not _close(first[0], beside_another[0]):
        raise InputError(
            f"The features of {name} are random, or depend on the rest of the batch. {_RULE}"
        )
    copy = Network(model.spec)
    copy.load_state_dict(model.state_dict())
    if not _close(first, _features(copy, batch)):
        raise InputError(
            f"{name} has weights outside its state_dict, which would be neither trained nor saved. "
            "Keep layers in an nn.ModuleList or nn.ModuleDict, and fixed tensors in buffers."
        )


def _advice_for(layer: nn.Module) -> str | None:
    batch_norm = isinstance(layer, nn.modules.batchnorm._BatchNorm)
    if batch_norm or getattr(layer, "track_running_stats", False):
        return "Use nn.LayerNorm or nn.GroupNorm in its place"
    if isinstance(layer, nn.modules.dropout._DropoutNd) and layer.p:
        return "Remove it"
    return None


@torch.no_grad()
def _features(model: Network, observations: Tensor) -> Tensor:
    return model.encoder.forward(observations, torch.zeros(len(observations)))


def _close(ours: Tensor, theirs: Tensor) -> bool:
    """Batches of different sizes round differently."""
    return not (ours - theirs).norm() > 1e-3 * ours.norm() + 1e-6
