"""`doctor`'s verdict on a run in which nothing is broken."""

from a3c.runs import advice, progress
from a3c.runs.diagnosis import History
from a3c.runs.formatting import figure
from a3c.runs.progress import Curve, Quarter
from a3c.runs.records import Record

# Until so many steps, a return that has not risen says nothing.
_PATIENCE, _PATIENCE_ON_ATARI = 200_000, 400_000
_SOLVED_SUCCESS_RATE = 0.95
# How far the interval of a solved task may reach below the threshold, as a share of the gain.
_SOLVED_MARGIN = 0.1


def on_progress(history: History, curve: Curve, latest: dict[str, Record]) -> str:
    """`latest` has the last record of each kind, and of each event."""
    start, baseline, quarters = history.start, history.baseline, curve.quarters()
    train, evaluation = latest["train"], latest.get("eval", {})
    patience = _PATIENCE_ON_ATARI if start["game"] else _PATIENCE
    is_early = train["step"] < patience
    if len(quarters) < 2 or baseline is None:
        return _too_few_episodes(is_early or bool(start["game"]))

    rising = progress.is_rising(quarters, baseline)
    learning_rate = curve.highest_learning_rate(evaluation.get("best_step") or 0)
    # The latest return counts too, since a fall at the very end hardly changes a quarter's mean.
    is_recovering = rising and (train["score"] or 0) >= quarters[-2].score
    if not is_recovering and (fall := _fall_from_best(train, evaluation, baseline)):
        return f"{fall} {advice.for_a_fall(learning_rate)}"
    if evidence := _evidence_of_a_solved_task(start, evaluation, baseline):
        return f"healthy, and the task is solved: {evidence}."
    if rising:
        if not is_early and progress.only_training_rises(quarters, evaluation, baseline):
            return (
                f"a plateau: the best model scores {figure(evaluation['best'])}, about as much as "
                f"at step {quarters[1].first_step:,}. The training return rises, but that may be "
                "only because actions become less random. If the score is high enough for your "
                f"task, stop here. {advice.for_exploration(start)}"
            )
        return _on_a_rise(quarters, baseline, latest.get("run_ended"))

    now, untrained = figure(quarters[-1].score), f"An untrained agent has {figure(baseline)}."
    if not is_early and progress.has_fallen(quarters, baseline):
        highest = figure(max(quarter.score for quarter in quarters))
        text = f"the training return has fallen from {highest} to {now}. {untrained}"
        return f"{text} {advice.for_a_fall(learning_rate)}"
    since = progress.plateau_start(quarters, baseline)
    text = f"the training return is {now}, and has not clearly risen since step {since:,}."
    if is_early:
        return f"too early to tell: {text} {untrained} Look again after {patience:,} steps."
    return (
        f"a plateau: {text} {untrained} If the return is high enough for your task, stop here. "
        f"{advice.for_a_plateau(quarters, start)}"
    )


def _too_few_episodes(is_expected: bool) -> str:
    if is_expected:
        return "too early to tell: too few episodes have ended."
    return (
        "too few episodes have ended to tell. If they should end sooner, give a smaller "
        "--max-episode-length in a new run."
    )


def _on_a_rise(quarters: list[Quarter], baseline: float, ended: Record | None) -> str:
    before, now = (figure(quarter.score) for quarter in quarters[-2:])
    rise = f"training return has risen from {before} to {now}"
    if quarters[-1].score <= baseline:
        return f"too early to tell: the {rise}, but an untrained agent has {figure(baseline)}."
    text = f"healthy, keep waiting. The {rise} since step {quarters[-2].first_step:,}."
    if not ended:
        return text
    budget = " and a larger --max-steps" if ended["stop_reason"] == "max_steps" else ""
    return f"{text} Continue it with --resume{budget}."


def _fall_from_best(train: Record, evaluation: Record, baseline: float) -> str | None:
    """If both training and the latest evaluation are far below the best model."""
    if evaluation.get("best") is None or train["score"] is None:
        return None
    now = max(evaluation["mean"], train["score"])
    if not progress.is_far_below_best(now, evaluation, baseline):
        return None
    best = figure(evaluation["best"])
    return f"the best model scores {best}, far above the current one's {figure(now)}."


def _evidence_of_a_solved_task(start: Record, evaluation: Record, baseline: float) -> str | None:
    if (rate := evaluation.get("best_success_rate") or 0) >= _SOLVED_SUCCESS_RATE:
        return f"the best model succeeds in {rate:.0%} of its episodes"
    best, threshold = evaluation.get("best"), start.get("reward_threshold")
    if best is None or threshold is None or best < threshold:
        return None
    if progress.at_least(evaluation) < threshold - _SOLVED_MARGIN * abs(threshold - baseline):
        return None
    return (
        f"the best model scores {figure(best)}, and the environment's reward_threshold is "
        f"{threshold:g}"
    )
