"""The settings of `eval`. Where one has no default, the model knows."""

from a3c.settings.fields import OPTIONS, Option
from a3c.settings.kinds import BOOL, PATH, whole


def _as_in_training(name: str, short: str, text: str) -> Option:
    return Option(None, OPTIONS[name].kind, short, text)


EVAL_OPTIONS = {
    "env": _as_in_training(
        "env", "-ev", "The id to play; with no MODEL, also whose model to take."
    ),
    "num_episodes": Option(100, whole(1, 10**6), "-ne", "Games to play; with --video, 1."),
    "sample": Option(None, BOOL, "", "Sample the actions, however the model was scored."),
    "seed": OPTIONS["seed"]._replace(help="Seeds the games, which training has never seen."),
    "video": Option(None, PATH, "", "Write the games into this .mp4 or .gif file."),
    "render": Option(False, BOOL, "-r", "Show the games in a window."),
    "render_freq": Option(1, whole(1, 10**6), "-rf", "Show or film only one game in so many."),
    "new_gym_eval": Option(
        False, BOOL, "-nge", "Save the scores, and a video of each game, in a folder of --log-dir."
    ),
    "max_episode_length": _as_in_training(
        "max_episode_length", "-mel", "Steps after which a game is cut off."
    ),
    "skip_rate": _as_in_training("skip_rate", "-sk", "Frames per step, for NoFrameskip ids."),
    "env_kwargs": _as_in_training("env_kwargs", "", "Arguments in place of the model's own."),
    "env_config": _as_in_training("env_config", "-evc", "Crops in place of the model's own."),
    "frames": OPTIONS["frames"],
    "hidden_size": _as_in_training("hidden_size", "-hs", "Checked against the model's own."),
    "gpu_id": Option(-1, whole(-1, 1023), "-gid", "The GPU to play on; -1 is the CPU."),
    "load_model_dir": OPTIONS["load_model_dir"]._replace(help="Where to look with no MODEL."),
    "log_dir": Option(None, PATH, "-lgd", "Folder of <Env>_mon_log: logs, or none from Python."),
}
