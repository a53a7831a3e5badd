"""The metadata is in setup.cfg. This adds one step to the build."""

import shutil
from pathlib import Path

from setuptools import setup
from setuptools.command.build_py import build_py


class BuildWithCrops(build_py):
    """config.json is at the root, where people edit it; an installed copy needs it as well."""

    def run(self) -> None:
        super().run()
        if not self.editable_mode:
            shutil.copyfile("config.json", Path(self.build_lib, "a3c", "data", "config.json"))


setup(cmdclass={"build_py": BuildWithCrops})
