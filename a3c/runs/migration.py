"""Bringing the content of a .dat file from an earlier format up to the current one."""

from typing import Any

import torch

from a3c.envs.task import Task

Content = dict[str, Any]


def upgraded(content: Content) -> Content:
    return _from_format_1(content) if content["version"] == 1 else content


def _from_format_1(content: Content) -> Content:
    """The model keeps the rules that it was trained with, so that it plays as it did."""
    task, evaluation = content["task"], content["evaluation"]
    rules = Task(task["id"], task["kwargs"]).rules
    old_rules = {
        "fallback_cap": 10_000,
        "tables_as_images": True,
        "always_fires": True,
        "sticky_serve": bool(rules and rules.sticky),
    }
    return content | {
        "task": task | old_rules,
        "evaluation": evaluation
        and {"episodes" if key == "games" else key: value for key, value in evaluation.items()},
        "sampled": None,
        "observation_moments": None if rules else _observation_moments(content),
        "episode_length": None,
    }


def _observation_moments(content: Content) -> torch.Tensor:
    """The fixed standardisation counts for all the steps that the weights have learned under it,
    so that it changes only gradually when training goes on."""
    mean, scale = (content["weights"][f"encoder.{name}"].double() for name in ("mean", "scale"))
    return torch.cat([mean.new_tensor([max(content["step"], 1000)]), mean, scale**-2])
