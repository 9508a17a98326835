"""What the response networks see of each person: the model card's 22 numbers, or a wider view.

Vectors in the plane are complex numbers here, so that turning one is a multiplication.
"""

import math

import numpy as np

from foresight_isaac.core.arrays import Array
from foresight_isaac.forecast.social_force import DT, STEPS
from foresight_isaac.forecast.tracks import Tracks
from foresight_isaac.geometry.jit import kernel
from foresight_isaac.geometry.planar import cast_rays, norm

CARD_HISTORY, CARD_FEATURES = 4, 22
WIDE_HISTORY = 8
_ROBOT_SIGHT_M, _WALL_SIGHT_M = 10.0, 4.0
_FASTEST_SEEN = 2.0
"""Runners are shown at this speed in m/s, since the networks have seen few."""
_RAYS = np.radians([0.0, 20, -20, 50, -50, 90, -90])
# Where each group of the wide view's complex numbers begins.
_OWN, _WALLS, _NEAREST, _CROWD, _ROBOT, _END = 0, 9, 13, 22, 28, 44
WIDE_FEATURES = 2 * _END


def turned(pairs: Array, headings: Array) -> Array:
    """Vectors [N, ..., 2·P] of interleaved x and y, each person's turned by a unit complex [N]."""
    vectors = np.ascontiguousarray(pairs, np.float64).view(np.complex128)
    return (vectors * headings.reshape(-1, *[1] * (pairs.ndim - 1))).view(np.float64)


@kernel
def card_context(
    history: Array, neighbours: Array, robot: Array, aligned: bool
) -> tuple[Array, Array]:
    """Features [N, 22], and each person's x axis [N]: their heading if `aligned`, or the world's.

    In order: past offsets, velocity, goal direction, robot offset and flag, two neighbours, and
    the condition, which is always a moving robot.
    """
    features, headings = (
        np.zeros((len(history), CARD_FEATURES)),
        np.ones(len(history), np.complex128),
    )
    for n, row in enumerate(features):
        here = _at(history[n, -1])
        velocity, to_robot = (here - _at(history[n, -2])) / DT, _at(robot) - here
        goal = 3 * velocity / (3 * _length(velocity) + 1e-6)
        if aligned:
            headings[n] = _direction(goal)
        back = headings[n].conjugate()
        for step in range(CARD_HISTORY):
            _put(row, 2 * step, (_at(history[n, step - CARD_HISTORY]) - here) * back)
        _put(row, 8, velocity * back)
        _put(row, 10, goal * back)
        if _length(to_robot) <= _ROBOT_SIGHT_M:
            _put(row, 12, to_robot * back)
            row[14] = 1
        for rank, other in enumerate(neighbours[n, :2]):
            offset = _at(history[other, -1]) - here
            if other >= 0 and _length(offset) < 4.5:
                _put(row, 15 + 2 * rank, offset * back)
        row[21] = 1
    return features, headings


def wide_context(
    tracks: Tracks, velocities: Array, neighbours: Array, robot: Array, plan: Array, walls: Array
) -> tuple[Array, Array]:
    """Features [N, 88] in the frame of each person's heading [N].

    They add what the card's lack: 1.75 s of history, the walls, how neighbours move, and how the
    robot's displacements `plan` [8, 2] would meet the person. Negating every odd feature gives the
    scene's mirror image.
    """
    angles = np.arctan2(velocities[:, 1], velocities[:, 0])
    ranges = cast_rays(tracks.positions, angles[:, None] + _RAYS, walls, _WALL_SIGHT_M)
    headings, features = np.exp(1j * angles), np.zeros((len(angles), _END), np.complex128)
    people = tracks.history, tracks.ages, velocities, headings, neighbours
    _fill_wide(features, *people, np.exp(-ranges), robot, plan)
    return features.view(np.float64), headings


@kernel
def _fill_wide(
    features: Array,
    history: Array,
    ages: Array,
    velocities: Array,
    headings: Array,
    neighbours: Array,
    nearness: Array,
    robot: Array,
    plan: Array,
) -> None:
    for n, row in enumerate(features):
        here, velocity, back = _at(history[n, -1]), _at(velocities[n]), headings[n].conjugate()
        _own_motion(history[n], ages[n], velocity, back, row[_OWN:_WALLS])
        row[_WALLS] = 2 * nearness[n, 0]
        for pair in range(1, 4):
            left, right = nearness[n, 2 * pair - 1], nearness[n, 2 * pair]
            row[_WALLS + pair] = complex(left + right, 2 * (left - right))
        for rank, other in enumerate(neighbours[n]):
            if other >= 0:
                offset = (_at(history[other, -1]) - here) * back
                _neighbour(rank, offset, (_at(velocities[other]) - velocity) * back, row)
        if _length(_at(robot) - here) <= _ROBOT_SIGHT_M:
            _encounter(_at(robot) - here, plan, velocity, back, row[_ROBOT:])


@kernel
def _own_motion(past: Array, age: float, velocity: complex, back: complex, out: Array) -> None:
    """Past velocities less the present one, the speed, and the track's roughness and age."""
    roughness, later = 0.0, 0j
    for lag in range(WIDE_HISTORY - 1):
        change = (_at(past[-1 - lag]) - _at(past[-2 - lag])) / DT - velocity
        roughness += _length(change - later) * (lag > 0)
        out[lag], later = 3 * change * back, change
    # The last two changes are equal and opposite, which frees one place.
    out[1] = 2 * math.exp(-2 * age)
    out[7] = 1.5 * min(_length(velocity), _FASTEST_SEEN) - 1
    out[8] = math.log(0.05 + roughness) / 2


@kernel
def _neighbour(rank: int, offset: complex, closing: complex, row: Array) -> None:
    """The three nearest each have their place, and all add to the sums."""
    weight = math.exp(-_length(offset) / 2)
    threat = _threat(offset, closing)
    if rank < 3:
        at = _NEAREST + 3 * rank
        row[at], row[at + 1], row[at + 2] = (
            2 * weight * _direction(offset),
            weight * closing,
            threat,
        )
    companion = weight * math.exp(-2 * _length(closing))
    row[_CROWD] += weight / 2
    row[_CROWD + 1] += 4 * companion * closing
    row[_CROWD + 2] += threat
    for step in range(3):
        row[_CROWD + 3 + step] += _nearby(offset + closing * 0.6 * step, 0.7)


@kernel
def _encounter(offset: complex, plan: Array, velocity: complex, back: complex, out: Array) -> None:
    """Where the robot would be beside a person who walked on, from 0.75 s ago until the end."""
    weight = math.exp(-_length(offset) / 3)
    first, last = _at(plan[0]) / DT, (_at(plan[-1]) - _at(plan[-3])) / (2 * DT)
    out[0], out[1] = 2 * weight * _direction(offset) * back, 2 * weight
    out[2], out[3] = 2 * weight * first * back, 2 * weight * last * back
    out[4] = _nearby((offset - 0.75 * (first - velocity)) * back, 1.2)
    out[5], out[6] = _nearby(offset * back, 0.6), _threat(offset * back, (first - velocity) * back)
    for n, step in enumerate(range(1, STEPS, 2)):
        apart = (offset + _at(plan[step]) - velocity * (step + 1) * DT) * back
        closing = ((_at(plan[step]) - _at(plan[step - 1])) / DT - velocity) * back
        out[7 + 2 * n], out[8 + 2 * n] = _nearby(apart, 1.2), _threat(apart, closing)
    out[15] = 2 * _nearby(offset * back, 3.0)


@kernel
def _threat(offset: complex, closing: complex) -> complex:
    """Towards where another body will pass closest; larger the sooner and nearer that is."""
    when = max(-(offset * closing.conjugate()).real / (_length(closing) ** 2 + 0.05), 0.0)
    return 2 * _nearby(offset + closing * when, 0.5) * math.exp(-when / 2)


@kernel
def _nearby(offset: complex, reach: float) -> complex:
    """Along the offset, fading over `reach` metres and passing smoothly through zero."""
    distance = norm(_length(offset), 0.15)
    return offset * (3 * math.exp(-distance / reach) / distance)


@kernel
def _at(point: Array) -> complex:
    return complex(point[0], point[1])


@kernel
def _length(vector: complex) -> float:
    return norm(vector.real, vector.imag)


@kernel
def _direction(vector: complex) -> complex:
    return (vector + 1e-9) * (1 / _length(vector + 1e-9))


@kernel
def _put(row: Array, column: int, vector: complex) -> None:
    row[column], row[column + 1] = vector.real, vector.imag
