import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from foresight_isaac.core.files import WEIGHTS

ROOT = Path(__file__).resolve().parents[2]
PROJECT = {
    "scenes/walk.toml": """
        kind = "crowd"
        timeout_s = 3
        robot = { start = [4, -1], goal = [4, 2] }
        crowd = { model = "replay", recording = "../data/walk.txt", fps = 25 }
        weights = { linres = "../data/mine.safetensors" }
    """,
    "scenes/hall.toml": """
        kind = "crowd"
        timeout_s = 3
        stage = "hall.usda"
        robot = { start = [0, -1, 0, 1], goal = [3, 0] }
    """,
    "scenes/hall.usda": """#usda 1.0
        (metersPerUnit = 1; upAxis = "Z")
        def Cube "pillar" (prepend apiSchemas = ["PhysicsCollisionAPI"]) {
            double size = 0.4
            double3 xformOp:translate = (1.5, 0.5, 0.2)
            uniform token[] xformOpOrder = ["xformOp:translate"]
        }
    """,
    "data/walk.txt": "".join(
        f"{10 * n} {p} {0.5 * (n - 5 * p)} {p % 3}\n"
        for p in range(30)
        for n in range(5 * p, 5 * p + 25)
    ),
    "data/gain.txt": "0.9",
    "steering.py": "def towards(seen): return seen.goal - seen.position",
    "lab/planner.py": """
import os
from pathlib import Path
from foresight_isaac.core.messages import Command

class Direct:
    def __init__(self, cfg):
        self.gain = float(Path("data/gain.txt").read_text())

    def reset(self, seed=0):
        if seed == 2 and (fuse := Path(os.environ.get("FUSE", "/none"))).exists():
            fuse.unlink()
            os.kill(os.getppid(), 9)
            os._exit(0)

    def step(self, seen):
        from steering import towards
        return Command(velocity=self.gain * towards(seen))
""",
}
"""A lab's folder. With the file that FUSE names, its planner kills the process that runs it."""
SWEEP = (
    *("bench", "scenes", "--planners", "linres,lab.planner:Direct"),
    *("--seeds", "0:4", "--include", "data/gain.txt"),
)


def foresight(folder, *arguments, **environment):
    """Runs the command in a process of its own."""
    return subprocess.run(
        [sys.executable, "-P", "-m", "foresight_isaac.cli", *map(str, arguments)],
        cwd=folder,
        env=os.environ | {"PYTHONPATH": str(ROOT)} | environment,
        capture_output=True,
        text=True,
        timeout=900,
    )


def untimed(folder):
    """A bench's episodes, without what the wall clock decides."""
    episodes = json.loads((folder / "bench.json").read_text())["episodes"]
    return [episode | {"plan_ms": None, "deadline_misses": None} for episode in episodes]


@pytest.fixture(scope="session")
def project(tmp_path_factory):
    """`PROJECT`, with the results of `SWEEP` on one worker in `serial`."""
    folder = tmp_path_factory.mktemp("project")
    for name, text in PROJECT.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text(text)
    shutil.copy(WEIGHTS / "linres.safetensors", folder / "data" / "mine.safetensors")
    done = foresight(folder, *SWEEP, "--out", "serial")
    assert done.returncode == 0, done.stderr
    return folder
