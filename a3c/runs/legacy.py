"""Reading the .dat files of rl_a3c_pytorch: a bare state_dict of the `classic` network."""

from pathlib import Path
from typing import Any

from torch import Tensor

from a3c.envs.actions import Actions
from a3c.envs.crops import crop_for
from a3c.envs.ids import atari_id
from a3c.envs.observations import Observations
from a3c.envs.task import Task
from a3c.errors import InputError
from a3c.learning.network import Architecture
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


def convert(content: dict[str, Tensor]) -> tuple[Architecture, dict[str, Tensor]]:
    actions, hidden_size = content["actor_linear.weight"].shape
    # Our matrices are stored inputs first.
    weights = {_NAMES[name]: w.t() if w.dim() == 2 else w for name, w in content.items()}
    spaces = Observations.frames((1, 80, 80)), Actions.discrete(actions)
    return Architecture("classic", *spaces, "lstm", hidden_size), weights


def task_for(
    path: Path, architecture: Architecture, env: str | None, config: str | None, *, zipped: bool
) -> Task:
    """The game is not in the file. Nor is its kind of frames, for which the container is only a
    first guess: torch has written zip files since July 2020."""
    named = atari_id(path.stem.replace("ALE_", "ALE/"))
    atari = named or atari_id(env or "")
    if atari is None:
        raise InputError(
            f"{path} is an Atari model from rl_a3c_pytorch, and does not record its game. "
            "Name the game with --env, as in --env PongNoFrameskip-v4."
        )
    return Task(
        atari.id,
        max_episode_length=CLASSIC_EPISODE_CAP,
        frames="classic" if zipped else "old",
        crop=crop_for(atari.game, "classic", config),
        always_fires=True,
        six_actions=atari.game == "Breakout" and architecture.actions.outputs == 6,
    )
