"""Stable-Baselines3's A2C or PPO on Pong, with the Atari settings of rl-baselines3-zoo."""

import json
import sys
from typing import Any

import ale_py  # noqa: F401  (registers the games)
import torch
from stable_baselines3 import A2C, PPO
from stable_baselines3.common.env_util import make_atari_env
from stable_baselines3.common.sb2_compat.rmsprop_tf_like import RMSpropTFLike
from stable_baselines3.common.vec_env import DummyVecEnv, SubprocVecEnv, VecFrameStack


def report(variables: dict[str, Any], _: object) -> bool:
    scores = [float(info["episode"]["r"]) for info in variables["infos"] if "episode" in info]
    print(json.dumps({"steps": variables["self"].num_timesteps, "scores": scores}), flush=True)
    return True


if __name__ == "__main__":
    if sys.argv[2:] not in (["a2c"], ["ppo"]):
        sys.exit("Name the algorithm: a2c or ppo.")
    layout = json.loads(sys.argv[1])
    torch.set_num_threads(layout["threads"])
    vector = DummyVecEnv if layout["serial"] else SubprocVecEnv
    envs = make_atari_env("PongNoFrameskip-v4", layout["envs"], seed=1, vec_env_cls=vector)
    pong = VecFrameStack(envs, 4)
    if sys.argv[2] == "a2c":
        optimizer = {"optimizer_class": RMSpropTFLike, "optimizer_kwargs": {"eps": 1e-5}}
        model = A2C("CnnPolicy", pong, ent_coef=0.01, vf_coef=0.25, policy_kwargs=optimizer, seed=1)
    else:
        model = PPO(
            "CnnPolicy",
            pong,
            n_steps=128,
            n_epochs=4,
            batch_size=256,
            learning_rate=lambda left: 2.5e-4 * left,
            clip_range=lambda left: 0.1 * left,
            ent_coef=0.01,
            seed=1,
        )
    model.learn(10_000_000, report)
