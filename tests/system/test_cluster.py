"""Real torchrun nodes, each in a network namespace and a working directory of its own."""

import json
import os
import re
import signal
from contextlib import suppress
from pathlib import Path

import lan
import numpy as np
import psutil
import pytest
from helpers import last, learn, mean_return, records_of, train, wait_for

import a3c

HALF = "toy_envs:Half-v0"


def require_namespaces():
    if reason := lan.why_not():
        (pytest.fail if "A3C_REQUIRE_NAMESPACES" in os.environ else pytest.skip)(reason)


@pytest.fixture
def nodes(tmp_path):
    require_namespaces()
    with lan.nodes(2, tmp_path) as found:
        yield found


def start(nodes, flags, own=""):
    words = ["--run-name", "run", "--workers", "1", *flags.split()]
    return [node.torchrun(words, own.split()) for node in nodes]


def finish(nodes, agents):
    statuses = [agent.wait(240) for agent in agents]
    wait_for(lambda: not any(node.processes() for node in nodes))
    return statuses


def run_of(node, env):
    return node.folder / "logs" / env.replace(":", "_") / "run"


def test_each_machine_learns_the_half_of_the_task_that_only_the_other_sees(nodes, monkeypatch):
    agents = start(nodes, f"--env {HALF} --max-steps 40k --gamma 0 --warmup-updates 10")
    assert finish(nodes, agents) == [0, 0], nodes[0].output() + nodes[1].output()
    model = run_of(nodes[0], HALF) / "last.dat"
    assert 40_000 <= last(model.parent).step < 75_000  # the budget is for both together
    seeds = [{path.name for path in node.folder.glob("seed-*")} for node in nodes]
    assert len(seeds[1]) >= 16 and len(seeds[0] & seeds[1]) == 0
    assert not [
        path for path in nodes[1].folder.iterdir() if path.is_dir()
    ]  # rank 0 keeps the files
    assert min(records_of(model.parent, "train")[-1]["machine_speeds"]) > 0
    assert last(model.parent).observation_moments[5:9].min() > 0.02  # signs that only rank 1 sees

    alone = learn(HALF, max_steps=5000, gamma=0, warmup_updates=10)
    for rank in ("0", "1"):
        monkeypatch.setenv("RANK", rank)
        assert a3c.evaluate(model, num_episodes=20).mean == 10
    assert mean_return(alone) < 8  # the control: rank 0 by itself


COMBINE = """
import json, sys, torch, torch.distributed as dist
from a3c.modes.cluster import combined
dist.init_process_group("gloo", "tcp://10.77.0.1:5000", rank=int(sys.argv[1]), world_size=2)
print([combined(torch.tensor(change).float()).tolist() for change in json.loads(sys.argv[2])])
dist.destroy_process_group()
"""


def test_orthogonal_changes_are_summed_and_equal_ones_are_averaged(nodes):
    cases = [  # the two machines' changes, and the result
        ([3, 0], [0, 4], [3, 4]),
        ([3, 4], [3, 4], [3, 4]),
        ([1, 1], [1, 0], [1.2, 0.6]),
        ([3, 4], [0, 0], [3, 4]),  # a machine that made no update takes nothing away
        ([3, 4], [-3, -3], [0, 1]),  # never more than the sum
        ([0, 0], [0, 0], [0, 0]),
    ]
    *changes, expected = zip(*cases, strict=True)
    words = [["-c", COMBINE, str(rank), json.dumps(own)] for rank, own in enumerate(changes)]
    programs = [node.python(words[node.rank]) for node in nodes]
    assert finish(nodes, programs) == [0, 0], nodes[0].output()
    for node in nodes:
        np.testing.assert_allclose(json.loads(node.output().splitlines()[-1]), expected, 1e-6)


def test_the_run_goes_on_after_a_hang_and_a_death_and_ends_with_its_launcher(nodes):
    run = run_of(nodes[0], "CartPole-v1")

    def train_in_launch(number):
        def trained():
            starts = records_of(run, event="run_started")
            since = starts[-1]["step"] if len(starts) == number else float("inf")
            return any(each["step"] > since for each in records_of(run, "eval"))

        wait_for(trained)

    flags = "--env CartPole-v1 --hang-timeout 9 --eval-every 1k", "--max-restarts 2"
    agents = start(nodes, *flags)
    train_in_launch(1)
    for process in nodes[1].processes():
        process.suspend()
    (ended,) = wait_for(lambda: records_of(run, event="run_ended"))
    assert "Another machine has died, hangs" in ended["error"] and last(run).step == ended["step"]

    # The whole machine is lost, and a new one takes its place. Its torchrun has counted no restart.
    nodes[1].kill()
    agents[1].wait()
    (agents[1],) = start(nodes[1:], *flags)
    train_in_launch(2)
    assert records_of(run, event="run_started")[1]["step"] == ended["step"] > 0

    saved = last(run).step
    (trainer,) = psutil.Process(agents[0].pid).children()
    trainer.kill()
    train_in_launch(3)
    assert records_of(run, event="run_started")[2]["step"] >= saved

    agents[0].send_signal(signal.SIGKILL)
    finish(nodes, agents)
    assert records_of(run, event="run_ended")[-1]["stop_reason"] == "SIGTERM"
    assert len(list(run.parent.iterdir())) == 1


def test_the_benchmark_can_delay_a_link_in_both_directions(tmp_path):
    require_namespaces()
    echo = "import socket as s; c, _ = s.create_server(('10.77.0.1', 5000)).accept(); "
    echo += "c.sendall(c.makefile('rb').read(100_000))"
    ask = "import socket as s, time; c = s.create_connection(('10.77.0.1', 5000)); "
    ask += "began = time.monotonic(); c.sendall(bytes(100_000)); "
    ask += "print(len(c.makefile('rb').read()), time.monotonic() - began)"
    with lan.nodes(2, tmp_path, delay=0.1) as (server, client):
        server.python(["-c", echo])
        wait_for(lambda: client.python(["-c", ask]).wait(120) == 0)
        length, seconds = client.output().splitlines()[-1].split()
    assert int(length) == 100_000 and float(seconds) >= 0.2


def test_machines_that_disagree_refuse_to_start_and_name_the_difference(nodes):
    site = nodes[1].folder / "gymnasium-0.1.dist-info"  # the working directory is on the path
    site.mkdir()
    (site / "METADATA").write_text("Name: gymnasium\nVersion: 0.1\n")
    agents = start(nodes[:1], "--env CartPole-v1 --gamma 0.99 --envs-per-worker 2")
    agents += start(nodes[1:], "--env acrobot-v1 --lr 0.01")
    assert 0 not in finish(nodes, agents)
    for node in nodes:
        (said,) = re.findall("Error: Machines 0 and 1 disagree: (.*)", node.output())
        assert re.match(
            r"the version of gymnasium is \S+ and 0.1; --env is CartPole-v1 and Acro", said
        )
        assert "--lr is 0.0008 and 0.01" in said and "--gamma" not in said and "--envs" not in said
    assert not (nodes[0].folder / "logs").exists()


def test_trainers_on_one_computer_share_its_cores_and_say_so(monkeypatch):
    from a3c.api.plan import new_run
    from a3c.runtime.machine import usable_cores

    cores = usable_cores()
    variables = {"TORCHELASTIC_RUN_ID": "x", "RANK": 0, "WORLD_SIZE": 2, "LOCAL_WORLD_SIZE": 2}
    for name, value in variables.items():
        monkeypatch.setenv(name, str(value))
    plan = new_run({"env": "CartPole-v1"})
    assert plan.settings.workers == max(1, cores // 2)
    assert "--nproc-per-node 1" in plan.warnings["shared_cores"]


def test_two_calls_under_one_torchrun_are_two_runs(monkeypatch):
    variables = {"TORCHELASTIC_RUN_ID": "x", "RANK": 0, "WORLD_SIZE": 1, "LOCAL_WORLD_SIZE": 1}
    for name, value in variables.items():
        monkeypatch.setenv(name, str(value))
    assert train(lr=1e-3).run_dir != train(lr=1e-4).run_dir


def test_one_machine_opens_no_port(nodes):
    code = "import a3c, torch.distributed as d; d.TCPStore = d.init_process_group = None; "
    code += "a3c.train('CartPole-v1', workers=1, run_name='run')"
    node, run = nodes[0], run_of(nodes[0], "CartPole-v1")
    trainer = node.python(["-c", code])
    wait_for(lambda: records_of(run, "eval"))
    for table in ("tcp", "tcp6", "udp", "udp6"):
        with suppress(FileNotFoundError):  # a kernel with no IPv6
            assert len(Path(f"/proc/{node.holder}/net/{table}").read_text().splitlines()) == 1
    trainer.send_signal(signal.SIGINT)
    assert trainer.wait(60) == 0
