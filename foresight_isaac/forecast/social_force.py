"""The model card's physics prior, and its derivative with respect to the robot's plan."""

import math
from dataclasses import dataclass

import numpy as np

from foresight_isaac.core.arrays import Array, checked
from foresight_isaac.core.tubes import Tubes
from foresight_isaac.forecast.tracks import Tracks
from foresight_isaac.geometry.jit import kernel
from foresight_isaac.geometry.planar import norm

DT, STEPS = 0.25, 8
TIMES = np.arange(1, STEPS + 1) * DT
_RELAXATION_S, _GOAL_AHEAD_S, _CARD_PACE, _TOP_SPEED = 0.5, 3.0, 1.3, 1.8
_NEIGHBOURS, _NEIGHBOUR_REACH_M = 11, 5.6
_CORE_M = 0.3
"""Nearer than this to its source, the card's force turns too fast to have a useful derivative."""


@dataclass
class SocialForce:
    """People head on, pushed by each other and by the robot. It needs no weights."""

    k_robot: float = 1.0
    """Strength of the robot's force, in m/s²."""
    steady: bool = True
    """People keep their own pace, even at a run, and their neighbours walk on. On the card,
    everyone wants 1.3 m/s and neighbours stay where they are."""
    drift: float = 0.15
    """Growth of the deviation, in m/s."""

    dt, history_steps, responds = DT, 3, True

    def __call__(
        self, tracks: Tracks, robot: Array, walls: Array, plan: Array | None = None
    ) -> Tubes:
        """Tubes that are exact, to first order, about the robot's displacements `plan` [8, 2]."""
        plan, positions = planned(plan), tracks.positions
        crowd = positions, velocities_of(tracks.history, self.steady), nearest_neighbours(positions)
        offsets, response = roll_out(*crowd, robot + plan, self.k_robot, self.steady, True)
        variances = np.square(self.drift * TIMES)[:, None, None] * np.eye(2)
        covariances = np.tile(variances, (len(offsets), 1, 1, 1))
        return affine_tubes(positions, offsets, covariances, response, plan)


def planned(plan: Array | None) -> Array:
    """The robot's displacements [8, 2]; without a plan, it stands still."""
    return np.zeros((STEPS, 2)) if plan is None else checked("plan", plan, STEPS, 2)


def affine_tubes(
    origins: Array, offsets: Array, covariances: Array, response: Array, plan: Array
) -> Tubes:
    """Tubes whose means under `plan` are `origins` [N, 2] plus `offsets` [N, 8, 2]."""
    means = origins[:, None] + offsets - (response @ plan.ravel()).reshape(offsets.shape)
    return Tubes(
        times=TIMES,
        origins=origins,
        weights=np.ones((len(origins), 1)),
        means=means[:, None],
        covariances=covariances[:, None],
        response=response,
    )


def nearest_neighbours(positions: Array) -> Array:
    """Rows [N, 11] of those near enough to matter to each person: nearest first, then -1."""
    # Sweeping outwards along the crowd's longer side stops early, however large the crowd.
    axis = np.ptp(positions, axis=0).argmax() if len(positions) > 4 * _NEIGHBOURS else 0
    return _sweep(positions, positions[:, axis].argsort(), int(axis))


@kernel
def _sweep(positions: Array, order: Array, axis: int) -> Array:
    count, along = len(positions), positions[:, axis]
    rows, squares = np.full((count, _NEIGHBOURS + 1), -1), np.empty(_NEIGHBOURS + 1)
    for rank, n in enumerate(order):
        squares[:] = _NEIGHBOUR_REACH_M**2
        for direction in (-1, 1):
            for at in range(rank + direction, count if direction > 0 else -1, direction):
                other = order[at]
                if (along[other] - along[n]) ** 2 > squares[-2]:
                    break
                dx, dy = (
                    positions[other, 0] - positions[n, 0],
                    positions[other, 1] - positions[n, 1],
                )
                slot = _NEIGHBOURS
                while slot > 0 and squares[slot - 1] > dx * dx + dy * dy:
                    rows[n, slot], squares[slot] = rows[n, slot - 1], squares[slot - 1]
                    slot -= 1
                rows[n, slot], squares[slot] = other, dx * dx + dy * dy
    return rows[:, :-1].copy()


def velocities_of(history: Array, steady: bool) -> Array:
    """[N, 2] over the last step, or if `steady` over the last two."""
    lag = 2 if steady else 1
    return (history[:, -1] - history[:, -1 - lag]) / (lag * DT)


@kernel
def roll_out(
    positions: Array,
    velocities: Array,
    neighbours: Array,
    robot: Array,
    k_robot: float,
    steady: bool,
    derive: bool,
) -> tuple[Array, Array]:
    """Offsets [N, 8, 2] towards a goal 3 s ahead, while the robot visits `robot` [8, 2].

    With `derive`, also their derivative [N, 16, 16] with respect to those positions.
    """
    count = len(positions)
    offsets, response = (
        np.empty((count, STEPS, 2)),
        np.zeros((count * derive, 2 * STEPS, 2 * STEPS)),
    )
    # Each is fx, fy and the xx, xy and yy entries of the force's derivative.
    total, from_robot = np.empty(5), np.empty(5)
    d_velocity = np.empty((2, 2 * STEPS))
    for n in range(count):
        x, y, vx, vy = positions[n, 0], positions[n, 1], velocities[n, 0], velocities[n, 1]
        goal_x, goal_y = x + _GOAL_AHEAD_S * vx, y + _GOAL_AHEAD_S * vy
        pull = (norm(vx, vy) if steady else _CARD_PACE) / _RELAXATION_S
        top = max(_TOP_SPEED, 1.1 * norm(vx, vy) * steady)
        d_velocity[:] = 0.0
        for step in range(STEPS):
            total[:], from_robot[:] = 0.0, 0.0
            _push(x - goal_x, y - goal_y, -pull, math.inf, math.inf, steady, total)
            ahead = step * DT * steady
            for other in neighbours[n]:
                if other >= 0:
                    dx = x - positions[other, 0] - velocities[other, 0] * ahead
                    dy = y - positions[other, 1] - velocities[other, 1] * ahead
                    _push(dx, dy, 2.0, 0.4, 2.0, steady, total)
            _push(x - robot[step, 0], y - robot[step, 1], k_robot, 0.5, 3.0, steady, from_robot)
            for entry in range(5):
                total[entry] += from_robot[entry]
            vx += (total[0] - vx / _RELAXATION_S) * DT
            vy += (total[1] - vy / _RELAXATION_S) * DT
            if derive:
                _differentiate(total, from_robot, vx, vy, top, step, response[n], d_velocity)
            slowing = top / max(norm(vx, vy), top)
            vx, vy = vx * slowing, vy * slowing
            x, y = x + vx * DT, y + vy * DT
            offsets[n, step, 0], offsets[n, step, 1] = x - positions[n, 0], y - positions[n, 1]
    return offsets, response


@kernel
def _push(
    dx: float, dy: float, strength: float, decay: float, reach: float, soft: bool, force: Array
) -> None:
    """Add strength·exp(−d/decay) along (dx, dy). If `soft`, it fades to nothing inside the core."""
    distance = norm(dx, dy)
    if not distance < reach:
        return
    outside = max(distance, _CORE_M)
    per_metre = strength * math.exp(-outside / decay) / outside
    exact = per_metre
    if distance < _CORE_M and not soft:
        exact = strength * math.exp(-distance / decay) / (distance + 1e-6)
    radial = -per_metre * (1 + outside / decay) / outside**2 * (distance > _CORE_M)
    force[0] += exact * dx
    force[1] += exact * dy
    force[2] += per_metre + radial * dx * dx
    force[3] += radial * dx * dy
    force[4] += per_metre + radial * dy * dy


@kernel
def _differentiate(
    total: Array,
    from_robot: Array,
    vx: float,
    vy: float,
    top: float,
    step: int,
    response: Array,
    dv: Array,
) -> None:
    """Fill this step's rows of `response`, and update the velocity's derivative `dv` [2, 16].

    (vx, vy) is the new velocity before it is clipped to the speed `top`.
    """
    speed, kept = norm(vx, vy), 1 - DT / _RELAXATION_S
    for column in range(2 * step + 2):
        px = response[2 * step - 2, column] if step else 0.0
        py = response[2 * step - 1, column] if step else 0.0
        ax, ay = total[2] * px + total[3] * py, total[3] * px + total[4] * py
        if column >= 2 * step:
            axis = column % 2
            ax, ay = ax - from_robot[2 + axis], ay - from_robot[3 + axis]
        ux, uy = kept * dv[0, column] + ax * DT, kept * dv[1, column] + ay * DT
        if speed > top:
            along = (ux * vx + uy * vy) / speed**2
            ux, uy = (ux - along * vx) * top / speed, (uy - along * vy) * top / speed
        dv[0, column], dv[1, column] = ux, uy
        response[2 * step, column], response[2 * step + 1, column] = px + ux * DT, py + uy * DT
