"""Make .venv and install a3c in it, with a torch that suits the machine. Needs only Python.

python tools/bootstrap.py [--torch auto|cpu|cuda] [--dev]
"""

import argparse
import shutil
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
PYTHON = ROOT / ".venv" / ("Scripts/python.exe" if sys.platform == "win32" else "bin/python")
TORCH = "torch==2.13.0"  # the release that the tests and the figures in docs/ ran on
TORCH_INDEX = "https://download.pytorch.org/whl"


def has_gpu() -> bool:
    tool = shutil.which("nvidia-smi")
    works = tool is not None and subprocess.run([tool, "-L"], capture_output=True).returncode == 0
    return works or Path("/dev/nvidiactl").exists()


def torch_sources(platform: str, gpu: bool) -> list[list[str]]:
    """Arguments for pip, best first. PyPI's own build has CUDA on Linux, and none elsewhere."""
    if platform == "win32" and gpu:
        return [[TORCH, "--index-url", f"{TORCH_INDEX}/cu130"]]
    if platform == "linux" and not gpu:
        # A mirror that pip already knows; then torch's own index; last, gigabytes of CUDA.
        return [[f"{TORCH}+cpu"], [TORCH, "--index-url", f"{TORCH_INDEX}/cpu"], [TORCH]]
    return [[TORCH]]


def pip_install(*arguments: str, silent: bool = False) -> bool:
    command = [str(PYTHON), "-m", "pip", "install", *arguments]
    return subprocess.run(command, stderr=subprocess.DEVNULL if silent else None).returncode == 0


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--torch", choices=["auto", "cpu", "cuda"], default="auto")
    parser.add_argument("--dev", action="store_true", help="add the test and lint tools")
    options = parser.parse_args()
    if sys.version_info < (3, 10):  # noqa: UP036
        sys.exit("a3c needs Python 3.10 or later.")
    if not PYTHON.with_name("pip" + PYTHON.suffix).exists():
        venv.create(ROOT / ".venv", with_pip=True, symlinks=sys.platform != "win32")

    # A torch that is already there is the user's own choice.
    if subprocess.run([PYTHON, "-m", "pip", "show", "torch"], capture_output=True).returncode:
        gpu = has_gpu() if options.torch == "auto" else options.torch == "cuda"
        *preferred, last = torch_sources(sys.platform, gpu)
        if not (any(pip_install(*each, silent=True) for each in preferred) or pip_install(*last)):
            sys.exit(f"Could not install {TORCH}. Put torch 2.11 or later in .venv and try again.")
    if not pip_install("-e", f"{ROOT}[media,dev]" if options.dev else f"{ROOT}[media]"):
        sys.exit("Could not install a3c: see pip's message above.")


if __name__ == "__main__":
    main()
