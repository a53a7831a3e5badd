"""The settings of `eval`. Those with no default are taken from the model."""

from a3c.settings.fields import OPTIONS, Option
from a3c.settings.kinds import BOOL, PATH, whole


def _as_in_training(name: str, short: str, text: str) -> Option:
    return Option(None, OPTIONS[name].kind, short, text)


EVAL_TOPICS = {"env": "Model and environment", "num_episodes": "Episodes", "video": "Output"}
EVAL_OPTIONS = {
    "env": _as_in_training("env", "-ev", "The id to play. With no MODEL, its model is loaded."),
    "load_model_dir": OPTIONS["load_model_dir"]._replace(help="Where to look with no MODEL."),
    "env_kwargs": _as_in_training("env_kwargs", "", "Arguments in place of the model's own."),
    "wrapper": _as_in_training("wrapper", "", "One of the model's wrappers, or a further one."),
    "encoder": _as_in_training("encoder", "", "The model's encoder, if it is your own class."),
    "env_config": _as_in_training("env_config", "-evc", "Crops in place of the model's own."),
    "skip_rate": _as_in_training("skip_rate", "-sk", "Frames per step, for NoFrameskip ids."),
    "frames": OPTIONS["frames"],
    "hidden_size": _as_in_training("hidden_size", "-hs", "Checked against the model's own."),
    "gpu_id": Option(-1, whole(-1, 1023), "-gid", "The GPU to play on; -1 is the CPU."),
    "num_episodes": Option(100, whole(1, 10**6), "-ne", "Episodes to play; with --video, 1."),
    "max_episode_length": _as_in_training(
        "max_episode_length", "-mel", "Truncate episodes at this length."
    ),
    "seed": OPTIONS["seed"]._replace(help="Seeds the episodes, which differ from training's."),
    "sample": Option(None, BOOL, "", "Sample the actions, however the model was scored."),
    "video": Option(None, PATH, "", "Write the episodes into this .mp4 or .gif file."),
    "render": Option(False, BOOL, "-r", "Show the episodes in a window."),
    "render_freq": Option(1, whole(1, 10**6), "-rf", "Show or record only every Nth episode."),
    "new_gym_eval": Option(
        False, BOOL, "-nge", "Save the returns, and a video of each episode, under --log-dir."
    ),
    "log_info": _as_in_training("log_info", "", "Keys of info to average, in place of the run's."),
    "log_dir": Option(None, PATH, "-lgd", "Folder of <Env>_mon_log: logs, or none from Python."),
}
