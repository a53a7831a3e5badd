"""An Atari game, driven through the emulator's own interface."""

import statistics
from dataclasses import dataclass
from typing import Any

import gymnasium as gym
import numpy as np
from ale_py import Action, ALEInterface, LoggerMode, roms

from a3c.arrays import Array
from a3c.envs.atari.crops import Crop
from a3c.envs.atari.frames import FramePair, PlayerFrames
from a3c.envs.atari.player import Player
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
class AtariConfig:
    """How a game is played, according to its id, --skip-rate and --env-kwargs."""

    game: str
    rom: str
    skips: tuple[int, ...]
    own_skip: bool
    sticky: float
    full_action_space: bool
    mode: int | None
    difficulty: int | None
    always_fires: bool = False  # see EnvConfig for these
    sticky_serve: bool = False

    @classmethod
    def of(cls, atari: AtariId, skip_rate: int, kwargs: dict[str, Any]) -> "AtariConfig":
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

    action_space: gym.spaces.Discrete[np.int64]

    def __init__(self, config: AtariConfig, crop: Crop | None, render: bool) -> None:
        self.ale, self.config = _emulator(config), config
        self.render_mode = "rgb_array" if render else None
        steps_per_second = _FRAMES_PER_SECOND / statistics.fmean(config.skips)
        self.metadata = {"render_modes": ["rgb_array"], "render_fps": steps_per_second}
        self._earlier_screen = self.ale.getScreenRGB() if render else None
        self.actions = list(
            self.ale.getLegalActionSet()
            if config.full_action_space
            else self.ale.getMinimalActionSet()
        )
        self.frames = FramePair(self.ale, crop)
        waits = config.always_fires or config.game in _WAIT_FOR_FIRE
        self._serve_actions = [Action.FIRE] if waits and Action.FIRE in self.actions else []
        self._just_loaded = self._starts_with_noops = True
        self.observation_space = self.frames.space
        self.action_space = gym.spaces.Discrete(len(self.actions))
        self._lives = 0
        self._pressed = Action.NOOP
        self._reward = 0.0  # since the last step, including any earned during a reset or a serve

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Array, dict[str, Any]]:
        super().reset(seed=seed)
        if seed is not None and not self._just_loaded:
            _load(self.ale, self.config)  # in some games, state survives the console's reset
        self._just_loaded = False
        self.ale.reset_game()
        self._reward, self._pressed = 0.0, Action.NOOP
        self.frames.reset()
        if self._starts_with_noops:
            self._hold(Action.NOOP, int(self.np_random.integers(1, _MAX_NOOPS + 1)))
        self._serve()
        self._lives = self.ale.lives()
        return self.frames.observe(first=True), {}

    def step(self, action: Any) -> tuple[Array, float, bool, bool, dict[str, Any]]:
        self._hold(self.actions[action], self._skip())
        life_lost = self.ale.lives() < self._lives
        if plays_on := life_lost and not self.ale.game_over():
            self._hold(Action.NOOP, self._press_frames())
            self._serve()
        self._lives = self.ale.lives()
        reward, self._reward = self._reward, 0.0
        observation = self.frames.observe(first=plays_on)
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
        skips = self.config.skips
        return skips[0] if len(skips) == 1 else skips[int(self.np_random.random() * len(skips))]

    def _press_frames(self) -> int:
        """How long an action is held that is not the agent's."""
        return 1

    def _hold(self, action: Action, frames: int) -> None:
        """Hold an action down. Reading the screen is slow, so only the last frames are read."""
        sticky = self.config.sticky
        for left in reversed(range(frames)):
            if not sticky or self.np_random.random() >= sticky:
                self._pressed = action
            if self._earlier_screen is not None:
                self.ale.getScreenRGB(self._earlier_screen)
            self._reward += self.ale.act(self._pressed)
            if left < self.frames.depth:
                self.frames.grab()

    def _serve(self) -> None:
        """Some games wait for FIRE, which a greedy agent might never press."""
        for action in self._serve_actions:
            if not self.config.sticky_serve:
                self._pressed = action  # so that a sticky frame repeats this action
            self._hold(action, self._press_frames())


class PlayerAtariEnv(AtariEnv):
    """Its observations also mark the player's position."""

    def __init__(
        self, config: AtariConfig, crop: Crop | None, render: bool, player: Player | None
    ) -> None:
        super().__init__(config, crop, render)
        self.frames = PlayerFrames(self.ale, crop, player)
        self.observation_space = self.frames.space


def _emulator(config: AtariConfig) -> ALEInterface:
    ALEInterface.setLoggerMode(LoggerMode.Error)
    ale = ALEInterface()
    # We draw sticky actions ourselves: the emulator takes a new seed only by reloading the ROM.
    ale.setFloat("repeat_action_probability", 0.0)
    ale.setInt("random_seed", 0)
    _load(ale, config)
    return ale


def _load(ale: ALEInterface, config: AtariConfig) -> None:
    ale.loadROM(str(roms.get_rom_path(config.rom)))
    for name, value, allowed, choose in [
        ("mode", config.mode, ale.getAvailableModes(), ale.setMode),
        ("difficulty", config.difficulty, ale.getAvailableDifficulties(), ale.setDifficulty),
    ]:
        if value is None:
            continue
        if value not in allowed:
            raise InputError(f"--env-kwargs: the {name} of {config.game} is one of {allowed}.")
        choose(value)
