"""The arm's planners by name."""

from dataclasses import replace
from typing import Any

import numpy as np

from foresight_isaac.control.arm.cell import Cell
from foresight_isaac.control.arm.config import ArmControlCfg, ArmMppiCfg
from foresight_isaac.control.arm.follower import Follower, OpenLoop
from foresight_isaac.control.arm.pick_place import Blind, PickAndPlace
from foresight_isaac.control.arm.search import rehearse_search
from foresight_isaac.control.arm.yielding import HandForecaster
from foresight_isaac.control.drives import ArmDrive
from foresight_isaac.control.guard import Guarded
from foresight_isaac.control.planners import import_plugin
from foresight_isaac.core.messages import ArmObservation, Controller, Hand
from foresight_isaac.core.solids import Solid
from foresight_isaac.forecast.kalman import HandKalman
from foresight_isaac.geometry import panda

_WITHOUT_TUBE = {
    "diff-mppi": {"exploration": 0.1, "memory_s": 1.0, "tracking_weight": 10.0},
    "mppi": {"exploration": 0.2, "memory_s": 1.0, "tracking_weight": 10.0},
}
"""These must find their own way round obstacles. A setting that is not at its default is kept."""


def _forecaster(cfg: ArmControlCfg) -> HandForecaster | None:
    yielding = cfg.yielding
    if yielding.forecaster in ("still", "kalman"):
        return HandKalman() if yielding.forecaster == "kalman" else None
    from foresight_isaac.forecast.scope_hand import ScopeHand

    samples = yielding.samples if yielding.forecaster == "ensemble" else None
    return ScopeHand(cfg.weights.scope_hand, samples)


def _planner(name: str, cfg: ArmControlCfg) -> Controller[ArmObservation]:
    if ":" in name:
        return import_plugin(name)(cfg)
    if name == "blind":
        return Blind(cfg)
    from foresight_isaac.control.arm.prior import ArmPrior

    given, defaults = vars(cfg.mppi), vars(ArmMppiCfg())
    tuned = {k: v for k, v in _WITHOUT_TUBE.get(name, {}).items() if given[k] == defaults[k]}
    cfg = replace(cfg, mppi=ArmMppiCfg.from_table(given | tuned))
    if name != "tube-mppi":
        cfg = replace(cfg, yielding=replace(cfg.yielding, forecaster="still", take_turns=False))
    if name == "mppi":
        return PickAndPlace(cfg, None, routing="straight")
    return PickAndPlace(
        cfg,
        ArmPrior(cfg.weights.scope_arm),
        _forecaster(cfg),
        "decoded" if name in ("diffusion", "diff-mppi") else "checked",
        OpenLoop if name == "diffusion" else Follower,
    )


def build(name: str, cfg: ArmControlCfg, guard: bool) -> tuple[Guarded[Any], ArmObservation]:
    """The controller, and an observation to warm it up on."""
    planner = _planner(name, cfg)
    if ":" not in name:
        rehearse_search(cfg.robot)
    far = np.full(3, 2.0)  # The arm would wait for a nearer hand, and roll nothing out.
    rehearsal = ArmObservation(
        time=0.0,
        position=np.array(panda.HOME),
        velocity=np.zeros(7),
        gripper_width=panda.OPEN_WIDTH,
        obstacles=(Solid(size=(2, 2, 0.1), position=(0, 0, -0.05)),),
        target=np.array([0.5, 0.1, 0.3]),
        target_radius=0.02,
        place=np.array([0.5, -0.1, 0.3]),
        hands=(Hand(id=0, palm=far, elbow=far, covariance=np.eye(3)),),
    )
    return Guarded(planner, ArmDrive(cfg.robot), Cell(cfg) if guard else None), rehearsal
