"""Bringing the content of a .dat file from an earlier format up to the current one."""

from typing import Any

import torch

from a3c.envs.config import EnvConfig

Content = dict[str, Any]


def upgraded(content: Content) -> Content:
    content = {"earlier_steps": 0} | content  # a file of either format may leave this out
    return _from_format_1(content) if content["version"] == 1 else content


def _from_format_1(old: Content) -> Content:
    """The model keeps the rules that it was trained with, so that it plays as it did."""
    env, evaluation, progress = old["task"], old["evaluation"], old["progress"]
    atari = EnvConfig(env["id"], env["kwargs"]).atari
    no_returns = {"interval": None, "returns": (), "selection_returns": (), "success_rate": None}
    return old | {
        "spec": _spec(old["architecture"], old["weights"], bool(atari)),
        "preset": old["architecture"]["preset"],
        "env": env
        | {
            "frames": {"fast": "pair", "old": "2017", "classic": "2023"}[env["frames"]],
            "crop": env["crop"]
            and dict(zip(("crop1", "crop2", "dimension2"), env["crop"], strict=True)),
            "frame_stats": tuple(env["stats"][key] for key in ("mean", "std", "count")),
            "player": None,
            "fallback_cap": 10_000,
            "max_copies": None,
            "wrappers": (),
            "log_info": (),
            "always_fires": True,
            "sticky_serve": bool(atari and atari.sticky),
        },
        "evaluation": evaluation and evaluation | no_returns | {"episodes": evaluation["games"]},
        "progress": progress
        and progress | {"episodes": progress["games"], "objective_state": {}, "target_weights": {}},
        "provisional": old["stand_in"],
        "observation_moments": None if atari else _observation_moments(old),
        "sampled": None,
        "longest_episode": None,
    }


def _spec(old: Content, weights: Content, atari: bool) -> Content:
    """In format 1 the preset's name implied the layers."""
    encoder = {"fast": "patches", "classic": "classic"}[old["preset"]] if atari else "mixed"
    dtype = "uint8" if encoder == "patches" else "float32"
    return old | {
        "observations": {
            "parts": old["observations"],
            "dtype": dtype,
            "ignored": (),
            "space": None,
        },
        "actions": old["actions"] | {"masked": False},
        "encoder": encoder,
        "encoder_kwargs": {},
        "core_kwargs": {"hidden_bias": True} if "core.from_hidden.bias" in weights else {},
        "skip_connection": len(weights["critic.weight"]) > old["hidden_size"],
        "state_independent_std": False,
        "separate_critic": False,
        "algorithm": "a3c",
        "curiosity": False,
        "heads": {name: len(weights[f"{name}.bias"]) for name in ("actor", "critic")},
    }


def _observation_moments(old: Content) -> torch.Tensor:
    """The fixed standardisation counts for all the steps that the weights have learned under it,
    so that it changes only gradually when training goes on."""
    mean, scale = (old["weights"][f"encoder.{name}"].double() for name in ("mean", "scale"))
    return torch.cat([mean.new_tensor([max(old["step"], 1000)]), mean, scale**-2])
