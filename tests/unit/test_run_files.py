"""What a run writes and shows."""

import pytest
from helpers import settings_for, untrained

from a3c.modes import hogwild
from a3c.runs import formatting
from a3c.runtime.meter import Meter
from a3c.runtime.shared import Shared


@pytest.mark.parametrize(
    ("ready", "told"), [(30, "30 of 160 environments are ready"), (160, "the first rollout")]
)
def test_start_up_shows_its_progress(ready, told):
    settings = settings_for(workers=16)
    shared = Shared(settings, untrained(settings))
    shared.counters.add(0, {"environments_ready": ready})
    assert told in formatting.train_line(Meter(shared, hogwild.metrics).read() | {"time": 5})


def test_a_best_score_says_how_many_of_its_episodes_were_truncated():
    best = {"best_interval": (420, 430), "best_episodes": 10, "best_sampled": False}
    assert formatting.best_text(best | {"best_truncated": 0}, 425).endswith("greedy episodes)")
    assert formatting.best_text(best | {"best_truncated": 4}, 425).endswith(", 4 truncated)")


def test_the_clock_passes_a_day():
    assert formatting.clock(26 * 3600 + 61) == "26h 01m 01s"
