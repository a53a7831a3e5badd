"""Stable-Baselines3's PPO, with its defaults, until it averages a score over 50 fresh games.

    peers/bin/python benchmarks/peers/sb3_control.py Pendulum-v1 -200 300

The last word is the limit in seconds. The model is tried every 10 s, with the clock stopped.
"""

import time

LAUNCHED = time.monotonic()  # before the imports, which a3c's times include too

import json  # noqa: E402
import os  # noqa: E402
import sys  # noqa: E402

import gymnasium as gym  # noqa: E402
from stable_baselines3 import PPO  # noqa: E402
from stable_baselines3.common.env_util import make_vec_env  # noqa: E402
from stable_baselines3.common.evaluation import evaluate_policy  # noqa: E402


def main(env_id: str, score: float, limit: float) -> None:
    sys.path.append(os.getcwd())
    env = gym.make(env_id)
    several = isinstance(env.observation_space, gym.spaces.Dict)
    model = PPO("MultiInputPolicy" if several else "MlpPolicy", env, seed=1)
    games = make_vec_env(lambda: gym.make(env_id), 10, seed=1000)
    seconds, mean = time.monotonic() - LAUNCHED, -float("inf")
    while mean < score and seconds < limit:
        began = time.monotonic()
        while time.monotonic() - began < min(10, limit - seconds):
            model.learn(model.n_steps, reset_num_timesteps=False)
        seconds += time.monotonic() - began
        mean = evaluate_policy(model, games, 50)[0]
    result = {"reached": bool(mean >= score), "seconds_from_launch": round(seconds, 1)}
    print(json.dumps(result | {"steps": model.num_timesteps, "greedy": round(float(mean), 2)}))


if __name__ == "__main__":
    main(sys.argv[1], float(sys.argv[2]), float(sys.argv[3]))
