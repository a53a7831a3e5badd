"""The reference pages list every flag and field that the code has."""

import re

import pytest
from helpers import ROOT, settings_for, untrained

from a3c.cli import COMMANDS
from a3c.modes import ga3c
from a3c.runs.diagnosis import RULES
from a3c.runtime.meter import Meter
from a3c.runtime.shared import Shared


def page(name):
    return (ROOT / "docs" / name).read_text("utf-8")


@pytest.mark.parametrize("command", COMMANDS)
def test_every_flag_is_documented(command):
    documented = set(re.findall(r"`(--?[a-z-]+)[` ]", page("cli.md")))
    flags = {name for param in COMMANDS[command].params for name in param.opts if name[0] == "-"}
    assert flags - {"--version"} <= documented


def test_every_field_of_a_real_record_and_every_rule_is_documented():
    settings = settings_for()
    fields = Meter(Shared(settings, untrained(settings)), ga3c.metrics).read()
    assert not [name for name in fields if f"`{name}`" not in page("metrics.md")]
    assert all(f"`{rule.__name__}`" in page("troubleshooting.md") for rule in RULES)


def test_links_lead_somewhere():
    for path in [*ROOT.glob("*.md"), ROOT / "envs/README.md", *(ROOT / "docs").glob("*.md")]:
        for target in re.findall(r"\]\((?!http)([^)#]+)", path.read_text("utf-8")):
            assert (path.parent / target).exists(), (path, target)
