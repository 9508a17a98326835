"""Whether this computer holds 50 Hz. Both measures run the real loop on the wall clock."""

import itertools
import tempfile
import time
from collections import Counter
from collections.abc import Callable
from contextlib import closing
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from foresight_isaac.core.arrays import Array
from foresight_isaac.core.messages import Sight
from foresight_isaac.core.results import Result
from foresight_isaac.scenario.shelf_layout import ShelfLayout
from franka_bridge.calibration.extra import camera_imports
from franka_bridge.clock import TICK_S, WallClock
from franka_bridge.faults import Fault
from franka_bridge.gripper import Gripper
from franka_bridge.log import read_log
from franka_bridge.loop import Rig, Row
from franka_bridge.runner import RunCfg, conduct, seeded_layout, warm_controller
from franka_bridge.simulated.ideal import IdealArm, IdealHand
from franka_bridge.summary import timing

_MAX_FAULTS, _ASIDE_M = 10, 0.5


class TrackingLoad:
    """Both trackers at work on two videos, in a way that never stops the arm that is being timed.

    Their hands are moved aside, and their images count as fresh. The true ages go to `ages_ms`.
    """

    def __init__(
        self,
        folder: Path,
        videos: list[Path],
        ages_ms: list[float],
        layout: ShelfLayout,
        box: Array,
    ) -> None:
        with camera_imports():
            from franka_bridge.calibration import records
            from franka_bridge.tracking import process, sources
        frames = partial(sources.video_frames, paths=videos, loop=True)
        tracker = process.TrackerProcess(records.load(folder, records.Cameras), layout, box, frames)
        self.start, self.alive, self.tell = tracker.start, tracker.alive, tracker.tell
        self.close, self._latest = tracker.close, tracker.latest
        self._aside, self._ages_ms = box[1] + _ASIDE_M, ages_ms

    def latest(self) -> Sight | None:
        """The real sight's hands, without its doubts."""
        if (sight := self._latest()) is None:
            return None
        now, aside = time.monotonic(), self._aside
        self._ages_ms.append(1000 * (now - sight.captured))
        hands = (replace(h, palm=aside, elbow=aside + h.elbow - h.palm, age=0) for h in sight.hands)
        return Sight(now, tuple(hands), fault=sight.fault)


def measure(run: Callable[[RunCfg], Result], cfg: RunCfg, ticks: int) -> dict[str, Any]:
    """Repeat the task on seed after seed, until this many ticks have driven the arm."""
    driven: list[Row] = []
    faults: list[str] = []
    with tempfile.TemporaryDirectory() as scratch:
        for seed in itertools.count(cfg.seed):
            folder = Path(scratch, str(seed))
            settings, needed_s = cfg.scenario.settings, (ticks - len(driven) + 5) * TICK_S
            settings = replace(settings, timeout_s=min(settings.timeout_s, needed_s))
            scenario = replace(cfg.scenario, settings=settings)
            result = run(replace(cfg, scenario=scenario, seed=seed, folder=folder))
            if result.outcome == "aborted":
                raise KeyboardInterrupt
            rows = [row for row in read_log(folder)[2] if row["driving"]]
            if not rows:
                raise Fault("controller", f"the arm never moved: {result.message}")
            driven += rows
            faults += [fault["kind"] for fault in result.details["faults"]]
            if len(driven) >= ticks or len(faults) >= _MAX_FAULTS:
                break
    figures = timing(driven[:ticks])
    return figures | {"holds": figures["holds"] and not faults, "faults": dict(Counter(faults))}


def run_ideal(cfg: RunCfg) -> Result:
    """The task on an arm that needs no connection, so that it works with any build of franky."""
    layout, clock = seeded_layout(cfg.scenario, cfg.seed), WallClock()
    controller = warm_controller(cfg.scenario)
    with closing(Gripper(IdealHand(), 2 * layout.scenario.object.radius, clock)) as gripper:
        rig = Rig(IdealArm(layout.start, clock), gripper, clock)
        return conduct(cfg, rig, layout, controller, {"robot": "ideal"}, False, lambda _: {})
