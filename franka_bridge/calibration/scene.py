"""Where the declared solids and the object really are, from the wrist camera's depth."""

from collections.abc import Sequence
from dataclasses import asdict, replace

import cv2
import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree

from foresight_isaac.control.arm.cell import ball
from foresight_isaac.core.arrays import Array, lengths
from foresight_isaac.core.errors import InputError
from foresight_isaac.core.robots import MountCfg
from foresight_isaac.core.solids import Solid
from foresight_isaac.scenario.shelf import ShelfScenario
from franka_bridge.calibration import realsense
from franka_bridge.calibration.captures import SavedCapture
from franka_bridge.calibration.clouds import Cloud, cloud_from_depth
from franka_bridge.calibration.declared import declared_fingerprint, declared_solids, measured_place
from franka_bridge.calibration.fitting import Body, Fit, fit_bodies
from franka_bridge.calibration.outcome import Outcome, millimetres
from franka_bridge.calibration.pictures import scene_plan
from franka_bridge.calibration.poses import arm_spheres, hand_pose
from franka_bridge.calibration.records import HandEye, Lens, Scene
from franka_bridge.calibration.webcams import check_size

FEWEST_VIEWS, LEAST_SUPPORT, MAX_ERROR_M = 3, 10.0, 0.005
EXPLAINED_M = 0.01
"""A point this near a solid belongs to it."""
_SHOULDER, _REACH_M = np.array([0, 0, 0.333]), 1.1
_ARM_PADDING_M, _MOUNT_SLACK_M = 0.02, 0.02
_LUMP_LINK_M, _LUMP_POINTS = 0.012, 12
_FEWEST_POINTS, _AROUND_PLACE_M = 30, 0.04


def calibrate_scene(saved: SavedCapture, scenario: ShelfScenario, hand_eye: HandEye) -> Outcome:
    """Fit every body, and refuse a scene with anything loose, unseen or undeclared."""
    capture = saved.capture
    check_equipment(scenario, hand_eye, capture.robot_id, capture.devices[0])
    if len(saved.views) < FEWEST_VIEWS:
        return Outcome([f"{len(saved.views)} views are too few; take at least {FEWEST_VIEWS}"])
    clouds = [_read_view(saved, number, hand_eye, scenario.robot.mounts) for number in saved.views]
    cloud = Cloud.join(clouds)
    fits = fit_bodies(_bodies(scenario), cloud)
    *solids, target = (solid for fit in fits for solid in fit.body.solids)
    gaps, lumps = unexplained(cloud, [*solids, target])
    problems = [problem for fit in fits if (problem := objection(fit))] + describe(lumps)
    problems += _contradictions(scenario, solids, target, cloud, hand_eye.error_m)
    record = Scene(
        robot_id=capture.robot_id,
        simulated=capture.simulated or hand_eye.simulated,
        error_m=min(max(fit.error_m for fit in fits), 1),
        hand_eye=hand_eye.fingerprint,
        declared=declared_fingerprint(scenario),
        solids=tuple(solids),
        target=target.position,
    )
    figures = {
        "views": len(clouds),
        "table_offset_mm": millimetres(_table_offset(scenario, solids[0])),
        "bodies": [summarise(fit) for fit in fits],
    }
    picture = scene_plan(cloud.points, gaps, lumps, [*solids, target], EXPLAINED_M)
    return Outcome(problems, record, figures, picture)


def check_equipment(scenario: ShelfScenario, hand_eye: HandEye, robot_id: str, serial: str) -> None:
    """Refuse another arm's or camera's hand-eye, and a camera that the planner does not know of."""
    if (hand_eye.robot_id, hand_eye.serial) != (robot_id, serial):
        raise InputError(
            f"the hand-eye calibration is of RealSense {hand_eye.serial!r} on robot "
            f"{hand_eye.robot_id!r}, not {serial!r} on {robot_id!r}; run `calibrate hand-eye`"
        )
    lens = np.array(hand_eye.hand_from_camera)[:3, 3]
    boxes = (Solid(**asdict(mount)) for mount in scenario.robot.mounts)
    if not any(box.distance(lens) < _MOUNT_SLACK_M for box in boxes):
        raise InputError(
            f"robot.mounts: the wrist camera is at {lens.round(3).tolist()} on the hand, but no "
            "mount is there, so the planner would not keep it clear; declare one"
        )


def wrist_cloud(
    depth: Array,
    lens: Lens,
    hand_from_depth: Array,
    joints: Array,
    mounts: tuple[MountCfg, ...],
    view: int = 0,
) -> Cloud:
    """What a depth image [H, W] shows, less the arm itself."""
    cloud = cloud_from_depth(depth, lens, hand_pose(joints) @ hand_from_depth, view)
    spheres, kept = arm_spheres(joints, mounts), np.ones(len(cloud), bool)
    radii = spheres[:, 3] + _ARM_PADDING_M
    for rows in KDTree(cloud.points).query_ball_point(spheres[:, :3], radii):
        kept[rows] = False
    return cloud.select(kept)


def unexplained(cloud: Cloud, solids: Sequence[Solid]) -> tuple[Array, list[Array]]:
    """Each point's distance [N] from the solids, and lumps [M, 3] of stray points within reach.

    The first solid is the table. What lies below its top is not the arm's concern.
    """
    points, table = cloud.points, solids[0]
    gaps = np.min([solid.distance(points) for solid in solids], axis=0)
    above = (points - table.position) @ table.rotation[:, 2] > table.size[2] / 2 - EXPLAINED_M
    stray = points[(gaps > EXPLAINED_M) & above & (lengths(points - _SHOULDER) < _REACH_M)]
    links = KDTree(stray).query_pairs(_LUMP_LINK_M, output_type="ndarray")
    graph = coo_array((np.ones(len(links), bool), links.T), shape=(len(stray),) * 2)
    _, labels = connected_components(graph, directed=False)
    lumps = [stray[labels == k] for k in np.flatnonzero(np.bincount(labels) >= _LUMP_POINTS)]
    return gaps, sorted(lumps, key=len, reverse=True)


def describe(lumps: list[Array]) -> list[str]:
    """A problem that names the largest lump, if there is one."""
    return [
        f"something within reach is not in the scenario, at {lump.mean(0).round(2).tolist()} m and "
        f"about {100 * np.ptp(lump, axis=0).max():.0f} cm long; remove it, or declare it"
        for lump in lumps[:1]
    ]


def summarise(fit: Fit) -> dict[str, object]:
    """A body's line in the report."""
    return {
        "name": fit.body.name,
        "points": int(fit.counts.sum()),
        "rms_mm": millimetres(fit.rms_m),
        "error_mm": millimetres(fit.error_m) if fit.support >= LEAST_SUPPORT else None,
    }


def _bodies(scenario: ShelfScenario) -> list[Body]:
    table, *rest = declared_solids(scenario)
    boards, obstacles = rest[: len(scenario.boards)], rest[len(scenario.boards) :]
    target = ball(np.array(scenario.object.position), scenario.object.radius)
    loose = [*obstacles, replace(target, name=scenario.object.name)]
    shelf = [Body("shelf", tuple(boards))] if boards else []
    return [Body(table.name, (table,), surface=True), *shelf, *(Body(s.name, (s,)) for s in loose)]


def objection(fit: Fit) -> str:
    """Why a body's fit is refused; empty if it is not."""
    name = repr(fit.body.name)
    for solid, count in zip(fit.body.solids, fit.counts, strict=True):
        if count < _FEWEST_POINTS and solid.distance(_SHOULDER) < _REACH_M:
            return f"{solid.name!r} was not found; look at it, or correct its declared position"
    if fit.support < LEAST_SUPPORT:
        return f"the views do not fix the {fit.loosest} of {name}; look at more of its sides"
    if fit.error_m > MAX_ERROR_M:
        return (
            f"the views disagree about {name} by {1000 * fit.error_m:.1f} mm (limit "
            f"{1000 * MAX_ERROR_M:g}); check its size in the scenario, or calibrate hand-eye again"
        )
    return ""


def _contradictions(
    scenario: ShelfScenario, solids: list[Solid], target: Solid, cloud: Cloud, mount_error_m: float
) -> list[str]:
    """Where a scene that fits well still differs from what was declared."""
    problems = [
        f"the camera sees through part of {solid.name!r}, so it is smaller than declared or shiny"
        for solid in solids[1 + len(scenario.boards) :]
        if _is_seen_through(solid, cloud)
    ]
    table_offset = _table_offset(scenario, solids[0])
    if table_offset > MAX_ERROR_M + mount_error_m:
        problems.append(
            f"the table is seen {1000 * table_offset:.0f} mm from its declared height; "
            "correct that, or calibrate hand-eye again if the camera has slipped"
        )
    height = min(float(solid.distance(np.array(target.position))) for solid in solids)
    if abs(height - scenario.object.radius) > MAX_ERROR_M:
        problems.append(
            f"the centre of {target.name!r} is {1000 * height:.0f} mm from the nearest solid, "
            "which is not its radius; correct object.radius"
        )
    foot = measured_place(scenario, solids) - [0, 0, scenario.object.radius]
    if np.count_nonzero(lengths(cloud.points - foot) < _AROUND_PLACE_M) < _FEWEST_POINTS:
        problems.append("no view shows where the object is to be put down; look there too")
    return problems


def _is_seen_through(solid: Solid, cloud: Cloud) -> bool:
    """Whether a twentieth of the lines of sight that reach its core come out behind."""
    x, y, z = (max(side - EXPLAINED_M, side / 2) for side in solid.size)
    core = replace(solid, size=(x, y, z))
    depths = lengths(cloud.points - cloud.eyes) - cloud.ranges_to([core])[0]
    reaching, through = (np.count_nonzero(depths > k * EXPLAINED_M) for k in (-2, 1))
    return bool(through > max(_FEWEST_POINTS, reaching / 20))


def _table_offset(scenario: ShelfScenario, measured: Solid) -> float:
    """The arm stands on the table, which makes it a known surface: compare under arm and object."""
    spots = np.array([_SHOULDER, scenario.object.position])
    heights = [(spots - top.position) @ top.rotation[:, 2] for top in (scenario.table, measured)]
    return float(np.abs(heights[0] - heights[1]).max())


def _read_view(
    saved: SavedCapture, number: int, hand_eye: HandEye, mounts: tuple[MountCfg, ...]
) -> Cloud:
    view = saved.views[number]
    if (path := saved.folder / view.files[0]).suffix.lower() == ".db3":
        with realsense.WristCamera(path) as camera:
            depth, lens, offset = camera.depth(), camera.depth_lens, camera.camera_from_depth
    else:
        steps = saved.image(view.files[0], cv2.IMREAD_ANYDEPTH)
        if steps.dtype != np.uint16:
            raise InputError(f"{path}: expected a 16-bit depth image")
        check_size(str(path), steps, saved.lens.size)
        depth, lens = steps * saved.capture.depth_unit_m, saved.lens
        offset = np.array(saved.capture.camera_from_depth)
    hand_from_depth = hand_eye.hand_from_camera @ offset
    return wrist_cloud(depth, lens, hand_from_depth, np.array(view.joints), mounts, number)
