"""Tube-informed MPPI for the arm: it explores widely where the tube is wide, and not elsewhere."""

import numpy as np

from foresight_isaac.control.arm.cell import JOINT_MARGIN, Cell
from foresight_isaac.control.arm.config import ArmControlCfg
from foresight_isaac.control.arm.reference import Reference, Window
from foresight_isaac.control.arm.rollouts import TERMS, ArmProblem, roll_out
from foresight_isaac.control.drives import ArmDrive
from foresight_isaac.control.mppi import Mppi, Rollouts, Sampler, as_float32
from foresight_isaac.core.arrays import Array
from foresight_isaac.core.messages import ArmObservation, Command, Hand
from foresight_isaac.core.tubes import Tubes
from foresight_isaac.geometry.collision import pack_capsules
from foresight_isaac.geometry.jit import LANES
from foresight_isaac.geometry.polyline import interpolate

_WAVES = 6
_CONVERGENCE_S, _MEMORY_S = 0.25, 0.15
_PACES = (1.0, 0.6, 0.3, 0.0, -0.5, -1.0)
"""Speeds along the reference, in order of preference. Backing up retraces a checked path."""
_MAX_HAND_SPREAD_M = 0.08


class Follower:
    """Each tick's nominal is the reference's own velocity, plus what MPPI last added to it.

    Attributes:
        times: [H] seconds at which rollouts are checked, and hands must be forecast.
        pace: Below one while the arm gives way to a hand.
    """

    def __init__(self, cfg: ArmControlCfg, seed: int) -> None:
        self._cfg, self._drive, mppi = cfg, ArmDrive(cfg.robot), cfg.mppi
        self._mppi = Mppi(Sampler.smooth(mppi.steps, _WAVES), mppi.rollouts, mppi.temperature, seed)
        self._instants = np.arange(mppi.steps + 1) * mppi.dt
        self._rejoining = np.exp(-self._instants / _CONVERGENCE_S)[:, None]
        self._correction = np.zeros((mppi.steps, 7))
        self.times, self.pace = self._instants[1:], 1.0

    def step(
        self, seen: ArmObservation, reference: Reference, cell: Cell, palms: Tubes | None
    ) -> Command:
        """One tick along the reference. `palms` forecasts `seen.hands` at `times`."""
        cfg, model, progress = self._cfg.mppi, cell.model, reference.progress(seen.position)
        gaps = model.clearances(seen.position[None], 2 * cell.margin)[0]
        shared = vars(cfg) | vars(self._cfg.robot)
        shared |= {
            "joints": seen.position,
            "velocity": seen.velocity,
            "limits": model.limits + np.array([[JOINT_MARGIN], [-JOINT_MARGIN]]),
            "floor": np.minimum(cell.margin, gaps - 1e-4),
            "hands": np.zeros((cfg.steps, 0, 17))
            if palms is None
            else _capsules(seen.hands, palms),
        }

        def along(pace: float) -> tuple[ArmProblem, Window]:
            window = reference.window(progress + pace * self._instants)
            joints = window.joints + (seen.position - window.joints[0]) * self._rejoining
            values = {
                "reference": window.joints[1:],
                "feedforward": (joints[1:] - joints[:-1]) / cfg.dt,
                "comfort": window.gaps.clip(1e-3, cfg.clearance_margin),
            }
            return as_float32(ArmProblem, shared | values), window

        options = [along(pace) for pace in (_PACES if palms is not None else _PACES[:1])]
        choice = (
            0 if palms is None else _least_threatened([problem for problem, _ in options], cell)
        )
        (problem, window), self.pace = options[choice], _PACES[choice]
        update = self._mppi.improve(
            problem.feedforward + self._correction,
            window.roots * (cfg.tube_scale / cfg.dt),  # Eq. 75
            lambda controls: Rollouts(*roll_out(controls, problem, model.body, model.solids)),
        )
        tick = self._drive.tick
        added = interpolate(self.times + tick, self.times, update.controls - problem.feedforward)
        self._correction = added * np.exp(-tick / _MEMORY_S)
        return Command(
            velocity=self._drive.limit(seen.position, update.controls[0]),
            feasible=update.safe,
            plan=update.positions,
            rollouts=update.best,
            tubes=reference.tubes,
            costs=dict(zip(TERMS, update.terms.tolist(), strict=True)),
        )


def _capsules(hands: tuple[Hand, ...], palms: Tubes) -> Array:
    """Packed obstacles [H, N·K, 17]: each forearm, carried along by its palm and widened."""
    forearms = np.array([hand.elbow - hand.palm for hand in hands])[:, None, None]
    spread = np.sqrt(np.trace(palms.covariances, axis1=-2, axis2=-1) / 3).clip(
        max=_MAX_HAND_SPREAD_M
    )
    radii = np.array([hand.radius for hand in hands])[:, None, None] + spread
    packed = pack_capsules(palms.means, palms.means + forearms, radii)
    return packed.reshape(-1, *packed.shape[2:]).swapaxes(0, 1)


def _least_threatened(problems: list[ArmProblem], cell: Cell) -> int:
    """The first pace that stays about as clear of the hands as any does."""
    rows = np.minimum(np.arange(LANES), len(problems) - 1)
    controls = np.stack([problem.feedforward for problem in problems], axis=-1)[..., rows]
    _, terms, _ = roll_out(
        np.ascontiguousarray(controls), problems[0], cell.model.body, cell.model.solids
    )
    threat = terms[TERMS.index("hand"), : len(problems)]
    return int(np.argmax(threat <= threat.min() + 0.1 * problems[0].hand_weight))
