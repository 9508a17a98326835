"""The speed and separation rule: the fastest part of a command from which the arm can still stop.

It uses no plan and no forecast. The bridge and the simulation both apply it, to every planner.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from foresight_isaac.control.arm.outline import LARGEST_OBJECT, capsule_gaps, forearms, placed
from foresight_isaac.core.arrays import Array
from foresight_isaac.core.messages import Hand
from foresight_isaac.core.robots import ArmCfg
from foresight_isaac.geometry import panda
from foresight_isaac.geometry.spheres import panda_body, top_speeds

HAND_SPEED, HAND_GAP = 1.6, 0.05
"""A hand may come at this many m/s, and must still be this many metres away when the arm stops."""
EXPIRY_S = 0.06
"""The arm brakes by itself this long after its last command."""

_HEADROOM, _EASING = 0.96, 0.25
"""A servo overshoots. So this share of the link speed is commanded, and each tick closes only
this share of what is left up to it."""
_JOINT_GAP_RAD, _BOX_GAP_M = 0.01, 0.005
_NEAR_LIMIT_ACCEL = 2.0
"""Joint limits are neared as if braking were this weak, because an FR3 must be slow near them."""
_SLOWER = (1.0, 0.7, 0.4, 0.15)
_ALONG = np.array([[0.5], [1.0]])


class Permit(NamedTuple):
    """The joint speeds [7] to send, and whether a hand made them slower than was asked."""

    velocity: Array
    for_hand: bool


class Limiter:
    """Joint limits, the workspace box [2, 3] if there is one, link speed and the distance to hands.

    Every command is checked as if it were held until it expires and then braked. So braking,
    which is what remains when no command passes, is always covered by the last check.
    """

    def __init__(self, robot: ArmCfg, workspace: Array | None = None) -> None:
        self._limits, self._workspace = panda.LIMITS[robot.model], workspace
        self._link_speed = _HEADROOM * robot.max_link_speed
        self._joint_speed, self._accel = robot.max_joint_speed, robot.max_joint_accel
        self._tick = 1 / robot.rate_hz
        self._reaction = self._tick + EXPIRY_S  # From a reading until braking begins, at worst.
        self._body = body = panda_body(robot.mounts, panda.OPEN_WIDTH, LARGEST_OBJECT)
        moving = [(link, body.leaves(tree)) for tree, (link, *_) in enumerate(body.trees) if link]
        self._spheres = np.array(
            [[*s, link] for link, leaves in moving for s in leaves], np.float32
        )
        self.radii = self._spheres[:, 3].astype(np.float64)

    def centres(self, joints: Array) -> Array:
        """Where the spheres of `radii` [S] are, [S, 3]. They cover every part that moves."""
        return placed(self._spheres, joints[None])[0, :, :3]

    def link_speed(self, joints: Array, speeds: Array) -> float:
        """A bound on the speed of every point of the arm, in m/s."""
        return float(top_speeds(joints[None], speeds[None], self._body)[0])

    def stays_in_box(self, path: Array) -> bool:
        """Whether the poses [L, 7] are inside the workspace, or no farther out than the first."""
        if self._workspace is None:
            return True
        centres = placed(self._spheres, path)[..., :3].swapaxes(1, 2).copy()
        inside = (centres - self.radii).min(2), -(centres + self.radii).max(2)
        room = np.hstack(inside) - (self._workspace * [[1], [-1]]).ravel() - _BOX_GAP_M
        return bool((room >= np.minimum(room[0], 0)).all())

    def hand_room(self, joints: Array, hands: Sequence[Hand]) -> float:
        """Metres left for braking, once each hand has come on since it was seen until then."""
        if not hands:
            return np.inf
        room, gaps = (
            np.inf,
            capsule_gaps(placed(self._spheres, joints[None]), forearms(hands)[None]),
        )
        for hand, gap in zip(hands, gaps[0], strict=True):
            doubt = 2 * np.sqrt(np.abs(np.linalg.eigvalsh(hand.covariance)).max())
            room = min(room, gap - doubt - HAND_GAP - HAND_SPEED * (hand.age + self._reaction))
        return float(room)

    def permit(self, joints: Array, last: Array, wanted: Array, hand_room: float) -> Permit:
        """What may follow the command `last` [7], when the finite speeds `wanted` [7] are asked."""
        wanted = wanted / max(np.abs(wanted).max() / self._joint_speed, 1.0)
        speed, closing = self._demands(joints, wanted)
        spare = max(self._link_speed - self.link_speed(joints, last), 0.0)
        allowed = min((self._link_speed - (1 - _EASING) * spare) / max(speed, 1e-12), 1.0)
        # A slower command closes the gap by less than in proportion, so this share is enough.
        for_hand = max(hand_room, 0.0) / max(closing, 1e-12)
        wanted = wanted * (min(allowed, for_hand) * (1 - 1e-9))
        for share in _SLOWER if wanted.any() else ():
            velocity = self._towards(last, share * wanted)
            if self._can_stop(joints, last, velocity, hand_room):
                return Permit(velocity, for_hand < allowed)
        return Permit(self._towards(last, np.zeros(7)), for_hand < allowed)

    def _towards(self, last: Array, target: Array) -> Array:
        change = target - last
        return last + change / max(np.abs(change).max() / (self._accel * self._tick), 1.0)

    def _demands(self, joints: Array, velocity: Array) -> tuple[float, float]:
        """The top link speed while a command lasts, and how much nearer a hand gets by braking."""
        poses = np.array([joints, joints + self._reaction * velocity])
        speed = float(top_speeds(poses, np.array([velocity, velocity]), self._body).max())
        braking_s = float(np.abs(velocity).max()) / self._accel
        return speed, HAND_SPEED * braking_s + speed * (self._reaction + braking_s / 2)

    def _can_stop(self, joints: Array, last: Array, velocity: Array, hand_room: float) -> bool:
        speed, closing = self._demands(joints, velocity)
        if speed > self._link_speed or closing > hand_room:
            return False
        # Past a limit already, the arm may only move so that it gets no worse.
        start, fastest = joints + last * self._tick / 2, np.abs(velocity).max()
        braking_s = fastest / min(self._accel, _NEAR_LIMIT_ACCEL)
        end = start + velocity * (self._reaction + braking_s / 2)
        lowest = np.minimum(self._limits.lower + _JOINT_GAP_RAD, joints)
        highest = np.maximum(self._limits.upper - _JOINT_GAP_RAD, joints)
        if (end < lowest).any() or (end > highest).any():
            return False
        path = start + _ALONG * velocity * (self._reaction + fastest / (2 * self._accel))
        return self.stays_in_box(np.vstack([joints, path]))
