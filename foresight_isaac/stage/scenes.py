"""Layouts as USD stages, which every world reads. They need no asset server."""

import math
from collections.abc import Sequence

import numpy as np
from pxr import Gf, Sdf, Usd, UsdGeom, UsdPhysics, Vt

from foresight_isaac.core.arrays import Array
from foresight_isaac.core.rotations import rotation_matrix
from foresight_isaac.core.solids import Solid
from foresight_isaac.scenario.arm_layout import ArmLayout
from foresight_isaac.scenario.crowd_layout import CrowdLayout
from foresight_isaac.scenario.hand_shape import PARTS, hand_pose
from foresight_isaac.scenario.loading import Layout
from foresight_isaac.scenario.shelf_layout import ShelfLayout, hand_routine
from foresight_isaac.scenario.timing import physics_rate
from foresight_isaac.stage.panda import add_panda
from foresight_isaac.stage.prims import (
    add_solid,
    apply_physx,
    new_stage,
    place,
    set_friction,
    set_pose,
)

ROOT = "/Foresight"
"""Not /World, so that a user's stage can lie beside it."""
PHYSICS, ROBOT, OBJECT = f"{ROOT}/physics", f"{ROOT}/robot", f"{ROOT}/object"
SOLIDS, PEOPLE, GOAL = f"{ROOT}/solids", f"{ROOT}/people", f"{ROOT}/goal"
FLOOR, HAND = f"{ROOT}/floor", f"{ROOT}/hand"

_WALL_HEIGHT, _BASE_SPAN, _PERSON_HEIGHT = 1.0, (0.02, 0.42), 1.7
_SKIN_M = 0.02
"""Walls are this thick, and the base's collider is this much smaller than its disc, so that a wall
stops it only after contact. A tiny base has less."""
_BOX_COLOURS = ((0.72, 0.20, 0.18), (0.20, 0.38, 0.68), (0.88, 0.66, 0.20), (0.93, 0.91, 0.86))
_GREEN, _WOOD, _FLESH = (0.16, 0.65, 0.38), (0.80, 0.66, 0.48), (0.85, 0.60, 0.47)


def build_stage(layout: Layout) -> Usd.Stage:
    """An in-memory stage of the layout at time zero."""
    stage = new_stage(ROOT)
    add_physics(stage, physics_rate(layout))
    UsdGeom.Scope.Define(stage, SOLIDS)
    if isinstance(layout, ShelfLayout):
        _add_shelf(stage, layout)
    elif isinstance(layout, ArmLayout):
        _add_reach(stage, layout)
    else:
        _add_crowd(stage, layout)
    return stage


def add_physics(stage: Usd.Stage, rate: int) -> None:
    """The physics scene, at `rate` steps a second."""
    physics = UsdPhysics.Scene.Define(stage, PHYSICS)
    physics.CreateGravityDirectionAttr(Gf.Vec3f(0, 0, -1))
    physics.CreateGravityMagnitudeAttr(9.81)
    apply_physx(physics.GetPrim(), "PhysxSceneAPI", {"physxScene:timeStepsPerSecond": rate})


def physics_dt(stage: Usd.Stage) -> float:
    """Seconds per physics step. A control tick is a whole number of them."""
    return 1 / stage.GetPrimAtPath(PHYSICS).GetAttribute("physxScene:timeStepsPerSecond").Get()


def solid_path(index: int) -> str:
    """The prim of a layout's wall or solid."""
    return f"{SOLIDS}/solid_{index}"


def ghost_paths(layout: Layout | ArmLayout) -> list[str]:
    """The person's hand and then their boxes. They have no colliders, so they push nothing."""
    if not isinstance(layout, ShelfLayout) or layout.scenario.hand is None:
        return []
    return [HAND, *map(solid_path, layout.scenario.box_indices)]


def show_ghosts(
    stage: Usd.Stage, layout: Layout, poses: Sequence[Sequence[float]], frame: int | None = None
) -> None:
    """Move each of `ghost_paths` to a position, roll, pitch and yaw."""
    for path, pose in zip(ghost_paths(layout), poses, strict=True):
        set_pose(stage.GetPrimAtPath(path), pose[:3], rotation_matrix(pose[3:]), frame)


def add_hand(stage: Usd.Stage) -> Usd.Prim:
    """A person's hand and forearm, at the origin."""
    hand = UsdGeom.Xform.Define(stage, HAND).GetPrim()
    place(hand, (0, 0, 0))
    for part in PARTS:
        add_solid(stage, f"{HAND}/{part.name}", part, _FLESH, collides=False)
    return hand


def show_people(stage: Usd.Stage, points: Array, present: Array, frame: int | None = None) -> None:
    """Stand everyone at `points` [population, 2], and hide those whose ids are not `present`."""
    people = UsdGeom.PointInstancer(stage.GetPrimAtPath(PEOPLE))
    time = Usd.TimeCode.Default() if frame is None else Usd.TimeCode(frame)
    positions = np.column_stack([points, np.zeros(len(points))]).astype(np.float32)
    with Sdf.ChangeBlock():
        people.GetPositionsAttr().Set(Vt.Vec3fArray.FromNumpy(positions), time)
        absent = np.delete(np.arange(len(points), dtype=np.int64), present)
        people.GetInvisibleIdsAttr().Set(Vt.Int64Array.FromNumpy(absent), time)


def _disc(name: str, radius: float, height: float, x: float, y: float, z: float) -> Solid:
    size = (2 * radius, 2 * radius, height)
    return Solid(name=name, shape="cylinder", size=size, position=(x, y, z + height / 2))


def _add_crowd(stage: Usd.Stage, layout: CrowdLayout) -> None:
    robot, (low, high) = layout.scenario.robot, layout.bounds()
    skin = min(_SKIN_M, robot.radius / 2)
    (width, depth), (x, y) = high - low + 4, (low + high) / 2
    floor = Solid(name="floor", size=(width, depth, 0.1), position=(x, y, -0.05))
    add_solid(stage, FLOOR, floor, (0.8, 0.8, 0.78), collides=False)
    for index, (x0, y0, x1, y1) in enumerate(layout.walls):
        wall = Solid(
            name=f"wall {index}",
            size=(max(math.hypot(x1 - x0, y1 - y0), skin), skin, _WALL_HEIGHT),
            position=((x0 + x1) / 2, (y0 + y1) / 2, _WALL_HEIGHT / 2),
            rpy=(0, 0, math.atan2(y1 - y0, x1 - x0)),
        )
        add_solid(stage, solid_path(index), wall, (0.35, 0.38, 0.42))
    goal = _disc("goal", robot.goal_tolerance, 0.01, layout.goal[0], layout.goal[1], 0)
    add_solid(stage, GOAL, goal, _GREEN, collides=False)

    base = UsdGeom.Xform.Define(stage, ROBOT).GetPrim()
    place(base, [*layout.start, 0])
    UsdPhysics.RigidBodyAPI.Apply(base)
    UsdPhysics.MassAPI.Apply(base).CreateMassAttr(30.0)
    # It slides in the plane: z is locked, and so is every rotation.
    planar = {"disableGravity": True, "lockedPosAxis": 0b100, "lockedRotAxis": 0b111}
    apply_physx(base, "PhysxRigidBodyAPI", {f"physxRigidBody:{k}": v for k, v in planar.items()})
    site = layout.scenario.site
    bottom, top = (site.step, site.height) if layout.scenario.stage else _BASE_SPAN
    shell = _disc("base", robot.radius, top - bottom, 0, 0, bottom)
    add_solid(stage, f"{ROBOT}/shell", shell, (0.12, 0.42, 0.85), collides=False)
    chassis = _disc("chassis", robot.radius - skin, top - bottom, 0, 0, bottom)
    add_solid(stage, f"{ROBOT}/chassis", chassis, None)

    # People have no colliders, so they never push the robot. They are hidden until they arrive.
    people = UsdGeom.PointInstancer.Define(stage, PEOPLE)
    UsdGeom.Xform.Define(stage, f"{PEOPLE}/person")
    body = _disc("body", layout.scenario.crowd.radius, _PERSON_HEIGHT - 0.28, 0, 0, 0)
    head = Solid(
        name="head", shape="sphere", size=(0.26,) * 3, position=(0, 0, _PERSON_HEIGHT - 0.13)
    )
    for part in (body, head):
        add_solid(stage, f"{PEOPLE}/person/{part.name}", part, (0.92, 0.52, 0.16), collides=False)
    people.CreatePrototypesRel().SetTargets([f"{PEOPLE}/person"])
    people.CreateProtoIndicesAttr([0] * layout.population)
    people.CreatePositionsAttr([Gf.Vec3f(0)] * layout.population)
    people.CreateInvisibleIdsAttr(list(range(layout.population)))


def _add_reach(stage: Usd.Stage, layout: ArmLayout) -> None:
    add_panda(stage, ROBOT, layout.start, layout.scenario.robot.mounts)
    for index, solid in enumerate(layout.solids):
        is_furniture = max(solid.size) > 0.4
        add_solid(
            stage, solid_path(index), solid, _WOOD if is_furniture else _BOX_COLOURS[index % 3]
        )
    x, y, z = layout.landmarks[1]
    mark = Solid(name="goal", shape="sphere", size=(0.03,) * 3, position=(x, y, z))
    add_solid(stage, GOAL, mark, _GREEN, collides=False)


def _add_shelf(stage: Usd.Stage, layout: ShelfLayout) -> None:
    scenario, item = layout.scenario, layout.scenario.object
    add_panda(stage, ROBOT, layout.start, scenario.robot.mounts)
    colours = [(0.62, 0.65, 0.68), *[_WOOD] * len(scenario.boards)]
    colours += [_BOX_COLOURS[(index - 1) % 4] for index in range(len(scenario.obstacles))]
    for index, (solid, colour) in enumerate(zip(layout.solids, colours, strict=True)):
        is_fixed = index not in scenario.box_indices
        add_solid(stage, solid_path(index), solid, colour, collides=is_fixed)
    if scenario.hand is not None:
        palm, elbow, boxes = hand_routine(layout, scenario.hand).at(0)
        add_hand(stage)
        show_ghosts(stage, layout, [hand_pose(palm, elbow), *boxes])
    x, y, z = layout.place - np.array([0, 0, item.radius])
    mark = _disc("place", scenario.place.tolerance, 0.001, x, y, z)
    add_solid(stage, GOAL, mark, _GREEN, collides=False)

    x, y, z = layout.target
    ball = Solid(name=item.name, shape="sphere", size=(2 * item.radius,) * 3, position=(x, y, z))
    body = add_solid(stage, OBJECT, ball, (0.90, 0.16, 0.10))
    UsdPhysics.RigidBodyAPI.Apply(body)
    UsdPhysics.MassAPI.Apply(body).CreateMassAttr(item.mass)
    # PhysX has no rolling friction, so without this the ball would never come to rest.
    apply_physx(body, "PhysxRigidBodyAPI", {"physxRigidBody:angularDamping": 20.0})
    set_friction(body, f"{ROOT}/skin", 1.0)
