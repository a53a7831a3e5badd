"""An Atari game, driven through the emulator's own interface."""

import statistics
from dataclasses import dataclass
from typing import Any

import gymnasium as gym
import numpy as np
from ale_py import Action, ALEInterface, LoggerMode, roms

from a3c.arrays import Array
from a3c.envs.crops import Crop
from a3c.envs.frames import ClassicFrames, FastFrames, FrameStats
from a3c.envs.ids import AtariId
from a3c.errors import InputError
from a3c.settings.kinds import BOOL, number, whole, wholes

_KWARGS = {
    "mode": whole(0, 1000),
    "difficulty": whole(0, 3),
    "frameskip": wholes(1, 100),
    "repeat_action_probability": number(0, 1),
    "full_action_space": BOOL,
}
_MAX_NOOPS = 30
_FRAMES_PER_SECOND = 60
# These stand still until FIRE is pressed, which then only starts play. In other games it is a move.
_WAIT_FOR_FIRE = ("Breakout", "DonkeyKong")


@dataclass(frozen=True)
class Rules:
    """How a game is played, once its id, --skip-rate and --env-kwargs have had their say."""

    game: str
    rom: str
    skips: tuple[int, ...]
    own_skip: bool
    sticky: float
    full_action_space: bool
    mode: int | None
    difficulty: int | None

    @classmethod
    def of(cls, atari: AtariId, skip_rate: int, kwargs: dict[str, Any]) -> "Rules":
        if unknown := sorted(set(kwargs) - set(_KWARGS)):
            raise InputError(f"--env-kwargs: Atari takes {', '.join(_KWARGS)}; not {unknown[0]}.")
        given = {key: _KWARGS[key].read(kwargs[key], f"--env-kwargs: {key}") for key in kwargs}
        skips: tuple[int, ...] = given.get("frameskip") or atari.skips or ()
        if "frameskip" in given and len(skips) > 1:  # [low, high), as Gymnasium has it
            skips = tuple(range(skips[0], skips[1]))
            if not skips:
                raise InputError("--env-kwargs: frameskip must be a number, or [low, high].")
        return cls(
            game=atari.game,
            rom=atari.rom,
            skips=skips or (skip_rate,),
            own_skip=bool(skips),
            sticky=given.get("repeat_action_probability", atari.sticky),
            full_action_space=given.get("full_action_space", False),
            mode=given.get("mode"),
            difficulty=given.get("difficulty"),
        )


class AtariEnv(gym.Env[Array, Any]):
    """An episode is a whole game. A lost life shows as `info["life_lost"]`, and play goes on."""

    def __init__(
        self,
        rules: Rules,
        style: str,
        crop: Crop | None,
        stats: FrameStats,
        *,
        six_actions: bool,
        always_fires: bool,
        sticky_serve: bool,
        drawn: bool,
    ) -> None:
        self.ale = _emulator(rules)
        self.render_mode = "rgb_array" if drawn else None
        steps_per_second = _FRAMES_PER_SECOND / statistics.fmean(rules.skips)
        self.metadata = {"render_modes": ["rgb_array"], "render_fps": steps_per_second}
        self._earlier_screen = self.ale.getScreenRGB() if drawn else None
        self._rules, self._fast = rules, style == "fast"
        self._actions = list(
            self.ale.getLegalActionSet()
            if rules.full_action_space
            else self.ale.getMinimalActionSet()
        )
        if six_actions:  # Breakout, until May 2017
            self._actions += [Action.RIGHTFIRE, Action.LEFTFIRE]
        self._frames: FastFrames | ClassicFrames
        if self._fast:
            self._frames = FastFrames(self.ale, crop)
        else:
            assert crop is not None
            self._frames = ClassicFrames(self.ale, crop, stats, style, pooled=not rules.own_skip)
        self._serves = Action.FIRE in self._actions and (
            always_fires or rules.game in _WAIT_FOR_FIRE
        )
        self._sticky_serve, self._just_loaded = sticky_serve, True
        self.observation_space = self._frames.space
        self.action_space = gym.spaces.Discrete(len(self._actions))
        self._lives = 0
        self._pressed = Action.NOOP
        self._reward = 0.0  # earned since a step last reported, so that the score misses nothing

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Array, dict[str, Any]]:
        super().reset(seed=seed)
        if seed is not None and not self._just_loaded:
            _load(self.ale, self._rules)  # in some games, state survives the console's reset
        self._just_loaded = False
        self.ale.reset_game()
        self._reward, self._pressed = 0.0, Action.NOOP
        for _ in range(self._frames.depth):
            self._frames.grab()
        if self._fast or not self._rules.own_skip:
            self._hold(Action.NOOP, int(self.np_random.integers(1, _MAX_NOOPS + 1)))
        self._serve()
        self._lives = self.ale.lives()
        return self._frames.observe(first=True), {}

    def step(self, action: Any) -> tuple[Array, float, bool, bool, dict[str, Any]]:
        self._hold(self._actions[action], self._skip())
        life_lost = self.ale.lives() < self._lives and not self.ale.game_over()
        if life_lost:
            self._hold(Action.NOOP, 1 if self._fast else self._skip())
            self._serve()
        self._lives = self.ale.lives()
        reward, self._reward = self._reward, 0.0
        observation = self._frames.observe(first=life_lost)
        return observation, reward, self.ale.game_over(), False, {"life_lost": life_lost}

    def render(self) -> Any:
        """Games draw some objects on alternate frames only, so each pixel is from whichever of
        the last two stands out more."""
        screen = self.ale.getScreenRGB()
        if self._earlier_screen is None:
            return screen
        background = np.median(screen[::8, ::8], axis=(0, 1)).astype(np.int16)
        now, before = (np.abs(each - background).sum(2) for each in (screen, self._earlier_screen))
        return np.where((before > now)[..., None], self._earlier_screen, screen)

    def _skip(self) -> int:
        skips = self._rules.skips
        return skips[0] if len(skips) == 1 else skips[int(self.np_random.random() * len(skips))]

    def _hold(self, action: Action, frames: int) -> None:
        """Hold an action down. Reading the screen is dear, so only the last frames are read."""
        sticky = self._rules.sticky
        for left in reversed(range(frames)):
            if not sticky or self.np_random.random() >= sticky:
                self._pressed = action
            if self._earlier_screen is not None:
                self.ale.getScreenRGB(self._earlier_screen)
            self._reward += self.ale.act(self._pressed)
            if left < self._frames.depth:
                self._frames.grab()

    def _serve(self) -> None:
        """Some games wait for FIRE, which a greedy agent might never press."""
        if not self._serves:
            return
        for action in [Action.FIRE] if self._fast else self._actions[1:3]:
            if not self._sticky_serve:
                self._pressed = action  # so that a sticky frame repeats this action
            self._hold(action, 1 if self._fast else self._skip())


def _emulator(rules: Rules) -> ALEInterface:
    ALEInterface.setLoggerMode(LoggerMode.Error)
    ale = ALEInterface()
    # We draw sticky actions ourselves: the emulator takes a new seed only by reloading the ROM.
    ale.setFloat("repeat_action_probability", 0.0)
    ale.setInt("random_seed", 0)
    _load(ale, rules)
    return ale


def _load(ale: ALEInterface, rules: Rules) -> None:
    ale.loadROM(str(roms.get_rom_path(rules.rom)))
    for name, value, allowed, choose in [
        ("mode", rules.mode, ale.getAvailableModes(), ale.setMode),
        ("difficulty", rules.difficulty, ale.getAvailableDifficulties(), ale.setDifficulty),
    ]:
        if value is None:
            continue
        if value not in allowed:
            raise InputError(f"--env-kwargs: the {name} of {rules.game} is one of {allowed}.")
        choose(value)
