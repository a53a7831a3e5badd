"""An environment as plain data, which is saved with the model."""

import math
from dataclasses import dataclass, field, replace
from typing import Any

from a3c.envs.actions import ActionSpec
from a3c.envs.atari.classic import UNLISTED_CROP, YEARS
from a3c.envs.atari.crops import Crop, crop_for
from a3c.envs.atari.env import AtariConfig
from a3c.envs.atari.player import Player
from a3c.envs.atari.player_search import search_for_player
from a3c.envs.atari.scores import Reference, reference_scores
from a3c.envs.ids import atari_id, registered
from a3c.envs.observations import ObservationSpec
from a3c.settings import Settings

_ATARI_FRAME_CAP = 108_000  # half an hour of play, as in published results


@dataclass(frozen=True)
class EnvConfig:
    id: str
    kwargs: dict[str, Any] = field(default_factory=dict)
    max_episode_length: int | None = None
    wrappers: tuple[str, ...] = ()  # each is the text of a settings.calls.Call
    log_info: tuple[str, ...] = ()  # keys of info
    # Outside Atari:
    fallback_cap: int = 100_000  # steps in an episode, where nothing else sets a limit
    max_copies: int | None = None  # as many as training opened in one process
    # For Atari only:
    skip_rate: int = 4
    frames: str = "pair"  # or "player", or one of classic.YEARS
    crop: Crop | None = None
    player: Player | None = None  # with the frames "player", unless none was found
    frame_stats: tuple[float, float, int] = (0.0, 0.0, 0)  # of classic.FrameStats
    six_actions: bool = False
    always_fires: bool = False  # for older models: FIRE is pressed in every game that has it
    sticky_serve: bool = False  # for older models: a sticky action can take that press's place

    @classmethod
    def of(cls, settings: Settings) -> "EnvConfig":
        kwargs, wrappers = settings.env_kwargs or {}, settings.wrapper or ()
        config = cls(
            settings.env, kwargs, settings.max_episode_length, wrappers, settings.log_info or ()
        )
        if atari_id(config.id):
            config = replace(config, skip_rate=settings.skip_rate, frames=settings.preprocessing)
        return config.with_crop(settings.env_config)

    def with_crop(self, path: str | None) -> "EnvConfig":
        """From that file of crops, or from the project's."""
        if not (atari := atari_id(self.id)):
            return self
        unlisted = UNLISTED_CROP if self.frames in YEARS else None
        return replace(self, crop=crop_for(atari.game, path) or unlisted)

    def with_player(self) -> "EnvConfig":
        """Search the game for its player, if the frames mark one. This takes about a second."""
        if self.frames != "player" or not (atari := self.atari):
            return self
        return replace(self, player=search_for_player(atari, self.crop))

    @property
    def atari(self) -> AtariConfig | None:
        """None unless this is an Atari game."""
        atari = atari_id(self.id)
        return AtariConfig.of(atari, self.skip_rate, self.kwargs) if atari else None

    @property
    def time_limit(self) -> int | None:
        """The limit on an episode's steps that the user or the environment has set, if any."""
        if self.max_episode_length:
            return self.max_episode_length
        if atari := self.atari:
            return math.ceil(_ATARI_FRAME_CAP * len(atari.skips) / sum(atari.skips))
        return self.kwargs.get("max_episode_steps") or registered(self.id).max_episode_steps

    @property
    def episode_cap(self) -> int:
        return self.time_limit or self.fallback_cap

    @property
    def cap_warning(self) -> str:
        """What to say when an episode reaches the fallback cap."""
        return (
            f"An episode was truncated after {self.fallback_cap:,} steps. That limit is a3c's own, "
            f"since {self.id} registers none. Set another with --max-episode-length."
        )

    @property
    def reference_scores(self) -> Reference | None:
        """A wrapper may change the rewards or the rules."""
        return None if self.wrappers else reference_scores(self.id, self.kwargs)

    @property
    def reward_threshold(self) -> float | None:
        """The return at which Gymnasium counts the task as solved, if the task is unchanged."""
        if self.atari or self.wrappers or self.kwargs or self.max_episode_length:
            return None
        threshold = registered(self.id).reward_threshold
        return float(threshold) if threshold is not None and math.isfinite(threshold) else None

    def facts(self, observations: ObservationSpec, actions: ActionSpec) -> dict[str, Any]:
        """What the id implies, for the record and for the start-up message."""
        atari, reference = self.atari, self.reference_scores
        return {
            "env": self.id,
            "game": atari and atari.game,
            "skip": atari and list(atari.skips),
            "sticky": atari and atari.sticky,
            "crop": self.crop and [self.crop.rows.start, self.crop.rows.stop],
            "player_grey": self.player and self.player.grey,
            "wrappers": list(self.wrappers),
            "observations": str(observations),
            "ignored_observations": list(observations.ignored),
            "actions": actions.outputs,
            "action_space": str(actions),
            "action_masks": actions.masked,
            "continuous": actions.continuous,
            "episode_cap": self.episode_cap,
            "reward_threshold": self.reward_threshold,
            "random_score": reference and reference.random,
            "human_score": reference and reference.human,
        }
