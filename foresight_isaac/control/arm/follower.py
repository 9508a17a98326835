"""Tube-informed MPPI for the arm: it explores widely where the tube is wide, and not elsewhere."""

import numpy as np
from numpy import float32 as f32

from foresight_isaac.control.arm.cell import JOINT_MARGIN, Cell
from foresight_isaac.control.arm.config import ArmControlCfg
from foresight_isaac.control.arm.outline import outline
from foresight_isaac.control.arm.paths import inner_range
from foresight_isaac.control.arm.reference import Reference, Window
from foresight_isaac.control.arm.rollouts import TERMS, ArmProblem, roll_out
from foresight_isaac.control.arm.yielding import Advice
from foresight_isaac.control.drives import ArmDrive
from foresight_isaac.control.mppi import Mppi, Rollouts, float32_fields
from foresight_isaac.control.sampling import Sampler
from foresight_isaac.core.arrays import Array
from foresight_isaac.core.messages import ArmObservation, Command
from foresight_isaac.geometry.collision import pack_capsules
from foresight_isaac.geometry.polyline import interpolate

_WAVES, _CONVERGENCE_S = 4, 0.25


class OpenLoop:
    """Plays the reference, whatever is in the way."""

    def __init__(self, cfg: ArmControlCfg, seed: int) -> None:
        self._cfg, self._drive = cfg, ArmDrive(cfg.robot)
        self._instants = np.arange(cfg.mppi.steps + 1) * cfg.mppi.dt
        self._rejoining = np.exp(-self._instants / _CONVERGENCE_S)[:, None]

    def step(
        self, seen: ArmObservation, reference: Reference, cell: Cell, advice: Advice
    ) -> Command:
        """One tick along the reference."""
        return self.play(seen, reference, advice)

    def play(self, seen: ArmObservation, reference: Reference, advice: Advice) -> Command:
        """The reference's own velocity."""
        window = reference.window(advice.schedule)
        velocity = self._drive.limit(seen.position, self._feedforward(seen, window)[0])
        return Command(velocity=velocity, plan=window.joints[1:], tubes=reference.tubes)

    def _feedforward(self, seen: ArmObservation, window: Window) -> Array:
        """Velocities [H, 7] that follow the window, and rejoin it."""
        joints = window.joints + (seen.position - window.joints[0]) * self._rejoining
        return (joints[1:] - joints[:-1]) / self._cfg.mppi.dt


class Follower(OpenLoop):
    """Each tick's nominal is the reference's own velocity, plus what MPPI last added to it."""

    def __init__(self, cfg: ArmControlCfg, seed: int) -> None:
        super().__init__(cfg, seed)
        mppi, times, tick = cfg.mppi, self._instants[1:], self._drive.tick
        sampler = Sampler.smooth(mppi.steps, min(_WAVES, mppi.steps))
        # A full stop would lie far from every other rollout, and they share their culling.
        self._mppi = Mppi(
            sampler, mppi.rollouts, mppi.temperature, seed, stops=False, threads=mppi.threads
        )
        self._ageing = interpolate(times + tick, times, np.eye(mppi.steps))
        self._ageing *= np.exp(-tick / mppi.memory_s)
        self._correction = np.zeros((mppi.steps, 7))
        self._constants = float32_fields(ArmProblem, vars(mppi) | vars(cfg.robot))
        self._outline = outline(cfg.robot.mounts)

    def step(
        self, seen: ArmObservation, reference: Reference, cell: Cell, advice: Advice
    ) -> Command:
        """One tick along the reference."""
        cfg, model, window = self._cfg.mppi, cell.model, reference.window(advice.schedule)
        feedforward = self._feedforward(seen, window)
        problem = self._problem(seen, window, feedforward, cell, advice)
        if cfg.exploration is None:
            roots = window.roots * f32(cfg.tube_scale / cfg.dt)  # Eq. 75
        else:
            roots = np.broadcast_to(cfg.exploration * np.eye(7), window.roots.shape)
        update = self._mppi.improve(
            feedforward + self._correction,
            roots,
            lambda controls: Rollouts(*roll_out(controls, problem, model.body, model.solids)),
            guide=feedforward,
        )
        self._correction = self._ageing @ (update.controls - feedforward)
        return Command(
            velocity=self._drive.limit(seen.position, update.controls[0]),
            feasible=update.safe,
            plan=update.positions,
            rollouts=update.best,
            tubes=reference.tubes,
            costs=dict(zip(TERMS, update.terms.tolist(), strict=True)),
        )

    def _problem(
        self, seen: ArmObservation, window: Window, feedforward: Array, cell: Cell, advice: Advice
    ) -> ArmProblem:
        gaps = cell.model.clearances(seen.position[None], 2 * cell.margin)
        comfort = np.minimum(np.maximum(window.gaps, 1e-3), self._cfg.mppi.clearance_margin)
        return ArmProblem(
            joints=seen.position.astype(f32),
            velocity=seen.velocity.astype(f32),
            reference=window.joints[1:].astype(f32),
            feedforward=feedforward.astype(f32),
            comfort=comfort.astype(f32),
            limits=inner_range(cell.model, JOINT_MARGIN).astype(f32),
            hands=pack_capsules(np.ascontiguousarray(advice.capsules)),
            chances=advice.chances.astype(f32),
            outline=self._outline,
            floor=np.minimum(cell.margin, gaps[0] - 1e-4).astype(f32),
            **self._constants,
        )
