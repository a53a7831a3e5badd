"""The GPU check: the GPU tests, the speed of each mode and network, and Pong's time to 18.

    python benchmarks/gpu.py --gpu-id 0 --output gpu.json

It is sized for 10 minutes on an idle machine, and needs pytest. Progress goes to standard error,
and the figures to standard output as one JSON object that can be pasted into a report.
With --gpu-id -1, every stage runs on the CPU.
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
VARIANTS: list[autotune.Flags] = [
    {"encoder": "patches"},
    {"preset": "classic"},
    {"core": "transformer"},
    {"algorithm": "n-step-q"},
    {"curiosity": 1.0},
]
TESTS = Path(__file__).parents[1] / "tests" / "system" / "test_gpu.py"


def hardware(gpu: int) -> dict[str, Any]:
    return {
        "gpu": torch.cuda.get_device_name(gpu) if gpu >= 0 else None,
        "cpu": torch.cpu.get_capabilities().get("cpu_name"),
        "cores": machine.usable_cores(),
        "system": platform.platform(),
        "python": platform.python_version(),
        "torch": torch.__version__,
        "a3c": a3c.__version__,
    }


def tests(gpu: int) -> dict[str, Any]:
    card = f"GPU-{torch.cuda.get_device_properties(gpu).uuid}" if gpu >= 0 else ""
    visible = {"CUDA_VISIBLE_DEVICES": card}
    words = [sys.executable, "-m", "pytest", "-q", "--tb=short", str(TESTS)]
    done = subprocess.run(words, env=os.environ | visible, capture_output=True, text=True)
    click.echo(output := done.stdout + done.stderr, err=True)
    return {"passed": done.returncode == 0, "summary": (done.stdout or output).splitlines()[-1]}


def speeds(gpu: int) -> dict[str, Any]:
    """Fastest first, with no evaluator. The variants run as the fastest command does."""
    before, default = ceiling(PONG), new_run({"env": PONG, "gpu_ids": (gpu,)})
    modes = list(autotune.timings(default, {"gpu_ids": (gpu,)}))
    ran = [(flags, speed) for flags, speed in modes if not isinstance(speed, str)]
    ran.sort(key=lambda each: -each[1])
    others = [ran[0][0] | variant for variant in VARIANTS]
    variants = [(flags, autotune.measure(new_run({"env": PONG} | flags))[0]) for flags in others]
    bare = [round(each) for each in (before, ceiling(PONG)) if each]

    def row(flags: autotune.Flags, speed: float) -> dict[str, Any]:
        return {"flags": _text(flags), "steps_per_second": round(speed)} | {
            "ratio": round(speed / fmean(bare), 3)
        }

    return {
        "bare_emulators": bare,
        "modes": [row(*each) for each in ran],
        "variants": [row(*each) for each in variants],
        "refused": {_text(flags): why for flags, why in modes if isinstance(why, str)},
    }


def _text(flags: autotune.Flags) -> str:
    return " ".join(autotune.words(flags))


def times_to_score(flags: list[str], seeds: list[int], max_time: str) -> list[dict[str, Any]]:
    flags = [*flags, "--target-score", "19", "--max-time", max_time]
    with tempfile.TemporaryDirectory() as scratch:
        trials = [Trial.run(PONG, seed, flags, Path(scratch)) for seed in seeds]
        click.echo("Scoring the models.", err=True)
        return times_to(SCORE, trials)


@click.command(help=__doc__)
@click.option("--gpu-id", type=click.IntRange(min=-1), default=0, show_default=True)
@click.option("--seeds", default="1", show_default=True, help="Separated by commas.")
@click.option("--max-time", default="90s", show_default=True, help="Of each seed's training.")
@click.option("--output", type=click.Path(dir_okay=False, path_type=Path), help="A copy goes here.")
def main(gpu_id: int, seeds: str, max_time: str, output: Path | None) -> None:
    if not re.fullmatch(r"\d+(,\d+)*", seeds):
        raise click.UsageError("--seeds takes numbers, as in 1,2,3.")
    if gpu_id >= machine.gpu_count():
        raise click.UsageError(f"torch {torch.__version__} finds no GPU {gpu_id}.")
    torch.set_num_threads(1)
    report: dict[str, Any] = {"hardware": hardware(gpu_id), "tests": tests(gpu_id)}
    try:
        report |= speeds(gpu_id)
        click.echo(f"Training with {(fastest := report['modes'][0]['flags'])}.", err=True)
        numbers = sorted(set(map(int, seeds.split(","))))
        report["pong"] = times_to_score(fastest.split(), numbers, max_time)
    finally:  # what was measured before a failure belongs in its report
        click.echo(text := json.dumps(report, indent=2))
        if output:
            output.write_text(text + "\n")
    sys.exit(0 if report["tests"]["passed"] else 1)


if __name__ == "__main__":
    main()
