"""`report`, on run folders that are written by hand."""

import csv
import json
import shutil
from pathlib import Path

import pytest
from helpers import FIXTURES, PONG, saved

import a3c
from a3c.envs.atari.scores import references

ATARI_5 = ["BattleZone", "DoubleDunk", "NameThisGame", "Phoenix", "Qbert"]


def run(name, score, env="CartPole-v1", steps=1000, summary=(), **settings):
    folder = Path("logs", env.replace("/", "_"), name)
    folder.mkdir(parents=True)
    (folder / "metrics.jsonl").touch()
    (folder / "settings.json").write_text(json.dumps({"env": env, "max_steps": steps, **settings}))
    ended = {"steps": steps, "seconds": 60, "stop_reason": "max_steps", "best_episodes": 40}
    (folder / "summary.json").write_text(json.dumps(ended | {"best_score": score} | dict(summary)))
    return folder


def test_a_row_for_each_configuration_and_budget_with_students_interval():
    for seed, score in enumerate([10, 20, 30]):
        run(f"a-seed{seed}", score, seed=seed, lr=0.1, summary={"best_success_rate": seed / 4})
    run("b", 5, lr=0.2)
    run("c", 6, lr=0.2, steps=2000)
    first, *others = a3c.report("logs")
    assert (first["name"], first["seeds"], first["return"], first["success_rate"]) == (
        "a",
        3,
        20,
        0.25,
    )
    assert first["return_high"] == pytest.approx(20 + 4.303 * 10 / 3**0.5)
    assert [(row["configuration"], row["return_low"]) for row in others] == [
        ("max_steps=1000 lr=0.2", None),
        ("max_steps=2000 lr=0.2", None),
    ]


def test_unfinished_runs_are_left_out_and_named(cli):
    run("done", 1, summary={"stop_reason": "SIGINT"})  # during its last evaluation
    run("stopped", 99, seed=2, summary={"stop_reason": "SIGTERM", "steps": 5})
    run("pruned", 99, seed=4, summary={"stop_reason": "callback", "callback_error": "Pruned"})
    (run("killed", 99, seed=3) / "summary.json").unlink()
    status, out, err = cli("report", "logs")
    assert status == 0 and "99" not in out and err.count("is left out") == 3
    assert (
        cli("report", "logs/CartPole-v1/killed")[0]
        == cli("report", "logs", "--output", "a.txt")[0]
        == 2
    )


def test_a_score_of_format_1_is_replaced_by_fresh_episodes_which_are_kept():
    shutil.copytree(FIXTURES[0], "old")
    (row,) = a3c.report("old", num_episodes=3)
    assert row["episodes"] == 3 and row["return"] > 100
    Path("old/best.dat").unlink()
    assert a3c.report("old") == [row]


def test_it_says_on_standard_error_which_model_it_is_playing(cli, monkeypatch):
    monkeypatch.setattr("a3c.api.reporting._LINE_SECONDS", -1)
    shutil.copytree(FIXTURES[0], "old")
    status, out, err = cli("report", "old", "-ne", "2")
    assert status == 0 and "Play" not in out
    assert err.splitlines() == [
        f"Playing 2 episodes with {Path('old/best.dat')}.",
        "Played 1 of 2.",
        "Played 2 of 2.",
    ]


def test_an_atari_score_of_truncated_episodes_is_played_again_and_stalling_is_named():
    unfinished = {"best_truncated": 40}
    run("at its time limit", 500, summary=unfinished)
    saved(PONG, run("stalls", 99, PONG, summary=unfinished) / "best.dat", max_episode_length=20)
    with pytest.warns(UserWarning, match="stalls: 2 of 2 episodes did not finish") as warned:
        rows = a3c.report("logs", num_episodes=2)
    assert len(warned) == 1 and [row["return"] for row in rows[:2]] == [500, 0]
    assert [row["unfinished"] for row in rows[:2]] == [None, 2]


def test_atari_aggregates_and_the_published_agents_at_the_nearest_budget():
    for game, rom in zip(
        ATARI_5, ["battle_zone", "double_dunk", "name_this_game", "phoenix", "qbert"], strict=True
    ):
        low, human = references()[rom]
        for seed, share in enumerate([0.9, 1.1] if game == "Qbert" else [0.4, 0.6]):
            run(
                f"a-seed{seed}", low + share * (human - low), f"ALE/{game}-v5", 4_600_000, seed=seed
            )
    rows = {row["name"]: row for row in a3c.report("logs") if row["env"] == "Atari"}
    ours, rainbow, pfrl = (rows[name] for name in ("a3c", "Rainbow (Dopamine)", "A3C-FF (PFRL)"))
    assert (ours["games"], ours["median"]) == (5, pytest.approx(50))
    assert ours["iqm"] == pytest.approx((2 * 40 + 4 * 60) / 6)
    assert ours["atari5"] == pytest.approx(51**0.8848 * 101**0.0805 - 1)
    assert 39.9 < ours["median_low"] < 50 < ours["median_high"] < 60.1
    assert (rainbow["steps"], round(rainbow["atari5"]), round(pfrl["atari5"])) == (
        5_000_000,
        76,
        79,
    )
    assert "dopamine" in rainbow["source"] and not pfrl["sticky_actions"]


def test_ids_of_other_kinds_are_not_pooled_and_atari_5_needs_its_games(cli):
    run("a", 0, "ALE/Pong-v5")
    run("a", 50, "BoxingNoFrameskip-v4")
    ours = [row for row in a3c.report("logs") if row["name"] == "a3c"]
    assert [(row["sticky_actions"], row["atari5"]) for row in ours] == [(True, None), (False, None)]
    assert "Protocols differ" in cli("report", "logs")[1]


def test_users_text_stays_text_in_each_format(cli):
    run("=a_b&c% [x](y) $z^2$", -1.5, env_kwargs={"k": "<i>|\\"})
    run("other", 2)
    for name in ("t.csv", "t.md", "t.tex"):
        assert cli("report", "logs", "--output", name)[0] == 0
    with open("t.csv", newline="") as file:
        row = next(csv.DictReader(file))
    assert (row["name"], row["return"]) == ("'=a_b&c% [x](y) $z^2$", "-1.5")
    assert r"=a\_b\&c% \[x\](y) \$z^2\$" in (markdown := Path("t.md").read_text())
    assert r"\<i\>\|\\" in markdown
    assert r"=a\_b\&c\% {[}x{]}(y) \$z\textasciicircum{}2\$" in Path("t.tex").read_text()
