"""A base among walls, without a physics engine."""

import numpy as np

from foresight_isaac.core.arrays import Array
from foresight_isaac.geometry.jit import kernel
from foresight_isaac.geometry.planar import norm, offset_from_wall, wall_distance
from foresight_isaac.scenario.crowd_layout import CrowdLayout
from foresight_isaac.scenario.timing import physics_rate
from foresight_isaac.sim.world import State

_GIVE_M = 0.01
"""As with the stage's colliders, a wall stops the base this long after contact."""
_CORNER_PASSES = 8


class PlanarWorld:
    """The base moves as it is driven, and slides along any wall that it runs into."""

    def __init__(self, layout: CrowdLayout) -> None:
        radius = layout.scenario.robot.radius
        self._core = max(radius - _GIVE_M, radius / 2)
        self._walls, self._dt = layout.walls, 1 / physics_rate(layout)
        self._position, self._velocity = layout.start.copy(), np.zeros(2)

    def read(self) -> State:
        """The state before the coming step, as copies."""
        return State(self._position.copy(), self._velocity.copy())

    def drive(self, targets: Array) -> None:
        """Set the velocity; a disc needs no turn rate."""
        self._velocity[:] = targets[:2]

    def step(self) -> None:
        """Advance by one physics step."""
        _slide(self._position, self._velocity, self._core, self._walls, self._dt)


@kernel
def _slide(position: Array, velocity: Array, core: float, walls: Array, dt: float) -> None:
    """Move in place, in hops too short to jump a wall."""
    while dt > 0:
        room = wall_distance(position[0], position[1], walls) - core
        speed = max(norm(velocity[0], velocity[1]), 1e-12)
        hop = min(dt, max(room, core / 2) / speed)
        position[0] += velocity[0] * hop
        position[1] += velocity[1] * hop
        if speed * hop > room:
            _push_out(position, velocity, core, walls)
        dt -= hop


@kernel
def _push_out(position: Array, velocity: Array, core: float, walls: Array) -> None:
    for _ in range(_CORNER_PASSES):
        for wall in walls:
            dx, dy = offset_from_wall(position[0], position[1], wall)
            distance = norm(dx, dy)
            if 0 < distance < core:
                nx, ny = dx / distance, dy / distance
                inward = min(velocity[0] * nx + velocity[1] * ny, 0.0)
                position[0] += nx * (core - distance)
                position[1] += ny * (core - distance)
                velocity[0] -= nx * inward
                velocity[1] -= ny * inward
