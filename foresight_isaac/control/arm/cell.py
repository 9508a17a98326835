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
GRIP_TOLERANCE = 0.008
"""A grasp is good if the fingers stop within this of the object's diameter."""
JOINT_MARGIN = 0.01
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


def grasps(width: float, diameter: float) -> bool:
    """Whether fingers that have just closed to `width` have found the object."""
    return abs(width - diameter) < GRIP_TOLERANCE


def keeps(width: float, diameter: float) -> bool:
    """Whether they still have an object that they grasped, which may since have been squashed."""
    return diameter / 2 <= width < diameter + GRIP_TOLERANCE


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
        self._fingers: tuple[object, ...] = ()
        self.model = CollisionModel(panda_body(self._mounts), pack_solids([]), self._limits)

    def update(self, observation: ArmObservation, grip: bool) -> None:
        """Take in the scene, and whether the gripper is told to close."""
        radius, lying = observation.target_radius, False
        if observation.target is not None:
            self._follow_object(observation, observation.target, grip)
            lying = self._held is None
        elif not grip:
            self._target, self._held = np.full(3, np.nan), None
        scene = (observation.obstacles, lying and (radius, *self.centre.tolist()))
        if scene != self._scene:
            balls = [ball(self.centre, radius, self.margin)] if lying else []
            solids = pack_solids([*observation.obstacles, *balls])
            self._scene, self.model = scene, self.model._replace(solids=solids)
        fingers = round(observation.gripper_width, 3), self._held
        if fingers != self._fingers:
            body = panda_body(self._mounts, *fingers)
            self._fingers, self.model = fingers, self.model._replace(body=body)

    def room(self, path: Array) -> Array:
        """To spare along the path [M, 7]: the three clearances, then each joint's travel."""
        gaps = self.model.clearances(path, 2 * self.margin).min(0) - self.margin
        travel = np.minimum(path - self._limits[0], self._limits[1] - path).min(0) - JOINT_MARGIN
        return np.concatenate([gaps, travel])

    def _follow_object(self, seen: ArmObservation, target: Array, grip: bool) -> None:
        if target.tolist() != self._target.tolist():
            self._target = self.centre = target
        if grip == (self._held is not None):
            return
        radius, hand = seen.target_radius, panda.link_frames(seen.position)[panda.HAND]
        if self._held is None:
            x, y, z = (self.centre - hand[:, 3]) @ hand[:, :3]
            if np.linalg.norm([x, y, z - panda.TCP_Z]) < panda.OPEN_WIDTH / 2:
                self._held = (x, 0.0, z, radius)  # Closing fingers centre it along y.
            elif grasps(seen.gripper_width, 2 * radius):
                self._held = (*GRIP_POINT, radius)
            return
        if keeps(seen.gripper_width, 2 * radius):  # After a miss, the object is where it was.
            self.centre = hand @ [*self._held[:3], 1]
        self._held = None
