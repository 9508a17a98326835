from pathlib import Path

import numpy as np
import pytest

from foresight_isaac.cli.main import main

DATA = Path(__file__).resolve().parents[2] / "shared" / "data"


@pytest.fixture
def rng():
    return np.random.default_rng(7)


@pytest.fixture
def shared_data():
    """Other people's recordings, which are not part of the repository."""
    if not DATA.is_dir():
        pytest.skip("the recordings in ../shared/data are absent")
    return DATA


@pytest.fixture
def cli(capsys, tmp_path, monkeypatch):
    """Runs `foresight` in an empty folder; returns its status, standard output and error."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        status = main([str(argument) for argument in arguments])
        return status, *capsys.readouterr()

    return run
