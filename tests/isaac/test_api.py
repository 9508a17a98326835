"""Our use of Isaac Sim, and the double, against signatures extracted from each version's source."""

import inspect
import json
import re
import sys
import tomllib

import pytest

from foresight_isaac import __version__
from tests.isaac.api_check import Checker, signature
from tests.isaac.conftest import either_version
from tests.isaac.double.kit import ROOT

DESCRIPTION = ROOT.parent / "shared" / "notes" / "isaac-api.json"
SOURCES = [path.read_text() for path in (ROOT / "foresight_isaac").rglob("*.py")]
MANIFEST = tomllib.loads((ROOT / "extension.toml").read_text())
PROVIDERS = {"omni.ui": "omni.kit.uiapp", "omni.kit.actions.core": "isaacsim.gui.components"}
"""Modules that come with a dependency of another name."""
KERNEL = ("omni.ext", "omni.kit.app")


@pytest.fixture
def api(version):
    if not DESCRIPTION.is_file():
        pytest.skip("the signatures in ../shared/notes/isaac-api.json are absent")
    whole = json.loads(DESCRIPTION.read_text())
    api = whole["versions"][f"v{version}"]
    api["modules"] |= {name: entry["api"] for name, entry in whole["native"].items()}
    return api


def check(api, sources):
    checkers = [Checker(api["modules"], source) for source in sources if "isaacsim" in source]
    return {n for c in checkers for n in c.checked}, [p for c in checkers for p in c.problems]


@either_version
def test_every_import_call_and_keyword_exists(api):
    checked, problems = check(api, SOURCES)
    assert problems == []
    assert {"close", "draw_lines", "set_dof_position_targets", "set_velocities", "step"} <= checked


@pytest.mark.parametrize(
    ("version", "right", "wrong"),
    [
        ("5.1.0", "app.close()", "app.close(exit_code=status)"),
        ("5.1.0", "SimulationManager.step()", "SimulationManager.step(steps=1)"),
        ("6.0.1", "SimulationManager.step()", "SimulationManager.step(False)"),
        ("5.1.0", 'set_physics_sim_device("cpu")', "set_physics_dt(0.02)"),
        ("5.1.0", "import IsaacEvents,", "import IsaacEvents, SimulationEvent,"),
        ("6.0.1", "dof_indices=self._columns", "joint_indices=self._columns"),
        ("6.0.1", "self._body.get_velocities()", "self._body.get_linear_velocities()"),
        ("6.0.1", "colours, widths)", "colours, widths=widths)"),
    ],
)
def test_a_wrong_call_fails_the_check(api, right, wrong):
    assert check(api, [source.replace(right, wrong) for source in SOURCES])[1]


@either_version
def test_the_double_has_the_real_signatures(api, kit):
    compared = 0
    for name, members in api["modules"].items():
        for label in set(members) & set(vars(sys.modules.get(name, json))):
            fake = getattr(sys.modules[name], label)
            pairs = [
                (getattr(fake, n, None), m) for n, m in members[label].get("members", {}).items()
            ]
            for function, entry in [(fake, members[label]), *pairs]:
                if (
                    "params" in entry
                    and inspect.isroutine(function)
                    and function.__name__[0] != "_"
                ):
                    found = inspect.signature(function).parameters
                    ours = [(p.name, p.kind) for p in found.values() if p.name != "self"]
                    assert ours == [(p.name, p.kind) for p in signature(entry).parameters.values()]
                    compared += 1
    assert compared >= 15


@either_version
def test_every_dependency_exists_and_none_that_is_needed_is_deprecated(api):
    for name, options in MANIFEST["dependencies"].items():
        assert not api["extensions"][name]["deprecated"] or options.get("optional"), name


def test_the_manifest_covers_the_imports_and_names_real_files():
    pattern = r"^\s*(?:from|import) ((?:omni|isaacsim)\.[\w.]+)"
    imported = {name for source in SOURCES for name in re.findall(pattern, source, re.MULTILINE)}
    assert "omni.ui" in imported
    for name in imported:
        assert PROVIDERS.get(name, name).startswith((*MANIFEST["dependencies"], *KERNEL)), name
    package = MANIFEST["package"]
    assert package["version"] == __version__
    assert all((ROOT / package[key]).is_file() for key in ("readme", "icon", "preview_image"))
