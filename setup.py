"""The metadata is in setup.cfg. This adds one step to the build."""

import shutil
from pathlib import Path

from setuptools import setup
from setuptools.command.build_py import build_py


class BuildWithData(build_py):
    """The crops and the models are at the root, where people look; an installed copy needs them."""

    def run(self) -> None:
        super().run()
        if self.editable_mode:
            return
        for path in [Path("config.json"), *Path("trained_models/pretrained").glob("*.dat")]:
            target = Path(self.build_lib, "a3c", "data", path)
            target.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(path, target)


setup(cmdclass={"build_py": BuildWithData})
