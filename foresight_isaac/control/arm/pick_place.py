"""The arm's controller: a pick-and-place, or a reach, which is one move of it."""

import math
from collections.abc import Callable
from dataclasses import replace
from enum import StrEnum, auto

import numpy as np
import numpy.typing as npt

from foresight_isaac.control.arm.cell import Cell, grasps, keeps
from foresight_isaac.control.arm.config import ArmControlCfg
from foresight_isaac.control.arm.follower import Follower, OpenLoop
from foresight_isaac.control.arm.journey import Journey, Stuck, hold, is_resting
from foresight_isaac.control.arm.paths import way_out
from foresight_isaac.control.arm.reference import Reference
from foresight_isaac.control.arm.task_plan import TaskPlanner, Unreachable
from foresight_isaac.control.arm.transits import Prior, Router, Routing, Transit
from foresight_isaac.control.arm.yielding import HandForecaster, Yielding
from foresight_isaac.control.drives import ArmDrive
from foresight_isaac.core.arrays import Array, checked
from foresight_isaac.core.errors import InputError
from foresight_isaac.core.messages import ArmObservation, Command, Errand, PathSource, amended
from foresight_isaac.geometry import panda

_SETTLE_S, _GRIPPER_TIMEOUT_S = 0.12, 3.0
_MAX_REPLANS, _MAX_GRASPS = 3, 3
_AIM = 0.8
"""Share of `goal_tolerance` that may be spent on finding room. The rest is for stopping."""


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

    When the scene changes it stops and plans the rest again, as it does after backing out when
    stuck. `routing` and `follower` are for the baselines.
    """

    def __init__(
        self,
        cfg: ArmControlCfg,
        prior: Prior | None,
        forecaster: HandForecaster | None = None,
        routing: Routing = "checked",
        follower: Callable[[ArmControlCfg, int], OpenLoop] = Follower,
    ) -> None:
        self._cfg, self._prior, self._routing, self._make_follower = cfg, prior, routing, follower
        self._cell, self._drive = Cell(cfg), ArmDrive(cfg.robot)
        self._yielding = Yielding(cfg, forecaster)
        self.reset()

    def reset(self, seed: int = 0) -> None:
        """Start a new episode."""
        self._cell.reset()
        self._yielding.reset()
        rng = np.random.default_rng([seed, 1])
        router = Router(self._cell.margin, self._prior, rng, self._routing)
        self._planner = TaskPlanner(self._cfg.robot, router)
        self._follower = self._make_follower(self._cfg, seed)
        self._phase, self._grip, self._placed = Phase.APPROACH, False, False
        self._obstacles: object = None
        self._aims: object = None
        self._errand = Errand(np.zeros(3), 0.0, np.zeros(3))
        self._transits: dict[Phase, Transit] = {}
        self._journey: Journey | None = None
        self._sources: tuple[PathSource, ...] = ()
        # The fingers' last width, since when it has not changed, and when they were told to move.
        self._width = self._since = self._began = -np.inf
        self.resume()

    @property
    def paths(self) -> dict[str, Array]:
        """The planned joint paths [L, 7] by phase, once a step has been taken at rest."""
        return {phase.value: transit.path for phase, transit in self._transits.items()}

    def resume(self) -> None:
        """Take up the task from wherever the arm is at the next step. A held object is kept."""
        self._destination: Array | None = None
        self._replans = self._grasps = 0
        self.replan()

    def replan(self) -> None:
        """Plan again at the next step. Unlike `resume`, it keeps count of what has failed."""
        self._ending: Command | None = None
        self._restarting = True

    def go_to(self, joints: npt.ArrayLike) -> None:
        """Leave the task, move to `joints` [7] and report `finished`. A held object is kept."""
        self.resume()
        self._destination = checked("joints", joints, 7)

    def step(self, observation: ArmObservation) -> Command:
        """Decide one tick."""
        seen = observation
        self._notice_changes(seen)
        self._cell.update(seen, self._grip)
        self._yielding.watch(seen)
        try:
            command = self._ending or self._act(seen)
        except Unreachable as problem:
            command = self._ending = replace(hold(str(problem)), status="unreachable")
        except _Failure as problem:
            command = self._ending = replace(hold(str(problem)), status="failed")
        palms = self._yielding.palms
        return amended(command, grip=self._grip, hand_tubes=palms, path_sources=self._sources)

    def _notice_changes(self, seen: ArmObservation) -> None:
        if seen.obstacles != self._obstacles:
            self._obstacles, self._transits, self._journey = seen.obstacles, {}, None
            self._restarting |= self._ending is not None or seen.goal is not None
        aims = [aim.tolist() for aim in (seen.target, seen.place, seen.goal) if aim is not None]
        aims.append(seen.target_radius)
        releasing = self._phase is Phase.OPEN and self._ending is None
        if self._restarting or (aims != self._aims and not releasing):
            self._take_task(seen)
            self._aims = aims
            self._restart(seen)

    def _take_task(self, seen: ArmObservation) -> None:
        """An object or a place is the same one if it has moved by less than the radius."""
        if seen.goal is not None:  # That says nothing of an object that is still in the hand.
            self._placed = False
            return
        old, new = self._errand, seen.errand
        same = old.radius == new.radius and math.dist(old.target, new.target) < old.radius
        if not same and self._grip and keeps(seen.gripper_width, 2 * old.radius):
            raise InputError("the hand still holds the last target; place it first, or reset")
        if not same or math.dist(old.place, new.place) >= old.radius:
            self._placed, self._replans, self._grasps = False, 0, 0
        self._errand = new

    def _restart(self, seen: ArmObservation) -> None:
        """Tell from the fingers how far the task has come."""
        sizes = seen.gripper_width, 2 * self._errand.radius
        carried = self._grip and self._phase is not Phase.CLOSE
        gripping = grasps(*sizes) and (seen.goal is None or self._grip)
        holding = gripping or (carried and keeps(*sizes))
        self._placed = self._placed and not holding
        if self._goal(seen) is not None:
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
        self._phase, self._journey = phase, None
        self._width, self._since, self._began = -np.inf, seen.time, seen.time
        if phase in (Phase.PREPARE, Phase.CLOSE, Phase.OPEN):
            self._grip = phase is Phase.CLOSE
        self._placed |= phase is Phase.OPEN

    def _act(self, seen: ArmObservation) -> Command:
        if self._phase is Phase.DONE:
            return replace(hold(Phase.DONE.value), status="finished")
        if self._phase in (Phase.PREPARE, Phase.CLOSE, Phase.OPEN):
            return self._wait_for_fingers(seen)
        if self._grip and seen.gripper_width < self._errand.radius:
            raise _Failure("the object slipped out of the hand")
        if self._journey is None and self._phase not in self._transits:
            if not is_resting(seen):
                return hold("stopping to plan")
            self._transits = self._plan(seen)
            if not self._transits:  # A retreat is only worth making as first planned.
                self._enter(Phase.DONE, seen)
                return hold(Phase.DONE.value)
        self._journey = self._journey or self._begin(self._transits[self._phase])
        return self._follow(seen, self._journey)

    def _wait_for_fingers(self, seen: ArmObservation) -> Command:
        phase, width = self._phase, seen.gripper_width
        if abs(width - self._width) > 3e-4:
            self._width, self._since = width, seen.time
        if seen.held_back:
            self._began = seen.time
        done = grasps(width, 2 * seen.target_radius) if self._grip else _is_open(seen)
        if done and seen.time - self._since >= _SETTLE_S:
            self._enter(_NEXT[phase], seen)
        elif seen.time - max(self._began, self._since) > _GRIPPER_TIMEOUT_S:
            self._grasps += 1
            if not self._grip or self._grasps >= _MAX_GRASPS:
                doing = f"{_MAX_GRASPS} grasps missed" if self._grip else "the hand did not open"
                raise _Failure(f"{doing}: the fingers stopped {width:.3f} m apart")
            self._transits = {}
            self._planner.failed.append(seen.position)
            self._enter(Phase.PREPARE, seen)
        return hold(phase.value)

    def _begin(self, transit: Transit) -> Journey:
        reference = Reference(transit, self._cell.model, self._drive)
        target = self._cell.centre if self._phase is Phase.APPROACH else None
        self._yielding.begin(reference, target)
        if self._phase is not Phase.RETREAT:  # That is always a short straight move.
            self._sources += (transit.source,)
        return Journey(reference, self._follower, self._yielding)

    def _follow(self, seen: ArmObservation, journey: Journey) -> Command:
        note = f"{self._phase} ({journey.reference.source})"
        if journey.has_arrived(seen):
            self._enter(_NEXT[self._phase], seen)
            return hold(note)
        try:
            return journey.step(seen, self._cell, note)
        except Stuck:
            self._planner.failed.append(journey.reference.points[-1])
            self._transits, self._journey, self._replans = {}, None, self._replans + 1
            if self._replans > _MAX_REPLANS:
                problem = f"stuck during the {self._phase}, after {_MAX_REPLANS} new plans"
                raise _Failure(problem) from None
            return hold("stopping to plan")

    def _plan(self, seen: ArmObservation) -> dict[Phase, Transit]:
        planner, model = self._planner, self._cell.model
        if self._phase is Phase.APPROACH:
            approach, carry, retreat = planner.whole_task(seen, self._cell.centre)
            return {Phase.APPROACH: approach, Phase.CARRY: carry, Phase.RETREAT: retreat}
        if self._phase is Phase.CARRY:
            carry, retreat = planner.place(seen, way_out(model, seen.position, self._cell.margin))
            return {Phase.CARRY: carry, Phase.RETREAT: retreat}
        if self._phase is Phase.MOVE and (goal := self._goal(seen)) is not None:
            return {Phase.MOVE: planner.move(seen, model, goal, _AIM * self._cfg.goal_tolerance)}
        return {}

    def _goal(self, seen: ArmObservation) -> Array | None:
        return seen.goal if self._destination is None else self._destination


def _is_open(seen: ArmObservation) -> bool:
    return seen.gripper_width > panda.OPEN_WIDTH - 0.005


class Blind(PickAndPlace):
    """Does the task as if nothing were in the way. It shows what a scene asks of a planner."""

    def __init__(self, cfg: ArmControlCfg) -> None:
        super().__init__(cfg, prior=None)

    def step(self, observation: ArmObservation) -> Command:
        """Decide one tick."""
        return super().step(replace(observation, obstacles=(), hands=()))
