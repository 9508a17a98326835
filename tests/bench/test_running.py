"""Benches in real processes: workers, a cluster, kills and reruns."""

import json
import shutil
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from filelock import FileLock

from foresight_isaac.bench import provenance
from foresight_isaac.bench.store import load_bench
from foresight_isaac.bench.sweep import plan_sweep
from foresight_isaac.bench.worker import Crew, Dismissed
from foresight_isaac.sim.headless import run_episode
from tests.bench.conftest import SWEEP, foresight, untimed


@pytest.fixture
def rerun(project, cli, tmp_path, monkeypatch):
    """Runs `SWEEP` again, in a copy of the project."""
    shutil.copytree(project, tmp_path, dirs_exist_ok=True)
    monkeypatch.setattr(sys, "path", [*sys.path])
    yield lambda *extra: cli(*SWEEP, "--out", "serial", *extra)
    for name in ("lab", "lab.planner"):
        sys.modules.pop(name, None)


def snapshot(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_a_reused_controller_gives_what_a_new_one_does(project):
    alone = run_episode(project / "scenes/walk.toml", "linres", seed=3).result.to_json()
    assert alone | {"plan_ms": None, "deadline_misses": None} in untimed(project / "serial")


def test_a_folder_is_a_suite_with_pooled_rows(project):
    bench = load_bench(project / "serial")
    assert [(row["scenario"], row["episodes"]) for row in bench["summary"]][::2] == [
        ("hall", 4),
        ("walk", 4),
        ("scenes", 8),
    ]
    assert len({episode["path_m"] for episode in bench["episodes"]}) > 8
    assert bench["summary"][1]["min_clearance_m"] < 1  # Only the stage's pillar is there to meet.


def test_a_killed_bench_resumes_to_the_serial_results(project, tmp_path):
    (fuse := tmp_path / "fuse").touch()
    out = tmp_path / "out"
    assert foresight(project, *SWEEP, "--out", out, FUSE=str(fuse)).returncode == -9
    with (out / "episodes.jsonl").open("a") as journal:
        journal.write('{"format_version": 1, "scen')
    kept = load_bench(out)
    assert not kept["complete"]
    assert 4 <= len(kept["episodes"]) <= 6
    assert foresight(project, *SWEEP, "--out", out, "--workers", 2).returncode == 0
    assert untimed(out) == untimed(project / "serial")
    assert load_bench(out)["episodes"][:4] == kept["episodes"][:4]  # Not run again: same timings.


def test_a_cluster_that_loses_a_worker_gives_the_serial_results(project, tmp_path, monkeypatch):
    """The workers have another working folder, where none of the project's paths leads anywhere."""
    distributed = pytest.importorskip("distributed")
    (fuse := tmp_path / "fuse").touch()
    monkeypatch.chdir(tmp_path)
    with distributed.LocalCluster(
        n_workers=2,
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address="127.0.0.1:0",
        worker_dashboard_address="127.0.0.1:0",
        local_directory=tmp_path / "workers",
        env={"FUSE": str(fuse)},
    ) as cluster:
        address = cluster.scheduler_address
        done = foresight(project, *SWEEP, "--out", tmp_path / "out", "--scheduler", address)
        assert done.returncode == 0, done.stderr
        assert not [name for name in cluster.scheduler.worker_plugins if "foresight" in name]
    assert not fuse.exists()
    assert untimed(tmp_path / "out") == untimed(project / "serial")
    replays = [
        sorted(snapshot(out / "replays").values()) for out in (tmp_path / "out", project / "serial")
    ]
    assert replays[0] == replays[1] != []


def test_a_finished_bench_in_a_moved_project_runs_nothing_again(rerun, tmp_path):
    before = snapshot(tmp_path / "serial")
    assert rerun()[0] == 0
    assert snapshot(tmp_path / "serial") == before


@pytest.mark.parametrize(
    ("file", "old", "new", "named"),
    [
        ("scenes/walk.toml", b"[4, 2]", b"[4, 3]", "walk.robot.goal"),
        ("scenes/hall.usda", b"0.4", b"0.5", "hall.walls"),
        ("data/walk.txt", b"0 0 0.0 0", b"0 0 0.1 0", "walk.crowd.recording"),
        ("data/mine.safetensors", b"\x3c", b"\x3d", "walk.weights.linres"),
        ("data/gain.txt", b"9", b"8", "--include"),
        ("lab/planner.py", b"self.gain *", b"2 *", "lab.planner:Direct"),
        ("steering.py", b"return", b"return 2 *", "lab.planner:Direct"),
    ],
)
def test_results_from_other_inputs_are_never_mixed(rerun, tmp_path, file, old, new, named):
    before = snapshot(tmp_path / "serial")
    (tmp_path / file).write_bytes((tmp_path / file).read_bytes().replace(old, new))
    status, _, error = rerun("--seeds", "0:5")
    assert (status, named in error, "--force" in error) == (2, True, True)
    assert snapshot(tmp_path / "serial") == before


def test_other_options_and_versions_are_refused_too(rerun, tmp_path, monkeypatch):
    assert "mppi.rollouts" in rerun("--set", "mppi.rollouts=64")[2]
    assert "--sim" in rerun("--sim", "mujoco")[2]
    assert "leaves out" in rerun("--seeds", "1:4")[2]
    assert "a bench takes 1 to" in rerun("--seeds", "0:4000000000")[2]
    with FileLock(tmp_path / "serial" / ".lock"):
        assert "another bench is writing" in rerun()[2]
    monkeypatch.setattr(provenance, "__version__", "9.9")
    assert "differ in Foresight's version" in rerun()[2]


def test_a_scenario_with_no_result_yet_may_be_mended(rerun, tmp_path):
    bench = load_bench("serial")
    (tmp_path / "serial/bench.json").write_text(
        json.dumps(bench | {"episodes": bench["episodes"][:8]})
    )
    walk = tmp_path / "scenes/walk.toml"
    walk.write_text(walk.read_text().replace("timeout_s = 3", "timeout_s = 0.2"))
    assert rerun()[0] == 0
    episodes = load_bench("serial")["episodes"]
    assert episodes[:8] == bench["episodes"][:8]
    assert [episode["time_s"] for episode in episodes[8:]] == [0.2] * 8


def test_a_worker_with_another_version_is_refused_and_force_loses_nothing(
    rerun, tmp_path, monkeypatch
):
    before = snapshot(tmp_path / "serial")
    monkeypatch.setattr(provenance, "__version__", "9.9")
    status, _, error = rerun("--force")
    assert (status, "a worker" in error, "Foresight's version" in error) == (2, True, True)
    assert snapshot(tmp_path / "serial") == before


def test_every_kind_of_crash_is_an_error_of_its_own_episode(cli, tmp_path):
    (tmp_path / "crashing.py").write_text(
        "import os, pathlib, sys\n"
        "from foresight_isaac.core.messages import Command\n"
        "class Unbuilt:\n"
        "    def __init__(self, cfg): raise KeyError('oops')\n"
        "class Moody:\n"
        "    def __init__(self, cfg): assert not hasattr(cfg, 'crowd')\n"
        "    def reset(self, seed=0): self.seed = seed; print('chatter'); os.write(1, b'noise')\n"
        "    def step(self, seen):\n"
        "        if self.seed == 0: sys.exit(0)\n"
        "        if self.seed == 1: os._exit(0)\n"
        "        if self.seed == 2: 1 / 0\n"
        "        if self.seed == 3 and not os.path.exists('killed'):\n"
        "            pathlib.Path('killed').touch(); os.kill(os.getpid(), 9)\n"
        "        return Command(velocity=seen.goal - seen.position)\n"
    )
    planners = "--planners", "crashing:Unbuilt,crashing:Moody"
    short = "--set", "robot.goal=[2, 2.25]", "--seeds", "0:4"
    status, out, _ = cli("bench", "corridor", *planners, *short, "--out", "b", "--json")
    bench = json.loads(out)
    assert (status, bench["complete"]) == (3, True)
    assert json.loads((tmp_path / "b" / "bench.json").read_text()) == bench
    assert [episode["outcome"] for episode in bench["episodes"]] == ["error"] * 7 + ["success"]
    causes = "KeyError", "SystemExit", "died (exit status 0)", "ZeroDivisionError"
    for episode, cause in zip(bench["episodes"][3:], causes, strict=False):
        assert cause in episode["message"]


def test_a_hang_outside_any_step_is_an_error(cli, tmp_path):
    (tmp_path / "hanging.py").write_text("import time\ndef Planner(cfg): time.sleep(3600)")
    options = "--planners=hanging:Planner", "--seeds=0:1", "--episode-timeout=1", "--out=b"
    assert cli("bench", "corridor", *options)[0] == 3
    assert "--episode-timeout" in load_bench("b")["episodes"][0]["message"]


def test_a_crew_that_is_closed_gives_up_its_episodes_without_an_error():
    """A cluster then runs them elsewhere."""
    sweep = plan_sweep(["corridor"], ["blind"])
    crew, job = Crew(1, sweep, provenance.provenance(sweep)), next(sweep.jobs())
    with ThreadPoolExecutor(1) as thread:
        running = thread.submit(crew.run, job)
        time.sleep(0.1)
        crew.close()
        assert isinstance(running.exception(), Dismissed)
    with pytest.raises(Dismissed):
        crew.run(job)
