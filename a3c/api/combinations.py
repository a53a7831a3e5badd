"""Settings that are valid alone, but cannot act together with the others or on this model."""

from a3c.envs.atari.env import AtariConfig, AtariEnv
from a3c.envs.atari.mirror import Mirror
from a3c.errors import InputError
from a3c.runs.checkpoint import Checkpoint
from a3c.settings import Settings, flag

_ACTOR_CRITIC_ONLY = (
    *("tau", "critic_tau", "clip_range"),
    *("entropy_coef", "entropy_schedule", "value_coef"),
)
_VALUE_BASED_ONLY = ("epsilon_steps", "target_update")


def refuse_what_cannot_apply(settings: Settings, model: Checkpoint) -> None:
    for name in ("mirror", "life_penalty"):
        if getattr(settings, name) and not model.env.atari:
            raise InputError(
                f"{flag(name)} is for Atari, and {model.env.id} is not an Atari game. Drop it, or "
                "make that change in a --wrapper."
            )
    if settings.mirror and model.env.atari:
        Mirror(AtariEnv(model.env.atari, None, render=False))  # which refuses some games
    if settings.curiosity and not model.spec.curiosity:
        raise InputError(
            "--curiosity needs networks that this model was made without. Drop it, or start afresh."
        )


def unused_flags(settings: Settings, atari: AtariConfig | None) -> dict[str, str]:
    """Warnings, by code."""
    actor_critic = settings.algorithm == "a3c"
    needs = {
        "orthogonal_steps": settings.orthogonal_steps
        and settings.optimizer != "Adam"
        and "--optimizer Adam",
        "memory_length": settings.core != "transformer" and "--core transformer",
        "life_penalty": settings.life_penalty
        and atari
        and not _has_lives(atari)
        and f"a game that has lives, and {atari.game} has none",
        **dict.fromkeys(_ACTOR_CRITIC_ONLY, not actor_critic and "--algorithm a3c"),
        **dict.fromkeys(_VALUE_BASED_ONLY, actor_critic and "Q-learning or Sarsa as --algorithm"),
    }
    return {
        f"{name}_unused": f"{flag(name)} acts only with {needed}."
        for name, needed in needs.items()
        if needed and name in settings.typed
    }


def _has_lives(atari: AtariConfig) -> bool:
    env = AtariEnv(atari, None, render=False)
    env.reset(seed=0)
    return bool(env.ale.lives())
