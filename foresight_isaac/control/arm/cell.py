"""The arm's picture of its surroundings: what is in the way, and what it holds."""

import numpy as np

from foresight_isaac.control.arm.config import ArmControlCfg
from foresight_isaac.core.arrays import Array
from foresight_isaac.core.messages import ArmObservation
from foresight_isaac.core.robots import ArmCfg
from foresight_isaac.core.solids import Solid
from foresight_isaac.geometry import panda
from foresight_isaac.geometry.collision import CollisionModel, pack_solids
from foresight_isaac.geometry.spheres import panda_body

GUARD_MARGIN = 0.003
GRIP_OFFSET = 0.004
"""A ball is held this far beyond the tool point, which keeps it clear of the palm."""
GRIP_POINT = (0.0, 0.0, panda.TCP_Z + GRIP_OFFSET)
"""Its centre then, in the hand's frame."""
JOINT_MARGIN = 0.02
"""Radians kept from the joint limits."""


def ball(centre: Array, radius: float, margin: float = GUARD_MARGIN) -> Solid:
    """The object as an obstacle. Only the default margin applies, or no hand would fit round it."""
    (x, y, z), radius = centre, max(radius - max(margin - GUARD_MARGIN, 0), 0.001)
    return Solid(name="object", shape="sphere", size=(2 * radius,) * 3, position=(x, y, z))


def empty_handed(
    robot: ArmCfg, seen: ArmObservation, centre: Array, margin: float
) -> CollisionModel:
    """The open hand, with the object lying at `centre`."""
    solids = pack_solids([*seen.obstacles, ball(centre, seen.target_radius, margin)])
    return CollisionModel(panda_body(robot.mounts), solids, panda.joint_range(robot.model))


def carrying(robot: ArmCfg, obstacles: tuple[Solid, ...], radius: float) -> CollisionModel:
    """The hand with the object between its fingertips."""
    body = panda_body(robot.mounts, 2 * radius, (*GRIP_POINT, radius))
    return CollisionModel(body, pack_solids(obstacles), panda.joint_range(robot.model))


def holds(seen: ArmObservation) -> bool:
    """Whether the fingers are as far apart as the object is wide."""
    return abs(seen.gripper_width - 2 * seen.target_radius) < 0.008


class Cell:
    """Follows the object into and out of the hand. The planner and the guard each keep their own.

    Attributes:
        model: The collision model now.
        centre: [3] where the object last lay.
    """

    def __init__(self, cfg: ArmControlCfg) -> None:
        self._mounts, self.margin = cfg.robot.mounts, cfg.guard.margin or GUARD_MARGIN
        self._limits = panda.joint_range(cfg.robot.model)
        self.reset()

    def reset(self) -> None:
        """Forget the last episode."""
        self._target = self.centre = np.full(3, np.nan)
        self._held: tuple[float, ...] | None = None
        self._scene: tuple[object, ...] = ()
        self._solids = pack_solids([])

    def update(self, observation: ArmObservation, grip: bool) -> None:
        """Take in the scene, and whether the gripper is told to close."""
        radius, hand = (
            observation.target_radius,
            panda.link_frames(observation.position)[panda.HAND],
        )
        if observation.target is None:
            body = panda_body(self._mounts, round(observation.gripper_width, 3))
            if observation.obstacles != self._scene:
                self._scene = observation.obstacles
                self._solids = pack_solids(observation.obstacles)
            self.model = CollisionModel(body, self._solids, self._limits)
            return
        if not np.array_equal(observation.target, self._target):
            self._target = self.centre = observation.target
        if grip and self._held is None:
            x, y, z = (self.centre - hand[:, 3]) @ hand[:, :3]
            if np.linalg.norm([x, y, z - panda.TCP_Z]) < panda.OPEN_WIDTH / 2:
                self._held = (x, 0.0, z, radius)  # Closing fingers centre it along y.
            elif holds(observation):
                self._held = (*GRIP_POINT, radius)
        elif not grip and self._held is not None:
            # After a grasp that missed, the object is where it was.
            self.centre = hand @ [*self._held[:3], 1] if holds(observation) else self.centre
            self._held = None
        scene = (observation.obstacles, self._held is None, radius, *self.centre)
        if scene != self._scene:
            lying = [ball(self.centre, radius, self.margin)] if self._held is None else []
            self._scene, self._solids = scene, pack_solids([*observation.obstacles, *lying])
        body = panda_body(self._mounts, round(observation.gripper_width, 3), self._held)
        self.model = CollisionModel(body, self._solids, self._limits)

    def room(self, path: Array) -> Array:
        """To spare along the path [M, 7]: the three clearances, then each joint's travel."""
        gaps = self.model.clearances(path, 2 * self.margin).min(0) - self.margin
        travel = np.minimum(path - self._limits[0], self._limits[1] - path).min(0) - JOINT_MARGIN
        return np.concatenate([gaps, travel])
