"""Sample Factory's APPO on Pong, with the Atari settings that its package ships."""

import json
from typing import Any

from sample_factory.train import make_runner
from sf_examples.atari.train_atari import parse_atari_args, register_atari_components


def report(runner: Any, message: dict[str, Any], policy: int) -> None:
    steps = runner.env_steps.get(policy, 0) // 4  # it counts frames
    print(
        json.dumps({"steps": steps, "scores": [float(message["episodic"]["reward"])]}), flush=True
    )


if __name__ == "__main__":
    register_atari_components()
    _, runner = make_runner(parse_atari_args(["--env=atari_pong", "--device=cpu", "--seed=1"]))
    runner.register_episodic_stats_handler(report)
    runner.init()
    runner.run()
