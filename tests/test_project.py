"""The docs and the set-up agree with the code."""

import json
import re
import runpy

from helpers import ROOT

from a3c.cli import COMMANDS
from a3c.runs.diagnosis import RULES
from a3c.runtime.counters import PER_UPDATE


def page(name):
    return (ROOT / "docs" / name).read_text("utf-8")


def test_every_flag_is_documented():
    for name in ("train", "eval", "plot"):
        for option in COMMANDS[name].params:
            if option.name not in ("model", "runs", "version"):
                assert all(f"`{spelling}" in page("cli.md") for spelling in option.opts)


def test_every_metric_and_warning_is_documented():
    lines = (ROOT / "tests/fixtures/format-1/metrics.jsonl").read_text().splitlines()
    found = [record for record in map(json.loads, lines) if record["kind"] in ("train", "eval")]
    assert not [key for record in found for key in record if f"`{key}`" not in page("metrics.md")]
    assert all(f"`{rule.__name__}`" in page("troubleshooting.md") for rule in RULES)


def test_every_counter_that_is_averaged_is_documented():
    hidden = {"return_variance", "error_variance"}  # the two halves of explained_variance
    assert {name for name in PER_UPDATE if f"`{name}`" not in page("metrics.md")} == hidden


def test_links_lead_somewhere():
    for path in [ROOT / "README.md", ROOT / "envs/README.md", *(ROOT / "docs").glob("*.md")]:
        for target in re.findall(r"\]\((?!http)([^)#]+)", path.read_text("utf-8")):
            assert (path.parent / target).exists(), (path, target)


def test_the_set_up_matches_torch_to_the_machine():
    sources = runpy.run_path(str(ROOT / "tools/bootstrap.py"))["torch_sources"]
    assert "cpu" in sources("linux", gpu=False)[0][-1]
    assert "cpu" not in str(sources("linux", gpu=True))
    assert [source[-1].rpartition("/")[2][:2] for source in sources("win32", gpu=True)] == ["cu"]
