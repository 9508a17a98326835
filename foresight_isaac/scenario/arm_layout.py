"""What the layouts of all arm scenarios share."""

import math
from dataclasses import dataclass, replace
from enum import IntEnum
from typing import Any

import numpy as np
from numpy.random import Generator

from foresight_isaac.core.arrays import Array, lengths
from foresight_isaac.core.messages import ArmObservation
from foresight_isaac.core.settings import SettingError
from foresight_isaac.core.solids import Solid
from foresight_isaac.geometry import panda
from foresight_isaac.scenario.arm import ArmScenario


class Stream(IntEnum):
    """Independent random streams, so that a change to one setting leaves the others' draws."""

    DELAY = 100
    SCENE_ERROR = 101
    HAND = 102
    WEBCAMS = 103


@dataclass(frozen=True, kw_only=True)
class ArmLayout:
    """One episode's true scene.

    Attributes:
        start: [7] joints.
        seed: Fixes what only a simulation adds: the errors, and a person's hand.
    """

    scenario: ArmScenario
    solids: tuple[Solid, ...]
    start: Array
    seed: int = 0

    @property
    def landmarks(self) -> Array:
        """Points [2, 3] between which the work is done, for cameras to look at."""
        raise NotImplementedError

    @property
    def viewing_bearing(self) -> float:
        """Radians about z from the work to a camera that looks over the arm's right shoulder."""
        x, y, _ = self.landmarks.sum(0)
        return math.atan2(y, x) - 2.3

    def observe(
        self, time: float, joints: Array, speeds: Array, width: float = panda.OPEN_WIDTH
    ) -> ArmObservation:
        """What the controller is told: the arm's state, and this scene."""
        return ArmObservation(
            time=time,
            position=joints,
            velocity=speeds,
            gripper_width=width,
            obstacles=self.solids,
            **self._task,
        )

    @property
    def _task(self) -> dict[str, Any]:
        """The observation's fields that say what is to be done."""
        raise NotImplementedError

    def random(self, stream: Stream) -> Generator:
        """A generator that starts afresh at each call."""
        return np.random.default_rng([self.seed, stream])

    def delay_error(self) -> float:
        """Seconds to add to `robot.delay_s` for the true delay, which is never negative."""
        told, error = self.scenario.robot.delay_s, self.scenario.errors.delay_s
        return self.random(Stream.DELAY).uniform(-min(error, told), error)

    def miscalibrated(self) -> "ArmLayout":
        """The scene as a simulated controller is told it."""
        pairs = zip(self.solids, self.scene_errors(), strict=False)
        moved = (replace(solid, position=solid.position + error) for solid, error in pairs)
        return replace(self, solids=tuple(moved))

    def scene_errors(self) -> Array:
        """Offsets [solids + 1, 3], in random directions. The last is for an object."""
        directions = self.random(Stream.SCENE_ERROR).normal(size=(len(self.solids) + 1, 3))
        return self.scenario.errors.scene * directions / lengths(directions)[:, None]


def check_range(key: str, joints: Array, tolerance: float = 0.0) -> None:
    """Refuse joints [7] that the arm cannot come within `tolerance` of."""
    for joint, (angle, low, high) in enumerate(zip(joints, panda.LOWER, panda.UPPER, strict=True)):
        if not low - tolerance <= angle <= high + tolerance:
            problem = f"expected radians from {low:g} to {high:g}, got {angle:g}"
            raise SettingError(f"{key}[{joint}]", problem)
