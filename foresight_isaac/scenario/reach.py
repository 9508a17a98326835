"""A reach scenario, from one configuration to another. docs/arm-scenarios.md has the keys."""

from dataclasses import dataclass, field
from typing import Annotated, Any, Literal

import numpy as np

from foresight_isaac.core.arrays import Array
from foresight_isaac.core.robots import MountCfg
from foresight_isaac.core.settings import Within
from foresight_isaac.geometry import panda
from foresight_isaac.scenario.arm import ArmScenario, Joints, PandaCfg
from foresight_isaac.scenario.arm_layout import ArmLayout, check_range


class ReachingPandaCfg(PandaCfg):
    """The arm with its hand open, and nothing mounted on it unless declared."""

    goal: Joints
    mounts: Annotated[tuple[MountCfg, ...], Within(0, 8)] = ()


class ReachScenario(ArmScenario):
    """A Panda that must come to rest at a configuration."""

    kind: Literal["reach"] = "reach"
    robot: ReachingPandaCfg = field()  # Required, unlike the field that it replaces.


@dataclass(frozen=True, kw_only=True)
class ReachLayout(ArmLayout):
    """The obstacles, and the `goal` [7]."""

    scenario: ReachScenario
    goal: Array

    @property
    def landmarks(self) -> Array:
        return np.array([panda.tool_point(self.start), panda.tool_point(self.goal)])

    @property
    def _task(self) -> dict[str, Any]:
        return {"goal": self.goal}


def draw_reach_layout(scenario: ReachScenario, seed: int) -> ReachLayout:
    """Only the errors are random. Whether both ends are clear is for the judge's meshes to say."""
    scenario.site.check_surveyed(scenario.stage)
    start, goal = np.array(scenario.robot.start or panda.HOME), np.array(scenario.robot.goal)
    check_range("robot.start", start)
    check_range("robot.goal", goal, scenario.goal_tolerance)
    return ReachLayout(
        scenario=scenario, solids=scenario.obstacles, start=start, goal=goal, seed=seed
    )
