"""The set-up, and what differs on other machines. A call that cannot be made here has a stub."""

import errno
import os
import socket
import sys
from multiprocessing import Pipe
from pathlib import Path

import psutil
import pytest
import torch

from a3c.runs import files
from a3c.runtime import gpu, machine, notifiers, supervisor
from tools import bootstrap

POSIX = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX")


@pytest.mark.parametrize(
    ("cards", "build"),
    [
        ("6.1, 580.65", "cu126"),  # GTX 1080
        ("7.0, 535.18", "cu126"),  # V100
        ("8.9, 580.65\n6.1, 580.65", "cu126"),
        ("8.6, 550.54", "cu126"),
        ("12.0, 575.57", "cu129"),  # RTX 5090
        ("9.0, 580.65", "cu130"),
        ("", "cu126"),  # a driver too old for the query
    ],
)
def test_the_set_up_chooses_torch_by_card_and_driver(monkeypatch, cards, build):
    monkeypatch.setattr(bootstrap, "ask_nvidia_smi", lambda *a: "GPU 0" if "-L" in a else cards)
    assert bootstrap.build_for("auto") == bootstrap.build_for("cuda") == build


def pip_calls(monkeypatch, platform, choice, present):
    calls = []
    monkeypatch.setattr(bootstrap.sys, "platform", platform)
    monkeypatch.setattr(bootstrap, "ask_nvidia_smi", lambda *_: "")
    monkeypatch.setattr(bootstrap, "installed_build", lambda: present)
    monkeypatch.setattr(bootstrap, "pip_install", lambda *a, **_: calls.append(a[0]) is None)
    bootstrap.install(choice, dev=False)
    return calls[:-1]


@pytest.mark.parametrize(
    ("platform", "choice", "present", "installed"),
    [
        ("linux", "cuda", "cpu", ["torch===2.13.0"]),
        ("linux", "cpu", "cu130", ["torch==2.13.0+cpu"]),
        ("win32", "cu126", "cpu", ["torch==2.13.0+cu126"]),
        ("linux", "auto", "cu126", []),
        ("darwin", "auto", None, ["torch>=2.11,<=2.13.0"]),
    ],
)
def test_the_set_up_upgrades_pip_and_installs_the_torch_that_is_asked_for(
    monkeypatch, platform, choice, present, installed
):
    assert pip_calls(monkeypatch, platform, choice, present) == ["pip>=24", *installed]


@pytest.mark.parametrize(
    "error", ["no kernel image is available for execution", "the NVIDIA driver is too old"]
)
def test_a_gpu_must_run_a_kernel_before_it_is_trusted(monkeypatch, error):
    def ones(*_, **__):
        raise RuntimeError(f"CUDA error: {error}\nmore")

    monkeypatch.setattr(torch.cuda, "mem_get_info", lambda device: (10**9, 10**9))
    monkeypatch.setattr(torch, "ones", ones)
    monkeypatch.setattr(gpu, "call_elsewhere", lambda function, *args: function(*args))
    with pytest.raises(ValueError, match=f"{error}. `make setup TORCH=cuda`"):
        gpu.probe("cuda:0")


def test_a_file_is_replaced_once_its_reader_on_windows_lets_go(monkeypatch):
    refusals, replace = [PermissionError(errno.EACCES, "in use")] * 2, os.replace

    def refusing(*paths):
        if refusals:
            raise refusals.pop()
        replace(*paths)

    monkeypatch.setattr(os, "replace", refusing)
    files.replace_file(Path("best.dat"), b"new")
    assert Path("best.dat").read_bytes() == b"new" and not refusals


def test_more_jobs_are_heard_than_windows_can_wait_for_at_once(monkeypatch):
    def limited(pipes, timeout, wait=supervisor.wait):
        assert len(pipes) <= 63
        return wait(pipes, timeout)

    monkeypatch.setattr(supervisor, "wait", limited)
    monkeypatch.setattr(supervisor, "_MOST_HANDLES", 63)
    ours, theirs = zip(*(Pipe() for _ in range(70)), strict=True)
    theirs[69].send("last")
    assert supervisor._wait(list(ours), 0.01) == [ours[69]]


def test_a_socket_pair_over_tcp_holds_no_byte_back(monkeypatch):
    with socket.socket() as near, socket.socket() as far:
        monkeypatch.setattr(socket, "socketpair", lambda: (near, far))
        kept = notifiers.new_notifier()
        assert kept and near.getsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY)


@pytest.mark.parametrize(
    ("group", "names"),
    [
        ("0::/", ("memory.max", "memory.current", "memory.stat")),
        (
            "4:memory:/",
            ("memory/memory.limit_in_bytes", "memory/memory.usage_in_bytes", "memory/memory.stat"),
        ),
    ],
)
def test_a_cgroups_memory_is_what_is_free_of_it(group, names):
    contents = ("1000", "700", "anon 600\ninactive_file 100")
    paths = [f"sys/fs/cgroup/{name}" for name in names]
    for name, text in [("proc/self/cgroup", group), *zip(paths, contents, strict=True)]:
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(text)
    assert machine.usable_memory(Path()) == 400


@POSIX
@pytest.mark.parametrize(("workers", "cores"), [(16, 2), (6, 4)])
def test_the_workers_on_a_core_weigh_at_least_as_much_as_one_other_program(
    monkeypatch, workers, cores
):
    chosen = []
    monkeypatch.setattr(psutil.Process, "nice", lambda self, *value: chosen.extend(value) or 0)
    machine.lower_priority(workers, cores)
    assert 1 <= workers / cores / 1.25 ** chosen[0] < 1.25
