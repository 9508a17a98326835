import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import imageio_ffmpeg
import numpy as np
import pytest

from foresight_isaac.api import load_run, load_scenario
from foresight_isaac.bench.shelf_view import ShelfView

ROOT = Path(__file__).resolve().parents[1]
WALK = "".join(
    f"{10 * n} {p} {0.5 * (n - 5 * p)} {p % 3}\n"
    for p in range(30)
    for n in range(5 * p, 5 * p + 25)
)


def test_list_names_what_run_accepts(cli):
    listed = json.loads(cli("list", "--json")[1])
    assert {"corridor", "y-corridor-6", "shelf"} <= {entry["name"] for entry in listed["scenarios"]}
    assert "linres" in cli("list")[1]


def test_run_stores_what_it_prints_and_keeps_an_earlier_run(cli):
    command = "run", "corridor", "--planner", "cv", "--set", "timeout_s=3", "--out", "run", "--json"
    status, out, _ = cli(*command)
    result, trace = load_run("run")
    assert (status, result["outcome"], result) == (1, "timeout", json.loads(out))
    assert (trace["t"].shape, trace["robot"].shape, trace["people"].shape) == (
        (31,),
        (31, 2),
        (31, 12, 2),
    )
    assert cli(*command, "--seed", 1)[0] == 2
    assert load_run("run")[0] == result
    assert cli(*command, "--seed", 1, "--force")[0] == 1
    assert load_run("run")[0]["seed"] == 1


@pytest.mark.parametrize(
    ("scenario", "name", "fps"), [("y-corridor-6", "a b.gif", 10), ("shelf", "-a.mp4", 20)]
)
def test_videos_play_in_real_time_and_show_motion(cli, tmp_path, scenario, name, fps):
    assert cli("run", scenario, "--set", "timeout_s=1.2", f"--video={name}")[0] == 1
    _, *frames = imageio_ffmpeg.read_frames(str(tmp_path / name))
    assert len(frames) == pytest.approx(2.2 * fps, abs=1)
    first, last = (np.frombuffer(frame, np.uint8).astype(int) for frame in (frames[0], frames[-1]))
    assert 0.003 < (np.abs(first - last) > 40).mean() < 0.3


def test_a_logged_hand_is_drawn_while_it_is_there():
    layout = load_scenario("shelf").layout(0)
    hands = np.array([[[0.5, -0.3, 0.35, 0.3, -0.5, 0.35, 0.1]], np.full((1, 7), np.nan)])
    still = {"robot": [*layout.start, 0.08], "object": layout.target}
    trace = {name: np.array([row, row]) for name, row in still.items()}
    view = ShelfView(layout, trace | {"t": np.array([0.0, 1.0]), "hands": hands})
    there, gone = (np.array(view.draw(time, None)) for time in (0.5, 1.0))
    assert 0.005 < (there != gone).any(-1).mean() < 0.1


def test_import_makes_a_movable_scenario_and_keeps_an_edited_one(cli, tmp_path):
    (tmp_path / "a").mkdir()
    (tmp_path / "a" / 'wa"lk é.txt').write_text(WALK)
    command = "import", 'a/wa"lk é.txt', "--out", "a/scenes/walk.toml"
    assert cli(*command)[0] == cli(*command)[0] == 0
    shutil.copytree(tmp_path / "a", tmp_path / "b")
    (tmp_path / "a/scenes/walk.toml").write_text("# mine")
    assert cli(*command)[0] == 2
    shutil.rmtree(tmp_path / "a")
    assert json.loads(cli("run", "b/scenes/walk.toml", "--planner", "cv", "--json")[1])["reached"]


@pytest.mark.parametrize(
    ("model", "scenario", "planner"),
    [
        ("linres", "corridor", "linres"),
        ("scope-people", "corridor", "tube-mppi"),
        ("scope-arm", "shelf", "tube-mppi"),
    ],
)
def test_freshly_trained_weights_drive_an_episode(cli, tmp_path, model, scenario, planner):
    (tmp_path / "walk.txt").write_text(WALK)
    data = ["--data", "walk.txt"] * (model == "scope-people")
    assert cli("train", model, *data, "--scale", 0.002, "--out", "w.safetensors")[0] == 0
    run = "run", scenario, "--planner", planner, "--set", "timeout_s=3", "--json"
    weights = "--set", f"weights.{model.replace('-', '_')}=w.safetensors"
    own, shipped = (json.loads(cli(*run, *extra)[1]) for extra in (weights, ()))
    assert own["outcome"] == "timeout"
    assert own["path_m"] != shipped["path_m"]


def test_a_video_is_replaced_only_when_asked(cli, tmp_path):
    (tmp_path / "a.gif").write_text("mine")
    command = "run", "corridor", "--planner=blind", "--set=timeout_s=0.2", "--video=a.gif"
    assert (cli(*command)[0], (tmp_path / "a.gif").read_text()) == (2, "mine")
    assert (cli(*command, "--force")[0], (tmp_path / "a.gif").read_bytes()[:3]) == (1, b"GIF")


def test_a_reader_that_has_seen_enough_causes_no_message():
    reader, writer = os.pipe()
    os.close(reader)
    command = [sys.executable, "-m", "foresight_isaac.cli", "list"]
    done = subprocess.run(command, stdout=writer, stderr=subprocess.PIPE, cwd=ROOT)
    os.close(writer)
    assert (done.returncode, done.stderr) == (141, b"")
