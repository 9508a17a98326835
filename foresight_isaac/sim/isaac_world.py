"""The Isaac worlds. Their views are valid from Play until Stop."""

import math
from typing import Any

import numpy as np
from isaacsim.core.experimental.prims import Articulation, RigidPrim

from foresight_isaac.core.arrays import Array
from foresight_isaac.geometry import panda
from foresight_isaac.sim.world import State
from foresight_isaac.stage.scenes import OBJECT, ROBOT


def _row(array: Any) -> Array:
    """The first row of a Warp array, copied: it may be a buffer that the view reuses."""
    row = np.array(array.numpy()[0], dtype=np.float64)
    if not np.isfinite(row).all():
        raise RuntimeError("the physics became unstable")
    return row


class IsaacBase:
    """The disc that stands in for a base."""

    def __init__(self, path: str = ROBOT) -> None:
        self._body = RigidPrim(path)

    def is_ready(self) -> bool:
        """Whether physics has the body."""
        return self._body.is_physics_tensor_entity_valid()

    def read(self) -> State:
        """The state before the coming step, as copies."""
        position, velocity = self._body.get_world_poses()[0], self._body.get_velocities()[0]
        return State(_row(position)[:2], _row(velocity)[:2])

    def drive(self, targets: Array) -> None:
        """Set the velocity [2]."""
        self._body.set_velocities([[*targets[:2].tolist(), 0.0]], [[0.0, 0.0, 0.0]])

    def halt(self) -> None:
        """Stand still, since physics runs on until the timeline pauses."""
        self._body.set_velocities([[0.0, 0.0, 0.0]], [[0.0, 0.0, 0.0]])

    def reset(self) -> None:
        """Start a new episode."""

    def close(self) -> None:
        """Call before the stage goes."""
        # Dropping a view is not enough: in 6.0, its own callbacks keep it alive.
        self._body._deregister_callbacks()
        del self._body


class OwnBase(IsaacBase):
    """The user's base, moved by the velocity of its body, whose x axis is forward.

    With a `lead`, a differential base passes as holonomic. The planner moves the point that far
    ahead of the body's origin, which forward speed and yaw rate together can send anywhere.
    """

    def __init__(self, path: str, lead: float) -> None:
        super().__init__(path)
        self._lead = lead
        self.reset()

    def read(self) -> State:
        """The measured position, and the velocity last set.

        The floor's friction takes more from the measured velocity in one step than the
        acceleration limit gives, so a ramp from that would never start.
        """
        position, orientation = map(_row, self._body.get_world_poses())
        w, x, y, z = orientation
        forward = np.array([1 - 2 * (y * y + z * z), 2 * (x * y + w * z)])
        self._forward = forward / np.hypot(*forward)
        point, heading = position[:2] + self._lead * self._forward, math.atan2(*forward[::-1])
        return State(point, self._velocity.copy(), heading=heading)

    def drive(self, targets: Array) -> None:
        """Set the steered point's velocity [2], and any turn rate after it. Physics does z."""
        self._velocity, linear, yaw_rate = targets[:2].copy(), targets[:2], targets[2:].sum()
        if self._lead:
            x, y = self._forward
            linear, yaw_rate = self._forward * (linear @ [x, y]), linear @ [-y, x] / self._lead
        rising = _row(self._body.get_velocities()[0])[2]
        self._body.set_velocities(np.array([[*linear, rising]]), np.array([[0, 0, yaw_rate]]))

    def reset(self) -> None:
        """Start a new episode."""
        self._velocity, self._forward = np.zeros(2), np.array([1.0, 0.0])


class IsaacArm:
    """The Panda and its object, if it has one."""

    def __init__(self, *, has_object: bool) -> None:
        self._arm, self._objects = Articulation(ROBOT), [RigidPrim(OBJECT)] if has_object else []
        self._columns: list[int] = []

    def is_ready(self) -> bool:
        """Whether physics has them."""
        return all(view.is_physics_tensor_entity_valid() for view in (self._arm, *self._objects))

    def read(self) -> State:
        """The state before the coming step, as copies."""
        if not self._columns:  # The engine's order of joints is known only after Play.
            self._columns = self._arm.get_dof_indices(list(panda.JOINTS)).numpy().tolist()
        angles = _row(self._arm.get_dof_positions())[self._columns]
        speeds = _row(self._arm.get_dof_velocities())[self._columns]
        if not self._objects:
            return State(angles, speeds)
        (ball,) = self._objects
        return State(
            angles, speeds, _row(ball.get_world_poses()[0]), _row(ball.get_velocities()[0])
        )

    def drive(self, targets: Array) -> None:
        """Set the drives' positions [9]."""
        self._arm.set_dof_position_targets([targets.tolist()], dof_indices=self._columns)

    def halt(self) -> None:
        """The drives hold their last targets."""

    def reset(self) -> None:
        """Start a new episode."""
        self._columns = []

    def close(self) -> None:
        """Call before the stage goes."""
        for view in (self._arm, *self._objects):
            view._deregister_callbacks()
        del self._arm, self._objects
