"""What every arm episode has: the drives' servo, the separation rule and the judge."""

import math
from dataclasses import replace
from typing import Any

import numpy as np
from pxr import Usd

from foresight_isaac.control.arm.limiter import Limiter
from foresight_isaac.control.drives import ArmDrive
from foresight_isaac.core.arrays import Array
from foresight_isaac.core.messages import ArmObservation, Command, Hand
from foresight_isaac.core.results import Trace
from foresight_isaac.geometry import panda
from foresight_isaac.geometry.jit import kernel
from foresight_isaac.scenario.arm_layout import ArmLayout
from foresight_isaac.sim.arm_geometry import PERSON, ArmGeometry
from foresight_isaac.sim.task import Task
from foresight_isaac.sim.world import State
from foresight_isaac.stage.panda import DAMPING, STIFFNESS

_FINGER_SPEED, _SQUEEZE_M = 0.05, 0.01
"""Each finger's speed in m/s, and how far its target may lead it: the full 20 N."""
_MAX_LEAD_RAD = 0.05
_LAG_S = DAMPING / STIFFNESS
"""Leading by this much cancels the drives' damping, so that they follow without lag."""


class ArmTask(Task):
    """A Panda that is told a slightly wrong scene, and whose commands arrive late."""

    def __init__(self, layout: ArmLayout, stage: Usd.Stage, dt: float) -> None:
        super().__init__(dt)
        self.delay_error_s = layout.delay_error()
        self._drive, self._limiter = ArmDrive(layout.scenario.robot), Limiter(layout.scenario.robot)
        self._targets = np.append(layout.start, [panda.OPEN_WIDTH / 2] * 2)
        self._speeds, self._command, self._sent = np.zeros((3, 7))
        self._grip = self._sent_grip = self._held_back = False
        self._hands: tuple[Hand, ...] = ()
        self._tool, self._path_sources = panda.tool_point(layout.start), list[str]()
        self._rows: list[Trace] = []
        self.rearrange(layout, stage)

    def rearrange(self, layout: ArmLayout, stage: Usd.Stage) -> None:
        """Let the controller and the judge see a changed scene."""
        self.layout, self._told = layout, layout.miscalibrated()
        self._geometry = ArmGeometry(stage, layout)

    def update(self, time: float, state: State) -> None:
        tool, centre = panda.tool_point(state.position), state.object_position
        self.path_m += math.dist(tool, self._tool)
        self._tool = tool
        held = self._grip and centre is not None and math.dist(tool, centre) < panda.OPEN_WIDTH / 2
        self.judge.record(time, *self._geometry.measure(state.position, centre, held=held))

    def observe(self, time: float, state: State) -> ArmObservation:
        seen = self._told.observe(time, state.position[:7], state.velocity[:7], width(state))
        if self._hands or self._held_back:
            return replace(seen, hands=self._hands, held_back=self._held_back)
        return seen

    def dispatch(self, state: State, command: Command) -> Command:
        """As on the bridge, a hand that is near slows the arm and keeps the fingers open."""
        self._path_sources, joints = list(command.path_sources), state.position[:7]
        room = self._limiter.hand_room(joints, self._hands)
        self._sent, for_hand = self._limiter.permit(joints, self._sent, command.velocity, room)
        self._sent_grip = command.grip and (room > 0 or self._sent_grip)
        self._held_back = for_hand or self._sent_grip != command.grip
        return Command(velocity=self._sent, grip=self._sent_grip)

    def accept(self, state: State, command: Command) -> None:
        self._command = self._drive.limit(state.position[:7], command.velocity)
        self._grip = command.grip

    def servo(self, state: State) -> Array:
        self._speeds = self._drive.accelerate(self._speeds, self._command, self.dt)
        return _advance_targets(self._targets, self._speeds, self._grip, state.position, self.dt)

    def sample(self, state: State) -> None:
        robot = np.append(state.position[:7], width(state))
        self._rows.append({"robot": robot, "held_back": np.array(self._held_back)})

    def trace(self) -> Trace:
        return {name: np.array([row[name] for row in self._rows]) for name in self._rows[0]}

    def details(self) -> dict[str, Any]:
        return {
            "hand_contacts": sum(contact.other == PERSON for contact in self.judge.contacts),
            "delay_s": self.layout.scenario.robot.delay_s + self.delay_error_s,
            "path_sources": self._path_sources,
        }


def width(state: State) -> float:
    """Between the fingers."""
    return float(state.position[7] + state.position[8])


@kernel
def _advance_targets(
    targets: Array, speeds: Array, grip: bool, measured: Array, dt: float
) -> Array:
    """Move `targets` [9] on by a step, never far from the arm, and return the drives' own [9]."""
    drives = np.empty(9)
    for joint in range(7):
        low = max(panda.LOWER[joint], measured[joint] - _MAX_LEAD_RAD)
        high = min(panda.UPPER[joint], measured[joint] + _MAX_LEAD_RAD)
        moved = min(max(targets[joint] + speeds[joint] * dt, low), high)
        drives[joint], targets[joint] = moved + (moved - targets[joint]) * _LAG_S / dt, moved
    finger = targets[7] + _FINGER_SPEED * dt * (-1 if grip else 1)
    squeezed = max((measured[7] + measured[8]) / 2 - _SQUEEZE_M, 0.0)
    drives[7:] = targets[7:] = min(max(finger, squeezed), panda.OPEN_WIDTH / 2)
    return drives
