"""Reading the .dat files of rl_a3c_pytorch: a bare state_dict of the `classic` network."""

from pathlib import Path
from typing import Any

from a3c.envs.actions import ActionSpec
from a3c.envs.config import EnvConfig
from a3c.envs.ids import atari_id
from a3c.envs.observations import ObservationSpec
from a3c.errors import InputError
from a3c.models.layers import Tensors
from a3c.models.spec import ModelSpec
from a3c.runs.checkpoint import Checkpoint
from a3c.settings.presets import CLASSIC_EPISODE_CAP

_NAMES = {
    **{f"conv{n}.{kind}": f"encoder.conv{n}.{kind}" for n in "1234" for kind in ("weight", "bias")},
    "lstm.weight_ih": "core.from_input.weight",
    "lstm.bias_ih": "core.from_input.bias",
    "lstm.weight_hh": "core.from_hidden.weight",
    "lstm.bias_hh": "core.from_hidden.bias",
    "actor_linear.weight": "actor.weight",
    "actor_linear.bias": "actor.bias",
    "critic_linear.weight": "critic.weight",
    "critic_linear.bias": "critic.bias",
}


def is_legacy(content: Any) -> bool:
    return isinstance(content, dict) and set(content) == set(_NAMES)


def convert(content: Tensors) -> tuple[ModelSpec, Tensors]:
    actions, hidden_size = content["actor_linear.weight"].shape
    spec = ModelSpec(
        ObservationSpec.frames((1, 80, 80), "float32"),
        ActionSpec.discrete(actions),
        encoder="classic",
        encoder_kwargs={},
        core="lstm",
        core_kwargs={"hidden_bias": True},
        hidden_size=hidden_size,
        skip_connection=False,
        state_independent_std=False,
        separate_critic=False,
        algorithm="a3c",
        curiosity=False,
        heads={"actor": actions, "critic": 1},
    )
    # Our matrices are stored inputs first.
    return spec, {_NAMES[name]: w.t() if w.dim() == 2 else w for name, w in content.items()}


def checkpoint(
    content: Tensors, path: Path, env_id: str | None, crops: str | None, *, zipped: bool
) -> Checkpoint:
    """The game is not in the file. Nor is its kind of frames, for which the container is only a
    first guess: torch has written zip files since July 2020."""
    atari = atari_id(path.stem.replace("ALE_", "ALE/")) or atari_id(env_id or "")
    if atari is None:
        raise InputError(
            f"{path} is an Atari model from rl_a3c_pytorch, and does not record its game. "
            "Name the game with --env, as in --env PongNoFrameskip-v4."
        )
    spec, weights = convert(content)
    env = EnvConfig(
        atari.id,
        max_episode_length=CLASSIC_EPISODE_CAP,
        frames="2023" if zipped else "2017",
        always_fires=True,
        six_actions=atari.game == "Breakout" and spec.actions.outputs == 6,
    )
    return Checkpoint(spec, weights, env.with_crop(crops), "classic", legacy=True)
