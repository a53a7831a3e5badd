"""rl-games' PPO with EnvPool, with the Pong settings that its package ships."""

import json
import sys
from importlib import resources
from typing import Any

import yaml
from rl_games.common.algo_observer import AlgoObserver
from rl_games.torch_runner import Runner


class Report(AlgoObserver):  # type: ignore[misc]
    steps = 0

    def process_infos(self, infos: dict[str, Any], done_indices: Any) -> None:
        self.steps += len(infos["scores"])
        scores = infos["scores"][done_indices.flatten().tolist()].tolist()
        print(json.dumps({"steps": self.steps, "scores": scores}), flush=True)


if __name__ == "__main__":
    shipped = resources.files("rl_games") / "configs/atari/ppo_pong_envpool.yaml"
    settings = yaml.safe_load(shipped.read_bytes())
    layout, config = json.loads(sys.argv[1]), settings["params"]["config"]
    settings["params"]["torch_threads"] = layout["threads"]
    config |= {"device": "cpu", "num_actors": layout["envs"]}
    config["env_config"]["num_threads"] = 1 if layout["serial"] else 0  # 0 is one for each core
    runner = Runner(Report())
    runner.load(settings)
    runner.run({"train": True})
