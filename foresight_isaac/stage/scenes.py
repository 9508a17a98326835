"""Layouts as USD stages, which every world reads. They need no asset server."""

import math

import numpy as np
from pxr import Gf, Usd, UsdGeom, UsdLux, UsdPhysics

from foresight_isaac.core.solids import Solid
from foresight_isaac.scenario.crowd_layout import CrowdLayout
from foresight_isaac.scenario.loading import Layout
from foresight_isaac.scenario.shelf_layout import ShelfLayout
from foresight_isaac.stage.panda import add_panda
from foresight_isaac.stage.prims import add_solid, apply_physx, new_stage, place, set_friction

PHYSICS, ROBOT, OBJECT = "/World/physics", "/World/robot", "/World/object"
SOLIDS, PEOPLE, GOAL = "/World/solids", "/World/people", "/World/goal"

_WALL_THICKNESS, _WALL_HEIGHT, _BASE_HEIGHT, _PERSON_HEIGHT = 0.02, 1.0, 0.4, 1.7
_BUMPER = 0.02
"""The base's collider is this much smaller than its disc, so a wall stops it only after contact."""
_BOX_COLOURS = ((0.72, 0.20, 0.18), (0.20, 0.38, 0.68), (0.88, 0.66, 0.20), (0.93, 0.91, 0.86))
_GREEN = (0.16, 0.65, 0.38)


def build_stage(layout: Layout) -> Usd.Stage:
    """An in-memory stage of the layout at time zero."""
    stage = new_stage("/World")
    least_rate, tick_rate = (
        (250 if isinstance(layout, ShelfLayout) else 50),
        layout.scenario.robot.rate_hz,
    )
    rate = round(tick_rate * math.ceil(least_rate / tick_rate))
    physics = UsdPhysics.Scene.Define(stage, PHYSICS)
    physics.CreateGravityDirectionAttr(Gf.Vec3f(0, 0, -1))
    physics.CreateGravityMagnitudeAttr(9.81)
    apply_physx(physics.GetPrim(), "PhysxSceneAPI", {"physxScene:timeStepsPerSecond": rate})
    UsdLux.DomeLight.Define(stage, "/World/sky").CreateIntensityAttr(1000.0)
    UsdGeom.Scope.Define(stage, SOLIDS)
    if isinstance(layout, ShelfLayout):
        _add_shelf(stage, layout)
    else:
        _add_crowd(stage, layout)
    return stage


def physics_dt(stage: Usd.Stage) -> float:
    """Seconds per physics step. A control tick is a whole number of them."""
    return 1 / stage.GetPrimAtPath(PHYSICS).GetAttribute("physxScene:timeStepsPerSecond").Get()


def solid_path(index: int) -> str:
    """The prim of a layout's wall or solid."""
    return f"{SOLIDS}/solid_{index}"


def _disc(name: str, radius: float, height: float, x: float, y: float, z: float) -> Solid:
    size = (2 * radius, 2 * radius, height)
    return Solid(name=name, shape="cylinder", size=size, position=(x, y, z + height / 2))


def _add_crowd(stage: Usd.Stage, layout: CrowdLayout) -> None:
    robot, (low, high) = layout.scenario.robot, layout.bounds()
    (width, depth), (x, y) = high - low + 4, (low + high) / 2
    floor = Solid(name="floor", size=(width, depth, 0.1), position=(x, y, -0.05))
    add_solid(stage, "/World/floor", floor, (0.8, 0.8, 0.78), collides=False)
    for index, (x0, y0, x1, y1) in enumerate(layout.walls):
        wall = Solid(
            name=f"wall {index}",
            size=(
                max(math.hypot(x1 - x0, y1 - y0), _WALL_THICKNESS),
                _WALL_THICKNESS,
                _WALL_HEIGHT,
            ),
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
    shell = _disc("base", robot.radius, _BASE_HEIGHT, 0, 0, 0.02)
    add_solid(stage, f"{ROBOT}/shell", shell, (0.12, 0.42, 0.85), collides=False)
    chassis = _disc("chassis", robot.radius - _BUMPER, _BASE_HEIGHT, 0, 0, 0.02)
    add_solid(stage, f"{ROBOT}/chassis", chassis, None)

    # People have no colliders, so they never push the robot. They are hidden until they arrive.
    people = UsdGeom.PointInstancer.Define(stage, PEOPLE)
    person = _disc("person", layout.scenario.crowd.radius, _PERSON_HEIGHT, 0, 0, 0)
    add_solid(stage, f"{PEOPLE}/person", person, (0.92, 0.52, 0.16), collides=False)
    people.CreatePrototypesRel().SetTargets([f"{PEOPLE}/person"])
    people.CreateProtoIndicesAttr([0] * layout.population)
    people.CreatePositionsAttr([Gf.Vec3f(0)] * layout.population)
    people.CreateInvisibleIdsAttr(list(range(layout.population)))


def _add_shelf(stage: Usd.Stage, layout: ShelfLayout) -> None:
    scenario, item = layout.scenario, layout.scenario.object
    add_panda(stage, ROBOT, layout.start, scenario.robot.mounts)
    colours = [(0.62, 0.65, 0.68), *[(0.80, 0.66, 0.48)] * len(scenario.boards)]
    colours += [_BOX_COLOURS[(index - 1) % 4] for index in range(len(scenario.obstacles))]
    for index, (solid, colour) in enumerate(zip(layout.solids, colours, strict=True)):
        add_solid(stage, solid_path(index), solid, colour)
    x, y, z = layout.place - np.array([0, 0, item.radius])
    mark = _disc("place", scenario.place.tolerance, 0.001, x, y, z)
    add_solid(stage, GOAL, mark, _GREEN, collides=False)

    x, y, z = layout.target
    ball = Solid(name=item.name, shape="sphere", size=(2 * item.radius,) * 3, position=(x, y, z))
    body = add_solid(stage, OBJECT, ball, (0.90, 0.16, 0.10))
    UsdPhysics.RigidBodyAPI.Apply(body)
    UsdPhysics.MassAPI.Apply(body).CreateMassAttr(item.mass)
    set_friction(body, "/World/skin", 1.0)
