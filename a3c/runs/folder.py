"""A run's folder: where it is, what it holds, and who may write in it."""

import itertools
import platform
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from importlib import metadata
from pathlib import Path
from typing import Any

from filelock import Timeout

from a3c.envs.ids import file_stem
from a3c.errors import InputError
from a3c.runs.files import make_writable_folder, replace_json
from a3c.runs.locks import locked
from a3c.settings import Settings
from a3c.settings.presets import DERIVED_FROM
from a3c.settings.stored import FORMAT_VERSION
from a3c.version import __version__


class RunFolder:
    def __init__(self, path: Path) -> None:
        self.path, self.settings = path, path / "settings.json"
        self.metrics, self.summary = path / "metrics.jsonl", path / "summary.json"
        self.episodes, self.evaluation = path / "episodes.csv", path / "evaluation.json"
        self.best, self.last = path / "best.dat", path / "last.dat"
        self.evaluated = path / "evaluated.dat"  # if `best` holds later weights, with no score
        self.launcher = path / ".launcher"  # names the torchrun that began the run, if one did

    def snapshot(self, step: int) -> Path:
        return self.path / "snapshots" / f"{step:012d}.dat"

    @property
    def has_begun(self) -> bool:
        """False if it was killed while setting up, and so holds nothing to lose."""
        return any(path.exists() for path in (self.last, self.best, self.metrics))

    def anchored(self, saved: dict[str, Any]) -> dict[str, str]:
        """The run's model folder, if it is relative to a directory that we are not in."""
        logs = Path(saved.get("log_dir", "")).parts
        place = self.path.parent.parent.parts
        home = Path(*place[: -len(logs)])
        if not logs or place[-len(logs) :] != logs or home.resolve() == Path.cwd():
            return {}
        return {"save_model_dir": str(home / saved.get("save_model_dir", Settings.save_model_dir))}

    @classmethod
    def at(cls, path: Path) -> "RunFolder":
        """A run's folder, or a file in it, or logs/<Env> for the latest run there."""
        folder = cls(path.parent if path.is_file() else path)
        return folder if folder.has_begun else cls._latest_in(path) or folder

    @classmethod
    def named(cls, log_dir: str, env_id: str, name: str) -> "RunFolder":
        return cls(Path(log_dir).absolute() / file_stem(env_id) / name)

    @classmethod
    def latest(cls, log_dir: str, env_id: str) -> "RunFolder | None":
        return cls._latest_in(Path(log_dir).absolute() / file_stem(env_id))

    @classmethod
    def begun_by(cls, launcher: str, log_dir: str, env_id: str) -> "RunFolder | None":
        runs = map(cls, (Path(log_dir).absolute() / file_stem(env_id)).glob("*"))
        marked = (run for run in runs if run.launcher.exists() and run.has_begun)
        return next((run for run in marked if run.launcher.read_bytes() == launcher.encode()), None)

    @classmethod
    def _latest_in(cls, parent: Path) -> "RunFolder | None":
        runs = map(cls, parent.glob("*"))
        begun = [run for run in runs if run.has_begun and run.settings.exists()]
        return max(begun, key=cls._last_written, default=None)

    @classmethod
    def create(cls, settings: Settings) -> "RunFolder":
        make_writable_folder(Path(settings.log_dir) / file_stem(settings.env), "--log-dir")
        stem = settings.run_name or time.strftime(f"%Y%m%d-%H%M%S-seed{settings.seed}")
        for attempt in itertools.count(1):
            name = stem if attempt == 1 else f"{stem}-{attempt}"
            folder = cls.named(settings.log_dir, settings.env, name)
            try:
                folder.path.mkdir()
            except FileExistsError:
                if not settings.run_name:
                    continue  # another run began in the same second
            break
        return folder

    @contextmanager
    def held(self) -> Iterator[None]:
        """The lock is released even if this process is killed."""
        make_writable_folder(self.path, "--log-dir")
        with ExitStack() as stack:
            try:
                stack.enter_context(locked(self.path / ".lock", wait=False))
            except Timeout:
                raise InputError(
                    f"Another process is training {self.path}. Stop it, or choose another "
                    "--run-name."
                ) from None
            yield

    def write_settings(self, settings: Settings) -> None:
        libraries = ("torch", "gymnasium", "ale-py", "numpy")
        versions = {"a3c": __version__, "python": platform.python_version()}
        versions |= {name: metadata.version(name) for name in libraries}
        about = {"format_version": FORMAT_VERSION, "versions": versions, "command": sys.argv}
        for key, names in [("derived", settings.derived), ("derived_from", DERIVED_FROM)]:
            about[key] = {name: getattr(settings, name) for name in sorted(names)}
        replace_json(self.settings, settings.values | about)

    def write_summary(self, summary: dict[str, Any]) -> None:
        replace_json(self.summary, summary | {"format_version": FORMAT_VERSION})

    def _last_written(self) -> float:
        return (self.metrics if self.metrics.exists() else self.settings).stat().st_mtime
