"""The GPU check: the GPU tests, each mode's speed, and Pong's time to 18 in the fastest.

    python benchmarks/gpu.py --gpu-id 0 --output gpu.json

It is sized for 10 minutes on an idle machine, and needs pytest. Progress goes to standard error,
and the figures to standard output as one JSON object that can be pasted into a report.
"""

import json
import os
import platform
import re
import subprocess
import sys
import tempfile
from pathlib import Path
from statistics import fmean
from typing import Any

import click
import torch
from time_to_score import times_to
from trial import Trial, ceiling

import a3c
from a3c.api import autotune
from a3c.api.plan import new_run
from a3c.runtime import machine

PONG, SCORE = "PongNoFrameskip-v4", 18
TRAINING_SECONDS = 270  # for all seeds together
TESTS = Path(__file__).parents[1] / "tests" / "system" / "test_gpu.py"


def hardware(gpu: int) -> dict[str, Any]:
    return {
        "gpu": torch.cuda.get_device_name(gpu),
        "cpu": torch.cpu.get_capabilities().get("cpu_name"),
        "cores": machine.usable_cores(),
        "system": platform.platform(),
        "python": platform.python_version(),
        "torch": torch.__version__,
        "a3c": a3c.__version__,
    }


def tests(gpu: int) -> dict[str, Any]:
    visible = {"CUDA_VISIBLE_DEVICES": f"GPU-{torch.cuda.get_device_properties(gpu).uuid}"}
    words = [sys.executable, "-m", "pytest", "-q", "--tb=short", str(TESTS)]
    done = subprocess.run(words, env=os.environ | visible, capture_output=True, text=True)
    click.echo(output := done.stdout + done.stderr, err=True)
    return {"passed": done.returncode == 0, "summary": (done.stdout or output).splitlines()[-1]}


def speeds(gpu: int) -> dict[str, Any]:
    """Fastest first. No evaluator runs here."""
    given, before = {"env": PONG, "gpu_ids": (gpu,)}, ceiling(PONG)
    timings = []
    for flags, speed in autotune.timings(new_run({"env": PONG}), given):
        timings.append((" ".join(autotune.words(flags)), speed))
        click.echo(f"{timings[-1][0]}: {speed}", err=True)
    bare = [round(each) for each in (before, ceiling(PONG)) if each]
    ran = [(speed, flags) for flags, speed in timings if not isinstance(speed, str)]
    return {
        "bare_emulators": bare,
        "modes": [
            {"flags": flags, "steps_per_second": round(v), "ratio": round(v / fmean(bare), 3)}
            for v, flags in sorted(ran, reverse=True)
        ],
        "refused": {flags: why for flags, why in timings if isinstance(why, str)},
    }


def times_to_score(flags: list[str], seeds: list[int]) -> list[dict[str, Any]]:
    limit = min(TRAINING_SECONDS / len(seeds), 180)
    flags = [*flags, "--keep-every", "10s", "--target-score", "19", "--max-time", f"{limit:.0f}s"]
    with tempfile.TemporaryDirectory() as scratch:
        trials = [Trial.run(PONG, seed, flags, Path(scratch)) for seed in seeds]
        click.echo("Scoring the snapshots.", err=True)
        return times_to(SCORE, trials)


@click.command(help=__doc__)
@click.option("--gpu-id", type=click.IntRange(min=0), default=0, show_default=True)
@click.option("--seeds", default="1", show_default=True, help="Up to three, separated by commas.")
@click.option("--output", type=click.Path(dir_okay=False, path_type=Path), help="A copy goes here.")
def main(gpu_id: int, seeds: str, output: Path | None) -> None:
    if not re.fullmatch(r"\d+(,\d+){0,2}", seeds):
        raise click.UsageError("--seeds takes one to three numbers, as in 1,2,3.")
    if gpu_id >= machine.gpu_count():
        raise click.UsageError(f"torch {torch.__version__} finds no GPU {gpu_id}.")
    torch.set_num_threads(1)
    report: dict[str, Any] = {"hardware": hardware(gpu_id), "tests": tests(gpu_id)}
    try:
        report |= speeds(gpu_id)
        for fastest in report["modes"][:1]:
            numbers = sorted(set(map(int, seeds.split(","))))
            report["pong"] = times_to_score(fastest["flags"].split(), numbers)
    finally:  # what was measured before a failure belongs in its report
        click.echo(text := json.dumps(report, indent=2))
        if output:
            output.write_text(text + "\n")
    sys.exit(0 if report["tests"]["passed"] and "pong" in report else 1)


if __name__ == "__main__":
    main()
