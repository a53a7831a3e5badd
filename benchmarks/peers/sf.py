"""Sample Factory's APPO on Pong, with the Atari settings that its package ships."""

import json
import math
import sys
from typing import Any

import torch
from sample_factory.algo.runners.runner import AlgoObserver
from sample_factory.train import make_runner
from sf_examples.atari.train_atari import parse_atari_args, register_atari_components


def report(runner: Any, scores: list[float]) -> None:
    steps = runner.env_steps.get(0, 0) // 4  # it counts frames
    print(json.dumps({"steps": steps, "scores": scores}), flush=True)


def report_game(runner: Any, message: dict[str, Any], policy: int) -> None:
    report(runner, [float(message["episodic"]["reward"])])


class ReportSteps(AlgoObserver):  # type: ignore[misc]
    def on_training_step(self, runner: Any, iteration: int) -> None:
        report(runner, [])


if __name__ == "__main__":
    layout = json.loads(sys.argv[1])
    torch.set_num_threads(layout["threads"])
    workers = 1 if layout["serial"] else math.gcd(layout["envs"], layout["cores"])
    flags = ["--env=atari_pong", "--device=cpu", "--seed=1", f"--serial_mode={layout['serial']}"]
    flags += [f"--num_workers={workers}", f"--num_envs_per_worker={layout['envs'] // workers}"]
    flags += ["--decorrelate_envs_on_one_worker=False"]  # which would report parts of games
    register_atari_components()
    _, runner = make_runner(parse_atari_args(flags))
    runner.register_episodic_stats_handler(report_game)
    runner.register_observer(ReportSteps())
    runner.init()
    runner.run()
