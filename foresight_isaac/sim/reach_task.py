"""An arm that must come to rest at a configuration."""

from typing import Any

import numpy as np
from pxr import Usd

from foresight_isaac.core.arrays import Array
from foresight_isaac.core.settings import SettingError
from foresight_isaac.geometry import panda
from foresight_isaac.scenario.reach import ReachLayout
from foresight_isaac.sim.arm_geometry import ArmGeometry
from foresight_isaac.sim.arm_task import ArmTask
from foresight_isaac.sim.world import State

_RESTING_RAD_S = 0.05


class ReachTask(ArmTask):
    """Success is every joint within its tolerance of the goal, and at rest."""

    layout: ReachLayout

    def __init__(self, layout: ReachLayout, stage: Usd.Stage, dt: float) -> None:
        super().__init__(layout, stage, dt)
        check_ends(layout, self._geometry)
        self._miss = _farthest(layout.start - layout.goal)

    def update(self, time: float, state: State) -> None:
        super().update(time, state)
        self._miss = _farthest(state.position[:7] - self.layout.goal)
        self.reached = (
            self._miss <= self.layout.scenario.goal_tolerance
            and _farthest(state.velocity[:7]) < _RESTING_RAD_S
        )

    def details(self) -> dict[str, Any]:
        return super().details() | {"goal_error_rad": self._miss}


def check_ends(layout: ReachLayout, geometry: ArmGeometry) -> None:
    """Refuse a start or a goal at which the arm's meshes overlap something."""
    for end, joints in {"start": layout.start, "goal": layout.goal}.items():
        gap, close = geometry.measure(np.append(joints, [panda.OPEN_WIDTH / 2] * 2))
        if gap < 0:
            other = min(close, key=close.__getitem__)
            other = other if other == "itself" else repr(other)
            raise SettingError(
                f"robot.{end}", f"the arm is {-1000 * gap:.1f} mm inside {other}; give a clear pose"
            )


def _farthest(values: Array) -> float:
    return float(max(map(abs, values.tolist())))
