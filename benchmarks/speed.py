"""Training speed beside the bare emulators, and the time to a score, for each of some seeds.

    python benchmarks/speed.py --max-time 60s
    python benchmarks/speed.py --seeds 1,2,3 --target-score 15 --max-time 15m

Other flags go to the trainer. Run it on an idle machine: the emulators are timed before and after
each run, because a machine's speed drifts.
"""

import json
import random
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import click
from ale_py import ALEInterface, LoggerMode, roms

from a3c.envs.ids import atari_id
from a3c.runs import records
from a3c.runtime.machine import usable_cores


def bare_emulator(rom: str, skip: int, seconds: float) -> float:
    """Steps per second of random play, with no screen read and nothing learned."""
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


def ceiling(env: str, seconds: float = 5.0) -> float | None:
    """One bare emulator on each core, all at once."""
    if not (atari := atari_id(env)):
        return None
    skips, cores = atari.skips or (4,), usable_cores()
    with ProcessPoolExecutor(cores) as pool:
        arguments = (atari.rom, sum(skips) // len(skips), seconds)
        return sum(
            job.result() for job in [pool.submit(bare_emulator, *arguments) for _ in range(cores)]
        )


def measure(env: str, seed: int, flags: tuple[str, ...], folder: Path) -> dict[str, object]:
    before = ceiling(env)
    command = [sys.executable, "-m", "a3c", "--env", env, "--seed", str(seed), *flags]
    command += ["--log-dir", str(folder), "--save-model-dir", str(folder), "--run-name", str(seed)]
    began = time.monotonic()
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
    seconds = time.monotonic() - began
    after = ceiling(env)

    found = list(records.read(next(folder.glob(f"*/{seed}/metrics.jsonl"))))
    train = [record for record in found if record["kind"] == "train" and record["step"]]
    result = {
        "seed": seed,
        "stop_reason": found[-1]["stop_reason"],
        "best_score": found[-1]["best_score"],
        "steps": found[-1]["step"],
        "seconds_from_launch": round(seconds, 1),
    }
    if len(train) < 2:  # over before there were two readings to take a speed from
        return result
    speed = (train[-1]["step"] - train[0]["step"]) / (train[-1]["time"] - train[0]["time"])
    result["steps_per_second"] = round(speed)
    if before and after:
        result["bare_emulators"] = [round(before), round(after)]
        result["ratio"] = round(2 * speed / (before + after), 3)
    return result


@click.command(context_settings={"ignore_unknown_options": True}, help=__doc__)
@click.option("--env", default="PongNoFrameskip-v4", show_default=True)
@click.option("--seeds", default="1", show_default=True, help="Separated by commas.")
@click.option("--keep", type=Path, help="Keep the runs in this folder.")
@click.argument("flags", nargs=-1, type=click.UNPROCESSED)
def main(env: str, seeds: str, keep: Path | None, flags: tuple[str, ...]) -> None:
    if not {"--max-time", "--max-steps"} & set(flags):
        flags += ("--max-time", "60s")
    with tempfile.TemporaryDirectory() as scratch:
        for seed in seeds.split(","):
            click.echo(json.dumps(measure(env, int(seed), flags, keep or Path(scratch))))


if __name__ == "__main__":
    main()
