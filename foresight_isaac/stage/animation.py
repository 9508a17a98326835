"""A finished run as time samples, which any USD viewer can play without physics."""

import numpy as np
from pxr import Gf, Usd, UsdGeom, UsdPhysics

from foresight_isaac.core.arrays import Array
from foresight_isaac.core.results import Trace
from foresight_isaac.geometry.polyline import interpolate
from foresight_isaac.scenario.crowd_layout import CrowdLayout
from foresight_isaac.scenario.hand_shape import hand_pose
from foresight_isaac.scenario.loading import Layout
from foresight_isaac.stage.panda import link_poses
from foresight_isaac.stage.prims import set_pose
from foresight_isaac.stage.scenes import OBJECT, ROBOT, show_ghosts, show_people

FPS = 30


def animate(stage: Usd.Stage, layout: Layout, trace: Trace) -> None:
    """Make the layout's stage replay `trace`, in real time."""
    times = np.arange(np.ceil(trace["t"][-1] * FPS) + 1) / FPS
    stage.SetTimeCodesPerSecond(FPS)
    stage.SetFramesPerSecond(FPS)
    stage.SetStartTimeCode(0)
    stage.SetEndTimeCode(len(times) - 1)
    robot = interpolate(times, trace["t"], trace["robot"])
    if isinstance(layout, CrowdLayout):
        if layout.scenario.site.robot is not None:  # The disc stands in for the user's robot.
            stage.GetPrimAtPath(layout.scenario.site.robot).SetActive(False)
            stage.GetPrimAtPath(ROBOT).SetActive(True)
        _slide(stage, ROBOT, np.column_stack([robot, np.zeros(len(robot))]))
        _walk(stage, layout.population, trace, times)
    else:
        for frame, row in enumerate(robot):
            for name, pose in link_poses(row[:7], row[7]).items():
                set_pose(stage.GetPrimAtPath(f"{ROBOT}/{name}"), pose[:, 3], pose[:, :3], frame)
        if "object" in trace:
            _slide(stage, OBJECT, interpolate(times, trace["t"], trace["object"]))
        if "boxes" in trace:
            _work(stage, layout, trace, times)
    _remove_physics(stage)


def _work(stage: Usd.Stage, layout: Layout, trace: Trace, times: Array) -> None:
    """The person's hand, and the boxes that it moves."""
    hands = interpolate(times, trace["t"], trace["hands"][:, 0])
    boxes = interpolate(times, trace["t"], trace["boxes"].reshape(len(trace["t"]), -1))
    for frame, (hand, poses) in enumerate(zip(hands, boxes, strict=True)):
        show_ghosts(stage, layout, [hand_pose(hand[:3], hand[3:6]), *poses.reshape(-1, 6)], frame)


def _slide(stage: Usd.Stage, path: str, positions: Array) -> None:
    translate = UsdGeom.Xformable(stage.GetPrimAtPath(path)).GetOrderedXformOps()[0]
    for frame, position in enumerate(positions.tolist()):
        translate.Set(Gf.Vec3d(*position), frame)


def _walk(stage: Usd.Stage, population: int, trace: Trace, times: Array) -> None:
    points, present = (
        np.zeros((len(times), population, 2)),
        np.zeros((len(times), population), bool),
    )
    for person, track in zip(trace["person_ids"], trace["people"].swapaxes(0, 1), strict=True):
        seen = ~np.isnan(track[:, 0])
        when = trace["t"][seen]
        points[:, person] = interpolate(times, when, track[seen])
        present[:, person] = (times >= when[0]) & (times.clip(max=trace["t"][-1]) <= when[-1])
    for frame in range(len(times)):
        show_people(stage, points[frame], np.flatnonzero(present[frame]), frame)


def _remove_physics(stage: Usd.Stage) -> None:
    """Otherwise Play would simulate the bodies instead of replaying them."""
    for root in filter(None, map(stage.GetPrimAtPath, (ROBOT, OBJECT))):
        for prim in list(Usd.PrimRange(root)):
            for schema in ("RigidBody", "Articulation"):
                prim.RemoveAppliedSchema(f"Physx{schema}API")
            for api in (
                UsdPhysics.RigidBodyAPI,
                UsdPhysics.MassAPI,
                UsdPhysics.ArticulationRootAPI,
            ):
                prim.RemoveAPI(api)
            if prim.IsA(UsdPhysics.Joint):
                prim.SetActive(False)
