"""Machines on one computer: network namespaces with no way out, and a torchrun in each.

The first has a bridge, and each of the others has a link to that.
"""

import os
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

_UNSHARE = ("unshare", "--user", "--map-root-user", "--net")
_FIRST_ADDRESS = "10.77.0.1"
_MARK = "A3C_LAN_NODE"


def why_not() -> str | None:
    """Why namespaces cannot be had here, if they cannot."""
    trial = [*_UNSHARE, "sh", "-c", "ip link add type veth && ip link add type bridge"]
    try:
        done = subprocess.run(trial, capture_output=True, text=True)
    except FileNotFoundError:
        return "network namespaces need Linux, with unshare, nsenter and ip"
    return f"no network namespaces: {done.stderr.strip()}" if done.returncode else None


@dataclass(frozen=True)
class Node:
    rank: int
    count: int
    holder: int  # the process that keeps the namespace in being
    folder: Path

    @property
    def inside(self) -> list[str]:
        return ["nsenter", "-t", str(self.holder), "--user", "--net", "--preserve-credentials"]

    def ip(self, *commands: str) -> None:
        script = "\n".join(commands)
        subprocess.run([*self.inside, "ip", "-batch", "-"], input=script, text=True, check=True)

    def torchrun(
        self, flags: Sequence[str], own: Sequence[str] = (), core: int | None = None
    ) -> "subprocess.Popen[bytes]":
        """Start a3c with `flags`, and torchrun with its `own`. The output goes to output.txt."""
        words = ["-m", "torch.distributed.run"]
        words += ["--nnodes", str(self.count), "--node-rank", str(self.rank)]
        words += ["--master-addr", _FIRST_ADDRESS, "--local-addr", f"10.77.0.{self.rank + 1}"]
        return self.python([*words, "--nproc-per-node", "1", *own, "-m", "a3c", *flags], core)

    def python(
        self, arguments: Sequence[str], core: int | None = None
    ) -> "subprocess.Popen[bytes]":
        pinned = [] if core is None else ["taskset", "-c", str(core)]
        words = [*self.inside, *pinned, sys.executable, *arguments]
        variables = {**os.environ, "GLOO_SOCKET_IFNAME": "lan", _MARK: str(self.folder)}
        with (self.folder / "output.txt").open("ab") as file:
            return subprocess.Popen(words, cwd=self.folder, env=variables, stdout=file, stderr=file)

    def output(self) -> str:
        return (self.folder / "output.txt").read_text("utf-8")

    def bytes_sent(self) -> int:
        lines = Path(f"/proc/{self.holder}/net/dev").read_text().splitlines()
        return next(int(line.split()[9]) for line in lines if line.split()[0] == "lan:")

    def processes(self) -> list[psutil.Process]:
        """Those that we started on this node, and all that they started, orphans too."""
        found = []
        for process in psutil.process_iter():
            with suppress(psutil.Error):
                if process.environ().get(_MARK) == str(self.folder):
                    found.append(process)
        return found

    def kill(self) -> None:
        while found := self.processes():
            for process in found:
                with suppress(psutil.NoSuchProcess):
                    process.kill()


@contextmanager
def nodes(count: int, root: Path, delay: float = 0) -> Iterator[list[Node]]:
    """Each has a working directory of its own under `root`. A link takes `delay` s each way."""
    found: list[Node] = []
    with ExitStack() as stack:
        for rank in range(count):
            enter = [*found[0].inside, "unshare", "--net"] if found else _UNSHARE
            holder = stack.enter_context(subprocess.Popen([*enter, "cat"], stdin=subprocess.PIPE))
            while psutil.Process(holder.pid).name() != "cat":  # by then it has its namespace
                if holder.poll() is not None:
                    raise OSError(why_not())
                time.sleep(0.01)
            found.append(Node(rank, count, holder.pid, root / f"node{rank}"))
            found[-1].folder.mkdir(parents=True, exist_ok=True)
            stack.callback(found[-1].kill)
        first, *others = found
        first.ip("link add lan type bridge")
        for node in others:
            near = f"to{node.rank}"
            first.ip(f"link add {near} type veth peer name lan netns {node.holder}")
            port = stack.enter_context(_delayed(first, near, delay)) if delay else near
            first.ip(f"link set {port} master lan up")
        for node in found:
            node.ip(
                f"addr add 10.77.0.{node.rank + 1}/24 dev lan", "link set lan up", "link set lo up"
            )
        yield found


@contextmanager
def _delayed(node: Node, interface: str, seconds: float) -> Iterator[str]:
    """Gives a new interface, which leads to the same place as this one after a delay."""
    port, relayed = f"{interface}-port", f"{interface}-relayed"
    node.ip(f"link add {port} type veth peer name {relayed}")
    # Without arp off, the node would answer on these two directly.
    node.ip(*(f"link set {name} arp off up" for name in (interface, relayed)))
    script = str(Path(__file__).with_name("delay.py"))
    words = [*node.inside, sys.executable, script, str(seconds), interface, relayed]
    with subprocess.Popen(words) as relay:
        try:
            yield port
        finally:
            relay.kill()
