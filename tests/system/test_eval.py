import json
import re
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import pytest
import torch
from helpers import MATCH, PONG, ROOT, fake_link, records_of, saved, settings_for, train, untrained
from reference import ClassicNet

import a3c
from a3c.runtime.episodes import StallLimits
from a3c.runtime.eval_envs import EvalEnvs
from a3c.runtime.shared import Shared


def test_json_is_all_that_is_on_standard_output(cli):
    saved(PONG, f"trained_models/{PONG}.dat")
    status, out, err = cli("eval", "-ne", 3, "--json", "-mel", 100, "-lgd", "mon", "-gid", -1)
    report = json.loads(out)
    assert status == 0 and str(Path("trained_models", f"{PONG}.dat")) in err
    assert (report["env"], len(report["scores"]), report["truncated"]) == (PONG, 3, 3)
    assert report["human_normalized"] == pytest.approx((report["mean"] + 20.7) / 35.3)
    assert len(re.findall("episode length 100,", Path(f"mon/{PONG}_mon_log").read_text())) == 3


def test_the_evaluator_gives_up_on_an_atari_agent_that_stands_still(monkeypatch):
    monkeypatch.setattr("a3c.runtime.eval_envs._ATARI_STALL_LIMITS", StallLimits(moving=30))
    settings = settings_for("MontezumaRevengeNoFrameskip-v4")
    start = untrained(settings)
    start.weights["actor.bias"][0] = 100
    with ExitStack() as stack:
        (episode,) = EvalEnvs(Shared(settings, start), "cpu", fake_link(), stack).play(
            start, 1, True
        )
    assert (episode.length, episode.truncated) == (30, True)


def test_a_file_alone_never_imports_a_module():
    saved(MATCH)
    command = [sys.executable, ROOT / "gym_eval.py", "model.dat", "-ne", "1"]
    refused = subprocess.run(command, capture_output=True, text=True)
    assert refused.returncode == 2 and f"--env {MATCH}" in refused.stderr
    assert subprocess.run([*command, "--env", MATCH], capture_output=True).returncode == 0


@pytest.mark.parametrize("zipped", [True, False])
def test_a_file_of_rl_a3c_pytorch_plays_as_it_did(cli, zipped):
    torch.manual_seed(0)
    net = ClassicNet(actions=6, hidden=32)
    net.lstm.weight_ih.data *= 100  # so that the frames decide the actions
    net.actor_linear.bias.data.zero_()
    torch.save(net.state_dict(), f"{PONG}.dat", _use_new_zipfile_serialization=zipped)
    agent = a3c.load(f"{PONG}.dat", frames=2023 if zipped else 2017)
    env, state, actions = agent.make_env(), None, []
    frame = env.reset(seed=0)[0]
    for _ in range(60):
        logits, _, state = net(frame, state)
        actions.append(agent.act(frame))
        assert actions[-1] == logits.argmax()
        frame = env.step(actions[-1])[0]
    assert len(set(actions)) > 1

    status, out, _ = cli("eval", f"{PONG}.dat", "-ne", 1, "-mel", 2)
    assert status == 0 and f"gets those of {2023 if zipped else 2017}" in out  # all kinds tie


def test_training_goes_on_from_an_old_file_and_leaves_it_alone():
    Path("trained_models").mkdir()
    old = Path(f"trained_models/{PONG}.dat")
    torch.save(ClassicNet(6, 8).state_dict(), old)
    before = old.read_bytes()
    result = train(PONG, load=True, max_steps=20, max_episode_length=10)
    assert records_of(result.run_dir, event="run_started")[0]["preset"] == "classic"
    assert old.read_bytes() == before
    assert "left alone" in records_of(result.run_dir, code="model_kept")[0]["message"]
