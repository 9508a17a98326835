"""`run --view`, on a virtual screen."""

import json
import os
import shutil
import subprocess
import sys
import time

import numpy as np
import pytest
from PIL import ImageGrab

from tests.bench.conftest import ROOT

pytest.importorskip("tkinter")

RUN = "run", "corridor", "--planner=blind", "--set=robot.goal=[2.5, 2.25]", "--json"


@pytest.fixture
def screen():
    if not shutil.which("Xvfb"):
        pytest.skip("Xvfb is not on PATH")
    reader, writer = os.pipe()
    command = [
        "Xvfb",
        "-displayfd",
        str(writer),
        "-noreset",
        "-nolisten",
        "tcp",
        "-screen",
        "0",
        "1000x400x24",
    ]
    with subprocess.Popen(command, pass_fds=[writer]) as server, os.fdopen(reader) as number:
        os.close(writer)
        yield f":{number.readline().strip()}"
        server.terminate()


def test_the_robot_moves_on_the_screen_and_the_result_is_the_same(screen, cli):
    """In its own process, which Xlib would end if the screen went first."""
    command = [sys.executable, "-m", "foresight_isaac.cli", *RUN, "--view"]
    environment = os.environ | {"DISPLAY": screen, "PYTHONPATH": str(ROOT)}
    columns = set()
    with subprocess.Popen(command, env=environment, stdout=subprocess.PIPE) as viewer:
        while viewer.poll() is None:
            blue = (np.array(ImageGrab.grab(xdisplay=screen)) == (28, 104, 214)).all(-1)
            columns |= set(np.flatnonzero(blue.any(0))[:1].tolist())
            time.sleep(0.2)
        watched = json.load(viewer.stdout)
    assert len(columns) > 1
    assert watched["path_m"] == json.loads(cli(*RUN)[1])["path_m"]


@pytest.mark.skipif(sys.platform != "linux", reason="elsewhere there is always a display")
def test_without_a_display_it_says_so(cli, monkeypatch):
    monkeypatch.delenv("DISPLAY", raising=False)
    status, _, error = cli(*RUN, "--view")
    assert (status, "needs a display" in error, "--video" in error) == (2, True, True)
