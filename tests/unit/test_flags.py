"""Each flag that users of rl_a3c_pytorch type, in its short form, and its effect."""

import pytest
import torch
from helpers import MATCH, PONG, learn, settings_for

from a3c.api.plan import new_run
from a3c.cli import COMMANDS
from a3c.modes import hogwild
from a3c.settings import OPTIONS, parse


def learned(*args):
    """The flags go through the real command line, and then to one worker in this process."""
    typed = COMMANDS["train"].make_context("a3c", list(map(str, args))).params
    flags = {name: value for name, value in typed.items() if name in OPTIONS and value is not None}
    return learn(env_kwargs={"pay": 5}, **flags)


@pytest.fixture(scope="module")
def baseline():
    return learned().fingerprint


@pytest.mark.parametrize(
    "args",
    [
        *("-l 0.01", "-g 0.5", "-t 0.5", "-ec 0.5", "-vc 0.7", "-s 2", "-o rmsprop", "-a"),
        *("--passes 2", "--value-loss huber", "--rewards clip", "--reward-scaling False"),
        *(
            "--lr-schedule linear",
            "--orthogonal-steps",
            "--max-grad-norm 0.01",
            "--warmup-updates 0",
        ),
    ],
)
def test_flags_that_change_what_is_learned(baseline, args):
    assert learned(*args.split()).fingerprint != baseline


def test_flags_at_their_defaults_change_nothing(baseline):
    assert learned("-a", "False", "-so", "-gp", "-1").fingerprint == baseline


def test_the_clip_range_acts_once_the_weights_have_moved():
    flags = ("--passes", 4, "--warmup-updates", 0)
    assert learned(*flags, "--clip-range", 0.001).fingerprint != learned(*flags).fingerprint


def test_help_is_grouped_and_tells_ataris_defaults_from_the_rest(cli):
    out = " ".join(cli("--help")[1].split())
    assert out.index("Network:") < out.index("--hidden-size") < out.index("Optimizer:")
    assert "[default: 20 on Atari, 16 elsewhere]" in out


def test_num_steps_and_envs_per_worker():
    saved = learned("-ns", 7, "--envs-per-worker", 3)
    assert saved.step == 21 * saved.progress.updates


@pytest.mark.parametrize(
    ("flags", "expected"),
    [
        ({"workers": 1}, (20, 16, 1.6e-3, 0.7)),
        ({"workers": 16}, (10, 16, 8e-4, 0.7)),
        ({"workers": 500}, (6, 16, 5.04e-4, 0.7)),
        ({"workers": 64, "mode": "ga3c"}, (10, 16, 1.6e-3, 0.7)),
        ({"workers": 1, "encoder": "patches"}, (20, 32, 1.2e-3, 0.9)),
        ({"workers": 16, "encoder": "patches"}, (10, 16, 8e-4, 0.8)),
        ({"workers": 16, "preset": "classic"}, (1, 20, 1e-4, 0.9)),
        ({"workers": 16, "orthogonal_steps": False, "num_steps": 5}, (10, 5, 8e-4, 0.5)),
    ],
)
def test_defaults_follow_the_workers(flags, expected):
    chosen = settings_for(PONG, **flags)
    found = (chosen.envs_per_worker, chosen.num_steps, chosen.lr, chosen.adam_beta1)
    assert found == pytest.approx(expected, rel=0.01)


def test_distributed_step_size():
    saved = learned("-dss", 5, 9, "--envs-per-worker", 1, "--max-steps", 50)
    assert saved.step == 5 * saved.progress.updates
    settings = settings_for(distributed_step_size=[16, 32, 64], workers=4, envs_per_worker=1)
    assert [each.rollout_steps for each in hogwild.processes(settings, ["cpu"])] == [16, 32, 64, 16]


def test_shared_optimizer_false_means_false():
    shared, private = learned(), learned("-so", "False")
    assert set(shared.progress.moments) == {"mean", "square"}
    assert private.progress.moments == {}
    assert torch.equal(
        shared.network().weights, private.network().weights
    )  # one worker: the same sums


def test_hidden_size():
    assert learned("-hs", 24).network().core.state_shapes["hidden"] == (24,)


@pytest.mark.parametrize(
    ("flags", "code"),
    [
        ({"skip_rate": 2}, "skip_rate_unused"),
        ({"optimizer": "RMSprop", "orthogonal_steps": True}, "orthogonal_steps_unused"),
        ({"min_batch": 5}, "min_batch_unused"),
        ({"num_steps": 5, "distributed_step_size": 3}, "num_steps_unused"),
        ({"mode": "ga3c", "distributed_step_size": 3}, "step_sizes_unused"),
    ],
)
def test_a_flag_that_cannot_apply_gets_a_warning(flags, code):
    assert list(new_run(parse({"env": MATCH, "workers": 1, **flags})).warnings) == [code]


def test_a_wide_core_takes_orthogonal_steps_only_on_request():
    assert settings_for(PONG, hidden_size=256).orthogonal_steps
    assert not settings_for(PONG, hidden_size=257).orthogonal_steps
    assert settings_for(PONG, hidden_size=257, orthogonal_steps=True).orthogonal_steps
