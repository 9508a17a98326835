"""Tube-informed MPPI for the arm: it explores widely where the tube is wide, and not elsewhere."""

import numpy as np

from foresight_isaac.control.arm.cell import Cell
from foresight_isaac.control.arm.reference import Reference
from foresight_isaac.control.arm.rollouts import TERMS, ArmProblem, roll_out
from foresight_isaac.control.config import ArmControlCfg
from foresight_isaac.control.drives import ArmDrive
from foresight_isaac.control.mppi import Mppi, Rollouts, Sampler, as_float32
from foresight_isaac.core.messages import ArmObservation, Command
from foresight_isaac.geometry.polyline import interpolate

_WAVES = 6
_CONVERGENCE_S, _MEMORY_S = 0.25, 0.15


class Follower:
    """Each tick's nominal is the reference's own velocity, plus what MPPI last added to it."""

    def __init__(self, cfg: ArmControlCfg, seed: int) -> None:
        self._cfg, self._drive, mppi = cfg, ArmDrive(cfg.robot), cfg.mppi
        self._mppi = Mppi(Sampler.smooth(mppi.steps, _WAVES), mppi.rollouts, mppi.temperature, seed)
        self._times = np.arange(mppi.steps + 1) * mppi.dt
        self._correction = np.zeros((mppi.steps, 7))

    def step(self, seen: ArmObservation, reference: Reference, cell: Cell) -> Command:
        """One tick along the reference."""
        cfg, times, model = self._cfg.mppi, self._times, cell.model
        window = reference.window(reference.progress(seen.position) + times)
        error = seen.position - window.joints[0]
        rejoining = window.joints + error * np.exp(-times / _CONVERGENCE_S)[:, None]
        feedforward = np.diff(rejoining, axis=0) / cfg.dt
        now = model.clearances(seen.position[None], 1.0)[0]
        values = {
            "joints": seen.position,
            "velocity": seen.velocity,
            "reference": window.joints[1:],
            "feedforward": feedforward,
            "comfort": window.gaps.clip(1e-3, cfg.clearance_margin),
            "floor": np.minimum(cell.margin, now - 1e-4),
        }
        problem = as_float32(ArmProblem, vars(cfg) | vars(self._cfg.robot) | values)
        update = self._mppi.improve(
            feedforward + self._correction,
            window.roots * (cfg.tube_scale / cfg.dt),  # Eq. 75
            lambda controls: Rollouts(*roll_out(controls, problem, *model)),
        )
        tick = self._drive.tick
        added = interpolate(times[1:] + tick, times[1:], update.controls - feedforward)
        self._correction = added * np.exp(-tick / _MEMORY_S)
        return Command(
            velocity=self._drive.limit(seen.position, update.controls[0]),
            feasible=update.safe,
            plan=update.positions,
            rollouts=update.best,
            tubes=reference.tubes,
            costs=dict(zip(TERMS, update.terms.tolist(), strict=True)),
        )
