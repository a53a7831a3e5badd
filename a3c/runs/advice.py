"""What `doctor` suggests for a run whose return is not rising.

`start` is the `run_started` event. That of format 1 has fewer settings.
"""

from a3c.runs.formatting import figure
from a3c.runs.progress import Quarter
from a3c.runs.records import Record

_ENTROPY_RISE = 0.1  # in nats
_HIGH_EPSILON = 0.3  # the final values have a mean of 0.19
_SAME_RETURN = 0.02  # the most standard deviation, as a share of the return


def for_a_fall(learning_rate: float) -> str:
    return (
        "Go on from the best model: give the same flags again, with --load and this run's folder, "
        f"and with --lr {learning_rate / 3:.1e} --lr-schedule constant. That is a third of the "
        "learning rate of the fall."
    )


def for_a_plateau(quarters: list[Quarter], start: Record) -> str:
    last = quarters[-1]
    if _all_fail_at_the_time_limit(last, start["episode_cap"]):
        return (
            "Episodes end at the time limit, all with about the same return, so no action looks "
            f"better than another. {for_exploration(start)} Or give exploration longer, with "
            f"--max-episode-length {10 * start['episode_cap']}."
        )
    if last.epsilon > _HIGH_EPSILON:
        return (
            f"Epsilon is still {figure(last.epsilon)}, so many training actions are random. Judge "
            "by the evaluation, or lower --epsilon-steps."
        )
    if last.epsilon:
        return (
            "Some actions stay random in training, so judge by the evaluation. If that is low too, "
            "try --algorithm a3c in a new run."
        )
    lowest, entropy_coef = min(each.entropy for each in quarters), start.get("entropy_coef")
    if last.entropy > lowest + _ENTROPY_RISE and entropy_coef != 0:
        value = f" to {entropy_coef / 10:g}" if entropy_coef else ""
        return (
            f"The entropy has risen from {figure(lowest)} to {figure(last.entropy)}, so the policy "
            f"is becoming more random. Lower --entropy-coef{value}."
        )
    late = "If rewards come long after the actions that earn them, raise --tau and --num-steps."
    if start.get("passes", 1) >= 4:
        return late
    return f"Try --passes 4, which learns more from each step. {late}"


def for_exploration(start: Record) -> str:
    """For an agent that has not found the reward, or avoids the way to it."""
    flags = []
    if start.get("algorithm", "a3c") != "a3c":
        flags.append("a larger --epsilon-steps if rewards are hard to find")
    elif not start.get("curiosity"):
        flags.append("--curiosity 1 if rewards are hard to find")
    if start.get("rewards") != "clip":
        flags.append("--rewards clip if a few large penalties outweigh the other rewards")
    return f"In a new run, try {', or '.join(flags or ['more --curiosity'])}."


def _all_fail_at_the_time_limit(quarter: Quarter, limit: int) -> bool:
    # A positive return at the time limit is the best result where the task is to survive.
    return (
        quarter.score <= 0
        and quarter.episode_length >= 0.99 * limit
        and quarter.deviation <= _SAME_RETURN * abs(quarter.score)
    )
