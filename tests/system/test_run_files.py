"""What a run writes and shows."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
from helpers import MATCH, PONG, only_run, records_of, train

GAME = (
    r"\d{4}-\d\d-\d\d \d\d:\d\d:\d\d,\d{3} : Time \d\dh \d\dm \d\ds, "
    r"episode reward (-?\d+\.\d+), episode length \d+, reward mean (-?\d+\.\d{4})"
)


def test_the_files_of_a_run():
    result = train(workers=2)
    folder = result.run_dir
    names = {path.name.split(".tfevents")[0] for path in folder.iterdir()} - {".lock"}
    assert names == {
        *("settings.json", "log.txt", "metrics.jsonl", "summary.json", "episodes.csv"),
        *("best.dat", "last.dat", "events.out"),
    }
    summary = json.loads((folder / "summary.json").read_text())
    assert (summary["steps"], summary["stop_reason"]) == (result.steps, "max_steps")
    assert summary["best_score"] == records_of(folder, "eval")[-1]["best"]
    assert records_of(folder, "eval")[-1]["step"] == result.steps >= 1000
    settings = json.loads((folder / "settings.json").read_text())
    assert (
        settings["envs_per_worker"] == 16 and settings["versions"]["torch"] and settings["command"]
    )

    for line in (folder / "metrics.jsonl").read_text().splitlines():
        assert {"kind", "step", "time"} <= set(json.loads(line, parse_constant=pytest.fail))
    assert None not in records_of(folder, "train")[-1].values()

    games = re.findall(GAME, (folder / "log.txt").read_text())
    scores = [score for record in records_of(folder, "eval") for score in record["scores"][:15]]
    assert [float(score) for score, _ in games] == scores
    assert float(games[-1][1]) == pytest.approx(sum(scores) / len(scores), abs=1e-4)


def test_a_second_run_leaves_the_first_untouched_and_appends_to_the_log():
    first = train().run_dir
    before = {path: path.read_bytes() for path in first.iterdir()}
    second = train().run_dir
    assert {path: path.read_bytes() for path in first.iterdir()} == before
    logs = [(run / "log.txt").read_text() for run in (first, second)]
    assert Path("logs/toy_envs_Match-v0_log").read_text() == "".join(logs)


def test_start_up_says_what_the_id_implies(cli):
    _, out, _ = cli(
        "--env",
        "mspacman-v0",
        "-w",
        1,
        "--max-steps",
        1,
        "-ns",
        1,
        "-mel",
        5,
        "--envs-per-worker",
        1,
    )
    assert (
        "MsPacman-v0: game MsPacman, skip 2-4 at random, sticky actions 0.25, crop rows 2-170, "
        "player's grey level 167, "
        "actions Discrete(9), time limit 5 steps\nPreset fast"
    ) in out
    assert "random play scores 307.3, a human 6,951.6" in out
    assert "\x1b" not in out


@pytest.mark.skipif(sys.platform == "win32", reason="needs a pseudo-terminal")
def test_a_terminal_gets_a_live_panel():
    ours, theirs = os.openpty()
    args = [
        "--env",
        PONG,
        "-w",
        "1",
        "--max-steps",
        "300",
        "-mel",
        "30",
        "--envs-per-worker",
        "2",
        "-lg",
        "[red]logs",
    ]
    env = os.environ | {"TERM": "xterm", "COLUMNS": "100"}
    process = subprocess.Popen([sys.executable, "-m", "a3c", *args], stdout=theirs, env=env)
    os.close(theirs)
    shown = b""
    with open(ours, "rb", buffering=0) as terminal, pytest.raises((OSError, EOFError)):
        while chunk := terminal.read(4096):
            shown += chunk
        raise EOFError
    assert process.wait() == 0
    panel = shown.decode().rpartition("╭")[2]
    for text in ("a second", "Training return", "Entropy", "Best score", "-20.7", "a human 14.6"):
        assert text in panel
    assert str(only_run("[red]logs")) in shown.decode()


def test_a_run_name_is_never_reused_by_accident(cli):
    train(run_name="mine")
    status, _, err = cli("--env", MATCH, "--run-name", "mine")
    assert status == 2 and "--resume" in err
