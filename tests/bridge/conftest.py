import pytest

from foresight_isaac.scenario.loading import load_scenario
from franka_bridge.cli.main import main
from tests.bridge.doubles import ideal_rig


@pytest.fixture(scope="session")
def layout():
    return load_scenario("shelf").layout(0)


@pytest.fixture
def rig(layout):
    with ideal_rig(layout) as rig:
        yield rig


@pytest.fixture
def bridge(capsys, tmp_path, monkeypatch):
    """Runs `franka-bridge` in an empty folder, with nobody at the terminal."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("os.isatty", lambda _: False)

    def run(*arguments):
        status = main([str(argument) for argument in arguments])
        return status, *capsys.readouterr()

    return run
