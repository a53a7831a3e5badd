import json
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
from helpers import FIXTURES, PONG

import a3c
from a3c.runs import curves
from a3c.runs.groups import BUDGETS, find_runs, grouped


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


def band_of(paths, *, by_time=False, kind="range", smooth=None):
    found = [
        curves.of_training(run.folder, "return", smooth)
        for run in grouped(find_runs(paths), BUDGETS)[0].runs
    ]
    return curves.band(found, by_time=by_time, kind=kind)


def test_runs_that_differ_only_in_seed_make_one_band():
    first = run("a", [None, 0, 10, 20], seed=1, workers=2, lr=0.1)
    run("b", [None, 4, 2], seed=2, workers=2, lr=0.1, max_steps=3000)
    run("c", [1], seed=1, workers=16, lr=0.2)
    run("d", [1], seed=1, workers=16, lr=0.3)
    (row,) = a3c.plot([first, first.parent]).subfigs
    labels = ["--workers 2 --lr 0.1 (2 runs)", "--workers 16 --lr 0.2", "--workers 16 --lr 0.3"]
    assert [text.get_text() for text in row.legends[0].texts] == labels
    *band, tails = band_of(first.parent)
    np.testing.assert_allclose(band, [[2000, 3000], [2, 6], [0, 2], [4, 10]])
    np.testing.assert_allclose(tails[0], [[3000, 4000], [10, 20]])
    np.testing.assert_allclose(band_of("logs", by_time=True).x, [20, 30])
    run("e", [None, 2, 6], seed=3, workers=2, lr=0.1)
    half = 4.303 / 3**0.5
    np.testing.assert_allclose(band_of("logs", kind="ci").high, [2 + 2 * half, 6 + 4 * half])


def test_a_short_run_and_a_late_first_return_do_not_bend_the_mean():
    run("a", [-50, 0, 10, 20])
    run("b", [None, 2, 12, 22])
    run("c", [7])
    Path("logs", f"{PONG}_log").touch()
    for paths in ("logs", Path("logs").glob("*")):
        band = band_of(paths)
        assert band.x.tolist() == [2000, 3000, 4000] and band.mean.tolist() == [1, 11, 21]
        assert band.tails[0].tolist() == [[1000], [7]]


def test_what_a_resume_undid_is_not_drawn():
    folder = run("a", [1, 2, 99])
    write(folder, kind="event", event="run_started", step=2000, time=20)
    write(folder, kind="train", step=2500, time=25, score=3)
    assert band_of(folder).mean.tolist() == [1, 2, 3]


def test_a_curve_comes_from_the_episodes_and_before_them_from_the_records():
    folder = run("a", [5, 99])
    rows = "".join(f"{1500 + 100 * k},1.0,{10 * k},3,\n" for k in range(4))
    (folder / "episodes.csv").write_text(f"step,time,return,length,is_success\n{rows}19")
    assert band_of(folder, smooth=1).mean.tolist() == [5, 0, 10, 20, 30]
    band = band_of(folder, smooth=3)
    assert (band.x.tolist(), band.mean.tolist()) == ([1000, 1600, 1700], [5, 10, 20])


@pytest.mark.parametrize("fixture", FIXTURES)
def test_each_format_plots_with_labels_and_readable_axes(fixture):
    figure = a3c.plot(fixture, "f.png", health=True, labels=["mine"])
    assert figure.subfigs[0].legends[0].texts[0].get_text() == "mine" and figure.axes[0].lines
    assert max(len(tick.get_text()) for axes in figure.axes for tick in axes.get_yticklabels()) < 11
    with pytest.raises(a3c.InputError, match="one --label for each"):
        a3c.plot(fixture, labels=["a", "b"])
    with pytest.raises(a3c.InputError, match="have no 'typo'"):
        a3c.plot(fixture, metric="typo")
    assert a3c.plot(fixture, metric="length", score="eval").axes[0].lines[0].get_ydata().max() > 99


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
