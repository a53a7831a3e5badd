"""The return and the time of Stable-Baselines3's PPO after a number of steps.

    peers/bin/python benchmarks/peers/sb3_mujoco.py Hopper-v5 1000000 101

The last word is the seed. PPO has its defaults, with normalised observations and rewards. It has
one thread, since its network is too small to gain from more. The time leaves out the 50 fresh
greedy episodes that give the return.
"""

import time

LAUNCHED = time.monotonic()  # before the imports, which a3c's times include too

import json  # noqa: E402
import sys  # noqa: E402

import torch  # noqa: E402
from stable_baselines3 import PPO  # noqa: E402
from stable_baselines3.common.env_util import make_vec_env  # noqa: E402
from stable_baselines3.common.evaluation import evaluate_policy  # noqa: E402
from stable_baselines3.common.vec_env import VecNormalize  # noqa: E402


def main(env_id: str, steps: int, seed: int) -> None:
    torch.set_num_threads(1)
    env = VecNormalize(make_vec_env(env_id, seed=seed))
    model = PPO("MlpPolicy", env, seed=seed, device="cpu").learn(steps)
    seconds = time.monotonic() - LAUNCHED

    fresh = VecNormalize(make_vec_env(env_id, 10, seed=1000), training=False, norm_reward=False)
    fresh.obs_rms = env.obs_rms
    mean = evaluate_policy(model, fresh, 50)[0]
    result = {"seconds_from_launch": round(seconds, 1), "steps": model.num_timesteps}
    print(json.dumps(result | {"greedy": round(float(mean), 2)}))


if __name__ == "__main__":
    main(sys.argv[1], int(sys.argv[2]), int(sys.argv[3]))
