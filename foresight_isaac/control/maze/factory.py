"""A maze's planners by name."""

from dataclasses import replace
from typing import Any

import numpy as np

from foresight_isaac.control.base.config import BaseControlCfg
from foresight_isaac.control.base.planner import Blind, WallLimits, wall_reach
from foresight_isaac.control.drives import base_drive
from foresight_isaac.control.guard import Guarded
from foresight_isaac.control.maze.config import MazeControlCfg
from foresight_isaac.control.maze.planners import Greedy, GuidedMppi, PathFollower, Steering
from foresight_isaac.control.planners import import_plugin
from foresight_isaac.core.messages import BaseObservation, Controller

_NOISE = {"mppi": 1.0, "log-mppi": 0.8, "diff-mppi": 0.35}
"""The first two are the paper's (Table 8). The last was tuned here; the paper's is 1.0."""
_LOG_STD = 0.5


def build(name: str, cfg: MazeControlCfg, guard: bool) -> tuple[Guarded[Any], BaseObservation]:
    """The controller, and an observation to warm it up on."""
    base = BaseControlCfg(robot=cfg.robot, guard=cfg.guard)
    reach = wall_reach(base) if guard else cfg.robot.radius
    planner = Blind(base) if name == "blind" else _planner(name, cfg, reach)
    controller = Guarded(planner, base_drive(cfg.robot), WallLimits(base) if guard else None)
    size = 4 * reach + 1
    rehearsal = BaseObservation(
        time=0.0,
        position=np.zeros(2),
        velocity=np.zeros(2),
        goal=np.array([2 * size, 0]),
        walls=np.array([[size, -9 * size, size, 9 * size]]),
    )
    return controller, rehearsal


def _planner(name: str, cfg: MazeControlCfg, reach: float) -> Controller[BaseObservation]:
    if ":" in name:
        return import_plugin(name)(cfg)
    greedy, mppi = name in ("mppi", "log-mppi"), cfg.mppi
    plain = greedy if mppi.plain is None else mppi.plain
    cfg = replace(cfg, mppi=replace(mppi, noise=mppi.noise or _NOISE.get(name), plain=plain))
    if greedy:
        return Greedy(Steering(cfg, reach, _LOG_STD if name == "log-mppi" else 0.0))
    from foresight_isaac.control.maze.paths import PathFinder
    from foresight_isaac.control.maze.prior import MazePrior

    if name == "diffusion":
        cfg = replace(cfg, prior=replace(cfg.prior, repair=False, replan=False))
    prior = MazePrior(cfg.robot.radius, cfg.weights.scope_maze, cfg.prior.guidance)
    finder = PathFinder(prior, cfg.prior, reach)
    if name == "diffusion":
        return PathFollower(cfg, finder)
    return GuidedMppi(cfg, finder, Steering(cfg, reach), tube=name == "tube-mppi")
