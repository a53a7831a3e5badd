"""Make .venv and install a3c in it, with a torch that suits the machine. Needs only Python.

python tools/bootstrap.py [--torch auto|cpu|cuda|cu126|cu129|cu130] [--dev]
"""

import argparse
import re
import shutil
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
PYTHON = ROOT / ".venv" / ("Scripts/python.exe" if sys.platform == "win32" else "bin/python")
OLDEST, TESTED = "2.11", "2.13.0"  # the tests and the figures in docs/ ran on the second
TORCH_INDEX = "https://download.pytorch.org/whl"
BUILDS = ["cpu", "cu126", "cu129", "cu130"]


def ask_nvidia_smi(*arguments: str) -> str:
    """Empty if there is no NVIDIA driver, or it cannot answer."""
    if not (tool := shutil.which("nvidia-smi")):
        return ""
    done = subprocess.run([tool, *arguments], capture_output=True, text=True)
    return "" if done.returncode else done.stdout


def build_for(choice: str) -> str:
    if choice in BUILDS:
        return choice
    listed = ask_nvidia_smi("-L")
    if choice == "auto" and not (listed or Path("/dev/nvidiactl").exists()):
        return "cpu"
    answer = ask_nvidia_smi("--query-gpu=compute_cap,driver_version", "--format=csv,noheader")
    if not (cards := re.findall(r"(\d+\.\d+), (\d+)", answer)):
        # Only an old driver lists its cards and does not know that query.
        return "cu126" if listed else "cu130"
    capabilities, driver = [float(capability) for capability, _ in cards], int(cards[0][1])
    # CUDA 13 needs driver 580, and has nothing for cards before Turing (7.5). The build for 12.6
    # has nothing for Blackwell (10.0) and later.
    if min(capabilities) >= 7.5 and driver >= 580:
        return "cu130"
    return "cu129" if min(capabilities) >= 10 else "cu126"


def torch_sources(platform: str, build: str) -> list[list[str]]:
    """Arguments for pip, best first."""
    if platform == "darwin":  # the later releases have no wheel for macOS 13
        return [[f"torch>={OLDEST},<={TESTED}"]]
    # With == pip would take, or keep, any build of that version.
    pypi, named = [f"torch==={TESTED}"], [f"torch=={TESTED}+{build}"]
    if build == ("cu130" if platform == "linux" else "cpu"):  # which PyPI's own build is
        return [pypi]
    # A mirror that pip already knows; then torch's own index; last, gigabytes of unused CUDA.
    sources = [named, [*named, "--index-url", f"{TORCH_INDEX}/{build}"]]
    return [*sources, pypi] if build == "cpu" else sources


def installed_build() -> str | None:
    code = "import torch; print(torch.version.cuda or '')"
    done = subprocess.run([PYTHON, "-c", code], capture_output=True, text=True)
    cuda = done.stdout.strip().replace(".", "")
    return None if done.returncode else f"cu{cuda}" if cuda else "cpu"


def pip_install(*arguments: str, silent: bool = False) -> bool:
    command = [str(PYTHON), "-m", "pip", "install", *arguments]
    return subprocess.run(command, stderr=subprocess.DEVNULL if silent else None).returncode == 0


def install(choice: str, *, dev: bool) -> None:
    # The pip that comes with Python 3.10 rejects a package on torch's index.
    pip_install("pip>=24", silent=True)
    build, present = build_for(choice), installed_build()
    # Unless another is asked for, a torch that is already there is the user's own choice.
    if present is None or (choice != "auto" and present != build):
        *preferred, last = torch_sources(sys.platform, build)
        if not (any(pip_install(*each, silent=True) for each in preferred) or pip_install(*last)):
            sys.exit(f"Could not install {last[0]}. Put torch {OLDEST} or later in .venv.")
    if not pip_install("-e", f"{ROOT}[media,export,dev]" if dev else f"{ROOT}[media]"):
        sys.exit("Could not install a3c: see pip's message above.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--torch", choices=["auto", "cuda", *BUILDS], default="auto")
    parser.add_argument("--dev", action="store_true", help="add the test and lint tools")
    options = parser.parse_args()
    if sys.version_info < (3, 10):  # noqa: UP036
        sys.exit("a3c needs Python 3.10 or later.")
    if not PYTHON.with_name("pip" + PYTHON.suffix).exists():
        venv.create(ROOT / ".venv", with_pip=True, symlinks=sys.platform != "win32")
    install(options.torch, dev=options.dev)


if __name__ == "__main__":
    main()
