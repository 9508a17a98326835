"""The pick-and-place controller: approach, close, carry, open, retreat."""

from dataclasses import replace
from enum import StrEnum, auto

import numpy as np

from foresight_isaac.control.arm.cell import Cell
from foresight_isaac.control.arm.follower import Follower
from foresight_isaac.control.arm.reference import Reference
from foresight_isaac.control.arm.task_plan import Prior, TaskPlanner, Transit, Unreachable
from foresight_isaac.control.config import ArmControlCfg
from foresight_isaac.control.drives import ArmDrive
from foresight_isaac.core.messages import ArmObservation, Command
from foresight_isaac.geometry import panda

_ARRIVED_RAD, _RESTING_RAD_S = 0.004, 0.03
_SETTLE_S, _STUCK_S, _GRIPPER_TIMEOUT_S = 0.15, 2.0, 3.0
_MAX_REPLANS = 3


class Phase(StrEnum):
    """The steps of the task, in order."""

    APPROACH = auto()
    CLOSE = auto()
    CARRY = auto()
    OPEN = auto()
    RETREAT = auto()
    DONE = auto()


_NEXT = dict(zip(Phase, list(Phase)[1:], strict=False))


class PickAndPlace:
    """Plans the whole task at rest, then follows it with MPPI.

    When the scene changes or the arm is stuck, it stops and plans the rest again.
    """

    def __init__(self, cfg: ArmControlCfg, prior: Prior | None) -> None:
        self._cfg, self._prior = cfg, prior
        self._cell, self._drive = Cell(cfg), ArmDrive(cfg.robot)
        self.reset()

    def reset(self, seed: int = 0) -> None:
        """Start a new episode."""
        self._cell.reset()
        rng = np.random.default_rng([seed, 1])
        self._planner = TaskPlanner(self._cfg.robot.mounts, self._cell.margin, self._prior, rng)
        self._follower = Follower(self._cfg, seed)
        self._phase, self._replans = Phase.APPROACH, 0
        self._paths: dict[Phase, Transit] = {}
        self._reference: Reference | None = None
        self._scene: tuple[object, ...] = ()
        self._failure: Command | None = None
        self._mark = self._since = self._began = -np.inf

    def step(self, observation: ArmObservation) -> Command:
        """Decide one tick."""
        grip = self._phase in (Phase.CLOSE, Phase.CARRY)
        self._cell.update(observation, grip)
        scene = (observation.obstacles, *observation.place, *observation.target)
        if scene != self._scene:
            self._scene, self._paths, self._reference, self._failure = scene, {}, None, None
        if self._failure is not None:
            return self._failure
        try:
            if self._phase is Phase.DONE:
                return Command(velocity=np.zeros(7), status="finished", note=self._phase.value)
            act = self._actuate if self._phase in (Phase.CLOSE, Phase.OPEN) else self._move
            return replace(act(observation), grip=grip)
        except Unreachable as problem:
            self._failure = replace(_hold(str(problem)), grip=grip, status="unreachable")
            return self._failure

    def _advance(self, time: float, phase: Phase | None = None) -> None:
        self._phase, self._reference = phase or _NEXT[self._phase], None
        self._mark, self._since, self._began = -np.inf, time, time

    def _actuate(self, seen: ArmObservation) -> Command:
        """Hold still until the fingers have settled where they were sent."""
        phase, width = self._phase, seen.gripper_width
        if abs(width - self._mark) > 3e-4:
            self._mark, self._since = width, seen.time
        wanted = 2 * seen.target_radius if phase is Phase.CLOSE else panda.OPEN_WIDTH
        if seen.time - self._since >= _SETTLE_S and abs(width - wanted) < 0.008:
            self._advance(seen.time)
        elif seen.time - self._began > _GRIPPER_TIMEOUT_S:
            raise Unreachable(f"the fingers stopped {width:.3f} m apart, not {wanted:.3f} m")
        return _hold(phase.value)

    def _move(self, seen: ArmObservation) -> Command:
        resting = np.abs(seen.velocity).max() < _RESTING_RAD_S
        if self._phase is Phase.CARRY and seen.gripper_width < seen.target_radius:
            raise Unreachable("the object slipped out of the hand")
        if self._reference is None:
            if self._phase not in self._paths:
                if not resting:
                    return _hold("stopping to plan")
                self._paths = self._plan(seen)
            if self._phase not in self._paths:  # A retreat is only worth making as planned.
                self._advance(seen.time)
                return _hold(Phase.DONE.value)
            self._reference = Reference(self._paths[self._phase], self._cell.model, self._drive)
            self._mark, self._since = -np.inf, seen.time
        reference, note = self._reference, f"{self._phase} ({self._reference.source})"
        if resting and np.abs(seen.position - reference.points[-1]).max() < _ARRIVED_RAD:
            self._advance(seen.time)
            return _hold(note)
        if (progress := reference.progress(seen.position)) > self._mark + 0.1:
            self._mark, self._since = progress, seen.time
        elif seen.time - self._since > _STUCK_S:
            self._paths, self._reference, self._replans = {}, None, self._replans + 1
            if self._replans > _MAX_REPLANS:
                raise Unreachable(f"stuck during the {self._phase}, after {_MAX_REPLANS} new plans")
            return _hold("stopping to plan")
        return replace(self._follower.step(seen, reference, self._cell), note=note)

    def _plan(self, seen: ArmObservation) -> dict[Phase, Transit]:
        if self._phase is Phase.APPROACH:
            approach, carry, retreat = self._planner.whole_task(seen, self._cell.centre)
            return {Phase.APPROACH: approach, Phase.CARRY: carry, Phase.RETREAT: retreat}
        if self._phase is Phase.CARRY:
            rest = self._planner.place(seen, seen.position[None])
            if rest is None:
                raise Unreachable("no collision-free way to carry the object to its place")
            return {Phase.CARRY: rest[0], Phase.RETREAT: rest[1]}
        return {}


def _hold(note: str) -> Command:
    return Command(velocity=np.zeros(7), note=note)


class Blind(PickAndPlace):
    """Does the task as if nothing were in the way. It shows what a scene asks of a planner."""

    def __init__(self, cfg: ArmControlCfg) -> None:
        super().__init__(cfg, prior=None)

    def step(self, observation: ArmObservation) -> Command:
        """Decide one tick."""
        return super().step(replace(observation, obstacles=()))
