"""Whether this computer holds 50 Hz. Both measures run the real loop on the wall clock."""

import itertools
import tempfile
from collections.abc import Callable
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import Any

from foresight_isaac.core.results import Result
from franka_bridge.clock import TICK_S, WallClock
from franka_bridge.faults import Fault
from franka_bridge.gripper import Gripper
from franka_bridge.log import read_log
from franka_bridge.loop import Rig, Row
from franka_bridge.runner import RunCfg, conduct, seeded_layout, warm_controller
from franka_bridge.simulated.ideal import IdealArm, IdealHand
from franka_bridge.summary import timing

_MAX_FAULTS = 20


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
            faults += [fault["detail"] for fault in result.details["faults"]]
            if len(driven) >= ticks or len(faults) >= _MAX_FAULTS:
                break
    figures = timing(driven[:ticks])
    return figures | {"holds": figures["holds"] and not faults, "faults": faults}


def run_ideal(cfg: RunCfg) -> Result:
    """The task on an arm that needs no connection, so that it works with any build of franky."""
    layout, clock = seeded_layout(cfg.scenario, cfg.seed), WallClock()
    controller = warm_controller(cfg.scenario)
    with closing(Gripper(IdealHand(), 2 * layout.scenario.object.radius, clock)) as gripper:
        rig = Rig(IdealArm(layout.start, clock), gripper, clock)
        return conduct(cfg, rig, layout, controller, {"robot": "ideal"}, False, lambda _: {})
