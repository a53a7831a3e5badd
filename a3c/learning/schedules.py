"""The values that change as a run goes on."""

import math

from a3c.settings import Settings

_DECAY_STEPS = 400_000
_LEAST_ENTROPY_SHARE = 0.25  # which makes the default weight 0.01, that of the A3C paper


def learning_rate(
    settings: Settings, steps: int, updates: int, machines: int = 1, earlier_steps: int = 0
) -> float:
    """For the next update, after so many steps of the run on all machines, and updates on this one.

    `earlier_steps` are those of a loaded model. Only the decay counts them.
    """
    factor = min(1.0, (machines * updates + 1) / max(1, settings.warmup_updates))
    if settings.lr_schedule == "decay":
        factor *= _decay(earlier_steps + steps)
    elif settings.lr_schedule != "constant":
        assert settings.max_steps is not None
        done = min(1.0, steps / settings.max_steps)
        factor *= (
            1 - done if settings.lr_schedule == "linear" else math.cos(done * math.pi / 2) ** 2
        )
    return settings.lr * factor


def entropy_weight(settings: Settings, steps: int) -> float:
    """A high weight keeps an untrained policy exploring, and a low one lets a trained policy act
    precisely."""
    if settings.entropy_schedule == "constant":
        return settings.entropy_coef
    return settings.entropy_coef * max(_decay(steps), _LEAST_ENTROPY_SHARE)


def averaging_rate(settings: Settings, earlier_updates: int) -> float:
    """How far the average of recent weights moves towards the newest, after an update.

    This is polynomial-decay averaging (Shamir and Zhang, 2013): the weights in the average have a
    mean age of about `weight_averaging` times the run's updates.
    """
    return 1 / (1 + settings.weight_averaging * earlier_updates)


def _decay(steps: int) -> float:
    return 1 / math.sqrt(1 + steps / _DECAY_STEPS)
