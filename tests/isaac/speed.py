"""Times the extension in the double of Kit: `python -m tests.isaac.speed`. It is not a test.

Physics and the double's own drawing are left out. A frame is a 60th of a second.
"""

import tempfile
from contextlib import closing
from pathlib import Path
from time import perf_counter

import numpy as np
import tomli_w

from foresight_isaac.bench.speed import SQUARE
from foresight_isaac.cli.output import table
from tests.isaac.double import VERSIONS, Kit
from tests.isaac.double.physics import IsaacEvents
from tests.isaac.user import User


def time_frames(scenario, planner):
    """Milliseconds [frames, 2] in the physics callbacks and in the window, and the most lines."""
    with closing(Kit(VERSIONS[-1])) as kit:
        user = User(kit)
        user.enter({"Seed": "3000"})
        user.load(scenario, planner)
        frames, lines, send = [], [0], kit.bus.send

        def timed(event, *arguments):
            began = perf_counter()
            send(event, *arguments)
            if event in (IsaacEvents.PRE_PHYSICS_STEP, "update"):
                frames[-1][event == "update"] += 1000 * (perf_counter() - began)

        kit.draw.draw_lines = lambda starts, *_: lines.append(len(starts))
        user.window.click("Run")
        kit.bus.send = timed
        while kit.timeline.is_playing():
            frames.append([0.0, 0.0])
            kit.update()
        assert not kit.errors, kit.errors
        return np.array(frames), max(lines)


def main():
    rows = [["", "frames", "callbacks, mean", "p99", "window, mean", "p99", "most lines"]]
    with tempfile.TemporaryDirectory() as folder:
        square = Path(folder, "900-people.toml")
        square.write_text(tomli_w.dumps(SQUARE))
        for scenario, planner in [
            ("corridor", "linres-tube"),
            ("corridor-90", "linres-tube"),
            (square, "linres-tube"),
            (square, "tube-mppi"),
            ("shelf-hand", "tube-mppi"),
        ]:
            frames, lines = time_frames(str(scenario), planner)
            figures = np.array([frames.mean(0), np.percentile(frames, 99, axis=0)]).T.ravel()
            rows.append([f"{Path(scenario).stem}, {planner}", len(frames), *figures, lines])
    table(rows)


if __name__ == "__main__":
    main()
