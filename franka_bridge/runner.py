"""Putting a run together. A simulated arm and a real one differ only in what is plugged in."""

import gc
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from foresight_isaac.control.arm.cell import GUARD_MARGIN
from foresight_isaac.control.arm.pick_place import PickAndPlace
from foresight_isaac.control.factory import make_controller
from foresight_isaac.control.guard import Guarded
from foresight_isaac.core.arrays import Array
from foresight_isaac.core.errors import InputError
from foresight_isaac.core.messages import ArmObservation
from foresight_isaac.core.results import Result, save_run
from foresight_isaac.core.settings import SettingError
from foresight_isaac.scenario.loading import ScenarioFile, naming
from foresight_isaac.scenario.shelf import ShelfScenario
from foresight_isaac.scenario.shelf_layout import ShelfLayout, draw_shelf_layout
from franka_bridge import builds
from franka_bridge.arm import FrankyArm, as_fault, robot_id
from franka_bridge.calibration import load_calibrated, recheck
from franka_bridge.clock import Clock, WallClock
from franka_bridge.console import Console
from franka_bridge.gripper import Gripper
from franka_bridge.log import Journal, read_log
from franka_bridge.loop import Loop, Rig
from franka_bridge.preview import save_preview
from franka_bridge.session import Ending, Session
from franka_bridge.sight import Vision
from franka_bridge.signals import Signals
from franka_bridge.simulated.process import Simulator
from franka_bridge.summary import to_result, to_trace
from franka_bridge.supervisor.limits import check_settings

PLANNER = "tube-mppi"
WORKSPACE = ((-0.5, -0.7, -0.05), (1.0, 0.7, 1.2))
_JUDGING_S = 1.5
"""The judge wants to see the object lie still."""


@dataclass(frozen=True, kw_only=True)
class RunCfg:
    """One run.

    Attributes:
        folder: Where it is logged.
        workspace: [2, 3] lower and upper corner of the box that the arm stays in.
        cameras: Opens the vision for a layout and that box. None says that nobody will reach in.
        console: The operator. With one, a fault can be cleared and the task resumed.
    """

    scenario: ScenarioFile
    folder: Path
    seed: int = 0
    workspace: Array = field(default_factory=lambda: np.array(WORKSPACE))
    cameras: Callable[[ShelfLayout, Array], Vision] | None = None
    console: Console | None = None


def shelf_settings(scenario: ScenarioFile) -> ShelfScenario:
    """The scenario's settings, if the bridge can run them."""
    settings = scenario.settings
    with naming(scenario.path):
        if not isinstance(settings, ShelfScenario):
            raise SettingError("kind", f"the bridge runs shelf scenarios, not {settings.kind}")
        if not settings.guard.enabled:
            raise SettingError("guard.enabled", "the bridge never runs without the guard")
        if settings.hand is not None:
            raise SettingError("hand", "the bridge sees only real hands; use `foresight run`")
        check_settings(settings.robot)
    return settings


def seeded_layout(scenario: ScenarioFile, seed: int) -> ShelfLayout:
    """The scene that `foresight run` has for this seed."""
    settings = shelf_settings(scenario)
    with naming(scenario.path):
        return draw_shelf_layout(settings, seed)


def warm_controller(scenario: ScenarioFile, extra_margin: float = 0.0) -> Guarded[ArmObservation]:
    """The controller of `foresight run`, with its margins widened by a calibration's error."""
    settings = shelf_settings(scenario)
    with naming(scenario.path):
        margin = (settings.guard.margin or GUARD_MARGIN) + extra_margin
        guard = replace(settings.guard, margin=margin)
        return make_controller(PLANNER, replace(settings, guard=guard))


def run_simulated(cfg: RunCfg, *, lockstep: bool = True, confirm: bool = False) -> Result:
    """A seeded layout, through franky and franky-sim. Cameras need `lockstep` to be off."""
    layout = seeded_layout(cfg.scenario, cfg.seed)
    builds.require("franky_sim", "simulated")
    builds.check_model("fr3", "franky-sim")
    with Simulator(layout, lockstep=lockstep) as simulator:
        controller = warm_controller(cfg.scenario)
        clock = simulator if lockstep else WallClock()

        def verdict(began: float) -> dict[str, Any]:
            simulator.sleep_until(simulator.now() + _JUDGING_S)
            return simulator.call("plant.verdict", simulator.now() - (clock.now() - began))

        with connect(simulator.host, layout, clock, realtime=False) as rig:
            setup = {"robot": "simulated", "calibration": None}
            return conduct(cfg, rig, layout, controller, setup, confirm, verdict)


def run_on_robot(cfg: RunCfg, host: str, calibration: Path) -> Result:
    """The calibrated scene on a real arm, each motion previewed and confirmed."""
    model = shelf_settings(cfg.scenario).robot.model
    builds.check_model(model, f"robot.model = {model!r}")
    measured = load_calibrated(calibration, cfg.scenario, robot_id(host), simulated=False)
    controller = warm_controller(cfg.scenario, measured.margin_m)
    with connect(host, measured.layout, WallClock(), realtime=True) as rig:
        if rig.gripper.found_holding:
            raise InputError("the gripper is holding something; take it, and open the fingers")
        recheck(measured, calibration, rig.arm.read().joints)
        setup = {"robot": robot_id(host), "calibration": measured.record}
        return conduct(cfg, rig, measured.layout, controller, setup, True, lambda _: {})


@contextmanager
def connect(host: str, layout: ShelfLayout, clock: Clock, *, realtime: bool) -> Iterator[Rig]:
    """The arm and its gripper. However the block ends, the arm is braked."""
    scenario = layout.scenario
    with ExitStack() as stack:
        arm = FrankyArm(host, scenario.robot.model, realtime=realtime)
        stack.callback(arm.close)
        with as_fault("gripper"):
            device = builds.require("franky", "franka").Gripper(host)
        gripper = Gripper(device, 2 * scenario.object.radius, clock)
        stack.callback(gripper.close)
        stack.callback(arm.brake)
        yield Rig(arm, gripper, clock)


def conduct(
    cfg: RunCfg,
    rig: Rig,
    layout: ShelfLayout,
    controller: Guarded[ArmObservation],
    setup: dict[str, Any],
    confirm: bool,
    verdict: Callable[[float], dict[str, Any]],
) -> Result:
    """Run a session and save it. `verdict` is given the clock's time at the log's zero."""
    assert isinstance(controller.planner, PickAndPlace)
    controller.reset(cfg.seed)
    setup = setup | {
        "scenario": cfg.scenario.name,
        "planner": PLANNER,
        "seed": cfg.seed,
        "workspace": cfg.workspace.tolist(),
        "hands_tracked": cfg.cameras is not None,
    }
    preview = partial(save_preview, cfg.folder / "preview.png", layout, cfg.workspace)
    with ExitStack() as stack:
        if cfg.cameras is not None:
            vision = cfg.cameras(layout, cfg.workspace)
            stack.callback(vision.close)
            vision.start()
            rig = replace(rig, vision=vision)
        journal = Journal(cfg.folder, layout, setup)
        stack.callback(journal.close)
        signals = stack.enter_context(Signals())
        loop = Loop(rig, layout, cfg.workspace, controller, signals, journal.add)
        stack.callback(loop.halt)
        # A full collection of everything loaded so far would take several ticks.
        gc.freeze()
        stack.callback(gc.unfreeze)
        session = Session(
            loop, controller.planner, signals, cfg.console, preview if confirm else None
        )
        try:
            ending = session.run()
        except KeyboardInterrupt:
            ending = Ending("aborted", "interrupted twice")
    rows = read_log(cfg.folder)[2]
    result = to_result(setup, rows, ending, verdict(loop.began))
    save_run(cfg.folder, result, to_trace(rows))
    return result
