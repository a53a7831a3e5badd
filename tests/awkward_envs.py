"""Environments with the habits of real ones. Use them as awkward_envs:Exam-v0 and so on."""

import ctypes
import os
import random
import tempfile
import time
from pathlib import Path

import gymnasium as gym
import numpy as np
import torch
from gymnasium.spaces import Box, Dict, Discrete
from toy_envs import Match, Toy

# Returns that are hard to judge


class Exam(Toy):
    """One of 100 questions, and one answer that is right or wrong."""

    observation_space = Discrete(100)

    def observe(self):
        self.question = int(self.np_random.integers(100))
        return self.question

    def outcome(self, action):
        return float(action == self.question // 50), True, {}


class Lottery(Toy):
    """Whatever the agent does, the mean return is 0.5."""

    def __init__(self, chance):
        self.chance = chance

    def outcome(self, action):
        return (self.np_random.random() < self.chance) * 0.5 / self.chance, True, {}


class Doors(Toy):
    """Five doors, each opened by a key that cannot be seen. A wrong key changes nothing."""

    action_space = Discrete(4)

    def __init__(self, penalty=0.0):
        self.penalty = penalty

    def observe(self):
        if self.t == 0:
            self.keys = list(self.np_random.integers(4, size=5))
        return np.float32([len(self.keys), 0])

    def outcome(self, action):
        if action != self.keys[0]:
            return -self.penalty, False, {}
        del self.keys[0]
        return 1.0, not self.keys, {}


class Tightrope(Toy):
    """A wrong move ends the episode. 1,500 right ones, with no reward between, earn 10."""

    def __init__(self, shifting):
        self.shifting = shifting

    def observe(self):
        self.coin = int(self.np_random.integers(2)) if self.shifting else 1
        return np.float32([self.coin, 0])

    def outcome(self, action):
        return 10.0 * (self.t == 1500), action != self.coin or self.t == 1500, {}


class Bluff(Toy):
    """The opponent sees through any move that has been made before."""

    action_space = Discrete(50)

    def observe(self):
        self.moves = self.moves if self.t else []
        return np.zeros(2, np.float32)

    def outcome(self, action):
        self.moves.append(action)
        return float(action not in self.moves[:-1]), self.t == 10, {}


# Observations that are hard to standardise


class Thermostat(Toy):
    """The wanted temperature holds for a whole episode, which is longer than a short trial."""

    def observe(self):
        return np.float32([293 + 2 * self.coin, self.np_random.random()])

    def outcome(self, action):
        return float(action == self.coin) / 1100, self.t == 1100, {}


class LateSignal(Match):
    """For each copy's first 1,200 steps the signal is 0. After that it is tiny."""

    age = 0

    def observe(self):
        self.age += 1
        return np.float32([1e-7 * self.coin * (self.age > 1200), self.np_random.random()])


class Ledger(Match):
    """Shaped like an image, but each column has a unit of its own."""

    def __init__(self, shape, high):
        super().__init__()
        self.observation_space = Box(0, float(high), tuple(shape))

    def observe(self):
        table = np.zeros(self.observation_space.shape, np.float32)
        table[..., 0] = self.np_random.uniform(0, 1e6, table.shape[:-1])
        table.flat[1] = self.coin
        return table


class Wide(Match):
    def __init__(self, parts):
        super().__init__()
        self.observation_space = Dict(
            {str(k): Box(0, 1, (100_000 // parts,)) for k in range(parts)}
        )

    def observe(self):
        return {key: np.ones(box.shape, np.float32) for key, box in self.observation_space.items()}


# Code with side effects


class Consuming(Match):
    """Takes its options out of the containers that it is given."""

    def __init__(self, options=None, queue=None):
        super().__init__(pay=0, offset=options.pop("offset", 1) if options else queue.pop())


class Unseedable(Match):
    """Tosses its coins with the global generators, and writes down each process's first draws."""

    def __init__(self):
        super().__init__()
        if not (path := Path(f"draws-{os.getpid()}.txt")).exists():
            path.write_text(f"{np.random.random()} {random.random()} {torch.rand(()).item()}")

    def observe(self):
        self.coin = (np.random.randint(2) + random.randrange(2) + int(torch.randint(2, ()))) % 2
        return super().observe()


class ClassState(Match):
    """Its copies all count their steps in one list."""

    clock = [0]  # noqa: RUF012

    def observe(self):
        self.clock[0] = self.clock[0] + 1 if self.t else 0
        return np.float32([self.coin, self.clock[0]])


class Exclusive(Match):
    """A process can have only `most` of these open."""

    open_now = 0

    def __init__(self, most=1):
        if Exclusive.open_now >= most:
            raise OSError("the simulator is already running")
        super().__init__(pay=0, offset=1)
        Exclusive.open_now += 1

    def close(self):
        Exclusive.open_now -= 1


class Wandering(Match):
    """Moves into a scratch folder, and expects to find its file there at every step."""

    def __init__(self, when):
        super().__init__()
        self.scratch, self.when = os.path.abspath("scratch"), when
        self.move("__init__")

    def move(self, now):
        if now == self.when:
            os.makedirs(self.scratch, exist_ok=True)
            os.chdir(tempfile.mkdtemp(dir=self.scratch))
            Path("state").touch()

    def reset(self, **options):
        self.move("reset")
        return super().reset(**options)

    def outcome(self, action):
        return float(Path("state").exists()), self.t == 50, {}


class Slow(Match):
    """Holds a licence until close(). Only jobs find it slow, which keeps the tests short."""

    def __init__(self, caller=None, reset=0.0, step=0.0, length=10):
        super().__init__()
        self.length, self.delays = length, {"reset": reset, "step": step}
        if os.getpid() == caller:
            self.delays = dict.fromkeys(self.delays, 0)
        handle, self.licence = tempfile.mkstemp(".licence", dir=".")
        os.close(handle)

    def reset(self, **options):
        time.sleep(self.delays["reset"])
        return super().reset(**options)

    def outcome(self, action):
        time.sleep(self.delays["step"])
        return super().outcome(action)[0], self.t == self.length, {}

    def close(self):
        os.remove(self.licence)


class Unreliable(Match):
    """Every `period`th call of one method raises. A whole episode earns 10."""

    def __init__(self, method, period):
        super().__init__(pay=0, offset=1)
        self.method, self.period, self.calls = method, period, 0

    def maybe_raise(self, method):
        self.calls += method == self.method
        if method == self.method and not self.calls % self.period:
            raise FloatingPointError("no convergence")

    def reset(self, **options):
        self.maybe_raise("reset")
        return super().reset(**options)

    def step(self, action):
        self.maybe_raise("step")
        return super().step(action)


class Talkative(Match):
    def __init__(self, through):
        super().__init__()
        self.through = through

    def step(self, action):
        if self.through == "python":
            print("solver: converged")
        else:
            ctypes.CDLL(None).puts(b"solver: converged")
        return super().step(action)


class Canvas(Match):
    metadata = {"render_modes": ["rgb_array"]}  # noqa: RUF012

    def __init__(self, channels, render_mode=None):
        super().__init__()
        self.channels, self.render_mode = channels, render_mode

    def render(self):
        return np.full((32, 48, *self.channels), 200, np.uint8)


for each in (
    *(
        Exam,
        Lottery,
        Doors,
        Tightrope,
        Bluff,
        Thermostat,
        LateSignal,
        Ledger,
        Wide,
        Consuming,
        Unseedable,
    ),
    *(ClassState, Exclusive, Wandering, Slow, Unreliable, Talkative, Canvas),
):
    gym.register(f"{each.__name__}-v0", each)
