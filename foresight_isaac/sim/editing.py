"""Carrying what a user drags on a stage into a running episode."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np
from pxr import Usd

from foresight_isaac.core.arrays import Array, lengths
from foresight_isaac.core.rotations import roll_pitch_yaw
from foresight_isaac.core.solids import Solid
from foresight_isaac.scenario.arm_layout import ArmLayout
from foresight_isaac.scenario.crowd_layout import CrowdLayout
from foresight_isaac.scenario.loading import Layout
from foresight_isaac.scenario.shelf_layout import ShelfLayout, rearranged
from foresight_isaac.sim.arm_task import ArmTask
from foresight_isaac.sim.crowd_task import CrowdTask
from foresight_isaac.sim.task import Task
from foresight_isaac.stage.prims import world_matrix
from foresight_isaac.stage.scenes import GOAL, build_stage, solid_path


def dragged(layout: Layout, stage: Usd.Stage, paths: Iterable[str]) -> Layout:
    """The layout with the goal, walls and solids at `paths` where the stage now has them."""
    prims = {path: stage.GetPrimAtPath(path) for path in paths}
    poses = {path: np.array(world_matrix(p)) for path, p in prims.items() if p and p.IsActive()}
    if isinstance(layout, CrowdLayout):
        walls = layout.walls.copy()
        for index, wall in enumerate(walls):
            if (pose := poses.get(solid_path(index))) is not None:
                wall[:] = (pose[3, :2] + np.outer([-0.5, 0.5], pose[0, :2])).ravel()
        goal = poses[GOAL][3, :2].copy() if GOAL in poses else layout.goal
        return replace(layout, walls=walls, goal=goal)
    solids = list(layout.solids)
    for index, solid in enumerate(solids):
        if (pose := poses.get(solid_path(index))) is not None:
            solids[index] = _posed(solid, prims[solid_path(index)], pose)
    if not isinstance(layout, ShelfLayout):  # A point does not fix a goal configuration.
        return replace(layout, solids=tuple(solids))
    place = layout.place
    if GOAL in poses:
        place = _resting(poses[GOAL][3, :3], layout.scenario.object.radius, solids)
    return rearranged(layout, tuple(solids), place)


def rearrange(task: Task, layout: Layout) -> None:
    """Let the controller and the judge of a running task see a layout from `dragged`."""
    if isinstance(task, CrowdTask) and isinstance(layout, CrowdLayout):
        task.layout, task.people.layout, task.goal = layout, layout, layout.goal
    elif isinstance(task, ArmTask) and isinstance(layout, ArmLayout):
        task.rearrange(layout, build_stage(layout))


def _posed(solid: Solid, prim: Usd.Prim, pose: Array) -> Solid:
    scale = lengths(pose[:3, :3])
    size = scale * np.ptp(np.array(prim.GetAttribute("extent").Get()), axis=0)
    if solid.shape != "box":  # PhysX keeps a stretched round shape round, too.
        across = 3 if solid.shape == "sphere" else 2
        size[:across] = size[:across].max()
    axes = pose[:3, :3] / scale[:, None]
    rpy = roll_pitch_yaw(axes.T * np.sign(np.linalg.det(axes)))
    return replace(solid, size=tuple(size), position=tuple(pose[3, :3]), rpy=rpy)


def _resting(mark: Array, radius: float, solids: list[Solid]) -> Array:
    """Where the object's centre comes to rest on the first surface at or under the mark."""
    probes = mark + np.outer(np.arange(radius, -2, -0.0005), [0, 0, 1])
    inside = np.min([solid.distance(probes) for solid in solids], axis=0) <= 0
    return (probes[inside.argmax()] if inside.any() else mark) + [0, 0, radius]
