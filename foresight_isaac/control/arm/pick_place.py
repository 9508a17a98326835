"""The pick-and-place controller: approach, close, carry, open, retreat."""

from dataclasses import replace
from enum import StrEnum, auto

import numpy as np
import numpy.typing as npt

from foresight_isaac.control.arm.cell import Cell, holds
from foresight_isaac.control.arm.config import ArmControlCfg
from foresight_isaac.control.arm.follower import Follower
from foresight_isaac.control.arm.reference import Reference
from foresight_isaac.control.arm.task_plan import Prior, TaskPlanner, Transit, Unreachable
from foresight_isaac.control.drives import ArmDrive
from foresight_isaac.core.arrays import Array, checked
from foresight_isaac.core.messages import ArmObservation, Command
from foresight_isaac.core.tubes import Tubes
from foresight_isaac.forecast.kalman import HandKalman
from foresight_isaac.geometry import panda

_ARRIVED_RAD, _RESTING_RAD_S = 0.004, 0.03
_SETTLE_S, _STUCK_S, _GRIPPER_TIMEOUT_S = 0.15, 2.0, 3.0
_MAX_REPLANS, _MAX_GRASPS = 3, 3


class Phase(StrEnum):
    """The steps of the task, in order, and a move that is no part of it."""

    PREPARE = auto()
    APPROACH = auto()
    CLOSE = auto()
    CARRY = auto()
    OPEN = auto()
    RETREAT = auto()
    DONE = auto()
    MOVE = auto()


_NEXT = dict(zip(Phase, list(Phase)[1:-1], strict=False)) | {Phase.MOVE: Phase.DONE}


class _Failure(Exception):
    """The task went wrong after it began."""


class PickAndPlace:
    """Plans the whole task at rest, then follows it with MPPI, giving way to hands.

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
        self._planner = TaskPlanner(self._cfg.robot, self._cell.margin, self._prior, rng)
        self._follower, self._forecaster = Follower(self._cfg, seed), HandKalman()
        self._phase, self._grip, self._placed = Phase.APPROACH, False, False
        self._scene: tuple[object, ...] = ()
        self._transits: dict[Phase, Transit] = {}
        self._reference: Reference | None = None
        # The best progress or the last finger width, and since when it has not changed.
        self._mark = self._since = self._began = -np.inf
        self.resume()

    @property
    def paths(self) -> dict[str, Array]:
        """The planned joint paths [L, 7] by phase, once a step has been taken at rest."""
        return {phase.value: transit.path for phase, transit in self._transits.items()}

    def resume(self) -> None:
        """Take up the task from wherever the arm is at the next step. A held object is kept."""
        self._destination: Array | None = None
        self._ending: Command | None = None
        self._restarting, self._replans, self._grasps = True, 0, 0

    def go_to(self, joints: npt.ArrayLike) -> None:
        """Leave the task, move to `joints` [7] and report `finished`. A held object is kept."""
        self.resume()
        self._destination = checked("joints", joints, 7)

    def step(self, observation: ArmObservation) -> Command:
        """Decide one tick."""
        seen = observation
        aim = (*seen.errand.place, *seen.errand.target) if seen.goal is None else seen.goal
        scene = (seen.obstacles, *aim)
        if seen.goal is not None and scene != self._scene:
            self.go_to(seen.goal)
        if self._restarting or (scene != self._scene and self._ending is not None):
            self._restart(seen)
        if scene != self._scene:
            self._scene, self._transits, self._reference = scene, {}, None
        self._cell.update(seen, self._grip)
        palms = (
            self._forecaster(seen.time, seen.hands, self._follower.times) if seen.hands else None
        )
        try:
            command = self._ending or self._act(seen, palms)
        except Unreachable as problem:
            command = self._ending = replace(_hold(str(problem)), status="unreachable")
        except _Failure as problem:
            command = self._ending = replace(_hold(str(problem)), status="failed")
        return replace(command, grip=self._grip, hand_tubes=palms)

    def _restart(self, seen: ArmObservation) -> None:
        """Tell from the fingers how far the task has come."""
        # An object that was being carried is kept, even if it has since been squashed.
        squashed = seen.target_radius <= seen.gripper_width < 2 * seen.target_radius
        holding = holds(seen) or (self._grip and squashed and self._phase is not Phase.CLOSE)
        self._placed = self._placed and not holding
        if self._destination is not None:
            phase = Phase.MOVE
        elif holding:
            phase = Phase.CARRY
        elif self._placed:
            phase = Phase.DONE
        else:
            phase = Phase.APPROACH if _is_open(seen) else Phase.PREPARE
        self._restarting, self._ending, self._transits, self._grip = False, None, {}, holding
        self._enter(phase, seen)

    def _enter(self, phase: Phase, seen: ArmObservation) -> None:
        self._phase, self._reference = phase, None
        self._mark, self._since, self._began = -np.inf, seen.time, seen.time
        if phase in (Phase.PREPARE, Phase.CLOSE, Phase.OPEN):
            self._grip = phase is Phase.CLOSE
        self._placed |= phase is Phase.OPEN

    def _act(self, seen: ArmObservation, palms: Tubes | None) -> Command:
        if self._phase is Phase.DONE:
            return replace(_hold(Phase.DONE.value), status="finished")
        if self._phase in (Phase.PREPARE, Phase.CLOSE, Phase.OPEN):
            return self._wait_for_fingers(seen)
        if self._grip and seen.gripper_width < seen.target_radius:
            raise _Failure("the object slipped out of the hand")
        if self._reference is None and self._phase not in self._transits:
            if not _is_resting(seen):
                return _hold("stopping to plan")
            self._transits = self._plan(seen)
            if not self._transits:  # A retreat is only worth making as first planned.
                self._enter(Phase.DONE, seen)
                return _hold(Phase.DONE.value)
        if self._reference is None:
            self._reference = Reference(self._transits[self._phase], self._cell.model, self._drive)
            self._mark, self._since = -np.inf, seen.time
        return self._follow(seen, self._reference, palms)

    def _wait_for_fingers(self, seen: ArmObservation) -> Command:
        phase, width = self._phase, seen.gripper_width
        if abs(width - self._mark) > 3e-4:
            self._mark, self._since = width, seen.time
        if seen.held_back:
            self._began = seen.time
        if seen.time - self._since >= _SETTLE_S and (holds(seen) if self._grip else _is_open(seen)):
            self._enter(_NEXT[phase], seen)
        elif seen.time - max(self._began, self._since) > _GRIPPER_TIMEOUT_S:
            self._grasps += 1
            if not self._grip or self._grasps >= _MAX_GRASPS:
                doing = f"{_MAX_GRASPS} grasps missed" if self._grip else "the hand did not open"
                raise _Failure(f"{doing}: the fingers stopped {width:.3f} m apart")
            self._transits = {}
            self._enter(Phase.PREPARE, seen)
        return _hold(phase.value)

    def _follow(self, seen: ArmObservation, reference: Reference, palms: Tubes | None) -> Command:
        note = f"{self._phase} ({reference.source})"
        if _is_resting(seen) and np.abs(seen.position - reference.points[-1]).max() < _ARRIVED_RAD:
            self._enter(_NEXT[self._phase], seen)
            return _hold(note)
        command = self._follower.step(seen, reference, self._cell, palms)
        progress, yielding = reference.progress(seen.position), self._follower.pace < 1
        if progress > self._mark + 0.1 or yielding or seen.held_back:
            self._mark, self._since = progress, seen.time
        elif seen.time - self._since > _STUCK_S:
            self._transits, self._reference, self._replans = {}, None, self._replans + 1
            if self._replans > _MAX_REPLANS:
                raise _Failure(f"stuck during the {self._phase}, after {_MAX_REPLANS} new plans")
            return _hold("stopping to plan")
        return replace(command, note="giving way to a hand" if yielding else note)

    def _plan(self, seen: ArmObservation) -> dict[Phase, Transit]:
        planner, model = self._planner, self._cell.model
        if self._phase is Phase.APPROACH:
            approach, carry, retreat = planner.whole_task(seen, self._cell.centre)
            return {Phase.APPROACH: approach, Phase.CARRY: carry, Phase.RETREAT: retreat}
        if self._phase is Phase.CARRY:
            carry, retreat = planner.place(seen, planner.lift_off(seen, model))
            return {Phase.CARRY: carry, Phase.RETREAT: retreat}
        if self._phase is Phase.MOVE and self._destination is not None:
            return {Phase.MOVE: planner.move(seen, model, self._destination)}
        return {}


def _hold(note: str) -> Command:
    return Command(velocity=np.zeros(7), note=note)


def _is_open(seen: ArmObservation) -> bool:
    return seen.gripper_width > panda.OPEN_WIDTH - 0.005


def _is_resting(seen: ArmObservation) -> bool:
    return bool(np.abs(seen.velocity).max() < _RESTING_RAD_S)


class Blind(PickAndPlace):
    """Does the task as if nothing were in the way. It shows what a scene asks of a planner."""

    def __init__(self, cfg: ArmControlCfg) -> None:
        super().__init__(cfg, prior=None)

    def step(self, observation: ArmObservation) -> Command:
        """Decide one tick."""
        return super().step(replace(observation, obstacles=(), hands=()))
