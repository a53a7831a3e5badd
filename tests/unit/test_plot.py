import json
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
from helpers import PONG

from a3c.runs import curves


def run(name, scores, **settings):
    """A record every 1,000 steps and 10 seconds."""
    folder = Path("logs", PONG, name)
    folder.mkdir(parents=True)
    (folder / "settings.json").write_text(json.dumps({"env": PONG, "run_name": name, **settings}))
    for index, score in enumerate(scores, 1):
        write(folder, kind="train", step=1000 * index, time=10 * index, score=score)
    return folder


def write(folder, **record):
    with (folder / "metrics.jsonl").open("a") as file:
        file.write(json.dumps(record) + "\n")


def groups(*paths):
    runs = [curves.Run.read(folder, ["score"]) for folder in curves.folders(paths)]
    return curves.groups_by_env(runs)[PONG]


def test_runs_that_differ_only_in_seed_make_one_band():
    first = run("a", [None, 0, 10, 20], seed=1, workers=2, lr=0.1)
    run("b", [None, 4, 2], seed=2, workers=2, lr=0.1, max_steps=3000)
    run("c", [1], seed=1, workers=16, lr=0.2)
    run("d", [1], seed=1, workers=16, lr=0.3)
    found = groups(first, first.parent)
    labels = ["--workers 2 (2 runs)", "--workers 16 --lr 0.2", "--workers 16 --lr 0.3"]
    assert [group.label for group in found] == labels
    *band, tails = found[0].band("score", by_time=False)
    np.testing.assert_allclose(band, [[2000, 3000], [2, 6], [0, 2], [4, 10]])
    np.testing.assert_allclose(tails[0], [[3000, 4000], [10, 20]])
    np.testing.assert_allclose(found[0].band("score", by_time=True).x, [20, 30])


def test_a_short_run_and_a_late_first_score_do_not_bend_the_mean():
    run("a", [-50, 0, 10, 20])
    run("b", [None, 2, 12, 22])
    run("c", [7])
    Path("logs", f"{PONG}_log").touch()
    for paths in ([Path("logs")], Path("logs").glob("*")):
        band = groups(*paths)[0].band("score", by_time=False)
        assert band.x.tolist() == [2000, 3000, 4000] and band.mean.tolist() == [1, 11, 21]
        assert band.tails[0].tolist() == [[1000], [7]]


def test_what_a_resume_undid_is_not_drawn():
    folder = run("a", [1, 2, 99])
    write(folder, kind="event", event="run_started", step=2000, time=20)
    write(folder, kind="train", step=2500, time=25, score=3)
    assert groups(folder)[0].band("score", by_time=False).mean.tolist() == [1, 2, 3]


def test_the_figure_has_its_references_and_users_text_as_it_is(cli):
    run("a", [-20, 0, 20], env_kwargs={"_a": "$x^$ <b>"})
    run("b", [-20, 0, 20])
    assert cli("plot", f"logs/{PONG}", "--output", "new folder/f.SVG")[0] == 0
    text = " ".join(ElementTree.parse("new folder/f.SVG").getroot().itertext())
    assert all(each in text for each in ("$x^$ <b>", "human", "(14.6)", "(-20.7)", "Seconds", "3k"))


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("nowhere -o f.png", "no run at nowhere"),
        (f"logs/{PONG} -o f.jpg", ".png, .svg or .pdf"),
        (f"logs/{PONG} -o f.png", "no return to draw yet"),
    ],
)
def test_mistakes_are_named(cli, words, cause):
    run("a", [None])
    status, _, err = cli("plot", *words.split())
    assert status == 2 and cause in err and not list(Path().glob("f.*"))
