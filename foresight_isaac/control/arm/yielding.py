"""How fast to go along the reference, given where hands are going."""

import math
from collections.abc import Sequence
from typing import NamedTuple, Protocol

import numpy as np

from foresight_isaac.control.arm.config import ArmControlCfg
from foresight_isaac.control.arm.outline import capsule_gaps, forearms, outline, placed
from foresight_isaac.control.arm.reference import Reference
from foresight_isaac.control.arm.turns import Turns
from foresight_isaac.core.arrays import Array
from foresight_isaac.core.messages import ArmObservation, Hand
from foresight_isaac.core.tubes import Tubes

_PACES = np.array([1.0, 0.6, 0.3, 0.0, -0.5, -1.0])
"""Speeds along the reference, in order of preference. Backing up retraces a checked path."""
_MAX_SPREAD_M, _LEAST_CHANCE, _TOLERATED_THREAT = 0.08, 0.05, 0.3
_WIDEST_HAND_M = 0.12
_BRAKING_S, _ROUTE_EVERY, _ROLLOUTS_STRAY_M = 0.25, 3, 0.1


class HandForecaster(Protocol):
    """Called at every tick on which there is a hand."""

    def reset(self) -> None:
        """Forget every hand."""

    def __call__(self, time: float, hands: Sequence[Hand], times: Array) -> Tubes:
        """Tubes [N, K, T, 3] of the palms, `times` [T] seconds after `time`."""


class Advice(NamedTuple):
    """What to aim for over the next H steps.

    Attributes:
        schedule: [H + 1] times along the reference, starting with the present.
        capsules: [H, M, 7] the forecast forearms that come near enough to matter.
        chances: [M].
        reason: Why the arm is not going at full pace; empty if it is.
    """

    schedule: Array
    capsules: Array
    chances: Array
    reason: str = ""


class Yielding:
    """Without a `forecaster`, a hand is taken to stay where it is.

    Attributes:
        palms: The latest forecast, while there is a hand.
    """

    def __init__(self, cfg: ArmControlCfg, forecaster: HandForecaster | None) -> None:
        self._cfg, self._forecaster = cfg, forecaster
        self._instants = np.arange(cfg.mppi.steps + 1) * cfg.mppi.dt
        self.reset()

    def reset(self) -> None:
        """Start a new episode."""
        if self._forecaster is not None:
            self._forecaster.reset()
        self._turns = Turns(self._cfg.yielding)
        self._route = self._spheres = self._times = np.empty((0, 0, 4))
        self._target: Array | None = None
        self.palms: Tubes | None = None

    def begin(self, reference: Reference, target: Array | None) -> None:
        """Take up a new reference, which leads to an object at `target` [3] if there is one."""
        self._spheres, self._target = (
            placed(outline(self._cfg.robot.mounts), reference.points),
            target,
        )
        rows = np.arange(len(self._spheres))[::-_ROUTE_EVERY][::-1]
        self._route, self._times = self._spheres[rows], reference.times[rows]

    def watch(self, seen: ArmObservation) -> None:
        """Call at every tick."""
        times, self._hands, self.palms = self._instants[1:], forearms(seen.hands), None
        # A lost hand grows. That stops the arm, by the rule, but is no reason to back away.
        self._hands[:, 6] = np.minimum(self._hands[:, 6], _WIDEST_HAND_M)
        if seen.hands and self._forecaster is None:
            still = np.repeat(self._hands[:, None, :3], len(times), axis=1)
            self.palms = Tubes.single(times, self._hands[:, :3], still, np.zeros(len(times)))
        elif seen.hands and self._forecaster is not None:
            self.palms = self._forecaster(seen.time, seen.hands, times)

    def steadily(self, progress: float, pace: float, reason: str = "") -> Advice:
        """At one pace, as if there were no hand."""
        nobody = np.empty((len(self._instants) - 1, 0, 7))
        return Advice(progress + pace * self._instants, nobody, np.empty(0), reason)

    def advise(self, time: float, reference: Reference, progress: float) -> Advice:
        """The first pace that stays about as clear of the forecasts as any does."""
        gate, advice = math.inf, self.steadily(progress, 1.0)
        if self._cfg.yielding.take_turns:
            self._turns.watch(time, self._hands, self._route, self._target)
            gate = self._turns.wait_at(time, progress, self._times)
        if self.palms is None and gate == math.inf:
            return advice
        schedules = progress + _PACES[:, None] * self._instants
        if gate < math.inf:
            room = max(gate - progress, 0.0)
            schedules = np.minimum(
                schedules, progress - room * np.expm1(-self._instants / _BRAKING_S)
            )
            advice = advice._replace(reason="waiting its turn" if room < _BRAKING_S else "")
        if self.palms is None:
            return advice._replace(schedule=schedules[0])

        (capsules, chances), margin = self._forecast(self.palms), self._cfg.mppi.hand_margin
        for tried in (schedules[:1], schedules):
            gaps = capsule_gaps(self._spheres[reference.rows(tried[:, 1:].ravel())], capsules)
            gaps = gaps.reshape(len(tried), *capsules.shape[:2])
            threats = np.square(np.maximum(1 - gaps / margin, 0)).sum(1) @ chances
            if threats[0] <= _TOLERATED_THREAT:  # Full pace, however clear the others are.
                break
        choice = int((threats <= threats.min() + _TOLERATED_THREAT).argmax())
        near = gaps[choice].min(0) < margin + _ROLLOUTS_STRAY_M
        reason = "giving way to a hand" if choice else advice.reason
        return Advice(schedules[choice], capsules[:, near], chances[near], reason)

    def _forecast(self, palms: Tubes) -> tuple[Array, Array]:
        """Capsules [H, M, 7] and chances [M]: each forearm, carried by its palm and widened.

        In its own turn the arm heeds only the likeliest path. Slowing for every chance would
        leave it inside when the hand comes back.
        """
        least, widest = (1.0, 0.0) if self._turns.going else (_LEAST_CHANCE, _MAX_SPREAD_M)
        hands, modes = np.nonzero(palms.weights >= least * palms.weights[:, :1])
        now, means = self._hands[hands], palms.means[hands, modes].swapaxes(0, 1)
        spread = np.sqrt(np.einsum("mtii->tm", palms.covariances[hands, modes]) / 3)
        capsules = np.empty((*spread.shape, 7))
        capsules[..., :3], capsules[..., 3:6] = means, means + (now[:, 3:6] - now[:, :3])
        capsules[..., 6] = now[:, 6] + np.minimum(spread, widest)
        return capsules, palms.weights[hands, modes]
