"""The examples and links on every page of the manual.

A block whose first line is a comment with a file name is saved under that name. Python blocks run,
unless `<!-- not run: REASON -->` is on the line before. Commands are parsed, and those of the
tutorial run.
"""

import re
import shlex
import sys
import textwrap
import tomllib
from pathlib import Path

import pytest

from foresight_isaac.api import load_scenario
from foresight_isaac.cli import main as foresight
from foresight_isaac.control.planners import PLANNERS
from foresight_isaac.scenario.catalogue import built_in, suites
from franka_bridge.cli import main as bridge

ROOT = Path(__file__).resolve().parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
PARSERS = {"foresight": foresight._parser(), "franka-bridge": bridge._parser()}
FENCE = re.compile(r"(<!-- not run: .*-->\n)?^ *```(\w*)\n((?s:.*?))^ *```", re.MULTILINE)
every_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def blocks(page, *languages):
    found = FENCE.findall(page.read_text())
    return [textwrap.dedent(code) for skip, kind, code in found if kind in languages and not skip]


def commands(page):
    """The program and the arguments of each of ours in a shell block."""
    for block in blocks(page, "sh", "bash", ""):
        for line in block.replace("\\\n", " ").splitlines():
            if call := re.match(r"[^#]*?(?<![\w.-])(foresight|franka-bridge) ([a-z].*)", line):
                yield call[1], shlex.split(re.split(r" [|>;&]|; ", call[2])[0], comments=True)


@pytest.fixture
def saved(page, tmp_path, monkeypatch):
    """Works in a folder that holds the page's named files."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", [*sys.path])
    for block in blocks(page, "python", "toml"):
        if name := re.match(r"# (\w+\.(py|toml))\n", block):
            Path(name[1]).write_text(block)


@every_page
def test_python_runs(page, saved):
    names = {"__name__": "__main__"}
    for block in blocks(page, "python"):
        exec(compile(block, page.name, "exec"), names)


@every_page
def test_scenarios_load(page, saved):
    for block in blocks(page, "toml"):
        if "kind" in tomllib.loads(block):
            Path("example.toml").write_text(block)
            scenario = load_scenario("example.toml")
            if not re.search(r"^(stage|recording) *=", block, re.MULTILINE):
                scenario.layout(0)


@every_page
def test_commands_parse_and_name_what_exists(page):
    planners = {name for names in PLANNERS.values() for name in names}
    for program, arguments in commands(page):
        given = vars(PARSERS[program].parse_args(arguments))
        for name in (given.get("planners") or given.get("planner") or "").split(","):
            assert name in planners or not re.fullmatch(r"[a-z-]+", name), arguments
        for name in given.get("scenarios") or [given.get("scenario") or ""]:
            known = name in (*built_in(), *suites(), "scenes")
            assert known or not re.fullmatch(r"[a-z0-9-]+", name), arguments


@every_page
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(
        r"\]\((?!\w+:)([^)#]*)#?([^)]*)\)", FENCE.sub("", page.read_text())
    ):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text().lower(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h).replace(" ", "-") for h in headings], anchor


@pytest.mark.parametrize("page", [ROOT / "docs" / "getting-started.md"], ids=["getting-started"])
def test_the_tutorial_works_as_typed(page, saved, cli):
    steps = [arguments for _, arguments in commands(page) if arguments != ["doctor"]]
    assert [cli(*arguments)[0] for arguments in steps] == [0, 0]
    assert Path("runs/lobby/report.html").is_file()


@pytest.mark.parametrize("page", [ROOT / "docs" / "python.md"], ids=["python"])
@pytest.mark.parametrize("plugin", ["my_planner:Polite", "my_forecaster:Slowing"])
def test_the_plugins_drive(page, saved, cli, plugin):
    assert cli("run", "corridor", "--planner", plugin, "--set", "robot.goal=[4, 2.25]")[0] == 0
