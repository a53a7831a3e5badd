"""Draw our Pong curves beside the peers'. Needs matplotlib.

    python benchmarks/plot.py benchmarks/results docs/pong.png

Files named a3c-*.csv are ours, from time_to_score.py; the others are from peer.py.
"""

from pathlib import Path

import click
from curves import read_curve
from matplotlib.figure import Figure


@click.command(help=__doc__)
@click.argument("folder", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.argument("picture", type=Path)
def main(folder: Path, picture: Path) -> None:
    if not (paths := sorted(folder.glob("*.csv"))):
        raise click.UsageError(f"{folder} holds no .csv file.")
    figure = Figure(figsize=(8, 4), layout="constrained")
    axes = figure.add_subplot(xlabel="Minutes from launch", ylabel="Training score")
    for path in paths:
        points, style = read_curve(path), "-" if path.stem.startswith("a3c-") else ".--"
        minutes, scores = [p.seconds / 60 for p in points], [p.score for p in points]
        axes.plot(minutes, scores, style, label=path.stem)
    axes.set(title="Pong on two CPU cores", xlim=(0, None), ylim=(-22, 22))
    axes.grid(alpha=0.3)
    figure.legend(loc="outside right upper", frameon=False)
    picture.parent.mkdir(parents=True, exist_ok=True)
    figure.savefig(picture, dpi=110)


if __name__ == "__main__":
    main()
