"""An arm that must move the object to its place."""

import math
from typing import Any

import numpy as np
from pxr import Usd

from foresight_isaac.control.drives import ArmDrive
from foresight_isaac.core.arrays import Array
from foresight_isaac.core.messages import ArmObservation, Command
from foresight_isaac.core.results import Trace
from foresight_isaac.geometry import panda
from foresight_isaac.scenario.shelf_layout import ShelfLayout
from foresight_isaac.sim.arm_geometry import ArmGeometry
from foresight_isaac.sim.task import Task
from foresight_isaac.sim.world import State
from foresight_isaac.stage.panda import DAMPING, STIFFNESS

_FINGER_SPEED, _SQUEEZE_M = 0.05, 0.01
"""Each finger's speed in m/s, and how far its target may lead it: the full 20 N."""
_MAX_LEAD_RAD = 0.05
_REST_SPEED, _REST_S, _REST_HEIGHT_M = 0.005, 1.0, 0.002


class ShelfTask(Task):
    """Success is the object released, and at rest on its place for a second."""

    def __init__(self, layout: ShelfLayout, stage: Usd.Stage, dt: float) -> None:
        super().__init__(dt)
        self.layout, self._geometry = layout, ArmGeometry(stage, layout)
        self._drive = ArmDrive(layout.scenario.robot)
        self._joints, self._finger = layout.start, panda.OPEN_WIDTH / 2
        self._speeds, self._command, self._grip = np.zeros(7), np.zeros(7), False
        self._tool, self._unsettled, self._miss = panda.tool_point(layout.start), 0.0, 0.0
        self._rows: list[tuple[Array, Array | None]] = []

    def rearrange(self, layout: ShelfLayout, stage: Usd.Stage) -> None:
        """Let the controller and the judge see a changed scene."""
        self.layout, self._geometry = layout, ArmGeometry(stage, layout)

    def update(self, time: float, state: State) -> None:
        assert state.object_position is not None
        assert state.object_velocity is not None
        scenario, place = self.layout.scenario, self.layout.place
        self.judge.record(time, *self._geometry.measure(state.position, state.object_position))
        tool = panda.tool_point(state.position)
        self.path_m += math.dist(tool, self._tool)
        self._tool, self._miss = tool, math.dist(state.object_position, place)
        placed = (
            self._miss <= scenario.place.tolerance
            and abs(state.object_position[2] - place[2]) < 2 * _REST_HEIGHT_M
            and math.hypot(*state.object_velocity) < _REST_SPEED
            and not self._grip
            and _width(state) > 2 * scenario.object.radius + 0.005
        )
        self._unsettled = self._unsettled if placed else time
        self.reached = time - self._unsettled >= _REST_S

    def observe(self, time: float, state: State) -> ArmObservation:
        return self.layout.observe(time, state.position[:7], state.velocity[:7], _width(state))

    def accept(self, state: State, command: Command) -> None:
        self._command = self._drive.limit(state.position[:7], command.velocity)
        self._grip = command.grip

    def servo(self, state: State) -> Array:
        measured, dt = state.position[:7], self.dt
        self._speeds = self._drive.accelerate(self._speeds, self._command, dt)
        low = np.maximum(panda.LOWER, measured - _MAX_LEAD_RAD)
        high = np.minimum(panda.UPPER, measured + _MAX_LEAD_RAD)
        moved = np.minimum(np.maximum(self._joints + self._speeds * dt, low), high)
        # Leading by this much cancels the drives' damping, so that they follow without lag.
        targets = moved + (moved - self._joints) * (DAMPING / STIFFNESS / dt)
        self._joints = moved
        finger = self._finger + _FINGER_SPEED * dt * (-1 if self._grip else 1)
        self._finger = min(max(finger, _width(state) / 2 - _SQUEEZE_M, 0), panda.OPEN_WIDTH / 2)
        return np.append(targets, [self._finger, self._finger])

    def sample(self, state: State) -> None:
        self._rows.append((np.append(state.position[:7], _width(state)), state.object_position))

    def trace(self) -> Trace:
        robot, ball = zip(*self._rows, strict=True)
        return {"robot": np.array(robot), "object": np.array(ball)}

    def details(self) -> dict[str, Any]:
        # No shelf scene has a person's hand in it, so there is none to touch.
        return {"hand_contacts": 0, "place_error_m": self._miss}


def _width(state: State) -> float:
    return float(state.position[7] + state.position[8])
