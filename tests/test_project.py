"""The docs and the set-up agree with the code."""

import json
import re
import textwrap

import pytest
from helpers import ROOT

from a3c.cli import COMMANDS
from a3c.runs.diagnosis import RULES
from a3c.runtime.counters import PER_UPDATE
from a3c.settings import flag
from a3c.settings.evaluation import EVAL_OPTIONS
from a3c.settings.fields import OPTIONS


def page(name):
    return (ROOT / "docs" / name).read_text("utf-8")


def test_every_flag_is_documented():
    for name in ("train", "eval", "plot"):
        for option in COMMANDS[name].params:
            if option.name not in ("model", "runs", "version"):
                assert all(f"`{spelling}" in page("cli.md") for spelling in option.opts)


@pytest.mark.parametrize(("section", "options"), [("Training", OPTIONS), ("eval", EVAL_OPTIONS)])
def test_the_flag_reference_agrees_with_the_settings(section, options):
    text = page("cli.md").split(f"\n## {section}\n")[1].split("\n## ")[0].replace("\\|", "/")
    rows = re.findall(r"^\| `(--[^`]+)` \|(.*?)\|(.*?)\|", text, re.MULTILINE)
    found = {usage.split()[0]: (usage, a.strip("` "), b.strip()) for usage, a, b in rows}
    for name, (default, kind, short, _) in options.items():
        usage = flag(name) if kind.bare else f"{flag(name)} {kind.metavar.replace('|', '/')}"
        shown = "" if default is None else str(default[0] if kind.many else default)
        assert found.pop(flag(name)) == (usage, short, {"workers": "usable cores"}.get(name, shown))
    assert set(found) <= {opt for each in COMMANDS.values() for p in each.params for opt in p.opts}


def test_the_page_on_the_paper_quotes_and_names_real_code():
    source = "".join(path.read_text("utf-8") for path in (ROOT / "a3c").rglob("*.py"))
    (loop,) = re.findall(r"```python\n(.*?)```", page("algorithm.md"), re.DOTALL)
    assert textwrap.indent(loop, "    ") in source
    for owner, member in re.findall(r"`([A-Z]\w+)\.(\w+)`", page("algorithm.md")):
        body = re.split(r"\n\n\n", source.split(f"\nclass {owner}:")[1])[0]
        assert re.search(rf"(def |self\.){member}\b", body), (owner, member)


def test_every_metric_and_warning_is_documented():
    lines = (ROOT / "tests/fixtures/format-2/metrics.jsonl").read_text().splitlines()
    found = [record for record in map(json.loads, lines) if record["kind"] in ("train", "eval")]
    assert not [key for record in found for key in record if f"`{key}`" not in page("metrics.md")]
    assert all(f"`{rule.__name__}`" in page("troubleshooting.md") for rule in RULES)


def test_every_counter_that_is_averaged_is_documented():
    hidden = {"return_variance", "error_variance"}  # the two halves of explained_variance
    assert {name for name in PER_UPDATE if f"`{name}`" not in page("metrics.md")} == hidden


def test_links_lead_somewhere():
    for path in [*ROOT.glob("*.md"), ROOT / "envs/README.md", *(ROOT / "docs").glob("*.md")]:
        for target in re.findall(r"\]\((?!http)([^)#]+)", path.read_text("utf-8")):
            assert (path.parent / target).exists(), (path, target)
