"""Kill a run's processes at random, and check after every kill that nothing was lost.

    python benchmarks/chaos.py --kills 200 --seed 1

The run is CartPole-v1. Whenever the parent ends, one and the same command resumes it. POSIX only.
"""

import contextlib
import json
import os
import random
import signal
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Callable
from pathlib import Path

import click
import psutil

import a3c
from a3c.runs import dat, records

SOLVED = 475
VICTIMS: list[int | str] = [0, 1, 2, 3, 0, 1, 2, 3, "evaluator", "evaluator", "parent", "saver"]
SIGNALS = [signal.SIGKILL] * 4 + [signal.SIGTERM, signal.SIGHUP]


class Chaos:
    def __init__(self, folder: Path, seed: int) -> None:
        self.folder, self.run, self.rng = (
            folder,
            folder / "CartPole-v1" / "run",
            random.Random(seed),
        )
        self.tally: Counter[str] = Counter()
        self.best: set[Path] = set()  # the best models that have had any training
        self.launch()

    def launch(self, *flags: str) -> None:
        command = [sys.executable, "-m", "a3c", "--env", "CartPole-v1", "--workers", "4", *flags]
        command += ["--run-name", "run", "--resume", "--eval-every", "1s"]
        command += ["--log-dir", str(self.folder), "--save-model-dir", str(self.folder)]
        with (self.folder / "output.txt").open("a") as output:
            self.parent = subprocess.Popen(
                command, stdout=output, stderr=output, start_new_session=True
            )
        self.tally["launches"] += 1

    def group(self) -> set[int]:
        """The living processes that our launch started."""
        found = set()
        for process in psutil.process_iter():
            with contextlib.suppress(OSError, psutil.Error):
                if os.getpgid(process.pid) == self.parent.pid and process.status() != "zombie":
                    found.add(process.pid)
        return found

    def jobs(self) -> dict[int | str, int]:
        path, alive = self.run / "metrics.jsonl", self.group()
        found = records.read(path) if path.exists() else ()
        started = (record for record in found if record.get("event") == "worker_started")
        return {record["worker"]: record["pid"] for record in started if record["pid"] in alive}

    def strike(self) -> bool:
        """False if the run ended by itself first, as it must when one job dies three times."""
        wait_for(lambda: len(self.jobs()) == 5 or self.parent.poll() is not None)
        time.sleep(self.rng.uniform(0, 0.5))
        victim = self.rng.choice(VICTIMS)
        number, jobs = self.rng.choice(SIGNALS), self.jobs()
        if self.parent.poll() is not None or len(jobs) < 5:
            if self.parent.poll() is not None:
                require(self.parent.returncode == 1 and self.gave_up(), "the run ended unasked")
                self.tally["gave up after 3 deaths of one job"] += 1
                self.resume()
            return False
        if victim == "saver":  # ask the parent to save, and kill it when it is about to
            self.parent.send_signal(signal.SIGTERM)
            drafts, deadline = self.run / ".last.dat.draft", time.monotonic() + 2
            while not drafts.exists() and time.monotonic() < deadline:
                time.sleep(0.0002)
            self.tally["parent killed in the middle of a save"] += drafts.exists()
            victim, number = "parent", signal.SIGKILL
        with contextlib.suppress(ProcessLookupError):
            os.kill(self.parent.pid if victim == "parent" else jobs[victim], number)
        self.tally[f"{victim if isinstance(victim, str) else 'worker'} {number.name}"] += 1
        if victim == "parent":
            self.resume()
        else:
            wait_for(lambda: jobs[victim] not in self.group())
            self.check_files()
        return True

    def gave_up(self) -> bool:
        return "died 3 times" in list(records.read(self.run / "metrics.jsonl"))[-1]["error"]

    def resume(self, *flags: str) -> None:
        self.check_gone()
        self.launch(*flags)

    def check_gone(self) -> None:
        self.parent.wait(10)
        wait_for(lambda: not self.group(), 10)
        require(not any(Path("/dev/shm").glob(f"*_{self.parent.pid}_*")), "a segment was left")
        self.check_files()

    def check_files(self) -> None:
        for path in self.folder.rglob("*.dat"):
            saved = dat.load(path)
            self.tally["checkpoints loaded"] += 1
            if path.name in ("best.dat", "CartPole-v1.dat"):
                require(saved.step > 0 or path not in self.best, f"{path} lost its training")
                if saved.step:
                    self.best.add(path)
        require(all(map(Path.exists, self.best)), "a best model is gone")


def require(condition: bool, failure: str) -> None:
    if not condition:
        raise click.ClickException(failure)


def wait_for(condition: Callable[[], bool], seconds: float = 120) -> None:
    deadline = time.monotonic() + seconds
    while not condition():
        require(time.monotonic() < deadline, "a process did not start, or did not go")
        time.sleep(0.2)


@click.command(help=__doc__)
@click.option("--kills", default=200, show_default=True)
@click.option("--seed", default=1, show_default=True)
def main(kills: int, seed: int) -> None:
    if signal.getsignal(signal.SIGHUP) == signal.SIG_IGN:  # under nohup
        signal.signal(signal.SIGHUP, lambda *_: None)  # the victims would inherit SIG_IGN
    with tempfile.TemporaryDirectory() as folder:
        chaos = Chaos(Path(folder), seed)
        try:
            while chaos.tally["kills"] < kills:
                chaos.tally["kills"] += chaos.strike()
            best_in_chaos = a3c.evaluate(chaos.run, num_episodes=100).mean
            chaos.parent.terminate()
            chaos.resume("--target-score", str(SOLVED), "--max-time", "10m")
            require(chaos.parent.wait() == 0, "the last launch failed")
            chaos.check_gone()
        finally:
            for pid in chaos.group():
                os.kill(pid, signal.SIGKILL)
        mean = a3c.evaluate(chaos.run, num_episodes=100).mean
    result = {"mean when the kills ended": best_in_chaos, "mean of 100 fresh games": mean}
    click.echo(json.dumps(dict(sorted(chaos.tally.items())) | result, indent=2))
    require(mean >= SOLVED, "the task was not solved")


if __name__ == "__main__":
    main()
