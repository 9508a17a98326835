import os
import subprocess

import pytest

from tests.isaac.double import VERSIONS, Kit
from tests.isaac.double.kit import ROOT
from tests.isaac.double.standalone import make_folder
from tests.isaac.user import User

either_version = pytest.mark.parametrize("version", VERSIONS)


@pytest.fixture
def version():
    """Tests of what differs between the versions are marked with `either_version`."""
    return VERSIONS[-1]


@pytest.fixture
def kit(version, tmp_path, monkeypatch):
    """A test fails if it leaves anything in Kit's console."""
    monkeypatch.chdir(tmp_path)
    kit = Kit(version)
    yield kit
    kit.close()
    assert kit.errors == []


@pytest.fixture
def user(kit):
    return User(kit)


@pytest.fixture
def isaac(version, tmp_path):
    """Runs scripts/foresight-isaac; returns its status, standard output and error."""
    environment = os.environ | {"ISAAC_PATH": str(make_folder(tmp_path / "isaac", version))}

    def run(*arguments):
        command = [ROOT / "scripts" / "foresight-isaac", *arguments]
        done = subprocess.run(
            command, cwd=tmp_path, env=environment, capture_output=True, text=True
        )
        return done.returncode, done.stdout, done.stderr

    return run
