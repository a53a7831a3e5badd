"""The evaluator's job: when to evaluate the current weights, and for how long."""

import time
from contextlib import ExitStack, suppress

from a3c.runs.folder import RunFolder
from a3c.runtime.best_model import BestModel
from a3c.runtime.eval_envs import EvalEnvs, NoFiniteReturn
from a3c.runtime.job import Link, Stopped
from a3c.runtime.seeding import SeedStream
from a3c.runtime.shared import Shared
from a3c.settings.kinds import Interval

NAME = "evaluator"
# The orders to evaluate the final weights and then end: in full, or only if that is quick.
FINISH, FINISH_IF_QUICK = "finish", "finish if quick"
_QUICK_SECONDS = 0.5  # for the fewest episodes
_SHORTEST_PAUSE = 2.0
# Seconds for episodes beyond the fewest, in one decision. Later models differ by less, and a longer
# run can afford more, so this is a share of the run's time, within limits.
_BUDGET_SHARE, LEAST_BUDGET, _MOST_BUDGET = 0.01, 0.2, 30.0


def run(
    shared: Shared, folder: RunFolder, device: str, cores: int, least: float, link: Link
) -> None:
    """`cores` are this machine's, and `least` is the smallest budget."""
    core_share = min(1.0, cores * shared.dist_info.machines / 10)
    shared.seed_process(SeedStream.EVALUATOR, 0, link.restarts)
    with ExitStack() as stack:
        envs = EvalEnvs(shared, device, link, stack)
        best = BestModel(shared, folder, envs, link)
        with suppress(Stopped):
            _follow_training(shared, envs, best, core_share, least, link)
        envs.order = order = link.order
        with suppress(NoFiniteReturn):
            if order == FINISH:
                best.evaluate(3 * _budget(shared, least))
            elif order == FINISH_IF_QUICK and envs.round_seconds < _QUICK_SECONDS:
                best.evaluate(least)


def _follow_training(
    shared: Shared, envs: EvalEnvs, best: BestModel, core_share: float, least: float, link: Link
) -> None:
    """Until there is an order, or the target is met."""
    settings, counters = shared.settings, shared.counters
    every = Interval.of(settings.eval_every) if settings.eval_every else None
    step, seconds, next_at = shared.first_step, shared.seconds, 0.0
    while True:
        envs.check_stop()
        now = counters.steps, shared.seconds
        due = (
            every.periods(*now) > every.periods(step, seconds)
            if every
            else time.monotonic() >= next_at
        )
        if not (due and now[0] > step and counters.updates):
            time.sleep(0.05)
            continue
        (step, seconds), began, work = now, time.monotonic(), time.process_time()
        with suppress(NoFiniteReturn):
            best.evaluate(budget := _budget(shared, least))
            if settings.target_score is not None and best.meets(settings.target_score, budget):
                return
        next_at = began + max((time.process_time() - work) / core_share, _SHORTEST_PAUSE)


def _budget(shared: Shared, least: float) -> float:
    return min(max(_BUDGET_SHARE * shared.seconds, least), _MOST_BUDGET)
