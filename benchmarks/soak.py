"""Memory and open files of a whole run, all processes together, once a minute. Linux only.

    python benchmarks/soak.py --minutes 60 --env MsPacman-v0 --workers 16 --gpu-ids 0

Other flags go to the trainer. `proportional_mb` counts a shared page once. `data_mb` is the part of
it that is not a file's, so it does not move when the kernel drops pages of a library, or when
another program loads the same one.
"""

import json
import re
import signal
import subprocess
import sys
import time
from pathlib import Path

import click
import psutil


def measure(parent: psutil.Process) -> dict[str, float]:
    processes = [parent, *parent.children(recursive=True)]
    sizes = "".join(Path(f"/proc/{each.pid}/smaps_rollup").read_text() for each in processes)

    def megabytes(field: str) -> float:
        found = re.findall(rf"^{field}: +(\d+) kB", sizes, re.MULTILINE)
        return round(sum(map(int, found)) * 1024 / 1e6, 1)

    return {
        "processes": len(processes),
        "proportional_mb": megabytes("Pss"),
        "data_mb": megabytes("Pss_(?:Anon|Shmem)"),
        "resident_mb": megabytes("Rss"),
        "open_files": sum(process.num_fds() for process in processes),
    }


@click.command(context_settings={"ignore_unknown_options": True}, help=__doc__)
@click.option("--minutes", type=click.IntRange(min=6), default=60, show_default=True)
@click.argument("flags", nargs=-1, type=click.UNPROCESSED)
def main(minutes: int, flags: tuple[str, ...]) -> None:
    trainer = subprocess.Popen([sys.executable, "-m", "a3c", *flags], stdout=subprocess.DEVNULL)
    began, samples = time.monotonic(), []
    try:
        for minute in range(1, minutes + 1):
            time.sleep(max(0, began + 60 * minute - time.monotonic()))
            if trainer.poll() is not None:
                raise click.ClickException("The run ended early.")
            samples.append(measure(psutil.Process(trainer.pid)))
            click.echo(json.dumps({"minute": minute, **samples[-1]}))
    finally:
        trainer.send_signal(signal.SIGINT)
        trainer.wait()
    for name in ("proportional_mb", "data_mb", "resident_mb", "open_files"):
        growth = samples[-1][name] / samples[4][name] - 1
        click.echo(f"{name}: {growth:+.2%} from minute 5 to minute {minutes}")


if __name__ == "__main__":
    main()
