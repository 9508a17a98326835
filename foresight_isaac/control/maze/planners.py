"""MPPI in a maze: straight for the goal, or along a learned path; and that path on its own."""

import math
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np
from numpy import float32 as f32

from foresight_isaac.control.maze.config import MazeControlCfg
from foresight_isaac.control.maze.reference import Reference
from foresight_isaac.control.maze.rollouts import TERMS, inflate, roll_out
from foresight_isaac.control.mppi import Mppi, Rollouts
from foresight_isaac.control.sampling import Sampler
from foresight_isaac.core.arrays import Array
from foresight_isaac.core.messages import BaseObservation, Command

if TYPE_CHECKING:
    from foresight_isaac.control.maze.paths import PathFinder

_ROUNDING_M = 1e-4
_STUCK_S = 1.0


class Steering:
    """The receding-horizon loop that every MPPI planner here shares.

    Attributes:
        nominal: [H, 2] velocities that the next tick samples round.
    """

    def __init__(self, cfg: MazeControlCfg, reach: float, log_std: float = 0.0) -> None:
        self._cfg, self._reach, self._dt = cfg, reach + _ROUNDING_M, 1 / cfg.robot.rate_hz
        self._sampler = Sampler.autoregressive(cfg.mppi.steps, 0.0, log_std)
        self.reset(0)

    def reset(self, seed: int) -> None:
        """Start a new episode, at rest."""
        cfg = self._cfg.mppi
        self._mppi = Mppi(
            self._sampler, cfg.rollouts, cfg.temperature, seed, bool(cfg.plain), threads=cfg.threads
        )
        self.nominal: Array = np.zeros((cfg.steps, 2))

    def fixed_roots(self) -> Array:
        """The baselines' isotropic exploration [H, 2, 2]."""
        deviation = (self._cfg.mppi.noise or 1.0) * self._cfg.robot.max_speed
        return np.tile(deviation * np.eye(2), (len(self.nominal), 1, 1))

    def towards(
        self, seen: BaseObservation, targets: Array, roots: Array, guide: Array | None = None
    ) -> Command:
        """One tick, with a target [H, 2] and the exploration's root [H, 2, 2] for each step."""
        robot, origin, dt = self._cfg.robot, seen.position, self._dt
        travel = math.sqrt(2) * robot.max_speed * dt * len(targets)
        rectangles = inflate(seen.walls, origin, self._reach, travel)
        problem = (targets - origin).astype(f32), rectangles, f32(dt), f32(robot.max_speed)
        update = self._mppi.improve(
            self.nominal,
            roots,
            lambda controls: Rollouts(*roll_out(controls, *problem, robot.per_axis_speed)),
            guide,
        )
        self.nominal = np.concatenate([update.controls[1:], update.controls[-1:]])
        return Command(
            velocity=update.controls[0],
            feasible=update.safe,
            plan=origin + update.positions,
            rollouts=origin + update.best,
            costs=dict(zip(TERMS, update.terms.tolist(), strict=True)),
        )


class Greedy:
    """Vanilla and log-MPPI: no path, only the distance to the goal."""

    def __init__(self, steering: Steering) -> None:
        self._steering, self._roots = steering, steering.fixed_roots()

    def reset(self, seed: int = 0) -> None:
        """Start a new episode."""
        self._steering.reset(seed)

    def step(self, observation: BaseObservation) -> Command:
        """Decide one tick."""
        targets = np.tile(observation.goal, (len(self._roots), 1))
        return self._steering.towards(observation, targets, self._roots)


class PathFollower:
    """Drives along a learned path with no regard for the walls: open-loop diffusion.

    A path is chosen when the goal or the walls change, and with `prior.replan` when stuck.
    """

    def __init__(self, cfg: MazeControlCfg, finder: "PathFinder") -> None:
        self._cfg, self._finder, self._dt = cfg, finder, 1 / cfg.robot.rate_hz
        self._spacing = cfg.robot.max_speed * self._dt
        self.reset()

    def reset(self, seed: int = 0) -> None:
        """Start a new episode."""
        self._rng = np.random.default_rng(seed).spawn(1)[0]
        self._reference: Reference | None = None
        self._scene, self._note, self._moved_at = b"", "", 0.0

    def step(self, observation: BaseObservation) -> Command:
        """Decide one tick."""
        seen, scene = observation, observation.goal.tobytes() + observation.walls.tobytes()
        distance = math.dist(seen.position, seen.goal)
        if distance < _ROUNDING_M:
            return Command(velocity=np.zeros(2))
        stuck = seen.time - self._moved_at > _STUCK_S and distance > self._cfg.robot.goal_tolerance
        if scene != self._scene or (stuck and self._cfg.prior.replan):
            self._scene, self._moved_at = scene, seen.time
            self._choose(seen)
        if (reference := self._reference) is None:
            note = "the walls leave no way to the goal"
            return Command(velocity=np.zeros(2), status="unreachable", note=note)
        if reference.advance(seen.position):
            self._moved_at = seen.time
        return replace(self._follow(seen, reference), tubes=reference.tubes, note=self._note)

    def _choose(self, seen: BaseObservation) -> None:
        self._reference = None
        if (choice := self._finder(seen, self._rng)) is not None:
            self._reference = Reference(choice.tubes, choice.path, self._spacing)
            self._note = choice.note

    def _follow(self, seen: BaseObservation, reference: Reference) -> Command:
        plan = reference.ahead(np.arange(1, self._cfg.mppi.steps + 1))
        return Command(velocity=(plan[0] - seen.position) / self._dt, plan=plan)


class GuidedMppi(PathFollower):
    """MPPI towards a subgoal on the path, exploring in its tube or with a fixed covariance."""

    def __init__(
        self, cfg: MazeControlCfg, finder: "PathFinder", steering: Steering, *, tube: bool
    ) -> None:
        self._steering, self._tube, self._roots = steering, tube, steering.fixed_roots()
        super().__init__(cfg, finder)
        self._steps = np.arange(1, cfg.mppi.steps + 1)
        subgoals = cfg.mppi.lookahead / self._spacing + cfg.mppi.pace * (self._steps - 1)
        self._subgoals = np.ceil(subgoals - 1e-9).astype(int)

    def reset(self, seed: int = 0) -> None:
        """Start a new episode."""
        super().reset(seed)
        self._steering.reset(seed)

    def _choose(self, seen: BaseObservation) -> None:
        super()._choose(seen)
        if self._reference is not None:
            self._steering.nominal = self._along(seen, self._reference)  # Eq. 71
            if self._tube:
                self._roots = exploration(self._reference.covariances, self._cfg)

    def _follow(self, seen: BaseObservation, reference: Reference) -> Command:
        roots = self._roots.take(reference.index + self._steps, axis=0, mode="clip")
        targets, guide = reference.ahead(self._subgoals), self._along(seen, reference)
        return self._steering.towards(seen, targets, roots, guide)

    def _along(self, seen: BaseObservation, reference: Reference) -> Array:
        """Velocities [H, 2] that join the path and follow it."""
        points = np.concatenate([seen.position[None], reference.ahead(self._steps)])
        return (points[1:] - points[:-1]) / self._dt


def exploration(covariances: Array, cfg: MazeControlCfg) -> Array:
    """Roots [L, 2, 2] of the velocity noise for a tube [L, 2, 2]: Eq. 75, within limits.

    Without a floor, the robot cannot correct its course where the tube is thin. Without a ceiling,
    its rollouts hit the walls of a winding passage, where the model is least sure.
    """
    variances, axes = np.linalg.eigh(covariances)
    deviations = cfg.mppi.tube_scale * cfg.robot.rate_hz * np.sqrt(variances)
    low, high = cfg.robot.max_speed * np.sort(cfg.mppi.tube_limits)
    return axes * deviations.clip(low, high)[:, None]
