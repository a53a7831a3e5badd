"""`export`: a policy as an ONNX file, from the environment's observations to its actions."""

import json
import logging
import math
import warnings
from pathlib import Path

import torch
from torch import Tensor, nn

from a3c.api.policy_module import PolicyModule
from a3c.envs.atari.player import Player
from a3c.errors import InputError, RunError
from a3c.media.extra import optional
from a3c.runs.checkpoint import Checkpoint
from a3c.runs.files import make_writable_folder, replace_file


class _Exported(nn.Module):
    """All that carries over between steps is one tensor, which starts as zeros: the core's state,
    and then the previous action if it is a single choice."""

    def __init__(self, module: PolicyModule, sample: bool) -> None:
        super().__init__()
        self.module, self._sample, self._actions = module, sample, module.network.spec.actions
        self._shapes = module.network.core.state_shapes
        self.state_sizes = [*map(math.prod, self._shapes.values()), 1]

    def forward(self, *inputs: Tensor) -> tuple[Tensor, Tensor]:
        count, actions = len(self.module.network.spec.observations.parts), self._actions
        *pieces, previous = inputs[count].split(self.state_sizes, 1)
        state = {
            k: x.reshape(-1, *shape)
            for (k, shape), x in zip(self._shapes.items(), pieces, strict=True)
        }
        mask = inputs[-1] if actions.masked else None
        policy, _, state = self.module.step([*inputs[:count]], state, previous[:, 0].long(), mask)

        low, high, centre, radius = (torch.tensor(x, dtype=torch.float32) for x in actions.scaling)
        if actions.continuous:
            mean, log_std = policy.chunk(2, 1)
            chosen = mean + torch.randn_like(mean) * log_std.exp() if self._sample else mean
            action = (centre + radius * chosen).clamp(low, high)
        else:
            if self._sample:  # Gumbel noise
                policy = policy - (-torch.rand_like(policy).clamp(1e-20, 1 - 1e-7).log()).log()
            chosen = torch.stack([x.argmax(1) for x in policy.split(actions.counts, 1)], 1)
            action = chosen + torch.tensor(actions.low)
        after = [*(x.flatten(1) for x in state.values()), chosen[:, :1].float()]
        return action.reshape(-1, *actions.shape), torch.cat(after, 1)


def export(saved: Checkpoint, path: Path, sample: bool) -> list[str]:
    """Returns a description of the file's inputs and outputs."""
    if path.suffix.lower() != ".onnx" or path.is_dir():
        raise InputError(f"--output must name a file that ends in .onnx, not {path}.")
    optional("onnxscript", "export", extra="export")
    make_writable_folder(path.parent, "--output")
    network = saved.network().requires_grad_(False)
    for parameter in network.parameters():  # the exporter wants each in memory of its own
        parameter.data = parameter.data.clone(memory_format=torch.contiguous_format)
    exported = _Exported(PolicyModule(network), sample)

    spec, inputs = saved.spec, {}
    for part in spec.observations.parts:
        dtype = torch.int64 if part.kind == "choices" else getattr(torch, spec.observations.dtype)
        inputs[".".join(map(str, ["observation", *part.path]))] = torch.zeros(
            2, *part.shape, dtype=dtype
        )
    inputs["state"] = torch.zeros(2, sum(exported.state_sizes))
    if spec.actions.masked:
        inputs["action_mask"] = torch.ones(2, spec.actions.outputs, dtype=torch.bool)

    replace_file(path, _onnx(exported, inputs, saved.env.player))
    lines = [
        f"Input {name}: {str(x.dtype)[6:]} {['N', *x.shape[1:]]}" for name, x in inputs.items()
    ]
    return [*(line.replace("['N'", "[N") for line in lines), "Outputs: action, next_state"]


def _onnx(module: nn.Module, inputs: dict[str, Tensor], player: Player | None) -> bytes:
    batch, log = torch.export.Dim("N"), logging.getLogger("torch.onnx")
    level = log.level
    log.setLevel(logging.ERROR)  # it lists the operators of packages that are not installed
    try:
        with warnings.catch_warnings(), torch.no_grad():
            warnings.simplefilter("ignore")
            program = torch.onnx.export(
                module,
                tuple(inputs.values()),
                input_names=list(inputs),
                output_names=["action", "next_state"],
                dynamic_shapes=(tuple({0: batch} for _ in inputs),),
                verbose=False,
            )
    except torch.onnx.OnnxExporterError as error:
        cause = str(error.__cause__ or error).strip().partition("\n")[0]
        raise RunError(f"torch cannot export this network to ONNX: {cause:.400}") from error
    finally:
        log.setLevel(level)
    assert program is not None
    for node in program.model.graph.all_nodes():
        node.metadata_props.clear()  # tracebacks, with the paths of this machine
    if player:
        program.model.metadata_props["player"] = json.dumps(player._asdict())
    return bytes(program.model_proto.SerializeToString())
