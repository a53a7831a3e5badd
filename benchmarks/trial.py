"""One timed run of the trainer, between two timings of the bare emulators."""

import random
import statistics
import subprocess
import sys
import time
from collections.abc import Sequence
from concurrent.futures import ProcessPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import click
from ale_py import ALEInterface, LoggerMode, roms
from curves import Point

from a3c.envs.ids import atari_id, canonical, file_stem
from a3c.errors import InputError
from a3c.runs import records
from a3c.runs.folder import RunFolder
from a3c.runtime.machine import usable_cores


@dataclass(frozen=True)
class Trial:
    env: str
    seed: int
    folder: RunFolder
    launched: float  # by time.time(), to compare with the times of the run's files
    ceilings: list[float]  # before and after; empty outside Atari

    @classmethod
    def run(cls, env: str, seed: int, flags: Sequence[str], root: Path) -> "Trial":
        words, folder = command(env, seed, flags, root)
        before = ceiling(env)
        launched = time.time()
        with subprocess.Popen(words, stdout=subprocess.DEVNULL) as trainer:
            keep_best_models(trainer, folder)
        if trainer.returncode:
            raise click.ClickException(f"The run of seed {seed} failed.")
        return cls(env, seed, folder, launched, [c for c in (before, ceiling(env)) if c])

    def best_models(self) -> list[Path]:
        """Each model that has been the run's best.dat, earliest first."""
        _keep_best(self.folder)
        return sorted(self.folder.path.glob("best-*.dat"), key=lambda path: path.stat().st_mtime)

    def readings(self) -> list[records.Record]:
        found = records.read(self.folder.metrics)
        return [record for record in found if record["kind"] == "train" and record["step"]]

    def curve(self) -> list[Point]:
        start = self.folder.settings.stat().st_mtime - self.launched  # of the run's own clock
        scored = (each for each in self.readings() if each["score"] is not None)
        return [Point(start + each["time"], each["step"], each["score"]) for each in scored]

    def speed(self) -> dict[str, object]:
        """Empty if the run was over before there were two readings to take a speed from."""
        if len(readings := self.readings()) < 2:
            return {}
        first, last = readings[0], readings[-1]
        speed = (last["step"] - first["step"]) / (last["time"] - first["time"])
        found: dict[str, object] = {"steps_per_second": round(speed)}
        if self.ceilings:
            found["bare_emulators"] = [round(each) for each in self.ceilings]
            found["ratio"] = round(speed / statistics.fmean(self.ceilings), 3)
        return found


def keep_best_models(trainer: subprocess.Popen[bytes], folder: RunFolder) -> None:
    """Keep each version of best.dat, until the trainer ends."""
    while trainer.poll() is None:
        time.sleep(0.2)
        _keep_best(folder)


def _keep_best(folder: RunFolder) -> None:
    """The trainer replaces the file and never writes into it, so a link keeps this version."""
    with suppress(FileNotFoundError, FileExistsError):
        (folder.path / f"best-{folder.best.stat().st_mtime_ns}.dat").hardlink_to(folder.best)


def command(env: str, seed: int, flags: Sequence[str], root: Path) -> tuple[list[str], RunFolder]:
    """The words that start a run under `root`, and the folder that it will have."""
    words, folder = trainer_flags(env, seed, flags, root)
    return [sys.executable, "-m", "a3c", *words], folder


def trainer_flags(
    env: str, seed: int, flags: Sequence[str], root: Path
) -> tuple[list[str], RunFolder]:
    words = ["--env", env, "--seed", str(seed), *flags]
    words += ["--log-dir", str(root), "--save-model-dir", str(root), "--run-name", str(seed)]
    try:
        return words, RunFolder(root / file_stem(canonical(env)) / str(seed))
    except InputError as error:
        raise click.UsageError(str(error)) from error


def ceiling(env: str, seconds: float = 5.0) -> float | None:
    """Steps per second of one bare emulator on each core, all at once."""
    if not (atari := atari_id(env)):
        return None
    skips, cores = atari.skips or (4,), usable_cores()
    with ProcessPoolExecutor(cores) as pool:
        arguments = (atari.rom, sum(skips) // len(skips), seconds)
        jobs = [pool.submit(_bare_emulator, *arguments) for _ in range(cores)]
        return sum(job.result() for job in jobs)


def _bare_emulator(rom: str, skip: int, seconds: float) -> float:
    """Random play, with no screen read and nothing learned."""
    ALEInterface.setLoggerMode(LoggerMode.Error)
    ale = ALEInterface()
    ale.setFloat("repeat_action_probability", 0.0)
    ale.loadROM(str(roms.get_rom_path(rom)))
    actions, steps, began = ale.getMinimalActionSet(), 0, time.perf_counter()
    while (elapsed := time.perf_counter() - began) < seconds:
        action = random.choice(actions)
        for _ in range(skip):
            ale.act(action)
        if ale.game_over():
            ale.reset_game()
        steps += 1
    return steps / elapsed
